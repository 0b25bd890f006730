"""The scatters, segments, counts and searches: through `convert`, and on what no draw holds."""

import numpy as np
import pytest
import tensorflow as tf
from support import RUNTIMES, run

from tflite_ops import converter, model_file
from tflite_ops.model_file import operator, schema, to_bytes
from tflite_ops.ops.scatters import WRITTEN_IN_BUILTINS
from tools.calls.call import Call
from tools.calls.models import assert_results, model_of

NAN, INF = np.nan, np.inf
RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 9, (5, 4))
IDS = np.int32([2, 0, 2, 3, 1])


def case(name, *inputs, **attributes):
    types = {key: attributes.pop(key) for key in ("out_idx", "index_type") if key in attributes}
    call = Call.of(name, list(inputs), attributes)
    outputs = (each.type for each in call.op.definition.outputs)
    chosen = {key: "int32" for key in outputs if key in call.op.variables} | call.all_types | types
    call = Call(call.op, call.inputs, call.attributes, chosen)
    return call, call.expected()


def assert_agree(cases):
    model, feeds = model_of(cases)
    assert_results(cases, run(to_bytes(model), feeds))


def converted(function, dtypes):
    """The file, its inputs, and TensorFlow's results of `function(x, ids)` in each type."""

    def each_type(ids, *xs):
        results = {x.dtype.name: function(x, ids) for x in xs}
        return {f"{key}_{k}": y for key, ys in results.items() for k, y in enumerate(ys)}

    inputs = {"ids": IDS, **{dtype: X.astype(dtype) for dtype in dtypes}}
    specs = [tf.TensorSpec([None, *x.shape[1:]], x.dtype, name) for name, x in inputs.items()]
    content = converter.convert(tf.function(each_type, specs, autograph=False), check=False)
    return content, inputs, each_type(*map(tf.constant, inputs.values()))


def assert_runs(content, inputs, expected, **options):
    for runtime in RUNTIMES:
        got = run(content, inputs, runtime, **options)
        for name, value in expected.items():
            assert (got[name].dtype, got[name].shape) == (value.dtype, value.shape), name
            np.testing.assert_allclose(got[name], value, 2e-3, err_msg=f"{name} on {runtime}")


def test_public_functions_convert_in_types_that_builtins_lack():
    def functions(x, ids):
        rows, runs = ids[:, None], tf.sort(ids)
        return [
            tf.tensor_scatter_nd_update(x, rows, x),
            tf.tensor_scatter_nd_add(x, rows, x),
            tf.tensor_scatter_nd_max(x, rows, x),
            tf.scatter_nd(rows, x, [6, 4]),
            tf.dynamic_stitch(*(tf.dynamic_partition(each, ids % 2, 2) for each in (ids, x))),
            tf.math.segment_sum(x, runs),
            tf.math.segment_mean(x, runs),
            tf.math.unsorted_segment_min(x, ids, 4),
            *tf.math.top_k(x, tf.cast(ids[0], tf.int64)),
            *tf.unique_with_counts(x[:, 0]),
            tf.searchsorted(tf.cumsum(x, 1), x),
            tf.one_hot(ids, 3, x[0, 0], x[0, 1]),
            tf.pad(x, [[2, 0], [1, 3]], "REFLECT"),
            tf.matmul(x[None], x[None], adjoint_b=True),
            tf.reduce_max(x, 0),
            tf.cumsum(x),
        ]

    assert_runs(*converted(functions, ["float64", "float16", "int16", "int64", "float32"]))


def test_scatters_that_have_builtins_need_no_library():
    def functions(x, ids):
        keywords = {"indices": ids[:, None], "updates": x}
        return [
            getattr(tf.raw_ops, name)(
                **keywords, **({"shape": [4, 4]} if name == "ScatterNd" else {"tensor": x})
            )
            for name, dtypes in WRITTEN_IN_BUILTINS.items()
            if x.dtype.name in dtypes
        ]

    content, inputs, expected = converted(functions, WRITTEN_IN_BUILTINS["TensorScatterUpdate"])
    assert not any(each.is_custom for each in model_file.load(content).operators())
    assert_runs(content, inputs, expected, stock=True)
    assert_runs(content, inputs, expected)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nan_infinities_and_zeros(dtype):
    x = np.array([NAN, 1, 1, NAN, -INF, -INF, INF, 2, 0, INF], dtype)
    ids, wide = np.int32([0, 0, 1, 1, 2, 2, 4, 4, 5, 6]), np.tile(x[:, None], 19)
    cases = [case("CumulativeLogsumexp", x, np.int32(0), reverse=flag) for flag in (False, True)]
    for data in (x, wide):
        for kind in ("Max", "Min"):
            cases.append(case(f"Segment{kind}", data, ids))
            cases.append(case(f"UnsortedSegment{kind}", data, ids, np.int32(8)))
            cases.append(case(f"TensorScatter{kind}", data, ids[::-1, None], data))
    cases += [case(f"{side}Bound", np.sort(x)[None], x[None]) for side in ("Lower", "Upper")]
    cases += [case("UniqueWithCounts", x), case("UniqueV2", wide, np.int32([0]))]
    # TensorFlow tells the zeros of a half type apart.
    cases += [case("ListDiff", x, np.array([NAN, 0 if dtype == "float16" else -0.0, INF], dtype))]
    cases += [case("TopKV2", np.array([0, -0.0, -INF, 0, INF, -1], dtype), np.int32(6))]
    if dtype == "float32":
        scores = np.float32([[1, NAN], [1, -INF], [INF, 0], [1, 0]])
        cases.append(case("InTopKV2", scores, np.zeros(4, np.int32), np.int32(2)))
        cases.append(case("HistogramFixedWidth", x[4:], np.float32([-3e38, 3e38]), np.int32(3)))
        cases.append(case("HistogramFixedWidth", x, np.float32([-np.inf, 3]), np.int32(1)))
    assert_agree(cases)


