"""What follows a classifier's last layer."""

from __future__ import annotations

from typing import Any

from ..language import builder as b
from ..language.builder import Term
from .composite import at_least, composite
from .drawing import Arguments, Draw


def _examples(d: Draw, count: int, classes: int, spread: float = 1) -> Arguments:
    """The first is wrong. A loss near 0 is only within an epsilon of 1, as in TensorFlow."""
    logits, labels = d.values([count, classes], spread=spread), d.integers(0, classes - 1, count)
    labels[:1] = logits[:1].argmin(1)
    return {"features": logits, "labels": labels}


def _softmax_parts(logits: Term) -> tuple[Term, Term, Term]:
    shifted = logits - b.reduce("REDUCE_MAX", logits, [1], keep_dims=True)
    powers = b.elementwise("EXP", shifted)
    return shifted, powers, b.reduce("SUM", powers, [1], keep_dims=True)


def _soft_examples(d: Draw) -> Arguments:
    shape = [d.between(1, 5), d.one_of(2, 7, 40)]
    return {"features": d.values(shape, spread=3), "labels": d.random.uniform(0.5, 1, shape)}


@composite(
    "SoftmaxCrossEntropyWithLogits",
    "the cross-entropy of each row with its labels, and its gradient",
    draw=_soft_examples,
    ranks={"features": 2, "labels": 2},
    roundings=16,
    whole=False,
)
def cross_entropy(logits: Term, labels: Term) -> list[Term]:
    """For the types in which the stock converter does not write it out."""
    shifted, powers, total = _softmax_parts(b.Broadcast([logits, labels]).full(logits))
    surprise = b.elementwise("LOG", total) - shifted
    return [b.reduce("SUM", labels * surprise, [1]), powers / total - labels]


@composite(
    "SparseSoftmaxCrossEntropyWithLogits",
    "minus the log-probability of each row's class, and its gradient",
    draw=lambda d: _examples(d, d.between(0, 5), d.one_of(1, 2, 7, 40), d.one_of(1, 100)),
    timed=lambda d, n: [_examples(d, n // classes, classes) for classes in (10, 1000)],
    ranks={"features": 2, "labels": 1},
    roundings=16,
)
def sparse_cross_entropy(logits: Term, labels: Term) -> list[Term]:
    count, classes = logits.sizes
    fits = b.all_of([b.same_sizes(labels.sizes, [count]), classes > 0])
    logits = b.checked(logits, fits, "it has no classes, or not one label for each row")
    # The error of this GATHER shows the label that is no class.
    labels = b.op("GATHER", [b.arange(classes), labels], labels.shape).reshape(count)
    shifted, powers, total = _softmax_parts(logits)
    own = shifted.reshape(count * classes).take(b.arange(count) * classes + labels)
    marks = [b.term(classes, "int32"), *(b.constant(each, logits.dtype) for each in (1, 0))]
    hot = b.op("OneHot", [labels, *marks], [count, classes], logits.dtype)
    return [b.elementwise("LOG", total).reshape(count) - own, powers / total - hot]


def _scores(d: Draw) -> Arguments:
    shape = d.between(1, 9, d.between(1, 3))
    axis = d.axis(len(shape))
    return {
        "input": d.values(shape),
        "k": d.between(1, shape[axis]),
        "reduction_dimension": axis,
        "recall_target": d.one_of(0.5, 0.95),
        "reduction_input_size_override": d.one_of(-1, shape[axis]),
    }


def _exactly(
    tf: Any, input: Any, k: int, reduction_dimension: int, is_max_k: bool, **_: Any
) -> Any:
    """TensorFlow's kernel for a CPU is TopK, and takes only the largest along the last axis."""
    if not -input.ndim <= reduction_dimension < input.ndim:
        raise ValueError("the axis is out of range")
    sign, swap = 1 if is_max_k else -1, tf.experimental.numpy.swapaxes
    values, places = tf.math.top_k(swap(sign * input, reduction_dimension, -1), k)
    return tuple(swap(each, reduction_dimension, -1) for each in (sign * values, places))


@composite(
    "ApproxTopK",
    "the k largest or smallest along an axis, found exactly",
    draw=_scores,
    ranks={"input": at_least(1)},
    reference=_exactly,
    whole=False,
)
def approximate_top_k(x: Term, *, k: int, reduction_dimension: int, is_max_k: bool) -> list[Term]:
    axis = x.axis(reduction_dimension)
    x = b.checked(x, x.sizes[axis] >= k, f"its axis is shorter than k, which is {k}")
    last = b.transpose(x, [*range(axis), *range(axis + 1, x.rank), axis])
    kinds = [(dtype, [*last.shape[:-1], k]) for dtype in (x.dtype, "int32")]
    values, places = b.ops("TOPK_V2", [last if is_max_k else -last, b.constant(k, "int32")], kinds)
    back = [*range(axis), x.rank - 1, *range(axis, x.rank - 1)]
    return [b.transpose(each, back) for each in (values if is_max_k else -values, places)]
