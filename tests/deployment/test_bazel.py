import json
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
from support.tools import output_of, provided

from tflite_ops.build.builder import link_library
from tflite_ops.build.sources import ops_named, target_sources
from tflite_ops.build.targets import TARGETS, host_target

CHECKOUT = Path(__file__).parents[2]
# Bazel has a cache of its own, so the full libraries would all be compiled a second time.
OPS = "erf,acos"


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "workspace"
    for name in ("bazel", "python", "tflite_ops"):
        shutil.copytree(CHECKOUT / name, folder / name, symlinks=False)
    for name in ("WORKSPACE", "BUILD", ".bazelrc", ".bazelversion"):
        shutil.copy(CHECKOUT / name, folder)
    return folder


@pytest.fixture
def bazel(workspace, tmp_path):
    start = [provided("bazel") / "bin/bazel", "--batch", f"--output_base={tmp_path / 'output'}"]
    environment = os.environ | {"PYTHON": sys.executable, "TFLITE_OPS_ONLY": OPS}
    environment["JAVA_HOME"] = str(provided("bazel") / "lib/jvm")

    def bazel(*arguments):
        return output_of(*start, *arguments, cwd=workspace, env=environment)

    yield bazel
    bazel("clean", "--expunge")


def test_bazel_builds_the_same_bytes_as_pip(bazel, workspace):
    bazel("build", "//:libtflite_ops.so", *(f"//:{name}" for name in TARGETS))
    outputs = {f"{name}/{target.library_name}": target for name, target in TARGETS.items()}
    for path, target in (outputs | {"libtflite_ops.so": host_target()}).items():
        tree = target_sources(target, ops=ops_named(OPS))
        expected = link_library(target, tree, target.library_name)
        is_same = (workspace / "bazel-bin" / path).read_bytes() == expected
        assert is_same, path

    actions = json.loads(bazel("aquery", "--output=jsonproto", "//:libtflite_ops.so"))["actions"]
    kinds = Counter(action["mnemonic"] for action in actions)
    assert kinds == {"Generate": 1, "Compile": len(tree.units), "Link": 1}
