"""Keeps the outcomes in gradients.tsv, and rewrites the results in docs/gradients.md."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Collection
from pathlib import Path

from .. import page, results, walk
from ..results import FAILS, OUTCOMES, RIGHT, WRONG, Results
from ..trials import Trials, summary
from ..walk import Entry
from .batches import NO_GRADIENT, verdicts

PAGE = page.PATH.with_name("gradients.md")

_FILE = Path(__file__).parents[1] / "gradients.tsv", ["ours"]


def candidates() -> list[Entry]:
    """The functions that are right forwards."""
    entries = [each for each in walk.entries().values() if not each.is_left_out]
    forwards = results.load(entries)
    return [each for each in entries if forwards[each.same_as]["ours"] == RIGHT]


def load() -> Results:
    return results.load(candidates(), *_FILE)


def updated_page(recorded: Results) -> str:
    groups = page.by_group(x for x in candidates() if recorded[x.same_as]["ours"] in OUTCOMES)
    rows = []
    for group, members in (groups | {"All": [*itertools.chain(*groups.values())]}).items():
        counts = page.counts(members, recorded, "ours")
        right = f"{counts[RIGHT]} ({counts[RIGHT] / (len(members) or 1):.1%})"
        rows.append([group, len(members), right, *(counts[each] for each in OUTCOMES[1:])])
    parts = [page.table(["Namespace", "Differentiable", *map(str.capitalize, OUTCOMES)], rows)]
    if missing := list(page.missing(groups, recorded)):
        parts += ["What is not right:", page.table(["Namespace", "Outcome", "Functions"], missing)]
    return page.with_results(PAGE, parts)


def main(names: Collection[str], only: str | None, together: int) -> int:
    recorded = load()
    settled = {"failed": [RIGHT, NO_GRADIENT], "new": [*OUTCOMES, NO_GRADIENT]}.get(only or "", [])
    wanted = [
        walk.entries()[name]
        for name, row in recorded.items()
        if name in names and row["ours"] not in settled
    ]
    faults = 0
    try:
        with contextlib.closing(Trials()) as trials:
            for entry, (outcome, details, is_crash) in verdicts(trials, wanted, together):
                recorded[entry.name]["ours"] = outcome
                faults += is_crash or outcome in (FAILS, WRONG)
                print(entry.name, outcome, summary(details), sep="\t", flush=True)
    finally:
        results.save(recorded, *_FILE)
        PAGE.write_text(updated_page(recorded), encoding="utf-8")
    print(f"{len(wanted)} trials, of which {faults} show a fault of ours")
    return int(faults > 0)
