"""The check that `convert` makes of its result."""

import os
import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf
from converting import X, ops_in, traced
from support.commands import python
from support.conversions import stock_converter
from support.models import one_op

import tflite_ops
from tflite_ops import model_file
from tflite_ops.converter import CheckWarning, ConversionError, convert, memory, pipeline
from tflite_ops.converter.checking import trials
from tflite_ops.converter.graph import forms, rewrite, shields
from tflite_ops.converter.passes import control_flow
from tflite_ops.runtime import library

pytestmark = pytest.mark.filterwarnings("error::tflite_ops.converter.CheckWarning")

COUNT = tf.TensorSpec([], tf.int32, "n")


@pytest.fixture
def damage(monkeypatch):
    """Takes an edit of the model, to be made after the last pass."""

    def install(edit):
        monkeypatch.setattr(pipeline, "check_runnable", lambda model, *_: edit(model))

    return install


def rename(old, new):
    def edit(model):
        for each in model.operators():
            if each.name == old:
                each.name = new

    return edit


def fibonacci(n):
    current, previous = 1, 0
    for _ in tf.range(n):
        current, previous = current + previous, current
    return current


def suppressed():
    specs = [tf.TensorSpec([None, 4]), tf.TensorSpec([None])]
    return tf.function(lambda boxes, scores: tf.image.non_max_suppression(boxes, scores, 5), specs)


# For each: how to switch it off, a source, and the node to blame.
REPAIRS = {
    "a loop that swaps its values": (
        lambda patch: patch.setattr(control_flow, "copy_overwritten_values", lambda body: None),
        lambda: tf.function(fibonacci, [COUNT]),
        "while",
    ),
    "a node's attributes": (
        lambda patch: patch.setattr(rewrite, "attributes_of", lambda node: {}),
        lambda: traced(lambda x: tf.nn.leaky_relu(x, 0.01), dtype="float64"),
        "LeakyRelu",
    ),
    "padded suppression": (
        lambda patch: patch.delitem(forms.FORMS, "NonMaxSuppressionV3"),
        suppressed,
        "non_max_suppression/NonMaxSuppressionV3",
    ),
    "a norm over all axes": (
        lambda patch: patch.delitem(shields.RULES, shields.arithmetic.l2_normalization),
        lambda: traced(lambda x: tf.math.l2_normalize(x), (2, 2)),
        "l2_normalize",
    ),
}


@pytest.mark.parametrize("repair", REPAIRS)
def test_it_catches_a_stock_fault_whose_repair_is_off(repair, monkeypatch):
    switch_off, source, node = REPAIRS[repair]
    switch_off(monkeypatch)
    with pytest.raises(ConversionError, match=f"the output 'output_0' .* first node .*'{node}'"):
        convert(source())


def test_it_names_the_output_the_node_and_its_line(damage):
    def source(x):
        wave = tf.sin(x * 3, name="wave")
        return {"right": x + 1, "wrong": tf.tanh(wave) * 2}

    damage(rename("SIN", "COS"))
    line = source.__code__.co_firstlineno + 1
    with pytest.raises(ConversionError, match=rf"'wrong' is .* is 'wave' \(.*checking.py:{line}\)"):
        convert(traced(source))
    assert convert(traced(source), check=False)


def test_it_is_sharp_enough_to_tell_the_two_gelus_apart(damage):
    def approximate(model):
        next(model.operators()).options.approximate = True

    damage(approximate)
    with pytest.raises(ConversionError, match="which became GELU"):
        convert(traced(lambda x: tf.nn.gelu(x)))


def test_state_shows_in_a_second_call_and_the_source_keeps_its_own(damage):
    total = tf.Variable([0.0, 0, 0])

    def source(x):
        before = total.read_value()
        total.assign_add(x[0])
        return before

    convert(traced(source), examples=[{"x": X}])
    assert not total.numpy().any()
    damage(rename("ADD", "MUL"))
    with pytest.raises(ConversionError, match="wrong on example 0"):
        convert(traced(source), examples=[{"x": X}])


