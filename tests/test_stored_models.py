"""Files that earlier releases wrote still run. Never regenerate one to make this pass."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import Runner, run

from tflite_ops import model_file

MODELS = sorted((Path(__file__).parent / "data/stored").glob("*.tflite"))
CHECKPOINTS = Path(__file__).parent / "data/stored/checkpoints"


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


@pytest.mark.parametrize("form", ["", "_v2"])
@pytest.mark.parametrize("name", ["converted", "stock_flex"])
def test_stored_checkpoint_is_restored_and_saved_again(name, form, runtime, tmp_path):
    old = Path(shutil.copy(CHECKPOINTS / "version_1.safetensors", tmp_path))
    options = {"checkpoint_folder": tmp_path}
    with Runner(CHECKPOINTS / f"{name}.tflite", runtime, delegate_options=options) as runner:
        restored = runner({"path": old.name}, f"restore{form}")
        runner({"path": "new"}, f"save{form}")
    with np.load(CHECKPOINTS / "values.npz") as values:
        np.testing.assert_equal(restored, dict(values))
    assert (tmp_path / "new").read_bytes() == old.read_bytes()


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
        *((f"CompiledRegex{name}", "string") for name in ("Match", "Replace")),
        ("Tanh", "complex64"),
        ("LookupTableImportV2", "resource"),
        ("TensorListSetItem", "int64"),
        ("FlexTensorListSetItem", "variant"),
        *((f"{prefix}SegmentMean", "float64") for prefix in ("", "Flex")),
        *((f"{prefix}TopKV2", "float64") for prefix in ("", "Flex")),
        *((f"{prefix}ResourceStridedSliceAssign", "resource") for prefix in ("", "Flex")),
    }
