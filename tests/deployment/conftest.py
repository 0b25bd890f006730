import importlib

import pytest
from support.models import one_op


@pytest.fixture(scope="session")
def erf_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "erf.tflite"
    path.write_bytes(one_op("Erf"))
    return path


def converted_example(name, tmp_path_factory):
    from tflite_ops import converter

    path = tmp_path_factory.mktemp("model") / f"{name}.tflite"
    source = importlib.import_module(f"tflite_ops.models.{name}").build()
    path.write_bytes(converter.convert(source, check=False))
    return path


@pytest.fixture(scope="session")
def log_mel_model(tmp_path_factory):
    return converted_example("log_mel", tmp_path_factory)


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    return converted_example("text_classifier", tmp_path_factory)
