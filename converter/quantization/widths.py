"""How far a part of a model is quantized."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum

from ...model_file import Operator, Tensor


class Width(IntEnum):
    """From narrow to wide. A tensor is only ever NARROW or FLOAT."""

    NARROW = 0
    """As the mode has it."""
    RESCALED = 1
    """A float input, which is evened out by channel and then quantized on the fly."""
    WEIGHTS_ONLY = 2
    FLOAT = 3


Part = Operator | Tensor
Plan = Mapping[Part, Width]
"""The parts that are wider than NARROW."""
Reason = tuple[Part, Width, str]
