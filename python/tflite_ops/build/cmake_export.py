"""The sources of a library with a CMake file, for iOS and for other toolchains."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from .sources import INCLUDE_FOLDERS, SourceTree
from .targets import CXX_FLAGS, Target, isa_flags
from .toolchain import BuildError

_FIRST_LINE = "# Made by `tflite-ops build --format cmake`."
_OLDEST_CLANG = 18


def write(target: Target, tree: SourceTree, headers: Mapping[str, str], folder: Path) -> None:
    """`headers` are the public ones, by name."""
    project = folder / "CMakeLists.txt"
    is_earlier_export = project.is_file() and project.read_bytes().startswith(_FIRST_LINE.encode())
    if folder.is_dir() and any(folder.iterdir()) and not is_earlier_export:
        raise BuildError(f"{folder} has other files in it; export to a new or empty folder")
    used = {path for unit in tree.units for path in tree.files_read_by(unit, INCLUDE_FOLDERS)}
    files = {
        project.name: _project(target, tree),
        **{path: tree.files[path] for path in sorted(used)},
        **{f"tflite_ops/include/{name}": text for name, text in headers.items()},
    }
    SourceTree(files, ()).write(folder)


def _project(target: Target, tree: SourceTree) -> str:
    lines = [
        _FIRST_LINE,
        f"# It is for the CPU of {target.name}, on any system with POSIX threads.",
        "cmake_minimum_required(VERSION 3.16)",
        "project(tflite_ops CXX)",
        "",
        'if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang" OR (CMAKE_CXX_COMPILER_ID STREQUAL "Clang"',
        f"    AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS {_OLDEST_CLANG}))",
        f'  message(FATAL_ERROR "tflite_ops needs the vector builtins of clang {_OLDEST_CLANG} or '
        'later: set CMAKE_CXX_COMPILER")',
        "endif()",
        "find_package(Threads REQUIRED)",
        "",
    ]
    # An application's -ffast-math would break the kernels, and these flags come after it.
    flags = ("-fno-fast-math", *CXX_FLAGS, *target.cpu_flags)
    parts = []
    for isa in dict.fromkeys(unit.isa for unit in tree.units):
        part = f"tflite_ops_{isa.name if isa else 'common'}"
        parts.append(f"$<TARGET_OBJECTS:{part}>")
        sources = [unit.path for unit in tree.units if unit.isa is isa]
        # As one group, or CMake would drop a second -mllvm for a duplicate.
        own_flags = [f'"SHELL:{" ".join(isa_flags(isa))}"'] if isa else []
        lines += [
            _command(f"add_library({part} OBJECT", sources),
            _command(f"target_compile_options({part} PRIVATE", [*flags, *own_flags]),
            f"target_include_directories({part} PRIVATE {' '.join(INCLUDE_FOLDERS)})",
            f"set_target_properties({part} PROPERTIES POSITION_INDEPENDENT_CODE ON)",
            "",
        ]
    if len(target.isas) > 1:
        lines += [
            "# Never static: an archive would not keep the order that stops the linker from taking",
            "# a common inline function from an object that needs a newer CPU.",
            _command("add_library(tflite_ops SHARED", parts),
        ]
    else:
        lines.append(_command("add_library(tflite_ops", parts))
    lines += [
        "target_include_directories(tflite_ops INTERFACE tflite_ops/include)",
        "target_link_libraries(tflite_ops PRIVATE Threads::Threads ${CMAKE_DL_LIBS})",
    ]
    return "\n".join(lines) + "\n"


def _command(opening: str, arguments: Iterable[str]) -> str:
    return "\n  ".join([opening, *arguments]) + ")"
