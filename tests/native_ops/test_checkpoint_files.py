"""Save and Restore, in models made by hand. The safetensors library is the other party."""

import json
import os
import signal
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from support import Runner, run
from support.commands import python

import tflite_ops
from tflite_ops.model_file import Model, Subgraph, Tensor, operator, to_bytes
from tflite_ops.model_file.strings import string_constant
from tflite_ops.ops import registry
from tflite_ops.ops.checkpoints import SAVES, STORED_TYPES
from tflite_ops.ops.drawing import Draw
from tools.calls.call import Call, cast
from tools.calls.models import assert_results, model_of

W = np.arange(6, dtype=np.float32).reshape(2, 3)


def one_tensor(op, name=b"w", dtype="float32", shape=None):
    path, w = Tensor("path", "string", ()), Tensor("w", dtype, shape)
    inputs = [path, string_constant(name)]
    if op == "Save":
        return to_bytes(Model.of(Subgraph([path, w], [path], [operator(op, [*inputs, w], [])])))
    return to_bytes(Model.of(Subgraph([path], [w], [operator(op, inputs, [w])])))


SAVER, RESTORER = one_tensor("Save"), one_tensor("Restore")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "état").mkdir()
    return tmp_path / "état"


def allowing(folder):
    return {"delegate_options": {"checkpoint_folder": folder}}


def save(folder, path, w=W, runtime="litert", model=SAVER):
    run(model, {"path": np.array(os.fsencode(path), object), "w": w}, runtime, **allowing(folder))


def restore(folder, path, runtime="litert", model=RESTORER):
    return run(model, {"path": np.array(os.fsencode(path), object)}, runtime, **allowing(folder))[
        "w"
    ]


def drawn(name, dtype, seed):
    op = registry.find(name)
    draw = Draw(seed, {op.data_variable: dtype}, {}, op.data_variable)
    *texts, values = Call.drawn(op, draw, op.draw(draw)).inputs
    return Call(op, [*texts, [cast(each, dtype) for each in values]])


@pytest.mark.parametrize("op", SAVES)
def test_every_type_is_saved_as_the_library_reads_it_and_restored(op, runtime, folder):
    for seed, dtype in enumerate(STORED_TYPES):
        if dtype == "bfloat16" and runtime not in ("litert", "tensorflow"):
            continue  # tflite-runtime 2.14 loads no file with a bfloat16 tensor.
        call = drawn(op, dtype, seed)
        path, names, *_, values = call.inputs
        if op == "Save":
            pairs = zip(names, values, strict=True)
            cases = [(Call.of("Restore", [path, np.array(n, object)]), [x]) for n, x in pairs]
        else:
            cases = [(Call.of("RestoreV2", call.inputs[:3]), values)]
        model, feeds = model_of([(call, []), *cases])
        assert_results(cases, run(to_bytes(model), feeds, runtime, **allowing(folder)))
        (file,) = folder.iterdir()
        stored = dict(safetensors.deserialize(file.read_bytes()))
        assert {n.encode(): (x["shape"], bytes(x["data"])) for n, x in stored.items()} == {
            n: ([*x.shape], x.tobytes()) for n, x in zip(names, values, strict=True)
        }
        if dtype != "bfloat16":
            assert {x.dtype.name for x in safetensors.numpy.load_file(file).values()} == {dtype}


def test_a_file_from_another_tool_is_restored(runtime, folder):
    safetensors.numpy.save_file({"w": W, "other": np.int8([1])}, folder / "a", {"format": "np"})
    np.testing.assert_array_equal(restore(folder, "a", runtime), W)


def test_without_the_option_no_file_is_touched(runtime, folder):
    save(folder, "a")
    for model, inputs in (SAVER, {"w": -W}), (RESTORER, {}):
        with pytest.raises(RuntimeError, match="gives the delegate the option checkpoint_folder"):
            run(model, {"path": np.array(bytes(folder / "a")), **inputs}, runtime)
    np.testing.assert_array_equal(restore(folder, "a"), W)


