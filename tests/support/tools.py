"""What `.ci/install` provides. A test that asks for a missing tool skips."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tflite_ops.build.object_cache import cache_folder

CHECKOUT = Path(__file__).parents[2]


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name}, which .ci/install provides")


def provided(name):
    """A folder that `.ci/install` has filled."""
    folder = cache_folder() / "tools" / name
    if not (folder / "recipe").exists():
        pytest.skip(f"needs {folder}, which .ci/install provides")
    return folder


def output_of(*command, **keywords):
    """The standard output of a command that must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def commit_working_tree(folder):
    """Makes `folder` a repository, so that a test of a clone sees what is not yet committed."""
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    output_of(*git, "init", folder)
    for command in (["add", "--all"], ["commit", "--message=Test"]):
        output_of(
            *git, f"--git-dir={folder}/.git", f"--work-tree={CHECKOUT}", *command, cwd=CHECKOUT
        )
    return folder
