"""Functions from jax2tf, and Keras models on the JAX backend, give JAX's results."""

import importlib.util
import textwrap

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from converting import ops_in
from jax import lax
from jax.experimental import jax2tf
from jax.scipy import special
from support import RUNTIMES, run
from support.commands import python

from tflite_ops import converter

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(0.1, 0.9, (4, 6)).astype(np.float32)
ROWS = np.int32([2, 0, 2, -1, 9])
IMAGES = RANDOM.normal(size=(2, 7, 6, 4)).astype(np.float32)
SPECIAL = np.float32([[3, np.nan, -np.inf, 3, np.inf, -1], [0, -0.0, 1, np.nan, np.nan, -2]])


def weights(*shape):
    return np.random.default_rng(1).normal(size=shape).astype(np.float32)


def from_jax(function, *arrays, dynamic=False):
    """With `dynamic`, the first axis of each input has a size of its own."""
    shapes = [f"n{k}, ..." for k in range(len(arrays))] if dynamic else None
    specs = [
        tf.TensorSpec([None, *x.shape[1:]] if dynamic else x.shape, x.dtype, f"x{k}")
        for k, x in enumerate(arrays)
    ]
    return tf.function(jax2tf.convert(function, polymorphic_shapes=shapes), specs, autograph=False)


def assert_gives_jax_results(function, *arrays, dynamic=False):
    content = converter.convert(from_jax(function, *arrays, dynamic=dynamic), check=False)
    expected = jax.jit(function)(*arrays)
    for runtime in RUNTIMES:
        got = run(content, {f"x{k}": x for k, x in enumerate(arrays)}, runtime)
        for name, value in expected.items():
            assert (got[name].dtype, got[name].shape) == (value.dtype, value.shape), name
            # JAX's special functions are long float32 formulas, in which XLA fuses products.
            np.testing.assert_allclose(got[name], value, 2e-5, 1e-5, err_msg=f"{name} on {runtime}")


def test_functions_are_kept_whole():
    def function(tiny, low):
        return {
            "a": jnp.log1p(tiny),
            "b": jnp.expm1(tiny),
            "c": jnp.log(jax.nn.softplus(low)),
            "d": special.erf(tiny),
        }

    tiny, low = np.float32([1e-8]), np.float32([-20])
    content = converter.convert(from_jax(function, tiny, low))
    for runtime in RUNTIMES:
        got = run(content, {"x0": tiny, "x1": low}, runtime)
        np.testing.assert_allclose(
            [got[key][0] for key in "abcd"], [1e-8, 1e-8, -20, 1.1283792e-8], 1e-6
        )
    assert ops_in(content).keys() >= {"Log1p", "Expm1", "Erf"}


def indexing(x, rows):
    columns = (x * 6).astype(jnp.int32)
    updates = rows[:, None] + jnp.arange(6.0)
    return {
        "take": x[rows],
        "fill": jnp.take(x, rows, axis=1),
        "pairs": x[rows, rows],
        "along": jnp.take_along_axis(x, columns, 1),
        "windows": jax.vmap(lambda row, at: lax.dynamic_slice(row, [at], [3]))(x, columns[:, 0]),
        "add": x.at[rows].add(1.0),
        "set": x.at[rows].set(updates),
        "multiply": x.at[:, rows].multiply(2.0),
        "max": jnp.full_like(x, -jnp.inf).at[rows].max(updates),
        "min": x.at[rows, 1:3].min(0.5),
        "mapped": jax.vmap(lambda row, at: row.at[at].add(row))(x, columns),
        "segments": jax.ops.segment_sum(updates, rows, 3),
        "update": lax.dynamic_update_slice(x, jnp.ones((1, 2)), (rows[0], rows[-1])),
        "element": lax.dynamic_update_slice(x, jnp.ones((1, 1)), (rows[-1], rows[0])),
        "slice": lax.dynamic_slice(x, (rows[0], rows[-1]), (1, 2)),
        "one_hot": jax.nn.one_hot(rows, 3),
    }


def ordering(x):
    steps = jnp.nan_to_num(x, posinf=9, neginf=-9).astype(jnp.int32)
    return {
        "sort": jnp.sort(x),
        "down": jnp.sort(x, 0, descending=True),
        "argsort": jnp.argsort(x),
        "integers": jnp.argsort(steps, descending=True),
        "lexsort": jnp.lexsort([x[0], steps[0]]),
        "argmax": jnp.argmax(x, 1),
        "argmin": jnp.argmin(steps, 0),
        "search": jnp.searchsorted(jnp.sort(x[0]), x[1]),
        "top": lax.top_k(steps, 2)[1],
    }


