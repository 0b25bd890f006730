"""Keeps each part's figures as JSON, and writes the measured half of docs/performance.md."""

from __future__ import annotations

import dataclasses
import importlib.metadata
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tflite_ops.bench import machine, table
from tflite_ops.bench.timing import Result
from tflite_ops.files import replacing
from tflite_ops.runtime.library import load

from .rows import Row, forced_to_avx2

RESULTS = Path(__file__).with_name("results")
_PAGE = Path(__file__).parents[1] / "docs/performance.md"
_MARK = "<!-- `python -m benchmarks` writes everything below this line. -->"
_PEERS = ("numpy", "scipy", "torch", "jaxlib", "onnxruntime", "ai-edge-litert", "tensorflow")


def save(folder: Path, part: str, rows: Sequence[Row]) -> None:
    found = ((name, x) for name in _PEERS for x in importlib.metadata.distributions(name=name))
    versions = ", ".join(dict.fromkeys(f"{name} {x.version}" for name, x in found))
    setup = f"{machine.processor()}, whose best ISA is {load().isas[0]}, with {versions}"
    # One line for each row keeps the files short.
    lines = ",\n".join(json.dumps(dataclasses.asdict(row)) for row in rows)
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / f"{part}.json") as stream:
        stream.write(f'{{"setup": {json.dumps(setup)}, "rows": [\n{lines}\n]}}\n'.encode())


def _saved(folder: Path, part: str) -> Any:
    return json.loads((folder / f"{part}.json").read_text())


def rows_of(folder: Path, part: str) -> list[Row]:
    return [
        Row(**row | {"results": [Result(**each) for each in row["results"]]})
        for row in _saved(folder, part)["rows"]
    ]


def restate_as_avx2(folder: Path) -> None:
    """Where AVX2 is the best that the CPU has, forcing it would measure the same thing again."""
    row = forced_to_avx2(rows_of(folder, "float32")[0].results)
    title = f"{row.title} (this CPU's best: the first row's figures)"
    save(folder, "avx2", [dataclasses.replace(row, title=title, results=[])])


def _markdown(rows: Sequence[Sequence[str]], *, is_numeric: bool) -> str:
    rule = ["---", *["---:" if is_numeric else "---"] * (len(rows[0]) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))


def write_page(folder: Path, parts: Sequence[str]) -> Path:
    """From all the saved parts, so that one part can be measured again alone."""
    page = _PAGE if folder == RESULTS else folder / _PAGE.name
    measured = {part: rows_of(folder, part) for part in parts if (folder / f"{part}.json").exists()}
    setups: dict[str, list[str]] = {}
    for part in measured:
        setups.setdefault(_saved(folder, part)["setup"], []).append(f"`{part}`")
    blocks = [_PAGE.read_text(encoding="utf-8").partition(_MARK)[0] + _MARK, "## Results"]
    for setup, names in setups.items():
        blocks.append(f"Measured on {setup}{': ' + ', '.join(names) if len(setups) > 1 else ''}.")
    verdicts = {True: "yes", False: "**no**", None: ""}
    summary = [
        [row.title, f"`{part}`", row.target, row.measured, verdicts[row.met]]
        for part, rows in measured.items()
        for row in rows
        if row.met is not None
    ]
    heading = ["What", "Part", "Target", "Measured", "Met"]
    blocks.append(_markdown([heading, *summary], is_numeric=False))
    if "float32" in measured:
        _draw(measured["float32"][0].results, page.with_suffix(".svg"))
        blocks.append("![Speedup of each float32 op over its fastest peer](performance.svg)")
    _write(page, blocks)
    cases = ["# Every case", "`python -m benchmarks` writes this page from the files beside it."]
    for row in (row for rows in measured.values() for row in rows if row.results):
        unit, cells = table.cells(row.results)
        cases += [f"## {row.title}", f"In {unit}.", _markdown(cells, is_numeric=True)]
    _write(folder / "README.md", cases)
    return page


def _write(page: Path, blocks: Sequence[str]) -> None:
    with replacing(page) as stream:
        stream.write(("\n\n".join(blocks) + "\n").encode())


def _draw(results: Sequence[Result], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    ranked = sorted(
        (each.speedup, each.label, each.fastest_peer) for each in results if each.speedup
    )
    ratios = [ratio for ratio, _, _ in ranked]
    figure = Figure(figsize=(7.5, 1 + 0.19 * len(ranked)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [label for _, label, _ in ranked],
        [ratio - 1 for ratio in ratios],
        left=1,
        color=["#2b6cb0" if ratio >= 1 else "#c53030" for ratio in ratios],
    )
    axes.bar_label(bars, [f"{ratio:.1f}x {peer}" for ratio, _, peer in ranked], padding=3, size=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set(xlim=(ratios[0] / 2 if ratios[0] < 1 else 1, ratios[-1] * 2), ymargin=0.01)
    axes.set_xlabel("Speedup over the fastest peer (float32, 65,536 elements, one thread)")
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tflite-ops"}):
        figure.savefig(path, metadata={"Date": None})
