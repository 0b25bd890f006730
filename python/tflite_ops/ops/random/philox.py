"""Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3".

It enciphers a counter of 128 bits under a key of 64, which gives a block of four 32-bit words. A
stream is the counter's low half, its high half and the key, each a uint64.
"""

from __future__ import annotations

from ...language.dtypes import DType, uint32, uint64
from ...language.expr import Expr
from ...language.routine import Routine

_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_ROUNDS = 10

STREAM = (uint64, uint64, uint64)


def _words(x: Expr) -> tuple[Expr, Expr]:
    return x.to(uint32), (x >> 32).to(uint32)


def _counter(offset: Expr, low: Expr, high: Expr) -> tuple[Expr, Expr, Expr, Expr]:
    (a, b), (c, d), (first, second) = _words(low), _words(high), _words(offset)
    a, b = a + first, b + second
    carry, has_wrapped = a < first, b < second
    b = b + carry.to(uint32)
    carry = has_wrapped | (carry & (b == 0))
    c = c + carry.to(uint32)
    return a, b, c, d + (carry & (c == 0)).to(uint32)


def _high_and_low(x: Expr, factor: int) -> tuple[Expr, Expr]:
    product = (x.to(uint64) & 0xFFFFFFFF) * factor
    return (product >> 32).to(x.dtype), product if x.dtype is uint64 else x * factor


def _enciphered(lane: DType, offset: Expr, low: Expr, high: Expr, key: Expr) -> list[Expr]:
    a, b, c, d = (each.to(lane) for each in _counter(offset, low, high))
    for done in range(_ROUNDS):
        keys = [(x + done * step).to(lane) for x, step in zip(_words(key), _KEY_STEPS, strict=True)]
        a_high, a_low = _high_and_low(a, _MULTIPLIERS[0])
        c_high, c_low = _high_and_low(c, _MULTIPLIERS[1])
        a, b, c, d = c_high ^ b ^ keys[0], c_low, a_high ^ d ^ keys[1], a_low
    return [a, b, c, d]


def block(offset: Expr, *stream: Expr) -> tuple[Expr, ...]:
    """The four words that are `offset` blocks into a stream."""
    return tuple(_enciphered(uint32, offset, *stream))


def block_in_halves(offset: Expr, *stream: Expr) -> tuple[Expr, ...]:
    """The same as two uint64. Each word has a 64-bit lane, where x86's products need no shuffle."""
    a, b, c, d = _enciphered(uint64, offset, *stream)
    return (a & 0xFFFFFFFF) | (b << 32), (c & 0xFFFFFFFF) | (d << 32)


# Two registers of each word, since one leaves the multipliers waiting.
BLOCKS = tuple(Routine(each, (uint64, *STREAM), lane_bits=16) for each in (block, block_in_halves))
