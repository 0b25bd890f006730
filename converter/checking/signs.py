"""Judges outputs that may differ only by the signs of eigenvectors, or the order of eigenvalues.

The source runs again with those chosen at random. What that changes is open, and all else must
still agree: the magnitudes of the vectors, say, or the matrix that they multiply out to.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import differences, judging
from .interpreter import Arrays


def _magnitudes(x: NDArray[Any]) -> NDArray[Any]:
    return x if differences.is_discrete(x) else np.asarray(abs(x))


def _sorted_magnitudes(x: NDArray[Any]) -> NDArray[Any]:
    return np.sort(_magnitudes(x)) if x.ndim else _magnitudes(x)


def widen(
    outputs: dict[str, judging.Judged], noisy_runs: Iterable[Arrays], turned_runs: Iterable[Arrays]
) -> set[str]:
    """Returns the outputs that cannot be judged, since signs change even their magnitudes."""
    doubtful = {name: each for name, each in outputs.items() if each.problem() and each.has_values}
    sizes = {name: each.seen(_magnitudes, "in magnitude") for name, each in doubtful.items()}
    settled = {
        name: each.seen(_sorted_magnitudes, "in sorted magnitudes")
        for name, each in doubtful.items()
    }

    def sorted_runs() -> Iterator[Arrays]:
        for run in noisy_runs:
            yield {name: _sorted_magnitudes(run[name]) for name in settled}

    def wrong() -> dict[str, judging.Judged]:
        views = (settled, sizes, doubtful)
        return {name: each for view in views for name, each in view.items() if each.problem()}

    judging.widen(settled, sorted_runs())
    undecided: set[str] = set()
    runs = iter(turned_runs)
    while (names := wrong().keys() - undecided) and (run := next(runs, None)):
        for name in names:
            if settled[name].problem() and not settled[name].admits(_sorted_magnitudes(run[name])):
                undecided.add(name)
            doubtful[name].widen(run[name])
            sizes[name].widen(_magnitudes(run[name]))
    outputs.update(wrong())
    for name in undecided:
        outputs[name] = doubtful[name]
        outputs[name].admit_anything()
    return undecided
