"""`python -m programs`: the long run."""

import argparse
import collections
import os
import re
import sys

from tqdm import tqdm

from .jobs import outcomes


def _causes(refusal):
    """The ops that it names, or else its first words, without the names of nodes."""
    named = re.findall(r"^  (\S+)", refusal, re.MULTILINE)
    return set(named) or {re.sub(r"\d+", "N", refusal.partition("\n")[0])[:110]}


def main():
    parser = argparse.ArgumentParser(
        prog="python -m programs",
        description="Converts random programs, and compares each runtime with TensorFlow.",
    )
    parser.add_argument("--count", type=int, default=500, help="how many programs")
    parser.add_argument("--seed", type=int, default=0, help="of the first; the others count up")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="programs at a time")
    parser.add_argument("--only", default="", help="a regex for the first step's recipe or family")
    parser.add_argument(
        "--shrink", type=int, default=40, help="most conversions to shrink a failure"
    )
    parser.add_argument("--refusals", action="store_true", help="print each refusal too")
    given = parser.parse_args()
    # The programs are tiny, so more threads would only spin.
    for pool in ("TF_NUM_INTRAOP", "TF_NUM_INTEROP", "OMP_NUM", "OPENBLAS_NUM"):
        os.environ[f"{pool}_THREADS"] = "1"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

    seeds = range(given.seed, given.seed + given.count)
    statuses, causes = collections.Counter(), collections.Counter()
    stream = outcomes(seeds, given.jobs, only=given.only, shrink_tries=given.shrink)
    for seed, status, text in tqdm(stream, total=given.count, disable=None):
        statuses[status] += 1
        if status == "refused":
            causes.update(_causes(text))
        if status in ("FAILED", "skipped") or (status == "refused" and given.refusals):
            tqdm.write(f"# Seed {seed}: {status}\n{text}\n")
            sys.stdout.flush()
    for cause, count in causes.most_common():
        print(f"{count:5} refused: {cause}")
    print(", ".join(f"{count} {status}" for status, count in statuses.most_common()))
    return int("FAILED" in statuses)


if __name__ == "__main__":
    sys.exit(main())
