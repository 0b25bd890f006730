"""The candidate samplers behind `nce_loss` and `sampled_softmax_loss`."""

from __future__ import annotations

from functools import partial
from typing import Any

from ...language import builder as b
from ...language.builder import Term
from ...language.dtypes import float32
from ..composite import composite
from ..drawing import Arguments, Draw
from ..native import native
from .drawing import seed_attributes
from .variates import UNIFORM

_MOST_COUNTED_CLASSES = 2**30


def _classes(d: Draw, end: int) -> Arguments:
    columns = d.between(1, 3)
    true_classes = d.integers(0, end - 1, [d.between(0, 5), columns])
    return {"true_classes": true_classes, "num_true": columns, **seed_attributes(d)}


def _sampling(d: Draw, end: int) -> Arguments:
    return _classes(d, end) | {"range_max": end, "num_sampled": d.between(1, min(end, 40))}


def _timed(d: Draw, n: int) -> Arguments:
    return _classes(d, n) | {"range_max": 10 * n, "num_sampled": n // 10, "unique": True}


_sampler = partial(
    native,
    source="random/candidates.cc",
    routines=UNIFORM,
    needs=("cast", "exp", "expm1", "log1p", "pow"),
    is_random=True,
    ranks={"true_classes": 2},
    roundings=4,
    timed=_timed,
)
_learned = partial(
    _sampler,
    limits={"range_max": (1, _MOST_COUNTED_CLASSES)},
    timed=lambda d, n: _sampling(d, 50_000) | {"num_sampled": n // 10},
)


@_sampler("UniformCandidateSampler", "draws classes uniformly")
@_sampler("LogUniformCandidateSampler", "draws classes by Zipf's law")
@_learned("LearnedUnigramCandidateSampler", "draws classes as often as they have been true")
def _from_range(d: Draw) -> Arguments:
    return _sampling(d, d.one_of(1, 6, 64, 1000, 50_000))


def _timed_unigrams(d: Draw, n: int) -> Arguments:
    counts = (1 / d.np.arange(1, 10_001, dtype="float32")).tolist()
    table = {"range_max": len(counts), "unigrams": counts}
    return _classes(d, len(counts)) | table | {"num_sampled": n // 10}


@_sampler(
    "FixedUnigramCandidateSampler",
    "draws classes by given counts",
    choices={"vocab_file": ("",)},
    limits={"num_reserved_ids": (0, _MOST_COUNTED_CLASSES)},
    timed=_timed_unigrams,
)
def _from_unigrams(d: Draw) -> Arguments:
    reserved, shards, size = d.between(0, 3), d.between(1, 3), d.between(6, 90)
    shard = d.between(0, shards - 1)
    first = len(range(shard, reserved, shards))
    end = first + sum(k % shards == shard for k in range(first, first + size))
    return _sampling(d, end) | {
        "num_sampled": d.between(1, size // shards),
        "unigrams": d.random.uniform(1, 20, size).astype("float32").tolist(),
        "distortion": d.one_of(1.0, 0.75),
        "num_reserved_ids": reserved,
        "num_shards": shards,
        "shard": shard,
    }


def _checked_columns(true_classes: Term, count: int) -> Term:
    fits = b.equal(true_classes.sizes[1], count)
    return b.checked(true_classes, fits, "true_classes does not have num_true columns")


def _all(d: Draw) -> Arguments:
    count = d.between(1, 9)
    return _classes(d, count) | {"num_sampled": count}


@composite("AllCandidateSampler", "gives every class once", draw=_all, ranks={"true_classes": 2})
def all_candidates(true_classes: Term, *, num_true: int, num_sampled: int) -> list[Term]:
    true_classes = _checked_columns(true_classes, num_true)
    # The gather fails on a class that is out of range.
    counts = b.full([num_sampled], 1, "float32")
    return [b.arange(num_sampled).to("int64"), counts.take(true_classes), counts]


def _hits(d: Draw) -> Arguments:
    return _classes(d, 9) | {"sampled_candidates": d.integers(0, 8, d.between(1, 7))}


_HIT_RANKS: dict[str, Any] = {"true_classes": 2, "sampled_candidates": 1}


@composite(
    "ComputeAccidentalHits",
    "finds the sampled classes that are true ones",
    draw=_hits,
    ranks=_HIT_RANKS,
)
def accidental_hits(true_classes: Term, sampled: Term, *, num_true: int) -> list[Term]:
    """A class that was sampled twice is found in its last place."""
    is_hit = b.equal(_checked_columns(true_classes, num_true).reshape(-1, 1), sampled)
    places = b.reduce("REDUCE_MAX", b.where(is_hit, b.arange(sampled.sizes[0]), -1), [1])
    hits = b.op("WHERE", [places >= 0], [-1, 1], "int64").reshape(-1).to("int32")
    weights = b.full(hits.sizes, -float32.largest, "float32")
    return [hits // num_true, places.take(hits).to("int64"), weights]
