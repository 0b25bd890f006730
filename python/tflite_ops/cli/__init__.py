"""The `tflite-ops` command.

Each command is a module with `add_arguments(parser)` and `run(arguments, progress) -> Outcome`.
Its docstring is its help. It imports what is heavy inside `run`, and reports a failure by raising.
"""

from __future__ import annotations

import argparse
import importlib
import importlib.metadata
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from . import console, supervisor

COMMANDS = ("demo", "convert", "inspect", "run", "verify", "bench", "build", "ops")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {console.printable(message)} (see --help)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        print(importlib.metadata.version("tflite-ops"))
        parser.exit()


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="tflite-ops", description="The ops that TensorFlow Lite lacks or gets wrong."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.add_argument(
            "--verbose", action="store_true", help="show the libraries' logs, and tracebacks"
        )
        command.set_defaults(run=module.run)
    if argv and argv[0] in COMMANDS:
        # Only a command's own parser can take files both before and after an option.
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(sys.argv[1:] if argv is None else argv)
    if argv is None and sys.argv[1] in ("convert", "verify"):
        return supervisor.supervise(sys.argv[1:])
    try:
        with console.working(is_quiet=not arguments.verbose) as progress:
            outcome: console.Outcome = arguments.run(arguments, progress)
    except KeyboardInterrupt:
        print("tflite-ops: interrupted", file=sys.stderr)
        return supervisor.INTERRUPTED
    except Exception as error:
        if arguments.verbose:
            raise
        print(f"tflite-ops: error: {console.one_line(error)}", file=sys.stderr)
        return 1
    try:
        outcome.show(as_json=arguments.json)
    except OSError as error:
        # Python would report it again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # As after `| head`, which is no failure.
            print(f"tflite-ops: error: cannot print the result: {error.strerror}", file=sys.stderr)
            return 1
    return outcome.status
