"""The tables of docs/coverage.md, which are all that follows its heading "Results"."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from .results import OUTCOMES, RIGHT, TITLES, Results
from .tables import LEFT_OUT
from .walk import Entry

PATH = Path(__file__).parents[2] / "docs/coverage.md"

_HEADING = "## Results\n"


def updated(entries: Collection[Entry], results: Results) -> str:
    tried = [each for each in entries if not each.is_left_out]
    groups = by_group(tried)
    parts = [
        "The number of functions that are right:",
        table(["Namespace", "Functions", *TITLES.values()], _rights(groups, results)),
        "All outcomes:",
        table(["", *map(str.capitalize, OUTCOMES)], _outcomes(tried, results)),
        "### What is not right with tflite-ops",
        table(["Namespace", "Outcome", "Functions"], missing(groups, results)),
        "### What is left out",
        table(["Functions", "Why"], _left_out(entries)),
    ]
    return with_results(PATH, parts)


def with_results(path: Path, parts: Iterable[str]) -> str:
    by_hand, _, _ = path.read_text(encoding="utf-8").partition(_HEADING)
    return by_hand + "\n".join([_HEADING, "\n\n".join(parts)]) + "\n"


def by_group(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    grouped = itertools.groupby(sorted(entries, key=_place), _group)
    return {group: list(members) for group, members in grouped}


def _group(entry: Entry) -> str:
    return entry.group


def _place(entry: Entry) -> tuple[bool, str]:
    return entry.group.startswith("keras"), entry.group


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def counts(entries: Iterable[Entry], results: Results, contender: str) -> Counter[str]:
    return Counter(results[each.same_as][contender] for each in entries)


def _rights(groups: dict[str, list[Entry]], results: Results) -> Iterator[list[object]]:
    everything = list(itertools.chain(*groups.values()))
    for group, members in (groups | {"All": everything}).items():
        rights = [counts(members, results, contender)[RIGHT] for contender in TITLES]
        yield [group, len(members), *(f"{n} ({n / len(members):.1%})" for n in rights)]


def _outcomes(entries: Sequence[Entry], results: Results) -> Iterator[list[object]]:
    for contender, title in TITLES.items():
        found = counts(entries, results, contender)
        yield [title, *(found[outcome] for outcome in OUTCOMES)]


def missing(groups: dict[str, list[Entry]], results: Results) -> Iterator[list[str]]:
    for (group, members), outcome in itertools.product(groups.items(), OUTCOMES[1:]):
        names = [each.name for each in members if results[each.same_as]["ours"] == outcome]
        if names:
            yield [group, outcome, _listed(each.rpartition(".")[2] for each in names)]


def _left_out(entries: Collection[Entry]) -> Iterator[list[str]]:
    for reason in sorted({each.text for each in entries if each.is_left_out}):
        names = (each.name for each in entries if each.text == reason)
        yield [_listed(names), reason.removeprefix(LEFT_OUT)]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{each}`" for each in names)
