"""Gives each op a function with its own parameters, and a direct way to its kernel.

A small call costs only its Python, so the function is written out for the op, as `dataclasses`
writes methods: no loop, no *args, and no call that can be helped.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..ops.definition import Op
from .array_kernels import DATA_OFFSET, NativeKernel, pointer_at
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
_MADE_CONTIGUOUS = """
    if not (_{x}_flags := {x}.flags).c_contiguous:
        if {x}.ndim > 1 or {x}.size > {most}:
            return _general_call({arguments})
        {x} = {x}.copy()"""
# A key is in `_kernels` only once the general way has accepted its types.
_DIRECT = """
def {name}({parameters}):
    if not ({are_plain}):
        return _indirect({arguments}){made_contiguous}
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
    are_plain = [f"type({x}) is _ndarray" for x in op.inputs]
    are_plain += [f"(_shape := {first}.shape)", *(f"{x}.shape == _shape" for x in others)]
    for name, default in op.attributes.items():
        # A zero that is passed could be -0.0, which a dictionary would take for 0.0.
        is_number = f"({name} is _defaults[{name!r}] or type({name}) in (float, int) and {name})"
        are_plain.append(f"type({name}) is bool" if isinstance(default, bool) else is_number)
    template = _PLAIN if op.group == "own" or op.takes_output_dtype else _DIRECT
    given = ", ".join(f"{name!r}: {name}" for name in keywords)
    arguments = f"({', '.join(op.inputs)},), {{{given}}}, out"
    return template.format(
        name=op.name,
        first=first,
        parameters=", ".join([*op.inputs, "*", *defaults, "out=None"]),
        arguments=arguments,
        made_contiguous="".join(
            _MADE_CONTIGUOUS.format(x=x, most=_COPIED_SIZE, arguments=arguments) for x in op.inputs
        ),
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
        if plain := _with_floats_spread(inputs):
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


def _with_floats_spread(inputs: Sequence[Any]) -> list[Any] | None:
    """For one small array among Python floats, which take its type."""
    example, *others = [each for each in inputs if type(each) is not float] or [None]
    if others or len(inputs) == 1 or type(example) is not np.ndarray or example.dtype.kind != "f":
        return None
    if example.size > _COPIED_SIZE or not (example.ndim and example.flags.c_contiguous):
        return None
    plain = []
    for each in inputs:
        plain.append(each if each is example else np.empty(example.shape, example.dtype))
        if each is not example:
            plain[-1].fill(each)
    return plain
