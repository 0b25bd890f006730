"""The time and memory of loading large graphs: `python -m benchmarks.loading`."""

from __future__ import annotations

import ctypes
import itertools
import time

import tflite_ops
from tflite_ops.model_file import Model, Subgraph, Tensor, to_bytes

# XNNPACK has no ZEROS_LIKE. Between ops that it does take, its own partitioning is quadratic.
_CHAINS = {"one fused group": ("Erf", "NEG"), "ours and stock in turn": ("Erf", "ZEROS_LIKE")}


class _HeapUse(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = (
        ("_", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("__", ctypes.c_size_t * 2),
        ("in_arenas", ctypes.c_size_t),
        ("___", ctypes.c_size_t * 2),
    )


def _heap_bytes() -> int:
    query = ctypes.CDLL(None).mallinfo2
    query.restype = _HeapUse
    use = query()
    return int(use.mapped + use.in_arenas)


def _chain(names: tuple[str, ...], count: int) -> bytes:
    value = Tensor("x", "float32", (16,))
    graph = Subgraph([value])
    for name in itertools.islice(itertools.cycle(names), count):
        value = graph.add(name, value)
    graph.outputs = [value]
    return to_bytes(Model.of(graph))


def _load(model: bytes) -> tuple[float, int]:
    before, start = _heap_bytes(), time.process_time()
    interpreter = tflite_ops.Interpreter(model_content=model)
    interpreter.allocate_tensors()
    return time.process_time() - start, _heap_bytes() - before


def main() -> None:
    for (label, names), count in itertools.product(_CHAINS.items(), (10_000, 100_000)):
        model = _chain(names, count)
        seconds, size = min(_load(model) for _ in range(3))
        print(f"{label}, {count:,} nodes: {seconds * 1e3:.0f} ms, {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
