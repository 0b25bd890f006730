"""Gives each op a function with its own parameters, and a direct way to its kernel.

A small call costs only its Python, so the direct way is one pass over the inputs and one lookup.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from ctypes import c_size_t
from inspect import Parameter, Signature
from typing import Any

import numpy as np
from numpy import empty, ndarray

from ..ops.definition import Op
from .array_kernels import DATA_OFFSET, NativeKernel, pointer_at
from .promotion import numpy_dtype, resolve

General = Callable[[Sequence[Any], Mapping[str, Any], Any], Any]
"""Takes the inputs, the keywords and `out`, whatever they are."""

_MOST_KERNELS = 256
# Up to this size, copying an operand is quicker than describing its strides.
_COPIED_SIZE = 4096
_NUMBERS = (float, int, bool)


def with_direct_way(op: Op, general: General) -> Callable[..., Any]:
    has_kernels = op.group != "own" and not op.takes_output_dtype
    defaults = {**({"dtype": Parameter.empty} if op.takes_output_dtype else {}), **op.attributes}
    # A key is here only once the general way has accepted its types and keywords.
    kernels: dict[tuple[Any, ...], NativeKernel] = {}

    def function(*inputs: Any, out: Any = None, **keywords: Any) -> Any:
        example = inputs and (inputs[-1] if type(inputs[0]) is float else inputs[0])
        if type(example) is not ndarray or not (shape := example.shape):
            return indirect(inputs, keywords, out)
        key: tuple[Any, ...] = ()
        copies: tuple[Any, ...] = ()
        pointers, own_their_data = [], True
        for x in inputs:
            if type(x) is ndarray and x.shape == shape and (flags := x.flags).c_contiguous:
                own_their_data &= flags.owndata
            elif (x := _plain_copy(x, example)) is None:
                return indirect(inputs, keywords, out)
            else:
                copies += (x,)  # Keeps it alive.
            key += (x.dtype,)
            pointers.append(pointer_at(id(x) + DATA_OFFSET))
        for name, value in keywords.items() if keywords else ():
            if type(value) not in _NUMBERS:
                return indirect(inputs, keywords, out)
            # A dictionary would take True for 1, and -0.0 for 0.0.
            key += (name, type(value), value or repr(value))
        kernel = kernels.get(key)
        if kernel is None:
            return learn(key, inputs, keywords, out)
        if out is None:
            out = empty(shape, kernel.output_type)
        elif not (
            type(out) is ndarray
            and (flags := out.flags).carray
            and out.dtype == kernel.output_type
            and out.shape == shape
            and ((own_their_data and flags.owndata) or not _overlaps(out, inputs))
        ):
            return indirect(inputs, keywords, out)
        target = pointer_at(id(out) + DATA_OFFSET)
        if kernel.contiguous(kernel.handle, c_size_t(out.size), target, *pointers):
            raise MemoryError
        return out

    def indirect(inputs: Sequence[Any], keywords: dict[str, Any], out: Any) -> Any:
        if named := [name for name in op.inputs[len(inputs) :] if name in keywords]:
            _check_arguments(op, len(inputs), keywords, defaults)
            return function(*inputs, *[keywords.pop(name) for name in named], **keywords, out=out)
        if keywords or len(inputs) != len(op.inputs) or op.takes_output_dtype:
            _check_arguments(op, len(inputs), keywords, defaults)
        elif has_kernels and out is None and {*map(type, inputs)} == {float}:
            return function(*[np.array([each]) for each in inputs])[0]
        return general(inputs, defaults | keywords, out)

    def learn(key: Any, inputs: Sequence[Any], keywords: dict[str, Any], out: Any) -> Any:
        result = indirect(inputs, keywords, out)
        if has_kernels and len(inputs) == len(op.inputs):
            signature, _ = resolve(op, inputs, None)
            if key[: len(inputs)] == tuple(map(numpy_dtype, signature.inputs)):
                if len(kernels) >= _MOST_KERNELS:
                    kernels.clear()
                kernels[key] = NativeKernel(op, signature, keywords)
        return result

    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in op.inputs]
    for name, default in {**defaults, "out": None}.items():
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default))
    function.__name__, function.__annotations__ = op.name, {}
    function.__dict__["__signature__"] = Signature(parameters)
    return function


def _plain_copy(x: Any, example: Any) -> Any:
    """Of a float, which takes the example's type, or of a strided vector; else None."""
    if example.size > _COPIED_SIZE:
        return None
    if type(x) is float and example.dtype.kind == "f":
        spread = empty(example.shape, example.dtype)
        spread.fill(x)
        return spread
    return x.copy() if type(x) is ndarray and x.ndim == 1 and x.shape == example.shape else None


def _overlaps(out: Any, inputs: Sequence[Any]) -> bool:
    return any(x is not out and np.may_share_memory(out, x) for x in inputs)


def _check_arguments(
    op: Op, count: int, keywords: Mapping[str, Any], defaults: Mapping[str, Any]
) -> None:
    """As Python would. `Signature.bind` alone takes ten times as long as a small call."""
    if count > len(op.inputs):
        raise TypeError(f"{op.name}() takes the inputs {', '.join(op.inputs)}, but got {count}")
    for name in keywords:
        if name in op.inputs[:count]:
            raise TypeError(f"{op.name}() got multiple values for argument {name!r}")
        if name not in defaults and name not in op.inputs:
            raise TypeError(f"{op.name}() got an unexpected keyword argument {name!r}")
    missing = [repr(name) for name in op.inputs[count:] if name not in keywords]
    if missing:
        what = f"{len(missing)} required positional argument{'s' * (len(missing) > 1)}"
        raise TypeError(f"{op.name}() missing {what}: {', '.join(missing)}")
    if op.takes_output_dtype and "dtype" not in keywords:
        raise TypeError(f"{op.name}() missing 1 required keyword-only argument: 'dtype'")
