"""The native decoders of connectionist temporal classification (CTC)."""

from __future__ import annotations

from functools import partial, reduce
from operator import add

from ..language.dtypes import float64
from ..language.expr import Expr, select
from ..language.routine import Routine
from .drawing import Arguments, Draw
from .elementwise.exponential import exp
from .elementwise.logarithmic import log_normal
from .native import native

# Beside 1, a float64 has no room for the exponential of this.
_NEGLIGIBLE = -100.0


def term(x: Expr) -> Expr:
    """e^x in a sum whose largest term is 1. The NaN of inf - inf adds nothing either."""
    return exp(select(x > _NEGLIGIBLE, x, _NEGLIGIBLE))


def log_of_sum(x: Expr) -> Expr:
    return log_normal(x)


def _added(*logs: Expr) -> Expr:
    """The logarithm of the sum of some probabilities, from theirs."""
    top, *rest = logs
    lesser = []
    for each in rest:
        lesser.append(select(each > top, top, each))
        top = select(each > top, each, top)
    return top + log_normal(reduce(add, (term(each - top) for each in lesser)) + 1)


def ending(repeated: Expr, extended: Expr, blank: Expr) -> tuple[Expr, Expr]:
    """The paths of a prefix that end in its last label, and all of them."""
    return _added(repeated, extended), _added(repeated, extended, blank)


_ROUTINES = tuple(
    Routine(body, (float64,) * count, lane_bits=64)
    for body, count in ((term, 1), (log_of_sum, 1), (ending, 3))
)
_decoder = partial(
    native, source="nn/ctc.cc", routines=_ROUTINES, ranks={"inputs": 3, "sequence_length": 1}
)


def _sequences(d: Draw, spread: float) -> Arguments:
    steps, batch = d.one_of(1, 4, 12, 40), d.between(1, 3)
    return {
        "inputs": d.values([steps, batch, d.one_of(1, 2, 3, 6, 30, 70)], spread=spread),
        "sequence_length": d.between(steps // 2, steps, batch),
    }


def _timed_sequences(d: Draw, n: int, classes: int, confidence: float) -> Arguments:
    """Half of the steps favour the blank, as a trained model's do."""
    steps = min(max(n // classes, 2), 100)
    logits = d.values([steps, max(n // classes // steps, 1), classes])
    favoured = d.np.minimum(d.integers(0, 2 * classes, logits.shape[:2]), classes - 1)
    logits += confidence * (favoured[..., None] == d.np.arange(classes))
    return {"inputs": logits, "sequence_length": [steps] * logits.shape[1]}


@_decoder(
    "CTCGreedyDecoder",
    "the likeliest class at each step, without the blanks",
    name="ctc_greedy_decoder",
    timed=lambda d, n: [_timed_sequences(d, n, classes, 8) for classes in (30, 1000)],
)
def _greedy(d: Draw) -> Arguments:
    call = _sequences(d, 1)
    ties = call["inputs"].round(d.one_of(0, 7))
    return call | {"inputs": ties, "blank_index": d.axis(ties.shape[2])}


@_decoder(
    "CTCBeamSearchDecoder",
    "the likeliest sequences of labels, by a beam search",
    name="ctc_beam_search_decoder",
    needs=("cast",),
    roundings=16,
    timed=lambda d, n: [
        _timed_sequences(d, n // 10, classes, confidence) | {"beam_width": width, "top_paths": 1}
        for classes, confidence, width in ((30, 8, 100), (30, 0, 10), (1000, 12, 10), (5, 3, 2))
    ],
)
def _beams(d: Draw) -> Arguments:
    # TensorFlow adds probabilities in float32 whatever the type, which only huge logits hide.
    call = _sequences(d, 1e12 if d["T"] == "float64" else d.one_of(1, 3))
    if d["T"] == "float64":  # It would also add a huge logit to a score, and subtract it again.
        call["inputs"] -= call["inputs"].max(2, keepdims=True)
    width = d.one_of(1, 2, 5, 20, 100)
    return call | {"beam_width": width, "top_paths": d.between(1, min(width, 3))}
