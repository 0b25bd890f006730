"""The pass over a whole model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from .... import model_file
from ....inspection import is_taken_over, node_name, use_of
from ....language.expr import TraceError
from ....model_file import Model, Operator, Subgraph, Tensor, operator
from ....model_file.terms import inputs_of
from ....ops.definition import Op, Signature
from ....runtime.runtimes import interpreter_module
from ...errors import ConversionError
from ...uses import Use
from ..writer import write
from .elementwise import lower_to_table, lower_use
from .index_checks import with_index_checks
from .stock_repairs import repaired


def lower_to_builtins(model: Model, reasons: Mapping[Operator, str] | None = None) -> None:
    """Replaces our custom ops, and the builtins that our delegate would have repaired.

    `reasons` says why some ops that are not elementwise are still in the model.
    """
    for subgraph in model.subgraphs:
        subgraph.rewrite(with_index_checks)
    refused = defaultdict(list)
    for old, reason in lower_what_can_be(model, repaired).items():
        refused[old.name, (reasons or {}).get(old, reason)].append(node_name(old))
    if refused:
        lines = "".join(
            f"\n  {name} at {nodes[0]!r}{f' and {len(nodes) - 1} more' if nodes[1:] else ''}: {why}"
            for (name, why), nodes in refused.items()
        )
        raise ConversionError(
            f"builtins_only cannot express these ops well, so they need our library:{lines}"
        )


def lower_what_can_be(
    model: Model, first_choice: Callable[[Operator], list[Operator] | None] = lambda _: None
) -> dict[Operator, str]:
    """Returns the operators that stay, each with the reason. What it writes is not rewritten."""
    refused = {}

    def lowered(old: Operator) -> list[Operator] | None:
        try:
            return first_choice(old) or _lowered(old)
        except TraceError as error:
            refused[old] = str(error)
            return None

    for subgraph in model.subgraphs:
        subgraph.rewrite(lowered)
    return refused


def _lowered(old: Operator) -> list[Operator] | None:
    found = use_of(old)
    if not (found and found.has_kernel):
        return None
    has_faulty_kernel = isinstance(found.op, Op) and is_silently_wrong(found.op)
    if not (old.is_custom or (has_faulty_kernel and is_taken_over(old) and not _is_wide(old))):
        return None
    use = Use.of(old)
    if use is None:
        raise TraceError("it is not elementwise, and no builtins have its meaning")
    if not found.is_quantized:
        return write(lower_use(use, *inputs_of(old)), old.outputs)
    if len(old.inputs) > 1 or not all(each.quantization for each in old.tensors):
        raise TraceError("on quantized tensors only unary ops can be lowered")
    return lower_to_table(use, old.inputs[0], old.outputs[0])


def is_silently_wrong(op: Op) -> bool:
    """Of its builtin. The one fault of the two floor ops is loud: they refuse a zero divisor."""
    return op.replaces_builtin and op.builtin not in ("FLOOR_DIV", "FLOOR_MOD")


def _is_wide(old: Operator) -> bool:
    """The few float64 builtins are the C library's functions, and right."""
    return old.inputs[0].dtype == "float64"


def lowered_runner(
    op: Op, signature: Signature, attributes: Mapping[str, float | bool] | None = None
) -> Callable[[Sequence[NDArray[Any]]], NDArray[Any]]:
    """Runs the op's builtins on a bare LiteRT, on 1-D arrays. Raises ConversionError if refused."""
    inputs = [Tensor(f"x{i}", dtype.name, (-1,)) for i, dtype in enumerate(signature.inputs)]
    output = Tensor("y", signature.output.name, (-1,))
    node = operator(op.custom_name, inputs, [output], attributes)
    model = Model.of(Subgraph(inputs, [output], [node]))
    lower_to_builtins(model)
    interpreter = interpreter_module("litert").Interpreter(model_content=model_file.to_bytes(model))
    run = interpreter.get_signature_runner()
    return lambda arrays: run(**{x.name: a for x, a in zip(inputs, arrays, strict=True)})["y"]