def test_every_signature_is_checked(damage, tmp_path):
    signatures = {"a": traced(lambda x: x + 1), "b": traced(lambda x: tf.sin(x))}
    tf.saved_model.save(tf.Module(), tmp_path, signatures)
    damage(rename("SIN", "COS"))
    with pytest.raises(ConversionError, match=r"generated inputs .* of the signature 'b'"):
        convert(tmp_path, examples=[("a", {"x": X})])


def test_a_size_that_was_frozen_into_the_file_shows(damage):
    def freeze(model):
        reshape = next(each for each in model.operators() if each.name == "RESHAPE")
        reshape.inputs[1] = model_file.constant([15], "int32")

    damage(freeze)
    with pytest.raises(ConversionError, match=r"fails on generated inputs \(x \[2, 3\]\)"):
        convert(traced(lambda x: tf.reshape(x, [-1])))


def test_the_float_model_is_checked_on_calibration_data_that_comes_once(damage):
    source, samples = traced(lambda x: tf.sin(x)), [{"x": X * k} for k in range(1, 9)]
    unchecked = convert(source, quantize="int8", calibration=samples, check=False)
    assert convert(source, quantize="int8", calibration=iter(samples)) == unchecked
    damage(rename("SIN", "COS"))
    with pytest.raises(ConversionError, match="wrong on calibration sample 0"):
        convert(source, quantize="int8", calibration=iter(samples))


def test_bad_examples_are_refused():
    source = traced(lambda x: tf.gather([1.0, 2], x), dtype="int32")
    with pytest.raises(ConversionError, match=r"examples sample 0: .*\['y'\]"):
        convert(source, examples=[{"y": X}])
    with pytest.raises(ConversionError, match=r"source itself fails on example 0: .*indices"):
        convert(source, examples=[{"x": [[0, 1, 5]]}])


def delicate(x):
    """Each output differs from TensorFlow's, or may, and none is wrong."""
    half = tf.cast(x, tf.float16)
    saturated = tf.tanh(20 * x)
    return {
        "cancels": (x * 1.1 + 1e4) - 1e4,
        "erfinv": tf.math.erfinv(x * 1e-7),
        "erfinv64": tf.math.erfinv(tf.cast(x, tf.float64) * 1e-14),
        "gelu_tail": tf.nn.gelu(-6 - abs(x)),
        "softplus_tail": tf.math.log(tf.nn.softplus(-12 - abs(x))),
        "log_sigmoid": tf.math.log_sigmoid(15 + x),
        "elu": tf.nn.elu(-1e-6 * abs(x)),
        "half": tf.reduce_sum(tf.sin(half * 30)[:, None] * tf.ones([3000, 1], half.dtype), 1),
        "floor": tf.floor(tf.exp(tf.math.log(tf.round(abs(x) * 30) + 1))),
        "argmax": tf.argmax(tf.sin(x) ** 2 + tf.cos(x) ** 2, 1),
        "mask": tf.boolean_mask(x, tf.sin(x) ** 2 + tf.cos(x) ** 2 >= 1),
        "saturated": tf.math.top_k(saturated, 2).indices,
        "out_of_range": tf.cast(x * 1e10, tf.int32),
        "random": x + tf.random.normal(tf.shape(x)),
        "overflow": tf.math.log(tf.nn.softmax(100 * x)),
        "nan": tf.nn.relu(tf.math.log(x) @ tf.ones([3, 2])),
    }


def test_rounding_ties_and_chance_raise_no_alarm_and_hide_no_fault(damage):
    convert(traced(delicate))
    damage(rename("Erfinv", "Erf"))
    with pytest.raises(ConversionError, match="the output 'erfinv"):
        convert(traced(lambda x: delicate(x) | {"erfinv_plain": tf.math.erfinv(x / 4)}))


