"""The native ops between strings and numbers: as digits, as raw bytes, and in base64."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from functools import partial
from typing import Any

from ...language import dtypes as dt
from ..drawing import Arguments, Draw
from ..record import PLAIN_TYPES
from .samples import array_of, on_sentences, sentences, small_shape, string_op, text, texts

_digits = partial(string_op, source="strings/numbers.cc")
_binary = partial(string_op, source="strings/binary.cc")

# As in `kernels/strings/numbers.cc`.
_MOST_PRECISION = 2000
_FORMATTED = ("float16", "float32", "float64", *map(str, dt.INTEGERS), "bool", "string")
_SPECIAL = (0.0, -0.0, 0.5, 2.5, 1e-7, 99999.95, 1e-42, float("inf"), -float("inf"), float("nan"))
_ODD_NUMERALS = (
    *b"-0 +7 007 1. .5 1e3 1E-400 1e400 0x1F 0x1.8p1".split(),
    *b"inf -Infinity NaN nan(1) 1e 1,5 --1 . 1f".split(),
    *(b"", b" 12\n", b"1 2", b"1\0", b"\xff", b"16777217.0000000000000000001", b"0" * 40 + b"1"),
    *(
        b"%d" % (sign * 2**bits - less)
        for sign in (1, -1)
        for bits in (31, 32, 63, 64)
        for less in (0, 1)
    ),
)


def _numbers(d: Draw, shape: list[int], dtype: str) -> Any:
    """From all over the type's range."""
    if dtype == "string":
        return texts(d, shape)
    if "int" in dtype:
        ends = d.np.iinfo(dtype)
        whole = d.random.integers(ends.min, ends.max, shape, dtype, endpoint=True)
        return whole >> d.np.dtype(dtype).type(d.one_of(0, ends.bits - 4))
    if dtype == "bool":
        return d.values(shape, of=dtype)
    scaled = d.values(shape, of=dtype) * 10.0 ** d.one_of(0, 0, 3, 9, -4, 30)
    mixed = d.np.where(d.integers(0, 3, shape), scaled, d.random.choice(_SPECIAL, shape))
    with d.np.errstate(over="ignore"):
        return mixed.astype(dtype)


def _two_notations(attributes: Mapping[str, Any]) -> str | None:
    has_both = attributes.get("scientific") and attributes.get("shortest")
    return "not with both scientific and shortest" if has_both else None


@_digits(
    "AsString",
    "prints each number",
    types={"T": (*PLAIN_TYPES, "string")},
    choices={"fill": ("", " ", "0", "+", "-", "#")},
    limits={"precision": (-(2**31), _MOST_PRECISION), "width": (-(2**31), 2**31 - 1)},
    objection=_two_notations,
    needs=("cast",),
    timed=lambda d, n: {"input": d.values([n // 10])},
)
def _printed(d: Draw) -> Arguments:
    call = {"input": _numbers(d, small_shape(d), d["T"]), "width": d.one_of(-1, -1, 0, 3, 14)}
    if "float" in d["T"] or "complex" in d["T"] or not d.between(0, 7):
        if d["scientific"] and d["shortest"]:
            call[d.one_of("scientific", "shortest")] = False
        return call | {"precision": d.one_of(-1, -1, 0, 1, 3, 12, 40)}
    return call | {"scientific": False, "shortest": False}


@_digits(
    "StringFormat",
    "prints tensors into a template",
    types={"T": _FORMATTED},
    limits={"summarize": (-(2**31), 2**31 - 1)},
    objection=lambda given: "not with summarize=0" if given.get("summarize") == 0 else None,
    needs=("cast",),
    timed=lambda d, n: {"inputs": [d.values([n // 10])], "summarize": -1},
)
def _templates(d: Draw) -> Arguments:
    shapes = [d.one_of(small_shape(d), [9], [7, 2]) for _ in range(d.between(1, 3))]
    placeholder = d.one_of(b"{}", b"%s")
    return {
        "inputs": [_numbers(d, each, d.one_of(*_FORMATTED)) for each in shapes],
        "template": placeholder.join(text(d) for _ in range(len(shapes) + 1)),
        "placeholder": placeholder,
        "summarize": d.one_of(3, 3, -1, 1, 2),
    }


@_digits(
    "StringToNumber",
    "reads a number from each string",
    timed=lambda d, n: {"string_tensor": [b"%.4f" % x for x in d.values([n // 10])]},
)
def _numerals(d: Draw) -> Arguments:
    def numeral() -> bytes:
        if "int" in d["out_type"]:
            return b"%d" % d.between(0 if "u" in d["out_type"] else -(10**9), 10**9)
        form = d.one_of(b"%.3f", b"%g", b"%.9e", b"%.17g", b"%.25f")
        return bytes(form % (d.random.normal() * 10.0 ** d.between(-9, d.one_of(9, 40))))

    odd = d.one_of(*_ODD_NUMERALS)
    return {"string_tensor": d.one_of([odd], array_of(d, small_shape(d), numeral))}


@_binary("EncodeBase64", "base64, in the alphabet for URLs", timed=on_sentences())
def _plain(d: Draw) -> Arguments:
    return {"input": texts(d)}


@_binary(
    "DecodeBase64",
    "its inverse, with or without padding",
    timed=lambda d, n: {"input": [*map(base64.urlsafe_b64encode, sentences(d, n))]},
)
def _encoded(d: Draw) -> Arguments:
    def encoded() -> bytes:
        return base64.urlsafe_b64encode(text(d)).rstrip(d.one_of(b"=", b""))

    odd = text(d, (b"A", b"_z", b"Qw9", b"=", b"+"))[:8]
    return {"input": d.one_of([odd], array_of(d, small_shape(d), encoded))}


def _rows_of_bytes(d: Draw, n: int) -> list[bytes]:
    return [d.random.bytes(64) for _ in range(n // 64)]


@_binary(
    "DecodeRaw",
    "the numbers that strings of one length store",
    timed=lambda d, n: {"bytes": _rows_of_bytes(d, n)},
)
def _raw(d: Draw) -> Arguments:
    length = d.one_of(0, 6, 16, 16, 48)
    return {"bytes": array_of(d, small_shape(d), lambda: d.random.bytes(length))}


@_binary(
    "DecodePaddedRaw",
    "the same, with each cut or padded to a length",
    # For float16, TensorFlow gives half as many values as its graph says.
    types={"out_type": (*dt.FLOATS[1:], *dt.INTEGERS[:6])},
    ranks={"fixed_length": 0},
    timed=lambda d, n: {"input_bytes": _rows_of_bytes(d, n), "fixed_length": 80},
)
def _padded(d: Draw) -> Arguments:
    return {"input_bytes": texts(d), "fixed_length": d.one_of(0, 6, 8, 8, 24)}
