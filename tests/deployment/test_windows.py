"""The installed package under Wine, with a Windows Python and LiteRT's Windows wheel."""

import importlib
import json
import random
from functools import partial

import numpy as np
import pytest
import test_boards
import test_stored_models
from comparison import differences, seeded_inputs
from composites import test_composites_against_tensorflow as composites
from native import test_chains
from native_ops import test_against_tensorflow as native_ops
from ops import test_core_examples
from scipy import special
from stock import test_edge_cases
from support import call_on, run, stock_program
from support.models import one_op
from support.wine import TARGET, WINE, output_under_wine, venv, windows_path

import tflite_ops
from tflite_ops import converter
from tflite_ops.build.builder import link_library
from tflite_ops.build.sources import target_sources
from tflite_ops.model_file import to_bytes
from tflite_ops.ops import registry
from tflite_ops.runtime.library import load
from tools.accuracy.cases import cases
from tools.calls.call import Call
from tools.calls.drawing import draw_calls
from tools.calls.models import assert_results, model_of

core_examples_model = test_core_examples.model


def one_of_each(ops, kind):
    chosen = {kind(op): op for op in random.Random(0).sample(ops, len(ops))}
    return pytest.mark.parametrize("op", chosen.values(), ids=list(chosen))


def test_pip_builds_the_library_that_linux_builds():
    installed = venv() / "Lib/site-packages/tflite_ops" / TARGET.library_name
    cross_built = link_library(TARGET, target_sources(TARGET), TARGET.library_name)
    assert np.array_equal(np.fromfile(installed, "u1"), np.frombuffer(cross_built, "u1"))

    def describe(runtime):
        from tflite_ops.runtime.library import load

        return load().path, load().isas, load().op_names

    assert call_on(WINE, describe) == (windows_path(installed), load().isas, load().op_names)


@pytest.mark.parametrize("path", test_stored_models.MODELS, ids=lambda path: path.stem)
def test_stored_model(path):
    test_stored_models.test_stored_model_gives_its_stored_outputs(path, WINE)


def test_published_examples(core_examples_model, isa):
    inputs = test_core_examples.INPUTS
    test_core_examples.assert_published(run(core_examples_model, inputs, WINE, isa=isa))

    def through_math(runtime, inputs):
        return {name: getattr(tflite_ops.math, name)(x) for name, x in inputs.items()}

    test_core_examples.assert_published(call_on(WINE, through_math, inputs))


def test_each_elementwise_kernel_gives_the_bits_that_it_does_on_linux(isa):
    found = []
    for case in (case for op in registry.elementwise_ops().values() for case in cases(op)):
        inputs = seeded_inputs(case, 500)
        got = test_boards.runner(WINE, case, isa=isa)(inputs)
        found += differences(case, inputs, got, case.runner(isa)(inputs))
    assert not found, "\n".join(found)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_random_chain(dtype, isa):
    """Their links have a calling convention of their own here."""
    test_chains.check_random_arithmetic(3, dtype, runtime=WINE, isa=isa, num_threads=2)


@pytest.mark.parametrize("case", test_chains.UNARY_LINKS, ids=lambda case: case.name)
def test_links_with_rare_lanes(case, isa):
    test_chains.test_a_link_gives_the_bits_of_its_kernel(case, WINE, isa)


@one_of_each(native_ops.OPS, lambda op: op.source)
def test_native_op(op):
    drawn, content, feeds = native_ops.accepted_model(op, True)
    for isa in load().isas if op.per_isa else [None]:
        assert_results(drawn, run(content, feeds, WINE, isa=isa))


@one_of_each(composites.OPS, lambda op: op.family)
def test_composite(op):
    drawn = draw_calls(op, 5, 0).accepted
    assert_results(drawn, run(*composites.converted(drawn, 0), WINE))


@pytest.mark.parametrize("name", random.Random(0).sample(list(test_edge_cases.PROGRAMS), 20))
def test_guarded_builtin(name, monkeypatch):
    monkeypatch.setattr(test_edge_cases, "RUNTIMES", [WINE])
    test_edge_cases.test_agrees_with_tensorflow(name)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_numbers_as_text(dtype):
    """These come from the C library, and Windows's rounds a tie upwards unless it is told."""
    bits = np.frombuffer(np.random.default_rng(0).bytes(4000), dtype)
    x = np.concatenate([bits[np.isfinite(bits)], np.arange(-40, 40, dtype=dtype) / 16])
    forms = [{"precision": 0}, {"precision": 2}, {"precision": 1, "scientific": True}, {}]
    calls = [Call.of("AsString", [x], form) for form in forms]
    calls.append(Call.of("StringToNumber", calls[-1].expected(), {"out_type": dtype}))
    expected = [(call, call.expected()) for call in calls]
    model, feeds = model_of(expected)
    assert_results(expected, run(to_bytes(model), feeds, WINE))