def test_top_k_puts_nan_last():
    """TensorFlow's order is arbitrary then."""
    call, results = case("TopKV2", np.float64([1, NAN, -INF, -NAN, 3]), np.int32(4))
    model, feeds = model_of([(call, results)])
    assert run(to_bytes(model), feeds)[1].tolist() == [4, 0, 2, 1]


def test_the_ends_of_integer_types():
    cases = []
    for dtype in ("int8", "uint16", "int32", "int64", "uint64"):
        ends = np.iinfo(dtype)
        x = np.array([ends.max, ends.min, 1, ends.max - 1, ends.min + 1, 0] * 9, dtype)
        cases += [case("TopKV2", x, np.int32(k)) for k in (1, 3, 54)]
        cases += [case(name, x, np.int32(0)) for name in ("Sum", "Prod", "Max", "Min", "Cumprod")]
        cases += [case("Max", x[:0], np.int32(0)), case("UniqueWithCounts", x)]
        cases += [case("UnsortedSegmentMax", x, np.arange(54) % 6, np.int32(7))]
    assert_agree(cases)


def test_inputs_longer_than_a_batch_of_indices():
    count = 1500
    x, ids = RANDOM.integers(-500, 500, count), RANDOM.integers(0, 40, count, np.int32)
    pairs, size = ids.reshape(-1, 2), np.int32(30)
    cases = [
        case("TensorScatterAdd", np.zeros((40, 40), np.int64), pairs, x[::2]),
        case("UnsortedSegmentSum", x, ids - 1, np.int32(39)),
        case("DenseBincount", ids.reshape(-1, 3), size, x.reshape(-1, 3)),
        case("RaggedBincount", np.int64([0, 0, 700, 700, count]), ids, size, x),
        case("OneHot", ids.reshape(-1, 3), size, x[0], x[1], axis=1),
        case("HistogramFixedWidth", x, np.int64([-300, 400]), size),
        case("UniqueWithCounts", x),
        *(case("TopKV2", each, np.int32(k)) for each in (x, np.sort(x)) for k in (1, 30, count)),
        *(case(f"Segment{kind}", x, np.sort(ids // 9)) for kind in ("Sum", "Mean", "Max")),
    ]
    assert_agree(cases)


def test_the_delegate_takes_over_slow_builtins(runtime):
    x, pads = np.float32([[NAN, 2, 1], [4, NAN, 4]]), np.int32([[1, 1], [2, 0]])
    symmetric = schema.MirrorPadOptionsT(mode=schema.MirrorPadMode.SYMMETRIC)
    builtins = [
        ("UNIQUE", schema.UniqueOptionsT(), case("Unique", x.ravel())),
        ("UNSORTED_SEGMENT_MAX", None, case("UnsortedSegmentMax", x, IDS[:2] * 0, IDS[0])),
        ("ONE_HOT", schema.OneHotOptionsT(0), case("OneHot", IDS, IDS[0], *x[0, 1:], axis=0)),
        ("MIRROR_PAD", schema.MirrorPadOptionsT(), case("MirrorPad", x, pads, mode="REFLECT")),
        ("MIRROR_PAD", symmetric, case("MirrorPad", x, pads, mode="SYMMETRIC")),
    ]
    cases = [each for _, _, each in builtins]
    model, feeds = model_of(cases)
    graph = model.subgraphs[0]
    graph.operators = [
        operator(name, old.inputs, old.outputs, options)
        for (name, options, _), old in zip(builtins, graph.operators, strict=True)
    ]
    assert_results(cases, run(to_bytes(model), feeds, runtime))
