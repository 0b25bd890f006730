"""Runs every float32 through a unary kernel, and finds its largest error."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from tflite_ops.language.dtypes import float32

from .cases import Array, Case, Runner
from .check import Worst, measure, sample
from .screens import BINADE, BLOCK, screen

BINADES = range(1 << 32 >> float32.mantissa_bits)
RESOLUTION = 0.005
"""A block that can raise the maximum by no more than this, within the bound, is not judged."""

_BLOCKS = BINADE // BLOCK
_BLOCKS_IN_CACHE = 32
_BLOCKS_PER_JUDGEMENT = 8
_OFFSETS = np.arange(_BLOCKS_IN_CACHE * BLOCK, dtype=np.uint32).reshape(-1, BLOCK)


def can_sweep(case: Case) -> bool:
    return case.signature.inputs == (float32,) and not case.op.takes_output_dtype


def sweep(
    case: Case,
    runners: Mapping[str, Runner],
    binades: Iterable[int] = BINADES,
    advance: Callable[[], object] = lambda: None,
) -> dict[str, Worst]:
    """The worst point of each runner. `advance` is called after each binade."""
    # Starting from a sample's maximum spares most blocks from being judged.
    sampled = measure(case, runners, sample(case, runners, 200_000))
    worst = {name: found for name, (found,) in sampled.items()}
    for binade in binades:
        starts = np.arange(_BLOCKS, dtype=np.uint32) * BLOCK + binade * BINADE
        with np.errstate(all="ignore"):
            bounds = _screen_binade(case, runners, starts)
        _judge(case, runners, starts, bounds, worst)
        advance()
    return worst


def _screen_binade(case: Case, runners: Mapping[str, Runner], starts: Array) -> Array:
    prepare = screen(case, starts)
    bounds = np.empty((len(runners), _BLOCKS))
    for first in range(0, _BLOCKS, _BLOCKS_IN_CACHE):
        rows = slice(first, first + _BLOCKS_IN_CACHE)
        x = (_OFFSETS + starts[first]).view(np.float32)
        bound = prepare(rows, x)
        previous = None
        for index, run in enumerate(runners.values()):
            results = run([x])
            bits = results.view(np.uint64)
            # Where the bits differ at all, the first block nearly always shows it.
            is_repeat = previous is not None and all(
                (bits[:end] == previous[:end]).all() for end in (1, None)
            )
            bounds[index, rows] = bounds[index - 1, rows] if is_repeat else bound(results)
            previous = bits
    return np.where(np.isnan(bounds), np.inf, bounds)


def _judge(
    case: Case, runners: Mapping[str, Runner], starts: Array, bounds: Array, worst: dict[str, Worst]
) -> None:
    """Raises `worst` by judging, highest bound first, each block that might hold a worse point."""
    order = np.argsort(-bounds.max(axis=0))
    while True:
        limits = [
            each.error + RESOLUTION
            if each.error > case.bound
            else min(each.error + RESOLUTION, case.bound)
            for each in worst.values()
        ]
        order = order[np.greater(bounds[:, order].T, limits).any(axis=1)]
        if not len(order):
            return
        blocks, order = np.split(order, [_BLOCKS_PER_JUDGEMENT])
        x = (starts[blocks, None] + _OFFSETS[0]).view(np.float32).ravel()
        for name, (found,) in measure(case, runners, [x]).items():
            if found.error > worst[name].error:
                worst[name] = found
