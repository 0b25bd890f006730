"""Each quantize mode on four models, beside the stock converter: error, size and time per call.

`python -m benchmarks.quantization [MODEL ...] [--mode MODE]` prints the table of
docs/quantization.md, and fails if a target is missed.
"""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

import tflite_ops
from tflite_ops import converter
from tflite_ops.bench import interpreters
from tflite_ops.bench.table import figure
from tflite_ops.bench.timing import Contender, best_times
from tflite_ops.converter.settings import Quantize
from tflite_ops.runtime.runtimes import interpreter_module

MODES: tuple[Quantize, ...] = get_args(Quantize)
Inputs = Mapping[str, NDArray[Any]]

_MOST_ERROR = 0.1
_MOST_SIZE = {"dynamic": 0.35, "float16": 0.55, "int8": 0.35, "int16x8": 0.35}
_MOST_MINILM_SECONDS = 180
_TIMING_SECONDS = 0.3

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
# fmt: off
_CALIBRATION_PHOTOGRAPHS = (
    "astronaut", "rocket", "retina", "brick", "hubble_deep_field", "coins", "grass",
    "immunohistochemistry",
)
# fmt: on
_UNSEEN_PHOTOGRAPHS = ("chelsea", "coffee", "stereo_motorcycle", "camera")


@dataclass(frozen=True)
class Subject:
    label: str
    source: Any
    calibration: Sequence[Inputs]
    unseen: Inputs
    timed: Inputs
    stock_source: Any = None
    """Another spelling, if the stock converter needs one."""


def _rows(batch: Inputs) -> list[Inputs]:
    count = len(next(iter(batch.values())))
    return [{name: x[index : index + 1] for name, x in batch.items()} for index in range(count)]


def _minilm() -> Subject:
    from tflite_ops.models import minilm

    calibration, unseen = minilm.example_inputs(_CALIBRATION_SENTENCES), minilm.example_inputs()
    return Subject("MiniLM", minilm.build(), [calibration], unseen, unseen, minilm.build("builtin"))


def _resnet() -> Subject:
    from tflite_ops.models import resnet18

    calibration = _rows(resnet18.example_inputs(_CALIBRATION_PHOTOGRAPHS, crops=2))
    unseen = resnet18.example_inputs(_UNSEEN_PHOTOGRAPHS)
    return Subject("ResNet-18", resnet18.build(), calibration, unseen, _rows(unseen)[0])


def _keywords() -> Subject:
    from tflite_ops.models import keyword_spotter

    calibration, unseen = (keyword_spotter.example_inputs(64, seed) for seed in (1, 2))
    source = keyword_spotter.build()
    return Subject("Keyword spotter", source, _rows(calibration), unseen, _rows(unseen)[0])


def _tabular() -> Subject:
    from tflite_ops.models import tabular

    calibration, unseen = (
        _rows(tabular.example_inputs(tabular.TRAINING_ROWS)),
        tabular.example_inputs(),
    )
    return Subject("Tabular", tabular.build(), calibration, unseen, unseen)


SUBJECTS: dict[str, Callable[[], Subject]] = {
    "minilm": _minilm,
    "resnet": _resnet,
    "keywords": _keywords,
    "tabular": _tabular,
}


def stock_converter(function: Any) -> Any:
    """For a tf.function with an input signature."""
    concrete, owner = function.get_concrete_function(), tf.Module()
    # Unless something owns the variables, the file gets no signature.
    owner.weights = list(concrete.variables)
    return tf.lite.TFLiteConverter.from_concrete_functions([concrete], owner)


def quantized_by_stock(function: Any, mode: Quantize, calibration: Sequence[Inputs]) -> bytes:
    stock = stock_converter(function)
    stock.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode == "float16":
        stock.target_spec.supported_types = [tf.float16]
    if mode.startswith("int"):
        stock.representative_dataset = lambda: iter(calibration)
    if mode == "int16x8":
        sets = tf.lite.OpsSet
        stock.target_spec.supported_ops = [
            sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8,
            sets.TFLITE_BUILTINS,
        ]
    return bytes(stock.convert())


