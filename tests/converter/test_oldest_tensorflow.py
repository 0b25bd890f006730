"""The converter's tests again, on the oldest TensorFlow and Keras that the package allows."""

import re
from pathlib import Path

from support.commands import python
from support.tools import provided

HERE = Path(__file__).parent
FILES = (
    "test_sources.py",
    "test_rewriting.py",
    "test_settings.py",
    "test_tensors.py",
    "test_tensorflow_1.py",
    "test_kernel_limits.py",
    "test_forms.py",
    "test_shields.py",
    "test_whole_nodes.py",
    "test_own_composites.py",
)


def test_oldest_tensorflow():
    executable = provided("oldest-tensorflow") / "bin/python"
    allowed = re.search(r'"tensorflow>=([\d.]+),', (HERE / "../../pyproject.toml").read_text())[1]
    assert list(executable.parents[1].glob(f"lib/*/site-packages/tensorflow-{allowed}.0.dist-info"))
    chosen = "not value_and_gradient"
    arguments = ["-q", "-p", "no:cacheprovider", "-k", chosen, *FILES]
    done = python("-m", "pytest", *arguments, cwd=HERE, executable=executable)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
