"""Why an op is not supported, and what to do instead. A test follows each piece of advice."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..model_file import ABSENT, ModelError, Operator
from ..model_file.positions import COMPILED_FOR_NPU, NPU_BYTECODE
from ..ops import op_defs
from . import stock
from .matching import Match

# Where the builtin is not named after the TensorFlow op.
_BUILTINS = {"LRN": "LOCAL_RESPONSE_NORMALIZATION"}
_DECODER = (
    "decode the image in your app, and give the model its pixels. Convert a function that takes "
    "the uint8 tensor, or cut a frozen graph at this node with inputs= (--input-node)"
)
_ENCODER = (
    "encode the image in your app. Convert a function that returns the pixels, or end a frozen "
    "graph at this node's input with outputs= (--output-node)"
)
_BY_FAMILY = {
    r"Decode(Image|Jpeg|AndCropJpeg|Png|Gif|Bmp|WebP|Jxl)|ExtractJpegShape": _DECODER,
    r"Encode(Jpeg|JpegVariableQuality|Png|Jxl)": _ENCODER,
    r"InitializeTable\w*|Anonymous\w*HashTable\w*": (
        "make the table outside the function that uses it, and `convert` puts its entries in"
    ),
    r"(Eager)?PyFunc(Stateless)?": "it calls Python; write that step in TensorFlow ops",
}


def advice(operator: Operator, use: Match | None, *, is_converted: bool) -> str:
    if not operator.is_custom:
        return _for_builtin(operator, is_converted)
    if operator.name == NPU_BYTECODE:
        return COMPILED_FOR_NPU
    if use:
        return f"tflite-ops has {use.op.custom_name}, but {use.refusal}"
    if (stock.NEWEST, f"custom {operator.name}") in stock.table():
        return f"LiteRT refuses it: {stock.refusal(stock.NEWEST, operator)}"
    name = operator.name.removeprefix("Flex")
    # In a file, a TensorFlow op that has no builtin looks like anyone's custom op.
    if name != operator.name or op_defs.find(name):
        return _for_tensorflow_op(name, operator)
    return (
        "it is not an op of TensorFlow or of tflite-ops. If it is your own, pass its file with "
        "--import and build a library with `tflite-ops build --ops FILE.py`; if another library "
        "has its kernel, keep it with allow_ops; or else spell it in TensorFlow ops with "
        "@tflite_ops.composite, and convert with --import"
    )


def _for_builtin(operator: Operator, is_converted: bool) -> str:
    cause = f"LiteRT refuses it: {stock.refusal(stock.NEWEST, operator)}"
    remedies = [] if is_converted else ["`tflite-ops convert` replaces what it can"]
    if not stock.takes(stock.NEWEST, operator.name, stock.kernel_types(operator)):
        remedies += filter(None, [_cast(operator.name, stock.kernel_types(operator))])
    return f"{cause}. {'; otherwise '.join(remedies or ['Compute that step with other ops'])}"


def _cast(builtin: str, dtype: str) -> str | None:
    """The advice to use another type, if there is one that the builtin takes."""
    wanted = ("int32", "float32") if "int" in dtype else ("float32",)
    for each in wanted:
        is_number = "int" in dtype or "float" in dtype
        if is_number and dtype != each and stock.takes(stock.NEWEST, builtin, each):
            # A layer casts its input back to its own type.
            layer = f', or give its Keras layer dtype="{each}"' if "float" in dtype else ""
            return f"cast its input to {each}{layer}"
    return None


def _for_tensorflow_op(name: str, operator: Operator) -> str:
    types = dict.fromkeys(stock.type_name(x) for x in operator.tensors if x.dtype != "resource")
    on_types = f" on {' and '.join(types)}" if types else ""
    for pattern, remedy in _BY_FAMILY.items():
        if re.fullmatch(pattern, name):
            return f"this TensorFlow op is not supported{on_types}: {remedy}"
    builtin = _builtin(name)
    if builtin is None:
        return (
            "this TensorFlow op is not supported in any type. Write that step with other ops, or "
            "move it out of the model"
        )
    if obstacles := list(_obstacles(builtin, operator)):
        return f"TFLite has this op, but not {'; nor '.join(obstacles)}"
    given = ", ".join(f"{stock.type_name(x)} {_shape(x.shape)}" for x in operator.inputs)
    return f"TFLite has this op, but not for its attributes or these inputs: {given}"


def _builtin(name: str) -> str | None:
    def plain(each: str) -> str:
        return re.sub(r"V\d$", "", each.replace("_", "").upper())

    alike = (op for _, op in stock.table() if plain(op) == plain(name))
    return _BUILTINS.get(name) or next(alike, None)


def _obstacles(builtin: str, operator: Operator) -> Iterator[str]:
    """What keeps the stock converter from using the builtin, each with its remedy."""
    try:
        attributes = operator.attributes
    except ModelError:
        attributes = {}
    inputs = [each for each in operator.inputs if each is not ABSENT]
    data = next((x for x in inputs if x.dtype not in ("int32", "int64")), None)
    if data and (cast := _cast(builtin, data.dtype)):
        yield f"for {data.dtype}: {cast}"
    if attributes.get("data_format", "").startswith("NC"):
        yield f"with data_format={attributes['data_format']}: put the channels last"


def _shape(shape: tuple[int, ...] | None) -> str:
    return "of unknown rank" if shape is None else str(list(shape))
