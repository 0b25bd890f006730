"""Any Einsum, as diagonals, sums, transposes and one product of matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from ..values import Value
from .common import Form, sizes

# For the axes that an ellipsis stands for.
_SPARE_LABELS = "αβγδεζηθικλμ"
_MOST_BATCH_AXES = 3


def einsum(node: Value) -> Form | None:
    given, _, wanted = node.attribute("equation").s.decode().partition("->")
    terms = given.split(",")
    if any("..." in term and x.rank is None for term, x in zip(terms, node.inputs, strict=True)):
        return None
    counts = [
        (x.rank or 0) - len(term) + 3 if "..." in term else 0
        for term, x in zip(terms, node.inputs, strict=True)
    ]
    terms = [_spelled_out(term, count) for term, count in zip(terms, counts, strict=True)]
    wanted = _spelled_out(wanted, max(counts))
    if _is_plain_product(terms, wanted) or len(set(wanted)) < len(wanted):
        return None

    def form(*operands: Any) -> Any:
        reduced = []
        for position, (x, term) in enumerate(zip(operands, terms, strict=True)):
            x.set_shape([None] * len(term))
            others = "".join(terms[:position] + terms[position + 1 :])
            reduced.append(_summed(*_diagonal(x, term), kept=wanted + others))
        x, term = _product(*reduced[0], *reduced[1], wanted) if reduced[1:] else reduced[0]
        return _arranged(x, term, wanted)

    return form


def _spelled_out(term: str, count: int) -> str:
    return term.replace("...", _SPARE_LABELS[:count][::-1])


def _is_plain_product(terms: Sequence[str], wanted: str) -> bool:
    """As in attention and dense layers, where the stock converter is right and fuses well."""
    if len(terms) == 1 or any(len(set(term)) < len(term) for term in terms):
        return False
    a, b, result = map(set, (*terms, wanted))
    has_matrices = all((a - b, b - a, a & b - result))
    return has_matrices and a ^ b <= result and (a & b).isdisjoint(_SPARE_LABELS)


def _arranged(x: Any, term: str, wanted: str) -> Any:
    return x if term == wanted else tf.transpose(x, [term.index(label) for label in wanted])


def _diagonal(x: Any, term: str) -> tuple[Any, str]:
    while label := next((each for each in term if term.count(each) > 1), None):
        pair = [term.index(label), term.rindex(label)]
        rest = [axis for axis in range(len(term)) if axis not in pair]
        x = tf.transpose(x, rest + pair)
        *outer, size, _ = sizes(x)
        x = tf.gather(
            tf.reshape(x, [*outer, size * size]), tf.range(size) * (size + 1), axis=len(outer)
        )
        term = "".join(term[axis] for axis in rest) + label
    return x, term


def _summed(x: Any, term: str, kept: str) -> tuple[Any, str]:
    if axes := [axis for axis, label in enumerate(term) if label not in kept]:
        x = tf.reduce_sum(x, axes)
    return x, "".join(label for label in term if label in kept)


def _product(a: Any, a_term: str, b: Any, b_term: str, wanted: str) -> tuple[Any, str]:
    batch = "".join(label for label in a_term if label in b_term and label in wanted)
    inner = "".join(label for label in a_term if label in b_term and label not in wanted)
    rows = "".join(label for label in a_term if label not in b_term)
    columns = "".join(label for label in b_term if label not in a_term)
    a, row_sizes, _ = _matrices(a, a_term, batch, rows, inner)
    b, _, column_sizes = _matrices(b, b_term, batch, inner, columns)
    if not inner:
        product = a * b
    elif len(batch) > _MOST_BATCH_AXES or a.dtype.is_integer:
        product = tf.reduce_sum(tf.expand_dims(a, -1) * tf.expand_dims(b, -3), -2)
    else:
        product = tf.matmul(a, b)
    shape = [*sizes(product)[:-2], *row_sizes, *column_sizes]
    return tf.reshape(product, shape), batch + rows + columns


def _matrices(
    x: Any, term: str, batch: str, rows: str, columns: str
) -> tuple[Any, list[Any], list[Any]]:
    """`x` as a batch of matrices, and the sizes that went into their rows and columns."""
    size_of = dict(zip(term, sizes(x), strict=True))
    outer, down, across = ([size_of[label] for label in each] for each in (batch, rows, columns))
    x = _arranged(x, term, batch + rows + columns)
    return tf.reshape(x, [*outer, math.prod(down), math.prod(across)]), down, across
