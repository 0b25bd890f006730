"""A string constant holds a count, an offset for each string and for the end, and the bytes."""

from __future__ import annotations

import struct
from collections.abc import Iterator

import numpy as np

from .graph import Tensor, constant
from .schema import ModelError


def string_constant(text: bytes, name: str = "constant") -> Tensor:
    """A scalar."""
    return constant(np.array(text, object), name=name)


def strings_of(tensor: Tensor, most: int | None = None) -> Iterator[bytes]:
    """Those of a constant, flat; or no more than `most`, spread evenly."""
    data = memoryview(tensor.data or b"\0\0\0\0")
    try:
        (count,) = struct.unpack_from("<I", data)
        for index in range(0, count, -(-count // most) or 1 if most else 1):
            begin, end = struct.unpack_from("<2I", data, 4 + 4 * index)
            yield bytes(data[begin:end])
    except struct.error as error:
        raise ModelError(f"the data of the tensor {tensor.name!r} is not strings") from error
