"""`max_error`, `keep_float` and the report: quantizing keeps a model's answer."""

import json
import math
import warnings
from functools import cache

import keras
import numpy as np
import pytest
import tensorflow as tf
from benchmarks.quantization import MODES, stock_converter
from support import RUNTIMES, Runner, run
from support.quantizing import (
    INTEGER_MODES,
    one_child,  # noqa: F401
    operators,
    relative_error,
    traced,
    with_report,
)

from tflite_ops import model_file
from tflite_ops.converter import ConversionError, convert
from tflite_ops.model_file import Model, Subgraph, Tensor, constant

MEANS, DEVIATIONS = np.float32([5e4, 40, 0.5] * 6), np.float32([1e4, 10, 0.1] * 6)
INT8_ONLY = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def raw_columns(count, seed):
    return normal(count, 18, seed=seed) * DEVIATIONS + MEANS


def in_float(function, *shape):
    return convert(traced(x=[None, *shape])(lambda x: {"y": function(x)}), check=False)


def error_on(content, source, x, runtimes=("litert",)):
    expected = run(source, {"x": x})["y"]
    return max(relative_error(run(content, {"x": x}, each)["y"], expected) for each in runtimes)


def weight_types(content):
    """As the file stores those of each FULLY_CONNECTED."""
    (graph,) = model_file.load(content).subgraphs
    producers = graph.producers()
    weights = [each.inputs[1] for each in graph.operators if each.name == "FULLY_CONNECTED"]
    return [(producers[t].inputs[0] if t in producers else t).dtype for t in weights]


def input_types(content, name="FULLY_CONNECTED"):
    return [each.inputs[0].dtype for each in operators(content) if each.name == name]


def head(x):
    return tf.nn.relu(x @ normal(x.shape[-1], 64) / 4) @ normal(64, 32) / 8


def tabular_network():
    keras.utils.set_random_seed(0)
    return keras.Sequential(
        [
            keras.Input((18,), name="x"),
            keras.layers.Normalization(mean=MEANS, variance=DEVIATIONS**2, name="scaling"),
            keras.layers.Dense(64, activation="relu", name="dense"),
            keras.layers.Dense(64, activation="relu", name="dense_1"),
            keras.layers.Dense(16, name="last"),
        ]
    )


@cache
def tabular():
    return in_float(tabular_network(), 18)


@pytest.mark.parametrize("mode", INTEGER_MODES)
def test_raw_columns_are_normalized_in_float_and_the_layers_are_integer(mode):
    content, report = with_report(tabular(), mode, [raw_columns(200, 1)])
    assert error_on(content, tabular(), raw_columns(200, 2), RUNTIMES) < 0.05
    assert input_types(content) == [INTEGER_MODES[mode]] * 3
    assert "x" in [each.name for each in report.kept if each.cost and each.cost > 0.1]


def test_the_report_is_true():
    content, report = with_report(tabular(), "int8", [raw_columns(400, 1)])
    assert (report.bytes_before, report.bytes_after) == (len(tabular()), len(content))
    assert report.errors["y"] == pytest.approx(
        error_on(content, tabular(), raw_columns(400, 2)), 0.5
    )
    text = str(report)
    assert f"{len(tabular()):,} bytes to {len(content):,}" in text
    assert f"did not set the ranges (bound 10%):\n  y: {report.errors['y']:.2%}" in text
    assert "kept in float, to meet the bound:" in text
    (means,) = (each.name for each in report.kept if each.name.lower().endswith("sub/constant"))
    content, _ = with_report(tabular(), "float16", [raw_columns(4, 1)], keep_float=means)
    (subtraction,) = (each for each in operators(content) if each.name == "SUB")
    assert subtraction.inputs[1].is_constant


def test_a_tighter_bound_keeps_more_and_float_weights_come_last():
    found = {}
    for bound in (math.inf, 0.1, 0.01, 0.001):
        content, _ = with_report(tabular(), "int8", [raw_columns(200, 1)], max_error=bound)
        error = error_on(content, tabular(), raw_columns(200, 2), RUNTIMES)
        assert error > 0.5 if bound == math.inf else error < bound
        found[bound] = input_types(content).count("float32"), weight_types(content).count("float32")
    assert found[0.1] == (0, 0)
    assert found[0.01][0] > 0 == found[0.01][1]
    assert found[0.001] == (3, 3)


