"""The operands that our hand-written kernels take. A test holds this against the library."""

from __future__ import annotations

from collections.abc import Sequence

from ..language import dtypes as dt
from ..model_file import ABSENT, Operator, Tensor
from ..ops.native import NativeOp
from .stock import type_name

# Each word is an input, or after the arrow an output. T is the type of the op's data, and F is
# any real one of its types beside a real T. A + repeats, and a ? may be left out.
_FIXED = {
    "index": ("int16", "int32", "int64"),
    "size": ("int32", "int64"),
    "position": ("int16", "uint16", "int32", "int64"),
    "list": ("variant", "int64"),
    "float32": ("float32",),
    "int32": ("int32",),
    "int64": ("int64",),
}
_FORMS = {
    "T -> T": "ZerosLike OnesLike ExtractImagePatches MaxPool3D AvgPool3D",
    "T index -> T": (
        "ReverseV2 Transpose ConjugateTranspose BroadcastTo Tile GatherNd Sum Mean Prod Max Min "
        "Cumsum Cumprod"
    ),
    "T index index -> T": "Slice GatherV2 Roll",
    "T index index index -> T": "StridedSlice",
    "T+ -> T": "Pack AddN",
    "T+ index -> T": "ConcatV2",
    "T -> T+": "Unpack",
    "index T -> T+": "Split",
    "T index index -> T+": "SplitV",
    "index T -> T": "Fill",
    "T index T? -> T": "Pad",
    "T -> size": "Size",
    "T T -> T": "BiasAdd",
    "T index -> position": "ArgMax ArgMin",
    "T F -> F": "MatMul BatchMatMulV2",
    "T F F? -> F": "FullyConnected",
    "T float32 index index -> float32": "CropAndResize",
    "T T index index T T -> T T T int32": "CombinedNonMaxSuppression",
    "index index -> list": "EmptyTensorList TensorListReserve",
    "T index -> list": "TensorListFromTensor",
    "T index index index -> list": "TensorListScatterV2",
    "T index index -> list": "TensorListSplit",
    "list index T -> list": "TensorListSetItem",
    "list T index -> list": "TensorListScatterIntoExistingList",
    "list T -> list": "TensorListPushBack",
    "list index -> list T": "TensorListPopBack",
    "list index -> list": "TensorListResize",
    "list index index -> T": "TensorListGetItem TensorListGather",
    "list index -> T": "TensorListStack",
    "list index index -> T int64": "TensorListConcatV2",
    "list -> int32": "TensorListLength",
    "list -> size": "TensorListElementShape",
}
FORMS = {name: form for form, names in _FORMS.items() for name in names.split()}
# fmt: off
# They only move values, so their data may be quantized.
_MOVERS = {
    "StridedSlice", "Slice", "ReverseV2", "Transpose", "ConjugateTranspose", "BroadcastTo", "Tile",
    "Pack", "ConcatV2", "Unpack", "Split", "SplitV", "GatherV2", "Roll",
}
# fmt: on


def refusal(op: NativeOp, operator: Operator) -> str | None:
    """Why the kernel would refuse the operator, worded to follow "we have the op, but"."""
    data_types = tuple(each.name for each in op.dtypes)
    data_type = None
    sides = zip(FORMS[op.custom_name].split(" -> "), ("input", "output"), strict=True)
    for words, side in sides:
        tensors = [x for x in getattr(operator, f"{side}s") if x is not ABSENT]
        roles = _roles(words.split(), len(tensors))
        if roles is None:
            return f"not with {len(tensors)} {side}s"
        for position, (role, tensor) in enumerate(zip(roles, tensors, strict=True)):
            taken = _FIXED.get(role) or _data_types(role, data_type, data_types)
            if tensor.dtype not in taken:
                return (
                    f"not with {type_name(tensor)} as {side} {position}; "
                    f"{'cast that to' if side == 'input' else 'ask for'} {_either(taken)}"
                )
            if role == "T":
                data_type = tensor.dtype
    return _quantization_refusal(op, operator.tensors)


def _roles(words: list[str], count: int) -> list[str] | None:
    spare = count - len(words)
    roles = []
    for word in words:
        repeats = {"+": max(1 + spare, 1), "?": int(spare >= 0)}.get(word[-1], 1)
        roles += [word.rstrip("+?")] * repeats
    return roles if len(roles) == count else None


def _data_types(role: str, data_type: str | None, of_op: Sequence[str]) -> Sequence[str]:
    if data_type is None:
        return of_op
    if role == "F" and dt.BY_NAME[data_type] in dt.FLOATS:
        return [name for name in of_op if dt.BY_NAME[name] in dt.FLOATS]
    return [data_type]


def _quantization_refusal(op: NativeOp, tensors: Sequence[Tensor]) -> str | None:
    # A float tensor may keep the range that it was trained with.
    quantized = [x for x in tensors if x.quantization and dt.BY_NAME.get(x.dtype) not in dt.FLOATS]
    if any(x.quantization_tensors for x in tensors) or (
        quantized and op.custom_name not in _MOVERS
    ):
        return "not for quantized tensors; keep that step in float"
    if not quantized:
        return None
    steps = {_step(x) for x in tensors if x.dtype == quantized[0].dtype}
    if len(steps) > 1 or None in steps:
        return "only for quantized tensors that share one scale and one zero point"
    return None


def _step(tensor: Tensor) -> tuple[float, int] | None:
    ranges = tensor.quantization
    if ranges is None or tensor.has_channel_scales or not ranges.scale[0] > 0:
        return None
    return ranges.scale[0], (*ranges.zero_point, 0)[0]


def _either(names: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
