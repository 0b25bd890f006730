"""Run a model on arrays from .npy and .npz files, or on lines of text."""

from __future__ import annotations

import argparse
from pathlib import Path

from . import options
from .console import Outcome, Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a .tflite file")
    options.add_inputs(parser)
    parser.add_argument(
        "-o", "--output", type=Path, help="a .npz, or a .npy for one output; default: print them"
    )
    options.add_interpreter(parser)
    parser.add_argument(
        "--checkpoint-folder",
        type=Path,
        metavar="FOLDER",
        help="let the model save and restore files in here",
    )


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from . import array_files, text_files
    from .session import Session, open_interpreter

    progress("Loading")
    interpreter = open_interpreter(arguments.model, arguments)
    session = Session(arguments.model, interpreter, arguments.signature)
    if arguments.output:
        array_files.check_output(arguments.output, session.outputs)
    inputs = session.read(arguments.inputs + arguments.more_inputs)
    progress("Running")
    results = list(map(session, session.calls(inputs)))
    by_line = [name for name, array in inputs.items() if session.goes_by_line(name, array)]
    has_batch = any(session.inputs[name]["shape_signature"].size for name in by_line)
    outputs = text_files.joined(results, has_batch) if by_line else results[0]
    if any(array.dtype.kind == "f" for array in inputs.values()):
        outputs = session.real_values(outputs, session.outputs)
    described = {}
    lines = []
    for name, array in outputs.items():
        dtype = "string" if array.dtype == object else array.dtype.name
        described[name] = {"dtype": dtype, "shape": array.shape}
        lines.append(f"{name}: {dtype} {list(array.shape)}")
        if not arguments.output:
            described[name]["values"] = array
            lines += (text_files.shown(array) if dtype == "string" else str(array)).splitlines()
    if arguments.output:
        array_files.write_outputs(arguments.output, outputs)
        lines.append(f"Wrote {arguments.output}")
    data = {"signature": session.signature, "outputs": described, "file": arguments.output}
    return Outcome(data, lines)
