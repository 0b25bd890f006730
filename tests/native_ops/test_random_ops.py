"""The random ops on many numbers, where rare paths run, and on parameters that have no answer."""

import re

import numpy as np
import pytest
from support import run

from tflite_ops.model_file import Model, Subgraph, constant, schema, to_bytes
from tflite_ops.ops.nodes import Node, Operand
from tools.calls.call import Call
from tools.calls.models import assert_results, model_of

i32, i64, f32 = np.int32, np.int64, np.float32
SEED, KEYED = i32([1, 2]), [np.uint64([5]), np.uint64([2**64 - 1000, 3]), i32(1)]
UNIGRAMS = {"num_true": 1, "num_sampled": 3, "unique": True, "seed": 1}


def call_of(name, inputs, attributes=None, **types):
    call = Call.of(name, inputs, attributes)
    return Call(call.op, call.inputs, call.attributes, types)


def assert_as_tensorflow(calls, **options):
    cases = [(call, call.expected()) for call in calls]
    model, feeds = model_of(cases)
    assert_results(cases, run(to_bytes(model), feeds, **options))


def test_rejection_samplers_take_tensorflows_turns(isa):
    """Some of the truncated numbers are within a rounding of the truncation."""
    rates, n = np.geomspace(0.01, 1e6, 50), i32([1000, 50])
    assert_as_tensorflow(
        [
            call_of("StatelessTruncatedNormalV2", [i32([3_000_000]), *KEYED], dtype="float32"),
            call_of("StatelessRandomGammaV3", [n, *KEYED, rates]),
            call_of("StatelessRandomPoisson", [n, SEED, rates], dtype="int32"),
            call_of("StatelessRandomBinomial", [n, SEED, rates.round(), 0.37], dtype="int32"),
            # The mean is 10 only once it is rounded to float32.
            call_of("StatelessRandomBinomial", [n, SEED, f32(1000), f32(0.01)], dtype="int32"),
        ],
        isa=isa,
    )


def test_a_large_vocabulary_runs_and_a_larger_is_refused():
    def call(size):
        given = {"range_max": size, "unigrams": (np.arange(size) % 7 + 0.5).tolist()}
        return call_of("FixedUnigramCandidateSampler", [i64([[7]])], UNIGRAMS | given)

    assert_as_tensorflow([call(10_000)])
    outputs = [Operand(each) for each in ("int64", "float32", "float32")]
    larger = call(200_001)
    refusal = larger.op.refusal(Node([Operand("int64")], outputs, larger.attributes))
    assert refusal == "not with more than 200,000 items in 'unigrams'"


@pytest.mark.parametrize("name", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"])
def test_a_builtin_starts_from_the_stock_kernels_seeds(name, runtime):
    graph, options = Subgraph(), schema.RandomOptionsT()
    options.seed, options.seed2 = 11, -22
    shape = constant([100], "int32")
    graph.outputs = [graph.add(name, shape, dtype="float32", shape=(100,), options=options)]
    content = to_bytes(Model([graph]))
    stock = run(content, [], runtime, delegate_options={"replace_builtins": False})
    np.testing.assert_allclose(run(content, [], runtime), stock, rtol=5e-7)


def test_a_float_result_shows_parameters_that_have_no_number():
    odd = f32([np.nan, np.inf, 1e6])
    calls = [
        call_of("StatelessRandomPoisson", [i32([3]), SEED, odd], dtype="float16"),
        call_of("StatelessRandomBinomial", [i32([3]), SEED, odd, f32([0.5, 0.5, np.nan])]),
    ]
    model, feeds = model_of(list(zip(calls, [[odd[:1].astype("f2")], [odd]], strict=True)))
    poisson, binomial = run(to_bytes(model), feeds)
    np.testing.assert_array_equal(poisson, [np.nan, np.inf, np.inf])
    assert not np.isfinite(binomial).any()


def _poisson(rate):
    return call_of("StatelessRandomPoisson", [i32([2]), SEED, f32(rate)], dtype="int32")


def _bounded(*parameters):
    return call_of("StatelessParameterizedTruncatedNormal", [i32([2]), SEED, *f32(parameters)])


def _unigrams(*counts):
    given = {"range_max": len(counts), "unigrams": list(counts)}
    return call_of("FixedUnigramCandidateSampler", [i64([[0]])], UNIGRAMS | given)


def _uniform(shape, algorithm=1):
    return call_of("StatelessRandomUniformV2", [shape, *KEYED[:2], i32(algorithm)], dtype="float32")


BAD_CALLS = [
    (_uniform(i32([2, -1])), "a dimension of the output is -1"),
    (_uniform(i32([2**31 - 1] * 3)), "too large for memory"),
    (_uniform(i32([2]), algorithm=2), "the algorithm is 2, and must be Philox"),
    (_poisson(np.nan), "a parameter is NaN, or too large for int32"),
    (_poisson(3e9), "a parameter is NaN, or too large for int32"),
    (_bounded(0, 0, -1, 1), "stddev 0 must be positive"),
    (_bounded(np.nan, 1, -1, 1), "found no number in [-1, 1] for the mean nan"),
    (_unigrams(1.0, 0.0, 1.0), "only 2 classes are likely enough"),
    (_unigrams(1.0, -1.0, 1.0), "unigrams has a weight of -1"),
    (call_of("RandomIndexShuffle", [i32(6), i32([1, 2, 3]), i32(5)]), "outside [0, max_index]"),
]


@pytest.mark.parametrize(("call", "message"), BAD_CALLS, ids=[each[1] for each in BAD_CALLS])
def test_the_error_names_the_op_and_the_cause(call, message):
    model, feeds = model_of([(call, call.blank_results())])
    with pytest.raises(RuntimeError, match=f"{call.op.custom_name}: .*{re.escape(message)}"):
        run(to_bytes(model), feeds)
