"""Unpacks a SavedModel from a zip or tar archive."""

from __future__ import annotations

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from ..errors import ConversionError
from .saved_model import FILE_NAMES, FOLDERS

_STARTS = (b"PK\x03\x04", b"\x1f\x8b")
# zipfile raises the last for a password, or a compression that it lacks.
_DAMAGED = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError)


class _Member(NamedTuple):
    path: PurePosixPath
    size: int
    open: Callable[[], Any]


def is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4).startswith(_STARTS) or path.suffix.lower() in (".zip", ".tar")


def unpack_saved_model(archive: Path, folder: Path) -> None:
    """Writes only the model's own plain files, and only into `folder`."""
    try:
        with _members(archive) as members:
            wanted = _model_files(archive, members)
            size = sum(each.size for each in wanted)
            if size > shutil.disk_usage(folder).free:
                raise ConversionError(f"{archive} holds {size:,} bytes, more than {folder} can")
            for member in wanted:
                (folder / member.path).parent.mkdir(parents=True, exist_ok=True)
                with member.open() as source, (folder / member.path).open("wb") as target:
                    shutil.copyfileobj(source, target)
    except _DAMAGED as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise ConversionError(f"cannot read the archive {archive}: {cause}") from error


@contextmanager
def _members(path: Path) -> Iterator[list[_Member]]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            yield [
                _Member(_path(each.filename), each.file_size, partial(zipped.open, each))
                for each in zipped.infolist()
                if not each.filename.endswith(("/", "\\"))
            ]
    else:
        with tarfile.open(path) as tar:
            files = filter(tarfile.TarInfo.isfile, tar)
            yield [_Member(_path(x.name), x.size, partial(tar.extractfile, x)) for x in files]


def _path(name: str) -> PurePosixPath:
    """PowerShell writes backslashes."""
    return PurePosixPath(name.replace("\\", "/"))


def _model_files(archive: Path, members: list[_Member]) -> list[_Member]:
    """With paths that start at the model's folder."""
    members = [each for each in members if "__MACOSX" not in each.path.parts]
    roots = sorted({each.path.parent for each in members if each.path.name in FILE_NAMES})
    if not roots:
        raise ConversionError(f"{archive} holds no SavedModel: it has no {FILE_NAMES[0]}")
    if len(roots) > 1:
        raise ConversionError(
            f"{archive} holds several SavedModels, {', '.join(map(str, roots))}; unpack it and "
            "convert one"
        )
    inside = [
        each._replace(path=each.path.relative_to(roots[0]))
        for each in members
        if roots[0] in each.path.parents
    ]
    wanted = [each for each in inside if each.path.parts[0] in (*FILE_NAMES, *FOLDERS)]
    for each in wanted:
        if ".." in each.path.parts:
            raise ConversionError(f"{archive} has a file outside its own folder: {each.path}")
    return wanted
