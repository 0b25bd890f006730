"""Convert a model to .tflite, and say whether the result needs our library."""

from __future__ import annotations

import argparse
import inspect
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..files import check_writable, replacing
from ..ops import registry
from . import options
from .console import Outcome, Progress
from .inspect import needs, refusals

_CALIBRATED = ("int8", "int16x8")


def _fed(text: str) -> tuple[str, list[int] | None]:
    name, has_shape, sizes = text.partition("=")
    if not re.fullmatch(r"((-1|\d+)(,(-1|\d+))*)?", sizes):
        raise argparse.ArgumentTypeError(f"a shape is like 1,224,224,3, not {sizes!r}")
    return name, [int(each) for each in sizes.split(",") if each] if has_shape else None


def add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=Path,
        metavar="SOURCE",
        help="a SavedModel's folder or archive, or a .keras, .h5, frozen .pb or .tflite file",
    )
    parser.add_argument(
        "--input-node",
        action="append",
        default=[],
        type=_fed,
        metavar="NAME[=1,224,224,3]",
        help="for a frozen graph: a tensor to feed, and its shape; -1 is any size (repeatable)",
    )
    parser.add_argument(
        "--output-node",
        action="append",
        default=[],
        metavar="NAME",
        help="for a frozen graph: a tensor to return (repeatable)",
    )
    options.add_import(parser)
    parser.add_argument(
        "--no-safe-mode",
        action="store_true",
        help="let Keras run the Python code in the file's Lambda layers; only for a file you trust",
    )


