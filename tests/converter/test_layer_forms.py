"""Layers that have no builtin as they are, converted and run whole on each runtime."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from support import RUNTIMES, Runner, run

from tflite_ops import converter, model_file

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def names_in(content):
    return [each.name for each in model_file.load(content).operators()]


def assert_agrees(content, function, feeds, tolerance):
    """One interpreter of each runtime takes all the feeds, so it is resized in between."""
    expected = [function(**feed) for feed in feeds]
    for runtime in RUNTIMES:
        with Runner(content, runtime) as runner:
            for feed, outputs in zip(feeds, expected, strict=True):
                for name, got in runner(feed).items():
                    want = np.asarray(outputs[name])
                    assert (got.dtype, got.shape) == (want.dtype, want.shape), (name, runtime)
                    bound = tolerance * float(np.abs(want).max(initial=0))
                    np.testing.assert_allclose(got, want, 0, bound, err_msg=f"{name}, {runtime}")


def network(policy):
    """With the same weights under each policy, and statistics that are not the neutral ones."""
    keras.config.set_dtype_policy(policy)
    try:
        ends = "float64" if policy == "float64" else "float32"
        x = keras.Input((None, None, 3), dtype=ends, name="x")
        y = layers.Conv2D(8, 3, 2, "same", activation="relu")(layers.Rescaling(0.5, 0.1)(x))
        y = layers.ReLU(6.0)(
            y + layers.BatchNormalization()(layers.DepthwiseConv2D(3, 1, "same")(y))
        )
        y = layers.Conv2DTranspose(8, 2, 2, activation="silu")(layers.MaxPooling2D()(y))
        y = layers.Conv2D(8, 3, padding="same", groups=2)(layers.AveragePooling2D(2)(y))
        y = layers.Conv1D(8, 3, padding="causal")(layers.Reshape((-1, 8))(y))
        y = layers.Dense(5)(layers.GlobalAveragePooling1D()(y))
        model = keras.Model(x, {"y": layers.Softmax(dtype=ends)(y)})
    finally:
        keras.config.set_dtype_policy("float32")
    random = np.random.default_rng(1)
    for each in model.weights:
        each.assign(random.normal(1 if "variance" in each.path else 0, 0.25, each.shape))
    return model


IMAGES = [{"x": normal(2, 16, 16, 3)}, {"x": normal(1, 37, 20, 3)}]


@pytest.fixture(scope="module")
def ops_in_float32():
    return names_in(converter.convert(network("float32"), check=False))


@pytest.mark.parametrize(
    ("policy", "tolerance"),
    [("mixed_float16", 2**-8), ("float16", 2**-8), ("mixed_bfloat16", 2**-5)],
)
def test_a_network_in_a_half_type_has_the_ops_of_one_in_float32(policy, tolerance, ops_in_float32):
    model = network(policy)
    content = converter.convert(model)
    assert sorted(names_in(content)) == sorted(ops_in_float32)
    assert_agrees(content, lambda x: model(x), IMAGES, tolerance)


def test_a_network_in_float64():
    model = network("float64")
    feeds = [{"x": np.float64(each["x"])} for each in IMAGES]
    assert_agrees(converter.convert(model), lambda x: model(x), feeds, 1e-14)


def test_a_half_is_still_rounded_where_that_is_its_point():
    weights = tf.ones([1, 1, 1, 1], tf.float16)

    @tf.function(input_signature=[tf.TensorSpec([1, 1, 3, 1], name="x")], autograph=False)
    def source(x):
        half = tf.cast(x, tf.float16)
        y = tf.nn.conv2d(half, weights, 1, "VALID")
        return {"y": y, "back": tf.cast(half, tf.float32), "is_tenth": tf.equal(y, 0.1)}

    feed = {"x": np.float32([0.1, 1 / 3, 1000.2]).reshape(1, 1, 3, 1)}
    assert_agrees(converter.convert(source), source, [feed], 0)


def test_channels_and_filters_that_are_known_only_at_run_time():
    fixed, of_volumes = normal(3, 2, 2, 4), normal(2, 2, 2, 4, 3)

    def source(x, w):
        volumes = tf.stack([x, -x], 1)
        return {
            "groups": tf.nn.conv2d(x, fixed, 2, "SAME"),
            "filter": tf.nn.conv2d(x, w, 1, "VALID"),
            "depthwise": tf.nn.depthwise_conv2d(x, w, [1] * 4, "SAME"),
            "transposed": tf.nn.conv2d_transpose(x, fixed, [*tf.unstack(tf.shape(x))[:3], 2], 1),
            "volumes": tf.nn.conv3d(volumes, of_volumes, [1] * 5, "SAME"),
        }

    specs = [tf.TensorSpec([None] * 4, name=name) for name in "xw"]
    feeds = [
        {"x": normal(2, 5, 6, 4), "w": normal(2, 3, 4, 2)},
        {"x": normal(1, 9, 3, 4), "w": normal(1, 1, 4, 5)},
    ]
    content = converter.convert(tf.function(source, specs, autograph=False), examples=feeds)
    assert_agrees(content, source, feeds, 1e-5)


def test_an_input_of_unknown_rank():
    w = normal(3, 2, 2, 4)

    def source(x):
        return {"y": tf.nn.conv2d(x, w, 2, "SAME")}

    function = tf.function(source, [tf.TensorSpec(None, name="x")], autograph=False)
    assert_agrees(
        converter.convert(function, check=False), source, [{"x": normal(2, 5, 6, 2)}], 1e-5
    )


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        (lambda x: tf.nn.max_pool(x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID"), "1 for the batch and"),
        (lambda x: tf.nn.max_pool(x, 2, 1, [[0, 0], [2, 0], [0, 0], [0, 0]]), "as large as the"),
    ],
)
def test_a_window_that_the_kernel_would_refuse_is_refused_at_conversion(pool, message):
    function = tf.function(pool, [tf.TensorSpec([1, 4, 4, 2], tf.float64)], autograph=False)
    with pytest.raises(converter.ConversionError, match=f"MaxPool.*{message}"):
        converter.convert(function, check=False)


def test_a_fractional_pool_without_a_seed_draws_a_grid_for_each_call():
    def source(x):
        y, rows, columns = tf.nn.fractional_max_pool(x, [1, 1.5, 1.3, 1])
        return {"y": y, "rows": rows, "columns": columns}

    function = tf.function(source, [tf.TensorSpec([1, 60, 50, 2], name="x")], autograph=False)
    x, grids = normal(1, 60, 50, 2), set()
    with Runner(converter.convert(function)) as runner:
        for got in (runner({"x": x}) for _ in range(3)):
            rows, columns = got["rows"], got["columns"]
            assert {*np.diff(rows), *np.diff(columns)} == {1, 2}
            bands = np.maximum.reduceat(x, rows[:-1], 1)
            np.testing.assert_array_equal(got["y"], np.maximum.reduceat(bands, columns[:-1], 2))
            grids.add(tuple(rows))
    assert len(grids) == 3


def test_groups_and_dilations_with_dynamic_shapes():
    x = keras.Input((None, None, None, 4), name="x")
    image = x[:, 0]
    model = keras.Model(
        x,
        {
            "groups_1d": layers.Conv1D(6, 3, groups=2)(image[:, 0]),
            "groups_2d": layers.Conv2D(6, 3, 2, "same", groups=2)(image),
            "groups_3d": layers.Conv3D(6, 2, groups=2)(x),
            "dilated": layers.Conv3D(3, 2, padding="same", dilation_rate=(2, 1, 3))(x),
            "dilated_groups": layers.Conv3D(4, 2, dilation_rate=2, groups=4)(x),
            "first": layers.DepthwiseConv2D(2, data_format="channels_first")(
                layers.Permute((3, 1, 2))(image)
            ),
        },
    )
    feeds = [{"x": normal(2, 5, 6, 7, 4)}, {"x": normal(1, 3, 9, 4, 4)}]
    assert_agrees(converter.convert(model), lambda x: model(x), feeds, 1e-5)


def test_forms_that_tensorflow_runs_only_under_xla():
    w, of_volumes = normal(2, 3, 4, 4), normal(2, 2, 2, 4, 4)

    def source(x):
        first, volumes = tf.transpose(x, [0, 3, 1, 2]), tf.stack([x, -x, x * x], 1)
        options = {"dilations": [1, 2, 1, 3, 1], "strides": [1] * 5, "padding": "SAME"}
        return {
            "dilated": tf.nn.conv3d(volumes, of_volumes, **options),
            "strided": tf.nn.conv3d(volumes, of_volumes, **options | {"strides": [1, 2, 3, 2, 1]}),
            "back_2d": tf.nn.conv2d_transpose(x, w, tf.shape(x), 1, dilations=2),
            "back_3d": tf.nn.conv3d_transpose(volumes, of_volumes, tf.shape(volumes), **options),
            "first": tf.nn.depthwise_conv2d(first, w, [1, 1, 2, 2], "SAME", "NCHW"),
            "back_first": tf.nn.conv2d_transpose(first, w, tf.shape(first), 1, "SAME", "NCHW"),
        }

    specs = [tf.TensorSpec([None, None, None, 4], name="x")]
    content = converter.convert(tf.function(source, specs, autograph=False), check=False)
    compiled = tf.function(source, autograph=False, jit_compile=True)
    assert_agrees(content, compiled, [{"x": normal(2, 6, 7, 4)}], 1e-5)


def recogniser():
    """Convolutions, a recurrent layer and both decoders, for lines of any width."""
    keras.utils.set_random_seed(0)
    x, widths = keras.Input((None, 16, 1), name="x"), keras.Input((), dtype="int32", name="widths")
    y = layers.MaxPooling2D()(layers.Conv2D(8, 3, padding="same", activation="relu")(x))
    y = layers.Bidirectional(layers.LSTM(16, return_sequences=True))(layers.Reshape((-1, 64))(y))
    logits = layers.Dense(20, kernel_initializer=keras.initializers.RandomNormal(0, 3))(y)
    outputs = {}
    for strategy in ("greedy", "beam_search"):
        paths, scores = keras.ops.ctc_decode(logits, widths // 2, strategy, 10, top_paths=2)
        outputs |= {strategy: paths, f"{strategy}_scores": scores}
    return keras.Model({"x": x, "widths": widths}, outputs)


def test_a_recogniser_with_its_decoders():
    model = recogniser()
    feeds = [
        {"x": normal(3, 60, 16, 1), "widths": np.int32([60, 2, 41])},
        {"x": normal(1, 128, 16, 1), "widths": np.int32([128])},
    ]
    assert (np.asarray(model(feeds[0])["beam_search"]) >= 0).sum() > 10
    assert_agrees(converter.convert(model, examples=feeds), lambda **x: model(x), feeds, 1e-4)


def test_a_line_of_blanks_decodes_to_nothing():
    def source(x):
        paths, _ = keras.ops.ctc_decode(x, tf.fill(tf.shape(x)[:1], 4), "beam_search")
        return {"beam": paths, "greedy": keras.ops.ctc_decode(x, tf.fill(tf.shape(x)[:1], 4))[0]}

    function = tf.function(source, [tf.TensorSpec([None, 4, 3], name="x")], autograph=False)
    blanks = np.tile(np.float32([9, 0, -np.inf]), (2, 4, 1))
    content = converter.convert(function)
    assert (run(content, {"x": blanks})["beam"] == -1).all()
    assert_agrees(content, source, [{"x": blanks}], 0)
