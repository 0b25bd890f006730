"""The wheels, the sdist and a git URL, each in a clean venv outside the checkout."""

import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support.boards import BOARDS, python_command
from support.tools import CHECKOUT, commit_working_tree, output_of, provided

from tflite_ops.build.targets import TARGETS

ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
PYTHONS = ("3.10", "3.11", "3.12", "3.13")
TAGS = {
    "linux-x86_64": "manylinux_2_28_x86_64",
    "linux-aarch64": "manylinux_2_28_aarch64",
    "linux-armv7": "manylinux_2_28_armv7l",
    "macos-arm64": "macosx_11_0_arm64",
    "windows-x86_64": "win_amd64",
}
MAIN_JOB = """
import math, sys, numpy as np, tflite_ops
x = np.float32([-1, 0.25, 2])
y = tflite_ops.Interpreter(sys.argv[1], runtime=sys.argv[2]).get_signature_runner()(x=x)["y"]
assert np.allclose(y, [math.erf(each) for each in x], rtol=4e-7, atol=0)
assert np.array_equal(y, tflite_ops.math.erf(x))
assert not {"tensorflow", "scipy", "mpmath"} & sys.modules.keys()
print(tflite_ops.library_path(), np.__version__)
"""


def build(kind, folder, **environment):
    command = [sys.executable, "-m", "build", "--no-isolation", kind, "-o", folder, CHECKOUT]
    output_of(*command, env=ENVIRONMENT | environment)
    (product,) = folder.iterdir()
    return product


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build("--wheel", tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    return build("--sdist", tmp_path_factory.mktemp("sdist"))


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    return f"git+{commit_working_tree(tmp_path_factory.mktemp('repository')).as_uri()}"


@pytest.fixture
def install(tmp_path):
    """Makes a venv with these requirements, and gives its folder of programs."""
    venv = tmp_path / "venv"

    def install(python, *requirements):
        interpreter = provided("pythons") / python / "bin/python"
        output_of(interpreter, "-m", "venv", "--without-pip", venv)
        pip = [interpreter, "-m", "pip", "--python", venv, "install", "--no-compile"]
        output_of(*pip, *requirements, env=ENVIRONMENT, cwd=tmp_path)
        return venv / "bin"

    yield install
    shutil.rmtree(venv, ignore_errors=True)


def run_main_job(python, model, runtime, folder):
    """Gives the version of NumPy."""
    printed = output_of(*python, "-c", MAIN_JOB, model, runtime, env=ENVIRONMENT, cwd=folder)
    library, numpy_version = printed.split()
    assert Path(library).is_relative_to(folder)
    return numpy_version


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("source", ["wheel", "sdist", "git_url"])
def test_install_and_run(source, python, install, erf_model, tmp_path, request):
    programs = install(python, request.getfixturevalue(source))
    run_main_job([programs / "python"], erf_model, "litert", tmp_path)
    assert "Erf" in output_of(programs / "tflite-ops", "inspect", erf_model, env=ENVIRONMENT)


def test_beside_tflite_runtime(wheel, install, erf_model, tmp_path):
    programs = install("3.11", wheel, "tflite-runtime", "numpy<2")
    for runtime in ("tflite-runtime", "litert"):
        assert run_main_job([programs / "python"], erf_model, runtime, tmp_path).startswith("1.")


def test_cross_build_from_an_installed_wheel(wheel, install, erf_model, cli, tmp_path):
    programs = install("3.10", f"{wheel}[build]")
    arguments = ["build", "--target", "android-arm64", "--model", erf_model, "-o"]
    (tmp_path / "installed").mkdir()
    output_of(programs / "tflite-ops", *arguments, tmp_path / "installed/a.so", env=ENVIRONMENT)
    cli(*arguments, tmp_path / "a.so")
    assert np.array_equal(
        *(np.fromfile(tmp_path / path, "u1") for path in ("a.so", "installed/a.so"))
    )


def test_demo_from_the_wheel(wheel, tmp_path):
    """With this environment's TensorFlow, which would take minutes to install again."""
    zipfile.ZipFile(wheel).extractall(tmp_path)
    printed = output_of(sys.executable, "-m", "tflite_ops", "demo", env=ENVIRONMENT, cwd=tmp_path)
    assert "unresolved custom op: Erf" in printed


def test_wheel_holds_every_file_of_the_package(wheel):
    sources = {
        "": "python/tflite_ops",
        "converter/": "converter",
        "models/": "models",
        "native/": "tflite_ops",
    }
    expected = {"tflite_ops/libtflite_ops.so", "tflite_ops/math.pyi", "tflite_ops/py.typed"}
    for prefix, source in sources.items():
        for folder, _, files in os.walk(CHECKOUT / source):
            paths = (Path(folder, name).relative_to(CHECKOUT / source) for name in files)
            expected |= {f"tflite_ops/{prefix}{path}" for path in paths if path.suffix != ".pyc"}
    names = zipfile.ZipFile(wheel).namelist()
    assert sorted(name for name in names if ".dist-info/" not in name) == sorted(expected)
    assert any(name.endswith("/LICENSE") for name in names)


@pytest.mark.parametrize("target", TAGS)
def test_wheel_for_each_target(target, erf_model, tmp_path):
    wheel = build("--wheel", tmp_path / "dist", TFLITE_OPS_TARGET=target)
    assert wheel.name.endswith(f"-py3-none-{TAGS[target]}.whl")
    archive = zipfile.ZipFile(wheel)
    (library,) = [name for name in archive.namelist() if "libtflite_ops" in name]
    assert library == f"tflite_ops/{TARGETS[target].library_name}"
    if target.startswith("linux"):
        audit = output_of(sys.executable, "-m", "auditwheel", "show", wheel)
        oldest_glibc, machine = re.findall(r'"manylinux_2_(\d+)_(\w+)"', audit)[0]
        assert int(oldest_glibc) <= 28
        assert TAGS[target].endswith(machine)
    if target in BOARDS:
        archive.extractall(tmp_path)
        run_main_job(python_command(target, tmp_path), erf_model, BOARDS[target].runtime, tmp_path)
