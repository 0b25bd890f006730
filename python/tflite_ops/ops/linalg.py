"""The native ops of `tf.linalg`: factorisations, systems, and functions of a matrix."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..language import dtypes as dt
from .drawing import Arguments, Draw
from .native import at_least, native
from .op_defs import Attribute, OpDef, arguments

_MATRICES = at_least(2)
_dense = partial(native, per_isa=True, needs=("cast",), ranks={"input": _MATRICES})
_SYSTEM = {"matrix": _MATRICES, "rhs": _MATRICES}
# The drawn matrices have a condition number of at most 3.
_eliminating = partial(_dense, source="linalg/solves.cc", roundings=64)
_reflecting = partial(_dense, source="linalg/orthogonal.cc", roundings=64)
_by_schur = partial(_dense, source="linalg/spectra.cc", roundings=256)
_banded = partial(native, source="linalg/banded.cc", needs=("cast",), roundings=64)
# A vector's error is the matrix's over the gap to the next value, which is drawn near 1 / 20.
_VECTOR_ROUNDINGS = 1024


def _batch(d: Draw) -> list[int]:
    """Some fill a register's lanes, and leave a few over."""
    return list(d.one_of([], [], [1], [0], [3], [2, 3], [19]))


def _size(d: Draw) -> int:
    return d.one_of(0, 1, 2, 3, 3, 4, 5, 8, 11, 17, 21, 37)


def _adjoint(a: Any) -> Any:
    return a.conj().swapaxes(-1, -2)


def _orthonormal(d: Draw, batch: Sequence[int], rows: int, columns: int) -> Any:
    values = d.values([*batch, rows, columns])
    return d.np.linalg.qr(values)[0] if values.size else values


def _conditioned(d: Draw, batch: Sequence[int], rows: int, columns: int) -> Any:
    """Its singular values are evenly spread around 1."""
    count = min(rows, columns)
    u, v = (_orthonormal(d, batch, size, count) for size in (rows, columns))
    return u * d.np.linspace(0.5, 1.5, count) @ _adjoint(v)


def _hermitian(d: Draw, batch: Sequence[int], n: int, least: float) -> Any:
    """Only its lower triangle counts, so the rest is junk."""
    q = _orthonormal(d, batch, n, n)
    a = q * d.np.linspace(least, 1.5, n) @ _adjoint(q)
    return d.np.tril(a) + d.np.triu(d.values(a.shape), 1)


def _square(d: Draw) -> Any:
    n = _size(d)
    return _conditioned(d, _batch(d), n, n)


def _right_sides(d: Draw, batch: Sequence[int], rows: int) -> Any:
    return d.values([*batch, rows, d.one_of(0, 1, 1, 2, 5, 18, 70)])


def _broadcast_batches(d: Draw) -> tuple[list[int], list[int]]:
    batch = _batch(d)
    return d.one_of((batch, batch), ([], batch), (batch, []), ([5, 1], [4]))


