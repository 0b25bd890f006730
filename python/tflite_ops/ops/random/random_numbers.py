"""Tensors of uniform and normal numbers, which take no parameters but bounds."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ...language.dtypes import FLOATS
from ..drawing import Arguments, Draw
from ..native import Drawer, native
from .drawing import KEYED_RANKS, key_and_counter, seed_attributes, seed_input
from .variates import FILLS

_op = partial(native, source="random/fills.cc", per_isa=True, routines=FILLS, is_random=True)
_FLOATS: dict[str, Any] = {"needs": ("cast",), "types": {"dtype": FLOATS}}
_NORMAL: dict[str, Any] = {**_FLOATS, "roundings": 4, "is_relative": True}
_BOUNDS = {"minval": 0, "maxval": 0}


def _timed(seeds: Drawer, **others: int) -> Callable[[Draw, int], Arguments]:
    return lambda d, n: {"shape": [n], **seeds(d), **others}


def _bounds(d: Draw, dtype: str) -> Arguments:
    """From no value or one, to all but one of the type's."""
    limits = d.np.iinfo(dtype)
    low = d.one_of(limits.min, 0, 7, max(limits.min, -5))
    high = d.one_of(limits.max, low + 1000, low + 64, low + 1, low)
    return {"minval": d.np.array(low, dtype), "maxval": d.np.array(high, dtype)}


@_op(
    "StatelessRandomGetKeyCounter",
    "scrambles a seed into Philox's key and counter",
    ranks={"seed": 1},
    # So that it is folded, which the stock converter does only for the ops that follow.
    whole=lambda node: node.inputs[0].is_constant,
)
def _scramble(d: Draw) -> Arguments:
    return seed_input(d)


_keyed = partial(_op, ranks={"shape": 1, **KEYED_RANKS}, timed=_timed(key_and_counter))


@_keyed("StatelessRandomUniformV2", "uniform numbers in [0, 1), from a key", **_FLOATS)
@_keyed("StatelessRandomNormalV2", "standard normal numbers, from a key", **_NORMAL)
@_keyed("StatelessTruncatedNormalV2", "such numbers within two deviations, from a key", **_NORMAL)
@_keyed("StatelessRandomUniformFullIntV2", "random bits, from a key")
def _from_key(d: Draw) -> Arguments:
    return {"shape": d.shape(0), **key_and_counter(d)}


@_keyed(
    "StatelessRandomUniformIntV2",
    "uniform integers in a range, from a key",
    types={"dtype": ("int32", "int64")},
    ranks={"shape": 1, **KEYED_RANKS, **_BOUNDS},
    timed=_timed(key_and_counter, minval=0, maxval=1000),
)
def _integers_from_key(d: Draw) -> Arguments:
    return _from_key(d) | _bounds(d, d["dtype"])


_anew = partial(_op, ranks={"shape": 1}, timed=_timed(seed_attributes))
_builtin = partial(_anew, outdoes_builtin=True)


@_builtin("RandomUniform", "new uniform numbers in [0, 1)", builtin="RANDOM_UNIFORM", **_FLOATS)
@_builtin(
    "RandomStandardNormal",
    "new standard normal numbers",
    builtin="RANDOM_STANDARD_NORMAL",
    **_NORMAL,
)
@_anew("TruncatedNormal", "new normal numbers within two deviations", **_NORMAL)
def _from_state(d: Draw) -> Arguments:
    return {"shape": d.shape(0), **seed_attributes(d)}


@_anew(
    "RandomUniformInt",
    "new uniform integers in a range",
    ranks={"shape": 1, **_BOUNDS},
    timed=_timed(seed_attributes, minval=0, maxval=1000),
)
def _integers_from_state(d: Draw) -> Arguments:
    return _from_state(d) | _bounds(d, d["Tout"])
