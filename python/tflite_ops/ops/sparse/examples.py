"""The ops that parse serialized `tf.train.Example`s."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..drawing import Arguments, Draw
from ..native import native

# In the order of their fields in a Feature.
_KINDS = ("string", "float32", "int64")
_VARINT, _BYTES, _FIXED32 = 0, 2, 5
_TYPES = dict.fromkeys(("sparse_types", "Tdense"), _KINDS)
# The stock converter leaves lists of types and of shapes out of a custom op.
_parser = partial(native, source="sparse/examples.cc", whole=True)


def _varint(number: int) -> bytes:
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number >> 7)


def _field(number: int, content: bytes, wire_type: int = _BYTES) -> bytes:
    length = _varint(len(content)) if wire_type == _BYTES else b""
    return _varint(number << 3 | wire_type) + length + content


def _list(dtype: str, values: Iterable[Any], *, is_packed: bool) -> bytes:
    if dtype == "string":
        return b"".join(_field(1, each) for each in values)
    is_float = dtype == "float32"
    items = [struct.pack("<f", each) if is_float else _varint(int(each)) for each in values]
    if is_packed:
        return _field(1, b"".join(items))
    return b"".join(_field(1, each, _FIXED32 if is_float else _VARINT) for each in items)


class _Feature(NamedTuple):
    key: str
    dtype: str
    shape: list[int]
    """It starts with -1 if the number of values is free."""
    is_required: bool = False

    def values(self, d: Draw, shape: Sequence[int]) -> Any:
        if self.dtype == "int64":
            return d.np.asarray(d.random.choice([0, 1, -1, 300, 2**40, -(2**63)], shape))
        drawn = d.values(shape, of=self.dtype)
        return drawn if self.dtype == "string" else drawn.astype("float32")

    def default(self, d: Draw) -> Any:
        return self.values(d, [] if -1 in self.shape else [0] if self.is_required else self.shape)

    def entry(self, d: Draw) -> bytes:
        """Now and then it is left out, or has no list."""
        count = abs(math.prod(self.shape)) * (d.between(0, 3) if -1 in self.shape else 1)
        values = _list(self.dtype, self.values(d, [count]), is_packed=d.flag())
        message = _field(_KINDS.index(self.dtype) + 1, values)
        whole, bare = (
            _field(1, _field(1, self.key.encode()) + _field(2, x)) for x in (message, b"")
        )
        return whole if self.is_required else d.one_of(whole, whole, whole, bare, b"")


def _example(d: Draw, features: Sequence[_Feature]) -> bytes:
    """Two that are joined are one, in which the last entry with a key counts."""
    known = [*features, _Feature("other", "int64", [-1])]
    return b"".join(
        _field(1, b"".join(known[k].entry(d) for k in d.random.permutation(len(known))))
        for _ in range(d.one_of(1, 1, 2))
    )


def _free(d: Draw, prefix: str, count: int) -> list[_Feature]:
    return [_Feature(f"{prefix}{k}", d.one_of(*_KINDS), [-1]) for k in range(count)]


def _dense(d: Draw, count: int) -> list[_Feature]:
    shapes: list[list[int]] = [[], [1], [3], [2, 2], [-1], [-1, 2]]
    return [_Feature(f"é{k}", d.one_of(*_KINDS), d.one_of(*shapes), d.flag()) for k in range(count)]


def _call(d: Draw, batch: list[int], ragged: Sequence[_Feature] = ()) -> Arguments:
    """Past some examples, they repeat."""
    sparse = _free(d, "s", d.between(0, 2))
    dense = _dense(d, d.between(not (sparse or ragged), 2))
    count = math.prod(batch)
    examples = [_example(d, [*sparse, *dense, *ragged]) for _ in range(min(count, 20))]
    return {
        "serialized": d.np.resize(d.np.array(examples, object), batch),
        "sparse_keys": [each.key.encode() for each in sparse],
        "sparse_types": [each.dtype for each in sparse],
        "dense_keys": [each.key.encode() for each in dense],
        "dense_defaults": [each.default(d) for each in dense],
        "dense_shapes": [each.shape for each in dense],
    }


def _with_ragged(d: Draw, batch: list[int]) -> Arguments:
    ragged = _free(d, "r", d.between(0, 2))
    call = _call(d, batch, ragged)
    return call | {
        "names": [],
        "num_sparse": len(call["sparse_keys"]),
        "ragged_keys": [each.key.encode() for each in ragged],
        "ragged_value_types": [each.dtype for each in ragged],
        "ragged_split_types": [d.one_of("int32", "int64") for _ in ragged],
    }


@_parser(
    "ParseExampleV2",
    "dense, sparse and ragged tensors of the features in `tf.train.Example`s",
    types=_TYPES | {"ragged_value_types": _KINDS},
    ranks=dict.fromkeys(("serialized", "names"), (0, 1)),
    timed=lambda d, n: _with_ragged(d, [n // 10]),
)
def _any_batch(d: Draw) -> Arguments:
    return _with_ragged(d, d.between(0, 4, d.one_of(0, 1, 1)))


@_parser(
    "ParseExample",
    "the same, of a batch, with no ragged tensors",
    name="parse_example_v1",
    types=_TYPES,
    ranks={"serialized": 1, "names": 1},
    timed=lambda d, n: _call(d, [n // 10]) | {"names": []},
)
def _batch(d: Draw) -> Arguments:
    return _call(d, [d.between(0, 4)]) | {"names": []}


def _timed_single(d: Draw, n: int) -> Arguments:
    values = _field(3, _list("int64", range(n), is_packed=True))
    return {
        "serialized": _field(1, _field(1, _field(1, b"ids") + _field(2, values))),
        "num_sparse": 1,
        "sparse_keys": ["ids"],
        "sparse_types": ["int64"],
        **{f"dense_{each}": [] for each in ("keys", "defaults", "shapes")},
    }


@_parser(
    "ParseSingleExample",
    "the same, of one example",
    types=_TYPES,
    ranks={"serialized": 0},
    timed=_timed_single,
)
def _single(d: Draw) -> Arguments:
    call = _call(d, [])
    keys = {name: [x.decode() for x in call[name]] for name in ("sparse_keys", "dense_keys")}
    return call | keys | {"num_sparse": len(call["sparse_keys"])}
