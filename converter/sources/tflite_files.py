"""An existing .tflite file as a source, which needs no TensorFlow."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ... import model_file
from ...model_file.positions import check_saveable
from ...model_file.schema import FILE_IDENTIFIER
from ..errors import ConversionError


def is_tflite(source: object) -> bool:
    if isinstance(source, bytes | bytearray | memoryview):
        return True
    if not isinstance(source, str | os.PathLike):
        return False
    if not os.path.exists(source):
        raise FileNotFoundError(f"no such file or folder: {source}")
    if not os.path.isfile(source):
        return False
    with open(source, "rb") as file:
        return file.read(8)[4:] == FILE_IDENTIFIER or Path(source).suffix.lower() == ".tflite"


def load(source: Any, *, is_to_be_quantized: bool) -> model_file.Model:
    """Refuses now, and not after the work, a file that could not be saved again."""
    try:
        model = model_file.load(source)
        check_saveable(model)
    except model_file.ModelError as error:
        raise ConversionError(str(error)) from error
    tensors = (tensor for each in model.subgraphs for tensor in each.tensors)
    if is_to_be_quantized and (external := next((x for x in tensors if x.is_external), None)):
        raise ConversionError(
            f"cannot quantize the model, since the weights of {external.name!r} are in another file"
        )
    return model
