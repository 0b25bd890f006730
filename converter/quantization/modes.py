"""What each mode does."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, get_args

from ...inspection import node_name
from ...model_file import Model, to_bytes
from ..errors import ConversionError
from ..settings import Quantize
from .activations import quantize_activations
from .report import Progress, Report
from .weights import store_as_float16, store_as_int8

MAX_ERROR = 0.1
_ACTIVATION_TYPES = {"int8": "int8", "int16x8": "int16"}


def check_options(
    mode: object, calibration: Any, max_error: object = MAX_ERROR, keep_float: Iterable[str] = ()
) -> None:
    if isinstance(max_error, bool) or not isinstance(max_error, Real) or not float(max_error) > 0:
        raise ConversionError(f"max_error must be above 0, such as 0.1 for 10%, not {max_error!r}")
    if mode is None and keep_float:
        raise ConversionError("keep_float= is only for use with quantize=")
    if mode is not None and mode not in get_args(Quantize):
        raise ConversionError(f"quantize must be one of {get_args(Quantize)} or None, not {mode!r}")
    if mode in _ACTIVATION_TYPES and calibration is None:
        raise ConversionError(f"quantize={mode!r} needs typical inputs: pass calibration=")
    if mode not in _ACTIVATION_TYPES and calibration is not None:
        raise ConversionError("calibration= is only for quantize='int8' or quantize='int16x8'")


def quantize(
    model: Model,
    mode: Quantize,
    calibration: Any,
    runtimes: Sequence[str],
    *,
    integer_only: bool,
    examples: Any = None,
    max_error: float = MAX_ERROR,
    keep_float: Iterable[str] = (),
    progress: Progress = lambda *_: None,
) -> Report:
    report = Report(mode, max_error, {}, "", len(to_bytes(model)), 0, [])
    for each in model.operators():
        is_stored_narrow = each.name == "DEQUANTIZE" and each.inputs[0].is_constant
        if is_stored_narrow or any(t.quantization and t.is_constant for t in each.inputs):
            raise ConversionError("the model is already quantized; convert it without quantize=")
    if mode == "float16":
        store_as_float16(model)
        return report
    if mode in _ACTIVATION_TYPES:
        dtype = _ACTIVATION_TYPES[mode]
        quantize_activations(model, dtype, calibration, runtimes, integer_only=integer_only)
        if integer_only:
            _refuse_float_ops(model)
    # In the integer modes, this shrinks the weights of the layers that stayed float.
    store_as_int8(model)
    return report


def _refuse_float_ops(model: Model) -> None:
    floats = {
        each.name: node_name(each)
        for each in model.operators()
        if each.name not in ("QUANTIZE", "DEQUANTIZE", "SHAPE")
        and any(tensor.dtype == "float32" for tensor in each.tensors)
    }
    if floats:
        listed = ", ".join(f"{name} at {node!r}" for name, node in floats.items())
        raise ConversionError(
            f"these ops stay float, which the converter's supported_ops rule out: {listed}; add "
            "tf.lite.OpsSet.TFLITE_BUILTINS to them"
        )
