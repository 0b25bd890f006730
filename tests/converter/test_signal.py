"""The transforms of tf.signal, keras.ops and JAX, through `convert` and its check."""

import warnings

import jax.numpy as jnp
import keras
import numpy as np
import pytest
import tensorflow as tf
from converting import ops_in, traced
from jax.experimental import jax2tf
from support import RUNTIMES, Runner, run
from support.conversions import stock_converter

from tflite_ops import converter

signal = tf.signal


def complex_of(x):
    return tf.complex(x, x * x)


def of_fixed_lengths(x):
    return {
        "rfft": signal.rfft(x, [9]),
        "one point": signal.rfft(x, [1]),
        "rfft2d": signal.rfft2d(x, [3, 14]),
        "irfft": signal.irfft(complex_of(x), [131]),
        "irfft3d": signal.irfft3d(complex_of(x), [2, 5, 7]),
        "idct": signal.idct(x, norm="ortho"),
        "dct": signal.dct(x, 1),
        "mdct": signal.inverse_mdct(signal.mdct(x, 12, pad_end=True)),
        "mfccs": signal.mfccs_from_log_mel_spectrograms(x),
        "inverse_stft": signal.inverse_stft(complex_of(x), 20, 7, 22),
        "keras fft": keras.ops.fft((x, x * x))[1],
    }


def of_any_length(x):
    return {
        "rfft": signal.rfft(x),
        "rfft2d": signal.rfft2d(x),
        "ifft3d": signal.ifft3d(complex_of(x)),
        "irfft": signal.irfft(complex_of(x)),
        "dct": signal.dct(x),
        "idct": signal.idct(x),
        "keras fft2": keras.ops.fft2((x, x * x))[0],
    }


def in_jax(x):
    return {
        "fft": jnp.fft.fft(x, 7, axis=1),
        "ifft2": jnp.fft.ifft2(x, axes=(0, 2)),
        "rfftn": jnp.fft.rfftn(x),
        "irfft": jnp.fft.irfft(x * (1 + 2j), 9),
        "hfft": jnp.fft.hfft(x),
        "four axes": jnp.fft.fftn(x.reshape(2, 3, 2, -1)),
    }


def convert(source, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("error", converter.CheckWarning)
        return converter.convert(source, **options)


def assert_agrees(content, function, shapes, dtype="float32", **options):
    inputs = [np.random.default_rng(0).normal(size=each).astype(dtype) for each in shapes]
    wanted = [function(tf.constant(x)) for x in inputs]
    for runtime in RUNTIMES:
        with Runner(content, runtime, **options) as runner:
            for x, expected in zip(inputs, wanted, strict=True):
                got = runner({"x": x})
                for name, y in expected.items():
                    bound = 20 * np.finfo(dtype).eps * np.abs(y).max()
                    np.testing.assert_allclose(got[name], y, 0, bound, err_msg=name)


@pytest.mark.parametrize(
    ("dtype", "builtins_only"), [("float32", False), ("float64", False), ("float32", True)]
)
def test_fixed_lengths_with_a_dynamic_batch(dtype, builtins_only):
    source = traced(of_fixed_lengths, [None, None, 12], dtype)
    content = convert(source, builtins_only=builtins_only)
    assert_agrees(content, of_fixed_lengths, [(2, 5, 12), (3, 2, 12)], dtype, stock=builtins_only)


def test_lengths_that_are_known_at_run_time():
    source = traced(of_any_length, [None] * 3)
    assert_agrees(convert(source), of_any_length, [(2, 4, 8), (3, 1, 67), (1, 6, 10)])
    with pytest.raises(converter.ConversionError, match=r"RFFT at .* fft_length is not a constant"):
        converter.convert(traced(lambda x: signal.rfft(x), [None]), builtins_only=True)


def test_the_ops_that_tensorflow_runs_only_on_a_gpu_are_checked():
    def transforms(library, x):
        z = x * (1 + 2j) if library is np.fft else tf.complex(x, 2 * x)
        names = {"fft": z, "ifft": z, "rfft": x, "irfft": z}
        suffix = "n" if library is np.fft else "nd"
        return {k: getattr(library, k + suffix)(v, [3, 6], [-2, -1]) for k, v in names.items()}

    content = convert(traced(lambda x: transforms(signal, x), [None, 3, 6]))
    assert_agrees(content, lambda x: transforms(np.fft, x.numpy()), [(2, 3, 6)])


def test_the_transform_of_real_numbers_cast_to_complex_has_every_bin():
    def of_float32(x):
        return {"y": signal.fft(tf.cast(x, tf.complex64))}

    def of_others(x):
        others = {"six": x[:, :6], "integers": tf.cast(4 * x, tf.int32)}
        return {name: signal.fft(tf.cast(each, tf.complex64)) for name, each in others.items()}

    assert_agrees(convert(traced(of_float32, [None, 8])), of_float32, [(3, 8)], stock=True)
    assert_agrees(convert(traced(of_others, [3, 8])), of_others, [(3, 8)])


def test_jax():
    source = traced(lambda x: jax2tf.convert(in_jax)(x), [2, 3, 10])
    assert_agrees(convert(source), lambda x: in_jax(x.numpy()), [(2, 3, 10)])


def test_a_stock_file_with_a_length_that_its_kernel_lacks():
    def spectra(x):
        return {str(n): signal.rfft(x, [n]) for n in (1, 6, 8)}

    content = convert(stock_converter(traced(spectra, [None, 8])).convert(), builtins_only=True)
    assert ops_in(content)["RFFT2D"] == 1
    assert_agrees(content, spectra, [(3, 8)], stock=True)


@pytest.mark.parametrize("n", [127, 4757, 10007, 44100])
def test_long_transforms_in_builtins_keep_the_file_small(n):
    def both_ways(x):
        return {"y": (y := signal.rfft(x)), "x": signal.irfft(y, [n])}

    content = converter.convert(traced(both_ways, [None, n]), builtins_only=True, check=False)
    assert len(content) < 400_000
    assert_agrees(
        content, lambda x: {"y": np.fft.rfft(np.float64(x)), "x": x}, [(2, n)], stock=True
    )


def test_builtins_take_a_sound_that_is_shorter_than_a_frame(runtime):
    source = traced(lambda x: {"y": abs(signal.stft(x, 400, 160, 400))}, [None, None])
    content = converter.convert(source, builtins_only=True, check=False)
    assert run(content, {"x": np.ones((5, 7), np.float32)}, runtime, stock=True)["y"].shape == (
        5,
        0,
        201,
    )


def test_quantizing_leaves_the_tables_of_a_transform_alone():
    def spectrum(x):
        return {"y": abs(signal.rfft(x))}

    options = {"quantize": "dynamic", "builtins_only": True, "check": False}
    content = converter.convert(traced(spectrum, [2, 60]), **options)
    assert_agrees(content, spectrum, [(2, 60)], stock=True)


def test_an_empty_axis_leaves_a_dynamic_batch_its_size():
    content = converter.convert(traced(lambda x: {"y": signal.rfft(x)}, [None, 0, 2]), check=False)
    assert run(content, {"x": np.zeros((3, 0, 2), np.float32)})["y"].shape == (3, 0, 2)
