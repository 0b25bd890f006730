"""Finds and loads the native library."""

from __future__ import annotations

import sys
from pathlib import Path


def library_path() -> str:
    """The shared library, for C, `benchmark_model --external_delegate_path` and other bindings."""
    suffix = "dylib" if sys.platform == "darwin" else "so"
    return str(Path(__file__).with_name(f"libtflite_ops.{suffix}"))
