"""Stand-ins for a builtin on a type, or of a rank, that a runtime has no kernel for."""

from __future__ import annotations

from collections.abc import Sequence

from ...arrays.promotion import numpy_dtype
from ...inspection import stock
from ...language import builder as b
from ...language.builder import Term
from ...model_file import Operator, Tensor, operator, schema
from ...model_file.terms import term_of
from ..lowering.writer import write
from ..uses import Use
from .native_stand_ins import as_native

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
# On integers, these give the same bits whether or not the type has a sign.
_SIGNLESS = {"ADD", "SUB", "MUL", "SUM", "CUMSUM", "REDUCE_PROD", "EQUAL", "NOT_EQUAL"}
# Types that hold every value.
_WIDER = {
    "float16": ["float32"], "bfloat16": ["float32"], "uint32": ["int64"],
    **{name: ["int32", "float32"] for name in ("bool", "int8", "uint8", "int16", "uint16")},
}
# fmt: on
# Past this rank, 2.14 transposes no type.
_MOST_TRANSPOSED = 6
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
        return _as_ours(old, use)
    if data.quantization:
        return _in_float(old)
    if old.name == "SPLIT" and data.dtype == "int64":
        return _split_by_sizes(old)
    if old.name == "TRANSPOSE" and len(data.shape or ()) > _MOST_TRANSPOSED:
        return as_native(old)
    carriers = [("CAST", dtype) for dtype in _WIDER.get(data.dtype, ())]
    wraps_alike = old.name in _SIGNLESS and data.dtype == "uint64"
    if wraps_alike or (old.name in MOVE_DATA and data.dtype in _SAME_BITS):
        carriers.insert(0, ("BITCAST", _SAME_BITS[data.dtype]))
    for conversion, carrier in carriers:
        if old.name != "CAST" and stock.all_take(runtimes, old.name, carrier):
            return _carried(old, data.dtype, carrier, conversion)
    return _as_ours(old, use) if use else as_native(old)


def _as_ours(old: Operator, use: Use) -> list[Operator]:
    return [operator(use.op.custom_name, old.inputs, old.outputs, use.all_attributes)]


def for_higher_rank(old: Operator, runtimes: Sequence[str]) -> list[Operator] | None:
    """Our ops take any rank."""
    is_slice = old.name in stock.SLICES and not old.inputs[0].quantization
    return as_native(old) if is_slice else for_other_types(old, runtimes)


def _with_activation_apart(old: Operator) -> list[Operator]:
    (output,), operands = old.outputs, list(map(term_of, old.inputs))
    options = {"table": old.options, "version": old.version, "fusedActivationFunction": 0}
    linear = b.op(old.name, operands, output.shape, output.dtype, **options)
    activation = _ACTIVATIONS[old.options.fusedActivationFunction]
    return write(b.elementwise(activation, linear), old.outputs)


def _split_by_sizes(old: Operator) -> list[Operator] | None:
    axis, x = map(term_of, old.inputs)
    size = x.shape[axis.value.item()] if x.known_shape and axis.value is not None else -1
    if size < 0:
        return None
    count, kinds = len(old.outputs), [(each.dtype, each.shape) for each in old.outputs]
    pieces = b.ops("SPLIT_V", [x, b.vector([size // count] * count), axis], kinds, numSplits=count)
    return write(pieces, old.outputs)


def _same_op(old: Operator, inputs: Sequence[Term], types: Sequence[str]) -> list[Term]:
    """At its first version, since the type was what raised that."""
    kinds = [(dtype, each.shape) for dtype, each in zip(types, old.outputs, strict=True)]
    return b.ops(old.name, inputs, kinds, table=old.options)


def _carried(old: Operator, dtype: str, carrier: str, conversion: str) -> list[Operator]:
    def converted(x: Term, to: str) -> Term:
        if x.value is None:
            return b.op(conversion, [x], x.known_shape, to)
        return b.constant(x.value if conversion == "CAST" else x.value.view(numpy_dtype(to)), to)

    inputs = [converted(x, carrier) if x.dtype == dtype else x for x in map(term_of, old.inputs)]
    results = _same_op(old, inputs, [carrier if y.dtype == dtype else y.dtype for y in old.outputs])
    pairs = zip(results, old.outputs, strict=True)
    return write([converted(x, dtype) if y.dtype == dtype else x for x, y in pairs], old.outputs)


def _in_float(old: Operator) -> list[Operator]:
    results = [real(x) if x.quantization else x for x in map(term_of, old.inputs)]
    if old.name != "QUANTIZE":
        types = ["float32" if y.quantization else y.dtype for y in old.outputs]
        results = _same_op(old, results, types)
    stored = [
        b.op("QUANTIZE", [x], y.shape, y.dtype) if y.quantization else x
        for x, y in zip(results, old.outputs, strict=True)
    ]
    return write(stored, old.outputs)


def real(stored: Term) -> Term:
    """A quantized tensor's values."""
    has_channels = stored.quantization and len(stored.quantization.scale) > 1
    version = 5 if has_channels else {"uint8": 1, "int8": 2}.get(stored.dtype, 3)
    return b.op("DEQUANTIZE", [stored], stored.known_shape, "float32", version=version)


def dequantize(stored: Tensor, result: Tensor) -> Operator:
    (only,) = write(real(term_of(stored)), [result])
    return only
