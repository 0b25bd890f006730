"""Writes a file whole or not at all."""

from __future__ import annotations

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def check_writable(path: Path) -> None:
    """Raises now what writing `path` would raise after the long work."""
    target = path.resolve()
    if target.is_dir():
        problem = errno.EISDIR
    elif not target.parent.is_dir():
        problem = errno.ENOENT
    elif not os.access(target if target.exists() else target.parent, os.W_OK):
        problem = errno.EACCES
    else:
        return
    raise OSError(f"cannot write {path}: {os.strerror(problem)}")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` only if the block succeeds."""
    check_writable(path)
    target = path.resolve()
    draft = target.with_name(f".tflite-ops-{uuid.uuid4().hex}")
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must stay what it is.
            with path.open("wb") as stream:
                yield stream
            return
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if draft.exists():
            draft.unlink()
