"""Runs the census, keeps the outcomes in results.tsv, and rewrites docs/coverage.md."""

from __future__ import annotations

import argparse
import contextlib
import sys
from fnmatch import fnmatchcase

from . import gradients, page, results, walk
from .trials import BadCase, Trials, summary


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m tools.census", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="namespaces, functions, or patterns such as '*segment*'"
    )
    parser.add_argument(
        "--contender", action="append", choices=results.TITLES, help="by default, all three"
    )
    parser.add_argument(
        "--only",
        choices=["failed", "new"],
        help="skip what was right last time, or all that has an outcome",
    )
    parser.add_argument(
        "--gradients",
        action="store_true",
        help="try the gradients of the cases that are right; it rewrites docs/gradients.md",
    )
    parser.add_argument(
        "--together", type=int, default=12, metavar="N", help="gradients to convert in one model"
    )
    return parser


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or name.rpartition(".")[0] == pattern


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    entries = walk.entries()
    recorded = results.load(entries.values())
    chosen: set[str] = set()
    for pattern in options.names or ["*"]:
        if not (found := {x.same_as for x in entries.values() if _matches(x.name, pattern)}):
            parser.error(f"no public function matches {pattern!r}")
        chosen |= found
    if options.gradients:
        if options.contender or options.together < 1:
            parser.error("--gradients tries only tflite-ops, on 1 or more cases together")
        return gradients.main(chosen, options.only, options.together)
    settled = {"failed": [results.RIGHT], "new": results.OUTCOMES}.get(options.only, [])
    wanted = [
        (name, contender)
        for name in sorted(chosen & recorded.keys())
        for contender in options.contender or results.TITLES
        if recorded[name][contender] not in settled
    ]
    faults = 0
    try:
        with contextlib.closing(Trials()) as trials:
            for name, contender in wanted:
                try:
                    outcome, details, is_crash = trials.verdict(entries[name], contender)
                except BadCase as error:
                    outcome, details, is_crash = "", f"TensorFlow cannot run it: {error}", False
                recorded[name][contender] = outcome
                is_ours = contender == "ours"
                is_fault = is_crash or outcome in (results.FAILS, results.WRONG)
                faults += not outcome or (is_ours and is_fault)
                print(
                    name, contender, outcome or "bad case", summary(details), sep="\t", flush=True
                )
    finally:
        results.save(recorded)
        page.PATH.write_text(page.updated(entries.values(), recorded), encoding="utf-8")
    print(f"{len(wanted)} trials, of which {faults} show a fault of ours or of the case")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
