"""Linear algebra on one thread: batches of small matrices, and one matrix at a time.

python -m benchmarks.linalg [--batches SIZE ...] [--single SIZE ...] [--only OP ...] [--types ...]
"""

from __future__ import annotations

import argparse
import importlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from tflite_ops.bench import machine
from tflite_ops.bench.timing import Contender, Result, compare

from .rows import Row, each_at_least, mean_at_least

BATCH = 1000
BATCH_SIZES, SINGLE_SIZES = (2, 3, 4, 6, 8, 12), (3, 8, 16, 32, 64, 128, 256)
REAL_TYPES = ("float32", "float64")
_SECONDS = 0.01


class Case(NamedTuple):
    op: str
    attributes: dict[str, Any] = {}  # noqa: RUF012
    in_numpy: str | None = None
    """The function's name in NumPy, SciPy, JAX and PyTorch, if batches of it have a target."""
    is_positive_definite: bool = False
    right_sides: int = 0


CASES = {
    "inverse": Case("MatrixInverse", in_numpy="inv"),
    "solve": Case("MatrixSolve", in_numpy="solve", right_sides=1),
    "cholesky": Case("Cholesky", in_numpy="cholesky", is_positive_definite=True),
    "determinant": Case("MatrixDeterminant", in_numpy="det"),
    "svd": Case("Svd", in_numpy="svd"),
    "singular_values": Case("Svd", {"compute_uv": False}, "svdvals"),
    "eigh": Case("SelfAdjointEigV2", in_numpy="eigh", is_positive_definite=True),
    "eigenvalues": Case("SelfAdjointEigV2", {"compute_v": False}, "eigvalsh", True),
    "lu": Case("Lu"),
    "triangular_solve": Case("MatrixTriangularSolve", right_sides=1),
    "least_squares": Case("MatrixSolveLs", right_sides=4),
    "least_norm": Case("MatrixSolveLs", {"fast": False}, right_sides=4),
    "qr": Case("Qr"),
    "eig": Case("Eig"),
    "sqrtm": Case("MatrixSquareRoot"),
    "logm": Case("MatrixLogarithm"),
}


def _inputs(case: Case, shape: tuple[int, ...], dtype: str) -> list[Any]:
    import numpy as np

    random, n = np.random.default_rng(0), shape[-1]

    def normal(*shape: int) -> Any:
        real, imaginary = random.normal(size=(2, *shape))
        return real + 1j * imaginary if "complex" in dtype else real

    # Its condition number is near 3, and its determinant near 1.
    a = np.eye(n) + normal(*shape) / (4 * n**0.5)
    if case.is_positive_definite:
        a = a @ a.conj().swapaxes(-1, -2)
    elif case.op not in ("MatrixSquareRoot", "MatrixLogarithm", "MatrixTriangularSolve"):
        a = np.linalg.qr(normal(*shape))[0] @ a  # So that rows must be exchanged.
    inputs = [a, normal(*shape[:-1], case.right_sides)] if case.right_sides else [a]
    return [x.astype(dtype) for x in inputs] + [np.float64(0)] * (case.op == "MatrixSolveLs")


def _peers(name: str, inputs: Sequence[Any]) -> Iterator[Contender]:
    import jax
    import numpy as np
    import scipy.linalg
    import torch

    jax.config.update("jax_enable_x64", True)
    yield Contender("NumPy", partial(getattr(np.linalg, name), *inputs))
    options = {"check_finite": False} | ({"lower": True} if name == "cholesky" else {})
    yield Contender("SciPy", partial(getattr(scipy.linalg, name), *inputs, **options))
    tensors = list(map(torch.from_numpy, inputs))
    yield Contender("PyTorch", partial(getattr(torch.linalg, name), *tensors))
    compiled = jax.jit(getattr(importlib.import_module("jax.numpy.linalg"), name))
    arrays = list(map(jax.device_put, inputs))
    yield Contender("XLA", lambda: jax.block_until_ready(compiled(*arrays)))


def _first_magnitudes(results: Any) -> Any:
    """Of the result with the fewest axes, sorted: the peers differ in their orders and signs."""
    import numpy as np

    if isinstance(results, dict):
        results = list(results.values())
    arrays = list(map(np.asarray, results if isinstance(results, tuple | list) else [results]))
    arrays = [x for x in arrays if x.ndim and x.dtype.kind != "i"] or arrays
    return np.sort(abs(min(arrays, key=np.ndim)), axis=None)


def _time(name: str, shape: tuple[int, ...], dtype: str) -> Result:
    import numpy as np

    from tools.calls.call import Call

    from .native_ops import starter

    case = CASES[name]
    inputs = _inputs(case, shape, dtype)
    call = Call.of(case.op, inputs, case.attributes)
    if case.op == "Eig":
        call = replace(call, types={"Tout": np.result_type(dtype, 1j).name})
    expected = call.expected()
    peers = [Contender("TensorFlow", call.in_tensorflow())]
    if case.in_numpy and len(shape) > 2:
        peers += _peers(case.in_numpy, inputs)
    want = _first_magnitudes(expected)
    return compare(
        f"{name} {dtype} {shape[-1]}",
        [starter(call, expected)()],
        peers,
        lambda got: np.allclose(_first_magnitudes(got), want, 1e-3, 1e-3),
        seconds=_SECONDS,
    )


def measure(
    batch_sizes: Sequence[int] = BATCH_SIZES,
    single_sizes: Sequence[int] = SINGLE_SIZES,
    names: Sequence[str] = tuple(CASES),
    types: Sequence[str] = REAL_TYPES,
    count: int = BATCH,
) -> list[Row]:
    from .native_ops import use_one_thread

    use_one_thread()
    cases = [(name, dtype) for name in names for dtype in types]
    batches = [
        _time(name, (count, n, n), dtype)
        for name, dtype in cases
        if CASES[name].in_numpy
        for n in batch_sizes
    ]
    # TensorFlow has the logarithm only of complex matrices.
    as_complex = {"float32": "complex64", "float64": "complex128"}
    singles = [
        _time(name, (n, n), as_complex.get(dtype, dtype) if name == "logm" else dtype)
        for name, dtype in cases
        for n in single_sizes
    ]
    rows = []
    if batches:
        rows.append(mean_at_least(f"Linear algebra: {count:,} small matrices", batches, 4, 1.5))
    if singles:
        rows.append(each_at_least("Linear algebra: one matrix, against TensorFlow", singles, 1.0))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.linalg", description=__doc__)
    parser.add_argument("--batches", nargs="*", type=int, default=BATCH_SIZES, metavar="SIZE")
    parser.add_argument("--single", nargs="*", type=int, default=SINGLE_SIZES, metavar="SIZE")
    parser.add_argument("--only", nargs="+", choices=CASES, default=tuple(CASES), metavar="OP")
    parser.add_argument("--types", nargs="+", default=REAL_TYPES, metavar="TYPE")
    parser.add_argument("--count", type=int, default=BATCH, help="of the matrices in a batch")
    parser.add_argument("--isa", help="confines us, and the peers that can be, to this one")
    given = parser.parse_args()
    machine.confine(1, given.isa)
    for row in measure(given.batches, given.single, given.only, given.types, given.count):
        print(f"{row.title}\n  {row.measured}")
        for each in row.results:
            figures = f"{each.speedup:8.2f}x{each.seconds * 1e6:10.1f} µs"
            print(f"  {each.label:32}{figures}  {each.fastest_peer}", *each.wrong)


if __name__ == "__main__":
    main()
