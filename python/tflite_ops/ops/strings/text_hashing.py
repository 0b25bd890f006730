"""The native ops that hash."""

from __future__ import annotations

from functools import partial

from ..drawing import Arguments, Draw
from ..record import PLAIN_TYPES, at_least
from .samples import array_of, on_sentences, small_shape, string_op, texts

_hash = partial(string_op, source="strings/hashing.cc")


def _hashed(d: Draw, name: str) -> Arguments:
    """FarmHash has a path for each of several ranges of lengths."""
    given = array_of(d, small_shape(d), lambda: d.random.bytes(d.between(0, d.one_of(17, 70, 300))))
    return {name: given, "num_buckets": d.one_of(1, 7, 1000, 2**40 + 1, 2**63 - 1)}


@_hash(
    "StringToHashBucket",
    "each string's bucket, by MurmurHash",
    timed=on_sentences("string_tensor", num_buckets=1000),
)
def _old(d: Draw) -> Arguments:
    return _hashed(d, "string_tensor")


@_hash("StringToHashBucketFast", "the same, by FarmHash", timed=on_sentences(num_buckets=1000))
def _fast(d: Draw) -> Arguments:
    return _hashed(d, "input")


@_hash(
    "StringToHashBucketStrong",
    "the same, by SipHash with a key",
    limits={"key": (2, 2)},
    timed=on_sentences(num_buckets=1000, key=[1, 2]),
)
def _strong(d: Draw) -> Arguments:
    return _hashed(d, "input") | {"key": d.between(-(2**63), 2**63 - 1, 2)}


@_hash(
    "Fingerprint",
    "eight bytes of FarmHash for each row",
    types={"T": (*PLAIN_TYPES, "string")},
    ranks={"data": at_least(1), "method": 0},
    timed=lambda d, n: {"data": d.values([n // 100, 100]), "method": b"farmhash64"},
)
def _rows(d: Draw) -> Arguments:
    data = texts(d, small_shape(d, 1)) if d["T"] == "string" else d.values(d.shape(1, 3))
    return {"data": data, "method": d.one_of(*[b"farmhash64"] * 9, b"md5")}
