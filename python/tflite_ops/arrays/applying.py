"""Calls an op on whatever NumPy takes for an array, with NumPy's manners."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..ops.definition import Op, Signature
from .array_kernels import InterpretedKernel, NativeKernel
from .promotion import numpy_dtype, resolve


@lru_cache(256)
def _kernel(
    op: Op, signature: Signature, attributes: tuple[tuple[str, Any], ...], spelling: str
) -> NativeKernel | InterpretedKernel:
    """`spelling` tells 0.0 from -0.0, which compare equal."""
    kind = InterpretedKernel if op.group == "own" else NativeKernel
    return kind(op, signature, dict(attributes))


def apply(op: Op, inputs: Sequence[Any], attributes: Mapping[str, Any], out: Any) -> Any:
    """Checks everything before it writes anything."""
    output_type = attributes["dtype"] if op.takes_output_dtype else None
    signature, arrays = resolve(op, inputs, output_type)
    shape = _common_shape(op, arrays)
    dtype = numpy_dtype(signature.output)
    if out is not None:
        _check_out(op, out, dtype, shape)
    arrays = [
        each.astype(numpy_dtype(wanted), copy=False)
        for each, wanted in zip(arrays, signature.inputs, strict=True)
    ]
    if out is None:
        example = next((each for each in arrays if each.shape == shape), None)
        result = np.empty(shape, dtype) if example is None else np.empty_like(example, dtype)
    elif out.dtype == dtype and all(_is_safe(each, out) for each in arrays):
        result = np.asarray(out)
    else:
        result = np.empty(out.shape, dtype)
    if output_type is signature.dtype:
        result[...] = arrays[0]
    elif result.size:
        _kernel(op, signature, tuple(attributes.items()), repr(attributes))(arrays, result)
    mask = _mask(inputs, result.shape)
    if out is None:
        result = result if mask is None else np.ma.masked_array(result, mask)
        return result if result.ndim else result[()]
    if not np.may_share_memory(result, out):
        np.asarray(out)[...] = result
    if _is_masked(out):
        out.mask = False if mask is None else mask
    return out


def _common_shape(op: Op, arrays: Sequence[Any]) -> tuple[int, ...]:
    try:
        shape: tuple[int, ...] = (np.broadcast(*arrays) if arrays[1:] else arrays[0]).shape
    except ValueError:
        shapes = " and ".join(str(each.shape) for each in arrays)
        raise ValueError(f"{op.name} cannot broadcast the shapes {shapes}") from None
    return shape


def _check_out(op: Op, out: Any, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"{op.name}'s out must be a NumPy array, got {type(out).__name__}")
    if out.dtype != dtype and out.dtype.name != dtype.name:
        raise TypeError(f"{op.name} gives {dtype.name} here, but out is {out.dtype.name}")
    if not out.flags.writeable:
        raise ValueError(f"{op.name}'s out is read-only")
    sizes = zip(reversed(shape), reversed(out.shape), strict=False)
    if len(shape) > out.ndim or any(size not in (1, room) for size, room in sizes):
        raise ValueError(f"{op.name} gives the shape {shape} here, but out has {out.shape}")


def _is_safe(array: Any, out: Any) -> bool:
    """Whether writing `out` leaves each element of `array` alone until it has been read."""
    return not np.may_share_memory(array, out) or (
        (array.shape, array.strides, array.itemsize) == (out.shape, out.strides, out.itemsize)
        and array.ctypes.data == out.ctypes.data
    )


def _is_masked(value: Any) -> bool:
    return "numpy.ma" in sys.modules and isinstance(value, np.ma.MaskedArray)


def _mask(inputs: Sequence[Any], shape: tuple[int, ...]) -> Any:
    mask = None
    for each in filter(_is_masked, inputs):
        mask = (np.zeros(shape, bool) if mask is None else mask) | each.mask
    return mask
