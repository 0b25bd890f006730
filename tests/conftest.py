import os
from pathlib import Path

import pytest
from support import stock_program
from support.boards import BOARDS
from support.commands import InProcess, python
from support.runtimes import RUNTIMES, stop_workers

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# TensorFlow is the reference, and should be the same on every CPU. oneDNN has faults of its own.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")


def pytest_addoption(parser):
    parser.addoption(
        "--boards",
        action="store_true",
        help="run only the tests that take `runtime`, on the emulated ARM boards",
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("boards"):
        runtimes = {
            item: item.callspec.params.get("runtime") for item in items if hasattr(item, "callspec")
        }
        items[:] = [item for item in items if runtimes.get(item) in BOARDS]


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", r"ignore:(?s).*tf\.lite\.Interpreter is deprecated")


def pytest_unconfigure():
    stop_workers()


def pytest_generate_tests(metafunc):
    """A test that takes `runtime` or `isa` runs on each, unless it lists its own."""
    listed = {
        name.strip()
        for mark in metafunc.definition.iter_markers("parametrize")
        for name in (mark.args[0].split(",") if isinstance(mark.args[0], str) else mark.args[0])
    }
    wanted = set(metafunc.fixturenames) - listed
    on_boards = metafunc.config.getoption("boards")
    if "runtime" in wanted:
        metafunc.parametrize("runtime", list(BOARDS) if on_boards else RUNTIMES, scope="module")
    if "isa" in wanted:
        from tflite_ops.runtime.library import load

        metafunc.parametrize("isa", [None] if on_boards else load().isas, scope="module")


@pytest.fixture
def cli(capfd, forget_own_ops):
    return InProcess(capfd)


@pytest.fixture
def run_installed():
    """Runs `stock_program` in a new process that has called `install`."""

    def run(module, paths, **keywords):
        source = Path(stock_program.__file__).read_text()
        done = python(
            "-c", f"import tflite_ops; tflite_ops.install()\n{source}", module, *paths, **keywords
        )
        assert done.stdout.split() == [each.stem for each in paths], done.stderr[-3000:]

    return run


@pytest.fixture
def forget_own_ops():
    """Keeps the ops that a test defines away from the tests that walk the registry."""
    from tflite_ops.ops import registry

    before = registry.all_ops()
    yield
    for name, op in registry.all_ops().items():
        if name not in before:
            registry.unregister(op)


def _fail_if_skipped_in_ci(report):
    """CI installs all that the tests need, so a skip there hides a test that did not run."""
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"no test may skip in CI. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))
