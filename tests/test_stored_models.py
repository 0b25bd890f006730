"""Files that earlier releases wrote still run. Never regenerate one to make this pass."""

from pathlib import Path

import numpy as np
import pytest
from support import run

from tflite_ops import model_file

MODELS = sorted((Path(__file__).parent / "data/stored").glob("*.tflite"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_stored_model_gives_its_stored_outputs(path, runtime):
    with np.load(path.with_suffix(".npz")) as file:
        inputs, expected = (
            {key.removeprefix(kind): file[key] for key in file if key.startswith(kind)}
            for kind in ("input.", "output.")
        )
        tolerance = file["tolerance"]
    outputs = run(path, inputs, runtime)
    assert outputs.keys() == expected.keys()
    for name, value in expected.items():
        assert (outputs[name].dtype, outputs[name].shape) == (value.dtype, value.shape)
        np.testing.assert_allclose(outputs[name], value, rtol=0, atol=tolerance)


def test_every_form_of_the_contract_is_stored():
    forms = {
        (each.name, each.inputs[0].dtype)
        for path in MODELS
        for each in model_file.load(path).operators()
        if each.inputs
    }
    assert forms >= {
        *(("Erf", dtype) for dtype in ("float32", "float64", "int8", "int16")),
        ("FlexErf", "float64"),
        ("Scale", "float32"),
        ("Stft", "float32"),
        ("InverseStft", "complex64"),
        *((f"{prefix}IRFFT", "complex64") for prefix in ("", "Flex")),
        ("Tanh", "complex64"),
        ("TensorListSetItem", "int64"),
        ("FlexTensorListSetItem", "variant"),
        *((f"{prefix}SegmentMean", "float64") for prefix in ("", "Flex")),
        *((f"{prefix}TopKV2", "float64") for prefix in ("", "Flex")),
        *((f"{prefix}ResourceStridedSliceAssign", "resource") for prefix in ("", "Flex")),
    }
