import pytest
from support.models import one_op


@pytest.fixture(scope="session")
def erf_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "erf.tflite"
    path.write_bytes(one_op("Erf"))
    return path


@pytest.fixture(scope="session")
def log_mel_model(tmp_path_factory):
    from tflite_ops import converter
    from tflite_ops.models import log_mel

    path = tmp_path_factory.mktemp("model") / "log_mel.tflite"
    path.write_bytes(converter.convert(log_mel.build(), check=False))
    return path
