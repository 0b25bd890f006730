"""The last pass: a file that would fail on the device fails here."""

from __future__ import annotations

from collections.abc import Collection

from ..inspection import OpReport, inspect
from ..model_file import Model
from .errors import ConversionError

_MOST_NODES = 5


def check_runnable(model: Model, allow_ops: Collection[str]) -> None:
    if unrunnable := inspect(model, allow_ops).unrunnable:
        lines = "".join(f"\n  {_describe(each)}" for each in unrunnable)
        raise ConversionError(f"no runtime would run these ops:{lines}")


def _describe(op: OpReport) -> str:
    nodes = ", ".join(map(repr, op.nodes[:_MOST_NODES]))
    more = f" and {len(op.nodes) - _MOST_NODES} more" if len(op.nodes) > _MOST_NODES else ""
    return f"{op.name} at {nodes}{more}: {op.advice}"
