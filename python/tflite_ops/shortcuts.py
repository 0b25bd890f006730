"""Gives each op a function with its own parameters, and a direct way to its kernel.

A small call costs only its Python, so the function is written out for the op, as `dataclasses`
writes methods: no loop, no *args, and no call that can be helped.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .array_kernels import DATA_OFFSET, NativeKernel, pointer_at
from .ops.definition import Op
from .promotion import numpy_dtype, resolve

General = Callable[[Sequence[Any], Mapping[str, Any], Any], Any]
"""Takes the inputs, the keywords and `out`, whatever they are."""

_MOST_KERNELS = 256
# Up to this size, copying an operand is quicker than describing its strides.
_COPIED_SIZE = 4096

_PLAIN = """
def {name}({parameters}):
    return _general_call({arguments})
"""
# A key is in `_kernels` only once the general way has accepted its types.
_DIRECT = """
def {name}({parameters}):
    if not ({are_plain}):
        return _indirect({arguments})
    _kernel = _kernels.get({key})
    if _kernel is None:
        return _learn({key}, {arguments})
    if out is None:
        out = _empty(_shape, _kernel.output_type)
    elif not (
        type(out) is _ndarray
        and (_out_flags := out.flags).carray
        and out.dtype == _kernel.output_type
        and out.shape == _shape
        and {are_apart}
    ):
        return _general_call({arguments})
    if _kernel.contiguous(_kernel.handle, _size_t({first}.size), {pointers}):
        raise MemoryError
    return out
"""


def _source(op: Op) -> str:
    first, *others = op.inputs
    keywords = [*(["dtype"] if op.takes_output_dtype else []), *op.attributes]
    defaults = [
        f"{name}=_defaults[{name!r}]" if name in op.attributes else name for name in keywords
    ]
    are_plain = [
        f"type({x}) is _ndarray and (_{x}_flags := {x}.flags).c_contiguous" for x in op.inputs
    ]
    are_plain += [f"(_shape := {first}.shape)", *(f"{x}.shape == _shape" for x in others)]
    for name, default in op.attributes.items():
        # A zero that is passed could be -0.0, which a dictionary would take for 0.0.
        is_number = f"({name} is _defaults[{name!r}] or type({name}) in (float, int) and {name})"
        are_plain.append(f"type({name}) is bool" if isinstance(default, bool) else is_number)
    template = _PLAIN if op.group == "own" or op.takes_output_dtype else _DIRECT
    given = ", ".join(f"{name!r}: {name}" for name in keywords)
    return template.format(
        name=op.name,
        first=first,
        parameters=", ".join([*op.inputs, "*", *defaults, "out=None"]),
        arguments=f"({', '.join(op.inputs)},), {{{given}}}, out",
        key=f"({', '.join([*(f'{x}.dtype' for x in op.inputs), *op.attributes])})",
        are_plain=" and ".join(are_plain),
        are_apart=" and ".join(
            f"(out is {x} or _out_flags.owndata and _{x}_flags.owndata or not _overlap(out, {x}))"
            for x in op.inputs
        ),
        pointers=", ".join(f"_pointer_at(id({x}) + {DATA_OFFSET})" for x in ("out", *op.inputs)),
    )


def written_out(op: Op, general: General) -> Callable[..., Any]:
    kernels: dict[Any, NativeKernel] = {}
    defined: dict[str, Callable[..., Any]] = {}

    def learn(key: Any, inputs: Sequence[Any], keywords: Mapping[str, Any], out: Any) -> Any:
        result = general(inputs, keywords, out)
        signature, _ = resolve(op, inputs, None)
        if [each.dtype for each in inputs] == [numpy_dtype(each) for each in signature.inputs]:
            if len(kernels) >= _MOST_KERNELS:
                kernels.clear()
            kernels[key] = NativeKernel(op, signature, keywords)
        return result

    def indirect(inputs: Sequence[Any], keywords: Mapping[str, Any], out: Any) -> Any:
        if plain := _as_plain_arrays(inputs):
            return defined[op.name](*plain, **keywords, out=out)
        are_numbers = {*map(type, inputs)} == {float} and not keywords
        if are_numbers and out is None:
            return defined[op.name](*[np.array([each]) for each in inputs])[0]
        return general(inputs, keywords, out)

    namespace: dict[str, Any] = {
        "_defaults": op.attributes,
        "_empty": np.empty,
        "_general_call": general,
        "_indirect": indirect,
        "_kernels": kernels,
        "_learn": learn,
        "_ndarray": np.ndarray,
        "_overlap": np.may_share_memory,
        "_pointer_at": pointer_at,
        "_size_t": ctypes.c_size_t,
    }
    exec(compile(_source(op), f"<tflite_ops {op.name}>", "exec"), namespace, defined)
    return defined[op.name]


def _as_plain_arrays(inputs: Sequence[Any]) -> list[Any] | None:
    """Small strided vectors copied and floats spread out, if that is all that they need."""
    example = inputs[0] if type(inputs[0]) is np.ndarray else inputs[-1]
    if type(example) is not np.ndarray or example.size > _COPIED_SIZE or not example.ndim:
        return None
    plain, is_changed = [], False
    for each in inputs:
        if type(each) is float and example.dtype.kind == "f" and example.flags.c_contiguous:
            array = np.empty(example.shape, example.dtype)
            array.fill(each)
        elif type(each) is np.ndarray and each.shape == example.shape:
            array = np.ascontiguousarray(each) if each.ndim == 1 else each
        else:
            return None
        plain.append(array)
        is_changed |= array is not each
    return plain if is_changed else None
