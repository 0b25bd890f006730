"""The last pass: a file that would fail on the device fails here."""

from __future__ import annotations

from collections.abc import Collection

from ...inspection import OpReport, inspect, stock
from ...model_file import Model
from ..errors import ConversionError
from ..sources.origins import Origins

_MOST_NODES = 5


def check_runnable(
    model: Model, allow_ops: Collection[str], origins: Origins, runtimes: Collection[str]
) -> None:
    report = inspect(model, allow_ops, is_converted=True)
    if report.unrunnable:
        lines = "".join(f"\n  {_describe(each, origins)}" for each in report.unrunnable)
        raise ConversionError(f"no runtime would run these ops:{lines}")
    # The builtins were dealt with earlier. These are custom ops that newer runtimes come with.
    newer = sorted({each.name for each in report.ops if each.refused_by_2_14} - {*allow_ops})
    if newer and stock.OLDEST in runtimes:
        raise ConversionError(
            f"LiteRT runs {', '.join(newer)}, but tflite-runtime 2.14 does not; pass "
            "newest_runtime=True (--newest-runtime), or allow_ops if your app has the kernel"
        )


def _describe(op: OpReport, origins: Origins) -> str:
    tensors = op.nodes[:_MOST_NODES]
    nodes = list(dict.fromkeys(node for x in tensors for node in origins.of_tensor(op.name, x)))
    others = len(op.nodes) - len(tensors) + len(nodes[_MOST_NODES:])
    more = f" and {others} more" if others else ""
    return f"{op.name} at {', '.join(nodes[:_MOST_NODES])}{more}: {op.advice}"
