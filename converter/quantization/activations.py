"""Integer activations, through the stock quantizer.

It gets a graph of only the operators that should become integer, in which a builtin stands in for
each unary op of ours. Everything else keeps its place, and sees that graph's float ends.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ... import model_file
from ...inspection import stock
from ...model_file import (
    ABSENT,
    Model,
    Operator,
    Quantization,
    Subgraph,
    Tensor,
    builtin_options,
    constant,
    operator,
    schema,
)
from ..compatibility.older_types import dequantize
from ..errors import ConversionError
from ..ordering import dependencies_first
from ..uses import Use
from .calibration import Range, Ranges
from .weights import is_dense_float, peaks
from .widths import Plan

# It may have any scale on either side, and its alpha can carry a number through the quantizer.
_STAND_IN = "LEAKY_RELU"
_FIRST_MARK = 2**20
WEIGHTED = ("FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
# Their kernels fill with a stored 0, which is the real 0 only if the zero point is 0.
_IGNORE_ZERO_POINT = ("MATRIX_DIAG", "SCATTER_ND")


def multiply_for_divide(subgraph: Subgraph) -> None:
    """DIV has no integer kernel on every runtime, and the last bit no longer matters."""

    def multiplied(old: Operator) -> list[Operator] | None:
        if old.name != "DIV" or not is_dense_float(divisor := old.inputs[1]):
            return None
        with np.errstate(all="ignore"):
            factor = constant(1 / divisor.array(), name=divisor.name)
        options = schema.MulOptionsT(getattr(old.options, "fusedActivationFunction", 0))
        new = operator("MUL", [old.inputs[0], factor], old.outputs, options)
        return [new] if np.isfinite(factor.array()).all() else None

    subgraph.rewrite(multiplied)


def integer_operators(
    subgraph: Subgraph, ranges: Ranges, plan: Plan, dtype: str, runtimes: Sequence[str]
) -> list[Operator]:
    return [
        each
        for each in subgraph.operators
        if each not in plan
        and not any(tensor in plan for tensor in each.tensors)
        and _can_be_integer(each, ranges, dtype, runtimes)
    ]


def without_islands(
    subgraph: Subgraph, integer: Sequence[Operator], ranges: Ranges
) -> list[Operator]:
    """Between float ops, integer ops with no layer among them only add error and conversions."""
    # Its integer kernel is slower than the float one, and both of its inputs get rounded.
    integer = [o for o in integer if o.name != "BATCH_MATMUL"]
    touching = defaultdict(list)
    for each in integer:
        for tensor in each.tensors:
            touching[tensor].append(each)
    ends = {*subgraph.inputs, *subgraph.outputs} & ranges.keys()
    reached = [o for o in integer if o.name in WEIGHTED or not ends.isdisjoint(o.tensors)]
    kept, producers = set(reached), subgraph.producers()
    for each in reached:
        shared = (t for t in each.tensors if t in ranges and producers.get(t) in touching[t])
        found = {other for tensor in shared for other in touching[tensor]} - kept
        kept |= found
        reached += found
    return [each for each in integer if each in kept]


def steps_of(seen: Range, dtype: str) -> Quantization:
    """Those that the stock quantizer gives a range."""
    if dtype == "int16":
        return Quantization(((max(seen.high, -seen.low) or 1) / 32767,), (0,))
    scale = (seen.span or 1) / 255
    return Quantization((scale,), (round(-min(seen.low, 0) / scale) - 128,))


def rounding(x: Tensor, y: Tensor, steps: Quantization, dtype: str) -> list[Operator]:
    """From float to float, through integers."""
    stored = x.like(f"{x.name}/{dtype}", dtype=dtype, quantization=steps)
    return [operator("QUANTIZE", [x], [stored]), dequantize(stored, y)]


def round_ends(subgraph: Subgraph, ends: Collection[Tensor], ranges: Ranges, dtype: str) -> None:
    """Callers pass these inputs and outputs as integers, even beside an op that stays float."""
    producers, consumers = subgraph.producers(), subgraph.consumers()
    for end in subgraph.tensors:
        if end not in ends or end not in ranges or not ranges[end].is_finite:
            continue
        inner, steps = end.like(f"{end.name}/float32"), steps_of(ranges[end], dtype)
        source = producers.get(end)
        if source is None and any(
            each.name not in ("QUANTIZE", "SHAPE") for each in consumers[end]
        ):
            subgraph.redirect({end: inner})
            subgraph.operators[:0] = rounding(end, inner, steps, dtype)
        elif source and source.name != "DEQUANTIZE":
            source.outputs = [inner if each is end else each for each in source.outputs]
            subgraph.redirect({end: inner})
            subgraph.operators += rounding(inner, end, steps, dtype)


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


def _can_be_integer(old: Operator, ranges: Ranges, dtype: str, runtimes: Sequence[str]) -> bool:
    def is_fit(tensor: Tensor) -> bool:
        if tensor.shape is None or tensor.stored.sparsity is not None:
            return False
        if tensor.dtype != "float32":
            return tensor.dtype in ("int32", "int64", "bool")
        if tensor.is_constant:
            return not tensor.data or bool(np.isfinite(peaks(tensor.array())))
        return tensor in ranges and not ranges[tensor].is_empty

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
    if old.name == "ONE_HOT":
        return True  # Its two values get a scale each, and the kernel copies them as stored.
    if old.name == "PADV2":
        return dtype == "int16"  # The quantizer leaves the padding value float.
    return old.name in _IGNORE_ZERO_POINT or (
        old.name in WEIGHTED and not old.inputs[1].is_constant
    )


def quantize_operators(
    subgraph: Subgraph,
    chosen: Sequence[Operator],
    ranges: Ranges,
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
    producers = quantized.producers()

    def restored(new: Operator) -> list[Operator] | None:
        source = producers.get(new.inputs[0])
        if new.name in ("ARG_MAX", "ARG_MIN") and source and source.name == "DEQUANTIZE":
            # The quantizer leaves it float if its input is an output too, as a measured one is.
            inputs = [source.inputs[0], new.inputs[1]]
            return [operator(new.name, inputs, new.outputs, new.options, version=2)]
        use = use_of_mark.get(getattr(new.options, "alpha", 0)) if new.name == _STAND_IN else None
        if use is None:
            return None
        return [operator(use.op.custom_name, new.inputs, new.outputs, use.all_attributes)]

    quantized.rewrite(restored)
    _splice(subgraph, others, quantized, inputs, outputs)


def _calibrated(part: Subgraph, marks: Mapping[Operator, int], ranges: Ranges) -> Subgraph:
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
