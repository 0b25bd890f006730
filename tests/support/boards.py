"""Raspberry Pi-like systems under qemu, each with its real Python and TensorFlow Lite runtime."""

import os
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import tflite_ops
from tflite_ops.build.builder import build_library
from tflite_ops.build.sources import target_sources
from tflite_ops.build.targets import TARGETS

from .tools import program, provided


class Board(NamedTuple):
    emulator: str
    cpu: str
    runtime: str


BOARDS = {
    "linux-aarch64": Board("qemu-aarch64", "cortex-a72", "litert"),
    "linux-armv7": Board("qemu-arm", "cortex-a7", "tflite-runtime"),
}


def emulator(name):
    """The start of a command line."""
    board = BOARDS[name]
    return [program(board.emulator), "-cpu", board.cpu, "-L", provided(name)]


def python_command(name, package_parent=None):
    """The board's Python, with the package from that folder; by default, this checkout's."""
    command = emulator(name)
    parent = package_parent or _package_for(name).name
    return [*command, "-E", f"PYTHONPATH={parent}", provided(name) / "usr/bin/python3.11", "-s"]


@cache
def _package_for(name):
    parent = tempfile.TemporaryDirectory(prefix="tflite-ops-")
    package = Path(parent.name, "tflite_ops")
    package.mkdir()
    target = TARGETS[name]
    build_library(target, target_sources(target), package / target.library_name)
    for path in Path(tflite_ops.__file__).parent.iterdir():
        if path.name != target.library_name:
            os.symlink(path, package / path.name)
    return parent
