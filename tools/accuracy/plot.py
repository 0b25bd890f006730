"""A picture of the float32 error across the domain, beside the peers that are installed."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from tflite_ops.bench.per_op import installed_peers
from tflite_ops.bench.program import Program, Step
from tflite_ops.runtime.library import LibraryPath

from .cases import Array, Case, case_of
from .reference import reference

_RANGES = {
    "erf": (-4.0, 4.0),
    "erfinv": (-1.0, 1.0),
    "erfc": (-2.0, 9.0),
    "sinh": (-88.0, 88.0),
    "tanh": (-10.0, 10.0),
    "sigmoid": (-80.0, 20.0),
}
_BINS, _POINTS_PER_BIN = 160, 8192
_TOP = 1000
_COLOURS = {"NumPy": "C0", "SciPy": "C9", "PyTorch": "C1", "XLA": "C3", "XNNPACK": "C2"}


def largest_errors(case: Case, x: Array, library: LibraryPath) -> dict[str, Array]:
    """In each bin, by contender."""
    program = Program({"x": x}, {"y": Step(case.op.name, ("x",), "float32")}, {"y": "y"})
    results = {
        contender.name: np.array(contender.result()["y"])
        for peer in installed_peers().values()
        for contender in peer(program, 1)
    }
    results["tflite-ops"] = case.runner(library=library)([x])
    right = reference(case, [x])
    return {name: right.errors(y).reshape(_BINS, -1).max(axis=1) for name, y in results.items()}


def draw(path: Path, library: LibraryPath = None) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 6), layout="constrained")
    legend = {}
    for index, (name, limits) in enumerate(_RANGES.items()):
        axes = figure.add_subplot(2, 3, index + 1, title=name, yscale="log", ylim=(0.3, 1.2 * _TOP))
        case = case_of(name)
        x = np.linspace(*limits, _BINS * _POINTS_PER_BIN, dtype=np.float32)
        centres = x.reshape(_BINS, -1).mean(axis=1)
        for label, errors in largest_errors(case, x, library).items():
            is_ours = label == "tflite-ops"
            colour = "black" if is_ours else _COLOURS.get(label, "C4")
            shown = np.clip(errors, 0.3, _TOP)
            (legend[label],) = axes.plot(centres, shown, color=colour, linewidth=1 + is_ours / 2)
        legend["our bound"] = axes.axhline(case.bound, color="grey", linestyle="--", linewidth=1)
    figure.supylabel(f"largest float32 error in ULPs, cut off at {_TOP}")
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=len(legend))
    figure.savefig(path, dpi=90, metadata={"Software": None})
