"""The ops that nothing runs as they are, but that `convert` writes out in others."""

from __future__ import annotations

from ..model_file import Operator
from ..ops import own_composites

_CONVERT_FIRST = "run `tflite-ops convert` on this file first"


def advice(operator: Operator) -> str | None:
    if operator.is_custom and (own := own_composites.find(operator.name, operator.version)):
        return f"{_CONVERT_FIRST}, which puts the composite at {own.place} in its place"
    return None
