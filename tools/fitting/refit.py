"""Refits coefficients: python -m tools.fitting.refit [FIT or MODULE ...]"""

from __future__ import annotations

import argparse
import json
import re
from pathlib import Path
from typing import Any

import mpmath as mp

from tflite_ops.language.dtypes import DType
from tflite_ops.language.fitted import FITS, Constants, Fit, read
from tflite_ops.ops import registry

from . import minimax

_CHECK_POINTS = 200


def constants(fit: Constants, dtype: DType) -> list[float]:
    with mp.workprec(minimax.PRECISION):
        return [dtype.nearest(float(value)) for value in fit.target(mp, dtype)]


def _solve(fit: Fit, dtype: DType) -> dict[str, Any]:
    """The rows, and each one's largest weighted error in units of the type's epsilon."""
    if isinstance(fit, Constants):
        return {"rows": [constants(fit, dtype)]}
    problems = fit.problems(dtype)
    rows = [minimax.solve(problem, dtype) for problem in problems]
    errors = [
        float(f"{minimax.weighted_error(problem, row, _CHECK_POINTS) / dtype.epsilon:.3g}")
        for problem, row in zip(problems, rows, strict=True)
    ]
    print(f"{fit.name} {dtype}: error / epsilon = {', '.join(map(str, errors))}", flush=True)
    return {"errors": errors, "rows": rows}


def _write(path: Path, stored: dict[str, Any]) -> None:
    """Keeps only the fits that still exist, with each row on one line."""
    current = {
        fit.name: stored[fit.name] for fit in FITS if fit.path == path and fit.name in stored
    }
    text = json.dumps(current, indent=1)
    text = re.sub(r"\[([^][]*)\]", lambda row: f"[{' '.join(row[1].split())}]", text)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="fits, or modules of definitions (default: all)")
    parser.add_argument("--dtype", choices=["float32", "float64"], help="refit only this type")
    arguments = parser.parse_args()
    registry.all_ops()
    names = set(arguments.names)
    if unknown := names - {name for fit in FITS for name in (fit.name, fit.path.stem)}:
        parser.error(f"no fit or module is called {', '.join(sorted(unknown))}")
    for fit in FITS:
        if not names or names & {fit.name, fit.path.stem}:
            stored = read(fit.path)
            old = stored.get(fit.name, {})
            stored[fit.name] = {
                dtype.name: _solve(fit, dtype)
                if arguments.dtype in (None, dtype.name) or dtype.name not in old
                else old[dtype.name]
                for dtype in fit.dtypes
            }
            _write(fit.path, stored)


if __name__ == "__main__":
    main()
