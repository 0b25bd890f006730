"""Everything that reaches the terminal: results, progress and errors, and no library's logs."""

from __future__ import annotations

import json
import math
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

_PACKAGE = Path(__file__).parents[1]


def printable(text: str) -> str:
    """Escapes what a terminal would obey, since a name in a model can hold anything."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def one_line(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return printable(f"{error.filename}: {error.strerror}")
    words = str(error).removeprefix("tflite-ops: ").split()
    return printable(" ".join(words)) or type(error).__name__


def columns(rows: Sequence[Sequence[object]], *, right_from: int | None = None) -> list[str]:
    """Aligned lines. Columns from `right_from` on are set to the right."""
    texts = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if right_from is None or i < right_from else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in texts
    ]


def _jsonable(value: Any) -> Any:
    """JSON has no infinity, NaN or complex number: they become strings and pairs."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _jsonable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(each) for each in value]
    if isinstance(value, complex):
        return _jsonable([value.real, value.imag])
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Path) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return value


@dataclass
class Outcome:
    """What a command found: `data` for --json, and `lines` for people."""

    data: Any
    lines: Sequence[str]
    status: int = 0

    def show(self, *, as_json: bool) -> None:
        if as_json:
            text = json.dumps(_jsonable(self.data), indent=2)
        else:
            text = "\n".join(map(printable, self.lines))
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


class Progress:
    """One line that says what is going on. It is drawn only on a terminal, and then erased."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._bar: Any = None
        self._is_over = threading.Event()
        self._clock = threading.Thread(target=self._tick, daemon=True)

    def __call__(self, stage: str, done: int = 0, total: int | None = None) -> None:
        if not self._stream.isatty():
            return
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(file=self._stream, leave=False, bar_format=" ", dynamic_ncols=True)
            self._clock.start()
        self._bar.bar_format = (
            "{desc} " + ("|{bar:20}| {n}/{total} " if total else "") + "{elapsed}"
        )
        self._bar.n, self._bar.total = done, total
        self._bar.set_description_str(printable(stage))

    def _tick(self) -> None:
        while not self._is_over.wait(1):
            self._bar.refresh()

    def close(self) -> None:
        self._is_over.set()
        if self._bar is not None:
            self._clock.join()
            self._bar.close()


@contextmanager
def _diverted(descriptor: int, to: int) -> Iterator[None]:
    original = os.dup(descriptor)
    os.dup2(to, descriptor)
    try:
        yield
    finally:
        os.dup2(original, descriptor)
        os.close(original)


@contextmanager
def working(*, is_quiet: bool) -> Iterator[Progress]:
    """TensorFlow and LiteRT log from C++ and from Python to both streams, whatever they are told.

    So both go nowhere for the duration, or to the standard error if not `is_quiet`.
    """
    with ExitStack() as stack:
        terminal = stack.enter_context(open(os.dup(2), "w", errors="backslashreplace"))
        # Libraries keep the stream that they saw when imported, so this one is never closed.
        sink = open(os.devnull, "w", errors="ignore") if is_quiet else sys.stderr  # noqa: SIM115
        for descriptor in (1, 2):
            stack.enter_context(_diverted(descriptor, sink.fileno()))
        stack.enter_context(redirect_stdout(sink))
        stack.enter_context(redirect_stderr(sink))
        caught = stack.enter_context(warnings.catch_warnings(record=True))
        progress = Progress(terminal)
        try:
            yield progress
        finally:
            progress.close()
        for each in caught:
            is_from_here = Path(each.filename).is_relative_to(_PACKAGE)
            is_ours = is_from_here and issubclass(each.category, UserWarning)
            if is_ours or not is_quiet:
                print(f"tflite-ops: warning: {printable(str(each.message))}", file=terminal)
