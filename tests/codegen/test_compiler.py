"""The expression type, its back ends and the SIMD primitives, against plain NumPy."""

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import BuiltinOperator
from support import run
from support.models import one_op

from tflite_ops import math as m
from tflite_ops.build.builder import build_library
from tflite_ops.build.sources import library_sources
from tflite_ops.build.targets import host_target
from tflite_ops.codegen.builtin_codes import BUILTIN_CODES
from tflite_ops.language import dtypes as dt
from tflite_ops.language.evaluate import evaluate
from tflite_ops.language.expr import Expr, TraceError, lookup, select
from tflite_ops.language.trace import Graph, branch, cold, loop, shared
from tflite_ops.ops import registry
from tflite_ops.ops.definition import Op, Signature, Types

TABLE_SIZES = [2, 4, 8, 16, 32, 64]
FLOATS = [dt.float32, dt.float64]


def looks_up(size, through=None):
    def body(x):
        value = x.to(through or x.dtype)
        table = [i * i + 1 for i in range(size)]
        return lookup(table, value.to(value.dtype.signed), value.dtype).to(x.dtype)

    return body, lambda x: (x.astype(int) % size) ** 2 + 1


def halvings(x):
    """Lanes stop at different steps, and the state swaps places at each."""

    def step(value, first, second):
        return value > 2, value * 0.5, second, first + 1

    _, first, second = loop(step, (abs(x), x * 0, x * 0 + 10), limit=6)
    return first * 100 + second


def count_halvings(x):
    def one(value):
        first, second = 0, 10
        for _ in range(6):
            again, value, first, second = value > 2, value / 2, second, first + 1
            if not again:
                break
        return first * 100 + second

    return np.array([one(abs(each)) for each in x])


@shared
def both_ways(x):
    return x + 1, x - 1


def regions(x):
    def middle(x):
        return cold(x == 50, lambda y: -y, x, otherwise=both_ways(x)[1])

    return cold(x < -90, lambda y: y * 3, x, otherwise=branch(x > 0, middle, x, otherwise=x))


BODIES = {f"Lookup{size}": looks_up(size) for size in TABLE_SIZES} | {
    "LookupInDoubles": looks_up(4, through=dt.float64),
    "Halvings": (halvings, count_halvings),
    "Regions": (regions, lambda x: np.select([x < -90, x == 50, x > 0], [3 * x, -x, x - 1], x)),
}
OPS = {
    name: Op(body, Types(FLOATS), group="own", custom_name=name)
    for name, (body, _) in BODIES.items()
}
INPUT = np.random.default_rng(0).permutation(np.arange(-100.0, 103.0))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    target = host_target()
    path = tmp_path_factory.mktemp("compiler") / target.library_name
    build_library(target, library_sources(target.isas, ops=OPS.values()), path)
    return path


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", BODIES)
def test_compiled_nodes(name, dtype, isa, library):
    x = INPUT.astype(dtype.name)
    (y,) = run(
        one_op(name, dtype=dtype.name), {"x": x}, "litert", isa=isa, library=library
    ).values()
    np.testing.assert_array_equal(y, BODIES[name][1](INPUT))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", BODIES)
def test_evaluated_nodes(name, dtype):
    (y,) = evaluate(OPS[name].kernel(Signature((dtype,), dtype)).graph, INPUT)
    assert y.dtype == dtype.name
    np.testing.assert_array_equal(y, BODIES[name][1](INPUT))


@pytest.mark.parametrize(("name", "reference"), [("sin", np.sin), ("asinh", np.arcsinh)])
def test_the_evaluator_runs_whole_definitions(name, reference):
    x = np.float32([-0.0, 1e-40, 0.3, -7, 1e10, 3e38])
    graph = registry.elementwise_ops()[name].kernel(Signature((dt.float32,), dt.float32)).graph
    np.testing.assert_array_max_ulp(evaluate(graph, x)[0], np.float32(reference(np.float64(x))), 3)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x if x > 0 else -x, "no truth value"),
        (lambda x: x + x.to(dt.float64), "float32 and float64"),
        (lambda x: select(x, x, x), "must be a comparison"),
        (lambda x: (x > 0) > (x > 1), "cannot order conditions"),
        (lambda x: m.cast(x, dtype="float16"), "half types in float32"),
        (lambda x: x & 1, "conditions or integers"),
        (lambda x: x.bits * 0.5, "not a value of type int32"),
        (lambda x: x.view(dt.int64), "cannot view"),
        (lambda x: lookup([1, 2, 3], x.bits, x.dtype), "2\\^n entries"),
        (lambda x: cold(x > 0, lambda y: y.bits, x, otherwise=x), "same types"),
        (lambda x: cold(x > 0, lambda y: y + x, x, otherwise=x), "passed as an argument"),
    ],
)
def test_a_mistake_in_a_definition_is_named(mistake, message):
    with pytest.raises(TraceError, match=message):
        mistake(Expr("input", dt.float32))


def test_python_values_beside_traced_ones_stay_exact():
    x = Expr("input", dt.int64)
    graph = Graph((x,), (m.bitwise_and(x, 2**62 - 1), True & (x > 0)))
    assert evaluate(graph, 50) == [50, True]


def test_builtin_codes_are_the_schemas():
    assert {name: getattr(BuiltinOperator, name) for name in BUILTIN_CODES} == BUILTIN_CODES
