"""Random numbers in converted models: TensorFlow's own from a seed, and fresh ones without."""

import keras
import numpy as np
import pytest
import scipy.stats
import tensorflow as tf
from converting import assert_close, ops_in, traced
from support import RUNTIMES, Runner

from tflite_ops import model_file
from tflite_ops.converter import ConversionError, convert
from tflite_ops.inspection import inspect

X = np.linspace(0.1, 3, 12, dtype=np.float32).reshape(4, 3)
SPECS = [tf.TensorSpec([None, 3], name="x"), tf.TensorSpec([2], tf.int32, "seed")]

pytestmark = pytest.mark.filterwarnings("error::tflite_ops.converter.CheckWarning")


def assert_same_calls(content, function, calls, exact=()):
    """Each runtime starts from the state in the file, and TensorFlow from where it is."""
    expected = [function(**each) for each in calls]
    for runtime in RUNTIMES:
        with Runner(content, runtime) as run:
            for call, wanted in zip(calls, expected, strict=True):
                got = run(call)
                assert_close(got, wanted)
                for name in exact:
                    np.testing.assert_array_equal(got[name], wanted[name], name)


def test_stateless_functions_give_tensorflows_numbers():
    def function(x, seed):
        shape, r = tf.shape(x), tf.random
        return {
            "uniform": r.stateless_uniform(shape, seed),
            "philox": r.stateless_uniform(shape, seed, alg="philox"),
            "half": r.stateless_uniform(shape, seed, dtype=tf.float16),
            "brain": tf.cast(r.stateless_uniform(shape, seed, dtype=tf.bfloat16), tf.float32),
            "integers": r.stateless_uniform(shape, r.split(seed)[1], -5, 50, tf.int32),
            "fixed": x + r.stateless_normal(shape, [1, 2]),
            "normal": 1 / r.stateless_normal(shape, r.fold_in(seed, 3)),
            "truncated": r.stateless_truncated_normal(shape, seed),
            "gamma": r.stateless_gamma(shape, seed, x),
            "poisson": r.stateless_poisson(shape, seed, x * 9),
            "binomial": r.stateless_binomial(shape, seed, 40.0, x / 3),
            "classes": r.stateless_categorical(x, 5, seed),
            "shuffled": r.experimental.stateless_shuffle(x, seed),
            "dropped": tf.nn.experimental.stateless_dropout(x, 0.5, seed),
        }

    content = convert(tf.function(function, SPECS))
    calls = [{"x": X[:n], "seed": np.int32([n, -7])} for n in (4, 2)]
    assert_same_calls(content, function, calls, exact=["uniform", "philox", "half", "brain"])


def test_a_generator_and_keras_seeds_go_on_from_call_to_call():
    generator, seeds = tf.random.Generator.from_seed(5), keras.random.SeedGenerator(6)

    def function(x):
        shape, r = tf.shape(x), keras.random
        drawn = [
            generator.normal(shape),
            generator.uniform(shape, 0, 9, tf.int32),
            generator.truncated_normal([2]),
            generator.binomial(shape, 30.0, x / 3),
            generator.make_seeds(1),
            r.normal(shape, seed=seeds),
            r.uniform(shape, seed=seeds),
            r.randint(shape, 0, 9, seed=seeds),
            r.truncated_normal(shape, seed=seeds),
            r.categorical(x, 2, seed=seeds),
            r.dropout(x, 0.5, seed=seeds),
            r.shuffle(x, seed=seeds),
            r.gamma(shape, 2.0, seed=seeds),
            r.beta(shape, 2.0, 0.5, seed=seeds),
            r.binomial(shape, 9.0, 0.4, seed=seeds),
        ]
        return {f"y{k}": each for k, each in enumerate(drawn)}

    assert_same_calls(convert(traced(function)), function, [{"x": X[:n]} for n in (4, 4, 2)])


def test_a_generator_in_a_loop_carries_into_its_high_word():
    """Its variable stays a builtin one, and its counter passes both 2^63 and 2^64."""
    generators = [
        tf.random.Generator.from_state([low - 2000, 7, 9], "philox") for low in (2**63, 0)
    ]

    def function(x):
        def step(total):
            return [total + generators[0].normal([3]) * generators[1].uniform([3])]

        total = tf.while_loop(lambda _: True, step, [x[0]], maximum_iterations=tf.shape(x)[0])
        return {"total": total[0], "state": generators[1].state + 0}

    content = convert(traced(function))
    assert "ASSIGN_VARIABLE" in ops_in(content)
    assert_same_calls(content, function, [{"x": X[:n]} for n in (2, 4)])


def test_a_generator_that_only_draws_binomial_numbers():
    owner = tf.Module()
    owner.generator = tf.random.Generator.from_seed(1)
    function = traced(lambda x: {"y": owner.generator.binomial(tf.shape(x), 50.0, x / 3)})
    source = tf.lite.TFLiteConverter.from_concrete_functions(
        [function.get_concrete_function()], owner
    )
    assert_same_calls(convert(source), function, [{"x": X}] * 2)


def test_integers_are_cast_to_and_from_uint64():
    def function(x):
        wide = tf.cast(x, tf.uint64)
        return {"wide": wide, "back": tf.cast(tf.bitwise.right_shift(wide, 20), tf.int32)}

    x = np.int32([[-1, 0, 2**31 - 1]])
    assert_same_calls(convert(traced(function, dtype="int32")), function, [{"x": x}], ["wide"])


def test_a_small_tensor_from_a_constant_seed_is_a_constant():
    function = traced(lambda x: {"y": x + keras.random.normal([3], seed=1)})
    assert ops_in(convert(function, builtins_only=True)) == {"ADD": 1}


