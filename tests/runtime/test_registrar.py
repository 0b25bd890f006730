"""The ways into a stock interpreter, and what importing the package costs."""

import ctypes
import os
import shutil

import numpy as np
import pytest
from scipy import special
from support import call_on, run
from support.commands import python
from support.models import one_op

import tflite_ops
from tflite_ops.build import targets
from tflite_ops.runtime import library, runtimes

X = np.float32([-1.5, 0, 0.25, 3])
ERF = one_op("Erf")


def assert_is_erf(outputs):
    np.testing.assert_allclose(outputs["y"], special.erf(X), rtol=4e-7)


def test_interpreter_is_the_stock_class(runtime, tmp_path):
    def through_path(runtime, path, x):
        interpreter = tflite_ops.Interpreter(path, None, None, 2, runtime=runtime)
        return type(interpreter).__module__, interpreter.get_signature_runner()(x=x)

    path = tmp_path / "é rf.tflite"
    path.write_bytes(ERF)
    module, outputs = call_on(runtime, through_path, path, X)
    assert module.startswith({"litert": "ai_edge_litert"}.get(runtime, runtime.replace("-", "_")))
    assert_is_erf(outputs)


def test_load_delegate_serves_any_runtime(runtime):
    def through_delegate(runtime, model, x):
        stock = tflite_ops.runtime.runtimes.interpreter_module(runtime).Interpreter
        delegates = [tflite_ops.load_delegate(fusion=False)]
        return stock(model_content=model, experimental_delegates=delegates).get_signature_runner()(
            x=x
        )

    assert_is_erf(call_on(runtime, through_delegate, ERF, X))


def test_the_callers_delegates_are_kept():
    """Only the caller's replaces SIN here, and the stock kernel gives -4891."""
    theirs = [tflite_ops.load_delegate()]
    interpreter = tflite_ops.Interpreter(
        model_content=bytearray(one_op("SIN")),
        experimental_delegates=theirs,
        delegate_options={"replace_builtins": False},
    )
    y = interpreter.get_signature_runner()(x=np.float32([1e10]))["y"]
    np.testing.assert_allclose(y, np.sin(1e10), rtol=1e-6)
    assert len(theirs) == 1


def through_registerer(runtime, model, x):
    stock = tflite_ops.runtime.runtimes.interpreter_module(runtime).InterpreterWithCustomOps
    interpreter = stock(custom_op_registerers=[tflite_ops.registerer], model_content=model)
    return interpreter.get_signature_runner()(x=x)


@pytest.mark.parametrize("runtime", ["tensorflow", "tflite-runtime"])
def test_registerer(runtime):
    assert_is_erf(call_on(runtime, through_registerer, ERF, X))


def test_registerer_on_litert_names_the_route_that_works():
    runtimes.interpreter_module("tensorflow")  # Whose AddCustom must not get LiteRT's resolver.
    with pytest.raises(RuntimeError, match=r"LiteRT does not.*tflite_ops.load_delegate\(\)"):
        through_registerer("litert", ERF, X)


def test_a_missing_runtime_says_what_to_install(monkeypatch):
    with pytest.raises(ValueError, match="choose from litert, tflite-runtime, tensorflow"):
        tflite_ops.Interpreter(model_content=ERF, runtime="tflite")
    monkeypatch.setattr(runtimes, "installed", lambda: ["litert"])
    with pytest.raises(ImportError, match=r"pip install tflite-runtime.*runtime='litert'"):
        tflite_ops.Interpreter(model_content=ERF, runtime="tflite-runtime")
    monkeypatch.setattr(runtimes, "installed", list)
    with pytest.raises(ImportError, match="pip install ai-edge-litert"):
        tflite_ops.Interpreter(model_content=ERF)


def test_a_host_with_no_target_says_what_works(monkeypatch, tmp_path):
    monkeypatch.setattr(library, "__file__", str(tmp_path / "runtime/library.py"))
    monkeypatch.setattr(targets, "host_target", lambda: None)
    with pytest.raises(OSError, match=r"has no library for .* builtins_only=True"):
        tflite_ops.Interpreter(model_content=ERF)


def test_mistaken_arguments():
    with pytest.raises(TypeError, match="model_content="):
        tflite_ops.Interpreter(ERF)
    with pytest.raises(ValueError, match="fuson"):
        tflite_ops.load_delegate(fuson=False)


def test_a_library_is_named_like_any_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(tflite_ops.library_path(), "libmine.so")
    assert_is_erf(run(ERF, {"x": X}, library="libmine.so"))
    with pytest.raises(FileNotFoundError, match=r"there is no library .*libother.so"):
        tflite_ops.load_delegate(library="libother.so")
    (tmp_path / "libtext.so").write_text("text")
    with pytest.raises(OSError, match="cannot load the library"):
        tflite_ops.load_delegate(library="libtext.so")
    with pytest.raises(OSError, match="is not a library that"):
        tflite_ops.load_delegate(library=np.random.mtrand.__file__)


def test_a_rebuilt_library_is_loaded_anew(tmp_path):
    def address():
        function = library.load(tmp_path / "lib.so").c.tflite_ops_op_name
        return ctypes.cast(function, ctypes.c_void_p).value

    addresses = []
    for _ in range(3):
        os.replace(shutil.copy(tflite_ops.library_path(), tmp_path / "new"), tmp_path / "lib.so")
        addresses += [address(), address()]
    assert len(set(addresses)) == 3


def test_the_import_loads_nothing_and_the_generator_needs_no_numpy():
    done = python(
        "-S",
        "-c",
        "import sys, tflite_ops; print(*(name for name in sys.modules if 'tflite_ops' in name));"
        "import tflite_ops.codegen.generate, tflite_ops.ops.stub; tflite_ops.ops.stub.math_stub()",
    )
    assert (done.stdout, done.stderr) == ("tflite_ops\n", "")


def test_running_imports_no_heavy_library(tmp_path):
    (tmp_path / "erf.tflite").write_bytes(ERF)
    script = (
        "import sys, numpy, tflite_ops; x = numpy.ones(3, 'float32'); tflite_ops.math.erfinv(x);"
        "tflite_ops.Interpreter('erf.tflite').get_signature_runner()(x=x);"
        "print({'tensorflow', 'keras', 'mpmath', 'scipy'} & {*sys.modules})"
    )
    assert python("-c", script, cwd=tmp_path).stdout == "set()\n"
