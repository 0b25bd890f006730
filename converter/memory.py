"""Keeps one stage's garbage from adding to the peak memory of the next."""

from __future__ import annotations

import ctypes
import gc
import mmap
import os
import platform
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Collecting garbage takes a few tenths of a second once TensorFlow is loaded.
_LARGE = 2**25
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3

_mapped: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


def is_large(folder: Path) -> bool:
    """Whether the model in it is worth saving memory on."""
    return sum(each.stat().st_size for each in folder.rglob("*")) > _LARGE


@contextmanager
def sparing() -> Iterator[None]:
    """For a stage that makes and frees the weights several times over.

    Once glibc has freed a large block, it takes any of up to 32 MB from its heap, and keeps them
    after use. Meanwhile each gets pages of its own. Afterwards glibc does as it would have.
    """
    gc.collect()
    release_freed_memory()
    is_tuned_by_user = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    tune = _GLIBC.mallopt if _GLIBC and not is_tuned_by_user else lambda *_: None
    tune(_M_MMAP_THRESHOLD, 2**20)
    try:
        yield
    finally:
        tune(_M_MMAP_THRESHOLD, 2**25)
        tune(_M_TRIM_THRESHOLD, 2**26)


def on_disk(content: bytes) -> mmap.mmap:
    """Its pages take memory only from when they are read until the next release."""
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.flush()
        _mapped.add(mapped := mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return mapped


def release_freed_memory() -> None:
    """glibc would hold on to several times the weights."""
    for each in list(_mapped) if hasattr(mmap, "MADV_DONTNEED") else ():
        each.madvise(mmap.MADV_DONTNEED)
    if _GLIBC:
        _GLIBC.malloc_trim(0)
