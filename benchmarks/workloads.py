"""Native ops as models use them against TensorFlow's kernels, and recurrent models against Flex.

Each is timed at a size that models use, and at ten times that.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tflite_ops import converter
from tflite_ops.bench.timing import Result, compare
from tflite_ops.models import detection_head, lstm_tagger
from tools.calls.call import Call

from .flex import Flex
from .native_ops import invoke, is_close, time_call, use_one_thread
from .rows import Row, each_at_least, for_reference

SCALES = (1, 10)
_random = np.random.default_rng(0)


class Case(NamedTuple):
    op: str
    note: str
    inputs: list[Any]
    attributes: dict[str, Any]


def _normal(*shape: int, dtype: str = "float32") -> Any:
    return _random.standard_normal(shape, np.float32).astype(dtype, copy=False)


def _corners(*shape: int) -> Any:
    starts = _random.uniform(0, 0.7, (*shape, 2))
    return np.float32(
        np.concatenate([starts, starts + _random.uniform(0.05, 0.3, starts.shape)], -1)
    )


def _computing(n: int) -> Iterator[Case]:
    boxes = n * detection_head.BOXES
    scores = detection_head.example_inputs(boxes=boxes)["predictions"][..., 4:].copy()
    for note, threshold in (("scores over 0.25", 0.25), ("every score", -np.inf)):
        inputs = [_corners(1, boxes, 1), scores, 100, 100, 0.45, threshold]
        yield Case("CombinedNonMaxSuppression", f"{boxes} x 80, {note}", inputs, {})
    for side, channels, count, size in ((50, 256, 30 * n, 14), (480, 3, 3 * n, 112)):
        inputs = [_normal(1, side, side, channels), _corners(count), [0] * count, [size, size]]
        yield Case("CropAndResize", f"{count} crops, {channels} channels", inputs, {})
    for op in ("MaxPool3D", "AvgPool3D"):
        for side, channels, size in ((28, 64, 2), (56, 3, 3)):
            window = {"ksize": [1, *[size] * 3, 1], "strides": [1, 2, 2, 2, 1], "padding": "SAME"}
            x = _normal(n, 8, side, side, channels)
            yield Case(op, f"{list(x.shape)}, window {size}", [x], window)
    for shape, axis in (((1024 * n, 192), 1), ((192, 1024 * n), 0), ((100_000 * n,), 0)):
        yield Case("Cumprod", f"{list(shape)}, axis {axis}", [1 + _normal(*shape) / 1e3, axis], {})
    yield Case("Size", f"{100_000 * n} elements", [_normal(100_000 * n)], {})


def _moving(n: int) -> Iterator[Case]:
    for side, channels, size, stride in ((224, 3, 16, 16), (112, 3, 3, 1), (28, 64, 3, 1)):
        x = _normal(n, side, side, channels)
        window = {"ksizes": [1, size, size, 1], "strides": [1, stride, stride, 1]}
        window |= {"rates": [1] * 4}
        note = f"{list(x.shape)}, window {size}"
        yield Case("ExtractImagePatches", note, [x], {**window, "padding": "SAME"})
    for x, axes in ((_normal(n, 56, 56, 96), [1, 2]), (_normal(4000 * n, 64), [1])):
        yield Case("Roll", f"{list(x.shape)}, axes {axes}", [x, [-3] * len(axes), axes], {})


def _formulas(n: int) -> Iterator[Case]:
    table, square = _normal(20_000 * n, 5, dtype="float64"), _normal(200 * n, 200, dtype="float64")
    column = {"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2}
    note = f"float64 {list(table.shape)}"
    yield Case("StridedSlice", note, [table, [0, 2], [0, 3], [1, 1]], column)
    for axes in ([0], [1], [0, 1]):
        yield Case("Sum", f"{note}, axes {axes}", [table, axes], {})
    note = f"float64 {list(square.shape)}"
    yield Case("Transpose", note, [square, [1, 0]], {})
    yield Case("MatMul", note, [square, square[:200]], {})


def time_kernel(case: Case, *, with_copy: bool = False) -> Result:
    call = Call.of(case.op, [tf.constant(each).numpy() for each in case.inputs], case.attributes)
    label, elements = f"{case.op}, {case.note}", case.inputs[0].size
    return time_call(call, label, with_copy=with_copy, elements=elements)


def _recurrent_models() -> Iterator[tuple[str, Any]]:
    x = keras.Input((None, 32), name="x")
    for layer in (keras.layers.LSTM, keras.layers.GRU, keras.layers.SimpleRNN):
        yield f"{layer.__name__}(64)", keras.Model(x, layer(64, return_sequences=True)(x))
    yield "tagger", lstm_tagger.build()


def time_recurrent(flex: Flex, name: str, model: Any) -> Iterator[Result]:
    ours = converter.convert(model)
    stock = tf.lite.TFLiteConverter.from_keras_model(model)
    stock.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    stock._experimental_lower_tensor_list_ops = False
    stock_file = stock.convert()
    reference = tf.function(model, reduce_retracing=True)
    for steps in (100 * scale for scale in SCALES):
        inputs: Mapping[str, Any] = {"x": _normal(8, steps, 32)}
        if name == "tagger":
            inputs = lstm_tagger.example_inputs(8, length=steps)
        yield compare(
            f"{name}, batch 8, {steps} steps",
            [invoke("invoke", ours, inputs), invoke("SELECT_TF_OPS file", stock_file, inputs)],
            [flex.contender(stock_file, inputs)],
            partial(is_close, reference(*inputs.values())),
            elements=steps,
            seconds=0.3,
        )


def measure() -> list[Row]:
    use_one_thread()
    computing = [time_kernel(case) for n in SCALES for case in _computing(n)]
    moving = [time_kernel(case, with_copy=True) for n in SCALES for case in _moving(n)]
    formulas = [time_kernel(case) for n in SCALES for case in _formulas(n)]
    with Flex() as flex:
        recurrent = [each for model in _recurrent_models() for each in time_recurrent(flex, *model)]
    of_target = {
        each.label: max((each.speedup or 0) / 2, (each.copy or 0) / each.seconds / 0.9)
        for each in moving
    }
    return [
        each_at_least("detection, pooling and scans against TensorFlow", computing, 2.0),
        each_at_least(
            "patches and Roll, over 2x TensorFlow or 0.9 of a copy", moving, 1.0, of_target
        ),
        each_at_least("recurrent models against Flex", recurrent, 2.0),
        for_reference("float64 slices, sums and products against TensorFlow", formulas),
    ]