def test_paths_inside_the_folder(folder, tmp_path, monkeypatch):
    (tmp_path / "alias").symlink_to(folder)
    for path in "a..b", "./b", "runs//7/c", folder / "d", tmp_path / "alias/e", "größe":
        save(f"{tmp_path}/alias/", path)
        np.testing.assert_array_equal(restore(tmp_path / "alias", path), W)
    assert sorted(os.listdir(folder)) == ["a..b", "b", "d", "e", "größe", "runs"]
    monkeypatch.chdir(tmp_path)
    with Runner(SAVER, **allowing(folder.name)) as runner:
        monkeypatch.chdir(folder / "runs")
        runner({"path": "later", "w": W})
    assert (folder / "later").exists()


def test_no_path_leads_out_of_the_folder(runtime, folder, tmp_path):
    (outside := tmp_path / f"{folder.name}2").mkdir()
    save(outside, "a")
    (folder / "inner").mkdir()
    (folder / "to_file").symlink_to(outside / "a")
    (folder / "to_nothing").symlink_to(outside / "new")
    (folder / "inner/to_folder").symlink_to(outside)
    refusals = {
        f"../{outside.name}/a": "'..'",
        f"inner/../../{outside.name}/a": "'..'",
        f"{folder}/../{outside.name}/a": "'..'",
        "..": "'..'",
        outside / "a": "outside the checkpoint_folder",
        "to_file": "is a link",
        "to_nothing": "is a link",
        "inner/to_folder/a": "is a link",
        "inner/to_folder/deeper/a": "is a link",
        "a\0b": "NUL",
        "": "names no file",
        "inner/": "names no file",
        "inner": "directory",
        "x" * 300: "too long",
        "x" * 5000: "over 4095 bytes",
    }
    before = sorted(tmp_path.rglob("*"))
    for path, cause in refusals.items():
        with pytest.raises(RuntimeError, match=f"Save: cannot write .*{cause}"):
            save(folder, path, -W, runtime)
        with pytest.raises(RuntimeError, match=f"Restore: cannot read the tensor 'w' .*{cause}"):
            restore(folder, path, runtime)
    assert sorted(tmp_path.rglob("*")) == before
    np.testing.assert_array_equal(restore(outside, "a"), W)


def test_a_save_writes_through_no_hard_link_and_a_restore_waits_for_no_pipe(folder, tmp_path):
    (tmp_path / "other").write_text("kept")
    for name in "a", ".tflite-ops.partial":
        (folder / name).hardlink_to(tmp_path / "other")
    save(folder, "a")
    assert (tmp_path / "other").read_text() == "kept"
    os.mkfifo(folder / "pipe")
    with pytest.raises(RuntimeError, match="cannot read the tensor 'w' from 'pipe'"):
        restore(folder, "pipe")


def test_the_option_must_name_a_folder(folder):
    (folder / "file").touch()
    for given in "", folder / "missing", folder / "file", f"{folder}\0x":
        with pytest.raises(ValueError, match="the checkpoint_folder"):
            tflite_ops.load_delegate(checkpoint_folder=given)


def test_each_interpreter_has_its_own_folder(folder, tmp_path):
    with Runner(SAVER, **allowing(folder)) as first, Runner(SAVER, **allowing(tmp_path)) as second:
        first({"path": "a", "w": W})
        second({"path": "a", "w": -W})
    assert (restore(folder, "a").sum(), restore(tmp_path, "a").sum()) == (15, -15)


WITH_LITTLE_ROOM = """
import resource, signal, sys, numpy, tflite_ops
options = {"checkpoint_folder": sys.argv[2]}
save = tflite_ops.Interpreter(sys.argv[1], delegate_options=options).get_signature_runner()
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[3]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
save(path=numpy.array(b"a"), w=numpy.ones(5000, "float32"))
"""


def test_a_full_disk_or_a_crash_leaves_the_old_file(folder, tmp_path):
    (model := tmp_path / "model.tflite").write_bytes(SAVER)
    save(folder, "a")
    full = python("-c", WITH_LITTLE_ROOM, model, folder, "SIG_IGN")
    assert "Save: cannot write 'a': File too large" in full.stderr
    assert os.listdir(folder) == ["a"]
    crashed = python("-c", WITH_LITTLE_ROOM, model, folder, "SIG_DFL")
    assert (crashed.returncode, len(os.listdir(folder))) == (-signal.SIGXFSZ, 2)
    np.testing.assert_array_equal(restore(folder, "a"), W)
    save(folder, "b")
    assert sorted(os.listdir(folder)) == ["a", "b"]


