"""The native ops that change, measure, cut or split each string."""

from __future__ import annotations

from functools import partial

from ..drawing import Arguments, Draw
from .samples import SEPARATORS, on_sentences, small_shape, string_op, texts

_case = partial(
    string_op, source="strings/case.cc", choices={"encoding": ("", "utf-8")}, timed=on_sentences()
)
_part = partial(string_op, source="strings/substrings.cc", timed=on_sentences())
_split = partial(string_op, source="strings/splits.cc")


@_case("StringLower", "lower case, in ASCII or in Unicode")
@_case("StringUpper", "upper case, likewise")
@_part("StringStrip", "removes white space from both ends")
@_part("StringLength", "the number of bytes or of characters")
def _texts(d: Draw) -> Arguments:
    return {"input": texts(d)}


@_part("Substr", "a part of each string, by bytes or characters", timed=on_sentences(pos=3, len=9))
def _cuts(d: Draw) -> Arguments:
    shape = small_shape(d)
    given = texts(d, d.one_of(shape, shape, shape[1:]))
    cuts = d.one_of([], [], shape, shape[-1:], [d.one_of(n, 1) for n in shape])
    # Most strings are made long enough for their positions.
    longer = d.np.asarray(given + d.one_of(b"", "aé猫b".encode(), b"\x80abcd"), object)
    return {"input": longer, "pos": d.integers(-3, 3, cuts), "len": d.integers(-1, 6, cuts)}


@_split(
    "StringSplit",
    "splits at any of some bytes, into a sparse matrix",
    name="string_split_at_bytes",
    ranks={"input": 1, "delimiter": 0},
    timed=on_sentences(delimiter=b" ,"),
)
def _delimited(d: Draw) -> Arguments:
    return {"input": texts(d, small_shape(d, 1, 1)), "delimiter": d.one_of(*SEPARATORS)}


@_split(
    "StringSplitV2",
    "splits at a separator or at white space, likewise",
    ranks={"input": 1, "sep": 0},
    timed=on_sentences(sep=b""),
)
def _separated(d: Draw) -> Arguments:
    return {
        "input": texts(d, small_shape(d, 1, 1)),
        "sep": d.one_of(b"", b"", *SEPARATORS),
        "maxsplit": d.one_of(-1, -1, -2, 0, 1, 2),
    }
