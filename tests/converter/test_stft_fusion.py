"""Which STFTs become one op, and that near misses keep their own meaning."""

from functools import cache

import keras
import numpy as np
import pytest
import tensorflow as tf
from converting import ops_behind, ops_in
from support import RUNTIMES, Runner, run
from support.conversions import select_tf_ops, stock_converter

from tflite_ops import converter
from tflite_ops.models import log_mel

signal = tf.signal
BANK = signal.linear_to_mel_weight_matrix(9, 31).numpy()
RANDOM = np.random.default_rng(0)
DENSE, WINDOW, BIAS = (np.float32(RANDOM.normal(size=each)) for each in [(31, 20), 60, 9])
MEL = keras.layers.MelSpectrogram(60, 14, 48, num_mel_bins=8, power_to_db=False)


def stft(x, **options):
    return signal.stft(x, 60, 25, 60, **options)


def gathered(x, *, start=0, spare=1, stride=1):
    starts = tf.range(start, tf.shape(x)[-1] - 60 * stride + spare, 25)
    frames = tf.gather(x, starts[:, None] + tf.range(60) * stride, axis=x.shape.rank - 1)
    return abs(signal.rfft(frames * WINDOW, [60]))


def of_parts(combine):
    return lambda x: combine(tf.math.real(z := stft(x)), tf.math.imag(z))


def inverse(x, frame=60, step=25, **options):
    spectra = signal.frame(tf.complex(x, -x[..., ::-1]), 31, 20)
    return signal.inverse_stft(spectra, frame, step, 60, **options)


def with_phase(x):
    z = stft(x)
    return abs(z) + tf.math.imag(z)


# Each function, and what its fused op gives.
CASES = {
    "complex": (stft, "complex"),
    "magnitude": (lambda x: abs(stft(x)), "magnitude"),
    "power": (lambda x: tf.square(abs(stft(x, window_fn=None))), "power"),
    "parts": (of_parts(lambda re, im: re**2 + im * im), "power"),
    "root": (of_parts(lambda re, im: tf.sqrt(im**2 + re**2)), "magnitude"),
    "padded end": (lambda x: abs(stft(x, pad_end=True)), "magnitude"),
    "padded frames": (lambda x: abs(signal.stft(x, 21, 30, 45)), "magnitude"),
    "cropped frames": (lambda x: abs(signal.stft(x, 50, 7, 17)), "magnitude"),
    "some frames": (lambda x: abs(stft(x)[..., 1:-1:2, :]) ** 2, "power"),
    "mel": (lambda x: abs(stft(x)) @ BANK + BIAS, "bands"),
    "tensordot": (lambda x: tf.tensordot(abs(stft(x)) ** 2, BANK, 1), "bands"),
    "keras stft": (lambda x: keras.ops.stft(x, 48, 14, 60)[1], "complex"),
    "keras mel": (MEL, "bands"),
    "by hand": (gathered, "magnitude"),
    "by hand, a frame short": (lambda x: gathered(x, spare=0), "magnitude"),
    "inverse": (inverse, "sound"),
    "inverse, cropped": (lambda x: inverse(x, 40, 10), "sound"),
    "inverse, padded": (lambda x: inverse(x, 70, 9, window_fn=None), "sound"),
    "keras inverse": (
        lambda x: keras.ops.istft(keras.ops.rfft(signal.frame(x, 60, 9)), 48, 15, 60),
        "sound",
    ),
    # These must not be taken for more than they are.
    "dense matrix": (lambda x: abs(stft(x)) @ DENSE, "magnitude"),
    "activation": (lambda x: tf.nn.relu(abs(stft(x)) @ BANK + 20 * BIAS), "magnitude"),
    "some bins": (lambda x: abs(stft(x)[..., 1:]), "complex"),
    "one part twice": (of_parts(lambda re, _: re**2 + re * re), "complex"),
    "difference": (of_parts(lambda re, im: re**2 - im**2), "complex"),
    "two readers": (with_phase, "complex"),
    "late start": (lambda x: gathered(x, start=3), None),
    "every other sample": (lambda x: gathered(x, stride=2), None),
    "padded with ones": (
        lambda x: signal.rfft(
            tf.pad(signal.frame(x, 20, 9), [[0, 0], [0, 0], [0, 4]], constant_values=1)
        ),
        None,
    ),
    "frames reversed": (
        lambda x: signal.overlap_and_add(signal.irfft(stft(x))[..., ::-1], 25),
        "complex",
    ),
}
SHAPES = {
    "fixed": ([2, 210], [(2, 210)]),
    "dynamic": ([None, None], [(2, 210), (1, 160), (3, 161), (1, 184)]),
}


def source_of(functions, shape, dtype="float32"):
    """Each function has its own input, so that they share nothing."""
    names = [f"x{i}" for i in range(len(functions))]

    def together(*inputs):
        return {name: f(x) for name, f, x in zip(names, functions, inputs, strict=True)}

    specs = [tf.TensorSpec(shape, dtype, name) for name in names]
    return tf.function(together, specs, autograph=False)


def assert_agrees(content, source, shapes, dtype="float32", tolerance=1e-5, **options):
    feeds = [
        {each.name: RANDOM.normal(size=shape).astype(dtype) for each in source.input_signature}
        for shape in shapes
    ]
    wanted = [source(*inputs.values()) for inputs in feeds]
    for runtime in RUNTIMES:
        with Runner(content, runtime, **options) as runner:
            for inputs, expected in zip(feeds, wanted, strict=True):
                for name, got in runner(inputs).items():
                    y = expected[name].numpy()
                    bound = tolerance * abs(y).max(initial=0)
                    np.testing.assert_allclose(got, y, 0, bound, err_msg=name, strict=True)


