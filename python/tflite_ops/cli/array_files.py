"""Reads and writes .npy and .npz files, and reads text. Nothing is ever unpickled."""

from __future__ import annotations

import zipfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..files import check_writable, replacing
from .text_files import read_lines

_ARRAY_STARTS = (np.lib.format.MAGIC_PREFIX, b"PK\3\4", b"PK\5\6")


def read_inputs(
    given: Sequence[str], names: Collection[str], texts: Collection[str]
) -> dict[str, Any]:
    """An array for each of `names`, from arguments such as x.npy, NAME=x.npy and all.npz.

    `texts` are those of them that take strings, and so a text file.
    """
    arrays: dict[str, Any] = {}
    unnamed: list[tuple[Path, Any]] = []

    def assign(name: str, array: Any) -> None:
        if name not in names:
            raise ValueError(f"the model has no input {name!r}; its inputs are {_listed(names)}")
        if name in arrays:
            raise ValueError(f"the input {name!r} is given twice")
        arrays[name] = array

    for argument in given:
        name, separator, file = argument.partition("=")
        is_named = bool(separator) and not Path(argument).exists()
        path = Path(file if is_named else argument).expanduser()
        may_be_text = name in texts if is_named and name in names else bool(texts)
        found = _read(path, [name] if is_named else names, may_be_text)
        for key, array in found.items():
            if is_named or key or path.stem in names:
                assign(name if is_named else key or path.stem, array)
            else:
                unnamed.append((path, array))
    missing = [name for name in names if name not in arrays]
    if len(unnamed) == len(missing) == 1:
        arrays[missing[0]] = unnamed[0][1]
    elif unnamed:
        # A signature's inputs have no order, so a guess could silently swap two.
        raise ValueError(
            f"cannot tell which input {unnamed[0][0]} is for; write NAME={unnamed[0][0]}, where "
            f"the names are {_listed(names)}"
        )
    elif missing:
        file = "FILE.txt" if missing[0] in texts else "FILE.npy"
        raise ValueError(f"no value for the input {_listed(missing)}; give {missing[0]}={file}")
    return {name: arrays[name] for name in names}


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(repr, names)) or "none"


def _read(path: Path, wanted: Collection[str], may_be_text: bool) -> dict[str, Any]:
    """The wanted arrays that the file has, or else its only array under the name ""."""
    with path.open("rb") as stream:
        if not stream.peek(8).startswith(_ARRAY_STARTS):
            if may_be_text and path.suffix.lower() not in (".npy", ".npz"):
                return {"": read_lines(path, stream.read())}
            raise ValueError(
                f"{path} is not a .npy or .npz file" if stream.peek(1) else f"{path} is empty"
            )
        try:
            content = np.load(stream, allow_pickle=False)
            if isinstance(content, np.ndarray):
                return {"": content}
            found = {name: content[name] for name in content.files if name in wanted}
            if not found and len(content.files) == 1:
                found = {"": content[content.files[0]]}
        except Exception as error:  # Damage surfaces from zipfile, zlib, tokenize and NumPy alike.
            if "allow_pickle" in str(error):
                raise ValueError(
                    f"{path} holds pickled Python objects, which are never loaded; save arrays of "
                    "numbers instead, or strings with `array.astype(str)`"
                ) from error
            raise ValueError(f"{path} is damaged or cut short: {error}") from error
    if not found or not all(isinstance(each, np.ndarray) for each in found.values()):
        raise ValueError(
            f"{path} holds {_listed(content.files)}, but arrays named {_listed(wanted)} are needed"
        )
    return found


def check_output(path: Path, names: Collection[str]) -> None:
    check_writable(path)
    if path.suffix.lower() not in (".npy", ".npz"):
        raise ValueError(f"the output {path} must end in .npy or .npz")
    if path.suffix.lower() == ".npy" and len(names) != 1:
        raise ValueError(f"a .npy file cannot hold the outputs {_listed(names)}; write a .npz")


def write_outputs(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as stream:
        if path.suffix.lower() == ".npy":
            np.save(stream, _storable(*arrays.values()), allow_pickle=False)
            return
        # np.savez takes names as keywords, so an output called "file" would break it.
        with zipfile.ZipFile(stream, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{_member_name(name)}.npy", "w", force_zip64=True) as member:
                    np.save(member, _storable(array), allow_pickle=False)


def _member_name(name: str) -> str:
    """A name that would lead out of the folder where the archive is unpacked is percent-encoded."""
    from urllib.parse import quote

    is_path_like = name.startswith("/") or ".." in name or "\\" in name or not name.isprintable()
    return quote(name, safe="") if is_path_like else name


def _storable(array: Any) -> Any:
    """The format has no bfloat16, and would pickle a runtime's strings."""
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32)
    if array.dtype != object:
        return array
    if any(each.endswith(b"\0") for each in array.flat):
        raise ValueError("a string ends in a NUL byte, which .npy drops; use --json in place of -o")
    return array.astype(np.bytes_)
