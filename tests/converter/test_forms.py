"""Ops that the stock converter lowers wrongly give TensorFlow's results, on a bare runtime."""

import numpy as np
import pytest
import tensorflow as tf
from converting import ops_in, traced
from repairs import assert_right, converted, floats
from support import RUNTIMES, Runner, run

from tflite_ops import converter

BOXES = np.float32([[0, 0, 1, 1], [0, 0.1, 1, 1.1], [2, 2, 3, 3]])
SCORES = np.float32([0.9, 0.8, 0.7])
# On a coarse grid, so that there are ties, empty and repeated boxes, and overlaps of exactly 0.5.
CROWD = np.random.default_rng(0).integers(0, 5, (60, 4)).astype(np.float32)
VOTES = np.random.default_rng(1).integers(-3, 6, 60).astype(np.float32) / 4
each_shape = pytest.mark.parametrize("shapes", ["static", "dynamic"])


def test_non_max_suppression_gives_only_the_boxes_that_survive():
    def detect(boxes, scores):
        indices = tf.image.non_max_suppression(boxes, scores, 5, score_threshold=0.5)
        return {"indices": tf.concat([indices, [-1]], 0)}

    specs = [tf.TensorSpec([None, 4], name="boxes"), tf.TensorSpec([None], name="scores")]
    content = converter.convert(tf.function(detect, specs), check=False)
    for runtime in RUNTIMES:
        with Runner(content, runtime) as runner:
            for count, factor, expected in [(3, 1, [0, 2]), (3, 0.1, []), (0, 1, []), (1, 1, [0])]:
                inputs = {"boxes": BOXES[:count], "scores": SCORES[:count] * np.float32(factor)}
                assert runner(inputs)["indices"].tolist() == [*expected, -1]


@each_shape
def test_every_kind_of_non_max_suppression(shapes):
    def hard(boxes, scores, overlap, most):
        return tf.image.non_max_suppression(boxes, scores, most, overlap)

    def scored(sigma):
        return lambda b, s: tf.image.non_max_suppression_with_scores(b, s, 55, 0.5, -0.6, sigma)

    def padded(boxes, scores, sigma):
        return tf.raw_ops.NonMaxSuppressionV5(
            boxes=boxes,
            scores=scores,
            max_output_size=70,
            iou_threshold=0.5,
            score_threshold=0.0,
            soft_nms_sigma=sigma,
            pad_to_max_output_size=True,
        )

    def first(boxes, scores):
        return tf.raw_ops.NonMaxSuppression(boxes=boxes, scores=scores, max_output_size=9)

    programs = {
        **{f"hard{i}": (hard, CROWD, VOTES, np.float32(i / 2), np.int32(50)) for i in range(3)},
        "scored": (scored(0.0), CROWD, VOTES),
        "soft": (scored(0.5), CROWD, VOTES),
        "padded": (padded, CROWD, VOTES, np.float32(0)),
        "first": (first, CROWD, VOTES),
    }
    assert_right(programs, shapes)


def test_padded_non_max_suppression():
    def padded(boxes, scores):
        return tf.image.non_max_suppression_padded(boxes, scores, 5, 0.5, 0.5)

    content = assert_right({"nms": (padded, BOXES, SCORES)})
    assert run(content, {"nms_0": BOXES, "nms_1": SCORES})["nms_result_0"].tolist() == [0, 2]


@each_shape
def test_scatters(shapes):
    update, add = tf.tensor_scatter_nd_update, tf.tensor_scatter_nd_add
    rows, cells = np.int64([[1], [2], [1]]), np.int32([[[1, 0], [2, 1]], [[1, 0], [0, 0]]])
    odd = np.float32([-np.inf, np.nan, np.inf])
    programs = {
        "over_odd": (update, odd, np.int32([[0], [1]]), np.float32([0, 1])),
        "with_odd": (update, floats(3), np.int32([[2], [0], [1]]), odd),
        "repeated": (update, np.int32([10, 20, 30]), np.int32([[1], [1]]), np.int32([1, 1])),
        "add": (add, floats(3, 2), cells, floats(2, 2)),
        "add_int64": (add, np.int64([1, 2, 2**40]), rows, np.int64([3, 4, 5])),
        "subtract": (tf.tensor_scatter_nd_sub, floats(3, 4), rows, floats(3, 4) + 1),
        "zeros": (lambda i, u: tf.scatter_nd(i, u, [3, 2]), cells, floats(2, 2)),
    }
    for dtype in ("float32", "int64", "uint8", "bool"):
        old, new = np.arange(6).reshape(3, 2), np.int32([[7, 8], [0, 9], [0, 3]])
        programs[dtype] = (update, old.astype(dtype), rows, new.astype(dtype))
    assert_right(programs, shapes)


