"""The one timing harness: results are checked first, and then the contenders take turns."""

from __future__ import annotations

import gc
import itertools
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

SECONDS_EACH = 0.04
_BATCH_SECONDS = 0.001
_FEWEST_BATCHES = 3
_SLOW_SECONDS = 0.1

Pick = Callable[[Iterable[float]], float]


@dataclass(eq=False)
class Contender:
    """One way to compute a result. Calling forms of one peer share a name, and the best counts."""

    name: str
    call: Callable[[], Any]
    read: Callable[[], Any] | None = None
    """Fetches the result of the last call, if `call` does not return it."""

    def result(self) -> Any:
        returned = self.call()
        return self.read() if self.read else returned

    def time(self, repeats: int) -> float:
        call = self.call
        start = time.perf_counter()
        for _ in itertools.repeat(None, repeats):
            call()
        return time.perf_counter() - start


@dataclass
class Result:
    """Seconds per call. The first of `ours` is the one that ratios are about."""

    label: str
    elements: int
    ours: dict[str, float]
    peers: dict[str, float]
    copy: float | None = None
    wrong: list[str] = field(default_factory=list)
    """The peers that were not timed because their result failed the check."""

    @property
    def seconds(self) -> float:
        return next(iter(self.ours.values()))

    @property
    def fastest_peer(self) -> str | None:
        return min(self.peers, key=self.peers.__getitem__, default=None)

    @property
    def speedup(self) -> float | None:
        return min(self.peers.values()) / self.seconds if self.peers else None


def compare(
    label: str,
    ours: Sequence[Contender],
    peers: Sequence[Contender],
    is_right: Callable[[Any], bool],
    *,
    elements: int = 1,
    copy: Callable[[], Any] | None = None,
    seconds: float = SECONDS_EACH,
) -> Result:
    """Times each contender that is right for about `seconds`. A wrong one of ours is an error."""
    for each in ours:
        if not is_right(each.result()):
            raise RuntimeError(f"{label}: the result through {each.name} is wrong")
    right = [each for each in peers if is_right(each.result())]
    limit = [Contender("copy", copy)] if copy else []
    best = best_times([*ours, *right, *limit], seconds)

    def by_name(group: Sequence[Contender]) -> dict[str, float]:
        return {a.name: min(best[b] for b in group if b.name == a.name) for a in group}

    wrong = sorted({each.name for each in peers} - {each.name for each in right})
    return Result(label, elements, by_name(ours), by_name(right), by_name(limit).get("copy"), wrong)


def best_of(rounds: Sequence[Result], pick: Pick = min) -> Result:
    """Each contender's best, or what else `pick` takes, over comparisons of one case."""

    def least(times: Sequence[dict[str, float]]) -> dict[str, float]:
        return {name: pick(each[name] for each in times) for name in times[0]}

    return replace(
        rounds[0],
        ours=least([each.ours for each in rounds]),
        peers=least([each.peers for each in rounds]),
        copy=min((each.copy for each in rounds if each.copy), default=None),
    )


def best_in_rounds(
    cases: Sequence[Callable[[], Result]], rounds: int, pick: Pick = min
) -> list[Result]:
    """A round takes every case once, so that a busy spell of the machine spoils none for good."""
    results = [[measure() for measure in cases] for _ in range(rounds)]
    return [best_of(each, pick) for each in zip(*results, strict=True)]


def best_times(contenders: Sequence[Contender], seconds: float) -> dict[Contender, float]:
    """Noise only ever adds time, so the fastest of many short batches is the steadiest figure."""
    best = {each: each.time(1) for each in contenders}
    spent = dict(best)
    gc.disable()
    try:
        for turn in itertools.count():
            # A contender that is both slow and far behind is not worth a second call.
            hopeless = max(_SLOW_SECONDS, 10 * min(best.values()))
            due = [
                each
                for each in contenders
                if spent[each] < seconds or (turn < _FEWEST_BATCHES and best[each] < hopeless)
            ]
            if not due:
                break
            for each in due:
                repeats = math.ceil(_BATCH_SECONDS / max(best[each], 1e-8))
                if repeats > 1:
                    each.time(1)  # Brings its data back into the cache.
                elapsed = each.time(repeats)
                spent[each] += elapsed
                best[each] = min(best[each], elapsed / repeats)
    finally:
        gc.enable()
    return best


def geometric_mean(values: Iterable[float]) -> float:
    logarithms = [math.log(value) for value in values]
    return math.exp(sum(logarithms) / len(logarithms))
