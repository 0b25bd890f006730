"""Every elementwise op as a function of arrays, TensorFlow or Keras tensors, or traced values.

The functions are made from the op registry on first use. `math.pyi`, which the build writes from
the same registry, shows them to editors and type checkers.
"""

from __future__ import annotations

from typing import Any

from .arrays.calls import function_for as _function_for
from .arrays.keras_names import register_layer as _register_keras_layer
from .ops.stub import stock_ops as _stock_ops


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    op = None if name.startswith("_") else _stock_ops().get(name)
    if op is None:
        raise AttributeError(f"tflite_ops.math has no function {name!r}", name=name)
    globals()[name] = _function_for(op)
    return globals()[name]


def __dir__() -> list[str]:
    return [*_stock_ops()]


_register_keras_layer()
