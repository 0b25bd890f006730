"""What callers see of a model: its signatures, and the order and types of inputs and outputs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ...model_file import Model, Operator, Quantization, Signature, Subgraph, Tensor, operator
from ..errors import ConversionError
from ..sources.declarations import DEFAULT_SIGNATURE, Declaration


def restore(model: Model, declarations: Mapping[str, Declaration]) -> None:
    """Undoes the stock converter's shuffling, since callers may also go by position."""
    for key, (inputs, outputs) in declarations.items():
        signature = model.signatures[key]
        signature.inputs = {name: signature.inputs[saved] for name, saved in inputs.items()}
        signature.subgraph.inputs = list(signature.inputs.values())
        signature.subgraph.outputs = [signature.outputs[name] for name in outputs]
    # A plain `invoke` runs the first subgraph. Nothing calls a signature's, so those may move.
    default = model.signatures.get(DEFAULT_SIGNATURE)
    first = model.subgraphs[0]
    if default and any(each.subgraph is first for each in model.signatures.values()):
        model.subgraphs[model.subgraphs.index(default.subgraph)] = first
        model.subgraphs[0] = default.subgraph


def ensure_signature(model: Model) -> None:
    """Gives a file without signatures one, whose names are those of the tensors."""
    if not model.signatures:
        main = model.subgraphs[0]
        inputs, outputs = _named(main.inputs, "input"), _named(main.outputs, "output")
        model.signatures[DEFAULT_SIGNATURE] = Signature(main, inputs, outputs)


def _named(tensors: Sequence[Tensor], kind: str) -> dict[str, Tensor]:
    names = [re.sub(r"^serving_default_|:0$", "", each.name) for each in tensors]
    if len(set(filter(None, names))) < len(names):
        names = [f"{kind}_{position}" for position in range(len(names))]
    return dict(zip(names, tensors, strict=True))


def set_integer_ends(model: Model, input_type: str, output_type: str) -> None:
    """As `inference_input_type` and `inference_output_type` do: the caller quantizes."""
    for signature in model.signatures.values():
        graph = signature.subgraph
        ends: dict[Tensor, Tensor] = {}
        if input_type != "float32":
            ends |= {x: _integer_input(graph, x, input_type) for x in _floats(graph.inputs)}
        if output_type != "float32":
            ends |= {y: _integer_output(graph, y, output_type) for y in _floats(graph.outputs)}
        graph.inputs = [ends.get(each, each) for each in graph.inputs]
        graph.outputs = [ends.get(each, each) for each in graph.outputs]
        for named in (signature.inputs, signature.outputs):
            named.update({name: ends.get(each, each) for name, each in named.items()})
        graph.drop_unused()


def _floats(tensors: Sequence[Tensor]) -> list[Tensor]:
    return [each for each in dict.fromkeys(tensors) if each.dtype == "float32"]


def _integer_input(graph: Subgraph, old: Tensor, dtype: str) -> Tensor:
    readers = graph.consumers()[old]
    quantizers = [each for each in readers if each.name == "QUANTIZE"]
    inner, new = _integer_end(old, quantizers[0].outputs[0] if quantizers else None, dtype)
    graph.operators.remove(quantizers[0])
    first: list[Operator] = [] if new is inner else [operator("QUANTIZE", [new], [inner])]
    if len(readers) > 1:
        old.name += "_float"
        first.append(operator("DEQUANTIZE", [inner], [old], version=2))
    graph.operators[:0] = first
    return new


def _integer_output(graph: Subgraph, old: Tensor, dtype: str) -> Tensor:
    last = graph.producers().get(old)
    quantized = last.inputs[0] if last and last.name == "DEQUANTIZE" else None
    inner, new = _integer_end(old, quantized, dtype)
    if new is not inner:
        graph.operators.append(operator("QUANTIZE", [inner], [new]))
    return new


def _integer_end(old: Tensor, inner: Tensor | None, dtype: str) -> tuple[Tensor, Tensor]:
    """The quantized tensor beside `old`, and the one that takes the place of `old`."""
    if inner is None or inner.quantization is None:
        raise ConversionError(
            f"{old.name!r} cannot be {dtype}, since the op beside it stays in float; leave the "
            "converter's inference_input_type and inference_output_type at float32"
        )
    if inner.dtype == dtype:
        inner.name = old.name
        return inner, inner
    if (inner.dtype, dtype) != ("int8", "uint8"):
        raise ConversionError(f"{old.name!r} cannot be {dtype} in a model of {inner.dtype}")
    shifted = Quantization(inner.quantization.scale, (inner.quantization.zero_point[0] + 128,))
    return inner, old.like(old.name, dtype=dtype, quantization=shifted)