@pytest.mark.parametrize(
    "scatter",
    [
        lambda x, i: tf.tensor_scatter_nd_update(x, i, [1.0]),
        lambda x, i: tf.tensor_scatter_nd_add(x, i, [1.0]),
        lambda x, i: x * tf.scatter_nd(i, [1.0], tf.constant([3, 2], tf.int64)),
    ],
)
def test_a_scatter_raises_on_a_bad_index(scatter):
    content, inputs, _ = converted({"x": (scatter, floats(3, 2), np.int64([[0, 0]]))})
    for runtime in RUNTIMES:
        run(content, inputs, runtime, stock=True)
        for index in ([0, 2], [1, -1], [3, 0], [2**32, 0]):
            with pytest.raises(RuntimeError, match=r"SEGMENT_MAX|SCATTER_ND"):
                run(content, inputs | {"x_1": np.int64([index])}, runtime, stock=True)


@pytest.mark.parametrize("height", ["fixed", "dynamic"])
def test_a_few_updates_to_a_tall_tensor(height):
    """They go by blocks, which 4,099 rows do not fill. Some share a block, and some a row."""
    rows = np.int64([[4095], [0], [7], [4095], [1], [7], [2000], [4094]])
    odd = np.float32([1, -0.0, 2, np.nan, np.inf, -np.inf, 0, 3])
    cases = {
        "odd": (np.resize(odd, 4096), rows, odd),
        "ragged": (floats(4099, 2), rows + 3, floats(8, 2)),
        "points": (floats(70, 60), np.hstack(np.divmod(rows, 60)).astype(np.int32), odd),
        **{
            dtype: ((np.arange(4099) % 3).astype(dtype), rows, np.arange(8).astype(dtype))
            for dtype in ("int64", "int16", "uint8", "bool")
        },
    }
    inputs = {f"{name}_{i}": x for name, case in cases.items() for i, x in enumerate(case)}

    def update(*xs):
        scatter = tf.tensor_scatter_nd_update
        return {name: scatter(*xs[3 * i : 3 * i + 3]) for i, name in enumerate(cases)}

    def spec(name, x):
        is_dynamic = height == "dynamic" and name.endswith("_0")
        return tf.TensorSpec([None if is_dynamic else len(x), *x.shape[1:]], x.dtype, name)

    specs = [spec(*each) for each in inputs.items()]
    content = converter.convert(tf.function(update, specs, autograph=False), check=False)
    assert "FLOOR_MOD" in ops_in(content)
    good, bad = [inputs], [inputs | {"ragged_1": rows + shift} for shift in (4, -1, 2**32)]
    if height == "dynamic":
        good.append(inputs | {"odd_0": odd[:3], "odd_1": rows % 3})
        bad.append(inputs | {"odd_0": odd[:0]})
    for runtime in RUNTIMES:
        for each in good:
            got = run(content, each, runtime, stock=True)
            for name, expected in update(*each.values()).items():
                assert got[name].shape == expected.shape, (name, runtime)
                assert got[name].tobytes() == expected.numpy().tobytes(), (name, runtime)
        for each in bad:
            with pytest.raises(RuntimeError, match=r"SEGMENT_MAX|GATHER"):
                run(content, each, runtime, stock=True)


@pytest.mark.parametrize("shapes", ["static", "dynamic batch", "dynamic"])
def test_scatters_of_each_rank_and_of_nothing(shapes):
    cases = {
        "no_updates": ((3, 2), np.zeros((0, 1), np.int32)),
        "no_points": ((3, 2), np.zeros((0, 2), np.int32)),
        "no_rows": ((0, 2), np.zeros((0, 1), np.int32)),
        "planes": ((3, 2, 2), np.int32([[2], [0]])),
        "cubes": ((3, 2, 1, 2), np.int32([[2], [0]])),
        "deep": ((3, 2, 4, 2), np.int64([[2, 1, 3], [0, 1, 2]])),
    }
    programs = {
        f"{name}_{f.__name__}": (f, floats(*shape), i, floats(len(i), *shape[i.shape[1] :]))
        for name, (shape, i) in cases.items()
        for f in (tf.tensor_scatter_nd_update, tf.tensor_scatter_nd_add)
    }
    assert_right(programs, shapes)


