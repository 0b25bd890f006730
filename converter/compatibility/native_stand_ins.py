"""Our native op with a builtin's meaning, for a type or a rank that the builtin lacks; and back."""

from __future__ import annotations

from collections.abc import Mapping

from ...inspection import use_of
from ...model_file import Operator, builtin_options, constant, operator

_KEEP_DIMS = {"keep_dims": "keepDims"}
_MASKS = {
    "begin_mask": "beginMask",
    "end_mask": "endMask",
    "ellipsis_mask": "ellipsisMask",
    "new_axis_mask": "newAxisMask",
    "shrink_axis_mask": "shrinkAxisMask",
}
# The op, which takes the same inputs, and for each of its attributes the builtin's option.
_STAND_INS: dict[str, tuple[str, Mapping[str, str]]] = {
    "ADD_N": ("AddN", {}),
    "ARG_MAX": ("ArgMax", {}),
    "ARG_MIN": ("ArgMin", {}),
    "BATCH_MATMUL": ("BatchMatMulV2", {"adj_x": "adjX", "adj_y": "adjY"}),
    "BROADCAST_TO": ("BroadcastTo", {}),
    "CONCATENATION": ("ConcatV2", {}),
    "CUMSUM": ("Cumsum", {"exclusive": "exclusive", "reverse": "reverse"}),
    "FILL": ("Fill", {}),
    "GATHER": ("GatherV2", {"batch_dims": "batchDims"}),
    "GATHER_ND": ("GatherNd", {}),
    "MEAN": ("Mean", _KEEP_DIMS),
    "PACK": ("Pack", {"axis": "axis"}),
    "PAD": ("Pad", {}),
    "PADV2": ("PadV2", {}),
    "REDUCE_MAX": ("Max", _KEEP_DIMS),
    "REDUCE_MIN": ("Min", _KEEP_DIMS),
    "REDUCE_PROD": ("Prod", _KEEP_DIMS),
    "REVERSE_V2": ("ReverseV2", {}),
    "SLICE": ("Slice", {}),
    "STRIDED_SLICE": ("StridedSlice", _MASKS),
    "SUM": ("Sum", _KEEP_DIMS),
    "TILE": ("Tile", {}),
    "TRANSPOSE": ("Transpose", {}),
    "UNPACK": ("Unpack", {"axis": "axis", "num": "num"}),
    "ZEROS_LIKE": ("ZerosLike", {}),
}
# TensorFlow has the axis of these as a last input.
_AXIS_LAST = ("CONCATENATION", "GATHER")
_WITHOUT_EQUAL = ("offset", "fusedActivationFunction")


def as_native(old: Operator) -> list[Operator] | None:
    options = vars(old.options) if old.options else {}
    if old.name not in _STAND_INS or any(map(options.get, _WITHOUT_EQUAL)):
        return None
    name, fields = _STAND_INS[old.name]
    attributes = {key: options[field] for key, field in fields.items() if field in options}
    # On complex numbers TensorFlow's adjoint also conjugates.
    is_adjoint = old.name == "BATCH_MATMUL" and any(attributes.values())
    if is_adjoint and "complex" in old.inputs[0].dtype:
        return None
    axis = [constant(options.get("axis", 0), "int32")] if old.name in _AXIS_LAST else []
    new = operator(name, [*old.inputs, *axis], old.outputs, attributes)
    found = use_of(new)
    return [new] if found and found.has_kernel else None


_BUILTINS = {name: builtin for builtin, (name, _) in _STAND_INS.items()}


def as_builtin(old: Operator) -> Operator | None:
    """The builtin with a native op's meaning, whether or not a runtime has it for these types."""
    found = use_of(old) if old.is_custom else None
    name = _BUILTINS.get(found.op.custom_name) if found and found.has_kernel else None
    if name is None:
        return None
    given, inputs = old.attributes, old.inputs
    options = {field: given[key] for key, field in _STAND_INS[name][1].items() if key in given}
    if name in _AXIS_LAST:
        *inputs, axis = inputs
        if not axis.is_constant:
            return None
        options["axis"] = axis.array().item()
    if name == "PACK":
        options["valuesCount"] = len(inputs)
    has_table = bool(options or _STAND_INS[name][1])
    return operator(
        name, inputs, old.outputs, builtin_options(name, **options) if has_table else None
    )
