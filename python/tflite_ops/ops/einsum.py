"""Any Einsum, as diagonals, sums, transposes and one product of matrices."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..language import builder as b
from ..language.builder import CannotLower, Size, Term
from .composite import composite
from .drawing import Arguments, Draw
from .nodes import Node

# The axes that an ellipsis stands for take the letters from here on, counted from the last axis.
_FIRST_SPARE = "\N{GREEK SMALL LETTER ALPHA}"
_MOST_BATCH_AXES = 3
_SUBSCRIPT = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"


class _Labelled(NamedTuple):
    x: Term
    labels: str

    def sizes(self, labels: str) -> list[Size]:
        return [self.x.sizes[self.labels.index(each)] for each in labels]

    def arranged(self, labels: str) -> Term:
        return b.transpose(self.x, [self.labels.index(each) for each in labels])


def _spelled_out(equation: str, ranks: Sequence[int | None]) -> tuple[list[str], str]:
    """The labels of each operand and of the result, with no ellipsis."""
    if not re.fullmatch(f"{_SUBSCRIPT}(,{_SUBSCRIPT})?->{_SUBSCRIPT}", equation):
        raise CannotLower(f"its equation {equation!r} is not one of one or two operands")
    *given, wanted = re.split(",|->", equation)
    if len(given) != len(ranks):
        raise CannotLower(f"its equation {equation!r} is not for {len(ranks)} operands")
    counts = []
    for labels, rank in zip(given, ranks, strict=True):
        if "..." in labels and rank is None:
            raise CannotLower("the rank of an input is unknown")
        counts.append(0 if rank is None else rank - len(labels.replace("...", "")))
        if counts[-1] < 0 or (counts[-1] and "..." not in labels):
            raise CannotLower(f"{labels!r} does not fit an input of rank {rank}")
    if (max(counts) and "..." not in wanted) or set(wanted) - {".", *"".join(given)}:
        raise CannotLower(f"the result of {equation!r} does not follow from its operands")

    def spelled(labels: str, count: int) -> str:
        spares = (chr(ord(_FIRST_SPARE) + position) for position in reversed(range(count)))
        return labels.replace("...", "".join(spares))

    return list(map(spelled, given, counts)), spelled(wanted, max(counts))


def _is_beyond_stock(node: Node) -> bool:
    """The stock converter is right on the products of attention and dense layers, and fuses."""
    ranks = [None if each.shape is None else len(each.shape) for each in node.inputs]
    try:
        given, wanted = _spelled_out(node.attributes["equation"], ranks)
    except CannotLower:
        return False
    is_empty = any(0 in (each.shape or ()) for each in node.inputs)
    if is_empty or len(given) == 1 or any(len(set(each)) < len(each) for each in (*given, wanted)):
        return True
    x, y, result = map(set, (*given, wanted))
    has_matrices = all((x - y, y - x, x & y - result))
    return not (has_matrices and x ^ y <= result and all(each < _FIRST_SPARE for each in x & y))


def _call(d: Draw) -> Arguments:
    sizes = {label: d.one_of(1, 2, 3, 3, 4, 9) for label in "ijkl"}
    batch = d.between(2, 3, d.one_of(0, 0, 0, 1, 2, 4))
    given, inputs = [], []
    for _ in range(d.one_of(1, 2, 2)):
        labels = [d.one_of(*sizes) for _ in range(d.between(0, 3))]
        shape = [sizes[each] for each in labels]
        if batch:
            at, own = d.between(0, len(labels)), batch[d.one_of(0, 0, 1) :]
            labels.insert(at, "...")
            shape[at:at] = [d.one_of(size, size, 1) for size in own]
        given.append("".join(labels))
        inputs.append(d.values(shape))
    kept = [each for each in sizes if each in "".join(given) and d.flag()]
    kept += kept[: d.one_of(0, 0, 0, 1)] + ["..."] * bool(batch)
    return {
        "inputs": inputs,
        "equation": f"{','.join(given)}->{''.join(d.random.permutation(kept))}",
    }


def _timed(d: Draw, n: int) -> list[Arguments]:
    side = math.isqrt(n)
    shapes = {
        "bi,bi->b": [[side, side]] * 2,
        "bij,bj->bi": [[n // 256, 16, 16], [n // 256, 16]],
        "i,j->ij": [[side]] * 2,
        "bii->b": [[n // 64, 8, 8]],
    }
    return [{"inputs": list(map(d.values, shapes[each])), "equation": each} for each in shapes]


def _is_beyond_tensorflow(call: Arguments) -> str | None:
    pairs = zip(call["equation"].partition("->")[0].split(","), call["inputs"], strict=True)
    is_such = any(x.ndim > 6 and re.search(r"(\w).*\1", labels) for labels, x in pairs)
    return "TensorFlow takes no diagonal of over six axes" if is_such else None


@composite(
    "Einsum",
    "a sum of products, by any equation",
    draw=_call,
    timed=_timed,
    whole=_is_beyond_stock,
    differs=_is_beyond_tensorflow,
    roundings=32,
)
def einsum(inputs: Sequence[Term], *, equation: str) -> Term:
    ranks = [None if x.known_shape is None else x.rank for x in inputs]
    given, wanted = _spelled_out(equation, ranks)
    operands = list(map(_with_rank, inputs, given))
    reduced = [
        _summed(_diagonal(each), wanted + "".join(given[:position] + given[position + 1 :]))
        for position, each in enumerate(operands)
    ]
    result = _product(reduced[0], reduced[1], wanted) if reduced[1:] else reduced[0]
    x = _inflated(result, wanted)
    return b.checked(x, _labels_agree(operands), "one of its labels has two sizes")


def _with_rank(x: Term, labels: str) -> _Labelled:
    if x.known_shape is None:
        x = x.reshape(*map(x.size_vector.take, range(len(labels))))
    return _Labelled(x, labels)


def _labels_agree(operands: Sequence[_Labelled]) -> Term | bool:
    """Only the axes of an ellipsis broadcast."""
    pairs = [pair for x, labels in operands for pair in zip(labels, x.sizes, strict=True)]
    named = [(label, size) for label, size in pairs if label < _FIRST_SPARE]
    last = dict(named)
    return b.same_sizes([size for _, size in named], [last[label] for label, _ in named])


def _diagonal(operand: _Labelled) -> _Labelled:
    x, labels = operand
    while label := next((each for each in labels if labels.count(each) > 1), None):
        pair = [labels.index(label), labels.rindex(label)]
        rest = [axis for axis in range(len(labels)) if axis not in pair]
        x = b.transpose(x, rest + pair)
        *outer, size, other = x.sizes
        x = x.reshape(*outer, size * other)[..., :: size + 1]
        labels = "".join(labels[axis] for axis in rest) + label
    return _Labelled(x, labels)


def _summed(operand: _Labelled, kept: str) -> _Labelled:
    x, labels = operand
    axes = [axis for axis, label in enumerate(labels) if label not in kept]
    return _Labelled(b.reduce("SUM", x, axes), "".join(each for each in labels if each in kept))


def _inflated(operand: _Labelled, wanted: str) -> Term:
    """A label that the result repeats puts the values on a diagonal, among zeros."""
    distinct = "".join(dict.fromkeys(wanted))
    x = operand.arranged(distinct)
    if distinct == wanted:
        return x
    sizes = operand.sizes(wanted)
    is_first = [wanted.index(label) == axis for axis, label in enumerate(wanted)]

    def positions(axis: int) -> Term:
        return b.arange(sizes[axis]).reshape(sizes[axis], *[1] * (len(wanted) - 1 - axis))

    is_diagonal = b.all_of(
        b.equal(positions(axis), positions(wanted.index(label)))
        for axis, label in enumerate(wanted)
        if not is_first[axis]
    )
    x = x.reshape(*(size if first else 1 for size, first in zip(sizes, is_first, strict=True)))
    return b.where(b.term(is_diagonal, "bool"), x, 0)


def _product(left: _Labelled, right: _Labelled, wanted: str) -> _Labelled:
    shared = [each for each in left.labels if each in right.labels]
    batch = "".join(each for each in shared if each in wanted)
    inner = "".join(each for each in shared if each not in wanted)
    rows = "".join(each for each in left.labels if each not in shared)
    columns = "".join(each for each in right.labels if each not in shared)
    outer = [
        b.size_where(label < _FIRST_SPARE or b.any_of([p > 1, b.equal(p, 0)]), p, q)
        for label, p, q in zip(batch, left.sizes(batch), right.sizes(batch), strict=True)
    ]

    def matrices(operand: _Labelled, down: str, across: str) -> Term:
        sides = [b.product(operand.sizes(each)) for each in (down, across)]
        x = operand.arranged(batch + down + across).reshape(*operand.sizes(batch), *sides)
        if len(batch) <= _MOST_BATCH_AXES:
            return x
        return b.broadcast_to(x, [*outer, *sides]).reshape(b.product(outer), *sides)

    x = matrices(left, rows, inner)
    if not inner:
        product = x * matrices(right, inner, columns)
    elif (batch or "int" in x.dtype) and not (rows and columns):
        # BATCH_MATMUL is slow on vectors, and needs our library for integers.
        y = matrices(right, columns, inner)
        product = b.reduce("SUM", b.expand_dims(x, -2) * b.expand_dims(y, -3), [-1])
    else:
        product = b.matmul(x, matrices(right, inner, columns))
    shape = [*outer, *left.sizes(rows), *right.sizes(columns)]
    return _Labelled(product.reshape(*shape), batch + rows + columns)
