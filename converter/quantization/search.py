"""Finds few parts to keep wide, so that the error comes within its bound.

It ranks the parts by the error that each gives alone, and bisects that order with real models.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...model_file import Model
from .building import Builder
from .calibration import Calibration
from .measuring import Errors, Judge, worst
from .report import Progress
from .switches import SWITCHES, rounded_tensors, with_switches
from .weights import float16_constants, large_weights
from .widths import Part, Plan, Width

# The samples that chose the parts flatter the result, so the search aims below the bound.
_AIM = 0.8
_GROUPS = 4
_MOST_SURPRISES = 4


@dataclass
class Search:
    builder: Builder
    judge: Judge
    seen: Calibration
    bound: float
    progress: Progress
    costs: dict[Part, float] = field(default_factory=dict)
    """For each part that was ranked, about the error that narrowing it alone gives."""
    _measured: dict[object, Errors] = field(default_factory=dict)
    _latest: tuple[Plan, Model] | None = None

    def model(self, plan: Plan, *, is_trial: bool = False) -> Model:
        """A trial's ranges never saw the cases."""
        if is_trial:
            return self.builder.build(plan, self.seen.trial_ranges, self.judge.watched)
        if self._latest is None or self._latest[0] != plan:
            self._latest = plan, self.builder.build(plan, self.seen.ranges, self.judge.watched)
        return self._latest[1]

    def errors(self, plan: Plan, *, is_trial: bool) -> Errors:
        is_trial &= self.seen.trial_ranges != self.seen.ranges and bool(self._tensors(plan))
        if (key := (frozenset(plan.items()), is_trial)) not in self._measured:
            runnable = self.judge.runnable(self.model(plan, is_trial=is_trial))
            self._measured[key] = self.judge.errors(runnable)
        return self._measured[key]

    def worse_errors(self, plan: Plan) -> Errors:
        unseen, own = self.errors(plan, is_trial=True), self.errors(plan, is_trial=False)
        return {name: max(unseen[name], own[name]) for name in own}

    def widened(self, plan: Plan) -> Plan:
        """Float weights are the last resort, so it settles those first, with all else wide."""
        self.progress("Measuring the error")
        if self._is_within(plan, self.bound):
            return plan
        if self.seen.ranges:
            self.builder.avoids_islands, self._measured, self._latest = True, {}, None
        tensors = dict.fromkeys(self._tensors(plan), Width.FLOAT)
        layers = self._layers(plan)
        widths = [Width.NARROW, Width.FLOAT] if self.builder.mode == "float16" else list(Width)

        def at_least(width: Width) -> Plan:
            wider = {each: width for each in layers if width > plan.get(each, Width.NARROW)}
            return {**plan, **tensors, **wider}

        enough = (i for i, w in enumerate(widths) if self._is_within(at_least(w), self.bound))
        if (top := next(enough, None)) is None:
            # Integer inputs or outputs alone are over the bound. It gets near what they allow.
            self.bound = 1.1 * worst(self.worse_errors(at_least(Width.FLOAT)))
            return plan if math.isinf(self.bound) else self.widened(plan)
        for index in range(top, 0, -1):
            base, width = at_least(widths[index - 1]), widths[index]
            if not self._is_within(base, self.bound):
                parts = [each for each in layers if plan.get(each, Width.NARROW) < width]
                self._rank_layers(base, parts, width)
                plan = {**plan, **self._fewest(base, parts, width)}
        if tensors and not self._is_within(plan, self.bound):
            self._rank_tensors(plan)
            plan = {**plan, **self._fewest(plan, self._tensors(plan), Width.FLOAT)}
        return plan

    def culprits(self, plan: Plan) -> list[Part]:
        """Every part, the costliest first."""
        tensors = dict.fromkeys(self._tensors(plan), Width.FLOAT)
        self._rank_layers({**plan, **tensors}, self._layers(plan), Width.FLOAT)
        self._rank_tensors(plan)
        return sorted(self.costs, key=self.costs.__getitem__, reverse=True)

    def _tensors(self, plan: Plan) -> list[Part]:
        ranges = self.seen.ranges
        return [*rounded_tensors(self.builder.integer_operators(plan, ranges), ranges)]

    def _layers(self, plan: Plan) -> list[Part]:
        model = self.builder.model
        if self.builder.mode == "float16":
            return [t for g in model.subgraphs for t in float16_constants(g) if t not in plan]
        return [each for each in model.operators() if large_weights(each)]

    def _is_within(self, plan: Plan, limit: float) -> bool:
        return all(worst(self.errors(plan, is_trial=each)) <= limit for each in (True, False))

    def _rank_layers(self, base: Plan, parts: Sequence[Part], width: Width) -> None:
        judge = self.judge
        cases = judge.hardest_cases(lambda: self.model(base, is_trial=True))

        def error(narrow: Sequence[Part]) -> float:
            plan = {**base, **{each: width for each in parts if each not in narrow}}
            return worst(judge.errors(judge.runnable(self.model(plan, is_trial=True)), cases))

        floor = error([])
        self._rank("layers", parts, lambda group: math.sqrt(max(0, error(group) ** 2 - floor**2)))

    def _rank_tensors(self, plan: Plan) -> None:
        builder, judge, parts = self.builder, self.judge, self._tensors(plan)
        cases = judge.hardest_cases(lambda: self.model(plan, is_trial=True))
        integer = builder.integer_operators(plan, self.seen.ranges)
        model = judge.runnable(with_switches(builder, integer, self.seen.trial_ranges))

        def error(rounded: Sequence[Part]) -> float:
            is_on = np.array([each in rounded for each in parts], np.float32)
            return worst(judge.errors(model, cases, **{SWITCHES: is_on}))

        self._rank("tensors", parts, error)

    def _rank(
        self, what: str, parts: Sequence[Part], cost: Callable[[Sequence[Part]], float]
    ) -> None:
        """Tries parts in groups, and looks no further into a group that does little harm."""
        done = 0

        def rank(group: Sequence[Part], found: float) -> None:
            nonlocal done
            # Independent errors add in squares, so all such groups together give half the bound.
            if len(group) == 1 or found <= self.bound / 2 * math.sqrt(len(group) / len(parts)):
                self.costs |= dict.fromkeys(group, found / math.sqrt(len(group)))
                done += len(group)
                self.progress(f"Ranking {what}", done, len(parts))
                return
            size = math.ceil(len(group) / _GROUPS)
            for start in range(0, len(group), size):
                rank(group[start : start + size], cost(group[start : start + size]))

        if parts:
            rank(parts, cost(parts))

    def _fewest(self, base: Plan, parts: Sequence[Part], width: Width) -> Plan:
        """`base` is over the bound, and would be within it with all of `parts` at `width`."""
        order = sorted(parts, key=self.costs.__getitem__, reverse=True)
        floor = worst(self.worse_errors({**base, **dict.fromkeys(order, width)}))
        aim = max(_AIM * self.bound, (floor + self.bound) / 2)
        steps = 0

        def plan(count: int) -> Plan:
            return {**base, **dict.fromkeys(order[:count], width)}

        def is_enough(count: int) -> bool:
            nonlocal steps
            self.progress("Searching", steps, max(steps + 1, len(parts).bit_length() + 1))
            steps += 1
            return self._is_within(plan(count), aim)

        count = len(order)
        for surprises in range(_MOST_SURPRISES):
            count = bisect.bisect_left(range(count), True, key=is_enough)
            if count <= surprises + 1:
                break
            # A kernel can do harm that rounding does not foretell. The parts that were ranked
            # above such a one may be harmless, so it moves to the front.
            without = worst(self.errors(plan(count - 1), is_trial=True))
            if without < 2 * max(aim, self.costs[order[count - 1]]):
                break
            self.costs[order[count - 1]] = without
            order.insert(0, order.pop(count - 1))
        return dict.fromkeys(order[:count], width)
