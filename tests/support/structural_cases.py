"""Seeded random calls of the ops that are not elementwise, with TensorFlow's results."""

import inspect
from functools import cache
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tflite_ops.model_file import Model, Subgraph, Tensor, constant, operator, to_bytes

MOVED = ("float64", "float16", "complex64", "complex128", "float32", "int64", "uint8", "bool")
INEXACT = ("float64", "float16", "complex64", "complex128", "float32")


class Case(NamedTuple):
    op: str
    inputs: list
    attributes: dict
    computed_as: str | None = None
    """TensorFlow is asked in this wider type, and we may be a few roundings from its answer."""

    def __str__(self):
        shown = [x.tolist() if x.size < 9 else f"{x.dtype}{list(x.shape)}" for x in self.arrays]
        return f"{self.op}{shown} {self.attributes}"

    @property
    def arrays(self):
        nested = (each if isinstance(each, list) else [each] for each in self.inputs)
        return [np.asarray(array) for arrays in nested for array in arrays]

    def expected(self):
        dtype = self.arrays[0].dtype

        def widen(x):
            widens = self.computed_as and x.dtype == dtype
            return tf.constant(x.astype(self.computed_as) if widens else x)

        function = getattr(tf.raw_ops, self.op)
        inputs = zip(inspect.signature(function).parameters, self.inputs, strict=False)
        results = function(**tf.nest.map_structure(widen, dict(inputs)), **self.attributes)
        arrays = [np.asarray(each) for each in tf.nest.flatten(results)]
        return [each.astype(dtype) if self.computed_as else each for each in arrays]


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def between(self, low, high, count=None):
        return self.random.integers(low, high + 1, count).tolist()

    def one_of(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def flag(self):
        return self.one_of(False, True)

    def shape(self, least_rank=1, most_rank=4):
        """Mostly short axes, one that may be long, and now and then an empty one."""
        shape = self.between(1, 5, self.between(least_rank, most_rank))
        if shape:
            shape[self.between(0, len(shape) - 1)] = self.one_of(0, 1, 2, 7, 8, 9, 17, 33, 70, 131)
        return shape

    def axis(self, rank):
        return self.between(-rank, rank - 1)

    def indices(self, values):
        return np.array(values, self.one_of("int32", "int64"))

    def array(self, shape, *dtypes, around=0, spread=1):
        dtype = np.dtype(self.one_of(*dtypes))
        real, imaginary = self.random.normal(0, spread, (2, *shape))
        if dtype.kind in "iub":
            return np.asarray(
                self.random.integers(0, 2 if dtype.kind == "b" else 200, shape), dtype
            )
        return np.asarray(around + real + (1j * imaginary if dtype.kind == "c" else 0), dtype)


def views(d):
    x = d.array(d.shape(0, 5), *MOVED)
    count, rank = d.between(0, x.ndim + 1), x.ndim
    bounds = [*d.between(-7, 7, (2, count)), [d.one_of(1, 1, 2, 3, -1, -2) for _ in range(count)]]
    masks = {
        f"{name}_mask": d.between(0, 63) & d.between(0, 63)
        for name in ("begin", "end", "new_axis", "shrink_axis")
    }
    masks["ellipsis_mask"] = 1 << d.between(0, 6) >> 3
    yield Case("StridedSlice", [x, *d.indices(bounds).reshape(3, count)], masks)
    corner = [d.between(0, size // 2) for size in x.shape]
    sizes = [d.one_of(-1, d.between(0, n - at)) for at, n in zip(corner, x.shape, strict=True)]
    yield Case("Slice", [x, *d.indices([corner, sizes])], {})
    order = d.random.permutation(rank)
    yield Case(d.one_of("Transpose", "ConjugateTranspose"), [x, d.indices(order)], {})
    yield Case("ReverseV2", [x, d.indices(order[: d.between(0, rank)] - d.one_of(0, rank))], {})
    yield Case("Tile", [x, d.indices([d.one_of(1, 1, 2, 3) for _ in x.shape])], {})
    wider = [d.one_of(3, 40) if size == 1 and x.size < 99 else size for size in x.shape]
    yield Case("BroadcastTo", [x, np.int32(d.between(0, 2, int(rank < 5)) + wider)], {})


def pieces(d):
    x = d.array(d.shape(), *MOVED)
    axis, count = d.axis(x.ndim), d.between(1, 4)
    alike = [d.array(x.shape, x.dtype) for _ in range(count)]
    yield Case("Pack", [alike], {"axis": d.axis(x.ndim + 1)})
    cuts = sorted(d.between(0, x.shape[axis], count))
    yield Case("ConcatV2", [np.split(x, cuts, axis), d.indices(axis)], {})
    if 0 < x.shape[axis] < 10:
        yield Case("Unpack", [x], {"num": x.shape[axis], "axis": axis})
    yield Case("Split", [np.int32(axis), np.concatenate(alike, axis)], {"num_split": count})
    sizes = np.diff([0, *cuts, x.shape[axis]])
    sizes[d.between(0, count) :][: d.flag()] = -1
    yield Case("SplitV", [x, d.indices(sizes), np.int32(axis)], {"num_split": count + 1})


def fills(d):
    x = d.array(d.shape(0), *MOVED)
    value, paddings = d.array((), x.dtype), np.int32(d.between(0, 2, (x.ndim, 2))).reshape(-1, 2)
    yield Case("Fill", [d.indices(x.shape), value], {})
    yield Case(d.one_of("ZerosLike", "OnesLike"), [x], {})
    yield d.one_of(Case("Pad", [x, paddings], {}), Case("PadV2", [x, paddings, value], {}))
    yield Case("Size", [x], d.one_of({}, {"out_type": tf.int64.as_datatype_enum}))


def gathers(d):
    x = d.array([size or 1 for size in d.shape()], *MOVED)
    axis = d.between(0, x.ndim - 1)
    batch = d.between(0, axis)
    picks = d.between(0, x.shape[axis] - 1, (*x.shape[:batch], *d.between(1, 3, d.between(0, 2))))
    given = np.int32(axis - d.one_of(0, x.ndim))
    yield Case("GatherV2", [x, d.indices(picks), given], {"batch_dims": batch})
    picks = [d.between(0, size - 1, 6) for size in x.shape[: axis + 1]]
    yield Case("GatherNd", [x, d.indices(np.transpose(picks).reshape(2, 3, -1))], {})


def rolls(d):
    x, count = d.array(d.shape(), *MOVED), d.between(1, 3)
    axes = d.indices([d.axis(x.ndim) for _ in range(count)])
    yield Case("Roll", [x, d.indices(d.between(-200, 200, count)), axes], {})
    tall = d.array([d.between(1, 3000), d.between(2, 9)], "float32")
    yield Case("Roll", [tall, np.int32(d.between(-9, 9)), np.int32(-1)], {})


def _wide(x):
    return "complex128" if x.dtype.kind == "c" else "float64"


def reductions(d):
    x = d.array(d.shape(0), *INEXACT, around=1, spread=0.02)
    axes = d.indices(d.random.permutation(x.ndim)[: d.between(0, x.ndim)] - d.one_of(0, x.ndim))
    for op in ("Sum", "Mean", "Prod", *(() if x.dtype.kind == "c" else ("Max", "Min"))):
        yield Case(op, [x, axes], {"keep_dims": d.flag()}, _wide(x))
    x = d.array(d.shape(), "float64", "float16", "int64", spread=3).round()
    yield Case(d.one_of("ArgMax", "ArgMin"), [x, np.int32(d.axis(x.ndim))], {})
    x = d.array(d.shape(2), "float64", "complex64", "complex128")
    yield Case("AddN", [[x, x[::-1]]], {})
    yield Case("AddN", [[x.round(), x.round() + 1, 3 * x.round()]], {})
    yield Case("BiasAdd", [x, d.array(x.shape[-1:], x.dtype)], {})
    yield Case("BiasAdd", [x, d.array(x.shape[1:2], x.dtype)], {"data_format": "NCHW"})


def scans(d):
    for op, more in (("Cumprod", ("float32", "int32", "int64")), ("Cumsum", ())):
        x = d.array(d.shape(), *INEXACT, *more, around=1, spread=0.05)
        # TensorFlow rounds a half at each step, and may fuse the steps of a complex product.
        wider = _wide(x) if x.dtype == "float16" or x.dtype.kind == "c" else None
        flags = {"exclusive": d.flag(), "reverse": d.flag()}
        yield Case(op, [x, d.indices(d.axis(x.ndim))], flags, wider)


def products(d):
    rows, depth, columns = (d.one_of(0, 1, 1, 2, 3, 7, 16, 25, 50) for _ in range(3))
    long = d.one_of((0, 0, 0), (0, 0, 0), (100, 0, 0), (0, 290, 0), (0, 0, 520))
    rows, depth, columns = np.add((rows, depth, columns), long)
    dtype, flips = d.one_of(*INEXACT), (d.flag(), d.flag())
    shapes = [(rows, depth)[:: -1 if flips[0] else 1], (depth, columns)[:: -1 if flips[1] else 1]]
    a, b = (d.array(shape, dtype, around=1, spread=0.3) for shape in shapes)
    yield Case("MatMul", [a, b], {"transpose_a": flips[0], "transpose_b": flips[1]}, _wide(a))
    batches = d.one_of(((2,), ()), ((), (2,)), ((2, 1), (3,)), ((2,), (1, 2)))
    a, b = (
        d.array(n + s, dtype, around=1, spread=0.3) for n, s in zip(batches, shapes, strict=True)
    )
    yield Case("BatchMatMulV2", [a, b], {"adj_x": flips[0], "adj_y": flips[1]}, _wide(a))


def windows(d):
    def per_axis(most, count):
        return [1, *d.between(1, most, count), 1]

    padding, channels = d.one_of("SAME", "VALID"), d.one_of(1, 2, 3, 5, 8, 20)
    images = d.array(
        [d.between(1, 2), *d.between(1, 13, 2), channels], "float32", "uint8", "float64"
    )
    sizes = {"ksizes": per_axis(4, 2), "strides": per_axis(3, 2), "rates": per_axis(3, 2)}
    yield Case("ExtractImagePatches", [images], {**sizes, "padding": padding})
    volumes = d.array([d.between(1, 2), *d.between(3, 9, 3), channels], "float32", around=3)
    sizes = {"ksize": per_axis(3 if padding == "VALID" else 5, 3), "strides": per_axis(3, 3)}
    # With a longer stride, TensorFlow's own kernels disagree. That has a test of its own.
    sizes["strides"] = np.minimum(sizes["strides"], np.add(sizes["ksize"], 1)).tolist()
    yield Case("MaxPool3D", [volumes - 4], {**sizes, "padding": padding})
    yield Case("AvgPool3D", [volumes], {**sizes, "padding": padding}, "float32")


def crops(d):
    batch, count = d.between(1, 3), d.one_of(0, 1, 5, 5)
    shape = [batch, *d.between(1, 9, 2), d.one_of(1, 2, 3, 4, 6, 8, 19)]
    image = d.array(shape, "float32", "float32", "uint8", "float16", "int32", "float64")
    # Eighths land exactly on pixels and edges. Either kind may be flipped, or outside the image.
    boxes = d.one_of(
        d.random.uniform(-0.2, 1.2, (count, 4)), d.random.integers(-1, 10, (count, 4)) / 8
    )
    inputs = [image, np.float32(boxes), np.int32(d.between(0, batch - 1, count))]
    attributes = {
        "method": d.one_of("bilinear", "nearest"),
        "extrapolation_value": d.one_of(0.0, -2.5),
    }
    yield Case("CropAndResize", [*inputs, np.int32(d.between(1, 9, 2))], attributes)


def detections(d):
    batch, count = d.between(1, 2), d.one_of(0, 1, 9, 60, 400, 1500)
    classes = d.one_of(1, 2, 5, 8, 19)
    centres = d.random.uniform(0, 1, (batch, count, d.one_of(1, classes), 2))
    halves = d.random.uniform(-0.1, d.one_of(0.1, 0.5, 3), centres.shape)
    boxes = np.concatenate([centres - halves, centres + halves], -1).round(d.one_of(1, 6))
    # Few digits make many ties.
    scores = d.random.uniform(-0.2, 1, (batch, count, classes)).round(d.one_of(0, 1, 2, 7))
    limits = np.int32([d.one_of(1, 3, 20, 100), d.one_of(1, 10, 100, 300)])
    thresholds = np.float32([d.one_of(0, 0.3, 0.5, 1), d.one_of(-np.inf, 0, 0.5, 0.97)])
    flags = {"pad_per_class": d.flag(), "clip_boxes": d.flag()}
    inputs = [np.float32(boxes), np.float32(scores), *limits, *thresholds]
    yield Case("CombinedNonMaxSuppression", inputs, flags)


FAMILIES = {
    family.__name__: family
    for family in (
        views,
        pieces,
        fills,
        gathers,
        rolls,
        reductions,
        scans,
        products,
        windows,
        crops,
        detections,
    )
}


@cache
def accepted(family, rounds=60, seed=0):
    """The cases that TensorFlow does not refuse, each with its results."""
    draw, found = Draw(seed), []
    for case in (case for _ in range(rounds) for case in FAMILIES[family](draw)):
        try:
            found.append((case, case.expected()))
        except tf.errors.InvalidArgumentError:
            continue
    assert len(found) >= rounds * 0.9
    return found


def model_of(cases, is_constant=lambda number, array: number % 2 and array.dtype.kind == "i"):
    """One model of (case, results) pairs, and its inputs. Half have constant index operands."""
    graph, feeds = Subgraph(), []
    for number, (case, results) in enumerate(cases):
        operands = []
        for array in case.arrays:
            if array.size and is_constant(number, array):
                operands.append(constant(array))
            else:
                operands.append(Tensor(f"x{len(feeds)}", array.dtype.name, array.shape))
                graph.inputs.append(operands[-1])
                feeds.append(array)
        outputs = [
            Tensor(f"y{number}_{k}", y.dtype.name, (-1,) * y.ndim) for k, y in enumerate(results)
        ]
        graph.operators.append(operator(case.op, operands, outputs, case.attributes))
        graph.outputs += outputs
    return Model([graph]), feeds


def assert_results(cases, results, roundings=0):
    expected = [(case, each) for case, results in cases for each in results]
    for (case, want), got in zip(expected, results, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), str(case)
        if want.dtype.kind in "fc" and (case.computed_as or roundings):
            # Terms have one sign, so the error is relative. A half is rounded once, from float32.
            steps = 1 if want.dtype == "float16" else 64 if case.op == "Prod" else 16
            tolerance = max(steps, roundings) * np.finfo(want.dtype).eps
            np.testing.assert_allclose(got, want, tolerance, roundings * 1e-7, err_msg=str(case))
        else:
            np.testing.assert_array_equal(got, want, str(case))


def check_family(family, run):
    """`run(model, inputs)` gives the outputs."""
    cases = accepted(family)
    model, feeds = model_of(cases)
    assert_results(cases, run(to_bytes(model), feeds))