def test_a_scatter_can_be_told_to_ignore_bad_indices():
    def scatters(x, indices, updates):
        keywords = {"indices": indices, "updates": updates, "bad_indices_policy": "IGNORE"}
        return [
            tf.raw_ops.ScatterNd(shape=[3, 2], **keywords),
            tf.raw_ops.TensorScatterUpdate(tensor=x, **keywords),
        ]

    assert_right({"x": (scatters, floats(3, 2), np.int32([[0, 2], [1, 1]]), floats(2))})


def test_scatters_into_a_variable():
    state = tf.Variable([-np.inf, 1, 2])

    def step(x):
        state.scatter_update(tf.IndexedSlices(x, [0, 0]))
        state.scatter_add(tf.IndexedSlices(x, [1, 1]))
        return {"y": state + 0}

    content = converter.convert(traced(step, [2]), check=False)
    for runtime in RUNTIMES:
        with Runner(content, runtime, stock=True) as runner:
            assert runner({"x": np.float32([3, 4])})["y"].tolist() == [4, 8, 2]
            assert runner({"x": np.float32([1, 2])})["y"].tolist() == [2, 11, 2]


@each_shape
def test_einsum(shapes):
    sizes = dict(zip("ijkl", (2, 3, 4, 5), strict=True))
    equations = (
        "ijk->kj ii->i iji->j ij,kl->ki i,i-> i,ij->j ij,->ji ijk,kji->j iij,jk->ik ij,ki->k"
    )
    cases = [
        (each, [[sizes[label] for label in term] for term in each.split("->")[0].split(",")])
        for each in equations.split()
    ]
    cases += [("...ij,...jk->...ik", [(2, 1, 3, 4), (5, 4, 2)]), ("i...->...", [(2, 3, 4)])]
    programs = {
        f"case{i}": (lambda *xs, e=each: tf.einsum(e, *xs), *(floats(*s) for s in operands))
        for i, (each, operands) in enumerate(cases)
    }
    assert_right(programs, shapes)


def test_a_dense_einsum_is_still_one_layer():
    programs = {"x": (lambda x: tf.einsum("abc,cd->abd", x, floats(4, 5)) + 1, floats(2, 3, 4))}
    assert ops_in(assert_right(programs)) == {"FULLY_CONNECTED": 1}


def test_a_range_of_floats_does_not_drift():
    programs = {
        "fixed": (lambda x: x + tf.range(0.0, 10.0, 1 / 16000)[-1], np.float32(0)),
        "rising": (tf.range, *np.float32([0, 10, 1 / 16000])),
        "falling": (tf.range, *np.float32([5, -1, -0.3])),
    }
    content, inputs, _ = converted(programs)
    for runtime in RUNTIMES:
        got = run(content, inputs, runtime, stock=True)
        np.testing.assert_allclose(got["fixed_result_0"], 10 - 1 / 16000, 2e-7)
        np.testing.assert_allclose(got["rising_result_0"], np.arange(160000) / 16000, 2e-7)
        np.testing.assert_allclose(got["falling_result_0"], 5 - 0.3 * np.arange(20), atol=1e-6)
        for step in (0, 100):
            with pytest.raises(RuntimeError, match="RANGE"):
                run(content, inputs | {"falling_2": np.array(step, np.float32)}, runtime)


@each_shape
def test_unique_keeps_each_nan_apart(shapes):
    x = np.float32([np.nan, 1, np.nan, 2, 0, -0.0, 1, np.inf])
    assert_right({"x": (lambda x: list(tf.unique(x, tf.int64)), x)}, shapes)


def test_a_variable_that_changes_shape_is_refused():
    history = tf.Variable([0.0], shape=[None], name="history")
    source = traced(lambda x: history.assign(tf.concat([history, x], 0)) + 0, [1])
    with pytest.raises(converter.ConversionError, match=r"'history' may be .* another shape"):
        converter.convert(source, check=False)


def test_a_variable_of_open_shape_that_keeps_it_converts():
    last = tf.Variable([5.0], shape=[None])

    def swap(x):
        before = last + 1
        last.assign(x)
        return {"y": before}

    with Runner(converter.convert(traced(swap, [1]), check=False)) as runner:
        assert [runner({"x": np.float32([2])})["y"].tolist() for _ in range(2)] == [[6], [3]]


def test_slices_by_64_bit_indices():
    programs = {
        "ellipsis": (lambda x: x[..., tf.constant(1, tf.int64) :], floats(3, 3)),
        "far": (lambda x, end: tf.strided_slice(x, np.int64([1]), end), floats(3), [2**40]),
    }
    assert_right(programs)


