"""Ops that choose among given things: classes by their logits, and the order of rows."""

from __future__ import annotations

from functools import partial

from ...language.dtypes import FLOATS
from ..drawing import Arguments, Draw
from ..native import native
from .drawing import KEYED_RANKS, key_and_counter, seed_attributes, seed_input
from .variates import UNIFORM

_op = partial(native, source="random/choices.cc", routines=UNIFORM, is_random=True)
_classes = partial(_op, needs=("cast", "exp"), types={"T": FLOATS})
_LOGIT_RANKS = {"logits": 2, "num_samples": 0}


def _logits(d: Draw) -> Arguments:
    """Several rows are too little work for TensorFlow's threads, which would move their numbers."""
    rows = d.one_of(0, 1, 1, 2, 3)
    classes, count = (d.between(0, 300), d.between(0, 99)) if rows < 2 else d.between(1, 7, 2)
    logits = d.values([rows, classes], d.one_of(0, 1000), 3)
    logits[d.integers(0, 9, logits.shape) == 0] = d.one_of(-d.np.inf, d.np.inf, d.np.nan, -1e4)
    return {"logits": logits, "num_samples": count}


def _timed_logits(d: Draw, n: int) -> Arguments:
    return {"logits": d.values([1, n], 0, 3), "num_samples": 1}


@_classes(
    "StatelessMultinomial",
    "draws classes by their logits, from a seed",
    ranks={**_LOGIT_RANKS, "seed": 1},
    timed=lambda d, n: _timed_logits(d, n) | seed_input(d),
)
def _classes_from_seed(d: Draw) -> Arguments:
    return _logits(d) | seed_input(d)


@_classes(
    "Multinomial",
    "draws new classes by their logits",
    builtin="MULTINOMIAL",
    outdoes_builtin=True,
    ranks=_LOGIT_RANKS,
    timed=lambda d, n: _timed_logits(d, n) | seed_attributes(d),
)
def _classes_from_state(d: Draw) -> Arguments:
    return _logits(d) | seed_attributes(d)


@_op(
    "StatelessShuffle",
    "shuffles the first axis, from a key",
    moves_strings=True,
    ranks=KEYED_RANKS,
    timed=lambda d, n: {"value": d.values([n]), **key_and_counter(d)},
)
def _shuffle_from_key(d: Draw) -> Arguments:
    return {"value": d.values(d.shape(0)), **key_and_counter(d)}


@_op(
    "RandomShuffle",
    "shuffles the first axis anew",
    moves_strings=True,
    timed=lambda d, n: {"value": d.values([n]), **seed_attributes(d)},
)
def _shuffle_from_state(d: Draw) -> Arguments:
    return {"value": d.values(d.shape(0)), **seed_attributes(d)}


@_op(
    "RandomIndexShuffle",
    "where an index goes in a shuffle that is never stored",
    ranks={"index": (0, 1), "seed": (1, 2), "max_index": (0, 1)},
    limits={"rounds": (4, 1000)},
    timed=lambda d, n: {"index": d.np.arange(n), "seed": [1, 2, 3], "max_index": 2**20 - 1},
)
def _index(d: Draw) -> Arguments:
    count, largest = d.between(1, 5), d.np.iinfo(d["dtype"]).max
    most = d.one_of(0, 99, 2**16, 2**16 + 1, 10**9, min(largest, 2**40 + 7), largest)
    return {
        "index": d.integers(0, min(most, 10**9), d.one_of([], [count])),
        "seed": d.integers(0, 2**62, d.one_of([3], [count, 3])),
        "max_index": d.np.full(d.one_of([], [count]), most, d["dtype"]),
        "rounds": d.one_of(4, 6, 40),
    }
