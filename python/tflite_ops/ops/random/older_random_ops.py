"""The random ops of earlier TensorFlows, which saved models still have, in today's ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ...language import builder as b
from ...language.builder import Term
from ...language.dtypes import WIDE_INTEGERS
from ..composite import composite
from ..drawing import Arguments, Draw
from .drawing import PHILOX, seed_input
from .random_distributions import GAMMA_ROUNDINGS, SEEDED_RANKS, gamma_call

_older = partial(composite, is_random=True)


@_older("StatelessRandomGetAlg", "Philox's number", draw=lambda d: {})
def algorithm() -> Term:
    return b.constant(PHILOX, "int32")


@_older(
    "StatelessRandomGetKeyCounterAlg",
    "scrambles a seed, and gives Philox's number too",
    draw=seed_input,
    ranks={"seed": 1},
)
def key_counter_and_algorithm(seed: Term) -> list[Term]:
    results = [("uint64", [1]), ("uint64", [2])]
    return [*b.ops("StatelessRandomGetKeyCounter", [seed], results), algorithm()]


def _from_seed(newer: str) -> Callable[..., Term]:
    def body(shape: Term, seed: Term, *others: Term, dtype: str) -> Term:
        sizes: Sequence[int] | None = None
        if shape.known_shape and shape.shape[0] >= 0:
            sizes = [-1] * shape.shape[0] if shape.value is None else shape.integers("shape")
        return b.op(newer, [shape, *key_counter_and_algorithm(seed), *others], sizes, dtype)

    return body


def _seeded(d: Draw) -> Arguments:
    return {"shape": d.shape(0), **seed_input(d)}


def _define(name: str, newer: str, summary: str, **facts: Any) -> None:
    facts = {"draw": _seeded, "ranks": SEEDED_RANKS, **facts}
    _older(name, f"{summary}, from a seed", **facts)(_from_seed(newer))


_define("StatelessRandomUniform", "StatelessRandomUniformV2", "uniform numbers in [0, 1)")
_define("StatelessRandomNormal", "StatelessRandomNormalV2", "standard normal numbers", roundings=8)
_define(
    "StatelessTruncatedNormal",
    "StatelessTruncatedNormalV2",
    "normal numbers within two deviations",
    roundings=8,
)
_define(
    "StatelessRandomUniformFullInt",
    "StatelessRandomUniformFullIntV2",
    "random bits",
    types={"Tseed": WIDE_INTEGERS},
)
_define(
    "StatelessRandomUniformInt",
    "StatelessRandomUniformIntV2",
    "uniform integers in a range",
    draw=lambda d: _seeded(d) | {"minval": d.between(-9, 9), "maxval": d.between(10, 999)},
    ranks={**SEEDED_RANKS, "minval": 0, "maxval": 0},
)
_define(
    "StatelessRandomGammaV2",
    "StatelessRandomGammaV3",
    "gamma numbers",
    draw=lambda d: gamma_call(d) | seed_input(d),
    roundings=GAMMA_ROUNDINGS,
)
