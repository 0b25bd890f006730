"""The pinned clang and linker, from PyPI's ziglang, and their command lines."""

from __future__ import annotations

import importlib.metadata
import os
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from .object_cache import cache_folder
from .sources import INCLUDE_FOLDERS, Unit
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


def compile_flags(target: Target, unit: Unit) -> list[str]:
    """With paths relative to the source tree, so the same on every machine."""
    return [
        *target.compile_flags,
        *CXX_FLAGS,
        *(isa_flags(unit.isa) if unit.isa else ()),
        *(f"-I{folder}" for folder in INCLUDE_FOLDERS),
    ]


def system_header_folders(target: Target) -> list[str]:
    """Relative to `zig_folder()`."""
    return ["lib/include", *(f"lib/libc/include/{name}" for name in target.libc_headers)]


def clang(target: Target, arguments: Sequence[str], folder: Path) -> None:
    """Plain clang: `zig cc` would add flags of its own, and cache each object a second time."""
    headers = [f"-isystem{zig_folder() / name}" for name in system_header_folders(target)]
    zig(["clang", "-nostdinc", *headers, *arguments], folder)


def link(target: Target, arguments: Sequence[str], folder: Path) -> None:
    zig(["cc", "-target", target.zig_triple, "-O2", *arguments], folder)


def zig(arguments: Sequence[str], folder: Path) -> None:
    cache = str(cache_folder() / "zig")
    finished = subprocess.run(
        [str(zig_folder() / "zig"), *arguments],
        cwd=folder,
        env={**os.environ, "ZIG_GLOBAL_CACHE_DIR": cache, "ZIG_LOCAL_CACHE_DIR": cache},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if finished.returncode != 0:
        raise BuildError(f"the compiler failed (status {finished.returncode}):\n{finished.stderr}")
