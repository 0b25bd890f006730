"""What TensorFlow knows of Unicode, from a snapshot that `python -m tools.code_points` writes.

Python's own tables follow its version, and would not give TensorFlow's bytes. A line has a table's
name, a tab, and its rows: numbers with commas between, and a space after each row but the last.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path

SNAPSHOT = Path(__file__).with_name("code_points.tsv")
LAST = 0x10FFFF

Row = tuple[int, ...]


@cache
def _lines() -> dict[str, str]:
    lines = SNAPSHOT.read_text(encoding="ascii").splitlines()
    return {name: rows for name, _, rows in (line.partition("\t") for line in lines)}


def has_table(name: str) -> bool:
    return name in _lines()


@cache
def table(name: str) -> list[Row]:
    """`tools/code_points.py` describes each."""
    return [tuple(int(each, 16) for each in row.split(",")) for row in _lines()[name].split()]
