"""CTC beam search, convolutions in float64, and a network in mixed precision, on one thread.

python -m benchmarks.layers
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from tflite_ops import converter
from tflite_ops.bench import machine
from tflite_ops.bench.timing import Result, compare
from tools.calls.drawing import timed_calls

from .native_ops import LARGE, SMALL, invoke, ops_named, ratios_of, time_call, use_one_thread
from .rows import Row, each_at_least, mean_at_least, time_at_most


def _beam_searches() -> Iterator[Result]:
    (op,) = ops_named(["CTCBeamSearchDecoder"])
    for size in (SMALL, LARGE):
        yield from ratios_of(op, size)


def _in_float64() -> Iterator[Result]:
    for op in ops_named(["convolutions", "MaxPool", "AvgPool"]):
        for number, call in enumerate(timed_calls(op, LARGE // 4), 1):
            label = f"{op.custom_name} #{number}"
            yield time_call(call.with_types({"T": "float64"}), label, seconds=0.05)


def _mobile_net(policy: str) -> Any:
    """Its random weights are scaled to keep the features from dying out."""
    keras.config.set_dtype_policy(policy)
    try:
        keras.utils.set_random_seed(0)
        body = keras.applications.MobileNetV2((128, 128, 3), 0.5, include_top=False, weights=None)
    finally:
        keras.config.set_dtype_policy("float32")
    for kernel in (each for each in body.weights if each.name == "kernel"):
        terms = np.prod(kernel.shape[: 2 if "depthwise" in kernel.path else 3])
        kernel.assign(keras.random.normal(kernel.shape, 0, terms**-0.5))
    x = keras.Input((128, 128, 3), 1, name="x")
    return keras.Model(x, {"y": keras.layers.GlobalAveragePooling2D()(body(x))})


def _mixed_networks() -> Iterator[Result]:
    """Each passes `convert`'s check against TensorFlow in its own policy."""
    inputs = {"x": np.random.default_rng(0).uniform(-1, 1, (1, 128, 128, 3)).astype(np.float32)}

    def converted(policy: str) -> Any:
        return invoke(policy, converter.convert(_mobile_net(policy), examples=[inputs]), inputs)

    plain = converted("float32")
    expected = plain.result()["y"]
    for policy in ("mixed_float16", "mixed_bfloat16"):
        yield compare(
            f"MobileNetV2, {policy}",
            [converted(policy)],
            [plain],
            lambda got: bool(np.abs(got["y"] - expected).max() < 0.01 * np.abs(expected).max()),
        )


def measure() -> list[Row]:
    use_one_thread()
    return [
        each_at_least("CTC beam search against TensorFlow", [*_beam_searches()], 2),
        mean_at_least("Convolutions and pools in float64 against TensorFlow", [*_in_float64()], 1),
        time_at_most("A network in mixed precision against float32", [*_mixed_networks()], 1.05),
    ]


def main() -> None:
    machine.confine(1)
    for row in measure():
        print(f"{row.title}\n  {row.measured}")
        for each in row.results:
            print(f"  {each.label:44}{each.speedup:8.2f}x{each.seconds * 1e6:9.1f} µs")


if __name__ == "__main__":
    main()
