"""Strings in the commands."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tflite_ops.model_file import Model, Subgraph, Tensor, constant, operator, save
from tflite_ops.model_file.strings import string_constant

LINES = ["PK, not a zip", "", ' "größe"\t', "日本語\u2028\x0c🙂"]
TEXT = "\n".join(LINES)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lines.txt").write_text(TEXT, "utf-8")
    echo((-1,))


def echo(shape, *others):
    inputs = [Tensor("text", "string", shape), *others]
    save(Model.of(Subgraph(inputs, inputs)), "echo.tflite")


def echoed(cli, *arguments):
    outputs = json.loads(cli("run", "echo.tflite", *arguments, "--json"))["outputs"]
    return [each["values"] for each in outputs.values()]


WRITERS = {
    "empty lines at the end": lambda f: f.write(f"{TEXT}\n\n\n".encode()),
    "Windows": lambda f: f.write(f"{TEXT}\n".replace("\n", "\r\n").encode("utf-8-sig")),
    "old Mac": lambda f: f.write(TEXT.replace("\n", "\r").encode()),
    "npy of str": lambda f: np.save(f, LINES),
    "big-endian npy": lambda f: np.save(f, np.array(LINES, ">U20")),
    "npz of bytes": lambda f: np.savez(f, text=[each.encode() for each in LINES]),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_run_takes_strings_as_users_save_them(cli, write):
    with open("given", "wb") as stream:
        write(stream)
    assert echoed(cli, "given") == [LINES]


@pytest.mark.parametrize("shape", [(), (1,), (4,), (-1, 1), (1, 1), (-1, -1), None])
def test_each_line_is_a_row(cli, shape):
    echo(shape)
    assert echoed(cli, "lines.txt") == [[[x] for x in LINES] if shape and shape[1:] else LINES]


def test_other_inputs_have_a_row_for_each_line_or_serve_all(cli):
    echo((1,), Tensor("u", "int32", (1, 2)), Tensor("v", "int32", ()))
    np.savez("numbers.npz", u=np.arange(8).reshape(4, 2), v=7)
    expected = [LINES, [[0, 1], [2, 3], [4, 5], [6, 7]], [7] * 4]
    assert echoed(cli, "lines.txt", "numbers.npz") == expected
    assert "'u' takes int32 values, got strings" in cli.error(
        "run", "echo.tflite", "text=lines.txt", *saved(u=[["a", "b"]], v=1)
    )
    assert "lines.txt is not a .npy" in cli.error("run", "echo.tflite", "u=lines.txt")


def saved(**arrays):
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)
    return [f"{name}.npy" for name in arrays]


@pytest.mark.parametrize("text", ["größe", ""])
def test_a_scalar_string_in_npy(cli, text):
    echo(())
    assert echoed(cli, *saved(text=text)) == [text]


def test_string_outputs_are_printed_as_text_and_saved_as_bytes(cli):
    assert "text: string [4]\n['PK, not a zip' '' ' \"größe\"\\t'" in cli(
        "run", "echo.tflite", "lines.txt"
    )
    cli("run", "echo.tflite", "lines.txt", "-o", "out.npy")
    assert np.load("out.npy").tolist() == [each.encode() for each in LINES]
    graph = Subgraph()
    graph.outputs = [
        graph.add("RESHAPE", string_constant(b"a\0"), constant([1], "int32"), dtype="string")
    ]
    save(Model.of(graph), "nul.tflite")
    assert "ends in a NUL byte" in cli.error("run", "nul.tflite", "-o", "nul.npy")
    assert not Path("nul.npy").exists()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "one\r\ntwo\r\ngröße".encode("cp1252"), "not UTF-8 text, at line 3"),
        ("a.txt", "one".encode("utf-16"), "not UTF-8 text, at line 1"),
        ("a.txt", "one".encode("utf-16-le"), "has NUL bytes"),
        ("a.txt", b"", "is empty"),
        ("a.npy", b"NUMPY", "is not a .npy or .npz file"),
    ],
)
def test_a_file_that_is_not_text_is_refused(cli, name, content, cause):
    Path(name).write_bytes(content)
    assert cause in cli.error("run", "echo.tflite", name)


def test_other_refusals(cli):
    assert "takes strings, got int64" in cli.error("run", "echo.tflite", *saved(text=[1]))
    objects = saved(text=np.array(LINES, object))
    assert "astype(str)" in cli.error("run", "echo.tflite", *objects)
    echo((-1, 2))
    assert "several strings for each example" in cli.error("run", "echo.tflite", "lines.txt")


def test_run_saves_only_into_the_folder_that_it_is_given(cli):
    path = Tensor("path", "string", ())
    saving = operator("Save", [path, string_constant(b"w"), constant([1.0])], [])
    save(Model.of(Subgraph([path], [path], [saving])), "saver.tflite")
    Path("path.txt").write_text("state.safetensors\n")
    assert "--checkpoint-folder" in cli.error("run", "saver.tflite", "path.txt")
    cli("run", "saver.tflite", "path.txt", "--checkpoint-folder", ".")
    assert Path("state.safetensors").exists()


def test_convert_and_verify_take_text(cli):
    weights = np.random.default_rng(0).normal(size=(4, 8)).astype(np.float32)

    def export(words, folder):
        @tf.function(input_signature=[tf.TensorSpec([None, 1], tf.string, "text")])
        def scores(text):
            return {"y": tf.tanh(tf.cast(text == [words], tf.float32) @ weights)}

        tf.saved_model.save(tf.Module(), folder, scores)

    export(LINES, "source")
    export([*LINES[:3], "another"], "other")
    cli(
        "convert", "source", "-o", "int8.tflite", "--quantize", "int8", "--calibration", "lines.txt"
    )
    cli("run", "int8.tflite", "lines.txt", "-o", "y.npy")
    np.testing.assert_allclose(np.load("y.npy"), np.tanh(weights), atol=0.05)
    cli("verify", "source", "int8.tflite", "lines.txt", "--tolerance", "0.2")
    status, out, _ = cli.run("verify", "other", "int8.tflite", "lines.txt", "--tolerance", "0.2")
    assert status == 1 and "at [3, " in out
