"""Rewrites builtins whose stock kernels take less than the stock converter gives them."""

from __future__ import annotations

import copy
import dataclasses

import numpy as np

from ...inspection import stock
from ...language import builder as b
from ...model_file import Model, Operator, Subgraph, Tensor, operator, schema
from ...model_file.terms import term_of
from ...ops import windows
from ..errors import ConversionError
from ..lowering.writer import write, write_before
from . import copies

_MOST_DEPTHWISE_CHANNELS = 4832
_BLOCKWISE = {
    "SPACE_TO_BATCH_ND": windows.space_to_batch,
    "BATCH_TO_SPACE_ND": windows.batch_to_space,
}


def avoid_kernel_limits(model: Model) -> None:
    for subgraph in model.subgraphs:
        subgraph.rewrite(_reverse_by_axis)
        subgraph.rewrite(_segment_sum_with_gaps)
        subgraph.rewrite(_convolution_padded_apart)
        subgraph.rewrite(_dilated_volume_padded_apart)
        subgraph.rewrite(_wide_depthwise_in_parts)
        subgraph.rewrite(_blocks_of_unknown_rank)
        subgraph.rewrite(_product_transposed_apart)
        subgraph.rewrite(_bias_for_each_channel)
        _broadcast_integer_products(subgraph)
        _read_again_for_each_operand(subgraph)
        subgraph.rewrite(_transform_of_any_length)


def _convolution_padded_apart(old: Operator) -> list[Operator] | None:
    """2.14 mistakes a SAME filter as large as its image for one that needs no padding.

    That takes a filter of at most 2 by 2, which has no padding before the image.
    """
    if old.is_custom or old.name != "CONV_2D" or old.options.padding != schema.Padding.SAME:
        return None
    image, weights = old.inputs[:2]
    options, window = old.options, (weights.shape or ())[1:3]
    is_dilated = (options.dilationHFactor, options.dilationWFactor) != (1, 1)
    if image.quantization or options.strideH == options.strideW > 1:
        return None
    if max(window, default=0) != 2 or min(window) < 1 or is_dilated or not image.shape:
        return None
    sizes = image.shape[1:3]
    if any(size not in (width, -1) for size, width in zip(sizes, window, strict=True)):
        return None
    padded = b.pad(term_of(image), [(0, 0), *((0, width - 1) for width in window), (0, 0)])
    valid = copy.copy(options)
    valid.padding = schema.Padding.VALID
    return write_before(old, {0: padded}, options=valid)


