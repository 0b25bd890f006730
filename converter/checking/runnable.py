"""The last pass: a file that would fail on the device fails here."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ...inspection import OpReport, inspect
from ...inspection.report import TENSORFLOW_OP_ADVICE
from ...model_file import Model
from ...ops import registry
from ..errors import ConversionError

_MOST_NODES = 5


def check_runnable(
    model: Model, allow_ops: Collection[str], node_names: Mapping[str, Sequence[str]]
) -> None:
    if unrunnable := inspect(model, allow_ops).unrunnable:
        lines = "".join(f"\n  {_describe(each, node_names)}" for each in unrunnable)
        raise ConversionError(f"no runtime would run these ops:{lines}")


def _describe(op: OpReport, node_names: Mapping[str, Sequence[str]]) -> str:
    in_source = node_names.get(op.name.removeprefix("Flex"), ())
    are_named_alike = all(any(node in tensor for node in in_source) for tensor in op.nodes)
    nodes = op.nodes if are_named_alike else in_source or op.nodes
    more = f" and {len(nodes) - _MOST_NODES} more" if len(nodes) > _MOST_NODES else ""
    # In the file, a TensorFlow op that nobody has looks like anyone's custom op.
    is_foreign = in_source and registry.find(op.name) is None
    advice = TENSORFLOW_OP_ADVICE if is_foreign else op.advice
    return f"{op.name} at {', '.join(map(repr, nodes[:_MOST_NODES]))}{more}: {advice}"
