"""LiteRT's two interfaces on the same file, each with its inputs in place."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel, TensorBuffer
from ai_edge_litert.interpreter import Interpreter

import tflite_ops
from tflite_ops import converter
from tflite_ops.bench.timing import Contender, Result, best_in_rounds, compare
from tflite_ops.models import black_scholes, log_mel

from .rows import Row, time_at_most

_KEY = "serving_default"


def _compare(label: str, content: bytes, inputs: dict[str, Any]) -> Result:
    interpreter = Interpreter(model_content=content)
    runner = interpreter.get_signature_runner()
    expected = runner(**inputs)
    places = {name: each["index"] for name, each in runner.get_output_details().items()}
    del runner  # `invoke` refuses to run beside one.

    model = CompiledModel.from_buffer(content)
    names = model.get_signature_list()[_KEY]
    for name, x in inputs.items():
        model.resize_input_tensor_by_name(_KEY, name, x.shape)
    feeds = model.create_input_buffers(0)
    for name, feed in zip(names["inputs"], feeds, strict=True):
        feed.write(inputs[name])
    wrap = TensorBuffer.create_from_host_memory
    results = {name: wrap(np.zeros_like(expected[name])) for name in names["outputs"]}

    compiled = Contender(
        "CompiledModel",
        partial(model.run_by_index, 0, feeds, list(results.values())),
        lambda: {name: y.read(expected[name].size, np.float32) for name, y in results.items()},
    )
    interpreted = Contender(
        "Interpreter",
        interpreter.invoke,
        lambda: {name: interpreter.get_tensor(index) for name, index in places.items()},
    )

    def is_right(outputs: dict[str, Any]) -> bool:
        return all(np.array_equal(outputs[name].flat, y.flat) for name, y in expected.items())

    return compare(label, [compiled], [interpreted], is_right, seconds=0.2)


def measure() -> list[Row]:
    tflite_ops.install()
    prices, features = (
        converter.convert(each.build(), check=False) for each in (black_scholes, log_mel)
    )
    cases = [
        partial(_compare, f"Black-Scholes, {count:,}", prices, black_scholes.example_inputs(count))
        for count in (65_536, 1 << 20)
    ]
    cases += [
        partial(
            _compare, f"log-mel, {seconds} s", features, log_mel.example_inputs(seconds=seconds)
        )
        for seconds in (1, 5, 30)
    ]
    return [time_at_most("`CompiledModel` against `Interpreter`", best_in_rounds(cases, 5), 1.1)]
