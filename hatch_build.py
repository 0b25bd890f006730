"""Compiles the library into a wheel. TFLITE_OPS_TARGET names a target other than the host."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent / "python"))

from tflite_ops.build.builder import build_library, write_stub
from tflite_ops.build.sources import target_sources
from tflite_ops.build.targets import TARGETS, Target, host_target


def _wheel_target() -> Target | None:
    name = os.environ.get("TFLITE_OPS_TARGET")
    if not name:
        return host_target()
    choices = [each.name for each in TARGETS.values() if each.system != "android"]
    if name not in choices:
        sys.exit(f"TFLITE_OPS_TARGET={name} has no wheel; choose from {', '.join(choices)}")
    return TARGETS[name]


class NativeLibraryHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        target = _wheel_target()
        self._scratch = Path(tempfile.mkdtemp(prefix="tflite-ops-"))
        folder = Path(self.root, "python/tflite_ops") if version == "editable" else self._scratch
        write_stub(folder)
        if target:
            build_library(target, target_sources(target), folder / target.library_name)
            # The library is loaded with ctypes, so it suits every version of Python.
            build_data.update(tag=f"py3-none-{target.platform}", pure_python=False)
        # `sources` renames these too, and would take a bare tflite_ops/ for the C++ folder.
        for path in self._scratch.iterdir():
            build_data["force_include"][str(path)] = f"python/tflite_ops/{path.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._scratch)
