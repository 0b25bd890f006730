"""Run a model on arrays from .npy and .npz files."""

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


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from . import array_files
    from .session import Session, open_interpreter

    progress("Loading")
    interpreter = open_interpreter(arguments.model, arguments)
    session = Session(arguments.model, interpreter, arguments.signature)
    if arguments.output:
        array_files.check_output(arguments.output, session.outputs)
    inputs = array_files.read_inputs(arguments.inputs + arguments.more_inputs, session.inputs)
    progress("Running")
    outputs = session(session.fitted(inputs))
    if any(array.dtype.kind == "f" for array in inputs.values()):
        outputs = session.real_values(outputs, session.outputs)
    described = {}
    lines = []
    for name, array in outputs.items():
        described[name] = {"dtype": array.dtype.name, "shape": array.shape}
        lines.append(f"{name}: {array.dtype.name} {list(array.shape)}")
        if not arguments.output:
            described[name]["values"] = array
            lines += str(array).splitlines()
    if arguments.output:
        array_files.write_outputs(arguments.output, outputs)
        lines.append(f"Wrote {arguments.output}")
    data = {"signature": session.signature, "outputs": described, "file": arguments.output}
    return Outcome(data, lines)
