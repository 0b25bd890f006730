"""The Fourier transforms against FFTW, PyTorch, SciPy, NumPy, XLA and TensorFlow, on one thread.

python -m benchmarks.fft [CASE ...]        such as RFFT:250x1024 or FFT2D:1x300x200
"""

from __future__ import annotations

import argparse
import importlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import tflite_ops
from tflite_ops.bench import machine
from tflite_ops.bench.interpreters import invoking
from tflite_ops.bench.timing import Contender, Result, compare
from tflite_ops.model_file import Model, Subgraph, Tensor, constant, operator, to_bytes

from .rows import Row, each_at_least, mean_at_least

_SECONDS = 0.02


class Case(NamedTuple):
    op: str
    shape: tuple[int, ...]
    """The batch, and then the lengths."""

    def __str__(self) -> str:
        return f"{self.op}:{'x'.join(map(str, self.shape))}"

    @classmethod
    def parse(cls, text: str) -> Case:
        op, _, shape = text.partition(":")
        return cls(op, tuple(map(int, shape.split("x"))))

    @property
    def function(self) -> str:
        """Its name in `numpy.fft` and its like."""
        return self.op.lower().removesuffix("d")


def _cases(ops: str, *shapes: tuple[int, ...]) -> list[Case]:
    return [Case(op, shape) for op in ops.split() for shape in shapes]


BATCHES = [
    *_cases("FFT RFFT", (256, 64), (128, 128), (32, 256), (500, 400), (64, 512), (100, 1000)),
    *_cases("FFT RFFT", (250, 1024), (32, 2048), (32, 4096), (64, 441), (40, 3000)),
    *_cases("IFFT IRFFT", (200, 96), (100, 480), (64, 1024), (48, 1920)),
]
OTHERS = [
    *_cases("FFT RFFT", (1, 8192), (1, 48_000), (1, 65_536), (1, 2**18)),
    *_cases("FFT RFFT", (64, 97), (64, 257), (32, 1009), (1, 4099), (1, 65_537)),
    *_cases("FFT2D RFFT2D IRFFT2D", (16, 64, 64), (1, 256, 256), (1, 480, 640)),
]


def _input(case: Case) -> Any:
    random = np.random.default_rng(0)
    x = random.normal(size=case.shape)
    if case.op.startswith("RFFT"):
        return x.astype(np.float32)
    if case.op.startswith("IRFFT"):
        return np.fft.rfftn(x, axes=range(1, x.ndim)).astype(np.complex64)
    return (x + 1j * random.normal(size=case.shape)).astype(np.complex64)


def _ours(case: Case, x: Any, expected: Any) -> Contender:
    source, target = Tensor("x", x.dtype.name, x.shape), Tensor("y", expected.dtype.name, ())
    lengths = [constant(case.shape[1:], "int32")] if "R" in case.op else []
    graph = Subgraph([source], [target], [operator(case.op, [source, *lengths], [target], {})])
    content = to_bytes(Model.of(graph))
    interpreter = tflite_ops.Interpreter(model_content=content, runtime="litert", num_threads=1)
    return invoking("invoke", interpreter, {"x": x})


def _fftw(case: Case, x: Any, expected: Any) -> Contender:
    """The bare call of a measured plan on aligned arrays. It leaves an inverse unscaled."""
    pyfftw = importlib.import_module("pyfftw")
    source, target = (pyfftw.empty_aligned(each.shape, each.dtype, n=64) for each in (x, expected))
    is_inverse = case.op.startswith("I")
    direction = "FFTW_BACKWARD" if is_inverse else "FFTW_FORWARD"
    plan = pyfftw.FFTW(source, target, tuple(range(1, x.ndim)), direction, ("FFTW_MEASURE",))
    source[...] = x

    def read() -> Any:
        # Some plans overwrite their input, which would then grow from call to call. Zeros stay.
        if not np.array_equal(source, x):
            source[...] = 0
        return target / (np.prod(case.shape[1:]) if is_inverse else 1)

    return Contender("FFTW", plan.execute, read)


def _peers(case: Case, x: Any, expected: Any) -> Iterator[Contender]:
    torch, jax, tf = map(importlib.import_module, ("torch", "jax", "tensorflow"))
    lengths = case.shape[1:] if x.ndim > 2 else case.shape[1]
    yield _fftw(case, x, expected)
    for name, module, values in (
        ("PyTorch", torch.fft, torch.from_numpy(x)),
        ("SciPy", importlib.import_module("scipy.fft"), x),
        ("NumPy", np.fft, x),
    ):
        yield Contender(name, partial(getattr(module, case.function), values, lengths))
    transform = getattr(jax.numpy.fft, case.function)
    compiled, on_device = jax.jit(lambda values: transform(values, lengths)), jax.device_put(x)
    yield Contender("XLA", lambda: compiled(on_device).block_until_ready())
    more = {"fft_length": tf.constant(case.shape[1:])} if "R" in case.op else {}
    raw_op = getattr(tf.raw_ops, case.op)
    yield Contender("TensorFlow", partial(raw_op, input=tf.constant(x), **more))


def time_case(case: Case) -> Result:
    x = _input(case)
    lengths = case.shape[1:] if x.ndim > 2 else case.shape[1]
    expected = getattr(np.fft, case.function)(x, lengths)
    expected = expected.astype(np.float32 if case.op.startswith("IRFFT") else np.complex64)

    def is_right(result: Any) -> bool:
        y = np.asarray(result["y"] if isinstance(result, dict) else result)
        return bool(abs(y - expected).max() < 1e-5 * abs(expected).max())

    ours, peers = [_ours(case, x, expected)], list(_peers(case, x, expected))
    return compare(str(case), ours, peers, is_right, elements=x.size, seconds=_SECONDS)


def _use_one_thread() -> None:
    importlib.import_module("torch").set_num_threads(1)
    importlib.import_module("benchmarks.native_ops").use_one_thread()


def _rows(batches: Sequence[Result], others: Sequence[Result]) -> list[Row]:
    return [
        mean_at_least("FFTs in batches, of lengths 64 to 4,096", list(batches), 2.0, 1.0),
        each_at_least("Long, prime and 2-D FFTs", list(others), 0.7),
    ]


def measure() -> list[Row]:
    _use_one_thread()
    return _rows([*map(time_case, BATCHES)], [*map(time_case, OTHERS)])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fft", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", type=Case.parse)
    cases = parser.parse_args().cases or [*BATCHES, *OTHERS]
    machine.confine(1)
    _use_one_thread()
    for result in map(time_case, cases):
        peers = sorted(result.peers.items(), key=lambda peer: peer[1])[:3]
        times = "  ".join(f"{name} {seconds * 1e6:.1f}" for name, seconds in peers)
        wrong = f"  wrong: {', '.join(result.wrong)}" * bool(result.wrong)
        ours = f"{result.speedup:5.2f}x {result.seconds * 1e6:8.1f} µs"
        print(f"{result.label:20}{ours}  {times}{wrong}", flush=True)


if __name__ == "__main__":
    main()
