"""Finds few parts to keep wide, so that the error comes within its bound.

It ranks the parts by the error that each gives alone, and bisects that order with real models.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from ...model_file import Model
from .building import Builder
from .calibration import Ranges
from .measuring import Errors, Judge, worst
from .report import Progress
from .switches import Switches, rounded_tensors
from .weights import float16_constants, large_weights
from .widths import Part, Plan, Width

Item = TypeVar("Item", bound=Part)

# The samples that chose the parts flatter the result, so the search aims below the bound.
_AIM = 0.8
_GROUPS = 4
_MOST_SURPRISES = 4


class Search:
    def __init__(
        self,
        builder: Builder,
        judge: Judge,
        ranges: Ranges,
        trial_ranges: Ranges,
        bound: float,
        progress: Progress,
    ) -> None:
        self._builder, self._judge, self._bound, self._progress = builder, judge, bound, progress
        self._ranges, self._trial_ranges = ranges, trial_ranges
        self._measured: dict[tuple[frozenset[tuple[Part, Width]], bool], Errors] = {}
        self._latest: tuple[Plan, Model] | None = None
        self.costs: dict[Part, float] = {}
        """For each part that was ranked, about the error that narrowing it alone gives."""

    def model(self, plan: Plan) -> Model:
        if self._latest is None or self._latest[0] != plan:
            self._latest = plan, self._builder.build(plan, self._ranges, self._judge.watched)
        return self._latest[1]

    def errors(self, plan: Plan) -> Errors:
        """The worse of the file's own, and of its twin whose ranges never saw the cases."""
        unseen, own = self._errors(plan, is_trial=True), self.own_errors(plan)
        return {name: max(unseen[name], own[name]) for name in own}

    def own_errors(self, plan: Plan) -> Errors:
        return self._errors(plan, is_trial=False)

    def widened(self, plan: Plan) -> Plan:
        """Float weights are the last resort, so it settles those first, with all else wide."""
        self._progress("Measuring the error")
        if self._is_within(plan, self._bound):
            return plan
        if self._ranges:
            self._builder.avoids_islands, self._measured, self._latest = True, {}, None
        tensors = dict.fromkeys(self._tensors(plan), Width.FLOAT)
        layers = self._layers(plan)
        widths = [Width.NARROW, Width.FLOAT] if self._builder.mode == "float16" else list(Width)

        def at_least(width: Width) -> Plan:
            wider = {each: width for each in layers if width > plan.get(each, Width.NARROW)}
            return {**plan, **tensors, **wider}

        enough = (
            i for i, width in enumerate(widths) if self._is_within(at_least(width), self._bound)
        )
        top = next(enough, None)
        if top is None:
            # Integer inputs or outputs alone are over the bound. It gets near what they allow.
            self._bound = 1.1 * worst(self.errors(at_least(Width.FLOAT)))
            return plan if math.isinf(self._bound) else self.widened(plan)
        for index in range(top, 0, -1):
            base, width = at_least(widths[index - 1]), widths[index]
            if not self._is_within(base, self._bound):
                parts = [each for each in layers if plan.get(each, Width.NARROW) < width]
                self._rank_layers(base, parts, width)
                plan = {**plan, **self._fewest(base, parts, width)}
        if tensors and not self._is_within(plan, self._bound):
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
        return [*rounded_tensors(self._builder.integer_operators(plan, self._ranges), self._ranges)]

    def _layers(self, plan: Plan) -> list[Part]:
        model = self._builder.model
        if self._builder.mode == "float16":
            return [
                t for graph in model.subgraphs for t in float16_constants(graph) if t not in plan
            ]
        return [each for each in model.operators() if large_weights(each)]

    def _trial_model(self, plan: Plan) -> Model:
        return self._builder.build(plan, self._trial_ranges, self._judge.watched)

    def _errors(self, plan: Plan, *, is_trial: bool) -> Errors:
        is_trial &= self._trial_ranges != self._ranges and bool(self._tensors(plan))
        key = frozenset(plan.items()), is_trial
        if key not in self._measured:
            model = self._trial_model(plan) if is_trial else self.model(plan)
            self._measured[key] = self._judge.errors(self._judge.runnable(model))
        return self._measured[key]

    def _is_within(self, plan: Plan, limit: float) -> bool:
        return all(worst(self._errors(plan, is_trial=each)) <= limit for each in (True, False))

    def _hardest_cases(self, plan: Plan) -> Sequence[int]:
        return self._judge.hardest_cases(lambda: self._trial_model(plan))

    def _rank_layers(self, base: Plan, parts: Sequence[Part], width: Width) -> None:
        judge, cases = self._judge, self._hardest_cases(base)

        def error(narrow: Sequence[Part]) -> float:
            plan = {**base, **{each: width for each in parts if each not in narrow}}
            return worst(judge.errors(judge.runnable(self._trial_model(plan)), cases))

        floor = error([])
        self._rank("layers", parts, lambda group: math.sqrt(max(0, error(group) ** 2 - floor**2)))

    def _rank_tensors(self, plan: Plan) -> None:
        builder, judge, cases = self._builder, self._judge, self._hardest_cases(plan)
        integer = builder.integer_operators(plan, self._ranges)
        switches = Switches(builder.model, integer, self._trial_ranges, builder.dtype, judge)
        self._rank(
            "tensors",
            rounded_tensors(integer, self._ranges),
            lambda group: switches.error(group, cases),
        )

    def _rank(
        self, what: str, parts: Sequence[Item], cost: Callable[[Sequence[Item]], float]
    ) -> None:
        """Tries parts in groups, and looks no further into a group that does little harm."""
        done = 0

        def rank(group: Sequence[Item], found: float) -> None:
            nonlocal done
            # Independent errors add in squares, so all such groups together give half the bound.
            if len(group) == 1 or found <= self._bound / 2 * math.sqrt(len(group) / len(parts)):
                self.costs |= dict.fromkeys(group, found / math.sqrt(len(group)))
                done += len(group)
                self._progress(f"Ranking {what}", done, len(parts))
                return
            size = math.ceil(len(group) / _GROUPS)
            for start in range(0, len(group), size):
                rank(group[start : start + size], cost(group[start : start + size]))

        if parts:
            rank(parts, cost(parts))

    def _fewest(self, base: Plan, parts: Sequence[Part], width: Width) -> Plan:
        """`base` is over the bound, and would be within it with all of `parts` at `width`."""
        order = sorted(parts, key=self.costs.__getitem__, reverse=True)
        floor = worst(self.errors({**base, **dict.fromkeys(order, width)}))
        aim = max(_AIM * self._bound, (floor + self._bound) / 2)
        steps = 0

        def plan(count: int) -> Plan:
            return {**base, **dict.fromkeys(order[:count], width)}

        def is_enough(count: int) -> bool:
            nonlocal steps
            self._progress("Searching", steps, max(steps + 1, len(parts).bit_length() + 1))
            steps += 1
            return self._is_within(plan(count), aim)

        count = len(order)
        for surprises in range(_MOST_SURPRISES):
            count = bisect.bisect_left(range(count), True, key=is_enough)
            if count <= surprises + 1:
                break
            # A kernel can do harm that rounding does not foretell. The parts that were ranked
            # above such a one may be harmless, so it moves to the front.
            without = worst(self._errors(plan(count - 1), is_trial=True))
            if without < 2 * max(aim, self.costs[order[count - 1]]):
                break
            self.costs[order[count - 1]] = without
            order.insert(0, order.pop(count - 1))
        return dict.fromkeys(order[:count], width)
