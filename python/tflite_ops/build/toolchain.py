"""The pinned clang and linker, from PyPI's ziglang, and their command lines."""

from __future__ import annotations

import importlib.metadata
import os
import subprocess
import sysconfig
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from .object_cache import cache_folder
from .sources import INCLUDE_FOLDERS, SYSTEM_HEADERS, SourceTree, Unit
from .targets import CXX_FLAGS, Target, isa_flags

ZIGLANG_VERSION = "0.17.1"


class BuildError(RuntimeError):
    """The library cannot be built as asked. The message says why."""


@cache
def zig_folder() -> Path:
    advice = f"run `pip install ziglang=={ZIGLANG_VERSION}`, or install the [build] extra"
    try:
        ziglang = importlib.metadata.distribution("ziglang")
    except importlib.metadata.PackageNotFoundError:
        raise BuildError(f"building needs the compiler: {advice}") from None
    if ziglang.version != ZIGLANG_VERSION:
        raise BuildError(f"ziglang {ziglang.version} is not the pinned compiler: {advice}")
    return Path(str(ziglang.locate_file("ziglang")))


def include_folders(target: Target) -> tuple[str, ...]:
    """Within the source tree."""
    return (*INCLUDE_FOLDERS, *SYSTEM_HEADERS.get(target.system, ()))


def compile_arguments(target: Target, unit: Unit, *, zig_root: str, root: str = ".") -> list[str]:
    """Plain clang: `zig cc` would add flags of its own, and cache each object a second time."""
    system_headers = ["include", *(f"libc/include/{name}" for name in target.libc_headers)]
    return [
        "clang",
        "-nostdinc",
        *(f"-isystem{zig_root}/lib/{folder}" for folder in system_headers),
        *(f"-I{root}/{folder}" for folder in include_folders(target)),
        *target.compile_flags,
        *CXX_FLAGS,
        *(isa_flags(unit.isa) if unit.isa else target.common_flags),
        "-c",
        f"{root}/{unit.path}",
    ]


def object_name(place: int) -> str:
    """By its place in the link order, since the Mach-O linker sorts its inputs by path."""
    return f"{place:04}.o"


def link_arguments(target: Target, file_name: str, *, strip: bool = True) -> list[str]:
    """For a shared library. The inputs follow, and the output after `output_flag`."""
    if target.system == "windows":  # It needs nothing that the linker's driver would add.
        symbols = [] if strip else ["-debug:symtab"]
        return ["lld-link", "-lldmingw", "-dll", *symbols, *target.link_flags(file_name)]
    return [
        *("build-lib", "-dynamic", "-target", target.zig_triple, "-OReleaseFast"),
        *("--name", "tflite_ops", "-fstrip" if strip else "-fno-strip"),
        *target.link_flags(file_name),
    ]


def output_flag(target: Target) -> str:
    return "-out:" if target.system == "windows" else "-femit-bin="


ANDROID_LIBC_LINK_ARGUMENTS = ("ld.lld", "-shared", "-soname", "libc.so")
"""For the stand-in that gives an Android library its DT_NEEDED, and refuses any unlisted call."""


def import_libraries(target: Target, tree: SourceTree, root: str = ".") -> dict[str, list[str]]:
    """For each DLL that we call, the command that makes its import library. `-l OUTPUT` follows."""
    return {
        f"{Path(path).stem}.lib": ["dlltool", "-m", "i386:x86-64", "-d", f"{root}/{path}"]
        for path in tree.files
        if target.system == "windows" and path.endswith(".def")
    }


def zig(arguments: Sequence[str], folder: Path) -> None:
    cache = str(cache_folder() / "zig")
    finished = subprocess.run(
        [str(zig_folder() / f"zig{sysconfig.get_config_var('EXE')}"), *arguments],
        cwd=folder,
        env={**os.environ, "ZIG_GLOBAL_CACHE_DIR": cache, "ZIG_LOCAL_CACHE_DIR": cache},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if finished.returncode != 0:
        raise BuildError(f"the compiler failed (status {finished.returncode}):\n{finished.stderr}")
