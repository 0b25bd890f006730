"""Text files with one example a line, and their fitting to a string input."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.strings import as_bytes

_LINE_END = re.compile("\r\n?|\n")


class Lines(np.ndarray):
    """An array with an example along its first axis, whatever batch the model takes."""


def read_lines(path: Path, content: bytes) -> Lines:
    """An empty line before the last text is an example too, so that row n is always for line n."""
    advice = "save it as UTF-8, or put the strings in a .npy file"
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise ValueError(f"{path} is not UTF-8 text, at line {line}; {advice}") from error
    if "\0" in text:
        raise ValueError(f"{path} has NUL bytes, as UTF-16 and binary files do; {advice}")
    if not (text := text.rstrip("\r\n")):
        raise ValueError(f"{path} is empty")
    return as_bytes(_LINE_END.split(text)).view(Lines)


def shaped(name: str, array: Any, shape: Sequence[int] | None) -> Any:
    """Gives lines the axes of size 1 that the input has after its batch."""
    if not isinstance(array, Lines) or not shape:
        return array
    if any(size not in (-1, 1) for size in shape[1:]):
        raise ValueError(
            f"the input {name!r} takes several strings for each example, and a line is one; give "
            "them in a .npy file"
        )
    return array.reshape(-1, *[1] * len(shape[1:]))


def joined(results: Sequence[Mapping[str, Any]], has_batch: bool) -> dict[str, Any]:
    """The outputs of one call for each line, with a row for each."""
    outputs = {}
    for name, first in results[0].items():
        for line, each in enumerate(results, 1):
            if each[name].shape != first.shape:
                raise ValueError(
                    f"the output {name!r} has the shape {list(first.shape)} for line 1 and "
                    f"{list(each[name].shape)} for line {line}; give those lines in separate runs"
                )
        join = np.concatenate if has_batch and first.shape[:1] == (1,) else np.stack
        outputs[name] = join([each[name] for each in results])
    return outputs


def shown(strings: Any) -> str:
    """As text, where NumPy would print the bytes of every letter beyond ASCII."""

    def quoted(string: Any) -> str:
        try:
            return repr(string.decode())
        except UnicodeDecodeError:
            return repr(string)

    return np.array2string(strings, formatter={"object": quoted})
