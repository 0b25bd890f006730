"""The strings of drawn calls: empty ones, NULs, every length of UTF-8, and bytes that are none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..drawing import Arguments, Draw
from ..native import native

# The stock converter would drop or mangle attributes that are not UTF-8.
string_op = partial(native, whole=True)

VALID = tuple(
    each.encode()
    for each in (*"aabZ7_ \t\n,,.\0\x1féÉßİǅΣΣ\u0301\u00a0猫\ufeff😀𐐀", "  ", "ab", "The")
)
INVALID = (
    b"\xff",
    b"\xc3",
    b"\x80",
    b"\xe7\x8c",
    b"\xed\xa0\x80",
    b"\xe0\x80\x80",
    b"\xf4\x90\x80\x80",
)
SEPARATORS = (b"", b" ", b",", b"ab", b"\0", b"\xff", "é".encode())

_PROSE = "The quick, brown fox; jumps over a naïve dog in 東京 at 12 o'clock!".encode().split()


def array_of(d: Draw, shape: Sequence[int], text: Callable[[], bytes]) -> Any:
    array = d.np.empty(shape, object)
    array.flat = [text() for _ in range(array.size)] or [b""]
    return array


def text(d: Draw, pieces: Sequence[bytes] = VALID + INVALID) -> bytes:
    count = d.one_of(0, 1, 2, 3, 5, 8, 13, 40)
    return b"".join(pieces[k] for k in d.between(0, len(pieces) - 1, count))


def small_shape(d: Draw, least_rank: int = 0, most_rank: int = 3) -> list[int]:
    return [d.one_of(0, *[1, 2, 3, 4] * 3) for _ in range(d.between(least_rank, most_rank))]


def texts(d: Draw, shape: Sequence[int] | None = None) -> Any:
    return array_of(d, small_shape(d) if shape is None else shape, lambda: text(d))


def row_splits(d: Draw, count: int) -> list[int]:
    return [0, *sorted(d.between(0, count, d.between(0, 4))), count]


def words(d: Draw, count: int) -> Any:
    return d.np.array(_PROSE, object)[d.integers(0, len(_PROSE) - 1, count)]


def sentences(d: Draw, size: int) -> Any:
    """Of about that many bytes in all."""
    rows = words(d, max(size // 50, 1) * 10).reshape(-1, 10)
    return d.np.array([b" ".join(row) for row in rows], object)


def on_sentences(name: str = "input", **others: Any) -> Callable[[Draw, int], Arguments]:
    """A record's `timed`."""
    return lambda d, n: {name: sentences(d, n), **others}