@pytest.mark.parametrize("name", ["black_scholes", "transmission_line"])
def test_threads_change_no_bit(name):
    example = importlib.import_module(f"tflite_ops.models.{name}")
    model, inputs = converter.convert(example.build()), example.example_inputs(200_001, 0)
    np.testing.assert_equal(*(run(model, inputs, WINE, num_threads=count) for count in (1, 3)))


UNLOADING = """
import _ctypes, ctypes, sys, numpy as np, psutil, tflite_ops
from tflite_ops.runtime.library import Library
c = Library(tflite_ops.library_path()).c
x = np.ones(1_000_000, np.float32)
erf = c.tflite_ops_function_create(b"Erf", np.int32([1, 1]).ctypes, 1, None, None, None, 0)
operands = np.uint64([x.size]), np.uint64([x.ctypes.data] * 2), np.int64([4, 4])
before = psutil.Process().num_threads()
assert c.tflite_ops_function_run_strided(erf, 1, *(each.ctypes for each in operands), 3) == 0
print(psutil.Process().num_threads() - before, round(float(x.max()), 4))
_ctypes.FreeLibrary(c._handle)
print(c.tflite_ops_op_name(0) is not None)
"""


def test_workers_start_and_keep_the_library_loaded():
    printed = output_under_wine(venv() / "Scripts/python.exe", "-c", UNLOADING, timeout=120)
    assert printed.split() == ["2", "0.8427", "True"]


def test_the_registerer_says_what_to_use():
    def register(runtime):
        tflite_ops.registerer(0)

    with pytest.raises(RuntimeError, match=r"on Windows.*tflite_ops.Interpreter"):
        call_on(WINE, register)


AFTER_INSTALL = """
import runpy, sys, tflite_ops
tflite_ops.install()
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def after_install(module, *paths):
    python = venv() / "Scripts/python.exe"
    return output_under_wine(python, "-c", AFTER_INSTALL, stock_program.__file__, module, *paths)


@pytest.mark.parametrize("module", ["ai_edge_litert", "tensorflow.lite.python"])
def test_unchanged_code_after_install(module):
    names = ["stock_flex_lstm", "lists", "float64", "spectra"]
    paths = [test_stored_models.MODELS[0].with_stem(name) for name in names]
    assert after_install(f"{module}.interpreter", *paths).split() == names


def test_compiled_model_runs_only_builtins():
    with pytest.raises(AssertionError, match="CompiledModel cannot run our ops on Windows"):
        after_install("ai_edge_litert.compiled_model", test_stored_models.MODELS[0])

    def compiled(runtime, content, x):
        from ai_edge_litert.compiled_model import CompiledModel

        model = CompiledModel.from_buffer(content)
        inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
        inputs[0].write(x)
        model.run_by_index(0, inputs, outputs)
        return outputs[0].read(x.size, np.float32)

    x = np.float32([-1, 0.25, 2])
    content = converter.convert(one_op("Erf", shape=x.shape), builtins_only=True)
    np.testing.assert_allclose(call_on(WINE, compiled, content, x), special.erf(x), rtol=1e-6)


@pytest.fixture
def command(tmp_path):
    return partial(output_under_wine, venv() / "Scripts/tflite-ops.exe", cwd=tmp_path)


def test_commands_without_tensorflow(command, erf_model, tmp_path):
    x = np.float32([-1, 0.25, 2])
    np.save(tmp_path / "größe.npy", x)
    command("run", windows_path(erf_model), "größe.npy", "-o", "y.npy")
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), special.erf(x), rtol=4e-7)
    assert "It needs the tflite-ops library for: Erf" in command("inspect", erf_model)
    assert "erfinv" in command("ops")
    assert "erf" in command("bench", "erf")


def test_commands_with_tensorflow(command):
    """The README's, for a machine with no make."""
    result = json.loads(command("demo", "--json", "-o", "demo.tflite"))
    assert "unresolved custom op: Erf" in result["stock_error"]
    assert result["absolute_error"] < 1e-3
    assert "again.tflite" in command("convert", "demo.tflite", "-o", "again.tflite")


OWN_OP = """
import tflite_ops
from tflite_ops import math as m

@tflite_ops.op
def scaled_erf(x):
    return m.erf(x) * {}
"""


def test_an_own_op_is_built_and_built_again_while_it_is_loaded(command, tmp_path):
    model, x = one_op("ScaledErf"), np.linspace(-2, 2, 100, dtype=np.float32)
    (tmp_path / "model.tflite").write_bytes(model)
    # A new factor each time, so that the compiler does run under Wine.
    for factor in np.random.default_rng().uniform(1, 2, 2):
        (tmp_path / "mine.py").write_text(OWN_OP.format(factor))
        command("build", "--ops", "mine.py", "--model", "model.tflite", "-o", "mine.dll")
        y = run(model, {"x": x}, WINE, library=windows_path(tmp_path / "mine.dll"))["y"]
        np.testing.assert_allclose(y, special.erf(x) * factor, rtol=1e-6)
