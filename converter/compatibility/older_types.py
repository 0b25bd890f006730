"""Stand-ins for a builtin on a type, or of a rank, that a runtime has no kernel for."""

from __future__ import annotations

import copy
from collections.abc import Sequence

from ...arrays.promotion import numpy_dtype
from ...inspection import stock
from ...model_file import Operator, Tensor, constant, operator, schema
from ..uses import Use

# fmt: off
MOVE_DATA = {
    "BATCH_TO_SPACE_ND", "BROADCAST_TO", "CONCATENATION", "DEPTH_TO_SPACE", "DYNAMIC_UPDATE_SLICE",
    "EXPAND_DIMS", "FILL", "GATHER", "GATHER_ND", "MIRROR_PAD", "PACK", "PAD", "PADV2", "RESHAPE",
    "RESIZE_NEAREST_NEIGHBOR", "REVERSE_V2", "SELECT", "SELECT_V2", "SLICE", "SPACE_TO_BATCH_ND",
    "SPACE_TO_DEPTH", "SPLIT", "SPLIT_V", "SQUEEZE", "STRIDED_SLICE", "TILE", "TRANSPOSE", "UNPACK",
    "ZEROS_LIKE",
}
# A type with the same width, for ops that only move data.
_SAME_BITS = {
    "float16": "int16", "bfloat16": "int16", "uint16": "int16", "uint32": "int32",
    "float64": "int64", "complex64": "int64", "uint64": "int64",
}
# Types that hold every value.
_WIDER = {
    "float16": ["float32"], "bfloat16": ["float32"], "uint32": ["int64"],
    **{name: ["int32", "float32"] for name in ("bool", "int8", "uint8", "int16", "uint16")},
}
# fmt: on
# Past this rank, 2.14 transposes no type.
_MOST_TRANSPOSED = 6
_MASKS = {
    "begin_mask": "beginMask",
    "end_mask": "endMask",
    "ellipsis_mask": "ellipsisMask",
    "new_axis_mask": "newAxisMask",
    "shrink_axis_mask": "shrinkAxisMask",
}
_ACTIVATIONS = {
    getattr(schema.ActivationFunctionType, name): name
    for name in ("RELU", "RELU_N1_TO_1", "RELU6", "TANH")
}


def for_other_types(old: Operator, runtimes: Sequence[str]) -> list[Operator] | None:
    data = stock.data_input(old)
    if data is None or not all((runtime, old.name) in stock.table() for runtime in runtimes):
        return None
    if getattr(old.options, "fusedActivationFunction", 0) in _ACTIVATIONS and not data.quantization:
        return _with_activation_apart(old)
    use = Use.of(old)
    is_unary = len(old.inputs) == 1
    if use and old.name not in MOVE_DATA and (is_unary or not data.quantization):
        return [operator(use.op.custom_name, old.inputs, old.outputs, use.all_attributes)]
    if data.quantization:
        return _in_float(old)
    if old.name == "SPLIT" and data.dtype == "int64":
        return _split_by_sizes(old)
    if old.name == "TRANSPOSE" and len(data.shape or ()) > _MOST_TRANSPOSED:
        return None
    carriers = [("CAST", dtype) for dtype in _WIDER.get(data.dtype, ())]
    if old.name in MOVE_DATA and data.dtype in _SAME_BITS:
        carriers.insert(0, ("BITCAST", _SAME_BITS[data.dtype]))
    for conversion, carrier in carriers:
        if old.name != "CAST" and stock.all_take(runtimes, old.name, carrier):
            return _carried(old, data.dtype, carrier, conversion)
    return None


def for_higher_rank(old: Operator, runtimes: Sequence[str]) -> list[Operator] | None:
    """Our ops take any rank."""
    if old.name not in stock.SLICES or old.inputs[0].quantization:
        return for_other_types(old, runtimes)
    if getattr(old.options, "offset", False):
        return None
    masks = {
        name: getattr(old.options, field)
        for name, field in _MASKS.items()
        if hasattr(old.options, field)
    }
    return [operator(stock.SLICES[old.name], old.inputs, old.outputs, masks)]


def _with_activation_apart(old: Operator) -> list[Operator]:
    options = copy.copy(old.options)
    activation, options.fusedActivationFunction = options.fusedActivationFunction, 0
    (output,) = old.outputs
    linear = output.like(f"{output.name}/linear")
    return [
        operator(old.name, old.inputs, [linear], options, version=old.version),
        operator(_ACTIVATIONS[activation], [linear], [output]),
    ]


def _split_by_sizes(old: Operator) -> list[Operator] | None:
    axis, x = old.inputs
    size = x.shape[axis.array().item()] if x.shape and axis.is_constant else -1
    if size < 0:
        return None
    count = len(old.outputs)
    sizes = constant([size // count] * count, "int32", f"{x.name}/sizes")
    return [operator("SPLIT_V", [x, sizes, axis], old.outputs, schema.SplitVOptionsT(count))]


def _same_op(old: Operator, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Operator:
    """The type was what raised its version."""
    version = stock.table()[stock.NEWEST, old.name].versions[0]
    return operator(old.name, inputs, outputs, old.options, version=version)


def _carried(old: Operator, dtype: str, carrier: str, conversion: str) -> list[Operator]:
    before, after = [], []

    def carried(tensor: Tensor, *, is_input: bool) -> Tensor:
        if tensor.dtype != dtype:
            return tensor
        name = f"{tensor.name}/{carrier}"
        if tensor.is_constant:
            array = tensor.array()
            is_cast = conversion == "CAST"
            return constant(array if is_cast else array.view(numpy_dtype(carrier)), carrier, name)
        new = tensor.like(name, dtype=carrier)
        if is_input:
            before.append(operator(conversion, [tensor], [new]))
        else:
            after.append(operator(conversion, [new], [tensor]))
        return new

    inputs = [carried(each, is_input=True) for each in old.inputs]
    outputs = [carried(each, is_input=False) for each in old.outputs]
    return [*before, _same_op(old, inputs, outputs), *after]


def _in_float(old: Operator) -> list[Operator]:
    real = {t: t.like(f"{t.name}/real", dtype="float32") for t in old.tensors if t.quantization}
    inputs, outputs = ([real.get(t, t) for t in ends] for ends in (old.inputs, old.outputs))
    before = [dequantize(t, real[t]) for t in dict.fromkeys(old.inputs) if t in real]
    if old.name == "QUANTIZE":
        return [*before, operator("QUANTIZE", inputs, old.outputs)]
    after = [operator("QUANTIZE", [real[t]], [t]) for t in old.outputs if t in real]
    return [*before, _same_op(old, inputs, outputs), *after]


def dequantize(stored: Tensor, real: Tensor) -> Operator:
    version = 5 if stored.has_channel_scales else {"uint8": 1, "int8": 2}.get(stored.dtype, 3)
    return operator("DEQUANTIZE", [stored], [real], version=version)
