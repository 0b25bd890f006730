"""Compiles and links the library.

`python -m tflite_ops.build.builder` puts the host's library into the package, for development.
"""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from ..files import replacing
from ..ops.stub import math_stub
from . import object_cache, toolchain
from .sources import ANDROID_LIBC, SourceTree, Unit, ops_named, target_sources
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
    zig_root = str(toolchain.zig_folder())
    # Compiling a copy means that an edit during the build cannot end up under the wrong hash.
    with tempfile.TemporaryDirectory(prefix="tflite-ops-") as folder:
        tree.write(Path(folder))

        def ensure(unit: Unit, wait: bool) -> None:
            def compile_to(output: Path) -> None:
                arguments = toolchain.compile_arguments(target, unit, zig_root=zig_root)
                toolchain.zig([*arguments, "-o", str(output)], Path(folder))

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
    paths = tree.files_read_by(unit, toolchain.include_folders(target))
    # The version stands for the compiler and its headers, wherever they are installed.
    arguments = toolchain.compile_arguments(target, unit, zig_root=toolchain.ZIGLANG_VERSION)
    return object_cache.object_path([*arguments, *paths, *(tree.files[path] for path in paths)])


def link_library(
    target: Target,
    tree: SourceTree,
    file_name: str,
    *,
    strip: bool = True,
    progress: Progress | None = None,
) -> bytes:
    objects = compile_objects(target, tree, progress)
    inputs = [toolchain.object_name(place) for place in range(len(objects))]
    with tempfile.TemporaryDirectory(prefix="tflite-ops-") as name:
        folder = Path(name)
        for cached, copy in zip(objects, inputs, strict=True):
            shutil.copyfile(cached, folder / copy)
        if target.system == "android":
            (stub,) = compile_objects(target, SourceTree(tree.files, (ANDROID_LIBC,)))
            toolchain.zig([*toolchain.ANDROID_LIBC_LINK_ARGUMENTS, str(stub), "-olibc.so"], folder)
            inputs.append("libc.so")
        if imports := toolchain.import_libraries(target, tree):
            tree.write(folder)
            for output, command in imports.items():
                toolchain.zig([*command, "-l", output], folder)
            inputs += imports
        arguments = toolchain.link_arguments(target, file_name, strip=strip)
        # A macOS signature holds the file's name.
        library = folder / "output" / file_name
        library.parent.mkdir()
        toolchain.zig([*arguments, *inputs, f"{toolchain.output_flag(target)}{library}"], folder)
        object_cache.remove_unused()
        return library.read_bytes()


def build_library(
    target: Target,
    tree: SourceTree,
    output: Path,
    *,
    strip: bool = True,
    progress: Progress | None = None,
) -> None:
    library = link_library(target, tree, output.name, strip=strip, progress=progress)
    # A process that has the old file mapped keeps it, and a failure leaves it whole.
    with replacing(output) as stream:
        stream.write(library)


def write_stub(folder: Path) -> None:
    (folder / "math.pyi").write_text(math_stub(), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description="Builds the host's library into the package.")
    parser.add_argument("--isa", help="only these ISAs, separated by commas")
    parser.add_argument("--only", default="", help="only these ops, likewise, by Python name")
    parser.add_argument("-o", "--output", type=Path, help="write the library here instead")
    arguments = parser.parse_args()
    target = host_target()
    if target is None:
        parser.error("there is no target for this host")
    known = [isa.name for isa in target.isas]
    wanted = arguments.isa.split(",") if arguments.isa else known
    if not set(wanted) <= set(known):
        parser.error(f"the ISAs of {target.name} are {', '.join(known)}")
    package = Path(__file__).parents[1]
    try:
        isas = tuple(isa for isa in target.isas if isa.name in wanted)
        tree = target_sources(replace(target, isas=isas), ops=ops_named(arguments.only))
        build_library(target, tree, arguments.output or package / target.library_name, strip=False)
    except (BuildError, ValueError) as error:
        sys.exit(str(error))
    if not arguments.output:
        write_stub(package)


if __name__ == "__main__":
    main()
