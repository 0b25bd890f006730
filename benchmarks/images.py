"""Image ops as `convert` writes them, against TensorFlow, PyTorch and OpenCV on one thread.

python -m benchmarks.images [WORD ...]

The words choose the cases that have one of them in their label.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cv2
import numpy as np
import skimage.data
import tensorflow as tf
import torch

from tflite_ops import converter
from tflite_ops.bench import machine
from tflite_ops.bench.timing import Contender, Result, compare

from .native_ops import invoke, use_one_thread
from .rows import Row, mean_at_least

# The height and width of each image, what it shrinks to, and the boxes that a detector offers.
SIZES = {"frame": ((1080, 1920), (224, 224), 8400), "thumbnail": ((120, 160), (48, 64), 300)}
_OPENCV = "OpenCV"
_TORCH_MODES = {"bilinear": "bilinear", "bicubic": "bicubic", "nearest": "nearest-exact"}
_OPENCV_MODES = {
    "bilinear": (cv2.INTER_LINEAR,),
    "bicubic": (cv2.INTER_CUBIC,),
    "nearest": (cv2.INTER_NEAREST, cv2.INTER_NEAREST_EXACT),
    "area": (cv2.INTER_AREA,),
}


@dataclass
class Case:
    label: str
    function: Callable[..., Any]
    """In TensorFlow."""
    inputs: Sequence[Any]
    peers: Sequence[Contender] = ()
    tolerance: float = 1e-5
    """Of our result, as a share of TensorFlow's largest value."""


def _photograph(size: tuple[int, int], dtype: str) -> Any:
    pixels = cv2.resize(skimage.data.astronaut(), size[::-1], interpolation=cv2.INTER_CUBIC)[None]
    return pixels if dtype == "uint8" else np.float32(pixels / 255)


def _in_torch(function: Callable[[Any], Any], image: Any) -> Iterator[Contender]:
    """In both of its layouts, neither of which is charged for a transpose."""
    channels_last = torch.from_numpy(image).permute(0, 3, 1, 2)
    for x in (channels_last, channels_last.contiguous()):
        call = partial(function, x)
        yield Contender("PyTorch", call, partial(lambda f: f().permute(0, 2, 3, 1).numpy(), call))


def _in_opencv(function: Callable[..., Any], *arguments: Any, **options: Any) -> Contender:
    """Into an array that it already has, as an interpreter does."""
    result = function(*arguments, **options)
    return Contender(_OPENCV, partial(function, *arguments, dst=result, **options))


def _resize(label: str, image: Any, size: tuple[int, int], method: str, antialias: bool) -> Case:
    peers: list[Contender] = []
    if method in _TORCH_MODES:
        options = {"size": size, "mode": _TORCH_MODES[method], "antialias": antialias}
        peers += _in_torch(partial(torch.nn.functional.interpolate, **options), image)
    for mode in () if antialias else _OPENCV_MODES.get(method, ()):
        peers.append(_in_opencv(cv2.resize, image[0], size[::-1], interpolation=mode))
    function = partial(tf.image.resize, size=size, method=method, antialias=antialias)
    return Case(f"{label} {method}{' antialiased' * antialias}", function, [image], peers)


def _warp(image: Any, interpolation: str, fill_mode: str, *, has_perspective: bool = False) -> Case:
    height, width = image.shape[1:3]
    matrix = np.eye(3, dtype=np.float32)
    matrix[:2] = cv2.getRotationMatrix2D((width / 2, height / 2), 15, 1)
    matrix[2, :2] = np.multiply([0.1 / width, 0.05 / height], has_perspective)
    function = partial(
        tf.raw_ops.ImageProjectiveTransformV3,
        transforms=tf.constant(matrix.ravel()[None, :8]),
        output_shape=tf.constant([height, width]),
        fill_value=tf.constant(0.0),
        interpolation=interpolation,
        fill_mode=fill_mode,
    )
    flags = cv2.INTER_LINEAR if interpolation == "BILINEAR" else cv2.INTER_NEAREST
    opencv = _in_opencv(
        cv2.warpPerspective if has_perspective else cv2.warpAffine,
        image[0],
        matrix[: 2 + has_perspective],
        (width, height),
        flags=flags | cv2.WARP_INVERSE_MAP,
        borderMode=getattr(cv2, f"BORDER_{fill_mode}"),
    )
    label = f"{'perspective' if has_perspective else 'rotate'} {interpolation} {fill_mode}".lower()
    return Case(label, lambda x: function(images=x), [image], [opencv])


def _geometry(size: tuple[int, int], smaller: tuple[int, int], dtype: str) -> Iterator[Case]:
    image, small = _photograph(size, dtype), _photograph(smaller, dtype)
    for method in ("bilinear", "bicubic", "nearest", "area"):
        yield _resize("shrink", image, smaller, method, antialias=False)
    for method in ("bilinear", "bicubic", "lanczos3"):
        yield _resize("shrink", image, smaller, method, antialias=True)
    for method in ("bilinear", "bicubic"):
        yield _resize("enlarge", small, size, method, antialias=False)
    yield _warp(image, "BILINEAR", "CONSTANT")
    yield _warp(image, "NEAREST", "CONSTANT")
    yield _warp(image, "BILINEAR", "REFLECT", has_perspective=True)


