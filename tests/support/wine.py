"""A Windows Python under Wine, into which pip has installed this checkout."""

import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from tflite_ops.build.builder import compile_objects
from tflite_ops.build.object_cache import cache_folder
from tflite_ops.build.sources import target_sources
from tflite_ops.build.targets import TARGETS

from .tools import commit_working_tree, output_of, program, provided

WINE = "wine"
"""Its name as a runtime, which is LiteRT's Windows wheel."""
TARGET = TARGETS["windows-x86_64"]


def windows_path(path):
    return "Z:" + os.fspath(path).replace("/", "\\")


def environment():
    return {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")} | {
        "WINEPREFIX": str(provided("windows") / "prefix"),
        "WINEDEBUG": "-all",
        # NumPy needs Microsoft's C library, which this Python brings. A crash opens no debugger.
        "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml,winedbg.exe=",
        "LC_ALL": "C.UTF-8",
        "TFLITE_OPS_CACHE": windows_path(cache_folder()),
    }


@cache
def _session():
    """It lasts until this process ends. Wine's services keep the pipes of whoever starts them."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    shell = subprocess.Popen([program("wine"), "cmd"], env=environment(), **pipes)
    shell.stdout.readline()
    return shell


def output_under_wine(*command, **keywords):
    _session()
    return output_of("wine", *command, env=environment(), input="", **keywords)


@cache
def _installation():
    scratch = tempfile.TemporaryDirectory(prefix="tflite-ops-")
    folder = Path(scratch.name)
    # As Git for Windows checks it out.
    settings = ["--config=core.symlinks=false", "--config=core.autocrlf=true"]
    output_of("git", "clone", *settings, commit_working_tree(folder / "origin"), folder / "a clone")
    # The compiler is far slower under Wine, and pip finds these objects in the cache.
    compile_objects(TARGET, target_sources(TARGET))
    venv = ["venv", "--without-pip", "--system-site-packages", "venv"]
    output_under_wine(provided("windows") / "python/python.exe", "-m", *venv, cwd=folder)
    offline = ["--no-index", "--no-build-isolation", "--no-compile"]
    pip = [folder / "venv/Scripts/python.exe", "-m", "pip"]
    output_under_wine(*pip, "install", *offline, ".[build,converter]", cwd=folder / "a clone")
    return scratch


def venv():
    return Path(_installation().name, "venv")
