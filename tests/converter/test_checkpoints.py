"""Models that save and restore, through `convert` and as the stock converter writes them."""

import warnings
from functools import cache

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf
from support import RUNTIMES, Runner

from tflite_ops import converter, model_file
from tflite_ops.converter import pipeline

PATH = [tf.TensorSpec([], tf.string, "path")]
FIRST = {"w": np.ones((2, 3), np.float32), "rate": np.float32(0.5), "steps": np.int64(0)}
ONE = {"x": np.ones((1, 3), np.float32)}


@pytest.fixture(autouse=True)
def every_result_is_checked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("error", converter.CheckWarning)
        yield


class Learner(tf.Module):
    def __init__(self):
        self.state = {name: tf.Variable(value) for name, value in FIRST.items()}

    @tf.function(input_signature=[tf.TensorSpec([None, 3], name="x")])
    def step(self, x):
        before = {name: each.read_value() for name, each in self.state.items()}
        self.state["w"].assign_add(tf.reduce_mean(x, 0) * before["w"] * before["rate"])
        self.state["rate"].assign(before["rate"] / 2)
        self.state["steps"].assign_add(1)
        return before

    @tf.function(input_signature=PATH)
    def save(self, path):
        values = [each.read_value() for each in self.state.values()]
        tf.raw_ops.Save(filename=path, tensor_names=[*self.state], data=values)
        return {"path": path}

    @tf.function(input_signature=PATH)
    def restore(self, path):
        found = {}
        for name, each in self.state.items():
            found[name] = tf.raw_ops.Restore(file_pattern=path, tensor_name=name, dt=each.dtype)
            each.assign(found[name])
        return found


class LearnerV2(Learner):
    @tf.function(input_signature=PATH)
    def save(self, path):
        values = [each.read_value() for each in self.state.values()]
        with tf.control_dependencies(
            [tf.raw_ops.SaveV2(prefix=path, **self.names(), tensors=values)]
        ):
            return {"path": tf.identity(path)}

    @tf.function(input_signature=PATH)
    def restore(self, path):
        types = [each.dtype for each in self.state.values()]
        found = tf.raw_ops.RestoreV2(prefix=path, **self.names(), dtypes=types)
        for each, value in zip(self.state.values(), found, strict=True):
            each.assign(value)
        return {"path": path}

    def names(self):
        return {"tensor_names": [*self.state], "shape_and_slices": [""] * len(self.state)}


class Hesitant(Learner):
    @tf.function(input_signature=PATH)
    def restore(self, path):
        def go():
            for name, each in self.state.items():
                each.assign(tf.raw_ops.Restore(file_pattern=path, tensor_name=name, dt=each.dtype))
            return 1

        return {"has_restored": tf.cond(path != "", go, lambda: 0)}


def stock_converter(module, keys=("step", "save", "restore")):
    functions = [getattr(module, key).get_concrete_function() for key in keys]
    stock = tf.lite.TFLiteConverter.from_concrete_functions(functions, module)
    stock.target_spec.supported_ops.add(tf.lite.OpsSet.SELECT_TF_OPS)
    return stock


@cache
def made(kind, way):
    if way == "converted":
        return converter.convert(stock_converter(kind()))
    if way == "flex":
        return stock_converter(kind()).convert()
    return converter.convert(made(kind, "flex"))


every_file = pytest.mark.parametrize(
    ("kind", "way"),
    [
        *((kind, way) for kind in (Learner, LearnerV2) for way in ("converted", "flex")),
        (Learner, "flex, converted"),
        (Hesitant, "converted"),
    ],
)


def listed(arrays):
    return {name: np.asarray(each).tolist() for name, each in arrays.items()}


@every_file
def test_a_restore_brings_back_what_was_saved(kind, way, runtime, tmp_path):
    options = {"delegate_options": {"checkpoint_folder": tmp_path}}
    source = kind()
    source.step(**ONE)
    with Runner(made(kind, way), runtime, **options) as runner:
        assert not any(tmp_path.iterdir())
        runner(ONE, "step")
        runner({"path": "état"}, "save")
    assert listed(safetensors.numpy.load_file("état")) == listed(source.state)
    with Runner(made(kind, way), runtime, **options) as runner:
        for rows in 1, 4:
            runner({"path": "état"}, "restore")
            assert listed(runner({"x": np.ones((rows, 3), "f")}, "step")) == listed(source.state)


