"""The library from C, C++, CMake and Java, and the benchmark program."""

import io
import math
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support import run
from support.boards import BOARDS, emulator
from support.models import one_op
from support.tools import output_of, program, provided

from tflite_ops.build.builder import build_library
from tflite_ops.build.sources import JNI, native_folder, ops_named, target_sources
from tflite_ops.build.targets import TARGETS

EXAMPLES = Path(__file__).parents[2] / "examples"
NUMBERS = [-2.5, 0.0, 1e-8, 0.5, 3.0]


def assert_is_erf(results, numbers):
    np.testing.assert_allclose(np.float64(results), [math.erf(x) for x in numbers], rtol=4e-7)


@pytest.fixture
def compile_example(erf_model, cli, tmp_path):
    """Against Debian's TensorFlow Lite, with the C library and loader that it was built for."""
    root = provided("tensorflow-lite")
    libraries = root / "usr/lib/x86_64-linux-gnu"
    cli("build", "--model", erf_model, "-o", tmp_path / "libtflite_ops.so", "--headers", tmp_path)

    def compile_example(compiler, name):
        output_of(
            *(program(compiler), f"--sysroot={root}", "-Wall", "-Wextra", "-Werror", "-fPIC"),
            *(f"-I{tmp_path}", f"-L{tmp_path}", EXAMPLES / name, "-o", tmp_path / "example"),
            *("-fuse-ld=lld", "-ltensorflow-lite", "-ltflite_ops"),
        )
        loader = libraries / "ld-linux-x86-64.so.2"
        return [loader, "--library-path", f"{libraries}:{tmp_path}", tmp_path / "example"]

    return compile_example


def test_c_example(compile_example, erf_model):
    example = compile_example("clang-19", "run_model.c")
    assert_is_erf(output_of(*example, erf_model, *NUMBERS).split(), NUMBERS)


def test_op_resolver_example(compile_example, erf_model):
    example = compile_example("clang++-19", "op_resolver.cc")
    assert_is_erf(output_of(*example, erf_model, 0.5).split(), [0.5])


def test_cmake_export_builds_with_another_clang(erf_model, cli, tmp_path):
    cli("build", "--format", "cmake", "--model", erf_model, "-o", tmp_path / "the sources")
    options = [f"-DCMAKE_CXX_COMPILER={program('clang++-19')}", "-DCMAKE_CXX_FLAGS=-ffast-math"]
    output_of(program("cmake"), "-S", "the sources", "-B", "out", *options, cwd=tmp_path)
    output_of("cmake", "--build", "out", "--parallel", 2, cwd=tmp_path)
    x = np.float32([*NUMBERS, 1e-40, np.nan, -np.inf])
    got = run(erf_model, {"x": x}, library=tmp_path / "out/libtflite_ops.so")["y"]
    np.testing.assert_array_equal(got, run(erf_model, {"x": x})["y"])
    assert got[-3] > 0


def test_cmake_export_for_arm_keeps_every_flag(cli, tmp_path):
    """Only the generated files compile without the target's C library."""
    (tmp_path / "lgamma.tflite").write_bytes(one_op("Lgamma"))
    chosen = ["--target", "linux-aarch64", "--model", tmp_path / "lgamma.tflite"]
    cli("build", "--format", "cmake", *chosen, "-o", tmp_path / "sources")
    options = [
        f"-DCMAKE_CXX_COMPILER={program('clang++-19')}",
        "-DCMAKE_CXX_FLAGS=--target=aarch64-linux-gnu -ffreestanding -Werror",
        "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
        "-DCMAKE_HAVE_LIBC_PTHREAD=1",
    ]
    output_of(program("cmake"), "-S", "sources", "-B", "out", *options, cwd=tmp_path)
    output_of("cmake", "--build", "out", "--target", "tflite_ops_neon", cwd=tmp_path)
    assert list(tmp_path.glob("out/**/neon/*.o"))


def test_android_archive_on_a_desktop_jvm(erf_model, cli, tmp_path):
    program("javac")
    cli("build", "--model", erf_model, "-o", tmp_path / "ops.aar")
    archive = zipfile.ZipFile(tmp_path / "ops.aar")
    for name in ("android-arm64", "android-armv7", "android-x86_64"):
        cli("build", "--model", erf_model, "--target", name, "-o", tmp_path / "libtflite_ops.so")
        packed = archive.read(f"jni/{TARGETS[name].platform}/libtflite_ops.so")
        assert packed == (tmp_path / "libtflite_ops.so").read_bytes()
    assert ElementTree.fromstring(archive.read("AndroidManifest.xml")).get("package")
    classes = zipfile.ZipFile(io.BytesIO(archive.read("classes.jar")))
    assert classes.namelist() == ["org/tfliteops/TfliteOpsDelegate.class"]

    # The JVM needs glibc, so it gets the same JNI source in a Linux library.
    target = TARGETS["linux-x86_64"]
    tree = target_sources(target, ops=ops_named("erf,save")).adding(JNI)
    build_library(target, tree, tmp_path / "libtflite_ops.so")
    jar = archive.extract("classes.jar", tmp_path)
    sources = [
        Path(__file__).with_name("UseDelegate.java"),
        native_folder() / "platforms/android/Delegate.java",
    ]
    output_of("javac", "-cp", jar, "-d", tmp_path, *sources)
    java = ["java", "-Xcheck:jni", f"-Djava.library.path={tmp_path}", "-cp", f"{jar}:{tmp_path}"]
    assert output_of(*java, "UseDelegate", tmp_path).splitlines() == [
        "distinct handles: true",
        # kTfLiteDelegateFlagsAllowDynamicTensors, read through the handle.
        "flags: 1",
        "a handle for each folder: true",
        "cannot open the checkpoint_folder 'missing'",
        "this TfliteOpsDelegate has been closed",
    ]


@pytest.mark.parametrize("target", ["android-x86_64", *BOARDS])
def test_benchmark_program(target, erf_model, cli, tmp_path):
    benchmark = tmp_path / "benchmark"
    cli("build", "--format", "benchmark", "--target", target, "--model", erf_model, "-o", benchmark)
    report = output_of(*(emulator(target) if target in BOARDS else []), benchmark)
    assert float(re.findall(r"^Erf +([\d.]+) +-$", report, re.M)[0]) > 0
