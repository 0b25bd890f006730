"""Compiles and links the library.

`python -m tflite_ops.compiler.build` puts the host's library into the package, for development.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..ops import registry
from . import object_cache, toolchain
from .sources import SourceTree, Unit, library_sources
from .targets import Target, host_target
from .toolchain import BuildError

Progress = Callable[[int, int], None]
"""Told how many objects are ready, and of how many."""


def compile_objects(
    target: Target, tree: SourceTree, progress: Progress | None = None
) -> list[Path]:
    """The cached object of each unit, in order."""
    objects = {unit: _object_path(target, tree, unit) for unit in tree.units}
    ready: set[Unit] = set()
    # Compiling a copy means that an edit during the build cannot end up under the wrong hash.
    with tempfile.TemporaryDirectory(prefix="tflite-ops-") as folder:
        tree.write(Path(folder))

        def ensure(unit: Unit, wait: bool) -> None:
            def compile_to(output: Path) -> None:
                flags = toolchain.compile_flags(target, unit)
                toolchain.clang(target, [*flags, "-c", unit.path, "-o", str(output)], Path(folder))

            if object_cache.ensure(objects[unit], compile_to, wait=wait):
                ready.add(unit)
                if progress:
                    progress(len(ready), len(objects))

        longest_first = sorted(tree.units, key=lambda unit: -len(tree.files[unit.path]))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda unit: ensure(unit, wait=False), longest_first))
        for unit in objects.keys() - ready:
            ensure(unit, wait=True)
    return list(objects.values())


def _object_path(target: Target, tree: SourceTree, unit: Unit) -> Path:
    texts = [part for path in tree.files_read_by(unit) for part in (path, tree.files[path])]
    flags = toolchain.compile_flags(target, unit)
    return object_cache.object_path([toolchain.ZIGLANG_VERSION, *flags, *texts])


def build_library(
    target: Target,
    tree: SourceTree,
    output: Path,
    *,
    strip: bool = True,
    progress: Progress | None = None,
) -> None:
    objects = compile_objects(target, tree, progress)
    _link(target, [*target.link_flags(output.name), *(["-s"] if strip else [])], objects, output)
    object_cache.remove_unused()


def _link(target: Target, flags: Sequence[str], objects: Sequence[Path], output: Path) -> None:
    # A process that has the old file mapped keeps it, and a failure leaves it whole.
    with tempfile.TemporaryDirectory(prefix=".tflite-ops-", dir=output.parent) as folder:
        toolchain.link(target, [*flags, *map(str, objects), "-o", output.name], Path(folder))
        Path(folder, output.name).replace(output)


def main() -> None:
    parser = argparse.ArgumentParser(description="Builds the host's library into the package.")
    parser.add_argument("--isa", help="only these ISAs, separated by commas")
    parser.add_argument("--only", help="only these ops, by Python name, separated by commas")
    parser.add_argument("-o", "--output", type=Path, help="write the library here instead")
    arguments = parser.parse_args()
    target = host_target()
    if target is None:
        parser.error("there is no target for this host")
    isas = {isa.name: isa for isa in target.isas}
    ops = registry.all_ops()
    wanted_isas = arguments.isa.split(",") if arguments.isa else list(isas)
    wanted_ops = arguments.only.split(",") if arguments.only else list(ops)
    if unknown := (set(wanted_isas) - isas.keys()) | (set(wanted_ops) - ops.keys()):
        parser.error(f"no such op or ISA: {', '.join(sorted(unknown))}")
    tree = library_sources(
        [isa for isa in target.isas if isa.name in wanted_isas],
        ops=[ops[name] for name in wanted_ops],
    )
    output = arguments.output or Path(__file__).parents[1] / target.library_name
    try:
        build_library(target, tree, output.absolute(), strip=False)
    except BuildError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
