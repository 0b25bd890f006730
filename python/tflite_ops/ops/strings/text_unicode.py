"""The native ops between strings and code points."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from ..drawing import Arguments, Draw
from ..record import either
from .code_points import LAST
from .samples import VALID, array_of, on_sentences, row_splits, small_shape, string_op, text

_unicode = partial(string_op, source="strings/unicode.cc")
_REPLACEMENT = {"replacement_char": (0, LAST)}

# `kernels/strings/unicode.cc` has them too. Plain UTF-16 and UTF-32 are left out, since TensorFlow
# lets one string's byte order mark change how it reads the next.
_ENCODINGS = (
    *("UTF-8", "UTF-16-BE", "UTF-16-LE", "UTF-32-BE", "UTF-32-LE"),
    *("ISO-8859-1", "latin1", "US-ASCII", "ascii"),
)


def _plain(name: str | bytes) -> str:
    return re.sub(
        "[^a-z0-9]", "", (name if isinstance(name, str) else name.decode("latin-1")).lower()
    )


def _other_encoding(attributes: Mapping[str, Any]) -> str | None:
    name = attributes["input_encoding"]
    if _plain(name) in map(_plain, _ENCODINGS):
        return None
    return f"not with input_encoding={name!r}; use {either(_ENCODINGS)}"


_decoder = partial(
    _unicode,
    limits=_REPLACEMENT,
    objection=_other_encoding,
    timed=on_sentences(input_encoding="UTF-8"),
)


def _replacement(d: Draw) -> int:
    return d.one_of(0xFFFD, 0xFFFD, 0, ord("?"), 0x1F600)


@_decoder("UnicodeDecode", "the code points of each string, as a ragged tensor")
@_decoder("UnicodeDecodeWithOffsets", "the same, and the first byte of each")
@_decoder("UnicodeTranscode", "from one encoding to another")
def _encoded(d: Draw) -> Arguments:
    encoding = d.one_of(*["UTF-8"] * 8, "utf8", *_ENCODINGS)

    def valid() -> bytes:
        return text(d, VALID).decode().encode(encoding, "ignore")

    def damaged() -> bytes:
        whole = valid()
        noise = text(d, (b"\xd8", b"\xdc", b"\0", b"\0\0", b"\x11", b"\xfe\xff"))[:5]
        return whole[: d.between(0, len(whole))] + noise + whole[d.between(0, len(whole)) :]

    return {
        "input": array_of(d, small_shape(d), d.one_of(valid, damaged, lambda: text(d))),
        "input_encoding": encoding,
        "replacement_char": _replacement(d),
    }


def _code_points(d: Draw, shape: list[int]) -> Any:
    odd = d.random.choice([-1, 0, 0xD800, 0xDFFF, 0xFDD0, 0xFFFE, 0xFFFF, LAST, LAST + 1], shape)
    usual = d.integers(0, d.one_of(0x7F, 0x7FF, 0xD7FF, 0x1FFFF), shape)
    return d.np.where(d.integers(0, d.one_of(3, 99), shape), usual, odd)


@_unicode(
    "UnicodeEncode",
    "a string of each row of code points",
    ranks={"input_values": 1, "input_splits": 1},
    limits=_REPLACEMENT,
    timed=lambda d, n: {
        "input_values": d.integers(32, 200, n // 50 * 50),
        "input_splits": d.np.arange(n // 50 + 1) * 50,
    },
)
def _rows(d: Draw) -> Arguments:
    count = d.between(0, 20)
    return {
        "input_values": _code_points(d, [count]),
        "input_splits": row_splits(d, count),
        "replacement_char": _replacement(d),
    }


@_unicode(
    "UnicodeScript",
    "ICU's number for the script of each code point",
    timed=lambda d, n: {"input": d.integers(32, 2000, n)},
)
def _scripts(d: Draw) -> Arguments:
    return {"input": _code_points(d, d.shape(0, 3))}
