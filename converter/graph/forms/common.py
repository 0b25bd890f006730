"""What the forms share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import tensorflow as tf

from ..values import Value

Form: TypeAlias = Callable[..., Any]
Chooser: TypeAlias = Callable[[Value], Form | None]


def sizes(x: Any) -> list[Any]:
    """Of a tensor of known rank. The fixed ones are Python numbers, which keeps shapes static."""
    return [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape)]


def length(x: Any) -> Any:
    fixed = x.shape[0] if x.shape.rank else None
    return tf.shape(x)[0] if fixed is None else fixed
