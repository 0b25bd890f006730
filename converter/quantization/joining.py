"""For models that the stock converter quantized, from a file or from fake quantization."""

from __future__ import annotations

import dataclasses

from ...inspection import use_of
from ...model_file import Model, Operator, Subgraph


def join_quantized_ops(model: Model) -> None:
    """Makes one operator of each DEQUANTIZE, unary op of ours and QUANTIZE."""
    for subgraph in model.subgraphs:
        _join(subgraph)


def _join(subgraph: Subgraph) -> None:
    producers = subgraph.producers()

    def joined(last: Operator) -> list[Operator] | None:
        middle = producers.get(last.inputs[0]) if last.name == "QUANTIZE" else None
        if not (middle and middle.is_custom and len(middle.inputs) == 1):
            return None
        first = producers.get(middle.inputs[0])
        if not (first and first.name == "DEQUANTIZE"):
            return None
        new = dataclasses.replace(middle, inputs=first.inputs[:1], outputs=last.outputs)
        found = use_of(new)
        has_one_scale = all(t.quantization and not t.has_channel_scales for t in new.tensors)
        return [new] if found and found.signature and has_one_scale else None

    before = subgraph.operators
    subgraph.rewrite(joined)
    if subgraph.operators != before:
        subgraph.drop_unused()
