"""What several families share."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from ....language.expr import Expr
from ....language.primitives import at_most
from ...definition import Op
from ...registry import op

special: Callable[..., Callable[[Callable[..., Any]], Op]] = partial(op, group="special")

HALF_LINE = (0, math.inf)


def settled(x: Expr) -> Expr:
    """x, capped where 1 / x^2 no longer shows beside 1, so that its powers cannot overflow."""
    return at_most(x, 4 / math.sqrt(x.dtype.epsilon))
