"""Convert and run an option pricer that the stock runtime refuses."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

from ..files import check_writable, replacing
from .console import Outcome, Progress, one_line

_OPTIONS = 65_536


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, help="keep the converted model in this file")


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    if arguments.output:
        check_writable(arguments.output)
    progress("Loading TensorFlow")
    from .. import converter, inspection, model_file
    from ..bench.timing import Contender, best_times
    from ..converter.checking.differences import largest_errors
    from ..models import black_scholes
    from ..runtime.registrar import Interpreter
    from ..runtime.runtimes import interpreter_module

    progress("Converting")
    source, inputs = black_scholes.build(), black_scholes.example_inputs(_OPTIONS)
    model = converter.convert(source)
    needed = inspection.inspect(model_file.load(model)).library_ops
    progress("Running")
    try:
        interpreter_module().Interpreter(model_content=model).get_signature_runner()(**inputs)
        refusal = None
    except RuntimeError as error:
        refusal = one_line(error).partition(" See instructions")[0]
    ours = Contender(
        "ours", partial(Interpreter(model_content=model).get_signature_runner(), **inputs)
    )
    theirs = Contender("TensorFlow", partial(source, **inputs))
    got, expected = ours.result(), theirs.result()
    errors = [largest_errors(got[name], expected[name].numpy()) for name in expected]
    absolute, relative = map(max, zip(*errors, strict=True))
    seconds = best_times([ours, theirs], 0.2)
    lines = [
        f"1. Converted a Black-Scholes pricer to {len(model):,} bytes, with {', '.join(needed)}.",
        f"2. The stock runtime says: {refusal}" if refusal else "2. The stock runtime runs it too.",
        f"3. With tflite_ops.Interpreter it prices {_OPTIONS:,} options.",
        f"   Largest error against TensorFlow: {absolute:.1e} ({relative:.1e} relative)",
        f"   Time: {seconds[ours] * 1e3:.2f} ms on one thread; TensorFlow takes "
        f"{seconds[theirs] * 1e3:.2f} ms",
    ]
    if arguments.output:
        with replacing(arguments.output) as stream:
            stream.write(model)
        lines.append(f"Wrote {arguments.output}")
    data = {
        "library_ops": needed,
        "stock_error": refusal,
        "options": _OPTIONS,
        "absolute_error": absolute,
        "relative_error": relative,
        "seconds": seconds[ours],
        "tensorflow_seconds": seconds[theirs],
    }
    return Outcome(data, lines)
