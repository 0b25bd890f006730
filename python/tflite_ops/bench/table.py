"""Results as rows of text, for the terminal and for the docs."""

from __future__ import annotations

from collections.abc import Sequence

from .timing import Result


def figure(value: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def cells(results: Sequence[Result]) -> tuple[str, list[list[str]]]:
    """The unit, and the rows with their heading first."""
    is_per_element = all(each.elements > 1 for each in results)
    ours = list(dict.fromkeys(name for each in results for name in each.ours))
    peers = sorted({name for each in results for name in (*each.peers, *each.wrong)}, key=str.lower)
    limit = ["copy"] if any(each.copy for each in results) else []
    rows = [["case", *ours, *peers, *limit, *(["speedup"] if peers else [])]]
    for each in results:
        scale = 1e9 / each.elements if is_per_element else 1e6
        seconds = each.ours | each.peers | ({"copy": each.copy} if each.copy else {})
        texts = {name: figure(value * scale) for name, value in seconds.items()}
        texts |= dict.fromkeys(each.wrong, "wrong")
        texts |= {"case": each.label, "speedup": f"{each.speedup:.2f}x" if each.speedup else "-"}
        rows.append([texts.get(name, "-") for name in rows[0]])
    return "ns per element" if is_per_element else "µs per call", rows
