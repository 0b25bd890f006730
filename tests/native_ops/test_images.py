"""Image functions from TensorFlow to the runtimes, and what the drawn calls cannot show."""

import re
from functools import cache

import numpy as np
import pytest
import tensorflow as tf
from support import Runner, run
from support.conversions import stock_converter

from tflite_ops import converter, model_file
from tflite_ops.converter import ConversionError
from tools.calls.call import Call
from tools.calls.models import assert_results, model_of

f32, i32 = np.float32, np.int32
METHODS = [
    "bilinear",
    "nearest",
    "bicubic",
    "area",
    "lanczos3",
    "lanczos5",
    "gaussian",
    "mitchellcubic",
]
IMAGE, IDENTITY = np.zeros((1, 4, 4, 3), f32), f32([[1, 0, 0, 0, 1, 0, 0, 0]])


def pixels(*shape, dtype="uint8"):
    return np.random.default_rng(shape).integers(0, 128, shape).astype(dtype)


def traced(function, **specs):
    specs = [tf.TensorSpec(*spec, name=name) for name, spec in specs.items()]
    return tf.function(function, specs, autograph=False)


def with_flex_and_custom_ops(function):
    """Flex lacks ResizeArea and ScaleAndTranslate."""
    stock = stock_converter(function, flex=True)
    stock.allow_custom_ops = True
    return stock.convert()


@cache
def resizer(dtype, convert):
    def resized(images, size):
        return {
            f"{method} {antialias}": tf.image.resize(images, size, method, antialias=antialias)
            for method in METHODS
            for antialias in (False, True)
        }

    function = traced(resized, images=([None] * 4, dtype), size=([2], "int32"))
    return convert(function), function


@pytest.mark.parametrize(
    ("dtype", "convert"),
    [
        *((each, converter.convert) for each in ("uint8", "int16", "float16", "float64")),
        ("uint8", with_flex_and_custom_ops),
    ],
)
def test_every_method_follows_new_shapes_and_sizes(dtype, convert, runtime, assert_agrees):
    shapes = [(1, 31, 40, 3), (1, 31, 40, 3), (1, 31, 40, 1), (2, 9, 70, 3), (1, 1, 1, 5)]
    sizes = [(8, 11), (50, 11), (50, 11), (20, 20), (3, 2)]
    calls = [
        {"images": pixels(*shape, dtype=dtype), "size": i32(size)}
        for shape, size in zip(shapes, sizes, strict=True)
    ]
    assert_agrees(*resizer(dtype, convert), calls, runtime, tolerance=2e-6)


@pytest.mark.parametrize(("method", "size"), [("bilinear", [17, 23]), ("area", [12, 8])])
def test_resized_bytes_can_be_cast_back(method, size, runtime, assert_agrees):
    """One rounding below a whole number would be truncated to the next."""
    function = traced(
        lambda x: {"y": tf.cast(tf.image.resize(x, size, method), tf.uint8)},
        x=([36, 40, 3], "uint8"),
    )
    flat = np.broadcast_to(np.uint8([255, 101, 7]), (36, 40, 3)).copy()
    calls = [{"x": flat}, {"x": pixels(36, 40, 3)}]
    assert_agrees(converter.convert(function), function, calls, runtime)


def test_a_float_resize_stays_a_builtin(runtime, assert_agrees):
    function = traced(
        lambda x: {m: tf.image.resize(x, [7, 30], m) for m in METHODS[:2]}, x=([1, 9, 9, 3],)
    )
    content, calls = converter.convert(function), [{"x": pixels(1, 9, 9, 3, dtype="float32")}]
    assert_agrees(content, function, calls, runtime, tolerance=1e-6, stock=True)
    # XNNPACK would round otherwise.
    assert_agrees(content, function, calls, runtime)


def test_weights_follow_a_new_translation():
    def moved(shift):
        return Call.of("ScaleAndTranslate", [pixels(1, 9, 9, 3), i32([6, 6]), f32([0.5, 1]), shift])

    cases = [(call, call.expected()) for call in (moved(f32([0, 0])), moved(f32([1, -0.5])))]
    model, feeds = model_of(cases[:1])
    with Runner(model_file.to_bytes(model)) as runner:
        for call, expected in cases:
            assert_results([(call, expected)], runner([*feeds[:-1], call.inputs[-1]]))


