"""The pass over a whole model."""

from __future__ import annotations

from collections.abc import Sequence

from ...inspection import node_name, stock
from ...model_file import Model, Operator
from ...runtime.runtimes import NAMES
from ..errors import ConversionError
from .bfloat16 import widen_bfloat16
from .older_types import for_higher_rank, for_other_types
from .older_versions import for_older_version, name_bias_type

_MIN_VERSION = "min_runtime_version"
_FLOOR_VERSION = (2, 14, 0)


def runtimes(newest_runtime: bool) -> tuple[str, ...]:
    return (stock.NEWEST,) if newest_runtime else NAMES


def apply_floor(model: Model, runtimes: Sequence[str]) -> None:
    """Replaces each builtin that one of `runtimes` refuses, with older builtins or our op.

    What even LiteRT cannot run is left for the final check.
    """
    has_floor = stock.OLDEST in runtimes
    if has_floor:
        widen_bfloat16(model)
    # A tensor of unknown rank, as after a branch, may have the highest that the model shows.
    ranks = (len(x.shape or ()) for each in model.operators() for x in each.tensors)
    unknown_rank = max(ranks, default=0)
    for subgraph in model.subgraphs:
        subgraph.rewrite(lambda old: runnable(old, runtimes, unknown_rank))
    if has_floor:
        _refuse_newer_ops(model)
        model.metadata = [
            (name, _at_most_floor(data) if name == _MIN_VERSION else data)
            for name, data in model.metadata
        ]


def runnable(old: Operator, runtimes: Sequence[str], unknown_rank: int = 0) -> list[Operator]:
    """The operator, or stand-ins for it if one of the runtimes would refuse it."""
    name_bias_type(old)
    if stock.OLDEST in runtimes and stock.has_too_many_dimensions(old, unknown_rank):
        replacements = for_higher_rank(old, runtimes)
    elif old.is_custom or not any(stock.refusal(runtime, old) for runtime in runtimes):
        return [old]
    elif stock.all_take(runtimes, old.name, stock.kernel_types(old)):
        replacements = for_older_version(old)
    else:
        replacements = for_other_types(old, runtimes)
    if replacements is None:
        return [old]
    return [new for each in replacements for new in runnable(each, runtimes)]


def _refuse_newer_ops(model: Model) -> None:
    lines: dict[tuple[str, str], str] = {}
    for each in model.operators():
        refusal = stock.refusal_at_load if each.is_custom else stock.refusal
        if (reason := refusal(stock.OLDEST, each)) and not refusal(stock.NEWEST, each):
            lines.setdefault(
                (each.name, reason), f"\n  {each.name} at {node_name(each)!r}: {reason}"
            )
    if lines:
        raise ConversionError(
            "tflite-runtime 2.14 would refuse these ops, and they have no older form; for current "
            f"LiteRT alone pass newest_runtime=True (--newest-runtime):{''.join(lines.values())}"
        )


def _at_most_floor(data: bytes) -> bytes:
    parts = data.rstrip(b"\0").split(b".")
    if not all(map(bytes.isdigit, parts)) or tuple(map(int, parts)) <= _FLOOR_VERSION:
        return data
    return ".".join(map(str, _FLOOR_VERSION)).encode().ljust(len(data), b"\0")
