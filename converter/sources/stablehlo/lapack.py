"""JAX's calls of LAPACK, in TensorFlow's linear algebra.

Each gives its results, then any that only lent it memory, and last a status that is 0 for success.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from ...uses import mark
from .program import Op, Slot, UnsupportedOp
from .shapes import sizes_of

Lookup = Callable[[Slot], Any]


def rule_of(op: Op) -> Callable[..., Any] | None:
    """It takes the op, a way to look up any value, and the operands."""
    name = re.fullmatch(r"lapack_[sdcz](\w+)_ffi", op.name)
    return _RULES.get(name[1]) if name else None


def _letter(op: Op, name: str) -> str:
    return chr(op.attributes["mhlo.backend_config"][name])


def _unused(op: Op, position: int, a: Any) -> Any:
    batch = sizes_of(a)[:-2]
    spec = op.results[position].spec
    return tf.zeros([*batch, *(size or 1 for size in spec.shape[len(batch) :])], spec.dtype)


def _status(has_failed: Any) -> Any:
    return tf.cast(has_failed, tf.int32)


def _finite(a: Any) -> tuple[Any, Any]:
    """With zeros for what TensorFlow would raise an error on, and the status."""
    is_finite = tf.math.is_finite(tf.abs(a))
    return tf.where(is_finite, a, tf.zeros([], a.dtype)), _status(
        ~tf.reduce_all(is_finite, [-2, -1])
    )


def _cholesky(op: Op, _: Lookup, a: Any, *sizes: Any) -> Any:
    oriented = tf.identity if _letter(op, "uplo") == "L" else tf.linalg.adjoint
    factor = tf.linalg.cholesky(oriented(a))
    # A failed factor is NaN, or zero if it is complex.
    return oriented(factor), _status(~(tf.math.real(factor[..., -1, -1]) > 0))


def _triangular_solve(op: Op, _: Lookup, a: Any, b: Any, *sizes: Any) -> Any:
    is_lower, how = _letter(op, "uplo") == "L", _letter(op, "trans_x")
    if _letter(op, "diag") == "U":
        a = tf.linalg.set_diag(a, tf.ones(sizes_of(a)[:-1], a.dtype))
    if how == "T":
        a = tf.math.conj(a)
    if _letter(op, "side") == "L":
        return tf.linalg.triangular_solve(a, b, is_lower, adjoint=how != "N")
    solved = tf.linalg.triangular_solve(a, tf.linalg.adjoint(b), is_lower, adjoint=how == "N")
    return tf.linalg.adjoint(solved)


def _lu(op: Op, _: Lookup, a: Any, *sizes: Any) -> Any:
    if a.shape[-1] != a.shape[-2]:
        raise UnsupportedOp(op, "on matrices that are not square")

    # The stock converter makes this our op, and reads the body only for the results' shapes.
    @tf.function(autograph=False, experimental_implements=mark("LuWithExchanges", {}))  # type: ignore[untyped-decorator]
    def lu_with_exchanges(a: Any) -> Any:
        return tuple(tf.linalg.lu(a))

    factors, exchanges = lu_with_exchanges(a)
    return factors, exchanges + 1, _unused(op, 2, a)


def _triangle_of_qr(op: Op, _: Lookup, a: Any, *sizes: Any) -> Any:
    """Without the reflections, which `_orthogonal_factor` has no need of."""
    if not all(re.search("(or|un)gqr", name) for name in op.results[1].readers):
        raise UnsupportedOp(op, "with its reflections as a result")
    r = tf.linalg.qr(a).r
    missing = sizes_of(a)[-2] - sizes_of(r)[-2]
    return tf.pad(r, [*[[0, 0]] * (r.shape.rank - 2), [0, missing], [0, 0]]), _unused(op, 1, a)


def _orthogonal_factor(op: Op, lookup: Lookup, packed: Any, *others: Any) -> Any:
    source = op.operands[1].source
    if source is None or "geqrf" not in source.name:
        raise UnsupportedOp(op, "on reflections that do not come from a QR factorisation")
    a = lookup(source.operands[0])
    if None in (*a.shape[-2:], packed.shape[-1]):
        raise UnsupportedOp(op, "on matrices of a symbolic size")
    return tf.linalg.qr(a, full_matrices=packed.shape[-1] > a.shape[-1]).q


def _svd(op: Op, _: Lookup, a: Any, *sizes: Any) -> Any:
    mode = _letter(op, "mode")
    if mode == "N":
        s, u, vh = tf.linalg.svd(a, compute_uv=False), _unused(op, 2, a), _unused(op, 3, a)
    else:
        s, u, v = tf.linalg.svd(a, full_matrices=mode == "A")
        vh = tf.linalg.adjoint(v)
    return a, s, u, vh, _unused(op, 4, a)


def _eigh(op: Op, _: Lookup, a: Any, *sizes: Any) -> Any:
    a, status = _finite(a if _letter(op, "uplo") == "L" else tf.linalg.adjoint(a))
    values, vectors = tf.linalg.eigh(a) if op.results[0].readers else (tf.linalg.eigvalsh(a), a)
    return vectors, tf.math.real(values), status


def _eig(op: Op, _: Lookup, a: Any, *sizes: Any) -> Any:
    if _letter(op, "compute_left") == "V":
        raise UnsupportedOp(op, "with left eigenvectors")
    a, status = _finite(a)
    unused = _unused(op, -2, a)
    has_vectors = _letter(op, "compute_right") == "V"
    values, vectors = tf.linalg.eig(a) if has_vectors else (tf.linalg.eigvals(a), unused)
    parts = [values] if a.dtype.is_complex else [tf.math.real(values), tf.math.imag(values)]
    return *parts, unused, vectors, status


def _tridiagonal_solve(op: Op, _: Lookup, *operands: Any) -> Any:
    below, diagonal, above, b = operands[:4]
    x = tf.linalg.tridiagonal_solve(tf.stack([above, diagonal, below], -2), b)
    return *operands[:3], x, _unused(op, 4, b)


_RULES: dict[str, Callable[..., Any]] = {
    "geev": _eig,
    "geqrf": _triangle_of_qr,
    "gesdd": _svd,
    "gesvd": _svd,
    "getrf": _lu,
    "gtsv": _tridiagonal_solve,
    "heevd": _eigh,
    "orgqr": _orthogonal_factor,
    "potrf": _cholesky,
    "syevd": _eigh,
    "trsm": _triangular_solve,
    "ungqr": _orthogonal_factor,
}
