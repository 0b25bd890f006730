"""Puts back a unary op's infinities.

Where XNNPACK is off, as on 2.14 after a loop or a dynamic shape, the stock ADD, SUB, MUL and DIV
give the largest finite number in their place.
"""

from __future__ import annotations

import math

import numpy as np

from ....language.expr import Expr, select
from ...uses import Use

# Where functions have poles or infinite limits that a clamped step would leave far from infinite.
_ENDS = (-math.inf, -1.0, 1.0, math.inf)
# Where a function that ever overflows or has a pole shows it.
_PROBES = (-1000.0, -0.0, 0.0, 2.0, 1000.0)


def with_infinities(x: Expr, y: Expr, *, use: Use) -> Expr:
    largest = y.dtype.largest
    reached = use.evaluate(np.array(_PROBES, x.dtype.name))
    if math.inf in reached:
        y = select(y >= largest, math.inf, y)
    if -math.inf in reached:
        y = select(y <= -largest, -math.inf, y)
    for end, value in zip(_ENDS, use.evaluate(np.array(_ENDS, x.dtype.name)), strict=True):
        if math.isinf(value):
            y = select(x == end, float(value), y)
    return y