def test_equality_of_shapes_that_may_not_broadcast():
    assert_right({"x": (lambda x, y: [x == y, x != y], floats(2), floats(3))})
    programs = {"x": (lambda x, y: tf.broadcast_to(x, [2, 3]) == y, floats(1, 3), floats(1, 3))}
    assert_right(programs, "dynamic")


def test_a_gather_that_ignores_bad_indices_is_refused():
    def gather(x):
        return tf.raw_ops.GatherNd(params=x, indices=[[5]], bad_indices_policy="IGNORE")

    with pytest.raises(converter.ConversionError, match=r"GatherNd at .* bad_indices_policy"):
        converter.convert(traced(gather), check=False)


def test_ensure_shape():
    def promised(x, rows):
        return tf.ensure_shape(tf.reshape(x, [rows, -1]), [2, None]) + 1

    assert_right({"x": (promised, floats(8), np.int32(2))})


@each_shape
def test_atan2_broadcasts(shapes):
    def angles(x, y):
        return [tf.atan2(x, 2.0), tf.atan2(y, x)]

    assert_right({"x": (angles, floats(2, 3), floats(3))}, shapes)


def test_the_sum_of_a_large_constant():
    def scaled(x):
        return x * tf.reduce_sum(tf.constant(floats(700, 1)) * tf.constant(floats(1, 700)), -1)

    assert_right({"x": (scaled, floats(700))}, tolerance=1e-4)


def test_fake_quantization_in_a_float_model():
    fake, x = tf.quantization, np.concatenate([np.float32([2, -2, 0, 0.5, 1.5]), floats(50)])
    ends = np.float32([[-1, 0, 0.1, -3, -2], [1, 1, 2, -1, 0.3]])

    def both_ways(**keywords):
        return lambda x: fake.quantize_and_dequantize_v2(x, -1.0, 0.7, **keywords), x

    programs = {
        "args": (lambda x: fake.fake_quant_with_min_max_args(x, -1, 1), x),
        "mean": (lambda x: tf.reduce_mean(fake.fake_quant_with_min_max_vars(x, -1.0, 1.0)), x),
        "narrow": (lambda x: fake.fake_quant_with_min_max_vars(x, -0.3, 1.0, 4, True), x),
        "channels": (fake.fake_quant_with_min_max_vars_per_channel, x.reshape(11, 5), *ends),
        "found": both_ways(narrow_range=True),
        "given": both_ways(range_given=True),
        "unsigned": both_ways(range_given=True, signed_input=False, round_mode="HALF_UP"),
        "axis": (lambda x: fake.quantize_and_dequantize_v2(x, *ends, axis=1), x.reshape(11, 5)),
    }
    assert_right(programs, tolerance=1e-6)
    near_zero = (lambda x: fake.fake_quant_with_min_max_args(x, -6, 1), np.float32([0, 0.14]))
    assert_right({"x": near_zero}, tolerance=0)


def test_trained_ranges_keep_tensorflows_grid():
    def fake(x):
        return tf.quantization.fake_quant_with_min_max_args(x, -1, 1)

    content = assert_right({"x": (fake, np.float32([2, -2, 0.3]))}, quantize="dynamic")
    assert ops_in(content) == {"QUANTIZE": 1, "DEQUANTIZE": 1}


def test_a_transpose_with_a_negative_axis():
    def twice(x):
        return tf.transpose(tf.transpose(x, [0, -1, 1]), [1, 0, 2])

    content, inputs, _ = converted({"x": (twice, floats(2, 3, 4))})
    np.testing.assert_array_equal(
        run(content, inputs)["x_result_0"], inputs["x_0"].transpose(2, 0, 1)
    )


def test_a_slice_of_full_size_raises_unless_it_starts_at_zero():
    x = floats(2, 3)
    content = assert_right(
        {"x": (lambda x, start: tf.slice(x, start, [2, 3]), x, np.int32([0, 0]))}
    )
    for runtime in RUNTIMES:
        with pytest.raises(RuntimeError):
            run(content, {"x_0": x, "x_1": np.int32([0, 1])}, runtime)


def test_a_convolution_with_an_empty_filter_is_refused():
    def convolve(x):
        return tf.nn.depthwise_conv2d(x, tf.zeros([2, 1, 0, 2]), [1, 1, 1, 1], "SAME")

    with pytest.raises(converter.ConversionError, match="has an empty filter"):
        converter.convert(traced(convolve, [None, None, 1, 0]), check=False)