@pytest.mark.parametrize("mode", MODES)
def test_a_model_within_the_bound_is_left_alone(mode):
    source, samples = in_float(head, 32), [normal(64, 32)]
    content, report = with_report(source, mode, samples)
    assert content == with_report(source, mode, samples, max_error=math.inf)[0]
    assert report.kept == []
    if mode not in INTEGER_MODES:
        unmeasured, report = with_report(source, mode)
        assert (unmeasured, report.errors) == (content, {})
        assert "not measured" in str(report)


def tones(count, seed):
    pitches = np.random.default_rng(seed).uniform(0.02, 0.2, (count, 1))
    return np.float32(
        np.sin(2 * np.pi * pitches * np.arange(1024)) + 1e-3 * normal(count, 1024, seed=seed)
    )


@cache
def log_mel(transform):
    bank = tf.signal.linear_to_mel_weight_matrix(32, 129).numpy()

    def function(x):
        if transform == "stft":
            power = tf.abs(tf.signal.stft(x, 256, 128)) ** 2
        else:
            basis = np.fft.rfft(np.diag(np.hanning(256)))
            frames = tf.signal.frame(x, 256, 128)
            power = (frames @ np.float32(basis.real)) ** 2 + (frames @ np.float32(basis.imag)) ** 2
        return tf.math.log(power @ bank + 1e-6)

    return in_float(function, 1024)


@pytest.mark.parametrize("transform", ["stft", "matrix"])
@pytest.mark.parametrize(
    ("mode", "has_data"),
    [("dynamic", False), ("float16", False), ("dynamic", True), ("int8", True), ("int16x8", True)],
)
def test_a_log_mel_keeps_its_quiet_bins(transform, mode, has_data):
    source, x = log_mel(transform), tones(8, 2)
    content, _ = with_report(source, mode, [tones(32, 1)] if has_data else None)
    assert error_on(content, source, x, RUNTIMES) < (0.1 if has_data else 0.01)
    assert (run(content, {"x": x})["y"] < math.log(1.01e-6)).mean() < 0.01
    assert weight_types(content)[-1] != "float32"


@pytest.mark.parametrize("has_data", [False, True])
@pytest.mark.parametrize("layer", ["dense", "convolution", "depthwise"])
def test_channels_of_very_different_scale_keep_int8_weights(layer, has_data):
    scales = np.float32(10.0 ** np.linspace(-3, 4, 128))
    function = {
        "dense": lambda x: x @ (normal(128, 16) / scales[:, None]),
        "convolution": lambda x: tf.nn.conv2d(
            x, normal(1, 1, 128, 16) / scales[:, None], 1, "SAME"
        ),
        "depthwise": lambda x: tf.nn.depthwise_conv2d(
            x, normal(3, 3, 128, 1) / scales[:, None], [1] * 4, "SAME"
        ),
    }[layer]
    source = in_float(function, 4, 4, 128)
    examples = [normal(4, 4, 4, 128, seed=1) * scales] if has_data else None
    content, report = with_report(source, "dynamic", examples)
    assert error_on(content, source, normal(4, 4, 4, 128, seed=2) * scales, RUNTIMES) < 0.03
    assert "int8 weights" in report.kept[0].form


def test_a_table_with_a_few_large_columns_is_rescaled():
    scales = np.float32([1e3] * 2 + [1] * 30)
    table = normal(64, 32) * scales
    source = convert(
        tf.function(
            lambda x: {"y": tf.gather(table, x) / scales},
            [tf.TensorSpec([None], tf.int32, "x")],
            autograph=False,
        ),
        check=False,
    )
    ids = np.arange(64, dtype=np.int32)
    for examples in (None, [ids]):
        content, _ = with_report(source, "dynamic", examples)
        assert error_on(content, source, ids, RUNTIMES) < 0.02
        assert input_types(content, "GATHER") == ["int8"]