class _InCpuTime(Contender):
    """A call has one thread, so this is its time less any waiting for a core."""

    def time(self, repeats: int) -> float:
        start = time.thread_time()
        super().time(repeats)
        return time.thread_time() - start


@dataclass(frozen=True)
class Figures:
    error: float
    """The root mean square of the error, over that of TensorFlow's float result."""
    size: float
    seconds: float
    call: Contender

    def cells(self) -> list[str]:
        error = f"{self.error:.2%}" if np.isfinite(self.error) else "not finite"
        return [error, f"{self.size:.0%}", figure(1e3 * self.seconds)]


def _measure(subject: Subject, modes: Sequence[Quantize], missed: list[str]) -> Iterator[list[str]]:
    (expected,) = subject.source(*subject.unseen.values()).values()
    start = time.perf_counter()
    plain = converter.convert(subject.source)
    float_seconds = time.perf_counter() - start

    def figures(content: bytes, interpreter_type: Any = tflite_ops.Interpreter) -> Figures:
        interpreter = interpreter_type(model_content=content, num_threads=1)
        (got,) = interpreter.get_signature_runner()(**subject.unseen).values()
        contender = _InCpuTime("invoke", interpreters.invoking("", interpreter, subject.timed).call)
        error = float(np.linalg.norm(got - expected) / np.linalg.norm(expected))
        seconds = best_times([contender], _TIMING_SECONDS)[contender]
        return Figures(error, len(content) / len(plain), seconds, contender)

    in_float = figures(plain)
    size = f"{figure(len(plain) / 1e6)} MB"
    yield [subject.label, "float", "", size, in_float.cells()[-1], f"{float_seconds:.0f}"]
    for mode in modes:
        calibration = subject.calibration if mode.startswith("int") else None
        start = time.perf_counter()
        # The float file has passed the check, and converting it again would only repeat that work.
        content = converter.convert(plain, quantize=mode, calibration=calibration, check=False)
        seconds = float_seconds + time.perf_counter() - start
        ours = figures(content)
        try:
            content = quantized_by_stock(
                subject.stock_source or subject.source, mode, subject.calibration
            )
            theirs = figures(content, interpreter_module("litert").Interpreter).cells()
        except RuntimeError:
            theirs = ["fails", "-", "-"]
        pairs = (f"{a} ({b})" for a, b in zip(ours.cells(), theirs, strict=True))
        yield ["", f"`{mode}`", *pairs, f"{seconds:.0f}"]
        targets = {"error": ours.error <= _MOST_ERROR, "size": ours.size <= _MOST_SIZE[mode]}
        if (subject.label, mode) == ("MiniLM", "int8"):
            targets["time to convert"] = seconds < _MOST_MINILM_SECONDS
            in_turns = best_times([ours.call, in_float.call], 5 * _TIMING_SECONDS)
            targets["time per call"] = in_turns[ours.call] < in_turns[in_float.call]
        missed += [f"{subject.label}, {mode}: {what}" for what, met in targets.items() if not met]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"of {', '.join(SUBJECTS)}")
    parser.add_argument("--mode", action="append", choices=MODES, help="(repeatable)")
    arguments = parser.parse_args()
    if unknown := {*arguments.models} - {*SUBJECTS}:
        parser.error(f"no model {', '.join(unknown)}; choose from {', '.join(SUBJECTS)}")
    missed: list[str] = []
    print("| Model | Mode | Error | Size | Call, ms | Converting, s |\n|---|---|---|---|---|---|")
    for name in arguments.models or SUBJECTS:
        for row in _measure(SUBJECTS[name](), arguments.mode or MODES, missed):
            print(f"| {' | '.join(row)} |", flush=True)
    if missed:
        sys.exit(f"Missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
