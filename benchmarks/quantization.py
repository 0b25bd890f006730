"""The error of each quantize mode against float, beside the stock converter's.

The stock converter gets the same model with the nearest builtin activation, and the same
calibration. Prints the table of docs/quantization.md: `python -m benchmarks.quantization`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

import tflite_ops
from tflite_ops import converter
from tflite_ops.converter.settings import Quantize
from tflite_ops.models import small_cnn
from tflite_ops.runtimes import interpreter_module

MODES: tuple[Quantize, ...] = get_args(Quantize)
Inputs = Mapping[str, NDArray[Any]]

_CALIBRATION_SENTENCES = (
    "The committee will publish its findings early next spring.",
    "Where did you put the spare keys?",
    "Two dogs are chasing a ball across a muddy field.",
    "Preheat the oven, then whisk the eggs with sugar until they turn pale.",
    "Thanks!",
    "Shares fell sharply after the company warned that its profits would miss forecasts.",
    "A prime number has exactly two divisors.",
    "I'd like to book a table for four at seven, if that's possible.",
    "The volcano last erupted in 1783, covering the valley in ash.",
    "My laptop won't connect to the printer since the update.",
    "He whispered something, and she laughed.",
    "Vaccines train the immune system to recognise a pathogen.",
    "Turn left at the bridge and follow the river for two miles.",
    "The home side scored twice in the last five minutes to win the cup.",
    "Is it going to snow tomorrow?",
    "This novel follows three generations of a family through war, exile and return.",
)


@dataclass(frozen=True)
class Comparison:
    name: str
    ours: Any
    stock: Any
    calibration: Sequence[Inputs]
    inputs: Inputs

    @cached_property
    def _our_float_file(self) -> bytes:
        return converter.convert(self.ours)

    def our_error(self, mode: Quantize) -> float:
        calibration = self.calibration if mode.startswith("int") else None
        content = converter.convert(self._our_float_file, quantize=mode, calibration=calibration)
        return self._error(self.ours, tflite_ops.Interpreter(model_content=content))

    def stock_error(self, mode: Quantize) -> float:
        content = _quantized_by_stock(self.stock, mode, lambda: iter(self.calibration))
        return self._error(self.stock, interpreter_module().Interpreter(model_content=content))

    def _error(self, source: Any, interpreter: Any) -> float:
        """The root mean square of the error, over that of TensorFlow's float result."""
        (expected,) = source(*self.inputs.values()).values()
        (got,) = interpreter.get_signature_runner()(**self.inputs).values()
        return float(np.linalg.norm(got - expected) / np.linalg.norm(expected))


def stock_converter(function: Any) -> Any:
    """For a tf.function with an input signature."""
    concrete, owner = function.get_concrete_function(), tf.Module()
    # Unless something owns the variables, the file gets no signature.
    owner.weights = list(concrete.variables)
    return tf.lite.TFLiteConverter.from_concrete_functions([concrete], owner)


def _quantized_by_stock(function: Any, mode: Quantize, calibration: Callable[[], Any]) -> bytes:
    stock = stock_converter(function)
    stock.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode == "float16":
        stock.target_spec.supported_types = [tf.float16]
    if mode.startswith("int"):
        stock.representative_dataset = calibration
    if mode == "int16x8":
        sets = tf.lite.OpsSet
        stock.target_spec.supported_ops = [
            sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8,
            sets.TFLITE_BUILTINS,
        ]
    return bytes(stock.convert())


def _cnn_function(activation: str) -> Any:
    model = small_cnn.build(activation)
    spec = tf.TensorSpec([None, *small_cnn.IMAGE_SHAPE], name="image")
    return tf.function(lambda image: model(image), [spec], autograph=False)


def cnn(activation: str, builtin: str) -> Comparison:
    return Comparison(
        f"small CNN, {activation} (stock: {builtin})",
        _cnn_function(activation),
        _cnn_function(builtin),
        [small_cnn.example_inputs(256, seed=1)],
        small_cnn.example_inputs(256, seed=2),
    )


def sentence_encoder() -> Comparison:
    from tflite_ops.models import minilm

    return Comparison(
        "MiniLM, GELU spelled with erf (stock: GELU)",
        minilm.build("erf"),
        minilm.build("builtin"),
        [minilm.example_inputs(_CALIBRATION_SENTENCES)],
        minilm.example_inputs(),
    )


def _cell(comparison: Comparison, mode: Quantize) -> str:
    ours = f"{comparison.our_error(mode):.2%}"
    try:
        return f"{ours} ({comparison.stock_error(mode):.2%})"
    except RuntimeError:
        return f"{ours} (fails)"


def main() -> None:
    comparisons = (cnn("erf", "tanh"), cnn("softplus", "relu"), sentence_encoder())
    rows = [[each.name, *(_cell(each, mode) for mode in MODES)] for each in comparisons]
    for row in (["model", *(f"`{mode}`" for mode in MODES)], ["---"] * (len(MODES) + 1), *rows):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
