"""Networks, where the aim is to cost nothing beside the stock runtime on the builtin spelling."""

from __future__ import annotations

import math
import os
import statistics
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import tflite_ops
from tflite_ops import converter
from tflite_ops.bench import interpreters
from tflite_ops.bench.timing import Contender, Result, best_in_rounds, compare
from tflite_ops.models import minilm
from tflite_ops.runtime.runtimes import interpreter_module

from .rows import Row, each_at_least

_ROUNDS = 16
_TURN_SECONDS = 0.15


class _AfterOthersSleep(Contender):
    """The other interpreter's XNNPACK threads spin on for tens of milliseconds after its call."""

    def time(self, repeats: int) -> float:
        best, end = math.inf, time.perf_counter() + _TURN_SECONDS
        while time.perf_counter() < end:
            best = min(best, super().time(1))
        return best * repeats


def _stock_conversion(source: Any) -> bytes:
    function = source.get_concrete_function()
    return bytes(tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module()).convert())


def _compare(
    label: str, ours: bytes, stock: bytes, inputs: Mapping[str, Any], cores: list[int]
) -> Result:
    threads = len(cores)
    os.sched_setaffinity(0, cores)
    with_library = tflite_ops.Interpreter(model_content=ours, num_threads=threads)
    bare = interpreter_module("litert").Interpreter(model_content=stock, num_threads=threads)
    peer = interpreters.invoking("stock", bare, inputs)
    (expected,) = peer.result().values()

    def is_right(outputs: Any) -> bool:
        (got,) = outputs.values()
        return bool(np.abs(got - expected).max() <= 1e-3 * np.abs(expected).max())

    contender = interpreters.invoking("invoke", with_library, inputs)
    first, second = (_AfterOthersSleep(e.name, e.call, e.read) for e in (contender, peer))
    return compare(f"{label}, threads={threads}", [first], [second], is_right, seconds=0)


def measure() -> list[Row]:
    cores = sorted(os.sched_getaffinity(0))
    text = (
        "MiniLM",
        converter.convert(minilm.build("erf")),
        _stock_conversion(minilm.build("builtin")),
        minilm.example_inputs(),
    )
    keras.utils.set_random_seed(0)
    image = keras.Input((224, 224, 3), batch_size=1, name="image")
    # With random weights the probabilities are all equal, so compare the logits.
    network = keras.applications.MobileNetV3Small(
        input_tensor=image, weights=None, classifier_activation=None
    )
    pixels = np.random.default_rng(0).uniform(0, 255, image.shape).astype(np.float32)
    stock = tf.lite.TFLiteConverter.from_keras_model(network).convert()
    vision = ("MobileNetV3", converter.convert(network), stock, {"image": pixels})
    cases = [partial(_compare, *each, cores[-n:]) for each in (text, vision) for n in (1, 2)]
    # One lucky interpreter in many is 5% faster than the rest, whichever side it is on.
    results = best_in_rounds(cases, _ROUNDS, statistics.median)
    return [each_at_least("Network-heavy models, against the stock runtime", results, 0.97)]