def _colours(image: Any) -> Iterator[Case]:
    degrees = np.float32([360, 1, 1])
    hsv = tf.image.rgb_to_hsv(image).numpy()
    to_hsv = _in_opencv(cv2.cvtColor, image[0], cv2.COLOR_RGB2HSV)
    to_rgb = _in_opencv(cv2.cvtColor, hsv[0] * degrees, cv2.COLOR_HSV2RGB)
    to_hsv.read = lambda: to_hsv.call() / degrees
    yield Case("rgb_to_hsv", tf.image.rgb_to_hsv, [image], [to_hsv])
    yield Case("hsv_to_rgb", tf.image.hsv_to_rgb, [hsv], [to_rgb])
    yield Case("adjust_hue", partial(tf.image.adjust_hue, delta=0.2), [image])
    yield Case("adjust_saturation", lambda x: tf.image.adjust_saturation(x, 1.5), [image])
    stretch = _in_torch(lambda x: torch.lerp(x.mean((2, 3), keepdim=True), x, 1.5), image)
    yield Case(
        "adjust_contrast", lambda x: tf.image.adjust_contrast(x, 1.5), [image], [*stretch], 1e-4
    )


def _others(image: Any, smaller: tuple[int, int], count: int) -> Iterator[Case]:
    random = np.random.default_rng(0)
    # Each of 30 objects is found many times, and most scores are low.
    objects = random.uniform(0, 0.7, (30, 1, 2)) + np.array([[0], [0.3]])
    boxes = np.float32(objects.reshape(30, 4)[random.integers(0, 30, count)])
    boxes += random.normal(0, 0.02, boxes.shape)
    scores = np.float32(random.random(count) ** 4)
    limits = {"max_output_size": 100, "iou_threshold": 0.5, "score_threshold": 0.25}
    soft = partial(tf.image.non_max_suppression_with_scores, soft_nms_sigma=0.5, **limits)
    yield Case("suppression", partial(tf.image.non_max_suppression, **limits), [boxes, scores])
    yield Case("soft suppression", lambda *x: soft(*x)[1], [boxes, scores])
    draw = partial(tf.image.draw_bounding_boxes, colors=tf.eye(3))
    yield Case("draw_bounding_boxes", draw, [image, boxes[None, :10]])
    glimpse = partial(tf.image.extract_glimpse, size=tf.constant(smaller), noise="zero")
    yield Case("extract_glimpse", lambda x, at: glimpse(x, offsets=at), [image, boxes[:1, :2] / 2])
    # Its variances cancel, and are then divided by as little as 0.0009.
    yield Case("ssim", partial(tf.image.ssim, max_val=1.0), [image, image**2], tolerance=1e-3)


def _cases() -> Iterator[Case]:
    for name, (size, smaller, boxes) in SIZES.items():
        for dtype in ("uint8", "float32"):
            for each in _geometry(size, smaller, dtype):
                yield replace(each, label=f"{each.label}, {dtype} {name}")
        image = _photograph(size, "float32")
        for each in (*_colours(image), *_others(image, smaller, boxes)):
            yield replace(each, label=f"{each.label}, {name}")


def _time(case: Case) -> Result:
    inputs = {f"x{k}": x for k, x in enumerate(case.inputs)}
    specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in inputs.items()]
    function = tf.function(lambda *x: {"y": case.function(*x)}, specs, autograph=False)
    ours = invoke("invoke", converter.convert(function, check=False), inputs)
    tensors = [*map(tf.constant, case.inputs)]
    eager = Contender("TensorFlow", partial(case.function, *tensors))
    graph = partial(function.get_concrete_function(), *tensors)
    expected = np.float32(eager.result())
    top = abs(expected).max()
    np.testing.assert_allclose(
        ours.result()["y"], expected, 0, case.tolerance * top, err_msg=case.label
    )

    def does_the_same_work(result: Any) -> bool:
        """The others round to bytes, or have their own cubic and their own edges."""
        got = np.float32(tf.nest.flatten(result)[0]).reshape(expected.shape)
        return bool(abs(got - expected).mean() <= 0.01 * top)

    peers = [eager, Contender("TensorFlow", graph), *case.peers]
    return compare(case.label, [ours], peers, does_the_same_work, elements=expected.size)


def _against(results: Sequence[Result], *names: str) -> list[Result]:
    only = (replace(x, peers={k: t for k, t in x.peers.items() if k in names}) for x in results)
    return [each for each in only if each.peers]


def _results(words: Sequence[str]) -> Iterator[Result]:
    use_one_thread()
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    return (_time(x) for x in _cases() if not words or any(word in x.label for word in words))


def _rows(results: Sequence[Result]) -> list[Row]:
    frameworks, opencv = _against(results, "TensorFlow", "PyTorch"), _against(results, _OPENCV)
    rows = [mean_at_least("Image ops against TensorFlow and PyTorch", frameworks, 3, 1.2)]
    return [*rows, mean_at_least("Image ops against OpenCV", opencv, 1.0)] if opencv else rows


def measure() -> list[Row]:
    return _rows([*_results(())])


def main() -> None:
    machine.confine(1)
    names, results = ("TensorFlow", "PyTorch", _OPENCV), []
    print(f"{'':50}{'µs':>9}{''.join(f'{name:>12}' for name in names)}")
    for each in _results(sys.argv[1:]):
        ratios = (f"{each.peers[x] / each.seconds:.2f}x" if x in each.peers else "" for x in names)
        print(f"{each.label:50}{each.seconds * 1e6:9.1f}{''.join(f'{x:>12}' for x in ratios)}")
        results.append(each)
    for row in _rows(results):
        print(f"{row.title}: {row.measured}")


if __name__ == "__main__":
    main()