def test_coarse_kernels_of_tensorflow_raise_no_alarm():
    def source(white, colours, logits):
        resized = (tf.image.resize(white, [24, 24], each) for each in ("area", "lanczos3"))
        return (
            *(tf.saturate_cast(each, tf.uint8) for each in resized),
            tf.image.adjust_saturation(colours, 0.7),
            tf.nn.ctc_beam_search_decoder(logits, [8, 8], beam_width=5)[1],
        )

    normal = np.random.default_rng(0).normal
    example = {
        "white": np.full([1, 37, 53, 3], 255, np.uint8),
        "colours": normal(size=[20, 20, 3]),
        "logits": normal(size=[8, 2, 5]),
    }
    specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in example.items()]
    convert(tf.function(source, specs, autograph=False), examples=[example])


def test_sensitivity_is_measured_where_the_inputs_are_integers():
    table = np.random.default_rng(0).normal(size=(10, 8)).astype(np.float32)
    convert(traced(lambda ids: (tf.gather(table, ids) + 1e4) - 1e4, dtype="int32"))


def float_ids():
    return keras.Sequential([keras.Input([None]), keras.layers.Embedding(2, 4)])


def large_kernel():
    return keras.Sequential([keras.Input([None, None, 1]), keras.layers.Conv2D(1, 25)])


PICKY = {
    "float ids": float_ids,
    "a large image": large_kernel,
    "a square": lambda: traced(lambda x: x @ x, (None, None)),
    "a static size": lambda: tf.function(
        lambda x, y: x @ y, [tf.TensorSpec([2, None]), tf.TensorSpec([11, 2])]
    ),
}


@pytest.mark.parametrize("needs", PICKY)
def test_inputs_that_tensorflow_rejects_are_drawn_again(needs):
    convert(PICKY[needs]())


def test_it_says_when_it_finds_no_inputs():
    source = traced(lambda x: tf.reshape(x, [977, 1]), (None,))
    with pytest.warns(CheckWarning, match=r"no inputs .*reshape.* examples=") as caught:
        convert(source)
    assert caught[0].filename == __file__
    convert(source, examples=[np.ones(977)])


def test_an_endless_loop_is_given_up(monkeypatch):
    def doubled_until_large(x):
        while x[0] < 100:
            x = abs(x) * 0.5
        return x

    monkeypatch.setattr(trials, "_LOOP_SECONDS", 0.3)
    monkeypatch.setattr(trials, "_MOST_OVERRUNS", 1)
    with pytest.warns(CheckWarning, match="did not finish"):
        convert(tf.function(doubled_until_large, [tf.TensorSpec([2])]))


def test_a_huge_allocation_stays_out_of_this_process(monkeypatch):
    def source(n):
        return tf.reduce_sum(tf.fill([n + 300, 1000, 1000], tf.cast(n, tf.float32)))

    monkeypatch.setattr(trials, "_SPARE_MEMORY", 2e8)
    monkeypatch.setattr(trials, "_MOST_OVERRUNS", 1)
    with pytest.warns(CheckWarning, match="needs over 0.2 GB"):
        convert(tf.function(source, [COUNT]))


