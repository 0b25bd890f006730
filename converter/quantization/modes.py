"""What each mode does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, get_args

from ...model_file import Model
from ..errors import ConversionError
from ..settings import Quantize
from .activations import quantize_activations
from .weights import store_as_float16, store_as_int8

_ACTIVATION_TYPES = {"int8": "int8", "int16x8": "int16"}


def check_options(mode: object, calibration: Any) -> None:
    if mode is not None and mode not in get_args(Quantize):
        raise ConversionError(f"quantize must be one of {get_args(Quantize)} or None, not {mode!r}")
    if mode in _ACTIVATION_TYPES and calibration is None:
        raise ConversionError(f"quantize={mode!r} needs typical inputs: pass calibration=")
    if mode not in _ACTIVATION_TYPES and calibration is not None:
        raise ConversionError("calibration= is only for quantize='int8' or quantize='int16x8'")


def quantize(model: Model, mode: Quantize, calibration: Any, runtimes: Sequence[str]) -> None:
    for each in model.operators():
        is_stored_narrow = each.name == "DEQUANTIZE" and each.inputs[0].is_constant
        if is_stored_narrow or any(t.quantization and t.is_constant for t in each.inputs):
            raise ConversionError("the model is already quantized; convert it without quantize=")
    if mode == "float16":
        store_as_float16(model)
        return
    if mode in _ACTIVATION_TYPES:
        quantize_activations(model, _ACTIVATION_TYPES[mode], calibration, runtimes)
    # In the integer modes, this shrinks the weights of the layers that stayed float.
    store_as_int8(model)
