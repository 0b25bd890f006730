"""What the stock runtimes run. `python tests/runtime_probes.py` measures the table."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..model_file import Operator, Tensor

TABLE = Path(__file__).with_name("stock.tsv")
OLDEST = "tflite-runtime"
NEWEST = "litert"

# The row that lists the types which a file may mention at all.
ANY_TENSOR = "(tensor)"
NOT_MEASURED = "?"

# The input whose type selects the kernel, where it is not the first.
_DATA_INPUT = {
    "EMBEDDING_LOOKUP": 1,
    "FILL": 1,
    "ONE_HOT": 2,
    "SCATTER_ND": 1,
    "SELECT": 1,
    "SELECT_V2": 1,
    "SPARSE_TO_DENSE": 2,
    "SPLIT": 1,
    "TRANSPOSE_CONV": 2,
}
SLICES = {"SLICE": "Slice", "STRIDED_SLICE": "StridedSlice"}
# Past these ranks, 2.14 fails on a slice and aborts on a broadcast.
_MOST_DIMENSIONS_ON_OLDEST = {
    **dict.fromkeys((*SLICES, "SUB", "MUL", "DIV"), 5),
    **dict.fromkeys(("LOGICAL_AND", "LOGICAL_OR", "BITWISE_XOR", "RIGHT_SHIFT"), 4),
}
# fmt: off
MEASURED_TYPES = (
    "float16", "bfloat16", "float32", "float64", "complex64", "complex128", "bool",
    "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "qint8", "quint8", "qint16",
)
# fmt: on


@dataclass(frozen=True)
class Support:
    versions: range
    types: frozenset[str] | None
    """None where only the versions were measured."""


@cache
def table() -> dict[tuple[str, str], Support]:
    """By runtime and op. An op that a runtime lacks has no entry."""
    with TABLE.open(newline="") as file:
        return {
            (runtime, row["op"]): Support(
                range(int(row["first_version"]), int(row["last_version"]) + 1),
                None if row["types"] == NOT_MEASURED else frozenset(row["types"].split()),
            )
            for row in csv.DictReader(file, delimiter="\t")
            for runtime in row["runtimes"].split()
        }


def type_name(tensor: Tensor) -> str:
    """The dtype, with a q in front if the tensor is quantized."""
    return f"q{tensor.dtype}" if tensor.quantization else tensor.dtype


def data_input(operator: Operator) -> Tensor | None:
    index = _DATA_INPUT.get(operator.name, 0)
    return operator.inputs[index] if index < len(operator.inputs) else None


def kernel_types(operator: Operator) -> str:
    """The operator's key in the table: one type, or "from>to" for a conversion."""
    data = data_input(operator)
    if data is None:
        return ""
    if operator.name == "CAST" and operator.outputs:
        return f"{data.dtype}>{operator.outputs[0].dtype}"
    if operator.name == "QUANTIZE" and operator.outputs:
        return f"{type_name(data)}>{type_name(operator.outputs[0])}"
    return type_name(data)


def has_type(runtime: str, dtype: str) -> bool:
    return dtype in (table()[runtime, ANY_TENSOR].types or ())


def takes(runtime: str, name: str, types: str) -> bool:
    """False if the runtime lacks the op, or was seen to fail on these types."""
    support = table().get((runtime, name))
    if support is None:
        return False
    was_measured = support.types is not None and set(types.split(">")) <= set(MEASURED_TYPES)
    return not was_measured or types in (support.types or ())


def refusal(runtime: str, operator: Operator) -> str | None:
    """Why the runtime, with nothing added, does not run this operator."""
    types = kernel_types(operator)
    if operator.is_custom:
        row = f"custom {operator.name}"
        if (runtime, row) not in table():
            return refusal_at_load(runtime, operator) or "it has no such op"
    else:
        row = operator.name
    if (runtime, row) in table() and not takes(runtime, row, types):
        return f"it has no kernel for {types.replace('>', ' to ')}"
    if runtime == OLDEST and mixes_up_rows(operator):
        return "its int16 kernel with a scale per channel is wrong past two dimensions"
    if runtime == OLDEST and has_too_many_dimensions(operator):
        return f"it takes at most {_MOST_DIMENSIONS_ON_OLDEST[operator.name]} dimensions"
    if length := odd_fft_length(operator):
        return f"its length must be a power of two, not {length}"
    return refusal_at_load(runtime, operator)


def odd_fft_length(operator: Operator) -> int | None:
    """One that is not a power of two."""
    if operator.name != "RFFT2D" or not operator.inputs[-1].is_constant:
        return None
    return next((int(n) for n in operator.inputs[-1].array().flat if n & (n - 1)), None)


def has_too_many_dimensions(operator: Operator, unknown_rank: int = 0) -> bool:
    """For 2.14. Operands of one fixed shape need no broadcast, so they may have any rank."""
    if operator.is_custom or operator.name not in _MOST_DIMENSIONS_ON_OLDEST:
        return False
    shapes = {(-1,) * unknown_rank if x.shape is None else x.shape for x in operator.inputs}
    is_limited = len(shapes) > 1 or any(-1 in shape for shape in shapes)
    # A slice adds its new axes before it drops any.
    added = getattr(operator.options, "newAxisMask", 0).bit_count()
    return is_limited and max(map(len, shapes)) + added > _MOST_DIMENSIONS_ON_OLDEST[operator.name]


def mixes_up_rows(operator: Operator) -> bool:
    """A fault of 2.14, which takes this op's output for a matrix whatever its rank."""
    if operator.name != "FULLY_CONNECTED" or kernel_types(operator) != "qint16":
        return False
    x, *others = operator.inputs
    has_channels = any(tensor.has_channel_scales for tensor in others)
    keeps_rank = getattr(operator.options, "keepNumDims", False)
    return keeps_rank and has_channels and len(x.shape or ()) != 2


def refusal_at_load(runtime: str, operator: Operator) -> str | None:
    """Why the runtime refuses a file with this operator, even if a delegate would run it."""
    for tensor in operator.tensors:
        if not has_type(runtime, tensor.dtype):
            return f"it has no {tensor.dtype} tensors"
        if runtime == OLDEST and tensor.quantization_tensors:
            return "it has no blockwise or multi-axis quantization"
        if runtime == OLDEST and tensor.is_external:
            return "it cannot read weights from another file"
    if operator.is_custom:
        return None
    if (runtime, operator.name) not in table():
        return "it has no such op"
    versions = table()[runtime, operator.name].versions
    if operator.version not in versions:
        return f"it has versions {versions[0]} to {versions[-1]} of the op, not {operator.version}"
    return None


def all_take(runtimes: Iterable[str], name: str, types: str) -> bool:
    return all(takes(runtime, name, types) for runtime in runtimes)
