"""A program that times the elementwise kernels on a device, with no runtime and no model."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from pathlib import Path

from ..codegen.generate import Filter, select
from ..ops.definition import Op
from ..ops.native import NativeOp
from . import toolchain
from .builder import Progress, compile_objects
from .sources import INCLUDE_FOLDERS, SourceTree, library_sources
from .targets import TARGETS, Target

_SOURCE = "tflite_ops/platforms/benchmark.cc"


def link_benchmark(
    target: Target, ops: Iterable[Op | NativeOp], keep: Filter | None, progress: Progress | None
) -> bytes:
    """On Linux and Android, which get the same static program."""
    if target.system == "android":
        target = next(t for t in TARGETS.values() if t.system == "linux" and t.isas == target.isas)
    elementwise = [op for op in select(ops, keep) if isinstance(op, Op)]
    tree = library_sources(target.isas, ops=elementwise, keep=keep)
    files = {**tree.files, "generated/typical_ranges.h": _typical_ranges(elementwise)}
    objects = compile_objects(target, tree, progress)
    triple = target.zig_triple
    if target.system == "linux":  # Of the two C libraries, only musl links statically.
        triple = triple.partition(".")[0].replace("gnu", "musl")
    with tempfile.TemporaryDirectory(prefix="tflite-ops-") as name:
        folder = Path(name)
        SourceTree(files, ()).write(folder)
        toolchain.zig(
            [
                *("build-exe", "-target", triple, "-OReleaseFast", "-fstrip", "-lc"),
                *(f"-I{each}" for each in INCLUDE_FOLDERS),
                *("-cflags", "-std=c++17", "-fno-exceptions", "-Wall", "-Werror", "--", _SOURCE),
                *map(str, objects),
                "-femit-bin=benchmark",
            ],
            folder,
        )
        return (folder / "benchmark").read_bytes()


def _typical_ranges(ops: Iterable[Op]) -> str:
    def ranges(op: Op) -> str:
        return ", ".join(f"{{{float(low)}, {float(high)}}}" for low, high in op.typical)

    return "".join(f'{{"{op.custom_name}", {{{ranges(op)}}}}},\n' for op in ops)
