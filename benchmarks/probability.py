"""TensorFlow Probability's Kalman filter and Gaussian process regression, converted and compared.

pip install tensorflow-probability
python -m benchmarks.probability
"""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from tflite_ops import converter
from tflite_ops.bench.timing import Contender, compare

from .native_ops import invoke, use_one_thread

# Of each output's largest value.
_TOLERANCES = {"float32": 1e-4, "float64": 1e-10}
_STEPS = 100


def kalman_filter(dtype: str) -> tuple[Any, dict[str, Any]]:
    """Tracks any number of points that move in a plane, from their noisy positions."""
    normal = tfp.distributions.MultivariateNormalDiag
    operator = tf.linalg.LinearOperatorFullMatrix

    def track(positions: Any) -> dict[str, Any]:
        model = tfp.distributions.LinearGaussianStateSpaceModel(
            _STEPS,
            operator((np.eye(4) + 0.1 * np.eye(4, k=2)).astype(dtype)),
            normal(scale_diag=np.full(4, 0.05, dtype)),
            operator(np.eye(2, 4, dtype=dtype)),
            normal(scale_diag=np.full(2, 0.3, dtype)),
            normal(scale_diag=np.ones(4, dtype)),
        )
        filtered = model.forward_filter(positions)
        means, covariances = model.posterior_marginals(positions)
        return {
            "log_likelihoods": filtered.log_likelihoods,
            "filtered_means": filtered.filtered_means,
            "smoothed_means": means,
            "smoothed_covariances": covariances,
        }

    random = np.random.default_rng(0)
    paths = 0.1 * random.normal(size=(8, _STEPS, 2)).cumsum(1).cumsum(1) / 10
    return track, {"positions": (paths + random.normal(0, 0.3, paths.shape)).astype(dtype)}


def gaussian_process(dtype: str) -> tuple[Any, dict[str, Any]]:
    """Any number of observations, and of points to predict."""

    def regress(points: Any, values: Any, queries: Any) -> dict[str, Any]:
        kernel = tfp.math.psd_kernels.ExponentiatedQuadratic(*np.array([1.5, 0.7], dtype))
        noise = {"observation_noise_variance": np.array(0.1, dtype)}
        prior = tfp.distributions.GaussianProcess(kernel, points, **noise)
        posterior = tfp.distributions.GaussianProcessRegressionModel(
            kernel, queries, points, values, **noise
        )
        return {
            "evidence": prior.log_prob(values),
            "mean": posterior.mean(),
            "deviation": posterior.stddev(),
        }

    random = np.random.default_rng(0)
    points, queries = (random.uniform(-3, 3, (count, 2)) for count in (150, 40))
    values = np.sin(points).sum(1) + random.normal(0, 0.3, len(points))
    inputs = {"points": points, "values": values, "queries": queries}
    return regress, {name: x.astype(dtype) for name, x in inputs.items()}


def _largest_error(expected: dict[str, Any], got: dict[str, Any]) -> float:
    errors = [np.abs(got[name] - x).max() / np.abs(x).max() for name, x in expected.items()]
    return float(np.max(errors))


def _matches(model: Any, dtype: str) -> bool:
    function, inputs = model(dtype)
    specs = [tf.TensorSpec([None, *x.shape[1:]], dtype, name) for name, x in inputs.items()]
    traced = tf.function(function, specs, autograph=False)
    ours = invoke("invoke", converter.convert(traced, examples=[inputs]), inputs)
    peer = Contender("TensorFlow", partial(traced, *map(tf.constant, inputs.values())))
    error = _largest_error({name: y.numpy() for name, y in peer.result().items()}, ours.result())
    timed = compare(model.__name__, [ours], [peer], lambda _: True)
    speed = f"{timed.seconds * 1e3:.2f} ms, {timed.speedup:.1f}x TensorFlow's speed"
    print(f"{model.__name__}, {dtype}: error {error:.1e}, {speed}", flush=True)
    return error <= _TOLERANCES[dtype]


def main() -> int:
    use_one_thread()
    models = (gaussian_process, kalman_filter)
    verdicts = [_matches(model, dtype) for model in models for dtype in _TOLERANCES]
    return not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())
