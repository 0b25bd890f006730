"""Compiled objects, kept by a hash of everything that went into them."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

_UNUSED_SECONDS_BEFORE_REMOVAL = 30 * 24 * 3600


def cache_folder() -> Path:
    if chosen := os.environ.get("TFLITE_OPS_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tflite-ops"


def object_path(ingredients: Iterable[str]) -> Path:
    digest = hashlib.sha256("\0".join(ingredients).encode()).hexdigest()
    return cache_folder() / "objects" / f"{digest[:40]}.o"


def ensure(path: Path, compile_to: Callable[[Path], object], *, wait: bool) -> bool:
    """Compiles a missing object. Without `wait`, gives False if another build has it in hand."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with _lock(path.with_suffix(".lock"), wait) as is_held:
            if not is_held:
                return False
            if not path.exists():
                partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
                compile_to(partial)
                partial.replace(path)
    os.utime(path)
    return True


def cached_copy(library: str) -> Path:
    """Its name follows from its content."""
    content = Path(library).read_bytes()
    path = object_path([hashlib.sha256(content).hexdigest()]).with_suffix(Path(library).suffix)
    # Another process may have made it first, and have it loaded.
    with contextlib.suppress(PermissionError):
        ensure(path, lambda copy: copy.write_bytes(content), wait=True)
    return path


def remove_unused() -> None:
    oldest = time.time() - _UNUSED_SECONDS_BEFORE_REMOVAL
    for path in (cache_folder() / "objects").glob("[0-9a-f]" * 40 + "*"):
        # Another build may be renaming or removing the same file, or Windows have it loaded.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if path.stat().st_mtime < oldest:
                path.unlink()


@contextlib.contextmanager
def _lock(path: Path, wait: bool) -> Iterator[bool]:
    """Only saves work: the rename alone keeps the cache sound, so Windows can do without."""
    if sys.platform == "win32":
        yield True
        return
    import fcntl

    with path.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            yield False
        else:
            yield True