@cache
def converted(shapes):
    source = source_of([function for function, _ in CASES.values()], SHAPES[shapes][0])
    return source, converter.convert(source, check=False)


def fused_as(operators):
    for each in reversed(operators):
        if each.name == "InverseStft":
            return "sound"
        if each.name == "Stft":
            return "bands" if each.inputs[2:] else each.attributes["spectrum"]
    return None


@pytest.mark.parametrize("shapes", SHAPES)
def test_what_is_fused(shapes):
    behind = ops_behind(converted(shapes)[1])
    found = {name: fused_as(behind[f"x{i}"]) for i, name in enumerate(CASES)}
    assert found == {name: expected for name, (_, expected) in CASES.items()}


@pytest.mark.parametrize("shapes", SHAPES)
def test_results_are_tensorflows(shapes):
    source, content = converted(shapes)
    assert_agrees(content, source, SHAPES[shapes][1])


def test_a_sound_shorter_than_a_frame_and_an_empty_batch():
    names = ("complex", "padded end", "some frames", "tensordot", "inverse")
    source = source_of([CASES[name][0] for name in names], [None, None])
    assert_agrees(
        converter.convert(source), source, [(2, 59), (1, 60), (0, 100), (1, 30), (1, 200)]
    )


def test_double_precision():
    source = source_of(
        [lambda x: abs(signal.stft(x, 50, 25, 64)), inverse], [None, None], "float64"
    )
    content = converter.convert(source)
    assert (ops_in(content)["Stft"], ops_in(content)["InverseStft"]) == (1, 1)
    assert_agrees(content, source, [(2, 200)], "float64", 1e-13)


def test_a_model_that_needs_no_library_is_fused_only_on_request():
    source = source_of([lambda x: abs(signal.stft(x, 60, 25))], [None, None])
    assert_agrees(converter.convert(source), source, [(2, 200)], stock=True)
    fused = converter.convert(source, fuse_stft=True)
    assert ops_in(fused) == {"Stft": 1}
    assert_agrees(fused, source, [(2, 200)])
    with pytest.raises(converter.ConversionError, match="builtins_only rules out"):
        converter.convert(source, fuse_stft=True, builtins_only=True)


@pytest.mark.parametrize("stock", [select_tf_ops, lambda source: stock_converter(source).convert()])
def test_an_existing_file_is_fused(stock):
    source = source_of([CASES["mel"][0], inverse], [None, None])
    content = converter.convert(stock(source))
    assert (ops_in(content)["Stft"], ops_in(content)["InverseStft"]) == (1, 1)
    assert_agrees(content, source, [(2, 200)])


def test_a_fused_file_can_be_freed_of_the_library():
    source = source_of([CASES["mel"][0], inverse], [None, None])
    content = converter.convert(converter.convert(source, check=False), builtins_only=True)
    assert_agrees(content, source, [(2, 200), (1, 161)], stock=True)


def whispers_features(sound):
    """In float64."""
    centred = np.pad(np.float64(sound), [(0, 0), (200, 200)], "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(centred, 400, 1)[:, ::160][:, :-1]
    power = abs(np.fft.rfft(frames * np.hanning(401)[:-1])) ** 2
    levels = np.log10(np.maximum(power @ log_mel.mel_bank(), 1e-10))
    return (np.maximum(levels, levels.max((1, 2), keepdims=True) - 8) / 4 + 1).swapaxes(1, 2)


@pytest.mark.parametrize("builtins_only", [False, True])
def test_whispers_front_end(builtins_only):
    content = converter.convert(log_mel.build(), builtins_only=builtins_only)
    assert len(content) < 120_000
    assert ("Stft" in ops_in(content)) != builtins_only
    for runtime in RUNTIMES:
        with Runner(content, runtime, stock=builtins_only) as runner:
            for count, seconds in ((1, 1), (3, 0.33)):
                inputs = log_mel.example_inputs(count, seconds=seconds)
                expected = whispers_features(inputs["sound"])
                np.testing.assert_allclose(runner(inputs)["features"], expected, 0, 1e-4)


@pytest.mark.parametrize(
    ("mode", "bound"), [("dynamic", 0.02), ("float16", 0.002), ("int8", 0.1), ("int16x8", 0.1)]
)
def test_quantizing_a_model_with_a_fused_front_end(mode, bound):
    weights = np.float32(np.random.default_rng(1).normal(size=(log_mel.BANDS, 32)))

    def model(x):
        return tf.matmul(log_mel.features(x), weights, transpose_a=True)

    source = source_of([model], [None, 1600])
    seen, unseen = (log_mel.example_inputs(16, seed, 0.1)["sound"] for seed in (1, 2))
    calibration = [{"x0": seen}] if "int" in mode else None
    content = converter.convert(source, quantize=mode, calibration=calibration, check=False)
    (operators,) = ops_behind(content).values()
    assert fused_as(operators) == "bands"
    constants = [x for each in operators for x in each.inputs if x.is_constant]
    assert {x.dtype for x in constants if np.prod(x.shape) == weights.size} <= {"int8", "float16"}
    expected = model(unseen).numpy()
    for runtime in RUNTIMES:
        error = run(content, {"x0": unseen}, runtime)["x0"] - expected
        assert np.linalg.norm(error) < bound * np.linalg.norm(expected)
