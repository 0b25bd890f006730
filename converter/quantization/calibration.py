"""Notes each tensor's range on the user's samples, and sets some aside to measure the error on.

The stock calibrator cannot run our ops, stops at a NaN without saying where, and lets one infinity
become a scale.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...model_file import Model, Signature, Tensor
from ..errors import ConversionError
from ..samples import Sample, read_samples
from .report import Progress
from .running import Case, Host, Runnable

_MOST_VALUES_STUDIED = 4096
_ONE_IN = 4
# The search runs what is set aside many times. This many activations are 20 images for ResNet-18.
_MOST_WORK = 2**26
_LEAST_WORK_OF_A_CALL = 2**18
# The expected largest of fewer is so near zero that the room would grow without bound.
_FEWEST_DRAWS = 4
_ENOUGH_DRAWS = 1000
_DRAWS_THAT_SHOW_THE_SIGN = 32


@dataclass(frozen=True)
class Range:
    low: float = math.inf
    high: float = -math.inf
    is_finite: bool = True
    is_whole: bool = True
    count: int = 0

    @classmethod
    def of(cls, values: NDArray[Any]) -> Range:
        if not values.size:
            return cls()
        low, high = float(values.min()), float(values.max())
        # An odd stride does not keep to one channel of 2^n.
        some = values.flat[:: values.size // _MOST_VALUES_STUDIED | 1]
        is_whole = bool((some == np.rint(some)).all())
        return cls(low, high, math.isfinite(high - low), is_whole, values.size)

    def __or__(self, other: Range) -> Range:
        low, high = min(self.low, other.low), max(self.high, other.high)
        is_finite, is_whole = self.is_finite & other.is_finite, self.is_whole & other.is_whole
        return Range(low, high, is_finite, is_whole, self.count + other.count)

    def with_headroom(self, input_count: int) -> Range:
        """The extremes of few values fall short, so it grows as a normal sample's would.

        A tensor has no more independent values than the inputs had.
        """
        draws = max(min(self.count, input_count), _FEWEST_DRAWS)
        if draws >= _ENOUGH_DRAWS or self.is_whole or not self.is_finite:
            return self
        seen, enough = (NormalDist().inv_cdf(n / (n + 1)) for n in (draws, _ENOUGH_DRAWS))
        growth = enough / seen - 1
        below, above = max(-self.low, 0), max(self.high, 0)
        if draws < _DRAWS_THAT_SHOW_THE_SIGN:
            # An end at exactly zero is a clamp's.
            below, above = (max(below, above) * (end != 0) for end in (self.low, self.high))
        return replace(self, low=self.low - growth * below, high=self.high + growth * above)

    @property
    def is_empty(self) -> bool:
        return self.low > self.high

    @property
    def span(self) -> float:
        """A scale always reaches zero."""
        return max(self.high, 0) - min(self.low, 0)


Ranges = Mapping[Tensor, Range]
Values = dict[Tensor, NDArray[Any]]


@dataclass(frozen=True)
class Calibration:
    ranges: Ranges
    """From all samples. The file gets these."""
    trial_ranges: Ranges
    """From all but the cases."""
    cases: list[Case]
    is_unseen: bool
    """False if a signature had a single sample, which had to serve for both."""


def calibrate(model: Model, data: Any, runtimes: Sequence[str], progress: Progress) -> Calibration:
    watched = {
        key: [t for t in each.subgraph.tensors if _is_activation(t)]
        for key, each in model.signatures.items()
    }
    runnable, host = Runnable.of(model, watched, runtimes), Host()
    host.load(runnable)
    is_stateful = runnable.has_state

    def run(sample: Sample) -> Values:
        return dict(zip(watched[sample.key], host.call(sample), strict=True))

    ranges: defaultdict[Tensor, Range] = defaultdict(Range)
    trial_ranges: defaultdict[Tensor, Range] = defaultdict(Range)
    cases: list[Case] = []
    firsts: dict[str, Sample] = {}
    counts: Counter[str] = Counter()
    work: Counter[str] = Counter()
    input_count = 0
    earlier: list[Sample] = []
    for number, sample in enumerate(read_samples(model.signatures, data, "calibration")):
        progress("Calibrating", number, len(data) if isinstance(data, list | tuple) else None)
        try:
            values = run(sample)
        except (ValueError, RuntimeError) as error:
            raise ConversionError(f"calibration sample {number}: {error}") from error
        key, signature = sample.key, model.signatures[sample.key]
        firsts.setdefault(key, sample)
        counts[key] += 1
        input_count += sum(each.size for each in sample.inputs.values())
        seen = trial = _ranges(values)
        size = max(sum(each.size for each in values.values()), _LEAST_WORK_OF_A_CALL)
        outputs = {t: values[t] for t in signature.outputs.values() if t in values}
        del values
        if (room := _MOST_WORK - work[key]) > 0:
            rows = None if is_stateful else _some_rows(run, signature, sample, outputs, room / size)
            if rows:
                case, trial, share = rows
                cases.append([case])
                work[key] += max(int(share * size), _LEAST_WORK_OF_A_CALL)
            elif counts[key] % _ONE_IN == 2:
                cases.append([*earlier, sample])
                work[key] += size * len(cases[-1])
                trial, earlier = {}, []
            elif is_stateful:
                earlier.append(sample)
        for tensor in seen:
            ranges[tensor] |= seen[tensor]
            trial_ranges[tensor] |= trial.get(tensor, Range())
    if unvisited := sorted(key for key in watched if watched[key] and key not in counts):
        which = f" for the signatures {unvisited}" if len(watched) > 1 else ""
        raise ConversionError(f"calibration gave no samples{which}")
    lone = [[sample] for key, sample in firsts.items() if not work[key]]
    filled = {t: ranges[t] if each.is_empty else each for t, each in trial_ranges.items()}
    final, trial = ({t: d[t].with_headroom(input_count) for t in d} for d in (ranges, filled))
    return Calibration(final, trial, cases + lone, not lone)


def _is_activation(tensor: Tensor) -> bool:
    return tensor.dtype == "float32" and not tensor.is_constant and not tensor.stored.isVariable


def _ranges(values: Values) -> dict[Tensor, Range]:
    return {tensor: Range.of(each) for tensor, each in values.items()}


def _some_rows(
    run: Callable[[Sample], Values],
    signature: Signature,
    sample: Sample,
    outputs: Values,
    most_share: float,
) -> tuple[Sample, dict[Tensor, Range], float] | None:
    """Of a batch: rows to set aside, the ranges of the other rows, and the share set aside."""
    if not all(t.shape and t.shape[1:] and t.shape[0] < 0 for t in signature.inputs.values()):
        return None
    sizes = {len(each) for each in sample.inputs.values()}
    if len(sizes) != 1 or (count := sizes.pop()) < _ONE_IN:
        return None
    is_aside = np.arange(count) % max(_ONE_IN, min(count, math.ceil(1 / most_share))) == 1
    aside, rest = (
        Sample(sample.key, {name: each[rows] for name, each in sample.inputs.items()})
        for rows in (is_aside, ~is_aside)
    )
    try:
        values = run(rest)
    except (ValueError, RuntimeError):
        return None
    # The first axis may be time, and then a part of the rows is no typical input.
    for tensor, whole in outputs.items():
        part = values[tensor]
        if whole.shape[:1] != (count,) or part.shape != whole[~is_aside].shape:
            return None
        tolerance = 1e-3 * np.abs(part).max(initial=0, where=np.isfinite(part))
        if not np.allclose(part, whole[~is_aside], 0, tolerance, equal_nan=True):
            return None
    return aside, _ranges(values), float(is_aside.mean())
