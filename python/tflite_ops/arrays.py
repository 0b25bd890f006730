"""Calls an op on whatever NumPy takes for an array, with NumPy's manners."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from .array_kernels import DATA_OFFSET, InterpretedKernel, NativeKernel, pointer_at
from .ops.definition import Op, Signature
from .promotion import numpy_dtype, resolve

_MOST_SHORTCUTS = 256
# Up to this size, filling an array with a number is quicker than setting up a broadcast.
_FILLED_SIZE = 4096


@lru_cache(_MOST_SHORTCUTS)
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


def with_shortcut(op: Op, general: Callable[..., Any]) -> Callable[..., Any]:
    """`general`, with a direct way to the kernel for contiguous arrays of one shape.

    A small call costs only its Python, so this is written for the interpreter: nothing is called
    that can be helped. It goes only where `general` has been before, which has checked the types.
    """
    if op.group == "own" or op.takes_output_dtype:
        return general
    ndarray, empty, overlaps = np.ndarray, np.empty, np.may_share_memory
    kernels: dict[Any, NativeKernel] = {}

    def learn(key: Any, inputs: Sequence[Any], keywords: Mapping[str, Any], out: Any) -> Any:
        result = general(*inputs, out=out, **keywords)
        is_plain = all(
            type(each) is bool or (type(each) in (int, float) and each)
            for each in keywords.values()
        )
        if is_plain and len(inputs) == len(op.inputs) and type(result) is ndarray:
            signature, arrays = resolve(op, inputs, None)
            if [each.dtype for each in arrays] == [numpy_dtype(each) for each in signature.inputs]:
                if len(kernels) == _MOST_SHORTCUTS:
                    kernels.clear()
                kernels[key] = NativeKernel(op, signature, keywords)
        return result

    def function(*inputs: Any, out: Any = None, **keywords: Any) -> Any:
        x: Any = inputs[0] if inputs else None
        if type(x) is not ndarray or not x.flags.c_contiguous or not (shape := x.shape):
            return general(*inputs, out=out, **keywords)
        key: Any = x.dtype
        others: Any = ()
        if len(inputs) > 1:
            key, others = (key,), []
            for each in inputs[1:]:
                if type(each) is ndarray and each.shape == shape and each.flags.c_contiguous:
                    key += (each.dtype,)
                    others.append(each)
                elif type(each) is float and x.size <= _FILLED_SIZE and x.dtype.kind == "f":
                    key += (x.dtype, None)
                    others.append(empty(shape, x.dtype))
                    others[-1].fill(each)
                else:
                    return general(*inputs, out=out, **keywords)
        if keywords:
            key = (key, *keywords.items())
        try:
            kernel = kernels[key]
        except (KeyError, TypeError):
            kernel = None
        if kernel is None:
            return learn(key, inputs, keywords, out)
        if out is None:
            out = empty(shape, kernel.output_type)
        elif not (
            type(out) is ndarray
            and out.dtype == kernel.output_type
            and out.shape == shape
            and out.flags.carray
            and (out is x or not overlaps(out, x))
            and not (others and any(each is not out and overlaps(out, each) for each in others))
        ):
            return general(*inputs, out=out, **keywords)
        to, first = pointer_at(id(out) + DATA_OFFSET), pointer_at(id(x) + DATA_OFFSET)
        if others:
            failed = kernel.contiguous(
                x.size, to, first, *[pointer_at(id(each) + DATA_OFFSET) for each in others]
            )
        else:
            failed = kernel.contiguous(x.size, to, first)
        if failed:
            raise MemoryError
        return out

    return function
