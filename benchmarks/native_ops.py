"""Native ops and composites against TensorFlow, on one thread and their records' timed calls.

python -m benchmarks.native_ops [OP_OR_FAMILY ...]
"""

from __future__ import annotations

import argparse
import ctypes
import gc
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

import tflite_ops
from tflite_ops import converter
from tflite_ops.bench import machine
from tflite_ops.bench.array_peers import copy_of
from tflite_ops.bench.interpreters import invoking
from tflite_ops.bench.timing import Contender, Result, best_times, compare, geometric_mean
from tflite_ops.model_file import Model, to_bytes
from tflite_ops.ops import registry
from tflite_ops.ops.composite import Composite, all_composites
from tflite_ops.ops.record import Record
from tools.calls.call import Call
from tools.calls.drawing import timed_calls
from tools.calls.models import model_of

from .rows import Row, mean_at_least

SMALL, LARGE, TENFOLD = 1_000, 100_000, 1_000_000
# Linear is 10, n log n is 12 and quadratic 100. Memory is counted in pages that malloc may reuse,
# and time jumps where the larger call leaves a cache.
MOST_TIME_GROWTH, MOST_MEMORY_GROWTH = 30, 15
_SECONDS = 0.05
# Under this, a call's memory is mostly the interpreter's own.
_LEAST_BYTES = 1 << 19


class Growth(NamedTuple):
    time: float
    memory: float


def use_one_thread() -> None:
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)


def is_close(expected: Any, got: Any) -> bool:
    def agree(want: Any, each: Any) -> bool:
        want, each = np.asarray(want), np.asarray(each)
        if want.dtype.kind not in "fc":
            return np.array_equal(want, each)
        return np.allclose(want, each, rtol=1e-4, atol=1e-4, equal_nan=True)

    pairs = zip(tf.nest.flatten(expected), tf.nest.flatten(got), strict=True)
    return all(agree(*pair) for pair in pairs)


def _is_right(op: Record, expected: Any, got: Any) -> bool:
    wanted, results = ([*map(np.asarray, tf.nest.flatten(each))] for each in (expected, got))
    if [x.shape for x in wanted] != [x.shape for x in results]:
        return False
    return op.draws_anew or is_close(wanted, op.aligned(results, wanted) if op.aligned else results)


def invoke(name: str, model: bytes, inputs: Any) -> Contender:
    interpreter = tflite_ops.Interpreter(model_content=model, runtime="litert", num_threads=1)
    return invoking(name, interpreter, inputs)


def starter(call: Call, results: Sequence[Any]) -> partial[Contender]:
    """Axes and sizes are constants, as in most models."""
    model, feeds = model_of([(call, results)], lambda _, x: x.dtype.kind == "i" and x.size <= 8)
    (graph,) = model.subgraphs
    for number, tensor in enumerate(graph.outputs):
        tensor.name = f"y{number:04}"
    inputs = {tensor.name: x for tensor, x in zip(graph.inputs, feeds, strict=True)}
    content = to_bytes(Model.of(graph))
    if isinstance(call.op, Composite):
        content = converter.convert(content, check=False)
    return partial(invoke, "invoke", content, inputs)


def time_call(call: Call, label: str, *, with_copy: bool = False, **options: Any) -> Result:
    expected = call.expected()
    return compare(
        label,
        [starter(call, expected)()],
        [Contender("TensorFlow", call.in_tensorflow())],
        partial(_is_right, call.op, expected),
        copy=copy_of(expected[0]) if with_copy else None,
        **options,
    )


def _kilobytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _time_and_memory(call: Call) -> tuple[float, int]:
    """The memory is the peak of an interpreter and its first call, tensors included."""
    start = starter(call, call.blank_results())
    gc.collect(0)
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _kilobytes("VmRSS")
    ours = start()
    peak = 1024 * (_kilobytes("VmHWM") - before)
    return best_times([ours], _SECONDS)[ours], max(peak, _LEAST_BYTES)