def test_a_keras_vae_runs_whole():
    class Sampling(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.seeds = keras.random.SeedGenerator(1337)

        def call(self, mean, log_variance):
            noise = keras.random.normal(keras.ops.shape(mean), seed=self.seeds)
            return mean + keras.ops.exp(0.5 * log_variance) * noise

    layers = keras.layers
    image = keras.Input((28, 28, 1), name="image")
    x = layers.Flatten()(layers.Conv2D(8, 3, 2, "same", activation="relu")(image))
    z = Sampling()(layers.Dense(2)(x), layers.Dense(2)(x))
    x = layers.Reshape((14, 14, 4))(layers.Dense(14 * 14 * 4, "relu")(z))
    decoded = layers.Conv2DTranspose(1, 3, 2, "same", activation="sigmoid")(x)
    model = keras.Model(image, {"z": z, "decoded": decoded})
    images = np.random.default_rng(0).random((3, 28, 28, 1), np.float32)
    calls = [{"image": images[:n]} for n in (3, 3, 1)]
    assert_same_calls(convert(model), lambda image: model(image), calls)


def stateful(x):
    size, r = tf.shape(x)[:1], tf.random
    return {
        "uniform": r.uniform(size),
        "normal": r.normal(size),
        "truncated": r.truncated_normal(size),
        "gamma": r.gamma(size, 0.6),
        "poisson": r.poisson(size, 12.0),
        "integers": r.uniform(size, 0, 7, tf.int32),
        "classes": r.categorical(tf.zeros([1, 7]), size[0])[0],
        "shuffled": r.shuffle(tf.range(size[0])),
    }


def test_without_a_seed_each_call_and_interpreter_has_its_own_numbers():
    tf.random.set_seed(None)
    content, x = convert(traced(stateful, [None])), {"x": np.zeros(20_000, np.float32)}
    draws = []
    for runtime in (*RUNTIMES, RUNTIMES[0]):
        with Runner(content, runtime) as run:
            draws += [run(x), run(x)]
    for name in draws[0]:
        assert len({each[name].tobytes() for each in draws}) == len(draws), name

    stats = scipy.stats
    laws = {
        "uniform": stats.uniform(),
        "normal": stats.norm(),
        "truncated": stats.truncnorm(-2, 2),
        "gamma": stats.gamma(0.6),
        "poisson": stats.poisson(12),
        "integers": stats.randint(0, 7),
        "classes": stats.randint(0, 7),
    }
    for name, law in laws.items():
        values = np.sort(np.concatenate([each[name] for each in draws]))
        gap = np.searchsorted(values, values, "right") / len(values) - law.cdf(values)
        # By chance, once in 10^10 runs (Dvoretzky, Kiefer and Wolfowitz).
        assert np.abs(gap).max() < np.sqrt(12 / len(values)), name
    assert sorted(draws[0]["shuffled"]) == list(range(20_000))


def test_with_a_seed_the_calls_are_tensorflows():
    def function(x):
        labels = tf.zeros([tf.shape(x)[0], 1], tf.int64)
        learned = tf.nn.learned_unigram_candidate_sampler(labels, 1, 3, True, 6)
        weights = np.linspace(-1, 1, 18, dtype=np.float32).reshape(6, 3)
        return stateful(x) | {
            "learned": learned.sampled_expected_count,
            "loss": tf.nn.sampled_softmax_loss(weights, weights[:, 0], labels, x, 3, 6),
            "crop": tf.image.sample_distorted_bounding_box([90, 70, 3], [[[0, 0, 1, 1]]], 4).size,
        }

    tf.random.set_seed(3)
    try:
        seeded = traced(function)
        content = convert(seeded)
    finally:
        tf.random.set_seed(None)
    assert_same_calls(content, seeded, [{"x": X[:n]} for n in (4, 4, 2, 3)])


def test_an_unseeded_model_needs_no_library():
    def function(x):
        noise = tf.random.uniform(tf.shape(x)) + tf.random.normal(tf.shape(x))
        return {"y": tf.random.categorical(x + noise, 2)}

    tf.random.set_seed(None)
    content = convert(traced(function))
    assert inspect(model_file.load(content)).library_ops == []


def test_the_check_finds_other_stateless_numbers(monkeypatch):
    from tflite_ops.converter.passes import seeds

    def swap(model, **_):
        for each in model.operators():
            each.name = each.name.replace("StatelessTruncatedNormal", "StatelessRandomNormal")

    monkeypatch.setattr(seeds, "repair_restarting_seeds", swap)
    function = tf.function(
        lambda x, seed: {"y": tf.random.stateless_truncated_normal(tf.shape(x), seed)}, SPECS
    )
    with pytest.raises(ConversionError, match="'y'"):
        convert(function)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_the_check_depends_on_neither_threads_nor_xla(jit_compile):
    def function(x, seed):
        return {
            "classes": tf.random.stateless_categorical(tf.tile(x, [8, 500]), 3, seed),
            "bounded": tf.random.stateless_parameterized_truncated_normal([5000], seed),
        }

    assert "StatelessMultinomial" in ops_in(
        convert(tf.function(function, SPECS, jit_compile=jit_compile))
    )


def test_threefry_is_refused():
    function = tf.function(
        lambda x, seed: x + tf.random.stateless_normal(tf.shape(x), seed, alg="threefry"), SPECS
    )
    with pytest.raises(ConversionError, match=r'StatelessRandomNormalV2 .*alg="philox"'):
        convert(function)
