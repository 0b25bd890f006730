"""Measures the error of the kernels, compiled from the definitions as they are now."""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from tqdm import tqdm

from tflite_ops.build.builder import build_library
from tflite_ops.build.sources import library_sources
from tflite_ops.build.targets import host_target
from tflite_ops.build.toolchain import BuildError
from tflite_ops.language import dtypes as dt
from tflite_ops.ops import registry
from tflite_ops.runtime.library import load

from . import lowered, plot, table
from .cases import Case, cases
from .check import Worst, measure, sample
from .prove import is_recorded, is_settled, prove


def _names(text: str) -> list[str]:
    return text.split(",")


def _positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m tools.accuracy", description=__doc__)
    add = parser.add_argument
    add("ops", nargs="*", help="by default, all")
    add(
        "--group",
        type=_names,
        default=[],
        help="the ops of these groups (core, erf, activation, special, arithmetic, gradient)",
    )
    add(
        "--dtype",
        type=_names,
        default=list(dt.BY_NAME),
        help="only these types, separated by commas",
    )
    add("--prove", action="store_true", help="try every float32, and record what is not on record")
    add("--record", action="store_true", help="like --prove, but only samples float32")
    add("--docs", type=Path, metavar="FOLDER", help="then write the op table and the plot there")
    add("--isa", type=_names, help="only these ISAs, separated by commas")
    add("--samples", type=_positive, default=100_000, help="per case; mpmath judges a hundredth")
    add("--seed", type=int, default=0)
    add("--show", type=_positive, default=1, metavar="N", help="list up to N failures of each case")
    add("--library", type=Path, help="measure this library instead of building one")
    return parser


def _select(names: list[str], groups: list[str], types: list[str]) -> list[Case]:
    ops = registry.elementwise_ops()
    unknown = (set(names) - ops.keys()) | (set(groups) - {op.group for op in ops.values()})
    if unknown := unknown | (set(types) - dt.BY_NAME.keys()):
        raise ValueError(f"no such op, group or type: {', '.join(sorted(unknown))}")
    grouped = [name for name, op in ops.items() if op.group in groups]
    wanted = [ops[name] for name in dict.fromkeys([*names, *grouped] or ops)]
    chosen = [case for op in wanted for case in cases(op) if case.signature.dtype.name in types]
    if not chosen:
        raise ValueError("none of these ops takes any of these types")
    return chosen


def _build(chosen: list[Case], isas: list[str] | None, folder: Path) -> Path:
    target = host_target()
    if target is None:
        raise ValueError("there is no target for this host")
    known = [isa.name for isa in target.isas]
    if isas and not set(isas) <= set(known):
        raise ValueError(f"the ISAs of this host are {', '.join(known)}")
    wanted = {(case.op, case.signature) for case in chosen}
    tree = library_sources(
        [isa for isa in target.isas if isa.name in (isas or known)],
        ops={case.op for case in chosen},
        keep=lambda op, signature: (op, signature) in wanted,
    )
    build_library(target, tree, folder / target.library_name)
    return folder / target.library_name


def _run(arguments: argparse.Namespace, folder: Path) -> bool:
    chosen = _select(arguments.ops, arguments.group, arguments.dtype)
    if arguments.docs and not (
        arguments.docs.is_dir() and len(chosen) == len(_select([], [], list(dt.BY_NAME)))
    ):
        raise ValueError("--docs takes a folder that exists, and covers every op and type")
    isas = arguments.isa
    library = arguments.library or _build(chosen, isas, folder)
    isas = isas or load(library).isas
    by_sweep, samples, seed = arguments.prove, arguments.samples, arguments.seed
    is_recording = arguments.prove or arguments.record or arguments.docs
    passed = True
    for case in tqdm(chosen, unit="case", leave=False, disable=None):
        runners = {isa: case.runner(isa, library) for isa in isas}
        if not (is_recording and is_recorded(case)):
            found = measure(case, runners, sample(case, runners, samples, seed), arguments.show)
        elif is_settled(case, isas, by_sweep=by_sweep):
            continue
        else:
            worst = prove(case, runners, by_sweep=by_sweep, samples=samples, seed=seed)
            found = {isa: [each] for isa, each in worst.items()}
        for isa, points in found.items():
            passed &= _report(case, isa, points)
    if arguments.docs:
        lowered.record(chosen, samples)
        (arguments.docs / "ops.md").write_text(table.render(), encoding="utf-8")
        plot.draw(arguments.docs / "accuracy.png", library)
    return passed


def _report(case: Case, isa: str, points: list[Worst]) -> bool:
    failures = [each for each in points if not each.error <= case.bound]
    verdict = "FAIL" if failures else "pass"
    tqdm.write(f"{verdict} {case.name:<24} {isa:<8} bound {case.bound:g}, {points[0]}")
    for each in failures[1:]:
        tqdm.write(f"     {each}")
    sys.stdout.flush()
    return not failures


def main() -> int:
    parser = _parser()
    with tempfile.TemporaryDirectory(prefix="tflite-ops-") as folder:
        try:
            return 0 if _run(parser.parse_args(), Path(folder)) else 1
        except (ValueError, OSError, BuildError) as error:
            parser.error(str(error))


if __name__ == "__main__":
    sys.exit(main())
