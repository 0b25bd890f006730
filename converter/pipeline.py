"""`convert`, and the order of its passes."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import model_file
from ..model_file import Model, Operator
from ..ops import own_composites
from . import compatibility, quantization
from .checking.check import Check, copy_of
from .checking.runnable import check_runnable
from .checking.verdicts import CannotCheck, CheckWarning
from .errors import ConversionError
from .lowering.builtins_only import lower_to_builtins
from .lowering.builtins_only.native_ops import lower_native_ops, lower_transforms
from .lowering.composites import expand_composites
from .lowering.list_gradients import simplify_list_gradients
from .lowering.lists import retype_list_handles
from .memory import release_freed_memory
from .passes import checkpoints, file_passes, interface, seeds, stft, tables, training
from .passes.compiled_model import fit_outputs
from .passes.control_flow import repair_control_flow
from .passes.gradient_shapes import settle_gradient_shapes
from .passes.kernel_limits import avoid_kernel_limits
from .passes.strings import repair_strings
from .samples import read_samples
from .settings import Quantize, Settings
from .sources import tflite_files
from .sources.declarations import NOT_FROZEN, Inputs, Outputs
from .sources.origins import Origins
from .sources.requirements import require_tensorflow

if TYPE_CHECKING:
    from .checking.session import Graph


def convert(
    source: Any,
    *,
    quantize: Quantize | None = None,
    calibration: Any = None,
    examples: Any = None,
    check: bool = True,
    max_error: float | None = None,
    keep_float: Iterable[str] = (),
    builtins_only: bool = False,
    fuse_stft: bool = False,
    newest_runtime: bool = False,
    custom_objects: Mapping[str, Any] | None = None,
    safe_mode: bool = True,
    allow_ops: Iterable[str] = (),
    inputs: Inputs = None,
    outputs: Outputs = None,
    on_quantized: Callable[[quantization.Report], object] | None = None,
    progress: quantization.Progress = lambda *_: None,
) -> bytes:
    """Converts `source` to the bytes of a .tflite file, and leaves it unchanged.

    Args:
        source: A SavedModel's folder or archive, a .keras, .h5 or frozen .pb file, a Keras model,
            a concrete function, a tf.function with an input signature, a tf.lite.TFLiteConverter,
            or an existing .tflite file as a path or as bytes.
        quantize: "dynamic", "float16", "int8" or "int16x8".
        calibration: Typical inputs for the integer modes, as `representative_dataset` takes them.
        examples: Real inputs to check the result on, as a list of dicts or like `calibration`.
        check: Run the source and the float model side by side, and refuse a mismatch.
        max_error: The most relative RMS error that quantizing may give an output; 0.1 if None.
        keep_float: The names of layers or nodes that are not to be quantized.
        builtins_only: Write our ops out in stock builtins, for runtimes that can load no library.
        fuse_stft: Make each STFT one fast op of ours, even in a model that needs no library else.
        newest_runtime: Allow builtins that tflite-runtime 2.14 refuses.
        custom_objects: For loading a Keras file, as in `keras.saving.load_model`.
        safe_mode: Likewise. False lets a Lambda in the file run its code.
        allow_ops: The names of other people's custom or Flex ops, which your app will register.
        inputs: For a frozen GraphDef, the names of the tensors to feed, or a dict of their shapes.
        outputs: For a frozen GraphDef, the names of the tensors to return.
        on_quantized: Called with a report of the errors, sizes and what stayed wide; try `print`.
        progress: Called with the stage, and with the steps done and in all where they are known.

    Raises:
        ConversionError: The source is damaged or has unsupported ops, or the result is wrong.

    Warns:
        CheckWarning: The check could not run.
    """
    allowed, kept = _names(allow_ops), _names(keep_float)
    settings = Settings.of(source)
    quantize = quantize or settings.quantize
    if calibration is None and quantize in ("int8", "int16x8"):
        calibration = settings.calibration
    quantization.check_options(quantize, calibration, max_error, kept)
    if builtins_only and fuse_stft:
        raise ConversionError("fuse_stft needs our library, which builtins_only rules out")
    runtimes = compatibility.runtimes(newest_runtime)
    loading = {
        "custom_objects": custom_objects,
        "safe_mode": safe_mode,
        "inputs": inputs,
        "outputs": outputs,
    }

    with tempfile.TemporaryDirectory() as scratch:
        progress("Converting")
        folder = Path(scratch)
        if tflite_files.is_tflite(source):
            if inputs or outputs:
                raise ConversionError(NOT_FROZEN)
            loaded = _load_tflite(source, folder, check, quantize, allowed)
        else:
            loaded = _load_tensorflow(source, folder, check, settings, quantize, allowed, loading)
        model = loaded.model
        if loaded.is_quantized:
            if kept:
                raise ConversionError(
                    "keep_float= cannot change a model that was trained with fake quantization"
                )
            if max_error:
                warnings.warn("max_error does not bound fake quantization", stacklevel=2)
            quantize = None
        if examples is not None:
            examples = list(read_samples(model.signatures, examples, "examples"))
        samples = examples or []
        if check and not examples and calibration is not None:
            rest = read_samples(model.signatures, calibration, "calibration")
            samples = list(itertools.islice(rest, 2 * len(model.signatures)))
            if not isinstance(calibration, list | tuple):  # It may give its samples only once.
                calibration = itertools.chain(samples, rest)

        has_gradients = training.has_gradients(model)
        simplify_list_gradients(model)
        expand_composites(model, runtimes)
        settle_gradient_shapes(model)
        file_passes.fold_constants(model)
        if has_gradients:
            training.streamline(model, builtins_only=builtins_only)
        avoid_kernel_limits(model)
        repair_strings(model)
        seeds.repair_restarting_seeds(model, builtins_only=builtins_only)
        checkpoints.secure(model)
        tables.prefer_builtins(model, builtins_only=builtins_only)
        if fuse_stft or (stft.needs_library(model) and not builtins_only):
            stft.fuse(model)
        reasons = lower_native_ops(model, runtimes) if builtins_only else {}
        retype_list_handles(model)
        finisher = _Finisher(runtimes, builtins_only, allowed, loaded.origins)
        # On disk, the result takes no memory while it is checked.
        in_float = folder / "float.tflite"
        if not quantize:
            model_file.save(finisher.finish(model, reasons, settings), in_float)
        unchecked = None
        if loaded.reference:
            progress("Checking")
            origin: Any = "examples" if examples else "calibration"
            checker = Check(
                loaded.reference, loaded.origins, samples, origin, allowed, builtins_only
            )
            try:
                checker.run(
                    finisher.float_copy(model, reasons, in_float) if quantize else model, in_float
                )
            except CannotCheck as reason:
                unchecked = str(reason)
            release_freed_memory()
        if not quantize:
            content = in_float.read_bytes()

    if quantize:
        report = quantization.quantize(
            model,
            quantize,
            calibration,
            runtimes,
            integer_only=settings.is_integer_only,
            integer_ends=settings.integer_ends,
            examples=examples,
            max_error=max_error,
            keep_float=kept,
            result_nodes=[each.name for each in loaded.origins.nodes if each.is_result],
            progress=progress,
        )
        content = model_file.to_bytes(finisher.finish(model, reasons, settings))
        if on_quantized:
            on_quantized(dataclasses.replace(report, bytes_after=len(content)))
    if unchecked:
        warnings.warn(
            f"the result was not checked, since {unchecked}. Real inputs go in examples= "
            "(--examples), and check=False (--no-check) skips the check",
            CheckWarning,
            stacklevel=2,
        )
    return content


def _names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


class _Loaded(NamedTuple):
    model: Model
    reference: Graph | Path | None
    """What the result is checked against."""
    origins: Origins
    is_quantized: bool = False


def _load_tflite(
    source: Any, folder: Path, check: bool, quantize: Quantize | None, allow_ops: Collection[str]
) -> _Loaded:
    model = tflite_files.load(source, is_to_be_quantized=bool(quantize))
    interface.ensure_signature(model)
    custom = (each for each in model.operators() if each.is_custom)
    if uses := {
        each: own for each in custom if (own := own_composites.find(each.name, each.version))
    }:
        require_tensorflow()
        from .own_composites import in_file

        # The passes that follow fit the whole file to the older runtimes.
        piecewise = functools.partial(
            convert, check=check, allow_ops=allow_ops, newest_runtime=True
        )
        in_file.spell_out(model, uses, folder / "composites", piecewise)
    original = folder / "original.tflite"
    if check:
        model_file.save(model, original)
    file_passes.join_spellings(model)
    return _Loaded(model, original if check else None, Origins())


def _load_tensorflow(
    source: Any,
    folder: Path,
    check: bool,
    settings: Settings,
    quantize: Quantize | None,
    allow_ops: Collection[str],
    loading: Mapping[str, Any],
) -> _Loaded:
    require_tensorflow()
    from . import from_tensorflow
    from .checking.session import Graph
    from .own_composites import in_graph
    from .sources import saving

    saved = saving.save(source, folder, **loading)
    in_graph.make_loadable(saved.model)
    graph = Graph.set_aside(saved) if check else None
    model, is_quantized = from_tensorflow.convert(saved, settings, quantize, allow_ops)
    return _Loaded(model, graph, saved.origins, is_quantized)


@dataclasses.dataclass(frozen=True)
class _Finisher:
    """The passes that follow quantization."""

    runtimes: Sequence[str]
    builtins_only: bool
    allow_ops: Collection[str]
    origins: Origins

    def finish(self, model: Model, reasons: Mapping[Operator, str], settings: Settings) -> Model:
        quantization.join_quantized_ops(model)
        interface.set_integer_ends(model, settings.input_type, settings.output_type)
        if self.builtins_only:
            reasons = {**reasons, **lower_transforms(model, self.runtimes)}
        compatibility.apply_floor(model, self.runtimes)
        # Last, so that no quantizer rounds the coefficients and the floor's ops are lowered too.
        if self.builtins_only:
            lower_to_builtins(model, reasons)
        repair_control_flow(model)
        # Its copies would slow an Interpreter, so other files get them only in install().
        if self.builtins_only:
            fit_outputs(model)
        compatibility.protect_shared_values(model)
        check_runnable(model, self.allow_ops, self.origins, self.runtimes)
        return model

    def float_copy(self, model: Model, reasons: Mapping[Operator, str], path: Path) -> Model:
        """Writes it to `path`, as it would be shipped but for quantization."""
        model, reasons = copy_of(model, reasons)
        try:
            model_file.save(self.finish(model, reasons, Settings()), path)
        except ConversionError as error:
            # Quantizing may yet help, as it makes a table of any unary op.
            raise CannotCheck(f"the model does not convert in float: {error}") from error
        return model
