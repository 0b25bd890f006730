"""A configured tf.lite.TFLiteConverter gets what it asks for, with our ops in the model."""

import numpy as np
import pytest
import tensorflow as tf
from converting import X, ops_in, traced
from support import RUNTIMES, run
from support.conversions import stock_converter

from tflite_ops import converter, model_file
from tflite_ops.converter import ConversionError

OPS = tf.lite.OpsSet
INT16 = OPS.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
# The stock quantizer leaves weights of under 1,024 elements alone.
WEIGHTS = np.random.default_rng(0).uniform(-0.5, 0.5, (3, 400)).astype(np.float32)
NETWORK = traced(lambda x: {"y": tf.math.erf(x @ WEIGHTS)})


def calibration():
    yield [np.concatenate([X, -X])]


def configured(function=NETWORK, *, ops=None, types=(), **settings):
    stock = stock_converter(function)
    stock.optimizations = [tf.lite.Optimize.DEFAULT]
    stock.target_spec.supported_ops = ops or [OPS.TFLITE_BUILTINS]
    stock.target_spec.supported_types = list(types)
    vars(stock).update(settings)
    return stock


@pytest.mark.parametrize(
    ("mode", "settings"),
    [
        ("dynamic", {}),
        ("float16", {"types": [tf.float16]}),
        ("int8", {"representative_dataset": calibration}),
        (
            "int16x8",
            {"representative_dataset": tf.lite.RepresentativeDataset(calibration), "ops": [INT16]},
        ),
    ],
)
def test_quantization_settings_mean_our_modes(mode, settings):
    options = {"calibration": calibration} if mode.startswith("int") else {}
    content = converter.convert(configured(**settings))
    ours = converter.convert(NETWORK, quantize=mode, **options)
    assert np.array_equal(run(content, {"x": X})["y"], run(ours, {"x": X})["y"])
    assert any(
        each.dtype in ("int8", "float16") for each in model_file.load(content).subgraphs[0].tensors
    )


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_integer_inputs_and_outputs(dtype):
    stock = configured(
        ops=[INT16 if dtype == "int16" else OPS.TFLITE_BUILTINS_INT8],
        representative_dataset=calibration,
        inference_input_type=tf.as_dtype(dtype),
        inference_output_type=tf.as_dtype(dtype),
    )
    content = converter.convert(stock)
    signature = model_file.load(content).signatures["serving_default"]
    x, y = signature.inputs["x"].quantization, signature.outputs["y"].quantization
    limits = np.iinfo(dtype)
    stored = np.clip(np.round(X / x.scale + x.zero_point), limits.min, limits.max).astype(dtype)
    for runtime in RUNTIMES:
        got = run(content, {"x": stored}, runtime)["y"]
        assert got.dtype == dtype
        # A few steps of 1/128, from the weights, the input and the output.
        np.testing.assert_allclose(
            (got - np.float32(y.zero_point)) * y.scale, NETWORK(X)["y"], atol=0.03
        )


def test_integer_input_without_quantization_is_refused():
    with pytest.raises(ConversionError, match="cannot be int8"):
        converter.convert(configured(inference_input_type=tf.int8))


def test_trained_ranges_are_applied():
    def fake(x, limit, **keywords):
        return tf.quantization.fake_quant_with_min_max_args(x, -limit, limit, **keywords)

    def function(x):
        product = fake(x, 1) @ fake(tf.constant(WEIGHTS), 0.5, narrow_range=True)
        return {"y": fake(tf.math.erf(fake(product, 1)), 1)}

    content = converter.convert(configured(traced(function)))
    assert ops_in(content) == {"QUANTIZE": 1, "FULLY_CONNECTED": 1, "Erf": 1, "DEQUANTIZE": 1}
    # Two steps of 1/128.
    np.testing.assert_allclose(run(content, {"x": X})["y"], function(X)["y"], atol=0.016)
