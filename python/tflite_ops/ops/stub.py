"""Writes math.pyi, and the docstrings that it shares with `tflite_ops.math`."""

from __future__ import annotations

import inspect
import textwrap

from ..language import dtypes as dt
from . import registry
from .definition import Op

_HEADER = '''\
"""Every elementwise op as a function of arrays, TensorFlow or Keras tensors, or traced values."""

# Generated from the op registry.
import builtins
from typing import Any, overload

from numpy.typing import ArrayLike, DTypeLike, NDArray
'''


def stock_ops() -> dict[str, Op]:
    return {name: op for name, op in registry.elementwise_ops().items() if op.group != "own"}


def docstring(op: Op) -> str:
    paragraphs = [inspect.cleandoc(op.body.__doc__ or f"The op {op.custom_name}.")]
    facts = f"Takes {', '.join(dtype.name for dtype in op.dtypes)}."
    if op.group != "own" and op.accuracy.bound(dt.float32) and dt.float32 in op.dtypes:
        facts += f" In float32 the error is at most {op.accuracy.bound(dt.float32):g} ULP."
    facts += (
        " On arrays, `out` receives the result and may be an input. On TensorFlow and Keras tensors"
        f" it makes ops that convert to {op.custom_name}."
    )
    return "\n\n".join([*paragraphs, textwrap.fill(facts, 92)])


def _overloads(op: Op) -> str:
    keywords = [
        f"{name}: builtins.{'bool' if isinstance(default, bool) else 'float'} = {default!r}"
        for name, default in op.attributes.items()
    ]
    keywords += ["dtype: DTypeLike"] if op.takes_output_dtype else []
    text = docstring(op).replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    body = textwrap.indent(f'"""{text}\n"""', "    ")

    def overload(operand: str, more: list[str], result: str) -> str:
        parameters = [f"{name}: {operand}" for name in op.inputs]
        parameters += ["*", *keywords, *more] if keywords or more else []
        return f"@overload\ndef {op.name}({', '.join(parameters)}) -> {result}:\n{body}\n"

    # Scalars give scalars and tensors give tensors, so only `out` settles the result's type.
    return overload("ArrayLike", ["out: NDArray[Any]"], "NDArray[Any]") + overload(
        "Any", ["out: None = None"], "Any"
    )


def math_stub() -> str:
    return "\n".join([_HEADER, *map(_overloads, stock_ops().values())])