def test_saves_at_the_same_time_never_mix(folder):
    def work(number):
        for _ in range(5):
            save(folder, "a", np.full(200_000, number, np.float32))
            assert len(np.unique(restore(folder, "a"))) == 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert os.listdir(folder) == ["a"]


def test_a_file_cut_anywhere_is_an_error_that_names_the_tensor(folder):
    save(folder, "a")
    whole = (folder / "a").read_bytes()
    with Runner(RESTORER, **allowing(folder)) as runner:
        for size in range(len(whole)):
            (folder / "b").write_bytes(whole[:size])
            with pytest.raises(RuntimeError, match="tensor 'w' from 'b': the file is cut short"):
                runner({"path": "b"})
        np.testing.assert_array_equal(runner({"path": "a"})["w"], W)


def file_of(data=W.tobytes(), notes=None, name="w", **changes):  # noqa: B008
    entry = {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]} | changes
    header = json.dumps({"__metadata__": notes, name: entry}).encode()
    return struct.pack("<Q", len(header)) + header + data


MISMATCHES = {
    "no such tensor": file_of(name="v"),
    "the type I32, where the model needs F32": file_of(dtype="I32"),
    r"the shape \[3, 2\], where the model needs \[2, 3\]": file_of(shape=[3, 2]),
    r"the shape \[6\], where": file_of(shape=[6]),
    "its bytes do not fit": file_of(shape=[2, 4]),
    "do not add up": file_of(bytes(25)),
    "header is damaged": file_of(shape=[-2, -3]),
    "version 2 of the format": file_of(notes={"tflite_ops_checkpoint": "2"}),
    "not in the safetensors format": b"\x93NUMPY" + bytes(30),
}


def test_a_mismatch_is_an_error_that_names_the_tensor(runtime, folder):
    with Runner(one_tensor("Restore", shape=(2, 3)), runtime, **allowing(folder)) as runner:
        with pytest.raises(RuntimeError, match="tensor 'w' from 'a': No such file"):
            runner({"path": "a"})
        for cause, content in MISMATCHES.items():
            (folder / "a").write_bytes(content)
            with pytest.raises(RuntimeError, match=f"tensor 'w' from 'a': .*{cause}"):
                runner({"path": "a"})
        (folder / "a").write_bytes(file_of())
        np.testing.assert_array_equal(runner({"path": "a"})["w"], W)


@pytest.mark.parametrize(
    ("names", "slices", "cause"),
    [
        ([b"a", b"a"], [b"", b""], "name 'a' is given twice"),
        ([b"a", b"\xff"], [b"", b""], "is not UTF-8"),
        ([b"a", b"__metadata__"], [b"", b""], "is reserved"),
        ([b"a"], [b"", b""], "it has 1 names, and needs 2"),
        ([b"a", b"b"], [b"", b"4 3 0,2:-"], "'b' has a slice"),
    ],
)
def test_what_cannot_be_stored_is_refused(names, slices, cause, folder):
    texts = [np.array(each, object) for each in (b"file", names, slices)]
    model, feeds = model_of([(Call.of("SaveV2", [*texts, [W, W]]), [])])
    with pytest.raises(RuntimeError, match=f"SaveV2: .*{cause}"):
        run(to_bytes(model), feeds, **allowing(folder))
    assert not any(folder.iterdir())


def test_no_file_stays_open(folder):
    save(folder, "a")
    (folder / "bad").write_bytes(file_of(name="v"))
    with Runner(RESTORER, **allowing(folder)) as runner:
        before = len([*Path("/dev/fd").iterdir()])
        save(folder, "deep/er/b")
        runner({"path": "deep/er/b"})
        with pytest.raises(RuntimeError, match="no such tensor"):
            runner({"path": "bad"})
        assert len([*Path("/dev/fd").iterdir()]) <= before
