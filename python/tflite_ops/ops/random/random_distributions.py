"""Numbers from distributions whose parameters are tensors."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..drawing import Arguments, Draw
from ..native import native
from .bounded_normal import BOUNDED_NORMAL
from .drawing import KEYED_RANKS, PHILOX, key_and_counter, seed_attributes, seed_input, state
from .rejection import REJECTION
from .variates import UNIFORM

_op = partial(
    native,
    source="random/distributions.cc",
    per_isa=True,
    routines=(*UNIFORM, *REJECTION, *BOUNDED_NORMAL),
    needs=("cast",),
    is_random=True,
)
SEEDED_RANKS = {"shape": 1, "seed": 1}
GAMMA_ROUNDINGS = 64
_BINOMIAL_TYPES = {"T": ("float16", "float32", "float64")}


def _among(d: Draw, shape: list[int], *values: float) -> Any:
    return d.np.array(values)[d.integers(0, len(values) - 1, shape)]


def _shapes(d: Draw) -> tuple[list[int], list[int]]:
    """Of the samples for each parameter, and of the parameters."""
    return d.shape(0, 2), d.between(1, 4, d.between(0, 2))


def _part_of(d: Draw, shape: list[int]) -> list[int]:
    """A shape that broadcasts to this one."""
    return [d.one_of(n, n, 1) for n in shape[d.one_of(0, 0, 1, 2) :]]


def gamma_call(d: Draw) -> Arguments:
    samples, shape = _shapes(d)
    return {"shape": samples + shape, "alpha": _among(d, shape, 0.05, 0.7, 1, 1.01, 2.5, 300)}


def _timed_gamma(d: Draw, n: int) -> Arguments:
    return {"shape": [n], "alpha": 2.5}


@_op(
    "StatelessRandomGammaV3",
    "gamma numbers, from a key",
    ranks={"shape": 1, **KEYED_RANKS},
    roundings=GAMMA_ROUNDINGS,
    timed=lambda d, n: _timed_gamma(d, n) | key_and_counter(d),
)
def _gamma_from_key(d: Draw) -> Arguments:
    return gamma_call(d) | key_and_counter(d)


@_op(
    "RandomGamma",
    "new gamma numbers",
    ranks={"shape": 1},
    roundings=GAMMA_ROUNDINGS,
    timed=lambda d, n: _timed_gamma(d, n) | seed_attributes(d),
)
def _gamma_from_state(d: Draw) -> Arguments:
    return gamma_call(d) | {"shape": d.shape(0, 2), **seed_attributes(d)}


def _rates(d: Draw, shape: list[int]) -> Any:
    return _among(d, shape, 0, 0.3, 4, 9.9, 10, 37.5, 20_000)


@_op(
    "StatelessRandomPoisson",
    "Poisson numbers, from a seed",
    ranks=SEEDED_RANKS,
    timed=lambda d, n: [{"shape": [n], "lam": rate, **seed_input(d)} for rate in (3, 50)],
)
def _poisson_from_seed(d: Draw) -> Arguments:
    samples, shape = _shapes(d)
    return {"shape": samples + shape, "lam": _rates(d, shape), **seed_input(d)}


@_op(
    "RandomPoissonV2",
    "new Poisson numbers",
    ranks={"shape": 1},
    timed=lambda d, n: [{"shape": [n], "rate": rate, **seed_attributes(d)} for rate in (3, 50)],
)
def _poisson_from_state(d: Draw) -> Arguments:
    samples, shape = _shapes(d)
    return {"shape": samples, "rate": _rates(d, shape), **seed_attributes(d)}


def _trials(d: Draw) -> Arguments:
    samples, shape = _shapes(d)
    counts = _among(d, _part_of(d, shape), 0, 1, 12, 20, 1000)
    probs = _among(d, _part_of(d, shape), 0, 0.01, 0.3, 0.5, 0.8, 0.99, 1)
    return {"shape": [*samples, *(counts + probs).shape], "counts": counts, "probs": probs}


@_op(
    "StatelessRandomBinomial",
    "binomial numbers, from a seed",
    types=_BINOMIAL_TYPES,
    ranks=SEEDED_RANKS,
    timed=lambda d, n: [
        {"shape": [n], "counts": count, "probs": 0.3, **seed_input(d)} for count in (10, 1000)
    ],
)
def _binomial_from_seed(d: Draw) -> Arguments:
    return _trials(d) | seed_input(d)


def _with_int32_shape(
    tf: Any, resource: Any, algorithm: Any, shape: Any, counts: Any, probs: Any, dtype: Any
) -> Any:
    """TensorFlow aborts on one of int64."""
    return tf.raw_ops.StatefulRandomBinomial(
        resource=resource,
        algorithm=algorithm,
        shape=tf.cast(shape, "int32"),
        counts=counts,
        probs=probs,
        dtype=dtype,
    )


@_op(
    "StatefulRandomBinomial",
    "binomial numbers, from a generator",
    types=_BINOMIAL_TYPES,
    ranks={"algorithm": 0, "shape": 1},
    reference=_with_int32_shape,
)
def _binomial_from_generator(d: Draw) -> Arguments:
    return _trials(d) | {"resource": state(d), "algorithm": PHILOX}


def _is_split_among_threads(call: Arguments) -> str | None:
    is_large = abs(call["shape"].prod()) > 20
    return "TensorFlow's numbers depend on its threads" if is_large else None


@_op(
    "StatelessParameterizedTruncatedNormal",
    "normal numbers between bounds, from a seed",
    types={"dtype": ("float32", "float64")},
    ranks=SEEDED_RANKS,
    roundings=8,
    differs=_is_split_among_threads,
    timed=lambda d, n: (
        {"shape": [n], "means": 0, "stddevs": 1, "minvals": -2, "maxvals": 2} | seed_input(d)
    ),
)
def _bounded_normal(d: Draw) -> Arguments:
    shape, infinity = d.between(1, 2, d.between(0, 2)), d.np.inf
    least = _among(d, _part_of(d, shape), -6, -2, -0.5, 0.5, 4)
    most = least + _among(d, _part_of(d, shape), 0.2, 1, 4, infinity)
    least, most = d.one_of((least, most), (-most, -least))
    means, deviations = (_among(d, _part_of(d, shape), 0.5, 1, 1.5) for _ in range(2))
    return {
        "shape": [d.between(0, 5), *(means + deviations + most - least).shape],
        "means": means,
        "stddevs": deviations,
        "minvals": least,
        "maxvals": most,
        **seed_input(d),
    }