def _labelled(op: Record, size: int) -> Iterator[tuple[str, Call]]:
    calls = timed_calls(op, size)
    for number, call in enumerate(calls, 1):
        yield op.custom_name + f" #{number}" * (len(calls) > 1), call


def ratios_of(op: Record, size: int) -> list[Result]:
    return [
        time_call(call, f"{label}, {size:,}", elements=size, seconds=_SECONDS)
        for label, call in _labelled(op, size)
    ]


def growth_of(op: Record) -> dict[str, Growth]:
    pairs = zip(_labelled(op, LARGE), _labelled(op, TENFOLD), strict=True)
    return {
        label: Growth(*np.divide(_time_and_memory(tenfold), _time_and_memory(call)))
        for (label, call), (_, tenfold) in pairs
    }


def ratio_row(title: str, small: list[Result], large: list[Result]) -> Row:
    """Each size is held to the target alone, since small calls would lift any mean."""
    a, b = (mean_at_least(title, results, 1.5, 0.8) for results in (small, large))
    measured = f"large: {b.measured}; small: {a.measured}"
    return Row(title, a.target, measured, a.met and b.met, [*small, *large])


def _growth_row(growth: dict[str, Growth]) -> Row:
    slowest = max(growth, key=lambda label: growth[label].time)
    largest = max(growth, key=lambda label: growth[label].memory)
    time, memory = growth[slowest].time, growth[largest].memory
    mean = geometric_mean(each.time for each in growth.values())
    return Row(
        "Native ops at ten times the size",
        f"time {MOST_TIME_GROWTH}x, memory {MOST_MEMORY_GROWTH}x",
        f"time {mean:.1f}x, at most {time:.1f}x ({slowest}); "
        f"memory at most {memory:.1f}x ({largest})",
        bool(time <= MOST_TIME_GROWTH and memory <= MOST_MEMORY_GROWTH),
        [],
    )


def ops_named(names: Sequence[str]) -> list[Record]:
    """By their names or their families'. No names means all that can be timed alone."""
    records = (*registry.native_ops().values(), *all_composites().values())
    ops = [op for op in records if op.timed]
    if unknown := {*names} - {name for op in ops for name in (op.custom_name, op.family)}:
        raise ValueError(f"no op or family with timed calls is named {min(unknown)!r}")
    return [op for op in ops if not names or {op.custom_name, op.family} & {*names}]


def measure() -> list[Row]:
    use_one_thread()
    ops = ops_named([])
    rows = []
    for family in sorted({op.family for op in ops}):
        small, large = (
            [x for op in ops_named([family]) for x in ratios_of(op, size)]
            for size in (SMALL, LARGE)
        )
        rows.append(ratio_row(f"Native ops against TensorFlow: {family}", small, large))
    return [*rows, _growth_row({k: x for op in ops for k, x in growth_of(op).items()})]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.native_ops", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="OP_OR_FAMILY")
    try:
        ops = ops_named(parser.parse_args().names)
    except ValueError as error:
        parser.error(str(error))
    machine.confine(1)
    use_one_thread()
    small, large, growth = [], [], {}
    print(f"{'':34}{'small':>9}{'large':>9}{'µs':>9}{'time':>9}{'memory':>9}")
    for op in ops:
        at_small, at_large, grown = ratios_of(op, SMALL), ratios_of(op, LARGE), growth_of(op)
        for a, b, label in zip(at_small, at_large, grown, strict=True):
            ratios = "".join(f"{each.speedup or np.nan:8.2f}x" for each in (a, b))
            growths = "".join(f"{each:8.1f}x" for each in grown[label])
            print(f"{label:34}{ratios}{b.seconds * 1e6:9.1f}{growths}", flush=True)
        small, large, growth = small + at_small, large + at_large, growth | grown
    print(ratio_row("", small, large).measured)
    print(f"Ten times the size: {_growth_row(growth).measured}")


if __name__ == "__main__":
    main()
