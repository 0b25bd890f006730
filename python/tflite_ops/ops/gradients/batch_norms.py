"""Batch normalisation as Keras 2 trains it, and the gradient of local response normalisation."""

from __future__ import annotations

from functools import partial
from typing import Any

from ...language import builder as b
from ...language import dtypes as dt
from ...language.builder import Term
from ..composite import composite
from ..drawing import Arguments, Draw
from ..native import native


def _features(d: Draw) -> tuple[list[int], int]:
    layout = d["data_format"]
    shape, channels = [2, *d.between(2, 4, len(layout) - 2)], d.one_of(1, 3, 8, 21)
    shape.insert(layout.index("C"), channels)
    return shape, channels


def _statistics(d: Draw, channels: int, *names: str) -> Arguments:
    return {name: d.random.uniform(0.5, 2, channels) for name in names}


def _forward(d: Draw, shape: list[int], channels: int) -> Arguments:
    return {"x": d.values(shape, 1), **_statistics(d, channels, *_FORWARD)}


def _backward(version: str, d: Draw, shape: list[int], channels: int) -> Arguments:
    call = {"y_backprop": d.values(shape, 1), "x": d.values(shape, 2)}
    spare = {"reserve_space_3": 0} if version == "V3" else {}
    return call | _statistics(d, channels, *_BACKWARD) | spare


_FORWARD = ("scale", "offset", "mean", "variance")
_BACKWARD = ("scale", "reserve_space_1", "reserve_space_2")


def _normalized(
    name: str, tf: Any, x: Any, scale: Any, offset: Any, mean: Any, variance: Any, **options: Any
) -> Any:
    """TensorFlow leaves unwritten the results that no gradient reads."""
    results = [*getattr(tf.raw_ops, name).__wrapped__(x, scale, offset, mean, variance, **options)]
    if not options.get("is_training", True):
        results[3:5] = mean, variance
    return (*results[:5], *map(tf.zeros_like, results[5:]))


def _pulled_back(
    name: str,
    tf: Any,
    dy: Any,
    x: Any,
    scale: Any,
    mean: Any,
    variance: Any,
    spare: Any = None,
    **options: Any,
) -> Any:
    """Outside training, TensorFlow's CPU kernel wants the channels last."""
    layout = options.pop("data_format", "NHWC")
    moved = partial(
        tf.experimental.numpy.moveaxis, source=1 if "NC" in layout else -1, destination=-1
    )
    operands = [moved(dy), moved(x), scale, mean, variance, *[spare] * name.endswith("V3")]
    layout_last = "NDHWC" if x.ndim == 5 and name.endswith("V3") else "NHWC"
    dx, *others = getattr(tf.raw_ops, name).__wrapped__(
        *operands, data_format=layout_last, **options
    )
    return tf.experimental.numpy.moveaxis(dx, -1, 1 if "NC" in layout else -1), *others


def _define(version: str) -> None:
    ranks = (4, 5) if version == "V3" else 4
    define = partial(
        native,
        source="gradients/batch_norm.cc",
        per_isa=True,
        needs=("cast",),
        types={"U": (dt.float32,)} if version else {},
        roundings=32,
    )

    @define(
        f"FusedBatchNorm{version}",
        "normalises each channel, by the batch's statistics if it is training",
        name=f"fused_batch_norm_{version.lower()}".rstrip("_"),
        ranks={"x": ranks, **dict.fromkeys(_FORWARD, 1)},
        reference=partial(_normalized, f"FusedBatchNorm{version}"),
        timed=lambda d, n: _forward(d, [n // 1000, 8, 8, 16], 16),
    )
    def forward(d: Draw) -> Arguments:
        settings = {"epsilon": d.one_of(1e-3, 0.1), "exponential_avg_factor": d.one_of(1.0, 0.25)}
        return _forward(d, *_features(d)) | settings

    @define(
        f"FusedBatchNormGrad{version}",
        "its gradients",
        name=f"fused_batch_norm_grad_{version.lower()}".rstrip("_"),
        ranks={"x": ranks, "y_backprop": ranks, **dict.fromkeys(_BACKWARD, 1)},
        reference=partial(_pulled_back, f"FusedBatchNormGrad{version}"),
        timed=lambda d, n: _backward(version, d, [n // 1000, 8, 8, 16], 16),
    )
    def backward(d: Draw) -> Arguments:
        return _backward(version, d, *_features(d)) | {"epsilon": d.one_of(1e-3, 0.1)}


for _version in ("", "V2", "V3"):
    _define(_version)


def _responses(d: Draw) -> Arguments:
    x = d.values([*d.between(1, 3, 3), d.one_of(1, 4, 13)])
    radius, bias, alpha, beta = (
        d.between(0, 5),
        d.one_of(1, 2),
        d.one_of(1, 0.1),
        d.one_of(0.5, 0.75),
    )
    near = abs(d.np.subtract.outer(*[range(x.shape[3])] * 2)) <= radius
    return {
        "input_grads": d.values(x.shape),
        "input_image": x,
        "output_image": x * (bias + alpha * (x * x) @ near) ** -beta,
        "depth_radius": radius,
        "bias": float(bias),
        "alpha": float(alpha),
        "beta": beta,
    }


@composite(
    "LRNGrad",
    "the gradient of local response normalisation",
    draw=_responses,
    ranks=dict.fromkeys(("input_grads", "input_image", "output_image"), 4),
    limits={"depth_radius": (0, 1024)},
    roundings=32,
)
def lrn_grad(
    dy: Term, x: Term, y: Term, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Term:
    """y = x * norm^-beta, where each norm has the squares of the channels nearby."""
    fit = b.all_of([b.have_one_shape(x, dy), b.have_one_shape(x, y)])
    x = b.checked(x, fit, "its inputs differ in shape")

    def nearby(values: Term) -> Term:
        channels = x.sizes[3]
        radius = min(depth_radius, channels - 1) if isinstance(channels, int) else depth_radius
        padded = b.pad(values, [(0, 0)] * 3 + [(radius, radius)])
        shifted = (padded[..., k : k - 2 * radius or None] for k in range(1, 2 * radius + 1))
        return sum(shifted, padded[..., : -2 * radius or None])

    norm = nearby(x * x) * alpha + bias
    return dy * b.elementwise("POW", norm, -beta) - x * nearby(dy * y / norm) * (2 * alpha * beta)
