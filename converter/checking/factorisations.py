"""What TensorFlow's linear algebra leaves open, as functions that the edits of a graph call."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import tensorflow as tf

from ...language import dtypes as dt
from ..graph.graphs import attribute
from .nodes import add_call, operands, traced_whole
from .verdicts import CannotCheck

# Their error is that of a change in each element by a rounding of the matrix's largest.
BY_REFLECTIONS = re.compile("^(Qr|Svd|Eig|SelfAdjointEigV2|Matrix(SolveLs|SquareRoot|Logarithm))$")
# And theirs, by a rounding of that element, even if it is a whole number.
BY_ELIMINATION = re.compile(
    "^(Cholesky|Lu|MatrixInverse)$|Determinant$|^(Matrix|Banded|Tri).*Solve$"
)
# For each op whose vectors have open signs, the attribute that asks for them.
_VECTOR_FLAGS = {"Svd": "compute_uv", "SelfAdjointEigV2": "compute_v", "Eig": "compute_v"}
# With fewer columns, the signs of a real SVD are TensorFlow's.
_SETTLED_COLUMNS = 16
# For each op that fails on a singular matrix, the power of its condition number that it meets.
_INVERTING = {"Lu": 1, "MatrixInverse": 1, "MatrixSolve": 1, "MatrixSolveLs": 2}


def refuse_lapack(nodes: Iterable[Any]) -> None:
    if any(x.op == "XlaCallModule" and b"lapack_" in attribute(x, "module").s for x in nodes):
        raise CannotCheck("TensorFlow cannot run the LAPACK calls of JAX's linear algebra")


def clear_unset_triangles(graph: Any) -> None:
    """Above the NaN that stands for an indefinite matrix's factor, Cholesky writes nothing."""
    added: dict[str, Any] = {}
    bodies = [(graph.node, False), *((each.node_def, True) for each in graph.library.function)]
    for nodes, is_function in bodies:
        for node in [each for each in nodes if each.op == "Cholesky"]:
            function = _lower_factor(operands(node)[0][0].dtype)
            # An op whose result has the same name, so that its readers need no edit.
            node.op = "Identity"
            node.input[0] = add_call(nodes, is_function, function, node.input[:1], added)
    graph.library.function.extend(added.values())


@cache
def _lower_factor(dtype: Any) -> Any:
    return traced_whole(lambda a: tf.linalg.band_part(tf.raw_ops.Cholesky(input=a), -1, 0), dtype)


def has_open_signs(nodes: Iterable[Any]) -> bool:
    return any(is_open(node, position) for node in nodes for position in (0, 1))


def is_open(node: Any, position: int) -> bool:
    """Whether another right kernel might give this result other signs, or another order."""
    if node.op not in _VECTOR_FLAGS:
        return False
    return bool(attribute(node, _VECTOR_FLAGS[node.op]).b) if position else node.op == "Eig"


@cache
def turning(op: str, position: int, dtype: Any, matrix_type: Any) -> Any:
    """A function of the result, the matrix, and a random number for each of its values."""

    def turned(result: Any, matrix: Any, uniform: Any) -> Any:
        count = tf.shape(uniform)[-1]
        if op == "Eig":
            order = tf.one_hot(tf.math.top_k(uniform, count).indices, count)
            rows = result if position else result[..., None, :]
            result = tf.matmul(rows, tf.cast(order, dtype))
            if not position:
                return result[..., 0, :]
        # The vectors that complete a basis stay as they are.
        extra = tf.zeros_like(tf.math.real(result)[..., count:], uniform.dtype)
        kept = tf.zeros_like(tf.math.real(result)[..., :count], uniform.dtype)
        turns = tf.concat([kept + uniform[..., None, :], extra], -1)
        if dtype.is_complex:
            return result * tf.exp(2j * math.pi * tf.cast(turns, dtype))
        is_settled = op == "Svd" and tf.shape(matrix)[-1] < _SETTLED_COLUMNS
        return tf.where((turns < 0.5) | is_settled, result, -result)

    return traced_whole(turned, dtype, matrix_type, tf.float32)


def needs_regular_matrix(node: Any) -> bool:
    is_by_rank = node.op == "MatrixSolveLs" and not attribute(node, "fast").b
    return node.op in _INVERTING and not is_by_rank


@cache
def regular_only(op: str, dtype: Any) -> Any:
    """Fails on a matrix so near to singular that rounding decides whether a pivot is zero."""
    real = dt.BY_NAME[dtype.real_dtype.name]

    def regular(a: Any) -> Any:
        wide = tf.cast(a, tf.complex128 if dtype.is_complex else tf.float64)
        values = tf.linalg.svd(wide, compute_uv=False) ** _INVERTING[op]
        is_regular = tf.reduce_all(values > real.epsilon * values[..., :1])
        # Unlike an assertion, a bad index leaves the function stateless.
        return tf.gather([a], tf.cast(~is_regular, tf.int32))

    return traced_whole(regular, dtype)
