"""Frozen graphs, archives, names in any letter case, and .tflite files without TensorFlow."""

import io
import shutil
import tarfile
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from converting import X, assert_close, ops_in, traced
from support import run
from support.commands import python

from tflite_ops import converter, model_file
from tflite_ops.converter import ConversionError

v1 = tf.compat.v1
WEIGHTS = np.linspace(-1, 1, 6, dtype=np.float32).reshape(3, 2)
SCORES = np.log1p(np.exp(X @ WEIGHTS))


def write_graph(path, *, outputs=("net/scores",), is_frozen=True, as_text=False):
    """As TensorFlow 1 programs do."""
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3], "in/features")
        gain = v1.placeholder_with_default(1.0, [], "gain")
        with tf.device("/cpu:0"), tf.name_scope("net"):
            logits = tf.matmul(x * gain, v1.Variable(WEIGHTS, name="weights"), name="logits")
            scores = tf.math.softplus(logits, "scores")
            best = tf.math.top_k(scores, 1, name="best").values
            tf.multiply(best, v1.placeholder(tf.float32, [], "scale"), "scaled")
        session.run(v1.global_variables_initializer())
        definition = graph.as_graph_def(add_shapes=True)
        if is_frozen:
            definition = v1.graph_util.convert_variables_to_constants(session, definition, outputs)
    tf.io.write_graph(definition, str(path.parent), path.name, as_text)
    return path


@pytest.mark.parametrize(("name", "as_text"), [("a.pb", False), ("A.PBTXT", True), ("b.pb", True)])
def test_frozen_graph_with_one_result(name, as_text, tmp_path):
    content = converter.convert(write_graph(tmp_path / name, as_text=as_text))
    assert_close(run(content, {"in/features": X}), {"net/scores": SCORES})
    assert "Softplus" in ops_in(content)


def test_frozen_graph_with_chosen_ends(tmp_path):
    path = write_graph(tmp_path / "graph.pb", outputs=["net/scaled"])
    content = converter.convert(
        path, inputs={"gain": None, "in/features:0": [2, 3]}, outputs=["net/scores", "net/best:1"]
    )
    assert [x.shape for x in model_file.load(content).subgraphs[0].inputs] == [(), (2, 3)]
    scores, best = run(content, [np.array(1, "f"), X])
    assert_close({"y": scores}, {"y": SCORES})
    assert best.ravel().tolist() == SCORES.argmax(1).tolist()

    middle = converter.convert(path, inputs="net/logits", outputs="net/scores")
    assert_close(run(middle, {"net/logits": X @ WEIGHTS}), {"net/scores": SCORES})
    one_of_two = converter.convert(path, inputs=["net/best:0", "net/scale"], outputs="net/scaled")
    inputs = {"net/best": X[:, :1], "net/scale": np.array(2, "f")}
    assert_close(run(one_of_two, inputs), {"net/scaled": 2 * X[:, :1]})


def test_frozen_graph_errors_list_the_candidates(tmp_path):
    path = write_graph(tmp_path / "graph.pb", outputs=["net/best"])
    candidates = r"'in/features' \(float32, shape \(None, 3\)\), 'gain' .*'net/best:1' \(int32"
    for ends, cause in (
        ({}, "does not name its outputs"),
        ({"outputs": "scores"}, "has no tensor 'scores'"),
        ({"outputs": "net/best:2"}, "has no tensor 'net/best:2'"),
        ({"outputs": "net/best", "inputs": ["gain"]}, "also need 'in/features'"),
    ):
        with pytest.raises(ConversionError, match=f"{cause}.*{candidates}"):
            converter.convert(path, **ends)
    with pytest.raises(ConversionError, match=r"cannot build the graph.*Dimensions must be equal"):
        converter.convert(path, inputs={"in/features": [1, 5]}, outputs="net/scores")
    with pytest.raises(ConversionError, match=r"not frozen.*'net/weights'"):
        converter.convert(write_graph(path, is_frozen=False), outputs="net/scores")
    for content in (b"", b"not a graph", path.read_bytes()[:100]):
        path.write_bytes(content)
        with pytest.raises(ConversionError, match="not a frozen GraphDef"):
            converter.convert(path)
    with pytest.raises(ConversionError, match="only for a frozen GraphDef"):
        converter.convert(traced(tf.sin), outputs="Sin")


def test_frozen_graph_by_the_command(cli, tmp_path):
    path = write_graph(tmp_path / "GRAPH.PB", outputs=["net/best"])
    assert "--output-node" in cli.error("convert", path, "-o", tmp_path / "M.TFLITE")
    ends = ["--input-node", "in/features=-1,3", "--output-node", "net/scores"]
    cli("convert", path, *ends, "-o", tmp_path / "M.TFLITE")
    cli("verify", path, tmp_path / "M.TFLITE", *ends)
    with open(tmp_path / "X.NPY", "wb") as file:
        np.save(file, X)
    cli("run", tmp_path / "M.TFLITE", tmp_path / "X.NPY", "-o", tmp_path / "Y.NPY")
    assert_close({"y": np.load(tmp_path / "Y.NPY")}, {"y": SCORES})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    module = tf.Module()
    module.weights = tf.Variable(WEIGHTS)
    folder = tmp_path_factory.mktemp("saved") / "my model"
    tf.saved_model.save(
        module, folder, traced(lambda x: {"y": tf.math.softplus(x @ module.weights)})
    )
    return folder