@pytest.mark.parametrize("has_data", [False, True])
@pytest.mark.parametrize("is_folded", [False, True])
@pytest.mark.parametrize("mode", ["dynamic", "float16"])
def test_an_offset_far_above_the_signal_still_cancels(mode, is_folded, has_data):
    means, weights = 3000 + 100 * normal(32), normal(32, 64)
    source = in_float(
        lambda x: (
            x @ weights - means @ weights if is_folded else tf.tanh((x - means) / 4) @ weights
        ),
        32,
    )
    content, _ = with_report(source, mode, [means + normal(16, 32, seed=1)] if has_data else None)
    assert error_on(content, source, means + normal(16, 32, seed=2)) < 0.02


def test_the_error_is_measured_on_samples_that_did_not_set_the_ranges():
    source = in_float(head, 32)
    samples = [normal(1, 32, seed=seed) for seed in range(40)]
    assert input_types(with_report(source, "int8", samples)[0]) == ["int8"] * 2
    samples[1] *= 10  # Were it among the ranges, it would not saturate.
    assert "float32" in input_types(with_report(source, "int8", iter(samples))[0])


def test_examples_count_in_the_integer_modes_too():
    source, loud = in_float(head, 32), 10 * normal(8, 32)
    content, _ = with_report(source, "int8", [normal(64, 32)], examples=[loud])
    assert error_on(content, source, loud) < 0.1


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_samples_are_enough(count):
    content, report = with_report(tabular(), "int8", list(raw_columns(count, 1)[:, None]))
    assert ("no other" in report.measured_on) == (count == 1)
    assert error_on(content, tabular(), raw_columns(count, 1)) < 0.1


@pytest.mark.parametrize(
    "choose",
    [
        lambda y: tf.argmax(y, 1),
        lambda y: tf.one_hot(tf.argmax(y, 1), 16),
        lambda y: tf.math.top_k(y, 3).indices,
        lambda y: tf.cast(y > 0, tf.float32),
    ],
    ids=["argmax", "one-hot", "top k", "threshold"],
)
def test_a_choice_is_judged_by_the_numbers_behind_it(choose):
    network = tabular_network()
    source, x = in_float(lambda x: choose(network(x)), 18), raw_columns(200, 2)
    content, report = with_report(source, "int8", [raw_columns(200, 1)])
    assert 0.001 < report.errors["y"] < 0.05
    assert input_types(content) == ["int8"] * 3
    assert (run(content, {"x": x})["y"] == run(source, {"x": x})["y"]).mean() > 0.9


def test_a_mask_does_not_hide_that_the_logits_are_lost():
    mask = np.float32([-1e9, 0] * 16)
    source, x = in_float(lambda x: tf.argmax(head(x) + mask, 1), 32), normal(200, 32, seed=2)
    content, _ = with_report(source, "int8", [normal(200, 32)])
    assert (run(content, {"x": x})["y"] == run(source, {"x": x})["y"]).mean() > 0.9


@pytest.mark.parametrize("mode", MODES)
def test_zero_infinite_and_random_outputs_raise_no_alarm(mode):
    @traced(x=[None, 32])
    def source(x):
        y = head(x)
        return {
            "zero": tf.nn.relu(-tf.abs(y) - 1),
            "infinite": y + np.float32([-np.inf, 0] * 16),
            "noisy": y + tf.random.normal(tf.shape(y)) + tf.random.gamma(tf.shape(y), 2),
        }

    content, report = with_report(source, mode, [normal(64, 32)])
    assert report.errors["zero"] == 0
    assert 0 < report.errors["infinite"] < 0.05
    assert 0 < report.errors["noisy"] < 0.05
    assert "float32" not in weight_types(content)


def test_a_kernel_that_aborts_on_its_scales_stays_float():
    """The int8 ADD ends its process if its result is a millionth of its inputs."""
    graph = Subgraph([Tensor("x", shape=(-1, 8))])
    graph.outputs = [graph.add("ADD", constant([-1e6] * 8, "float32"), *graph.inputs)]
    graph.outputs[0].name = "y"
    source, x = model_file.to_bytes(Model.of(graph)), 1e6 + normal(16, 8) / 8
    content, _ = with_report(source, "int8", [x])
    assert input_types(content, "ADD") == ["float32"]
    assert error_on(content, source, x, RUNTIMES) < 0.01


