"""Brings the committed measurements up to date."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from tqdm import tqdm

from . import records
from .cases import Case, Runner
from .check import Worst, is_exhaustive, measure, sample
from .records import Record
from .reference import is_compared_exactly
from .samples import joined
from .sweep import BINADES, can_sweep, sweep


def is_recorded(case: Case) -> bool:
    """A sampled comparison for equality has no figure to keep."""
    return can_sweep(case) or not is_compared_exactly(case)


def is_settled(
    case: Case, isas: list[str], *, by_sweep: bool, folder: Path = records.FOLDER
) -> bool:
    """Whether a pass of this very kernel is on record, so that an interrupted run can skip it."""
    record = records.read(case, folder)
    return (
        record is not None
        and record.is_current(case)
        and set(isas) <= record.errors.keys()
        and max(record.errors.values()) <= case.bound
        and (record.is_exhaustive or not (by_sweep and can_sweep(case)))
    )


def prove(
    case: Case,
    runners: Mapping[str, Runner],
    *,
    by_sweep: bool,
    samples: int,
    seed: int = 0,
    folder: Path = records.FOLDER,
) -> dict[str, Worst]:
    by_sweep = by_sweep and can_sweep(case)
    before = records.read(case, folder)
    if by_sweep:
        with tqdm(
            total=len(BINADES), desc=case.name, unit="binade", leave=False, disable=None
        ) as bar:
            worst = sweep(case, runners, advance=bar.update)
    else:
        inputs = sample(case, runners, samples, seed)
        inputs = joined(inputs, before.inputs(case)) if before else inputs
        worst = {isa: found for isa, (found,) in measure(case, runners, inputs).items()}
    record = Record.of(case, worst, is_exhaustive=by_sweep or is_exhaustive(case))
    records.write(case, record.joined_with(before) if before else record, folder)
    return worst