def test_a_crash_of_the_runtime_is_an_error(monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "from ai_edge_litert import interpreter\n"
        "def crash(*_, **__):\n"
        "    os.kill(os.getpid(), 9 if 'tensorflow' in sys.modules else 11)\n"
        "interpreter.SignatureRunner.__call__ = crash\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ConversionError, match="which TensorFlow takes: it crashed with SIGSEGV"):
        convert(traced(lambda x: x + 1), examples=[X])


def test_no_outside_effect_of_the_source_happens(cli, tmp_path):
    def noisy(x):
        tf.print(x, output_stream=f"file://{tmp_path}/printed")
        tf.io.write_file(f"{tmp_path}/written", "text")
        return {"y": tf.math.erf(x)}

    tf.saved_model.save(tf.Module(), tmp_path / "source", traced(noisy))
    (tmp_path / "erf.tflite").write_bytes(one_op("Erf", shape=(-1, 3)))
    assert "ok" in cli("verify", tmp_path / "source", tmp_path / "erf.tflite")
    assert sorted(os.listdir(tmp_path)) == ["erf.tflite", "source"]


def test_an_op_that_only_the_app_has_is_named():
    with pytest.warns(CheckWarning, match="only your app has the kernel of Mystery"):
        convert(one_op("Mystery"), allow_ops="Mystery")


def test_an_own_op_is_checked_as_builtins(damage, forget_own_ops):
    @tflite_ops.op
    def cubed(x):
        return x * x * x

    convert(traced(lambda x: tf.sin(cubed(x))))
    damage(rename("SIN", "COS"))
    with pytest.raises(ConversionError, match="which became COS"):
        convert(traced(lambda x: tf.sin(cubed(x))))


def test_a_machine_with_no_library_checks_what_builtins_express(damage, monkeypatch):
    def missing():
        raise OSError

    monkeypatch.setattr(library, "library_path", missing)
    with pytest.warns(CheckWarning, match="no library on this machine has Erf"):
        convert(traced(lambda x: tf.math.erf(x), dtype="float64"))
    damage(rename("Erf", "Erfc"))
    with pytest.raises(ConversionError, match="is wrong"):
        convert(traced(lambda x: tf.math.erf(x)))


def test_a_tflite_source_must_still_run(damage):
    def break_it(model):
        next(model.operators()).inputs.append(model_file.constant([1.0], "float32"))

    damage(break_it)
    with pytest.raises(ConversionError, match="which the original takes"):
        convert(one_op("Erf"))


def test_fake_quantization_may_be_off_by_steps():
    def source(x):
        def fake(t):
            return tf.quantization.fake_quant_with_min_max_vars(t, -3.0, 3.0)

        weights = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)
        return fake(tf.nn.softmax(fake(fake(x) @ fake(weights))))

    convert(traced(source), quantize="dynamic")


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "erf.tflite").write_bytes(one_op("Erf"))
    (tmp_path / "script.py").write_text(
        "from tflite_ops import converter\nprint('once')\nconverter.convert('erf.tflite')"
    )
    done = python("-W", "error::UserWarning", "script.py", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "once\n"), done.stderr


