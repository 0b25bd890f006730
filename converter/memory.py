"""Keeps one stage's garbage from adding to the peak memory of the next."""

from __future__ import annotations

import ctypes
import gc
import platform
from pathlib import Path

# Collecting takes a few tenths of a second once TensorFlow is loaded.
_WORTH_COLLECTING = 2**25


def collect_garbage(scratch: Path) -> None:
    """Only if the model in that folder is large."""
    if sum(each.stat().st_size for each in scratch.rglob("*")) > _WORTH_COLLECTING:
        gc.collect()
        release_freed_memory()


def release_freed_memory() -> None:
    """glibc would hold on to several times the weights."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
