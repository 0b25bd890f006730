"""One row of the summary table: a target, and the measurements that are held against it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tflite_ops.bench.timing import Result, geometric_mean


@dataclass
class Row:
    title: str
    target: str
    measured: str
    met: bool | None
    """None for a row that has no target."""
    results: list[Result]


def _speedups(results: Sequence[Result]) -> dict[str, float]:
    return {each.label: each.speedup for each in results if each.speedup}


def _lowest(ratios: dict[str, float]) -> str:
    label = min(ratios, key=ratios.__getitem__)
    return f"lowest {ratios[label]:.2f}x ({label})"


def each_at_least(
    title: str, results: list[Result], floor: float, ratios: dict[str, float] | None = None
) -> Row:
    """`ratios` are by label, and by default the speedups over the fastest peer."""
    ratios = _speedups(results) if ratios is None else ratios
    short = sum(ratio < floor for ratio in ratios.values())
    measured = f"{_lowest(ratios)} of {len(ratios)}{_remarks(results, ratios, short)}"
    return Row(title, f"each {floor}x", measured, not short, results)


def _remarks(results: Sequence[Result], ratios: dict[str, float], short: int) -> str:
    alone = [each.label for each in results if each.label not in ratios]
    return f"; {short} under" * bool(short) + f"; no peer for {', '.join(alone)}" * bool(alone)


def mean_at_least(title: str, results: list[Result], goal: float, floor: float = 0) -> Row:
    ratios = _speedups(results)
    mean = geometric_mean(ratios.values())
    short = sum(ratio < floor for ratio in ratios.values())
    target = f"mean {goal}x" + (f", each {floor}x" if floor else "")
    measured = f"mean {mean:.2f}x of {len(ratios)}, {_lowest(ratios)}"
    measured += _remarks(results, ratios, short)
    return Row(title, target, measured, mean >= goal and not short, results)


def of_copy_limit(title: str, results: list[Result], floor: float) -> Row:
    ratios = {each.label: each.copy / each.seconds for each in results if each.copy}
    return each_at_least(title, results, floor, ratios)


def for_reference(title: str, results: list[Result]) -> Row:
    return Row(title, "", _lowest(_speedups(results)), None, results)


def time_at_most(title: str, results: list[Result], limit: float) -> Row:
    worst = 1 / min(_speedups(results).values())
    return Row(title, f"at most {limit}x the time", f"{worst:.2f}x", worst <= limit, results)


def call_at_most(title: str, results: list[Result], microseconds: float) -> Row:
    worst = 1e6 * max(each.seconds for each in results)
    return Row(
        title, f"at most {microseconds} µs", f"{worst:.2f} µs", worst <= microseconds, results
    )


def forced_to_avx2(results: list[Result]) -> Row:
    return mean_at_least("Forced to AVX2", results, 1.3)
