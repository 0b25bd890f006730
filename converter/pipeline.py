"""`convert`, and the order of its passes."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .. import model_file
from ..model_file import Model
from . import file_passes, internals, rewrite, sources
from .check import check_runnable
from .errors import ConversionError
from .settings import Quantize, Settings


def convert(
    source: Any,
    *,
    quantize: Quantize | None = None,
    calibration: Any = None,
    builtins_only: bool = False,
    newest_runtime: bool = False,
    custom_objects: Mapping[str, Any] | None = None,
    safe_mode: bool = True,
    allow_ops: Iterable[str] = (),
) -> bytes:
    """Converts `source` to the bytes of a .tflite file, and leaves it unchanged.

    Args:
        source: A SavedModel folder, a .keras or .h5 file, a Keras model, a concrete function, a
            tf.function with an input signature, a tf.lite.TFLiteConverter, or an existing .tflite
            file as a path or as bytes.
        quantize: "dynamic", "float16", "int8" or "int16x8".
        calibration: Typical inputs for the integer modes, as `representative_dataset` takes them.
        builtins_only: Write our ops out in stock builtins, for runtimes that can load no library.
        newest_runtime: Allow builtins that tflite-runtime 2.14 refuses.
        custom_objects: For loading a Keras file, as in `keras.saving.load_model`.
        safe_mode: Likewise. False lets a Lambda in the file run its code.
        allow_ops: The names of other people's custom or Flex ops, which your app will register.

    Raises:
        ConversionError: The source is damaged, or has ops that nobody would run.
    """
    allowed = {allow_ops} if isinstance(allow_ops, str) else set(allow_ops)
    settings = Settings.of(source)
    quantize = quantize or settings.quantize
    if calibration is None and quantize in ("int8", "int16x8"):
        calibration = settings.calibration

    if sources.is_tflite(source):
        model = model_file.load(source)
        file_passes.join_spellings(model)
    else:
        stock_settings = settings.for_stock_converter(allowed)
        model = _from_tensorflow(source, stock_settings, custom_objects, safe_mode)
    file_passes.fold_constants(model)
    # Then, in this order: structural passes, builtins_only, quantization, the floor.
    check_runnable(model, allowed)
    return model_file.to_bytes(model)


def _from_tensorflow(
    source: Any,
    stock_settings: Mapping[str, Any],
    custom_objects: Mapping[str, Any] | None,
    safe_mode: bool,
) -> Model:
    with tempfile.TemporaryDirectory() as folder:
        saved = sources.save(
            source, Path(folder), custom_objects=custom_objects, safe_mode=safe_mode
        )
        scratch = saved.model
        rewrite.keep_ops_whole(scratch)
        scratch.write()
        try:
            content = internals.convert_saved_model(
                scratch.folder, scratch.tags, scratch.signature_keys, stock_settings
            )
        except internals.ConverterError as error:
            raise ConversionError(f"TensorFlow's converter failed: {error}") from error
    model = model_file.load(content)
    file_passes.unwrap(model)
    file_passes.restore_order(model, saved.declared_order)
    return model
