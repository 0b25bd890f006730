"""Models that are mostly maths. Each peer runs the steps of the model's own TensorFlow graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
import torch
from tensorflow.lite.python.convert import ConverterError

import tflite_ops
from tflite_ops import converter
from tflite_ops.bench import array_peers, compiled_peers, interpreters, per_op
from tflite_ops.bench.program import Program, Step
from tflite_ops.bench.timing import Contender, Result, best_in_rounds, compare
from tflite_ops.models import black_scholes, gaussian_copula, haversine
from tflite_ops.ops import registry

from .flex import Flex
from .rows import Row, each_at_least

_MODELS = {"Black-Scholes": black_scholes, "haversine": haversine, "copula": gaussian_copula}
_SIZE = 65_536
_ROUNDS = 32


def _program(function: Any, inputs: Mapping[str, Any]) -> Program:
    values: dict[str, str | float] = {name: name for name in inputs}
    steps = {}
    for node in function.graph.get_operations():
        operands = tuple(values[each.op.name] for each in node.inputs)
        if node.type == "Const":
            values[node.name] = float(tf.get_static_value(node.outputs[0]))
        elif node.type == "Identity":
            values[node.name] = operands[0]
        elif node.type != "Placeholder":
            op = registry.find(node.type)
            assert op, f"{node.type} is not elementwise"
            steps[node.name] = Step(op.name, operands, node.outputs[0].dtype.name)
            values[node.name] = node.name
    outputs = {name: str(values[y.op.name]) for name, y in function.structured_outputs.items()}
    return Program(inputs, steps, outputs)


def _compiled_torch(program: Program, threads: int) -> Iterator[Contender]:
    # As tensors, since some functions take no Python number.
    functions = {
        step.op: partial(_on_tensors, array_peers.torch_function(step.op))
        for step in program.steps.values()
    }
    torch.compiler.reset()
    compiled = torch.compile(
        partial(compiled_peers.evaluate, program, functions.get), dynamic=False
    )
    call = partial(compiled, {name: torch.from_numpy(x) for name, x in program.inputs.items()})
    yield Contender("torch.compile", call, lambda: dict(zip(program.outputs, call(), strict=True)))


def _on_tensors(function: Any, *operands: Any) -> Any:
    return function(*(torch.tensor(each) if isinstance(each, float) else each for each in operands))


def _flex(flex: Flex, function: Any, inputs: Mapping[str, Any]) -> list[Contender]:
    stock = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
    stock.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    try:
        return [flex.contender(stock.convert(), inputs)]
    except ConverterError:  # It refuses Asin and Ndtri.
        return []


def _comparison(label: str, module: Any, flex: Flex) -> Callable[[], Result]:
    source = module.build()
    inputs = {}
    for name, values in module.example_inputs(_SIZE).items():
        inputs[name] = array_peers.aligned_empty(values.shape, values.dtype)
        inputs[name][:] = values
    function = source.get_concrete_function()
    program = _program(function, inputs)
    expected = source(**inputs)
    interpreter = partial(tflite_ops.Interpreter, model_content=converter.convert(source))
    peers = [each for peer in (*per_op.all_peers(), _compiled_torch) for each in peer(program, 1)]
    return partial(
        compare,
        label,
        [
            interpreters.invoking("invoke", interpreter(), inputs),
            interpreters.through_signature("signature", interpreter(), inputs),
        ],
        [*peers, *_flex(flex, function, inputs)],
        lambda got: all(np.allclose(got[name], y, 1e-3, 1e-3) for name, y in expected.items()),
        elements=_SIZE,
    )


def measure() -> list[Row]:
    with Flex() as flex:
        results = best_in_rounds(
            [_comparison(label, module, flex) for label, module in _MODELS.items()], _ROUNDS
        )
    over_flex = {
        each.label: each.peers["Flex"] / each.seconds for each in results if "Flex" in each.peers
    }
    return [
        each_at_least("Maths-heavy models", results, 2.0),
        replace(
            each_at_least("Maths-heavy models against Flex", results, 5.0, over_flex), results=[]
        ),
    ]
