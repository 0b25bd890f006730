"""Options that several commands share."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..runtime import runtimes


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def add_import(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        default=[],
        type=Path,
        metavar="FILE.py",
        help="run this file first, for its own ops, composites and Keras objects (repeatable)",
    )


def add_library(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--library", help="a library from `tflite-ops build`, in place of ours")


def add_interpreter(parser: argparse.ArgumentParser) -> None:
    add_library(parser)
    parser.add_argument("--signature", help="the signature to run, if the model has several")
    parser.add_argument("--runtime", choices=runtimes.NAMES, help="default: the first installed")
    parser.add_argument("--threads", type=positive, default=1, help="default: 1")


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="FILE.npy, NAME=FILE.npy, or FILE.npz with an array for each input; for strings, also "
        "a text file with one example a line",
    )
    parser.add_argument(
        "-i",
        "--input",
        dest="more_inputs",
        action="append",
        default=[],
        metavar="INPUT",
        help="the same, as an option (repeatable)",
    )
