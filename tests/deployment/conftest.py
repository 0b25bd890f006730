import pytest
from support.models import one_op


@pytest.fixture(scope="session")
def erf_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "erf.tflite"
    path.write_bytes(one_op("Erf"))
    return path
