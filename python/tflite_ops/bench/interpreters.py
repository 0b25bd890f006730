"""Contenders that are interpreters: ours, and XNNPACK through a stock LiteRT."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from ..ops import registry
from ..runtime.runtimes import interpreter_module
from .program import LEAKY_SLOPE, Program
from .timing import Contender

if TYPE_CHECKING:
    from ..model_file import Model


def invoking(name: str, interpreter: Any, inputs: Mapping[str, Any]) -> Contender:
    """`invoke` alone, for a model with one signature. The result is its outputs by name."""
    runner = interpreter.get_signature_runner()
    runner(**inputs)
    outputs = {key: each["index"] for key, each in runner.get_output_details().items()}
    del runner  # An interpreter refuses to invoke while a runner exists.
    return Contender(
        name,
        interpreter.invoke,
        lambda: {key: interpreter.get_tensor(index) for key, index in outputs.items()},
    )


def through_signature(
    name: str, interpreter: Any, inputs: Mapping[str, Any], key: str | None = None
) -> Contender:
    """The signature runner, which also resizes, and copies the inputs in and the outputs out."""
    return Contender(name, partial(interpreter.get_signature_runner(key), **inputs))


def model_of(program: Program, name_in_model: Callable[[str], Any]) -> Model:
    from ..model_file import Model, Subgraph, Tensor, constant, schema

    tensors = {name: Tensor(name, x.dtype.name, x.shape) for name, x in program.inputs.items()}
    graph = Subgraph(list(tensors.values()))
    for key, step in program.steps.items():
        operands = [
            tensors[each] if isinstance(each, str) else constant(each, program.example.dtype.name)
            for each in step.operands
        ]
        tensors[key] = graph.add(
            name_in_model(step.op), *operands, dtype=step.dtype, shape=program.example.shape
        )
        if graph.operators[-1].name == "LEAKY_RELU":
            graph.operators[-1].options = schema.LeakyReluOptionsT(LEAKY_SLOPE)
    for name, key in program.outputs.items():
        tensors[key].name = name
        graph.outputs.append(tensors[key])
    return Model.of(graph)


def xnnpack_peer(formula: Program, threads: int) -> Iterator[Contender]:
    """Where XNNPACK declines a builtin, this is LiteRT's own kernel."""
    from ..model_file import to_bytes

    builtins = {name: op.builtin for name, op in registry.elementwise_ops().items()}
    program = formula.spelled_with(builtins.get)
    if program is None:
        return
    model = to_bytes(model_of(program, builtins.get))
    try:
        stock = interpreter_module("litert").Interpreter(model_content=model, num_threads=threads)
        contender = invoking("XNNPACK", stock, program.inputs)
    except (RuntimeError, ValueError):
        return  # It lacks this type.
    yield contender
