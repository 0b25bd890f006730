"""Measures the speed targets, and writes them into docs/performance.md.

Each part runs in a process of its own, pinned before any library starts a thread.
"""

from __future__ import annotations

import argparse
import importlib
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from tflite_ops.bench import machine
from tflite_ops.cli import console
from tflite_ops.runtime.library import load

from . import flex, report


class Part(NamedTuple):
    module: str
    function: str
    threads: int = 1
    isa: str | None = None


PARTS = {
    "float32": Part("ops", "float32"),
    "xnnpack": Part("ops", "xnnpack"),
    "memory": Part("ops", "memory"),
    "avx2": Part("ops", "avx2", isa="avx2"),
    "float64": Part("ops", "float64"),
    "float16": Part("ops", "float16"),
    "complex64": Part("ops", "complex64"),
    "wide": Part("ops", "wide"),
    "int8": Part("ops", "int8"),
    "overhead": Part("interfaces", "overhead"),
    "compiled": Part("compiled_model", "measure"),
    "threads": Part("ops", "threads", threads=2),
    "formulas": Part("formulas", "measure"),
    "networks": Part("networks", "measure", threads=2),
    "native": Part("native_ops", "measure"),
    "scatters": Part("scatters", "measure"),
    "layers": Part("layers", "measure"),
    "images": Part("images", "measure"),
    "fft": Part("fft", "measure"),
    "audio": Part("audio", "measure"),
    "random": Part("random_numbers", "measure"),
    "linalg": Part("linalg", "measure"),
    "strings": Part("strings", "measure"),
    "text": Part("text", "measure"),
    "workloads": Part("workloads", "measure"),
    "training": Part("training", "measure"),
    "sizes": Part("interfaces", "sizes"),
}


def _measure_here(name: str, folder: Path) -> None:
    part = PARTS[name]
    machine.confine(part.threads, part.isa)
    with console.working(is_quiet=True) as progress:
        progress(name)
        rows = getattr(importlib.import_module(f"benchmarks.{part.module}"), part.function)()
    report.save(folder, name, rows)


def _measure(name: str, folder: Path) -> bool:
    # A part that fails must not leave its last figures to be published again.
    (folder / f"{name}.json").unlink(missing_ok=True)
    start = time.perf_counter()
    command = [sys.executable, "-m", "benchmarks", name, "--results", str(folder), "--here"]
    is_done = subprocess.run(command).returncode == 0
    print(f"{name}: {'measured' if is_done else 'FAILED'} in {time.perf_counter() - start:.0f} s")
    for row in report.rows_of(folder, name) if is_done else ():
        verdict = {True: "met", False: "SHORT of", None: ""}[row.met]
        print(f"  {row.title}: {row.measured}  {verdict} {row.target}".rstrip(), flush=True)
    return is_done


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of: {' '.join(PARTS)}")
    parser.add_argument(
        "--results", type=Path, help="write the figures and the page here, and leave the docs alone"
    )
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"no part {min(unknown)!r}; choose from {' '.join(PARTS)}")
    folder = arguments.results or report.RESULTS
    if arguments.here:
        _measure_here(arguments.parts[0], folder)
        return 0
    flex.install()
    names = [name for name in arguments.parts or PARTS if PARTS[name].isa in (None, *load().isas)]
    failed: list[str] = []
    for name in names:
        if name == "avx2" and load().isa == "avx2" and "float32" in {*names} - {*failed}:
            report.restate_as_avx2(folder)
        elif not _measure(name, folder):
            failed.append(name)
    print(f"Wrote {report.write_page(folder, list(PARTS))}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
