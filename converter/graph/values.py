"""What is known of a tensor at conversion, seen through calls as the stock converter sees it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import graphs
from .constants import Constant

_SMALL = 64


@dataclass(eq=False)
class Value:
    shape: tuple[int, ...] | None = None
    """-1 is a dynamic size, and None an unknown rank."""
    constant: Constant | None = None
    op: str = ""
    """The TensorFlow op that makes it, if the stock converter will see that."""
    node: Any = field(default=None, repr=False)
    inputs: Sequence[Value] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        is_derived = bool(self.inputs) and all(x.constant or x.may_fold for x in self.inputs)
        self.may_fold: bool = self.op in ("Shape", "Size", "Rank") or is_derived
        """It depends on no more than sizes, so the stock converter may find it to be constant."""

    def attribute(self, name: str) -> Any:
        return graphs.attribute(self.node, name)

    def type_of(self, attribute: str) -> str:
        return graphs.type_name(self.attribute(attribute).type)

    @property
    def dtype(self) -> str:
        return self.type_of("T")

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def size(self) -> int | None:
        """The number of elements, if that is fixed."""
        return None if self.shape is None or -1 in self.shape else math.prod(self.shape)

    @property
    def array(self) -> NDArray[Any] | None:
        """The value of a small constant, such as axes or a threshold. Weights stay unread."""
        is_small = self.size is not None and self.size <= _SMALL
        return self.constant.value if self.constant and is_small else None

    @property
    def computed_input(self) -> Value:
        """The first that is not a constant."""
        return next((each for each in self.inputs if not each.constant), self.inputs[0])

    def behind(self, *ops: str) -> Value:
        """The value before any run of these ops."""
        value = self
        while value.op in ops:
            value = value.computed_input
        return value

    def fixed_sizes(self) -> NDArray[Any] | None:
        """The value of `tf.shape(x)` or `tf.shape(x)[i]`, if it is fixed."""
        is_one = self.op == "StridedSlice" and self.attribute("shrink_axis_mask").i == 1
        whole = self.inputs[0] if is_one else self
        if whole.op != "Shape" or whole.inputs[0].shape is None:
            return None
        sizes = np.array(whole.inputs[0].shape, whole.type_of("out_type"))
        if is_one:
            index = self.inputs[1].array
            if index is None or index.shape != (1,):
                return None
            sizes = np.asarray(sizes[index[0]])
        return sizes if (sizes >= 0).all() else None