def loading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Keras finds a custom layer or activation by name among what the imported files define."""
    from ..arrays.own import import_files

    arguments.source.stat()  # Fails at once, and not after TensorFlow has been imported.
    custom_objects = {
        name: value
        for module in import_files(arguments.imports)
        for name, value in vars(module).items()
        if inspect.isclass(value) or inspect.isfunction(value)
    }
    return {
        "custom_objects": custom_objects or None,
        "safe_mode": not arguments.no_safe_mode,
        "inputs": dict(arguments.input_node) or None,
        "outputs": arguments.output_node or None,
    }


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("-o", "--output", type=Path, help="default: the source's name, as .tflite")
    parser.add_argument("--quantize", choices=("dynamic", "float16", *_CALIBRATED))
    parser.add_argument(
        "--calibration",
        action="append",
        default=[],
        metavar="INPUT",
        help="for int8 and int16x8: inputs as for `run`, with the samples along the first axis",
    )
    parser.add_argument(
        "--max-error",
        type=float,
        metavar="FRACTION",
        help="the most relative RMS error that quantizing may give an output (default: 0.1)",
    )
    parser.add_argument(
        "--keep-float",
        action="append",
        default=[],
        metavar="NAME",
        help="do not quantize this layer or node (repeatable)",
    )
    parser.add_argument(
        "--examples",
        action="append",
        default=[],
        metavar="INPUT",
        help="real inputs to check the result on, given like --calibration",
    )
    parser.add_argument(
        "--no-check", action="store_true", help="do not compare the result with the source"
    )
    parser.add_argument(
        "--builtins-only", action="store_true", help="for a runtime that can load no library"
    )
    parser.add_argument(
        "--fuse-stft", action="store_true", help="speed up an STFT, even if that needs our library"
    )
    parser.add_argument(
        "--newest-runtime", action="store_true", help="allow what tflite-runtime 2.14 refuses"
    )
    parser.add_argument(
        "--allow-op",
        action="append",
        default=[],
        metavar="NAME",
        help="keep this custom op, whose kernel you have elsewhere (repeatable)",
    )


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    source = arguments.source.resolve()
    named_after = source.parent if source.name == "saved_model.pb" else source
    stem = named_after.name if named_after.is_dir() else named_after.stem.removesuffix(".tar")
    output = arguments.output or Path(f"{stem}.tflite")
    if output.resolve() == source and not (arguments.output and source.suffix.lower() == ".tflite"):
        raise ValueError(f"the result would replace the source {output}; name another with -o")
    if str(output) in ("-", "/dev/stdout", "/dev/fd/1"):  # It leads nowhere while a command works.
        raise ValueError("the standard output is for the report; name a file with -o")
    if bool(arguments.calibration) != (arguments.quantize in _CALIBRATED):
        raise ValueError("--calibration FILE and --quantize int8 or int16x8 go together")
    check_writable(output)
    progress("Loading")
    loading = loading_options(arguments)
    from .. import converter, inspection, model_file

    common = {"allow_ops": arguments.allow_op, "newest_runtime": arguments.newest_runtime}
    if arguments.calibration or arguments.examples:
        # The samples can only be matched to the inputs once there is a model to ask.
        draft = converter.convert(source, check=False, progress=progress, **loading, **common)
        loaded = model_file.load(draft)
        for option in ("calibration", "examples"):
            if files := getattr(arguments, option):
                loading[option] = _samples(loaded, files, option)
        del draft, loaded
    reports: list[converter.QuantizationReport] = []
    model = converter.convert(
        source,
        quantize=arguments.quantize,
        check=not arguments.no_check,
        max_error=arguments.max_error,
        keep_float=arguments.keep_float,
        builtins_only=arguments.builtins_only,
        fuse_stft=arguments.fuse_stft,
        on_quantized=reports.append,
        progress=progress,
        **loading,
        **common,
    )
    report = inspection.inspect(model_file.load(model), arguments.allow_op)
    with replacing(output) as stream:
        stream.write(model)
    lines = [f"Wrote {output} ({len(model):,} bytes)", needs(report), *refusals(report)]
    own = [
        name for name in report.library_ops if getattr(registry.find(name), "group", "") == "own"
    ]
    if own:
        ops = " ".join(f"--ops {path}" for path in arguments.imports)
        lines.append(f"For {', '.join(own)}, build one: tflite-ops build {ops} -o libmine.so")
    lines += [line for each in reports for line in str(each).splitlines()]
    data = {
        "file": output,
        "bytes": len(model),
        "needs_library": bool(report.library_ops),
        "library_ops": report.library_ops,
        "own_ops": own,
        "quantization": asdict(reports[0]) if reports else None,
    }
    return Outcome(data, lines)


def _samples(model: Any, files: list[str], option: str) -> list[Any]:
    import numpy as np

    from ..arrays.promotion import numpy_dtype
    from ..converter.passes.checkpoints import signatures_with
    from .array_files import read_inputs
    from .session import converted
    from .text_files import Lines, shaped

    # The check makes up its own checkpoint.
    signatures = {k: s for k, s in model.signatures.items() if k not in signatures_with(model)}
    tensors = {n: t for each in signatures.values() for n, t in each.inputs.items()}
    texts = [name for name, each in tensors.items() if each.dtype == "string"]
    stacks = {}
    for name, array in read_inputs(files, tensors, texts).items():
        shape = tensors[name].shape
        if shape is None and isinstance(array, Lines):
            shape = (-1,)
        dtype = np.dtype(object) if name in texts else numpy_dtype(tensors[name].dtype)
        array = converted(name, shaped(name, array, shape), dtype)
        if array.ndim == len(shape or ()):
            # The first axis is the model's batch, so cut it into batches of the size that it takes.
            batch = max(shape[0], 1) if shape else 1
            # The first samples fill up the last batch.
            batches = (-(-len(array) // batch), batch, *array.shape[1:]) if shape else (1,)
            array = np.resize(array, batches)
        stacks[name] = array
    counts = {name: len(array) for name, array in stacks.items()}
    count = min(counts.values())
    if not count or count != max(counts.values()):
        raise ValueError(f"the inputs need one number of {option} samples above 0, got {counts}")
    return [
        (key, {name: stacks[name][index, ...] for name in signature.inputs})
        for index in range(count)
        for key, signature in signatures.items()
    ]
