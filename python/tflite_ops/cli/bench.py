"""Time ops beside the peers that are installed, or time a model.

With no argument, it times erf and acos.
"""

from __future__ import annotations

import argparse
import dataclasses
import itertools
from pathlib import Path
from typing import Any

from ..bench import machine, table, timing
from ..language import dtypes as dt
from ..ops import registry
from ..ops.definition import Op
from . import options
from .console import Outcome, Progress, columns
from .ops import find


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "subjects", nargs="*", metavar="OP|MODEL", help='op names, "all", or one .tflite file'
    )
    parser.add_argument(
        "--dtype",
        action="append",
        choices=dt.BY_NAME,
        metavar="DTYPE",
        help="default: float32 (repeatable)",
    )
    parser.add_argument(
        "--size", action="append", type=options.positive, help="default: 65536 (repeatable)"
    )
    parser.add_argument("--wide", action="store_true", help="inputs that reach the cold paths")
    parser.add_argument("--isa", help="force ours to this ISA, and with avx2 the peers too")
    parser.add_argument(
        "--peers", help='some of numpy,scipy,torch,xla,onnx,xnnpack, or "none"; default: installed'
    )
    parser.add_argument(
        "--seconds", type=float, default=0.2, help="time spent on each contender; default: 0.2"
    )
    parser.add_argument(
        "-i", "--input", action="append", help="a model's inputs, as for `run`; default: generated"
    )
    options.add_import(parser)
    options.add_interpreter(parser)


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    machine.confine(arguments.threads, arguments.isa)
    from ..arrays.own import import_files
    from ..runtime.library import load

    import_files(arguments.imports)
    subjects = arguments.subjects or ["erf", "acos"]
    isa = arguments.isa or load(arguments.library).isa
    is_model = len(subjects) == 1 and not subjects[0].isidentifier()
    progress("Loading")
    if is_model:
        results = [_time_model(Path(subjects[0]), arguments)]
    else:
        results = _time_ops(subjects, arguments, progress)
    unit, rows = table.cells(results)
    setup = {"processor": machine.processor(), "isa": isa, "threads": arguments.threads}
    lines = [f"{setup['processor']}, {isa}, {arguments.threads} thread(s); {unit}"]
    lines += columns(rows, right_from=1)
    speedups = [each.speedup for each in results if each.speedup]
    if len(speedups) > 1:
        lines.append(f"Geometric mean of the speedups: {timing.geometric_mean(speedups):.2f}x")
    described: list[Any] = [
        dataclasses.asdict(each) | {"fastest_peer": each.fastest_peer, "speedup": each.speedup}
        for each in results
    ]
    return Outcome(setup | {"results": described}, lines)


def _time_model(path: Path, arguments: argparse.Namespace) -> timing.Result:
    from .session import Session, open_interpreter

    session = Session(path, open_interpreter(path, arguments), arguments.signature)
    given = session.read(arguments.input) if arguments.input else session.generated()
    inputs = session.calls(given)[0]
    contender = timing.Contender("time", lambda: session(inputs))
    contender.call()  # The first call allocates.
    best = timing.best_times([contender], arguments.seconds)[contender]
    return timing.Result(path.name, 1, {"time": best}, {})


def _time_ops(
    names: list[str], arguments: argparse.Namespace, progress: Progress
) -> list[timing.Result]:
    from ..bench import per_op

    installed = per_op.installed_peers()
    wanted = arguments.peers.split(",") if arguments.peers else list(installed)
    if absent := set(wanted) - {"none", *installed}:
        raise ValueError(f"no peer {min(absent)!r} is installed; there are {', '.join(installed)}")
    dtypes = list(dict.fromkeys(arguments.dtype or ["float32"]))
    sizes = list(dict.fromkeys(arguments.size or [65_536]))
    everything = [op for op in registry.elementwise_ops().values() if not op.takes_output_dtype]
    ops = everything if names == ["all"] else [find(name) for name in names]
    cases = [
        (op, dtype, size)
        for op, dtype, size in itertools.product(ops, dtypes, sizes)
        if names != ["all"] or dt.BY_NAME[dtype] in op.dtypes
    ]
    results: list[timing.Result] = []
    for op, dtype, size in cases:
        if not isinstance(op, Op) or op not in everything:
            raise ValueError(f"{op.name} can only be timed in a model: give a .tflite file")
        parts = [op.name, *[dtype] * (len(dtypes) > 1), *[f"{size:,}"] * (len(sizes) > 1)]
        progress(" ".join(parts), len(results), len(cases))
        result = per_op.compare_op(
            op,
            dtype,
            size,
            peers=[installed[name] for name in wanted if name != "none"],
            wide=arguments.wide,
            threads=arguments.threads,
            interfaces=["invoke"] if arguments.library else ["invoke", "math"],
            library=arguments.library,
            seconds=arguments.seconds,
        )
        results.append(dataclasses.replace(result, label=" ".join(parts)))
    return results
