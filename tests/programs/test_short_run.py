import pytest

from .jobs import try_seed


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_programs_are_right_or_refused(runtimes, first):
    outcomes = [try_seed(seed, runtimes, shrink_tries=10) for seed in range(first, first + 20)]
    failures = [f"# Seed {seed}\n{text}" for seed, status, text in outcomes if status == "FAILED"]
    assert not failures, "\n\n".join(failures)
    assert sum(each.status == "right" for each in outcomes) >= 14, "too many are refused"
