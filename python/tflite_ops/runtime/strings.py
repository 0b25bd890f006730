"""Hands strings to the runtimes' Python wrappers without changing a byte.

A wrapper takes the raw memory of a scalar array for its text. That is UTF-32 for a `str`, an
address for an object, and a NUL for an empty string.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_bytes(value: Any) -> NDArray[Any]:
    """An array of `bytes` objects, the only kind that keeps a string's last NULs."""
    array = np.asarray(value, object)
    texts = np.empty(array.size, object)
    texts[:] = [each.encode() if isinstance(each, str) else each for each in array.flat]
    for each in texts:
        if not isinstance(each, bytes):
            raise ValueError(f"{type(each).__name__} values are not strings")
    return texts.reshape(array.shape)


def feedable(value: Any) -> Any:
    """Anything but a scalar string stays as it is."""
    is_scalar_text = getattr(value, "ndim", None) == 0 and np.asarray(value).dtype.kind in "OSU"
    if not (is_scalar_text or isinstance(value, str | bytes)):
        return value
    text = as_bytes(value).item()
    return np.ndarray((), f"S{len(text)}", text or None)


def mend_scalar_strings(interpreter: Any) -> None:
    """Makes it an instance of a subclass that reads them right, if its model may take one."""
    if _may_take_scalar_string(interpreter):
        interpreter.__class__ = _mended_interpreter(interpreter.__class__)


def _may_take_scalar_string(interpreter: Any) -> bool:
    runners = map(interpreter.get_signature_runner, interpreter.get_signature_list())
    try:
        inputs = [x for each in runners for x in each.get_input_details().values()]
        inputs = inputs or interpreter.get_input_details()
    except ValueError:  # It cannot describe some types, such as bfloat16.
        return True
    return any(each["dtype"] is np.bytes_ and not len(each["shape"]) for each in inputs)


@cache
def _mended_interpreter(stock: Any) -> type:
    def set_tensor(self: Any, tensor_index: int, value: Any) -> None:
        stock.set_tensor(self, tensor_index, feedable(value))

    def get_signature_runner(self: Any, signature_key: str | None = None) -> Any:
        runner = stock.get_signature_runner(self, signature_key)
        runner.__class__ = _mended_runner(runner.__class__)
        return runner

    return _subclass(stock, set_tensor=set_tensor, get_signature_runner=get_signature_runner)


@cache
def _mended_runner(stock: Any) -> type:
    def call(self: Any, /, **inputs: Any) -> Any:
        return stock.__call__(self, **{name: feedable(each) for name, each in inputs.items()})

    return _subclass(stock, __call__=call)


def _subclass(stock: type, **methods: Any) -> type:
    return type(stock.__name__, (stock,), {"__module__": stock.__module__, **methods})
