"""Rewrites the snapshot of what TensorFlow knows of Unicode, by asking it of every code point.

Run it when the tested TensorFlow changes.
"""

from __future__ import annotations

import contextlib
import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from fontTools.unicodedata import Scripts

from tflite_ops.ops.strings.code_points import LAST, SNAPSHOT, Row

# As in `kernels/strings/case.cc`.
_UNCASED, _CASED, _IGNORABLE = range(3)
# ICU reads a string up to its first NUL, and a surrogate as errors.
_CHARACTERS = [chr(code) for code in (*range(1, 0xD800), *range(0xE000, LAST + 1))]


def _changed(case: str, form: str = "{}") -> list[str]:
    """Each character in that case, with the form around it."""
    change, separator = getattr(tf.strings, case), "\1\2"
    text = separator.join(map(form.format, _CHARACTERS))
    return str(change(text, "utf-8").numpy().decode()).split(separator)


def _runs(values: Any) -> list[Row]:
    """The first code point of each, and the value up to the next."""
    firsts = np.flatnonzero(np.diff(values, prepend=-1))
    return [(int(first), values[first]) for first in firsts]


def _mappings(case: str) -> dict[int, list[int]]:
    pairs = zip(_CHARACTERS, _changed(case), strict=True)
    return {ord(old): [*map(ord, new)] for old, new in pairs if old != new}


def _shifts(mappings: dict[int, list[int]]) -> list[Row]:
    """The first, the last and the step of some code points, and what is added to each."""
    rows: list[Row] = []
    for code, (new, *others) in mappings.items():
        if others:
            continue
        first, last, step, shift = rows[-1] if rows else (0, 0, 0, 0)
        steps = (1, 2) if first == last else (step,)
        if new - code == shift and code - last in steps:
            rows[-1] = (first, code, code - last, shift)
        else:
            rows.append((code, code, 1, new - code))
    return rows


def _expansions(mappings: dict[int, list[int]]) -> list[Row]:
    """A code point, and the several that it becomes."""
    return [(code, *new) for code, new in mappings.items() if new[1:]]


def _casing() -> list[Row]:
    """A sigma ends a word if the last character before it that is not ignorable has a case."""
    alone, after_letter = (
        np.array([each.endswith("ς") for each in _changed("lower", form)])
        for form in ("{}Σ", "a{}Σ")
    )
    values = np.full(LAST + 1, _UNCASED)
    values[[*map(ord, _CHARACTERS)]] = np.select([alone, after_letter], [_CASED, _IGNORABLE])
    return _runs(values)


def _left_by(pattern: str, text: Any) -> list[int]:
    """The code points of the text that the pattern leaves."""
    kept = tf.raw_ops.RegexReplace(input=text, pattern=pattern, rewrite="")
    return [*map(ord, kept.numpy().decode(errors="surrogatepass"))]


def _folds(cased: set[int]) -> list[Row]:
    """The sets of code points that RE2 takes for one if it ignores case."""
    text = tf.constant("".join(map(chr, sorted(cased))))
    found = {tuple(_left_by(rf"(?i)[^\x{{{code:x}}}]+", text)) for code in cased}
    return sorted(each for each in found if each[1:])


def _classes() -> Iterator[tuple[str, list[Row]]]:
    """RE2's general categories and scripts. A row is a range, or one code point."""
    everything = "".join(map(chr, range(LAST + 1)))
    categories = {name[:n] for name in set(map(unicodedata.category, everything)) for n in (1, 2)}
    text = tf.constant(everything.encode(errors="surrogatepass"))
    for name in sorted({*categories, *Scripts.NAMES.values()}):
        with contextlib.suppress(tf.errors.InvalidArgumentError):  # RE2 lacks the newest.
            codes = np.array(_left_by(rf"\P{{{name}}}+", text))
            runs = np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1)
            yield rf"\p{{{name}}}", [tuple(sorted({run[0], run[-1]})) for run in runs]


def _tables() -> Iterator[tuple[str, list[Row]]]:
    cased: set[int] = set()
    for case in ("lower", "upper"):
        mappings = _mappings(case)
        cased.update(mappings, *mappings.values())
        yield f"{case} shifts", _shifts(mappings)
        yield f"{case} expansions", _expansions(mappings)
    yield "casing", _casing()
    yield "scripts", _runs(tf.strings.unicode_script(np.arange(LAST + 1, dtype="int32")).numpy())
    yield "folds", _folds(cased)
    yield from _classes()


def render() -> str:
    return "".join(
        f"{name}\t{' '.join(','.join(f'{each:x}' for each in row) for row in rows)}\n"
        for name, rows in _tables()
    )


if __name__ == "__main__":
    SNAPSHOT.write_text(render(), encoding="ascii")
