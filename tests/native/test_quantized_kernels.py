"""Every stored value, against dequantize, the exact function and quantize."""

import numpy as np
import pytest
from native.graphs import model, vector
from scipy import special
from support import run

from tflite_ops.model_file import Quantization

# Each with the range of its input, the range of its output and the domain.
CASES = {
    "Erf": (special.erf, (-3, 2), (-1, 1), None),
    "Sinh": (np.sinh, (-4, 4), (-9, 20), None),
    "Softplus": (lambda x: np.logaddexp(x, 0), (-6, 6), (0, 6), None),
    "Acos": (np.arccos, (-1.05, 1.02), (0, np.pi), (-1, 1)),
    "Erfinv": (special.erfinv, (-1.01, 1.01), (-3, 3), (-1, 1)),
    "Log": (np.log, (-0.1, 5), (-5, 2), (0, np.inf)),
    "Reciprocal": (np.reciprocal, (-1, 1), (-20, 20), None),
}


def quantization(dtype, low, high):
    info = np.iinfo(dtype)
    if dtype == "int16":
        return Quantization((float(np.float32(max(-low, high) / info.max)),), (0,))
    scale = float(np.float32((high - low) / 255))
    return Quantization((scale,), (info.min - round(low / scale),))


def dequantize(stored, how):
    return np.float64(np.float32(np.int32(stored) - how.zero_point[0]) * np.float32(how.scale[0]))


def steps(real, how, dtype):
    info = np.iinfo(dtype)
    return np.clip(real / how.scale[0] + how.zero_point[0], info.min, info.max)


def every_value(dtype):
    info = np.iinfo(dtype)
    values = np.arange(info.min, info.max + 1).astype(dtype)
    return np.random.default_rng(0).permutation(np.concatenate([values, values[:37]]))


def check_unary_ops(runtime, isa, dtype):
    sources = [quantization(dtype, *case[1]) for case in CASES.values()]
    targets = [quantization(dtype, *case[2]) for case in CASES.values()]
    inputs = [vector(name, dtype, quantization=q) for name, q in zip(CASES, sources, strict=True)]
    content = model(
        inputs,
        lambda add, *xs: [add(x.name, x, quantization=q) for x, q in zip(xs, targets, strict=True)],
    )
    stored = every_value(dtype)
    outputs = run(content, [stored] * len(CASES), runtime, isa=isa)
    for name, source, target, actual in zip(CASES, sources, targets, outputs, strict=True):
        function, _, _, domain = CASES[name]
        with np.errstate(divide="ignore"):
            real = function(np.clip(dequantize(stored, source), *(domain or (-np.inf, np.inf))))
        # Half a step of rounding, and float32's own error on up to 32,767 steps.
        assert np.abs(actual - steps(real, target, dtype)).max() < 0.52, name


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_unary_ops_round_to_the_nearest_step_on_each_isa(isa, dtype):
    check_unary_ops("litert", isa, dtype)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_unary_ops_on_each_runtime(runtime, dtype):
    check_unary_ops(runtime, None, dtype)


def test_two_inputs_where_nan_gives_the_zero_point(isa):
    source, target = quantization("int8", -2, 2), quantization("uint8", -1, 7)
    inputs = [vector("a", "int8", quantization=source), vector("b")]
    content = model(inputs, lambda add, a, b: add("Pow", a, b, dtype="uint8", quantization=target))
    stored = every_value("int8")
    (actual,) = run(content, [stored, np.float32([2.5])], isa=isa)
    real = np.maximum(dequantize(stored, source), 0) ** 2.5
    assert np.abs(actual - steps(real, target, "uint8")).max() < 0.501