def zipped(path, folder, *prefixes, separator="/", extra=()):
    with zipfile.ZipFile(path, "w") as archive:
        for file in filter(lambda each: each.is_file(), folder.rglob("*")):
            for prefix in prefixes:
                name = f"{prefix}{file.relative_to(folder).as_posix()}"
                archive.writestr(name.replace("/", separator), file.read_bytes())
        for name in extra:
            archive.writestr(name, b"litter")
    return path


def test_archives_of_a_saved_model(saved, tmp_path):
    litter = ["__MACOSX/v/1/saved_model.pb", "__MACOSX/v/1/._saved_model.pb", "v/1/.DS_Store"]
    for archive in (
        shutil.make_archive(tmp_path / "root", "zip", saved),
        shutil.make_archive(tmp_path / "folder", "gztar", saved.parent, saved.name),
        zipped(tmp_path / "MAC.ZIP", saved, "v/1/", extra=litter),
        zipped(tmp_path / "powershell", saved, "model/", separator="\\"),
    ):
        assert_close(run(converter.convert(archive, check=False), {"x": X}), {"y": SCORES})


def test_bad_archives_name_the_cause_and_write_nothing_outside(saved, tmp_path, monkeypatch):
    scratch = tmp_path / "a/b/c"
    scratch.mkdir(parents=True)
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    whole = zipped(tmp_path / "whole.zip", saved, "").read_bytes()
    (tmp_path / "cut.zip").write_bytes(whole[:-50])
    (tmp_path / "flipped.zip").write_bytes(whole.replace(WEIGHTS.tobytes(), (-WEIGHTS).tobytes()))
    with tarfile.open(tmp_path / "linked.tar", "w") as tar:
        tar.add(saved / "saved_model.pb", "saved_model.pb")
        link = tarfile.TarInfo("variables")
        link.type, link.linkname = tarfile.SYMTYPE, str(saved / "variables")
        tar.addfile(link, io.BytesIO())
    causes = {
        tmp_path / "cut.zip": "cannot read the archive",
        tmp_path / "flipped.zip": "cannot read the archive .*CRC",
        tmp_path / "linked.tar": r"linked\.tar lacks its variables",
        zipped(tmp_path / "none.zip", saved, extra=["notes.txt"]): "holds no SavedModel",
        zipped(tmp_path / "two.zip", saved, "1/", "2/"): "several SavedModels, 1, 2",
        zipped(tmp_path / "up.zip", saved, "", extra=["assets/../../../../out"]): "outside its own",
    }
    before = set(tmp_path.rglob("*"))
    for archive, cause in causes.items():
        with pytest.raises(ConversionError, match=cause):
            converter.convert(archive)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("saved_as", "name"), [("m.keras", "MODEL.KERAS"), ("m.h5", "MODEL.H5"), ("m.keras", "m.zip")]
)
def test_keras_file_under_another_name(saved_as, name, tmp_path):
    model = keras.Sequential([keras.Input([3], name="x"), keras.layers.Dense(2)])
    model.save(tmp_path / saved_as)
    content = converter.convert((tmp_path / saved_as).rename(tmp_path / name), check=False)
    assert_close(run(content, {"x": X}), {"output_0": model(X)})


def test_file_of_weights_alone_is_named(tmp_path):
    model = keras.Sequential([keras.Input([3]), keras.layers.Dense(2)])
    model.save_weights(tmp_path / "m.weights.h5")
    with pytest.raises(ConversionError, match=r"weights but no model.*load_weights"):
        converter.convert(tmp_path / "m.weights.h5")


WITHOUT_TENSORFLOW = """
import sys
sys.modules["tensorflow"] = sys.modules["keras"] = None
from tflite_ops import converter
for options in ({}, {"builtins_only": True}, {"quantize": "float16"}, {"quantize": "dynamic"}):
    converter.convert(sys.argv[1], **options)
converter.convert(sys.argv[2], builtins_only=True)
try:
    converter.convert(sys.argv[3])
except ModuleNotFoundError as error:
    print(error)
"""


def test_tflite_file_converts_without_tensorflow(saved, tmp_path):
    lists = traced(lambda x: tf.map_fn(tf.math.erf, x), [2, 3])
    paths = tmp_path / "PLAIN.TFLITE", tmp_path / "lists.tflite"
    for path, source in zip(paths, (saved, lists), strict=True):
        path.write_bytes(converter.convert(source, check=False))
    done = python("-c", WITHOUT_TENSORFLOW, *paths, saved)
    assert done.returncode == 0, done.stderr[-2000:]
    assert "needs TensorFlow: install tflite-ops with its [converter] extra" in done.stdout


def test_tensorflow_without_its_converter_is_named(saved, monkeypatch):
    monkeypatch.delattr(tf, "lite")
    with pytest.raises(ImportError, match=r"has no tf\.lite"):
        converter.convert(saved)
