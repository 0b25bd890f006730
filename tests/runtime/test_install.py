"""Unchanged code gets our ops. Each test has a process of its own, as nothing undoes `install`."""

import shutil
import sys
import textwrap
from pathlib import Path

import pytest
from support import stock_program
from support.commands import python
from support.models import one_op
from support.runtimes import tflite_runtime_python

import tflite_ops
from tflite_ops.build.builder import build_library
from tflite_ops.build.sources import ops_named, target_sources
from tflite_ops.build.targets import host_target
from tflite_ops.runtime.runtimes import INTERPRETER_MODULES, NAMES

STORED = Path(__file__).parents[1] / "data/stored"
FLEX_LSTM, OURS = STORED / "stock_flex_lstm.tflite", STORED / "custom.tflite"
MODULES = dict(zip(NAMES, INTERPRETER_MODULES, strict=True))
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="LD_PRELOAD is for Linux")

PRELUDE = """
import numpy as np, pytest, tflite_ops
from ai_edge_litert.interpreter import Interpreter

def y_of(interpreter, x=1e10):
    return interpreter.get_signature_runner()(x=np.float32([x]))["y"][0]

def repairs_sin(interpreter):
    return abs(y_of(interpreter) - np.sin(1e10)) < 1e-6
"""


def python_of(runtime):
    return tflite_runtime_python() if runtime == "tflite-runtime" else sys.executable


@pytest.fixture
def check(tmp_path):
    """Runs a script beside SIN.tflite, whose stock kernel is wrong, Erf.tflite and so on."""
    for name in ("SIN", "Erf", "FlexErf", "Erfinv"):
        (tmp_path / f"{name}.tflite").write_bytes(one_op(name))

    def check(script, **environment):
        done = python("-c", PRELUDE + textwrap.dedent(script), cwd=tmp_path, **environment)
        assert done.returncode == 0, done.stderr[-3000:]

    return check


def test_a_stock_program_runs_a_flex_lstm_and_our_file(runtime, run_installed):
    run_installed(MODULES[runtime], [FLEX_LSTM, OURS], executable=python_of(runtime))


def test_it_is_explicit_and_reaches_earlier_imports_and_subclasses(check):
    check("""
        class Wrapped(Interpreter):
            def __init__(self, path):
                super().__init__(path, None, None, 2)

        tflite_ops.install, tflite_ops.load_delegate()
        earlier = Interpreter("SIN.tflite")
        with pytest.raises(RuntimeError, match="Flex"):
            y_of(Interpreter("FlexErf.tflite"))
        tflite_ops.install()
        assert not repairs_sin(earlier)
        assert repairs_sin(Interpreter(model_path="SIN.tflite"))
        assert repairs_sin(Wrapped("SIN.tflite"))
        assert type(Interpreter("Erf.tflite")) is Interpreter
        assert y_of(Interpreter("FlexErf.tflite")) == 1
        assert "tensorflow" not in __import__("sys").modules
    """)


def test_options_are_replaced_and_a_callers_own_win(check):
    check("""
        tflite_ops.install(replace_builtins=False)
        assert not repairs_sin(Interpreter("SIN.tflite"))
        tflite_ops.install()
        with pytest.raises(ValueError, match="unknown option 'fuson'"):
            tflite_ops.install(fuson=False)
        assert repairs_sin(Interpreter("SIN.tflite"))
        assert len(Interpreter("SIN.tflite")._delegates) == 1
        options = {"replace_builtins": False}
        assert not repairs_sin(tflite_ops.Interpreter("SIN.tflite", delegate_options=options))
        theirs = tflite_ops.load_delegate(**options)
        assert not repairs_sin(Interpreter("SIN.tflite", None, [theirs]))
    """)


def test_another_library(check, tmp_path):
    tree = target_sources(host_target(), ops=ops_named("erf,rsqrt"), guards=False)
    build_library(host_target(), tree, tmp_path / "liberf.so")
    check("""
        tflite_ops.install()
        tflite_ops.install(library="liberf.so")
        assert y_of(Interpreter("Erf.tflite")) == 1
        with pytest.raises(RuntimeError, match="'Erfinv' is not in this library"):
            y_of(Interpreter("Erfinv.tflite"))
    """)


def test_checkpoint_folder_and_scalar_strings(check, tmp_path):
    old = Path(shutil.copy(STORED / "checkpoints/version_1.safetensors", tmp_path))
    check(f"""
        tflite_ops.install(checkpoint_folder=".")
        interpreter = Interpreter({str(STORED / "checkpoints/stock_flex.tflite")!r})
        interpreter.get_signature_runner("restore")(path=np.array({old.name!r}))
        interpreter.get_signature_runner("save")(path=np.array("new"))
    """)
    assert (tmp_path / "new").read_bytes() == old.read_bytes()


@on_linux
@pytest.mark.parametrize("runtime", ["litert", "tflite-runtime"])
def test_preloading_runs_a_flex_lstm(runtime):
    done = python(
        *(stock_program.__file__, MODULES[runtime], FLEX_LSTM),
        executable=python_of(runtime),
        LD_PRELOAD=tflite_ops.library_path(),
    )
    assert done.stdout.split() == [FLEX_LSTM.stem], done.stderr


@on_linux
def test_a_library_that_is_only_linked_does_not_stand_in_for_flex(check):
    check("""
        import ctypes
        ctypes.CDLL(tflite_ops.library_path(), ctypes.RTLD_GLOBAL)
        with pytest.raises(RuntimeError, match="Flex"):
            y_of(Interpreter("FlexErf.tflite"))
    """)
