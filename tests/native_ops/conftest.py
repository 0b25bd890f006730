import numpy as np
import pytest
import tensorflow as tf
from support import Runner


@pytest.fixture
def assert_agrees():
    """Runs one interpreter on each of `calls`, and compares it with the TensorFlow function."""

    def check(model, function, calls, runtime, *, tolerance=0, **arguments):
        with Runner(model, runtime, **arguments) as runner:
            for inputs in calls:
                got = runner(inputs)
                expected = tf.nest.map_structure(np.asarray, function(**inputs))
                assert got.keys() == expected.keys()
                for name, want in expected.items():
                    assert (got[name].dtype, got[name].shape) == (want.dtype, want.shape), name
                    if want.dtype.kind in "fc":
                        margin = tolerance * np.abs(want).max(initial=0)
                        np.testing.assert_allclose(got[name], want, 0, margin, err_msg=name)
                    else:
                        np.testing.assert_array_equal(got[name], want, name)

    return check