def reductions(x):
    return {
        "cumsum": jnp.cumsum(x, 0),
        "backward": lax.cumsum(x, 1, reverse=True),
        "cumprod": jnp.cumprod(x, 1),
        "cummax": lax.cummax(x, 1),
        "cummin": lax.cummin(x, 1, reverse=True),
        "softmax": jax.nn.softmax(x),
        "variance": jnp.var(x, 0),
        "any": jnp.any(x > 0.8, 1),
        "floor": jnp.max(x, 1, initial=0.85),
        "einsum": jnp.einsum("ab,ac,cd->adb", x, x, weights(6, 2)),
        "integers": (x * 9).astype(jnp.int32) @ jnp.arange(6),
    }


def shapes(x):
    counts = (x * 20).astype(jnp.int32) - 10
    return {
        "pad": lax.pad(x, 7.0, [(1, 0, 1), (-1, 2, 2)]),
        "views": jnp.concatenate([x[::-1, 1::2].T, x[:, :3].T]).reshape(-1),
        "tile": jnp.tile(x[:, None], (1, 2, 1)),
        "triangle": jnp.tril(x),
        "roll": jnp.roll(x, 2, 1),
        "ones": jnp.ones_like(x),
        "quotients": counts // 3 + counts % 4 + lax.div(7, counts),
        "angle": jnp.arctan2(x, 0.5),
        "bytes": (x * 255).astype(jnp.uint8) * 3 + 200,
        "shifts": counts >> 1,
        "round": lax.round(counts / 2) + jnp.round(counts / 2) + jnp.fmod(x, 0.3) + jnp.cbrt(-x),
        "constants": jnp.where(np.arange(6) % 3 == 0, x, np.float32(np.inf)),
        "long_mask": jnp.where(np.arange(300).reshape(50, 1, 6) % 7 == 0, x, 0),
        "halves": x.astype(jnp.bfloat16)[:, :2]
        .at[0]
        .set(np.array([1.5, np.inf], jnp.bfloat16))
        .astype(float),
        "spectrum": abs(jnp.fft.rfft(x, 8) * np.complex64([1, 1j, 2, 2j, 3])),
    }


def layers(images):
    def convolve(kernel, strides, padding, **options):
        layout = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(
            images, weights(*kernel), strides, padding, dimension_numbers=layout, **options
        )

    def pool(initial, combine, padding, **options):
        return lax.reduce_window(
            images, initial, combine, (1, 3, 2, 1), (1, 2, 2, 1), padding, **options
        )

    return {
        "same": convolve((3, 2, 4, 5), (2, 2), "SAME"),
        "dilated": convolve((2, 2, 4, 3), (1, 2), [(2, -1), (0, 1)], rhs_dilation=(2, 1)),
        "depthwise": convolve((3, 3, 1, 8), (1, 1), "VALID", feature_group_count=4),
        "grouped": convolve((1, 1, 2, 6), (1, 1), "VALID", feature_group_count=2),
        "transposed": lax.conv_transpose(images, weights(3, 3, 4, 2), (2, 2), "SAME"),
        "channels_first": lax.conv(images[..., 0], weights(3, 7, 2), (2,), "SAME"),
        "volume": lax.conv(images[:, None], weights(2, 1, 2, 2, 2), (1, 1, 1), "VALID"),
        "max": pool(-jnp.inf, lax.max, "SAME"),
        "sum": pool(0.0, lax.add, "SAME"),
        "min": pool(jnp.inf, lax.min, "VALID", window_dilation=(1, 2, 1, 1)),
        "gelu": jax.nn.gelu(images, approximate=False),
    }


def control_flow(x):
    def step(state, row):
        return (jnp.tanh(state + row),) * 2

    return {
        "scan": lax.scan(step, jnp.zeros(6), x)[1],
        "fibonacci": lax.fori_loop(0, 10, lambda _, s: (s[0] + s[1], s[0]), (x, 0 * x))[0],
        "cond": lax.cond(x[0, 0] > 0.5, jnp.sin, jnp.cos, x),
        "switch": lax.switch((x[0, 0] * 3).astype(int), [jnp.exp, jnp.tan, jnp.arcsin], x),
    }


def special_functions(x):
    unary = "erfc erfinv gammaln digamma expit logit ndtr i0"
    return {name: getattr(special, name)(x) for name in unary.split()} | {
        "logsumexp": special.logsumexp(x, 1),
        "xlogy": special.xlogy(x, x),
        "gammainc": special.gammainc(2 * x, x),
    }


