"""Somebody's custom ops, which the user has spelled in TensorFlow ops."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class OwnComposite:
    name: str
    body: Callable[..., Any]

    @property
    def place(self) -> str:
        code = inspect.unwrap(self.body).__code__
        return f"{code.co_filename}:{code.co_firstlineno}"


_defined: dict[tuple[str, int | None], OwnComposite] = {}


def composite(name: str, *, version: int | None = None) -> Callable[[Function], Function]:
    """Has `convert` put the function in the place of each op of this name.

    The function gets the op's inputs as TensorFlow tensors and its attributes as keywords, and
    returns its outputs. A later definition for the same name replaces an earlier one.

    Args:
        name: As the SavedModel or the .tflite file has it, such as "Addons>Resampler".
        version: The only version of the op in a .tflite file that the function stands for.
    """
    if not isinstance(name, str) or not name:
        raise TypeError(f'write @tflite_ops.composite("TheOpsName"), not composite({name!r})')
    if version is not None and (not isinstance(version, int) or version < 1):
        raise ValueError(f"an op's version is a whole number from 1, not {version!r}")

    def define(body: Function) -> Function:
        if not inspect.isfunction(inspect.unwrap(body)):
            raise TypeError(f"@tflite_ops.composite goes on a `def`, but got {body!r}")
        _defined[name, version] = OwnComposite(name, body)
        return body

    return define


def find(name_in_model: str, version: int | None = None) -> OwnComposite | None:
    """A node of a TensorFlow graph has no version, and takes the newest definition."""
    names = (name_in_model, name_in_model.removeprefix("Flex"))
    versions = [version] if version else sorted(v for _, v in _defined if v)[::-1]
    found = (_defined.get((name, each)) for name in names for each in (*versions, None))
    return next(filter(None, found), None)