@every_file
def test_a_restore_that_fails_changes_no_variable(kind, way, runtime, tmp_path):
    other = {name: np.asarray(value + 1) for name, value in FIRST.items()}
    options = {"delegate_options": {"checkpoint_folder": tmp_path}}
    with Runner(made(kind, way), runtime, **options) as runner:
        for name, value in other.items():
            rest = {key: each for key, each in other.items() if key != name}
            reshaped = value.T.copy() if value.ndim else np.stack([value] * 2)
            for changed in {}, {name: reshaped}, {name: value.astype(np.float64)}:
                safetensors.numpy.save_file(rest | changed, "bad")
                with pytest.raises(RuntimeError, match=f"cannot read the tensor '{name}'"):
                    runner({"path": "bad"}, "restore")
        assert listed(runner(ONE, "step")) == listed(FIRST)


def test_the_check_sees_a_restore_that_does_nothing(monkeypatch):
    def forget_to_assign(model):
        graph = model.signatures["restore"].subgraph
        graph.operators.remove(next(x for x in graph.operators if x.name == "ASSIGN_VARIABLE"))

    monkeypatch.setattr(pipeline.checkpoints, "secure", forget_to_assign)
    with pytest.raises(converter.ConversionError, match=r"wrong on .* signature 'step'"):
        converter.convert(stock_converter(LearnerV2()))


def test_the_check_leaves_a_constant_path_alone(tmp_path):
    (kept := tmp_path / "kept").write_text("mine")

    @tf.function(input_signature=[tf.TensorSpec([None], name="x")])
    def round_trip(x):
        tf.raw_ops.Save(filename=str(kept), tensor_names=["x"], data=[tf.math.erf(x)])
        return {"y": tf.raw_ops.Restore(file_pattern=str(kept), tensor_name="x", dt=x.dtype)}

    content = converter.convert(round_trip)
    assert ([*tmp_path.iterdir()], kept.read_text()) == ([kept], "mine")
    for runtime in RUNTIMES:
        with Runner(content, runtime, delegate_options={"checkpoint_folder": tmp_path}) as runner:
            for x in [0, 9], [-9]:
                assert runner({"x": np.float32(x)})["y"].tolist() == np.sign(x).tolist()


@pytest.mark.parametrize(
    ("names", "slices", "value", "options", "cause"),
    [
        (["a", "a"], ["", ""], 1.0, {}, "2 tensors named 'a'"),
        (["a", "b"], ["", "4 0,2"], [1.0, 2.0], {}, "only whole tensors"),
        (["a", "b"], ["", ""], "text", {}, "SaveV2, but not with string"),
        (["a", "b"], ["", ""], 1.0, {"builtins_only": True}, "SaveV2"),
    ],
)
def test_what_cannot_be_stored_is_refused(names, slices, value, options, cause):
    @tf.function(input_signature=PATH)
    def save(path):
        tensors = [tf.constant(value)] * 2
        tf.raw_ops.SaveV2(prefix=path, tensor_names=names, shape_and_slices=slices, tensors=tensors)
        return path

    with pytest.raises(converter.ConversionError, match=cause):
        converter.convert(save, **options)


def test_a_converted_restore_comes_before_every_assignment():
    graph = model_file.load(made(Learner, "converted")).signatures["restore"].subgraph
    names = [each.name for each in graph.operators if each.name.endswith(("Restore", "VARIABLE"))]
    assert names == ["Restore"] * 3 + ["ASSIGN_VARIABLE"] * 3


def test_a_restore_with_no_save_cannot_be_checked():
    with pytest.raises(
        converter.CheckWarning, match="'restore' restores a file that nothing saves"
    ):
        converter.convert(stock_converter(Learner(), ["step", "restore"]))


def test_a_save_v2_that_tensorflow_would_drop_runs(tmp_path):
    @tf.function(input_signature=PATH)
    def save(path):
        tf.raw_ops.SaveV2(prefix=path, tensor_names=["a"], shape_and_slices=[""], tensors=[[2.0]])
        return path

    with Runner(converter.convert(save), delegate_options={"checkpoint_folder": "."}) as runner:
        runner({"path": "file"})
    assert listed(safetensors.numpy.load_file("file")) == {"a": [2]}
