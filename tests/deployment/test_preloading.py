"""LD_PRELOAD under a C program, and both it and `install` beside TensorFlow's real Flex."""

import math
import os
from pathlib import Path

import numpy as np
import pytest
from support import stock_program
from support.commands import python
from support.models import one_op
from support.tools import output_of, program, provided

import tflite_ops

STORED = Path(__file__).parents[1] / "data/stored"

# TensorFlow 2.18 has the real one.
BESIDE_FLEX = """
import sys, numpy as np, tensorflow as tf, tflite_ops
if sys.argv[1] == "install":
    tflite_ops.install()
    import ai_edge_litert.compiled_model
    ours = tf.lite.Interpreter(sys.argv[3]).get_signature_runner()
    assert ours(x=np.float32([9]))["y"] == 1
interpreter = tf.lite.Interpreter(sys.argv[2])
x = np.load(sys.argv[2].replace(".tflite", ".npz"))["input.x"]
interpreter.get_signature_runner()(x=x)
"""


def test_c_program_that_does_not_know_us(tmp_path):
    root = provided("tensorflow-lite")
    libraries = root / "usr/lib/x86_64-linux-gnu"
    example = (Path(__file__).parents[2] / "examples/run_model.c").read_text().splitlines()
    stock = [line for line in example if "delegate" not in line and "tflite_ops" not in line]
    (tmp_path / "stock.c").write_text("\n".join(stock))
    (tmp_path / "erf.tflite").write_bytes(one_op("FlexErf"))
    flags = [f"--sysroot={root}", "-fPIC", "-fuse-ld=lld", "-ltensorflow-lite"]
    output_of(program("clang-19"), "stock.c", "-o", "stock", *flags, cwd=tmp_path)
    command = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries, "./stock"]
    command += ["erf.tflite", 0.5, -2]
    with pytest.raises(AssertionError, match="Flex"):
        output_of(*command, cwd=tmp_path)
    preloading = os.environ | {"LD_PRELOAD": tflite_ops.library_path()}
    results = output_of(*command, cwd=tmp_path, env=preloading).split()
    np.testing.assert_allclose(np.float64(results), [math.erf(0.5), math.erf(-2)], rtol=4e-7)


def test_preloading_under_tensorflow():
    arguments = "tensorflow.lite.python.interpreter", STORED / "stock_flex_lstm.tflite"
    done = python(stock_program.__file__, *arguments, LD_PRELOAD=tflite_ops.library_path())
    assert done.stdout == "stock_flex_lstm\n", done.stderr


@pytest.mark.parametrize("route", ["install", "preload"])
def test_a_real_flex_keeps_its_ops(route, erf_model):
    done = python(
        *("-c", BESIDE_FLEX, route, STORED / "stock_flex_lstm.tflite", erf_model),
        executable=provided("oldest-tensorflow") / "bin/python",
        LD_PRELOAD=tflite_ops.library_path() if route == "preload" else "",
    )
    assert done.returncode == 0, done.stderr
    assert "Created TensorFlow Lite delegate for select TF ops" in done.stderr
