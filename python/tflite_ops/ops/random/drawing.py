"""The seeds of drawn calls, and what the records of random ops share."""

from __future__ import annotations

from typing import Any

from ..drawing import Arguments, Draw

PHILOX, THREEFRY, AUTO_SELECT = 1, 2, 3
KEYED_RANKS: dict[str, Any] = {"key": 1, "counter": 1, "alg": 0}


def key_and_counter(d: Draw) -> Arguments:
    """Some counters are about to carry into their next word."""
    key, low, high = d.random.integers(0, 2**64, 3, "uint64").tolist()
    low = d.one_of(low, 0, 2**32 - 3, 2**64 - 3)
    return {
        "key": d.np.array([key], "uint64"),
        "counter": d.np.array([low, d.one_of(high, 2**32 - 1)], "uint64"),
        "alg": d.one_of(PHILOX, AUTO_SELECT),
    }


def seed_input(d: Draw) -> Arguments:
    return {"seed": d.integers(-(2**62), 2**62, 2)}


def seed_attributes(d: Draw) -> Arguments:
    """Never both 0, which asks for numbers that nobody can repeat."""
    return {"seed": d.between(1, 2**62), "seed2": d.one_of(0, d.between(-(2**62), 2**62))}


def state(d: Draw) -> Any:
    """Of a tf.random.Generator."""
    drawn = key_and_counter(d)
    return d.np.concatenate([drawn["counter"], drawn["key"]]).view("int64")