def _dilated_volume_padded_apart(old: Operator) -> list[Operator] | None:
    """2.14 writes the zeros of a dilated CONV_3D past their buffer, and over another tensor."""
    if old.is_custom or old.name != "CONV_3D" or old.options.padding != schema.Padding.SAME:
        return None
    rates = [getattr(old.options, f"dilation{axis}Factor") for axis in "DHW"]
    steps = [getattr(old.options, f"stride{axis}") for axis in "DHW"]
    x, weights = (term_of(each, is_resizable=each is old.inputs[0]) for each in old.inputs[:2])
    if (
        max(rates) == 1
        or min(steps) < 1
        or any(len(t.known_shape or ()) != 5 for t in (x, weights))
    ):
        return None
    amounts: list[tuple[b.Size, b.Size]] = []
    for side, size, rate, step in zip(x.sizes[1:4], weights.sizes, rates, steps, strict=False):
        total = b.maximum((size - 1) * rate - ((side - 1) % step if step > 1 else 0), 0)
        amounts.append((total // 2, total - total // 2))
    valid = copy.copy(old.options)
    valid.padding = schema.Padding.VALID
    return write_before(old, {0: b.pad(x, [(0, 0), *amounts, (0, 0)])}, options=valid)


def _wide_depthwise_in_parts(old: Operator) -> list[Operator] | None:
    """The stock kernel never ends on more channels. XNNPACK takes a constant filter from it."""
    if old.is_custom or old.name != "DEPTHWISE_CONV_2D" or old.inputs[1].is_constant:
        return None
    (result,), inputs, outputs = old.outputs, *((x.shape or (-1,))[-1] for x in old.inputs[:2])
    if result.dtype != "float32" or outputs <= _MOST_DEPTHWISE_CHANNELS or not result.shape:
        return None
    multiplier = outputs // inputs
    if not 1 <= multiplier <= _MOST_DEPTHWISE_CHANNELS:
        return None
    x = term_of(old.inputs[0], is_resizable=True)
    step, parts = _MOST_DEPTHWISE_CHANNELS // multiplier, []
    for start in range(0, inputs, step):
        end = min(start + step, inputs)
        own = [term_of(each)[..., start * multiplier : end * multiplier] for each in old.inputs[1:]]
        shape = [*result.shape[:3], (end - start) * multiplier]
        operands = [x[..., start:end], *own]
        parts.append(b.op(old.name, operands, shape, table=old.options, version=old.version))
    return write(b.concatenate(parts, 3), [result])


def _blocks_of_unknown_rank(old: Operator) -> list[Operator] | None:
    """The stock kernels take one or two axes with blocks, and then exactly one more."""
    if old.is_custom or old.name not in _BLOCKWISE or old.inputs[0].shape is not None:
        return None
    x, block, margins = map(term_of, old.inputs)
    if block.value is None or x.quantization:
        return None
    count, sizes = len(block.value) + 1, x.read_sizes()
    sizes = b.op("CONCATENATION", [sizes, b.vector([1])], [-1], axis=0)  # So that a rest exists.
    rest = b.reduce("REDUCE_PROD", sizes[count:], [0])
    y = _BLOCKWISE[old.name](x.reshape(*map(sizes.take, range(count)), rest), block, margins)
    whole = b.concatenate([b.vector(y.sizes[:count]), sizes[count:]], 0)[:-1]
    return write(b.op("RESHAPE", [y, whole], old.outputs[0].shape), old.outputs)


def _product_transposed_apart(old: Operator) -> list[Operator] | None:
    """2.14 joins a batch of matrices that meet one matrix, even if they are to be transposed."""
    if old.is_custom or old.name != "BATCH_MATMUL" or not getattr(old.options, "adjX", False):
        return None
    x, weights = old.inputs
    if not x.shape or len(x.shape) < 3 or (weights.shape or ())[-3:-2] not in ((1,), (-1,)):
        return None
    *batch, rows, columns = range(len(x.shape))
    plain = copy.copy(old.options)
    plain.adjX = False
    return write_before(old, {0: b.transpose(term_of(x), [*batch, columns, rows])}, options=plain)


def _bias_for_each_channel(old: Operator) -> list[Operator] | None:
    """The stock converter may give TRANSPOSE_CONV a bias of one element, which is read past."""
    if old.is_custom or old.name != "TRANSPOSE_CONV" or len(old.inputs) < 4:
        return None
    _, weights, _, bias = old.inputs
    if not bias.is_constant or bias.quantization or not weights.shape:
        return None
    if bias.shape == weights.shape[:1]:
        return None
    whole = np.broadcast_to(bias.array().ravel(), weights.shape[:1])
    return write_before(old, {3: b.constant(whole, bias.dtype)})


def _broadcast_integer_products(subgraph: Subgraph) -> None:
    """2.14 aborts on one that broadcasts in five dimensions. It can add zeros to do that."""
    producers = subgraph.producers()

    def is_broadcast(x: Tensor) -> bool:
        operands = producers[x].inputs if x in producers else ()
        return any(each in producers and producers[each].name == "ZEROS_LIKE" for each in operands)

    def broadcast(old: Operator) -> list[Operator] | None:
        if old.is_custom or old.name != "MUL" or old.outputs[0].dtype not in ("int32", "int64"):
            return None
        (x, y), shape = map(term_of, old.inputs), old.outputs[0].shape or ()
        is_alike = x.known_shape == y.known_shape
        is_alike &= -1 not in shape or all(map(is_broadcast, old.inputs))
        if len(shape) != 5 or is_alike:
            return None
        x_zeros, y_zeros = (b.op("ZEROS_LIKE", [each], each.known_shape) for each in (x, y))
        whole = [b.op("ADD", pair, shape) for pair in ((x, y_zeros), (y, x_zeros))]
        return write_before(old, dict(enumerate(whole)))

    subgraph.rewrite(broadcast)


def _read_again_for_each_operand(subgraph: Subgraph) -> None:
    """XNNPACK crashes on an op that has a variable's value twice, as `v * v` does."""
    readers = subgraph.consumers()

    def repeated(old: Operator) -> list[Operator] | None:
        if old.is_custom or old.name != "READ_VARIABLE":
            return None
        (value,), reads = old.outputs, [old]
        for reader in readers.get(value, ()):
            for position in [i for i, x in enumerate(reader.inputs) if x is value][1:]:
                reader.inputs[position] = value.like(f"{value.name}/again")
                reads.append(dataclasses.replace(old, outputs=[reader.inputs[position]]))
        return reads

    subgraph.rewrite(repeated)


def _transform_of_any_length(old: Operator) -> list[Operator] | None:
    """The stock kernel fails on all but powers of two, and gets a last length of 1 wrong."""
    if old.is_custom or old.name != "RFFT2D":
        return None
    lengths = old.inputs[1]
    if lengths.is_constant and lengths.array()[-1] > 1 and not stock.odd_fft_length(old):
        return None
    return [operator(old.name, old.inputs, old.outputs, {})]


def _reverse_by_axis(old: Operator) -> list[Operator] | None:
    """Of several axes 2.14 reverses only the first, and LiteRT only neighbours. None is a crash."""
    if old.is_custom or old.name != "REVERSE_V2" or old.inputs[1].shape == (1,):
        return None
    (x, axes), (result,) = old.inputs, old.outputs
    if not axes.shape or axes.shape[0] < 0:
        raise ConversionError(
            f"REVERSE_V2 at {result.name!r} must have a fixed number of axes, since stock runtimes "
            "reverse only one at a time"
        )
    if axes.shape == (0,):
        return copies.copy_of(x, result)
    y, given = term_of(x), term_of(axes)
    for position in range(axes.shape[0]):
        is_known = given.value is not None
        axis = b.constant(given.value[[position]], "int32") if is_known else given.take([position])
        y = b.op(old.name, [y, axis], x.shape, version=old.version)
    return write(y, [result])


def _segment_sum_with_gaps(old: Operator) -> list[Operator] | None:
    """SEGMENT_SUM fails where a segment is empty, and the unsorted one gives TensorFlow's zeros."""
    if old.is_custom or old.name != "SEGMENT_SUM":
        return None
    data, ids = map(term_of, old.inputs)
    if ids.value is not None and (np.diff(ids.value, prepend=-1) <= 1).all():
        return None
    ends = b.op("CONCATENATION", [b.vector([0]), ids + 1], [-1], axis=0)
    count = b.reduce("REDUCE_MAX", ends, [0])
    # The builtin would skip a negative id. On this one it fails, as TensorFlow does.
    operands = [data, b.where(ids < 0, count, ids), count]
    return write(b.op("UNSORTED_SEGMENT_SUM", operands, old.outputs[0].shape), old.outputs)
