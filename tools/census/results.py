"""The outcomes of the last runs, in `results.tsv`."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from .walk import Entry

RIGHT, REFUSED, FAILS, WRONG = OUTCOMES = (
    "right",
    "refused at conversion",
    "fails at run time",
    "wrong",
)
TITLES = {"stock": "Stock converter", "flex": "Flex", "ours": "tflite-ops"}

Results: TypeAlias = dict[str, dict[str, str]]
"""By function, the outcome for each contender, which is empty until it has been tried."""

_PATH = Path(__file__).with_name("results.tsv")


def load(entries: Iterable[Entry], path: Path = _PATH, columns: Iterable[str] = TITLES) -> Results:
    """One row for each case. A case that has changed has lost its outcomes."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = {
            (row["function"], row["case"]): row for row in csv.DictReader(file, dialect="excel-tab")
        }
    untried = dict.fromkeys(columns, "")
    return {
        name: rows.get((name, text), {"function": name, **untried, "case": text})
        for name, text in sorted({(x.same_as, x.text) for x in entries if not x.is_left_out})
    }


def save(results: Results, path: Path = _PATH, columns: Iterable[str] = TITLES) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        header = ["function", *columns, "case"]
        writer = csv.DictWriter(file, header, dialect="excel-tab", lineterminator="\n")
        writer.writeheader()
        writer.writerows(results.values())
