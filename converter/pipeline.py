"""`convert`, and the order of its passes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .. import model_file
from . import compatibility, from_tensorflow, quantization
from .checking.check import check_examples
from .checking.reference import reference_functions
from .checking.runnable import check_runnable
from .lowering import structural
from .lowering.builtins_only import lower_to_builtins
from .passes import file_passes, interface
from .passes.control_flow import repair_control_flow
from .passes.kernel_limits import avoid_kernel_limits
from .settings import Quantize, Settings
from .sources import saving


def convert(
    source: Any,
    *,
    quantize: Quantize | None = None,
    calibration: Any = None,
    examples: Any = None,
    check: bool = True,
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
        examples: Inputs on which to compare the result with the source, as a list of dicts.
        check: False skips that comparison.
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
    quantization.check_options(quantize, calibration)
    runtimes = compatibility.runtimes(newest_runtime)

    node_names: Mapping[str, list[str]] = {}
    if saving.is_tflite(source):
        model = model_file.load(source)
        interface.ensure_signature(model)
        file_passes.join_spellings(model)
    else:
        converted = from_tensorflow.convert(
            source, settings, quantize, allowed, custom_objects=custom_objects, safe_mode=safe_mode
        )
        model, node_names = converted.model, converted.node_names
        quantize = None if converted.is_quantized else quantize
    file_passes.fold_constants(model)
    avoid_kernel_limits(model)
    reasons = structural.lower_structural(model) if builtins_only else {}
    structural.retype_list_handles(model)
    if quantize:
        quantization.quantize(
            model, quantize, calibration, runtimes, integer_only=settings.is_integer_only
        )
    quantization.join_quantized_ops(model)
    interface.set_integer_ends(model, settings.input_type, settings.output_type)
    compatibility.apply_floor(model, runtimes)
    # Last, so that no quantizer rounds the coefficients and the floor's own ops are lowered too.
    if builtins_only:
        lower_to_builtins(model, reasons)
    repair_control_flow(model)
    check_runnable(model, allowed, node_names)
    content = model_file.to_bytes(model)
    if check and examples is not None and not quantize and not saving.is_tflite(source):
        references = reference_functions(source, custom_objects=custom_objects, safe_mode=safe_mode)
        check_examples(content, references, examples)
    return content
