"""Tries several gradients in one model, and halves a batch that does not convert or run."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from .. import judging
from ..case import stock_converter_of
from ..results import RIGHT, WRONG
from ..trials import Converted, Trials, Verdict, answers_of, converted_by
from ..walk import Entry
from .gradient_case import GradientCase

NO_GRADIENT = "no gradient"

_case = functools.lru_cache(64)(GradientCase)


def _lack_of_gradient(entry: Entry) -> Verdict | None:
    try:
        _ = _case(entry).traced, _case(entry).expected
    except Exception as error:
        return Verdict(NO_GRADIENT, f"{type(error).__name__}: {error}")
    return None


def _joined(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {f"case{k}_{name}": x for k, part in enumerate(parts) for name, x in part.items()}


def _part(joined: Mapping[str, Any], k: int) -> dict[str, Any]:
    prefix = f"case{k}_"
    return {name.removeprefix(prefix): x for name, x in joined.items() if name.startswith(prefix)}


def _convert(entries: Sequence[Entry]) -> Converted | Verdict:
    cases = list(map(_case, entries))
    signatures = (case.traced.structured_input_signature[0] for case in cases)
    specs = _joined([{spec.name: spec for spec in each} for each in signatures])

    def together(*tensors: Any) -> dict[str, Any]:
        given = dict(zip(specs, tensors, strict=True))
        return _joined([case.traced(*_part(given, k).values()) for k, case in enumerate(cases)])

    named = [tf.TensorSpec.from_spec(spec, name) for name, spec in specs.items()]
    traced = tf.function(together, autograph=False).get_concrete_function(*named)
    model = converted_by("ours", stock_converter_of(traced, tf.Module()))
    if isinstance(model, Verdict):
        return model
    calls = list(map(_joined, zip(*(case.calls for case in cases), strict=True)))
    by_call = zip(*(case.expected for case in cases), strict=True)
    return Converted(model, calls, [[*map(_joined, zip(*each, strict=True))] for each in by_call])


def _judged(trials: Trials, entries: Sequence[Entry]) -> list[Verdict] | Verdict:
    """One verdict stands for the whole model."""
    converted = trials.in_worker(_convert, entries)
    if isinstance(converted, Verdict):
        return converted
    wrong: dict[int, Verdict] = {}
    for runtime, server in trials.servers("ours").items():
        answers = answers_of(server, converted)
        if isinstance(answers, Verdict):
            return answers._replace(details=f"on {runtime}: {answers.details}")
        for sides in zip(answers, converted.expected, strict=True):
            for k in range(len(entries)):
                got, expected = ([_part(draw, k) for draw in side] for side in sides)
                if found := judging.difference(got, expected, shares_scale=True):
                    wrong.setdefault(k, Verdict(WRONG, f"on {runtime}: {found}"))
    return [wrong.get(k, Verdict(RIGHT)) for k in range(len(entries))]


def _halving(trials: Trials, entries: Sequence[Entry]) -> Iterator[tuple[Entry, Verdict]]:
    found = _judged(trials, entries)
    if not isinstance(found, Verdict):
        yield from zip(entries, found, strict=True)
    elif len(entries) == 1:
        yield entries[0], found
    else:
        half = len(entries) // 2
        parts = [*_halving(trials, entries[:half]), *_halving(trials, entries[half:])]
        # What goes wrong only in company is a fault all the same.
        is_explained = any(verdict.outcome == found.outcome for _, verdict in parts)
        yield from parts if is_explained else [(entries[0], found), *parts[1:]]


def verdicts(
    trials: Trials, entries: Sequence[Entry], together: int
) -> Iterator[tuple[Entry, Verdict]]:
    batch: list[Entry] = []
    for entry in entries:
        if lack := trials.in_worker(_lack_of_gradient, entry):
            yield entry, lack._replace(outcome=NO_GRADIENT, is_crash=False)
        elif entry.is_random:  # It is called hundreds of times.
            yield from _halving(trials, [entry])
        else:
            batch.append(entry)
        if batch and (len(batch) == together or entry is entries[-1]):
            yield from _halving(trials, batch)
            batch = []
