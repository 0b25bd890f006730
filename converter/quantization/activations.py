"""Integer activations, through the stock quantizer.

It gets a graph of only the operators that should become integer, in which a builtin stands in for
each unary op of ours. Everything else keeps its place, and sees that graph's float ends.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ... import model_file
from ...inspection import stock
from ...model_file import (
    ABSENT,
    Model,
    Operator,
    Subgraph,
    Tensor,
    builtin_options,
    operator,
    schema,
)
from ..errors import ConversionError
from ..ordering import dependencies_first
from ..uses import Use
from .calibration import Range, calibrate
from .unfit import coarse_tensors, mixed_tensors, unfit_tensors

# It may have any scale on either side, and its alpha can carry a number through the quantizer.
_STAND_IN = "LEAKY_RELU"
_FIRST_MARK = 2**20
_DEPTH_BELOW_CALLER = 5
_WEIGHTED = ("FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
# Their kernels fill with a stored 0, which is the real 0 only if the zero point is 0.
_IGNORE_ZERO_POINT = ("MATRIX_DIAG", "SCATTER_ND")


def quantize_activations(
    model: Model, dtype: str, calibration: Any, runtimes: Sequence[str], *, integer_only: bool
) -> None:
    subgraphs = list(dict.fromkeys(each.subgraph for each in model.signatures.values()))
    watched = {
        tensor
        for subgraph in subgraphs
        for tensor in subgraph.tensors
        if tensor.dtype == "float32" and not tensor.is_constant and not tensor.stored.isVariable
    }
    ranges = calibrate(model, watched, calibration)
    levels = 2 ** np.iinfo(dtype).bits
    for subgraph in subgraphs:
        coarse = coarse_tensors(subgraph, ranges, levels)
        unfit = unfit_tensors(subgraph, ranges, levels, coarse)
        mixed = mixed_tensors(subgraph, ranges, levels)
        _warn_of(unfit, mixed if integer_only else ())
        floats = {*unfit} if integer_only else {*unfit, *coarse, *mixed}
        fit = {tensor: seen for tensor, seen in ranges.items() if tensor not in floats}
        chosen = [
            each for each in subgraph.operators if _can_be_integer(each, fit, dtype, runtimes)
        ]
        _quantize(subgraph, chosen, fit, dtype, runtimes)


def _warn_of(unfit: Mapping[Tensor, str | None], mixed: Sequence[Tensor]) -> None:
    problems = [
        (t, f"stays float32: in calibration, {reason}") for t, reason in unfit.items() if reason
    ]
    lost = "has one scale for parts of very different sizes, and loses the small ones; to keep it"
    problems += [(t, f"{lost} float, allow tf.lite.OpsSet.TFLITE_BUILTINS") for t in mixed]
    for tensor, problem in problems:
        warnings.warn(f"the tensor {tensor.name!r} {problem}", stacklevel=_DEPTH_BELOW_CALLER)


def _has_stock_kernel(old: Operator, dtype: str, runtimes: Sequence[str]) -> bool:
    support = stock.table().get((stock.NEWEST, old.name))
    was_measured = not old.is_custom and support is not None and support.types is not None
    return was_measured and stock.all_take(runtimes, old.name, f"q{dtype}")


def _table_use(old: Operator, dtype: str, runtimes: Sequence[str]) -> Use | None:
    """The use of our op that runs this one from a table, unless a stock kernel will."""
    is_unary = [each.dtype for each in old.tensors] == ["float32", "float32"]
    # The stock quantizer leaves it float, although the runtimes have the kernel.
    is_passed_over = old.name == "ELU"
    if not is_unary or (_has_stock_kernel(old, dtype, runtimes) and not is_passed_over):
        return None
    return Use.of(old)


def _can_be_integer(
    old: Operator, ranges: Mapping[Tensor, Range], dtype: str, runtimes: Sequence[str]
) -> bool:
    def is_fit(tensor: Tensor) -> bool:
        if tensor.shape is None or tensor.stored.sparsity is not None:
            return False
        if tensor.dtype != "float32":
            return tensor.dtype in ("int32", "int64", "bool")
        return bool(np.isfinite(tensor.array()).all()) if tensor.is_constant else tensor in ranges

    data = stock.data_input(old)
    if not (data and data.dtype == "float32" and old.outputs and all(map(is_fit, old.tensors))):
        return False
    if _is_mishandled(old, dtype):
        return False
    has_kernel = _has_stock_kernel(old, dtype, runtimes) and old.name not in ("CAST", "QUANTIZE")
    return has_kernel or bool(_table_use(old, dtype, runtimes))


def _is_mishandled(old: Operator, dtype: str) -> bool:
    """Whether the stock quantizer or kernel would refuse it, or get it wrong."""
    if old.name == "PRELU":
        x, alpha = (len(each.shape or ()) for each in old.inputs)
        return alpha != x - 1
    if old.name == "PADV2":
        return dtype == "int16"  # The quantizer leaves the padding value float.
    return old.name in _IGNORE_ZERO_POINT or (
        old.name in _WEIGHTED and not old.inputs[1].is_constant
    )


def _quantize(
    subgraph: Subgraph,
    chosen: Sequence[Operator],
    ranges: Mapping[Tensor, Range],
    dtype: str,
    runtimes: Sequence[str],
) -> None:
    from .. import internals  # It imports TensorFlow, which the other modes can do without.

    is_chosen = set(chosen)
    others = [each for each in subgraph.operators if each not in is_chosen]
    made = dict.fromkeys(tensor for each in chosen for tensor in each.outputs)
    read = dict.fromkeys(tensor for each in chosen for tensor in each.inputs)
    wanted = {*subgraph.outputs, *(tensor for each in others for tensor in each.inputs)}
    inputs = [t for t in read if t not in made and not t.is_constant and t is not ABSENT]
    outputs = [tensor for tensor in made if tensor in wanted]
    if not outputs:
        return
    uses = {each: use for each in chosen if (use := _table_use(each, dtype, runtimes))}
    marks = {each: _FIRST_MARK + index for index, each in enumerate(uses)}
    part = _calibrated(Subgraph(inputs, outputs, list(chosen)), marks, ranges)
    try:
        content = internals.quantize_calibrated(model_file.to_bytes(Model([part])), dtype)
    except (internals.ConverterError, RuntimeError, ValueError) as error:
        raise ConversionError(f"TensorFlow's quantizer failed: {error}") from error
    (quantized,) = model_file.load(content).subgraphs
    use_of_mark = {marks[each]: use for each, use in uses.items()}

    def restored(new: Operator) -> list[Operator] | None:
        use = use_of_mark.get(getattr(new.options, "alpha", 0)) if new.name == _STAND_IN else None
        if use is None:
            return None
        return [operator(use.op.custom_name, new.inputs, new.outputs, use.all_attributes)]

    quantized.rewrite(restored)
    _splice(subgraph, others, quantized, inputs, outputs)


def _calibrated(
    part: Subgraph, marks: Mapping[Operator, int], ranges: Mapping[Tensor, Range]
) -> Subgraph:
    """A copy with stand-ins, whose tensors carry their ranges and have distinct names."""
    copies = {ABSENT: ABSENT}
    names = set()
    for index, tensor in enumerate(part.tensors):
        name = f"{tensor.name}#{index}" if tensor.name in names or not tensor.name else tensor.name
        names.add(name)
        # A new view gets a buffer of its own. The quantizer overwrites buffers, even shared ones.
        copies[tensor] = tensor.like(name, data=tensor.data and memoryview(tensor.data))
        if tensor in ranges:
            seen = ranges[tensor]
            # A tensor that was always zero would get a scale of zero, which kernels refuse.
            high = seen.high if seen.low or seen.high else 1
            stored = schema.QuantizationParametersT(min=[seen.low], max=[high])
            copies[tensor].stored = schema.TensorT(quantization=stored)

    def copied(old: Operator) -> Operator:
        inputs, outputs = ([copies[t] for t in ends] for ends in (old.inputs, old.outputs))
        if old in marks:
            return operator(_STAND_IN, inputs, outputs, schema.LeakyReluOptionsT(marks[old]))
        # A runtime takes missing options for the defaults, but the stock quantizer fails.
        options = old.options or builtin_options(old.name)
        return operator(old.name, inputs, outputs, options, version=old.version)

    inputs, outputs = ([copies[t] for t in ends] for ends in (part.inputs, part.outputs))
    return Subgraph(inputs, outputs, [copied(each) for each in part.operators])


def _splice(
    subgraph: Subgraph,
    others: Sequence[Operator],
    quantized: Subgraph,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
) -> None:
    originals = dict(zip(quantized.inputs, inputs, strict=True))
    computed = quantized.producers()
    for end, original in zip(quantized.outputs, outputs, strict=True):
        if end in computed and end not in originals:
            originals[end] = original
        else:
            # The quantizer folded it, or found it equal to another tensor.
            quantized.operators.append(operator("CAST", [end], [original]))
    quantized.redirect(originals)
    for each in quantized.operators:
        each.outputs = [originals.get(tensor, tensor) for tensor in each.outputs]
    subgraph.operators = [*others, *quantized.operators]
    producers = subgraph.producers()
    for each in others:
        source = producers.get(each.inputs[0]) if each.name == "SHAPE" else None
        if source and source.name == "DEQUANTIZE":
            each.inputs = source.inputs[:1]
    subgraph.operators = dependencies_first(
        subgraph.operators, lambda each: [producers[t] for t in each.inputs if t in producers]
    )
    subgraph.drop_unused()