def test_each_signature_and_a_loops_body_are_bounded(tmp_path):
    weights = normal(18, 64) / DEVIATIONS[:, None]
    module = tf.Module()
    module.plain = traced(x=[None, 32])(lambda x: {"y": head(x)})
    module.loop = traced(x=[None, 18])(
        lambda x: {"y": tf.map_fn(lambda row: row @ weights, (x - MEANS)[:, None])}
    )
    tf.saved_model.save(module, tmp_path, {"plain": module.plain, "loop": module.loop})
    samples = [("plain", {"x": normal(64, 32)}), ("loop", {"x": raw_columns(64, 1)})]
    source, x = convert(tmp_path, check=False), raw_columns(16, 2)
    for mode, given in (("int8", samples), ("dynamic", samples), ("dynamic", samples[:1])):
        content, report = with_report(source, mode, given)
        assert {*report.errors} == {f"{key}/y" for key, _ in given}
        for runtime in RUNTIMES:
            got = run(content, {"x": x}, runtime, signature="loop")["y"]
            assert relative_error(got, module.loop(x)["y"]) < 0.05


def test_a_model_with_state_is_measured_as_its_state_builds_up():
    total, network = tf.Variable(tf.zeros([1, 16])), tabular_network()

    @traced(x=[1, 18])
    def accumulate(x):
        return {"y": total.assign_add(network(x))}

    source = convert(accumulate, check=False)
    content, report = with_report(source, "int8", list(raw_columns(60, 1)[:, None]))
    assert report.errors["y"] < 0.1
    assert "int8" in input_types(content)
    with Runner(source) as exact, Runner(content) as rounded:
        calls = [{"x": x} for x in raw_columns(30, 2)[:, None]]
        got, expected = (np.stack([each(x)["y"] for x in calls]) for each in (rounded, exact))
    assert relative_error(got, expected) < 0.1


def configured(function, width, **attributes):
    theirs = stock_converter(traced(x=[None, width])(lambda x: {"y": function(x)}))
    vars(theirs).update(attributes)
    return theirs


def test_integer_only_noise_is_refused_unless_it_is_permitted():
    theirs, samples = configured(tabular_network(), 18), [raw_columns(200, 1)]
    theirs.target_spec.supported_ops = INT8_ONLY
    with pytest.raises(ConversionError, match=r"'y' an error of \d+%; these cost most: .*'x' \("):
        with_report(theirs, "int8", samples)
    content, report = with_report(theirs, "int8", samples, max_error=math.inf)
    assert report.errors["y"] > 0.5
    assert input_types(content, "SUB") == ["int8"]


@pytest.mark.parametrize("choose", [lambda y: y > 0, lambda y: tf.argmax(y, 1)])
def test_an_integer_only_choice_is_judged_without_leaving_float_ops(choose):
    theirs = configured(lambda x: choose(head(x)), 32)
    theirs.target_spec.supported_ops = INT8_ONLY
    content, report = with_report(theirs, "int8", [normal(64, 32)])
    assert 0 < report.errors["y"] < 0.05
    assert [each.inputs[0].dtype for each in operators(content)] == ["float32", *["int8"] * 3]


def test_a_division_by_a_constant_is_integer():
    theirs, x = configured(lambda x: tf.nn.relu(x / 255), 32), 100 * normal(64, 32)
    theirs.target_spec.supported_ops = INT8_ONLY
    content, _ = with_report(theirs, "int8", [x])
    assert input_types(content, "MUL") == ["int8"]
    assert relative_error(run(content, {"x": x})["y"], np.maximum(x / 255, 0)) < 0.03


def test_integer_only_error_over_the_bound_is_a_warning():
    theirs = configured(head, 32)
    theirs.target_spec.supported_ops = INT8_ONLY
    with pytest.warns(UserWarning, match="an error of [1-9]%; these cost most") as caught:
        convert(theirs, calibration=[normal(64, 32)], max_error=0.005, check=False)
    assert caught[0].filename == __file__