CASES = {
    indexing: (X, ROWS),
    ordering: (SPECIAL,),
    reductions: (X,),
    shapes: (X,),
    layers: (IMAGES,),
    control_flow: (X,),
}


@pytest.mark.parametrize(
    ("function", "dynamic"), [(indexing, False), *((each, True) for each in CASES)]
)
def test_agrees_with_jax(function, dynamic):
    assert_gives_jax_results(function, *CASES[function], dynamic=dynamic)


def test_special_functions():
    assert_gives_jax_results(special_functions, X)


def test_random_numbers_are_jaxs():
    assert_gives_jax_results(lambda s: {"y": jax.random.normal(jax.random.key(s[0]), [5])}, ROWS)


def test_image_of_any_size():
    def function(x):
        layout = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, weights(3, 3, 4, 2), (2, 2), "SAME", None, None, layout)

    converted = jax2tf.convert(function, polymorphic_shapes=["n, h, w, 4"])
    source = tf.function(converted, [tf.TensorSpec([None, None, None, 4])], autograph=False)
    (y,) = run(converter.convert(source), [IMAGES])
    np.testing.assert_allclose(y, function(IMAGES), 2e-5, 1e-5)


def test_dense_layer_is_one_op():
    source = from_jax(lambda x: jax.nn.relu(x @ weights(6, 3) + weights(3)), X, dynamic=True)
    assert ops_in(converter.convert(source)) == {"FULLY_CONNECTED": 1}


def test_saved_model_with_gradients_for_several_platforms(tmp_path):
    module = tf.Module()
    module.gain = tf.Variable(2.0)
    function = jax2tf.convert(
        lambda a, x: jnp.log1p(a * x), native_serialization_platforms=["tpu", "cpu"]
    )
    serve = tf.function(lambda x: function(module.gain, x), [tf.TensorSpec([1])], autograph=False)
    tf.saved_model.save(module, tmp_path, serve)
    assert run(converter.convert(tmp_path), [np.float32([1e-8])]) == [np.float32(2e-8)]


def test_what_is_not_supported_is_named_with_its_line():
    def factor(x):
        return jax.scipy.linalg.schur(x)

    line = factor.__code__.co_firstlineno + 1
    with pytest.raises(converter.ConversionError, match=rf"gees\w* at .*test_jax.py:{line} is not"):
        converter.convert(from_jax(factor, X[:, :4]))


def test_missing_jax_is_named(monkeypatch):
    source = from_jax(jnp.sin, X).get_concrete_function()
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if name == "jax" else find(name)
    )
    with pytest.raises(converter.ConversionError, match="pip install jax"):
        converter.convert(source)


def test_keras_on_the_jax_backend(tmp_path):
    script = """
        import keras, numpy as np, tflite_ops
        from keras import layers
        from tflite_ops import converter, model_file

        def runner(source):
            content = converter.convert(source, check=False)
            ops = {each.name for each in model_file.load(content).operators()}
            return tflite_ops.Interpreter(model_content=content).get_signature_runner(), ops

        x = keras.Input([None], dtype="int32", name="x")
        y = layers.Conv1D(4, 3, padding="same", activation="softplus")(layers.Embedding(9, 4)(x))
        y = layers.Dropout(0.5)(layers.BatchNormalization()(y))
        y = layers.SimpleRNN(3)(y)
        model = keras.Model(x, {"y": keras.ops.log1p(y * 1e-8)})
        model.export("exported", verbose=False)
        for source in (model, "exported"):
            run, ops = runner(source)
            assert "Log1p" in ops and "VAR_HANDLE" not in ops, ops
            for words in (np.int32([[1, 2, 8]]), np.int32([[1, 0], [5, 3]])):
                np.testing.assert_allclose(run(x=words)["y"], model(words)["y"], 1e-4, 1e-15)

        x = keras.Input(batch_shape=[1, 2, 3], name="x")
        stateful = keras.Model(x, layers.SimpleRNN(2, stateful=True)(x))
        run, _ = runner(stateful)
        steps = np.ones([1, 2, 3], "float32")
        for _ in range(2):
            np.testing.assert_allclose(run(x=steps)["output_0"], stateful(steps), 1e-5, 1e-6)
    """
    done = python("-c", textwrap.dedent(script), cwd=tmp_path, KERAS_BACKEND="jax")
    assert done.returncode == 0, done.stderr[-3000:]
