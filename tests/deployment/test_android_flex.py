"""The .aar that takes the place of select-tf-ops, as far as a desktop JVM can tell."""

import io
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support.models import one_op
from support.tools import output_of, program
from test_stored_models import CHECKPOINTS

from tflite_ops import model_file
from tflite_ops.build.builder import build_library
from tflite_ops.build.sources import JNI, native_folder, target_sources
from tflite_ops.build.targets import TARGETS
from tflite_ops.inspection import kernels_for

FLEX_MODEL = CHECKPOINTS.parent / "stock_flex_lists.tflite"
FLEX_CLASS = "org/tensorflow/lite/flex/FlexDelegate.class"
ONE_TARGET = ["--target", "android-x86_64"]
# The JVM and LiteRT share this process, so that the class's handle can go to a real interpreter.
RUN_WITH_THE_HANDLE = """
import sys, types, jpype, numpy as np
from ai_edge_litert.interpreter import Interpreter
folder, model, stored = sys.argv[1:]
jpype.startJVM(f"-Djava.library.path={folder}", "-Xcheck:jni", classpath=f"{folder}/shrunk.jar")
handle = int(jpype.JClass("App").flexHandle())
delegate = types.SimpleNamespace(_get_native_delegate_pointer=lambda: handle)
inputs = {k.removeprefix("input."): x for k, x in np.load(stored).items() if k.startswith("input.")}
outputs = Interpreter(model, experimental_delegates=[delegate]).get_signature_runner()(**inputs)
np.savez(f"{folder}/outputs.npz", **outputs)
"""


def classes_in(path):
    return zipfile.ZipFile(io.BytesIO(zipfile.ZipFile(path).read("classes.jar"))).namelist()


def test_a_shrunk_app_finds_the_class_and_runs_a_flex_model(cli, tmp_path):
    program("javac")
    printed = cli(
        "build", "--as-flex", *ONE_TARGET, "--model", FLEX_MODEL, "-o", tmp_path / "a.aar"
    )
    assert "no Flex op" not in printed
    assert classes_in(tmp_path / "a.aar") == ["org/tfliteops/TfliteOpsDelegate.class", FLEX_CLASS]
    zipfile.ZipFile(tmp_path / "a.aar").extractall(tmp_path)
    sources = [
        Path(__file__).with_name("App.java"),
        native_folder() / "platforms/android/Delegate.java",
    ]
    output_of("javac", "--release", 8, "-d", tmp_path / "app", *sources)

    def shrink(*rules):
        jars = ["-injars", "app:classes.jar", "-outjars", "shrunk.jar"]
        no_library = ["-dontwarn", "-dontoptimize"]
        app = "-keep class App { *; }"
        (tmp_path / "shrunk.jar").unlink(missing_ok=True)
        output_of(program("proguard"), *jars, *no_library, app, *rules, cwd=tmp_path)
        return zipfile.ZipFile(tmp_path / "shrunk.jar").namelist()

    assert FLEX_CLASS not in shrink()
    assert FLEX_CLASS in shrink("@proguard.txt")

    # The JVM needs glibc, so it gets the same JNI source in a Linux library.
    target = TARGETS["linux-x86_64"]
    tree = target_sources(target, ops=kernels_for([model_file.load(FLEX_MODEL)])).adding(JNI)
    build_library(target, tree, tmp_path / target.library_name)
    stored = FLEX_MODEL.with_suffix(".npz")
    output_of(sys.executable, "-c", RUN_WITH_THE_HANDLE, tmp_path, FLEX_MODEL, stored)
    with np.load(stored) as expected, np.load(tmp_path / "outputs.npz") as outputs:
        names = [key for key in expected if key.startswith("output.")]
        assert names
        for name in names:
            got = outputs[name.removeprefix("output.")]
            np.testing.assert_allclose(got, expected[name], rtol=0, atol=expected["tolerance"])


def test_build_says_when_the_class_would_not_be_looked_for(erf_model, cli, tmp_path, monkeypatch):
    program("javac")
    monkeypatch.chdir(tmp_path)
    printed = cli("build", "--as-flex", *ONE_TARGET, "--model", erf_model)
    assert "has no Flex op, so the app must add the delegate itself" in printed
    assert FLEX_CLASS in classes_in("tflite-ops.aar")
    assert "cannot go with --format library" in cli.error("build", "--as-flex", "--format=library")


@pytest.mark.parametrize("target", ["android-x86_64", "linux-x86_64"])
def test_build_names_the_types_that_java_cannot_pass(target, cli, tmp_path):
    (model := tmp_path / "m.tflite").write_bytes(one_op("Erf", dtype="float64"))
    printed = cli("build", "--target", target, "--model", model, "-o", tmp_path / "a.so")
    remark = "Java API cannot pass the float64 input x, the float64 output y;"
    assert (remark in printed) == target.startswith("android")