def test_the_command_takes_examples_and_prints_why_it_could_not_check(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tf.saved_model.save(tf.Module(), "m", traced(lambda x: tf.reshape(x, [977, 1]), (1, None)))
    np.save("x.npy", np.ones((2, 977)))
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        status, _, error = cli.run("convert", "m")
    assert (status, "warning: the result was not checked" in error) == (0, True)
    cli("convert", "m", "--examples", "x.npy")
    cli("convert", "m", "--no-check")


def test_buffers_outside_the_flatbuffer_leave_the_ops_of_branches_alone():
    source = traced(lambda x: tf.cond(x[0, 0] > 0, lambda: tf.math.erf(x), lambda: tf.acos(x)))
    stock = stock_converter(source)
    stock._experimental_use_buffer_offset = True
    assert len({"Erf", "Acos"} & ops_in(convert(stock, examples=[X, -X])).keys()) == 2


def test_an_empty_output_is_read_from_a_bare_runtime():
    convert(traced(lambda x: [tf.where(x > 2), x + 1]), builtins_only=True)


def test_large_constants_and_lookup_tables_reach_the_source():
    owner, weights = tf.Module(), np.random.default_rng(0).normal(size=(200, 100))
    keys = tf.lookup.KeyValueTensorInitializer(["1", "2"], tf.constant([5, 6], tf.int64))
    owner.table = tf.lookup.StaticHashTable(keys, 0)
    source = traced(lambda x: tf.gather(np.float32(weights), owner.table.lookup(x)), dtype="string")
    convert(
        tf.lite.TFLiteConverter.from_concrete_functions([source.get_concrete_function()], owner)
    )


def test_a_large_models_weights_are_read_back_from_disk(monkeypatch):
    weights = np.float32(np.random.default_rng(0).normal(size=(2, 4096)))
    source = traced(lambda x: tf.math.erf(x[:, :2] @ weights), (None, 2))
    in_memory = convert(source, quantize="dynamic")
    monkeypatch.setattr(memory, "_LARGE", 0)
    assert convert(source, quantize="dynamic") == in_memory


def test_a_random_value_hides_nothing_beside_it(monkeypatch):
    @tf.function(input_signature=[COUNT])
    def source(n):
        current, previous, walk = 1, 0, 0.0
        for _ in tf.range(n):
            current, previous = current + previous, current
            walk += tf.random.normal([])
        return {"fibonacci": current, "walk": walk, "sign": 1 if walk > 0 else -1}

    convert(source)
    monkeypatch.setattr(control_flow, "copy_overwritten_values", lambda body: None)
    with pytest.raises(ConversionError, match="fibonacci"):
        convert(source)


def test_a_random_variable_hides_no_other(damage):
    noise, total = tf.Variable([0.0]), tf.Variable([1.0])

    def source(x):
        return {
            "noise": noise.assign(tf.random.normal([1])) + x,
            "sum": tf.cos(total.assign_add(x)),
        }

    convert(traced(source, [1]))
    damage(rename("COS", "SIN"))
    with pytest.raises(ConversionError, match="sum"):
        convert(traced(source, [1]))


def test_open_cases_raise_no_alarm():
    def source(x, y):
        image = tf.math.log(x)[tf.newaxis, :, :, tf.newaxis]
        return (
            tf.nn.max_pool(image, 2, 1, "SAME"),
            tf.sort(tf.sqrt(y)),
            tf.math.top_k(tf.concat([x] * 9, 1) * tf.range(27.0), 10, sorted=False).values,
        )

    convert(traced(source))
    convert(traced(lambda x, y: x == y, [None]))
    convert(traced(lambda x: tf.exp(-x) > 0, [2]), examples=[np.float32([1, 95])])


EMPTY_CONVOLUTIONS = """
import keras, numpy as np, warnings
from tflite_ops import converter
warnings.simplefilter("error", converter.CheckWarning)
for layer in (keras.layers.Conv1D, keras.layers.SeparableConv1D):
    model = keras.Sequential([keras.Input((None, 3)), layer(2, 8)])
    converter.convert(model, examples=[np.ones((2, n, 3), np.float32) for n in (7, 9)])
    print("checked")
"""


def test_an_empty_convolution_raises_no_alarm_with_onednn():
    assert python("-c", EMPTY_CONVOLUTIONS, TF_ENABLE_ONEDNN_OPTS="1").stdout.count("checked") == 2


def test_a_nan_on_some_inputs_hides_no_fault(damage):
    damage(rename("COS", "SIN"))
    with pytest.raises(ConversionError, match="TensorFlow gives"):
        convert(traced(lambda x: tf.cos(tf.sort(tf.math.log(x)))))


def test_examples_of_any_integer_type_that_fits():
    source = traced(lambda x: tf.cast(x, tf.float32), [3], "uint8")
    assert convert(source, examples=[{"x": [1, 2, 255]}])
    with pytest.raises(ConversionError, match="uint8 cannot hold"):
        convert(source, examples=[{"x": [1, 2, 256]}])


def test_rounding_is_measured_at_any_rank():
    def source(x):
        spread = tf.reshape(tf.math.erfinv(x * 1e-7), [-1, 1, 1, 1, 1, 1, 1, 1, 1, 2])
        return tf.reduce_sum(spread, [2, 4, 6, 9])

    convert(traced(source, [None, 2]))
