"""Reads a custom op's options: a FlexBuffer map, or for a Flex op a TensorFlow NodeDef."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

from flatbuffers import flexbuffers

from .schema import ModelError

# fmt: off
_TENSORFLOW_DTYPES = {
    1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 7: "string",
    8: "complex64", 9: "int64", 10: "bool", 14: "bfloat16", 17: "uint16", 18: "complex128",
    19: "float16", 20: "resource", 21: "variant", 22: "uint32", 23: "uint64",
}
# fmt: on

# Field numbers in node_def.proto and attr_value.proto.
_NODE_ATTRIBUTE = 5
_LIST, _STRING, _INT, _FLOAT, _BOOL, _TYPE, _SHAPE = range(1, 8)
# Protobuf's wire types.
_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def read_attributes(op_name: str, options: bytes) -> dict[str, Any]:
    if not options:
        return {}
    try:
        root = flexbuffers.GetRoot(options)
        if op_name.startswith("Flex") and not root.IsMap:
            return dict(node_attributes(root.AsVector[1].AsStringBytes))
        return dict(root.AsMap.Value)
    except (LookupError, ValueError, TypeError, RecursionError, struct.error) as error:
        raise ModelError(f"the options of the op {op_name!r} are damaged") from error


def node_attributes(node: bytes) -> Iterator[tuple[str, Any]]:
    """Those of a serialized NodeDef."""
    for number, entry in _fields(node):
        if number == _NODE_ATTRIBUTE:
            pair = dict(_fields(entry))
            for kind, value in _fields(pair.get(2, b"")):
                yield pair[1].decode(), _attribute(kind, value)


def _attribute(kind: int, value: Any) -> Any:
    if kind == _LIST:
        return [
            _attribute(item_kind, item)
            for item_kind, items in _fields(value)
            for item in _unpacked(item_kind, items)
        ]
    if kind == _STRING:
        return value.decode(errors="surrogateescape")
    if kind == _FLOAT:
        return struct.unpack("<f", value)[0]
    if kind == _BOOL:
        return bool(value)
    if kind == _TYPE:
        return _TENSORFLOW_DTYPES.get(value, value)
    if kind == _SHAPE:
        fields = list(_fields(value))
        is_unranked = dict(fields).get(3)
        sizes = tuple(dict(_fields(dim)).get(1, 0) for number, dim in fields if number == 2)
        return None if is_unranked else sizes
    return value


def _unpacked(kind: int, items: Any) -> Iterator[Any]:
    """The elements of one field of a list, in which numbers are packed."""
    if kind == _FLOAT:
        yield from (items[start : start + 4] for start in range(0, len(items), 4))
    elif kind in (_INT, _BOOL, _TYPE) and isinstance(items, bytes):
        position = 0
        while position < len(items):
            item, position = _varint(items, position)
            yield item
    else:
        yield items


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    position = 0
    while position < len(message):
        key, position = _varint(message, position)
        number, wire_type = divmod(key, 8)
        if wire_type == _VARINT:
            value, position = _varint(message, position)
            yield number, value
            continue
        if wire_type == _BYTES:
            size, position = _varint(message, position)
        else:
            size = _FIXED_SIZES[wire_type]
        if not 0 <= size <= len(message) - position:
            raise ValueError("a field runs past the end")
        yield number, message[position : position + size]
        position += size


def _varint(message: bytes, position: int) -> tuple[int, int]:
    """A signed 64-bit value, and the position after it."""
    value = 0
    for length in range(10):
        byte = message[position + length]
        value |= (byte & 0x7F) << (7 * length)
        if byte < 0x80:
            return (value + 2**63) % 2**64 - 2**63, position + length + 1
    raise ValueError("a number is too long")
