"""Writes the calls that the records draw as the corpus of fuzz_calls.cc."""

import struct

from tflite_ops.model_file import constant
from tflite_ops.ops import registry
from tflite_ops.ops.op_defs import TYPE_NUMBERS
from tools.calls.drawing import draw_calls
from tools.calls.models import model_of

LONGEST = 4096


def _numbers(values):
    return bytes([len(values), *values])


def _bytes(data):
    return struct.pack("<H", len(data)) + bytes(data)


def _encoded(case):
    """None for a model that is too large for the format, or has a builtin."""
    model, feeds = model_of([case], lambda _, x: x.dtype.kind == "i" and x.size % 2)
    (graph,) = model.subgraphs
    tensors = graph.tensors
    data = {x: x.data or b"" for x in tensors}
    data |= dict(zip(graph.inputs, (constant(x).data for x in feeds), strict=True))
    is_small = (
        len(tensors) < 16
        and len(graph.operators) < 8
        and max(size for x in tensors for size in (0, *x.shape)) < 256
        and sum(map(len, data.values())) < LONGEST // 2
        and all(getattr(y, "size", 0) <= LONGEST for y in case[1])
    )
    if not is_small or not all(each.is_custom for each in graph.operators):
        return None
    parts = [bytes([len(tensors)])]
    for x in tensors:
        parts += [bytes([TYPE_NUMBERS[x.dtype], x.is_constant])]
        parts += [_numbers([abs(size) for size in x.shape]), _bytes(data[x])]
    parts.append(bytes([len(graph.operators)]))
    for each in graph.operators:
        operands = (_numbers([*map(tensors.index, side)]) for side in (each.inputs, each.outputs))
        parts += [_bytes(each.name.encode()), *operands, _bytes(each.custom_options)]
    return b"".join(parts)


def write(corpus):
    for op in (each for each in registry.native_ops().values() if not each.uses_files):
        for number, seed in enumerate(filter(None, map(_encoded, draw_calls(op, 30, 0).accepted))):
            (corpus / f"{op.custom_name}-{number}").write_bytes(seed)


def write_examples(corpus):
    """The corpus of fuzz_examples.cc."""
    calls = draw_calls(registry.find("ParseExample"), 30, 0).accepted
    for number, example in enumerate(each for call, _ in calls for each in call.inputs[0]):
        (corpus / f"example-{number}").write_bytes(example)