def test_threads_change_no_bit():
    image, size = pixels(2, 300, 500, 3, dtype="float32"), i32([410, 333])
    warp = {"interpolation": "BILINEAR", "fill_mode": "WRAP"}
    calls = [
        Call.of("ResizeBilinear", [image, size]),
        Call.of("ResizeBicubic", [image, size]),
        Call.of("ScaleAndTranslate", [image, size // 2, f32([0.6, 0.3]), f32([1, 2])]),
        Call.of("ImageProjectiveTransformV2", [image, IDENTITY + f32(1e-3), size], warp),
        Call.of("AdjustContrastv2", [image, f32(1.5)]),
    ]
    cases = [(call, call.expected()) for call in calls]
    model, feeds = model_of(cases)
    alone, shared = (run(model_file.to_bytes(model), feeds, num_threads=n) for n in (1, 3))
    for one, other in zip(alone, shared, strict=True):
        np.testing.assert_array_equal(one, other)
    assert_results(cases[:-1], alone[:-1])
    # TensorFlow's own mean is a plain sum of float32.
    means = image.mean((1, 2), np.float64, keepdims=True)
    np.testing.assert_allclose(alone[-1], (image - means) * 1.5 + means, atol=3e-5)


@cache
def similarity(shape):
    def compared(x, y):
        multiscale = tf.image.ssim_multiscale(x, y, 255, power_factors=[0.4, 0.6], filter_size=7)
        return {"ssim": tf.image.ssim(x, y, 255), "multiscale": multiscale}

    function = traced(compared, x=(shape, "uint8"), y=(shape, "uint8"))
    x = pixels(2, 21, 30, 3)
    calls = [{"x": x, "y": x + x[::-1] // 2}]
    return converter.convert(function, examples=calls), function, calls


@pytest.mark.parametrize("shape", [(2, 21, 30, 3), (None, None, None, 3)])
def test_structural_similarity(shape, runtime, assert_agrees):
    content, function, calls = similarity(shape)
    assert_agrees(content, function, calls, runtime, tolerance=1e-5)
    convolutions = [
        x for x in model_file.load(content).operators() if "depthwise" in x.name.lower()
    ]
    # The window is taken along one axis at a time.
    assert {x.inputs[0].shape[2] for x in convolutions} == {1}


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
def test_arithmetic_on_pixels_wraps_around(dtype, runtime, assert_agrees):
    function = traced(lambda x: {"y": x * x - x[::-1] * 100 + x}, x=([None], dtype))
    calls = [{"x": np.arange(-128, 128).astype(dtype)}]
    assert_agrees(converter.convert(function, check=False), function, calls, runtime, stock=True)


def test_the_suppression_builtin_keeps_its_meaning(runtime):
    """It pads, and suppresses at the threshold. The first two boxes overlap by exactly a half."""
    function = traced(
        lambda boxes, scores: {"y": tf.image.non_max_suppression(boxes, scores, 4, 0.5)},
        boxes=([3, 4],),
        scores=([3],),
    )
    inputs = {"boxes": f32([[0, 0, 1, 2], [0, 0, 1, 1], [5, 5, 6, 6]]), "scores": f32([2, 1, 3])}
    stock, converted = stock_converter(function).convert(), converter.convert(function)
    for is_bare in (False, True):
        assert run(stock, inputs, runtime, stock=is_bare)["y"].tolist() == [2, 0, 0, 0]
        assert run(converted, inputs, runtime, stock=is_bare)["y"].tolist() == [2, 0, 1]


def scaled(scale, shift=(0, 0), size=(4, 4), image=IMAGE):
    return "ScaleAndTranslate", [image, i32(size), f32(scale), f32(shift)], {}


def warped(transform, size=(4, 4)):
    inputs = [IMAGE, f32(transform), i32(size), f32(0)]
    return "ImageProjectiveTransformV3", inputs, {"interpolation": "NEAREST"}


RESIZES = ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea")
HUGE = [100_000] * 2
BAD_CALLS = [
    *((name, [IMAGE, i32([4, -1])], {}, "size is -1") for name in RESIZES),
    *((name, [IMAGE, i32(HUGE)], {}, "size [100000, 100000] would give") for name in RESIZES),
    ("ResizeArea", [IMAGE[:, :0], i32([4, 4])], {}, "the image [1, 0, 4, 3] is empty"),
    (*scaled([1, 1], size=HUGE), "size [100000, 100000] would give"),
    (*scaled([-1, 1], size=[-4, 4]), "size is -4"),
    (*scaled([np.nan, 1]), "scale has nan"),
    (*scaled([1, -1]), "scale has -1"),
    (*scaled([1, 1e-30]), "scale has 1e-30"),
    (*scaled([1, 1], [np.inf, 0]), "translation has inf"),
    (*scaled([1, 1e-9], size=[1, 10**5], image=pixels(1, 1, 10**5, 1)), "is too wide"),
    (*warped(IDENTITY * np.nan), "transforms has nan"),
    (*warped(IDENTITY * 1e30), "transforms has 1e+30"),
    (*warped(IDENTITY, HUGE), "output_shape [100000, 100000] would give"),
    (*warped(IDENTITY, [-3, 4]), "output_shape is -3"),
    ("CropAndResize", [IMAGE, f32([[0, 0, 1, 1]]), i32([0]), i32(HUGE)], {}, "would give"),
    ("ExtractGlimpseV2", [IMAGE, i32([2, -2]), f32([[0, 0]])], {}, "size is -2"),
    ("ExtractGlimpseV2", [IMAGE, i32(HUGE), f32([[0, 0]])], {}, "would give"),
    ("ExtractGlimpseV2", [IMAGE, i32([2, 2]), f32([[0, np.nan]])], {}, "offsets has nan"),
    ("DrawBoundingBoxes", [IMAGE, f32([[[0, 0, np.nan, 1]]])], {}, "boxes has nan"),
    ("DrawBoundingBoxes", [IMAGE, f32([[[0, 0, 1e20, 1]]])], {}, "boxes has 1e+20"),
]


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(("name", "inputs", "attributes", "message"), BAD_CALLS)
def test_a_bad_size_or_coordinate_is_named(name, inputs, attributes, message, is_constant):
    call = Call.of(name, inputs, attributes)
    model, feeds = model_of([(call, [IMAGE])], lambda _, x: is_constant and x.dtype == i32)
    with pytest.raises((RuntimeError, ValueError), match=f"{name}: .*{re.escape(message)}"):
        run(model_file.to_bytes(model), feeds)


@pytest.mark.parametrize("method", METHODS[:2])
def test_a_builtin_refuses_a_huge_size_too(method, runtime):
    function = traced(
        lambda x, size: {"y": tf.image.resize(x, size, method)}, x=([4, 4, 3],), size=([2], "int32")
    )
    with pytest.raises(RuntimeError, match=r"Resize\w+: size \[100000, 100000\] would give"):
        run(converter.convert(function, check=False), {"x": IMAGE[0], "size": i32(HUGE)}, runtime)


@pytest.mark.parametrize("noise", ["uniform", "gaussian"])
def test_a_glimpse_has_tensorflows_kind_of_noise(noise):
    function = traced(
        lambda x: {"y": tf.image.extract_glimpse(x, [200, 220], [[0.0, 0.0]], noise=noise)},
        x=([1, 20, 20, 3],),
    )
    image = pixels(1, 20, 20, 3, dtype="float32") * f32([1, 0.5, 0.1]) + f32([0, -40, 30])
    with Runner(converter.convert(function)) as runner:
        first, second = (runner({"x": image})["y"] for _ in range(2))
    np.testing.assert_array_equal(first[:, 90:110, 100:120], image)
    assert (first != second).mean() > 0.9
    # Between 44,000 samples a side, the deciles of a channel differ by about 0.3% of its range.
    ours, theirs = (
        np.quantile(each, np.linspace(0, 1, 11), (0, 1, 2))
        for each in (first, function(image)["y"])
    )
    assert (abs(ours - theirs) < 0.03 * np.ptp(theirs, axis=0)).all()


def test_a_wav_file_is_an_input(runtime, assert_agrees):
    def decoded(files):
        return dict(tf.audio.decode_wav(files[0], desired_channels=2)._asdict())

    function = traced(decoded, files=([1], "string"))
    sounds = (np.sin(np.arange(length * 2, dtype=f32)).reshape(-1, 2) for length in (500, 3))
    files = [np.array([tf.audio.encode_wav(each, 16000).numpy()], object) for each in sounds]
    calls = [{"files": each} for each in files]
    assert_agrees(converter.convert(function, examples=calls), function, calls, runtime)


@pytest.mark.parametrize("decode", [tf.io.decode_jpeg, tf.io.decode_png, tf.io.decode_image])
def test_the_advice_on_codecs_works(decode, tmp_path):
    def edit(image):
        return tf.image.adjust_hue(image, 0.5)

    with tf.Graph().as_default() as graph:
        image = decode(tf.compat.v1.placeholder(tf.string, [], "contents"), channels=3)
        edited = edit(tf.ensure_shape(image, [None, None, 3]))
        tf.io.encode_png(edited)
    path = tf.io.write_graph(graph, str(tmp_path), "frozen.pb", as_text=False)
    with pytest.raises(ConversionError) as caught:
        converter.convert(path)
    message = str(caught.value)
    assert re.search("EncodePng .*: encode the image in your app.* outputs=", message)
    node = re.search(r"Decode\w+ at '(\S+)'.*: decode the image in your app.* inputs=", message)[1]
    content = converter.convert(path, inputs={node: [None, None, 3]}, outputs=[edited.name])
    photograph = pixels(5, 7, 3)
    np.testing.assert_allclose(run(content, [photograph])[0], edit(photograph), atol=1)
