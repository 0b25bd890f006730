"""Save and Restore under Wine: whole files, and only inside the folder."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from native_ops import test_checkpoint_files as files
from support import Runner, call_on
from support.wine import WINE, environment, venv, windows_path
from test_stored_models import CHECKPOINTS

import tflite_ops

W = files.W
folder = files.folder


def save(folder, path, w=W):
    files.save(windows_path(folder), path, w, WINE)


def restore(folder, path):
    return files.restore(windows_path(folder), path, WINE)


def assert_refused(folder, path, cause):
    with pytest.raises(RuntimeError, match=f"Save: cannot write .*{cause}"):
        save(folder, path, -W)
    with pytest.raises(RuntimeError, match=f"Restore: cannot read the tensor 'w' .*{cause}"):
        restore(folder, path)


@pytest.mark.parametrize("name", ["converted", "stock_flex"])
def test_stored_checkpoint_is_restored_and_saved_again(name, folder):
    old = Path(shutil.copy(CHECKPOINTS / "version_1.safetensors", folder))
    with Runner(
        CHECKPOINTS / f"{name}.tflite", WINE, **files.allowing(windows_path(folder))
    ) as run:
        restored = run({"path": old.name}, "restore")
        run({"path": "new"}, "save")
    with np.load(CHECKPOINTS / "values.npz") as values:
        np.testing.assert_equal(restored, dict(values))
    assert (folder / "new").read_bytes() == old.read_bytes()


def test_paths_inside_the_folder(folder):
    whole = windows_path(folder)
    paths = [
        "a..b",
        "./b",
        r"runs\\7/c",
        rf"{whole}\d",
        f"z:{folder}/e",
        "größe猫",
        "x/" * 150 + "f",
    ]
    for number, path in enumerate(paths):
        save(folder, path, W + number)
        np.testing.assert_array_equal(restore(folder, path), W + number)
    assert sorted(os.listdir(folder)) == ["a..b", "b", "d", "e", "größe猫", "runs", "x"]
    np.testing.assert_array_equal(safetensors.numpy.load_file(folder / "runs/7/c")["w"], W + 2)
    # Wine turns the access list into a mode, in which it counts the group as the user.
    assert not (folder / "b").stat().st_mode & 0o007


def test_no_path_leads_out_of_the_folder(folder, tmp_path):
    (outside := tmp_path / f"{folder.name}2").mkdir()
    save(outside, "a")
    (folder / "inner").mkdir()
    elsewhere = windows_path(outside / "a")
    refusals = {
        **dict.fromkeys([f"../{outside.name}/a", rf"inner\..\..\{outside.name}\a", ".."], "'..'"),
        rf"{windows_path(folder)}\..\{outside.name}\a": "'..'",
        **dict.fromkeys(
            [elsewhere, elsewhere[2:], "Z:a", rf"\\?\{elsewhere}", rf"\??\{elsewhere}"],
            "outside the checkpoint_folder",
        ),
        **dict.fromkeys(
            ["ab:stream", "NUL", "inner/con", "a.", "a ", ".. /a", "a*", b"\xff", "x" * 300],
            "no file name on Windows",
        ),
        "inner\\": "names no file",
        "inner": "(directory|denied)",
    }
    before = sorted(tmp_path.rglob("*"))
    for path, cause in refusals.items():
        assert_refused(folder, path, cause)
    assert sorted(tmp_path.rglob("*")) == before
    np.testing.assert_array_equal(restore(outside, "a"), W)


def test_no_junction_is_followed(folder):
    """Wine has no links of its own, but shows the root of another file system as a junction."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        outside = Path(name)
        save(outside, "a")
        (folder / "junction").symlink_to(outside.parent)
        assert_refused(folder, f"junction/{outside.name}/a", "'junction' is a link")
        np.testing.assert_array_equal(restore(outside, "a"), W)


def test_a_save_writes_through_no_hard_link(folder, tmp_path):
    (tmp_path / "other").write_text("kept")
    for name in "a", ".tflite-ops.partial":
        (folder / name).hardlink_to(tmp_path / "other")
    save(folder, "a")
    assert ((tmp_path / "other").read_text(), os.listdir(folder)) == ("kept", ["a"])


def test_the_option_must_name_a_folder(folder):
    (folder / "file").touch()
    for given in "missing", "file":
        with pytest.raises(ValueError, match="cannot open the checkpoint_folder"):
            save(folder / given, "a")


CRASHING = """
import os, sys, threading, numpy, tflite_ops
options = {"checkpoint_folder": sys.argv[2]}
save = tflite_ops.Interpreter(sys.argv[1], delegate_options=options).get_signature_runner()
inputs = {"path": numpy.array(b"a"), "w": numpy.ones(5000, "float32")}
with open(f"{sys.argv[2]}/a", "rb"):  # The save waits for this reader, with its new file written.
    saver = threading.Thread(target=save, kwargs=inputs)
    saver.start()
    while saver.is_alive() and not os.path.exists(f"{sys.argv[2]}/.tflite-ops.partial"):
        saver.join(0.001)
    os.kill(os.getpid(), 0x7F)
"""


def test_a_crash_leaves_the_old_file(folder, tmp_path):
    (model := tmp_path / "model.tflite").write_bytes(files.SAVER)
    save(folder, "a")
    command = ["wine", venv() / "Scripts/python.exe", "-c", CRASHING, model, windows_path(folder)]
    crashed = subprocess.run(command, env=environment(), input=b"", capture_output=True)
    assert crashed.returncode == 0x7F, crashed.stderr
    assert ".tflite-ops.partial" in os.listdir(folder)
    np.testing.assert_array_equal(restore(folder, "a"), W)
    save(folder, "b")
    assert sorted(os.listdir(folder)) == ["a", "b"]


def test_a_file_that_cannot_be_replaced_stays_whole(folder):
    def save_while_open(runtime, model, folder):
        options = {"checkpoint_folder": folder}
        interpreter = tflite_ops.Interpreter(None, model, delegate_options=options)
        with open(f"{folder}/a", "rb"):
            interpreter.get_signature_runner()(path=np.array(b"a"), w=np.float32([1]))

    save(folder, "a")
    with pytest.raises(RuntimeError, match="Save: cannot write 'a'"):
        call_on(WINE, save_while_open, files.SAVER, windows_path(folder))
    assert os.listdir(folder) == ["a"]
    np.testing.assert_array_equal(restore(folder, "a"), W)


def test_saves_at_the_same_time_never_mix(folder):
    def race(runtime, models, folder):
        from concurrent.futures import ThreadPoolExecutor

        def work(number):
            options = {"checkpoint_folder": folder}
            save, restore = (
                tflite_ops.Interpreter(None, each, delegate_options=options).get_signature_runner()
                for each in models
            )
            for _ in range(5):
                save(path=np.array(b"a"), w=np.full(200_000, number, np.float32))
                assert len(np.unique(restore(path=np.array(b"a"))["w"])) == 1

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))

    call_on(WINE, race, (files.SAVER, files.RESTORER), windows_path(folder))
    assert os.listdir(folder) == ["a"]
