"""Short formulas on the vectors along an axis."""

from __future__ import annotations

from ..language import builder as b
from ..language import dtypes as dt
from ..language.builder import CannotLower, Term
from .composite import composite
from .drawing import Arguments, Draw
from .nodes import Node
from .record import at_least


def _triples(d: Draw) -> Arguments:
    shape = [*d.shape(0, 3), 3]
    return {"a": d.values(shape), "b": d.values(shape)}


@composite(
    "Cross",
    "the cross products of vectors of three",
    draw=_triples,
    timed=lambda d, n: {"a": d.values([n // 3, 3]), "b": d.values([n // 3, 3])},
    ranks={"a": at_least(1), "b": at_least(1)},
    roundings=4,
)
def cross(x: Term, y: Term) -> Term:
    y = b.checked(y, b.have_one_shape(x, y), "its inputs differ in shape")
    x = b.checked(x, b.equal(x.sizes[-1], 3), "its last axis does not have 3 elements")
    # With the components first, each step works on long rows.
    u, v = (b.transpose(each, range(-1, x.rank - 1)) for each in (x, y))
    turn = [1, 2, 0]
    return b.transpose((u * v.take(turn) - u.take(turn) * v).take(turn), [*range(1, x.rank), 0])


def _reduction(d: Draw) -> Arguments:
    shape = d.shape(0, 4)
    axes = [axis - d.flag() * len(shape) for axis in range(len(shape)) if d.flag()]
    # The squares of narrow integers must not overflow.
    x = d.values(shape) // 96 if d["T"] in ("int8", "uint8", "int16", "uint16") else d.values(shape)
    return {"input": x, "reduction_indices": axes[0] if len(axes) == 1 and d.flag() else axes}


@composite(
    "EuclideanNorm",
    "the root of the sum of squares over some axes",
    draw=_reduction,
    timed=lambda d, n: [
        {"input": d.values([n // 50, 50]), "reduction_indices": axis} for axis in (0, 1)
    ],
    roundings=16,
)
def euclidean_norm(x: Term, axes: Term, *, keep_dims: bool) -> Term:
    kind = dt.BY_NAME[x.dtype]
    if kind in dt.COMPLEX:
        parts = (b.elementwise(name, x, dtype=kind.part.name) for name in ("REAL", "IMAG"))
        real, imaginary = (each * each for each in parts)
        squares = real + imaginary
    else:
        wide = x if kind.is_float else x.to("float64")
        squares = wide * wide
    return b.elementwise("SQRT", _sum(squares, axes, keep_dims)).to(x.dtype)


def _sum(x: Term, axes: Term, keep_dims: bool) -> Term:
    if axes.value is not None and x.known_shape is not None:
        chosen = axes.integers("axis")
        if len(set(map(x.axis, chosen))) < len(chosen):
            raise CannotLower("it names an axis twice")
        return b.reduce("SUM", x, chosen, keep_dims=keep_dims)
    count = b.product(axes.shape)
    shape = None
    if x.known_shape is not None and isinstance(count, int) and (keep_dims or count >= 0):
        shape = [-1] * (x.rank if keep_dims else x.rank - count)
    return b.op("SUM", [x, axes.to("int32")], shape, keepDims=keep_dims)


def _logits(d: Draw) -> Arguments:
    return {"logits": d.values(d.shape(1, 4), around=d.one_of(0, 800), spread=3)}


def _timed_logits(d: Draw, n: int) -> list[Arguments]:
    d.types["T"] = "float64"
    return [{"logits": d.values([n // classes, classes])} for classes in (10, 1000)]


def _is_float64(node: Node) -> bool:
    return node.inputs[0].dtype == "float64"


_LOGITS = {
    "draw": _logits,
    "timed": _timed_logits,
    "ranks": {"logits": at_least(1)},
    "whole": _is_float64,
    "roundings": 16,
}


def _along_last_axis(name: str, x: Term) -> Term:
    shape = None if x.known_shape is None else [*x.shape[:-1], 1]
    return b.op(name, [x, b.vector([-1])], shape, keepDims=True)


def _below_largest(x: Term) -> Term:
    return x - _along_last_axis("REDUCE_MAX", x)


@composite("Softmax", "exponentials that sum to 1 along the last axis", **_LOGITS)
def softmax(logits: Term) -> Term:
    powers = b.elementwise("EXP", _below_largest(logits))
    return powers / _along_last_axis("SUM", powers)


@composite("LogSoftmax", "the logarithm of the softmax", **_LOGITS)
def log_softmax(logits: Term) -> Term:
    x = _below_largest(logits)
    total = _along_last_axis("SUM", b.elementwise("EXP", x))
    return x - b.elementwise("LOG", total)
