import shutil
import subprocess

import pytest
from native import sanitized

from tflite_ops.ops import registry


@pytest.mark.skipif(not shutil.which(sanitized.COMPILER), reason=f"needs {sanitized.COMPILER}")
def test_handles_and_freed_elements_under_the_sanitizer(tmp_path):
    ops = [
        registry.find(f"TensorList{name}") for name in ("Reserve", "PushBack", "SetItem", "GetItem")
    ]
    program = sanitized.build_program("lists", sanitized.ADDRESS, tmp_path / "lists", ops)
    finished = subprocess.run([program], capture_output=True, text=True, timeout=300, check=False)
    assert (finished.returncode, finished.stdout) == (0, "passed\n"), finished.stderr