def _timed(make: Callable[[Draw, list[int], int], Any], with_rhs: bool = False) -> Any:
    def calls(d: Draw, elements: int) -> list[Arguments]:
        matrices = [make(d, [max(1, elements // n**2)], n) for n in (4, 30)]
        if with_rhs:
            return [{"matrix": a, "rhs": d.values([*a.shape[:-1], 2])} for a in matrices]
        return [{"input": a} for a in matrices]

    return calls


def _general(d: Draw, batch: list[int], n: int) -> Any:
    return _conditioned(d, batch, n, n)


def _positive_definite(d: Draw, batch: list[int], n: int) -> Any:
    return _hermitian(d, batch, n, 0.5)


def _near_identity(d: Draw, batch: list[int], n: int) -> Any:
    """Its eigenvalues are within 1 / 2 of 1, and its triangles are well conditioned too."""
    return d.np.eye(n) + _conditioned(d, batch, n, n) / 3


def _dominated(d: Draw, batch: list[int], n: int) -> Any:
    """Each column has one clear pivot, so rounding cannot change the order of the rows."""
    return d.random.permutation(_near_identity(d, batch, n), axis=-2)


@_eliminating("MatrixInverse", "the inverses of matrices", timed=_timed(_general))
def _inverse(d: Draw) -> Arguments:
    return {"input": _square(d)}


@_eliminating("MatrixDeterminant", "determinants", timed=_timed(_general))
def _determinant(d: Draw) -> Arguments:
    return {"input": _square(d)}


@_eliminating(
    "LogMatrixDeterminant",
    "the signs and logarithms of determinants",
    needs=("cast", "log"),
    timed=_timed(_general),
)
def _log_determinant(d: Draw) -> Arguments:
    return {"input": 4 * _square(d)}


@_eliminating("Lu", "triangular factors, with partial pivoting", timed=_timed(_dominated))
def _lu(d: Draw) -> Arguments:
    return {"input": _dominated(d, _batch(d), _size(d))}


def _by_lapack(tf: Any, input: Any) -> Any:
    np, linalg = map(importlib.import_module, ("numpy", "scipy.linalg"))
    a = input.numpy()
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError("the matrices are not square")
    factors, exchanges = linalg.lu_factor(a) if a.size else (a, np.zeros(a.shape[:-1]))
    return tf.constant(factors), tf.constant(exchanges.astype("int32"))


@_eliminating(
    "LuWithExchanges",
    "LU as JAX has it: also of singular matrices, and with the row that each step brings up",
    own_definition=OpDef(
        "LuWithExchanges",
        arguments("input:T"),
        arguments("lu:T exchanges:int32"),
        {"T": Attribute("type")},
    ),
    types={"T": (dt.float32, dt.float64, *dt.COMPLEX)},
    reference=_by_lapack,
    timed=_timed(_dominated),
)
def _lu_with_exchanges(d: Draw) -> Arguments:
    return _lu(d)


@_eliminating(
    "Cholesky", "the factors of positive definite matrices", timed=_timed(_positive_definite)
)
def _cholesky(d: Draw) -> Arguments:
    return {"input": _positive_definite(d, _batch(d), _size(d))}


@_eliminating("MatrixSolve", "square systems", ranks=_SYSTEM, timed=_timed(_general, True))
def _solve(d: Draw) -> Arguments:
    a = _square(d)
    return {"matrix": a, "rhs": _right_sides(d, a.shape[:-2], a.shape[-1])}


@_eliminating(
    "MatrixTriangularSolve",
    "triangular systems, in batches that broadcast",
    ranks=_SYSTEM,
    timed=_timed(_near_identity, True),
)
def _triangular_solve(d: Draw) -> Arguments:
    (left, right), n = _broadcast_batches(d), _size(d)
    return {"matrix": _near_identity(d, left, n), "rhs": _right_sides(d, right, n)}


def _rectangular(d: Draw) -> Any:
    rows = _size(d)
    shape = d.one_of((rows, rows), (rows, _size(d)), (rows, _size(d)), (90, 17), (17, 90))
    return _conditioned(d, _batch(d), *shape)


@_reflecting("Qr", "orthogonal and triangular factors", timed=_timed(_general), roundings=256)
def _qr(d: Draw) -> Arguments:
    return {"input": _rectangular(d)}


def _has_no_equations(call: Arguments) -> str | None:
    is_unset = call["matrix"].shape[-2:-1] == (0,)
    return "TensorFlow leaves the result of no equations unset" if is_unset else None


@_reflecting(
    "MatrixSolveLs",
    "least squares",
    ranks=_SYSTEM | {"l2_regularizer": 0},
    differs=_has_no_equations,
    timed=lambda d, n: [x | {"l2_regularizer": 0.0} for x in _timed(_general, True)(d, n)],
)
def _least_squares(d: Draw) -> Arguments:
    a = _rectangular(d)
    rhs = _right_sides(d, a.shape[:-2], a.shape[-2])
    return {"matrix": a, "rhs": rhs, "l2_regularizer": d.one_of(0, 0, 0, 0.5, 0.5, -1)}


def _turned(ours: list[Any], theirs: list[Any]) -> list[Any]:
    """Gives each vector TensorFlow's phase, and its partner in an SVD the same turn."""
    np = importlib.import_module("numpy")
    values, *vectors = ours
    if not vectors[0].ndim:  # They were not asked for, and TensorFlow leaves them unset.
        return [values, *theirs[1:]]
    paired = np.s_[..., : values.shape[-1]]
    overlaps = (vectors[0].conj() * theirs[1])[paired].sum(-2, keepdims=True)
    vectors = [each.copy() for each in vectors]
    for each in vectors:
        each[paired] *= overlaps / abs(overlaps)
    return [values, *vectors]


@_reflecting(
    "SelfAdjointEigV2",
    "the eigenvalues and vectors of symmetric or Hermitian matrices",
    roundings=_VECTOR_ROUNDINGS,
    aligned=_turned,
    timed=_timed(_positive_definite),
)
def _eigh(d: Draw) -> Arguments:
    return {"input": _hermitian(d, _batch(d), _size(d), -1)}


@_reflecting(
    "Svd",
    "singular values and vectors",
    roundings=_VECTOR_ROUNDINGS,
    aligned=_turned,
    timed=_timed(_general),
)
def _svd(d: Draw) -> Arguments:
    return {"input": _rectangular(d)}


def _matched(ours: list[Any], theirs: list[Any]) -> list[Any]:
    """Puts each eigenvalue where the nearest of TensorFlow's is."""
    np = importlib.import_module("numpy")
    values, vectors = ours
    if values.size:
        order = abs(theirs[0][..., None] - values[..., None, :]).argmin(-1)
        values = np.take_along_axis(values, order, -1)
        vectors = np.take_along_axis(vectors, order[..., None, :], -1) if vectors.ndim else vectors
    return _turned([values, vectors], theirs)


def _separated(d: Draw, batch: list[int], n: int) -> Any:
    """Similar to a diagonal of turned pairs and single values, none near another."""
    np = d.np
    blocks = np.diag(np.linspace(-1, 1.5, n))
    for k in range(0, n - 1, 3):
        blocks[k, k + 1], blocks[k + 1, k] = 1, -1
    basis = _near_identity(d, batch, n) @ _orthonormal(d, batch, n, n)
    return basis @ blocks @ np.linalg.inv(basis)


@_by_schur(
    "Eig",
    "the eigenvalues and vectors of any square matrices",
    roundings=_VECTOR_ROUNDINGS,
    aligned=_matched,
    timed=_timed(_separated),
)
def _eig(d: Draw) -> Arguments:
    d.types["Tout"] = "complex64" if d["T"] in ("float32", "complex64") else "complex128"
    return {"input": _separated(d, _batch(d), _size(d))}


@_by_schur("MatrixSquareRoot", "principal square roots", timed=_timed(_near_identity))
def _square_root(d: Draw) -> Arguments:
    return {"input": _near_identity(d, _batch(d), _size(d))}


@_by_schur("MatrixLogarithm", "principal logarithms", timed=_timed(_near_identity))
def _logarithm(d: Draw) -> Arguments:
    return {"input": d.one_of(0.1, 3, 50) * _near_identity(d, _batch(d), _size(d))}


def _bands(d: Draw, batch: Sequence[int], count: int, n: int, main: int) -> Any:
    bands = d.values([*batch, count, n], spread=0.2 / count)
    bands[..., main, :] += 1
    return bands


@_banded(
    "BandedTriangularSolve",
    "triangular systems, given by their diagonals",
    ranks=_SYSTEM,
    timed=lambda d, n: {"matrix": _bands(d, [], 4, n // 4, 0), "rhs": d.values([n // 4, 2])},
)
def _banded_solve(d: Draw) -> Arguments:
    (left, right), n = _broadcast_batches(d), _size(d)
    bands = _bands(d, left, d.between(1, max(n, 1)), n, 0 if d["lower"] else -1)
    return {"matrix": bands, "rhs": _right_sides(d, right, n)}


def _perturbs_nothing(call: Arguments) -> str | None:
    crashes = call["perturb_singular"] and call["rhs"].shape[-1:] == (0,)
    return "TensorFlow crashes when it perturbs for no right-hand sides" if crashes else None


@_banded(
    "TridiagonalSolve",
    "tridiagonal systems",
    differs=_perturbs_nothing,
    ranks={"diagonals": _MATRICES, "rhs": _MATRICES},
    timed=lambda d, n: [
        {"diagonals": _bands(d, [count], 3, size, 1), "rhs": d.values([count, size, 1])}
        for count, size in ((1, n // 3), (n // 30, 10))
    ],
)
def _tridiagonal_solve(d: Draw) -> Arguments:
    batch, n = _batch(d), _size(d)
    bands = _bands(d, batch, 3, n, 1)
    if d["partial_pivoting"] and n % 2 == 0:  # Exchanges the ones within each pair of rows.
        bands[..., 1, :] -= 1
        bands[..., 0, ::2] += 1
        bands[..., 2, 1::2] += 1
    return {"diagonals": bands, "rhs": _right_sides(d, batch, n)}


_DIAGONALS = ("superdiag", "maindiag", "subdiag")


def _tridiagonal_factors(d: Draw, rhs: Any) -> Arguments:
    *batch, n, _ = rhs.shape
    return {name: d.values([*batch, 1, n]) for name in _DIAGONALS} | {"rhs": rhs}


@_banded(
    "TridiagonalMatMul",
    "products with tridiagonal matrices",
    ranks=dict.fromkeys((*_DIAGONALS, "rhs"), _MATRICES),
    needs=(),
    timed=lambda d, n: [_tridiagonal_factors(d, d.values([n // k, k])) for k in (1, 50)],
)
def _tridiagonal_product(d: Draw) -> Arguments:
    return _tridiagonal_factors(d, _right_sides(d, _batch(d), max(_size(d), 1)))
