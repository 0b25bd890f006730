"""The report, as plain data that `dataclasses.asdict` turns into JSON."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from ..model_file import Model, Operator, Tensor
from . import composites, stock
from .advice import advice
from .matching import is_taken_over, use_of

Runner = Literal["stock", "ours", "allowed", "nobody"]


@dataclass(frozen=True)
class TensorReport:
    name: str
    dtype: str
    shape: tuple[int, ...] | None
    """-1 is a dynamic size, and None an unknown rank."""
    scale: float | None = None
    zero_point: int | None = None


@dataclass(frozen=True)
class SignatureReport:
    key: str | None
    """None for the main graph of a file that has no signature."""
    inputs: list[TensorReport]
    outputs: list[TensorReport]


@dataclass(frozen=True)
class OpReport:
    """All the operators with one name, version and types."""

    name: str
    version: int
    types: str
    runner: Runner
    """An allowed op is a custom op for which the user says they have a kernel."""
    taken_over: bool
    """The stock kernel is wrong on some inputs, or slow, so our delegate runs this if loaded."""
    advice: str | None
    """If nobody runs it: why, and what to do."""
    refused_by_2_14: str | None
    """Why tflite-runtime 2.14 would not run it, even with our library."""
    nodes: tuple[str, ...] = ()
    """Each operator, by the name of its first output."""


@dataclass(frozen=True)
class Report:
    signatures: list[SignatureReport]
    ops: list[OpReport]
    library_ops: list[str] = field(init=False)
    """The ops for which the model needs our library. If none, it runs on a bare runtime."""

    def __post_init__(self) -> None:
        names = sorted({each.name for each in self.ops if each.runner == "ours"})
        object.__setattr__(self, "library_ops", names)

    @property
    def unrunnable(self) -> list[OpReport]:
        return [each for each in self.ops if each.runner == "nobody"]


def inspect(model: Model, allow_ops: Collection[str] = (), *, is_converted: bool = False) -> Report:
    """Stock means current LiteRT; `refused_by_2_14` says where the oldest runtime differs.

    `is_converted` leaves out the advice to convert the model.
    """
    nodes = defaultdict(list)
    for operator in model.operators():
        nodes[_op_report(operator, allow_ops, is_converted)].append(node_name(operator))
    ops = [dataclasses.replace(each, nodes=tuple(names)) for each, names in nodes.items()]
    return Report(_signatures(model), sorted(ops, key=lambda each: (each.name, each.types)))


def node_name(operator: Operator) -> str:
    return operator.outputs[0].name if operator.outputs else operator.name


def _signatures(model: Model) -> list[SignatureReport]:
    main = model.subgraphs[0]
    if not model.signatures:
        inputs, outputs = (
            [_tensor(t.name, t) for t in ends] for ends in (main.inputs, main.outputs)
        )
        return [SignatureReport(None, inputs, outputs)]
    return [
        SignatureReport(key, _tensors(signature.inputs), _tensors(signature.outputs))
        for key, signature in model.signatures.items()
    ]


def _tensors(tensors: Mapping[str, Tensor]) -> list[TensorReport]:
    return [_tensor(name, tensor) for name, tensor in tensors.items()]


def _tensor(name: str, tensor: Tensor) -> TensorReport:
    if tensor.quantization is None:
        return TensorReport(name, tensor.dtype, tensor.shape)
    scale, zero_point = tensor.quantization.scale, tensor.quantization.zero_point or (0,)
    return TensorReport(name, tensor.dtype, tensor.shape, scale[0], zero_point[0])


def _op_report(operator: Operator, allow_ops: Collection[str], is_converted: bool) -> OpReport:
    use = use_of(operator)
    taken_over = is_taken_over(operator)
    refusal = stock.refusal(stock.NEWEST, operator)
    # A runtime checks a builtin's version, and every tensor's type, before a delegate sees them.
    brings_kernel = taken_over or (operator.is_custom and refusal is not None)
    refusal_with_library = stock.refusal_at_load if brings_kernel else stock.refusal
    runner: Runner = "nobody"
    if refusal is None:
        runner = "stock"
    elif use and use.has_kernel and not refusal_with_library(stock.NEWEST, operator):
        runner = "ours"
    elif operator.is_custom and {operator.name, operator.name.removeprefix("Flex")} & {*allow_ops}:
        runner = "allowed"
    remedy = None
    if runner == "nobody":
        remedy = composites.advice(operator) or advice(operator, use, is_converted=is_converted)
    return OpReport(
        name=operator.name,
        version=operator.version,
        types=stock.kernel_types(operator).replace(">", " to "),
        runner=runner,
        taken_over=runner == "stock" and taken_over,
        advice=remedy,
        refused_by_2_14=refusal_with_library(stock.OLDEST, operator),
    )