def test_integer_inputs_and_outputs_survive_the_search():
    def function(x):
        return tf.math.log(tf.exp(6 * x) + 1e-6)

    theirs = configured(function, 32, inference_input_type=tf.int8, inference_output_type=tf.int8)
    content, _ = with_report(theirs, "int8", [normal(64, 32)])
    (graph,) = model_file.load(content).subgraphs
    (x,), (y,), values = graph.inputs, graph.outputs, normal(8, 32, seed=2)
    for runtime in RUNTIMES:
        (got,) = run(content, [x.quantization.stored(values, "int8")], runtime)
        assert relative_error(y.quantization.real(got), function(values)) < 0.1


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("name", "position"), [("dense", 0), ("dense_1", 1), ("last", 2), ("y", 2)]
)
def test_keep_float_takes_a_layer_or_an_output(name, position, mode):
    # Older converters leave the last layer's name out of a file.
    source = tabular_network() if name == "last" else tabular()
    content, report = with_report(source, mode, [raw_columns(64, 1)], keep_float=name)
    assert [i for i, each in enumerate(weight_types(content)) if each == "float32"] == [position]
    assert "as keep_float asks" in [each.reason for each in report.kept]


def test_keep_float_takes_a_node_or_a_layer_of_several():
    source = in_float(
        lambda x: tf.tanh(tf.matmul(head(x), normal(32, 32), name="mix"), name="squash") * 3, 32
    )
    content, _ = with_report(source, "int8", [normal(64, 32)], keep_float=["mix", "squash"])
    assert input_types(content) == ["int8", "int8", "float32"]
    assert input_types(content, "TANH") == ["float32"]

    samples = [raw_columns(64, 1)]
    content, _ = with_report(tabular(), "int8", samples, keep_float="scaling", max_error=math.inf)
    assert error_on(content, tabular(), raw_columns(64, 2)) < 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"keep_float": ["dense", "dunse"]},
            "'dunse', which is no layer.*closest are 'dense'",
        ),
        ({"keep_float": [""]}, "no layer or node"),
        ({"keep_float": [3]}, "as strings"),
        ({"keep_float": "last", "quantize": None}, "only for use with quantize="),
        ({"max_error": 0}, "above 0"),
        ({"max_error": math.nan}, "above 0"),
        ({"max_error": "10%"}, "0.1 for 10%, not '10%'"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(ConversionError, match=message):
        convert(tabular(), check=False, **{"quantize": "dynamic"} | options)


def test_a_bound_that_would_do_nothing_is_a_warning():
    with pytest.warns(UserWarning, match="bounds nothing.*examples=") as unmeasured:
        convert(tabular(), quantize="dynamic", max_error=0.1, check=False)
    with pytest.warns(UserWarning, match="an error of 1000%; for 10%, give 0.1") as percent:
        with_report(tabular(), "float16", [raw_columns(4, 1)], max_error=10)
    assert unmeasured[0].filename == __file__
    assert len(percent) == 1
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        convert(tabular(), quantize="dynamic", check=False)


def test_the_command_prints_the_report(cli, tmp_path):
    (tmp_path / "m.tflite").write_bytes(tabular())
    np.save(tmp_path / "x.npy", raw_columns(100, 1))
    arguments = ["convert", tmp_path / "m.tflite", "-o", tmp_path / "q.tflite", "--no-check"]
    arguments += ["--quantize=int8", "--calibration", tmp_path / "x.npy", "--keep-float=y"]
    assert "1 kept in float, as keep_float asks" in cli(*arguments)
    report = json.loads(cli(*arguments, "--max-error=0.05", "--json"))["quantization"]
    assert 0 < report["errors"]["y"] < report["max_error"] == 0.05
    assert report["bytes_after"] == (tmp_path / "q.tflite").stat().st_size
    assert "x" in [each["name"] for each in report["kept"]]


def test_progress_counts_the_samples_and_the_search():
    calls = []
    samples = list(raw_columns(40, 1)[:, None])
    with_report(tabular(), "int8", samples, progress=lambda *each: calls.append(each))
    assert ("Calibrating", 39, 40) in calls
    counted = [each for each in calls if each[0].startswith(("Ranking", "Searching"))]
    assert {each[0] for each in counted} >= {"Ranking tensors", "Searching"}
    assert all(done <= total for _, done, total in counted)
