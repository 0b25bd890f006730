"""Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3".

It enciphers a counter of 128 bits under a key of 64, which gives a block of four 32-bit words. A
stream is the counter's low half, its high half and the key, each a uint64.
"""

from __future__ import annotations

from ...language.dtypes import uint32, uint64
from ...language.expr import Expr
from ...language.routine import Routine

_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_ROUNDS = 10

STREAM = (uint64, uint64, uint64)


def _words(x: Expr) -> tuple[Expr, Expr]:
    return x.to(uint32), (x >> 32).to(uint32)


def _high_and_low(x: Expr, factor: int) -> tuple[Expr, Expr]:
    return ((x.to(uint64) * factor) >> 32).to(uint32), x * factor


def block(offset: Expr, low: Expr, high: Expr, key: Expr) -> tuple[Expr, Expr, Expr, Expr]:
    """The words that are `offset` blocks into a stream."""
    moved = low + offset
    carry = ((low & offset) | ((low | offset) & ~moved)) >> 63
    (a, b), (c, d), (first_key, second_key) = _words(moved), _words(high + carry), _words(key)
    for done in range(_ROUNDS):
        a_high, a_low = _high_and_low(a, _MULTIPLIERS[0])
        c_high, c_low = _high_and_low(c, _MULTIPLIERS[1])
        a, b = c_high ^ b ^ (first_key + done * _KEY_STEPS[0]), c_low
        c, d = a_high ^ d ^ (second_key + done * _KEY_STEPS[1]), a_low
    return a, b, c, d


BLOCK = Routine(block, (uint64, *STREAM))
