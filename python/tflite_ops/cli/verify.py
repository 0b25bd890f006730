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
        help="on the relative error; default: 1e-4, or four epsilons of a half type",
    )
    options.add_interpreter(parser)


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from .array_files import read_inputs
    from .differences import differences
    from .session import Session, open_interpreter

    files = arguments.inputs + arguments.more_inputs
    interpreter = open_interpreter(arguments.model, arguments)
    keys = list(interpreter.get_signature_list())
    if not keys:
        raise ValueError(
            f"{arguments.model} has no signature, so its inputs cannot be matched to the source's"
        )
    trials = []
    for key in [arguments.signature] if files or arguments.signature else keys:
        session = Session(arguments.model, interpreter, key)
        if files:
            given = [read_inputs(files, session.inputs)]
        else:
            given = [session.generated(), session.generated(seed=1, is_positive=False)]
        trials.append((session, [session.fitted(each) for each in given]))
    progress("Loading the source")
    loading = loading_options(arguments)
    from ..converter import reference_functions

    references = reference_functions(arguments.source, **loading)
    found = []
    for session, inputs in trials:
        if session.signature not in references:
            raise ValueError(
                f"the source has no signature {session.signature!r}, only {', '.join(references)}"
            )
        progress(f"Comparing {session.signature}")
        found += differences(session, references[session.signature], inputs, arguments.tolerance)
    rows = [
        [
            each.output if len(trials) == 1 else f"{each.signature}: {each.output}",
            *(f"{value:.2g}" for value in (each.absolute, each.relative, each.tolerance)),
            "ok" if each.passed else "FAILED",
        ]
        for each in found
    ]
    passed = all(each.passed for each in found)
    heading = ["output", "largest error", "relative", "tolerance", ""]
    lines = columns([heading, *rows], right_from=1)
    lines += [] if files else ["The inputs were generated."]
    data = {"passed": passed, "generated": not files, "outputs": [asdict(each) for each in found]}
    return Outcome(data, lines, status=int(not passed))
