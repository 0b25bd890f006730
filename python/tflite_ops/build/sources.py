"""The C++ of one build, hand-written and generated, and how each file of it is compiled."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..codegen.generate import Filter, generate
from ..codegen.isa import Isa
from ..ops import registry
from ..ops.definition import Op
from ..ops.native import NativeOp
from .targets import Target

INCLUDE_FOLDERS = ("tflite_ops", "tflite_ops/include", ".")
SYSTEM_HEADERS = {
    "android": ("tflite_ops/platforms/android/libc",),
    "windows": ("tflite_ops/platforms/windows/posix",),
}
"""Our own, for what the compiler's package lacks."""

_INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
# These are in every library, and compiled once for all its ISAs.
_COMMON_FOLDERS = ("base", "attributes", "delegate", "elementwise", "kernels/support")


@dataclass(frozen=True)
class Unit:
    """One run of the compiler."""

    path: str
    isa: Isa | None = None


JNI = Unit("tflite_ops/platforms/android/jni.cc")
ANDROID_LIBC = Unit("tflite_ops/platforms/android/libc_stub.cc")
_COMPILED_MODEL = Unit("tflite_ops/hosts/compiled_model.cc")
_SYSTEM_UNITS = {
    "linux": (_COMPILED_MODEL, Unit("tflite_ops/hosts/flex.cc")),
    "macos": (_COMPILED_MODEL,),
    "android": (JNI,),
    "windows": tuple(
        Unit(f"tflite_ops/platforms/windows/{name}.cc") for name in ("files", "runtime", "threads")
    ),
}


@dataclass(frozen=True)
class SourceTree:
    files: Mapping[str, str]
    """The text of each file, by its relative path."""
    units: tuple[Unit, ...]
    """In link order: common code, then the ISAs from worst to best. The linker keeps the first copy
    of an inline function, so it never takes one that needs more of the CPU than its caller."""

    def adding(self, *units: Unit) -> SourceTree:
        return SourceTree(self.files, (*units, *self.units))

    def files_read_by(self, unit: Unit, include_folders: Sequence[str]) -> list[str]:
        """The unit's source and the files of this tree that it includes, directly or not."""
        found = [unit.path]
        for path in found:
            folders = (posixpath.dirname(path), *include_folders)
            for name in _INCLUDE.findall(self.files[path]):
                candidates = (posixpath.normpath(f"{folder}/{name}") for folder in folders)
                header = next((each for each in candidates if each in self.files), None)
                if header and header not in found:
                    found.append(header)
        return found

    def write(self, folder: Path) -> None:
        for path, text in self.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8", newline="\n")


def native_folder() -> Path:
    """The hand-written sources: inside an installed package, or at the root of a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "native"
    return installed if installed.is_dir() else package.parents[1] / "tflite_ops"


def hand_written_files() -> dict[str, str]:
    root = native_folder()
    return {
        f"tflite_ops/{path.relative_to(root).as_posix()}": path.read_text(encoding="utf-8")
        # Windows would sort paths without their case, and this is the order of linking.
        for path in sorted(root.rglob("*"), key=lambda path: path.parts)
        if path.suffix in (".h", ".cc", ".c", ".inc", ".def")
    }


def library_sources(
    isas: Sequence[Isa],
    *,
    ops: Iterable[Op | NativeOp] | None = None,
    keep: Filter | None = None,
    guards: bool = True,
) -> SourceTree:
    """The library with `ops` (by default all), and of those the kernels that `keep` accepts.

    `guards` are for the stock kernels, so a model that has only our ops needs none.
    """
    chosen = list(registry.all_ops().values() if ops is None else ops)
    files = hand_written_files()
    native = [op for op in chosen if isinstance(op, NativeOp)]
    parts = {
        "kHasNativeOps": bool(native),
        "kHasCheckpoints": any(op.uses_files for op in native),
        "kHasGuards": guards,
    }
    files["generated/parts.h"] = "".join(
        f"constexpr bool {name} = {str(has).lower()};\n" for name, has in parts.items()
    )
    units: list[Unit] = []
    for path in files:
        folder = posixpath.dirname(path).removeprefix("tflite_ops/")
        if not path.endswith(".cc"):
            continue
        if folder == "elementwise/per_isa":
            units += [Unit(path, isa) for isa in isas]
        elif folder in _COMMON_FOLDERS or (guards and folder == "stock"):
            units.append(Unit(path))
    for source in generate(isas, ops=chosen, keep=keep):
        files[source.path] = source.text
        if source.path.endswith(".cc"):
            units.append(Unit(source.path, source.isa))
    rank = {isa: place for place, isa in enumerate([None, *reversed(isas)])}
    return SourceTree(files, tuple(sorted(units, key=lambda unit: rank.get(unit.isa, len(rank)))))


def target_sources(
    target: Target,
    *,
    ops: Iterable[Op | NativeOp] | None = None,
    keep: Filter | None = None,
    guards: bool = True,
) -> SourceTree:
    tree = library_sources(target.isas, ops=ops, keep=keep, guards=guards)
    # There it would take a 16 KB page of its own, which is a fifth of a library for one op.
    if target.system == "macos" and not guards:
        return tree
    return tree.adding(*_SYSTEM_UNITS.get(target.system, ()))


def ops_named(names: str) -> list[Op | NativeOp]:
    """The ops in a comma-separated list of Python names. An empty list means all."""
    known = registry.all_ops()
    wanted = names.split(",") if names else list(known)
    if unknown := [name for name in wanted if name not in known]:
        raise ValueError(f"there is no op {unknown[0]!r}; `tflite-ops ops` lists them")
    return [known[name] for name in wanted]
