"""Compare a converted model with its source in TensorFlow, and fail past a tolerance."""

from __future__ import annotations

import argparse
import math
from dataclasses import asdict
from pathlib import Path

from . import options
from .console import Outcome, Progress, columns
from .convert import add_source, loading_options


def _tolerance(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a finite number of 0 or more")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("model", type=Path, metavar="MODEL", help="a .tflite file")
    options.add_inputs(parser)
    parser.add_argument(
        "--tolerance",
        type=_tolerance,
        help="on the relative error; default: what the model's own rounding explains",
    )
    options.add_interpreter(parser)


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from ..converter.checking.interpreter import File
    from ..converter.samples import Sample
    from ..converter.sources.requirements import require_tensorflow
    from .session import Session, open_interpreter

    files = arguments.inputs + arguments.more_inputs
    interpreter = open_interpreter(arguments.model, arguments)
    keys = list(interpreter.get_signature_list())
    if not keys:
        raise ValueError(
            f"{arguments.model} has no signature, so its inputs cannot be matched to the source's"
        )
    examples = []
    if files or arguments.signature:
        session = Session(arguments.model, interpreter, arguments.signature)
        keys = [str(session.signature)]
        if files:
            examples = [Sample(keys[0], each) for each in session.calls(session.read(files))]
    progress("Loading the source")
    loading = loading_options(arguments)
    require_tensorflow()
    from ..converter.checking.verify import verify

    progress("Comparing")
    file = File(arguments.model, False, arguments.runtime, arguments.library, arguments.threads)
    found, complaint = verify(arguments.source, file, keys, examples, arguments.tolerance, loading)
    rows = [
        [
            each.output if len(keys) == 1 else f"{each.signature}: {each.output}",
            *(f"{value:.2g}" for value in (each.absolute, each.relative, each.tolerance)),
            "FAILED" if each.problem else "random" if each.is_random else "ok",
        ]
        for each in found
    ]
    heading = ["output", "largest error", "relative", "tolerance", ""]
    lines = columns([heading, *rows], right_from=1)
    lines += [] if files else ["The inputs were generated."]
    lines += [complaint[0].upper() + complaint[1:]] if complaint else []
    data = {
        "passed": not complaint,
        "generated": not files,
        "mismatch": complaint,
        "outputs": [asdict(each) | {"passed": not each.problem} for each in found],
    }
    return Outcome(data, lines, status=int(bool(complaint)))
