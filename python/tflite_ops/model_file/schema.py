"""The file format's generated classes, and its enumerations by name."""

from __future__ import annotations

import importlib
from typing import Any


class ModelError(ValueError):
    """A file is not a usable .tflite model."""


try:
    schema: Any = importlib.import_module("ai_edge_litert.schema_py_generated")
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "reading a .tflite file's graph needs the package ai-edge-litert; where that has no "
        "wheel, do this step on another machine",
        name=error.name,
    ) from error

FILE_IDENTIFIER = b"TFL3"
# The metadata by which a runtime knows that constants follow the FlatBuffer.
BUFFER_LOCATION = "buffer_location"


def members(enumeration: type) -> dict[str, int]:
    return {name: code for name, code in vars(enumeration).items() if not name.startswith("_")}


BUILTIN_CODES = members(schema.BuiltinOperator)
BUILTIN_NAMES = {code: name for name, code in BUILTIN_CODES.items()}
DTYPE_CODES = {name.lower(): code for name, code in members(schema.TensorType).items()}
DTYPE_NAMES = {code: name for name, code in DTYPE_CODES.items()}


def builtin_options(name: str, **fields: Any) -> Any:
    """A builtin's options, or None unless the schema has a table named after it."""
    is_reduction = name in ("SUM", "MEAN") or name.startswith("REDUCE_")
    stem = "L2NORM" if name == "L2_NORMALIZATION" else name.replace("_", "")
    wanted = "REDUCER" if is_reduction else "POOL2D" if name.endswith("POOL_2D") else stem
    kinds = (kind for kind in vars(schema.BuiltinOptions) if kind.upper() == f"{wanted}OPTIONS")
    return next((getattr(schema, f"{kind}T")(**fields) for kind in kinds), None)
