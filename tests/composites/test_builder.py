"""The builder's functions against NumPy, in every type, with fixed and with dynamic sizes."""

import numpy as np
import pytest
from support import RUNTIMES, run

from tflite_ops import converter
from tflite_ops.converter.lowering.writer import write
from tflite_ops.language import builder as b
from tflite_ops.language import dtypes as dt
from tflite_ops.model_file import Model, Subgraph, Tensor, to_bytes
from tflite_ops.model_file.terms import term_of

# Some runtime's Python can neither feed nor read the two that are left out.
TYPES = [each.name for each in dt.ALL if each.name not in ("bfloat16", "uint16")]
X = np.arange(24).reshape(2, 3, 4) * 7 % 5

# Each is written once for terms and once for arrays, on a tensor of X's shape.
MOVES = [
    (lambda x: x, lambda x: x),
    (lambda x: x[1, ::-2], lambda x: x[1, ::-2]),
    (lambda x: x[..., -1], lambda x: x[..., -1]),
    (lambda x: x[:, 1 : x.sizes[0] + 1], lambda x: x[:, 1:3]),
    (lambda x: x.take([[2, 0]], -1), lambda x: x.take([[2, 0]], -1)),
    (lambda x: x.reshape(b.product(x.sizes[:2]), 4), lambda x: x.reshape(6, 4)),
    (lambda x: b.transpose(x, [-1, 0, 1]), lambda x: x.transpose(2, 0, 1)),
    (lambda x: b.concatenate([x, x[:, :1]], -2), lambda x: np.hstack([x, x[:, :1]])),
    (lambda x: b.stack(b.unstack(x, 3, 1)[::-1], -1), lambda x: x[:, ::-1].transpose(0, 2, 1)),
    (lambda x: b.pad(x[0], [(1, 0), (0, x.sizes[0])]), lambda x: np.pad(x[0], [(1, 0), (0, 2)])),
    (lambda x: b.pad(x[0, 0], [(1, 1)], 1), lambda x: np.pad(x[0, 0], 1, constant_values=1)),
    (lambda x: b.full([x.sizes[1]], 1, x.dtype), lambda x: np.ones(3, x.dtype)),
    (lambda x: b.broadcast_to(b.expand_dims(x[0, 0], -1), [4, 2]), lambda x: x[0, [0, 0]].T),
    (lambda x: b.where(b.arange(x.sizes[2]) < 2, x, 0), lambda x: x * (np.arange(4) < 2)),
    (
        lambda x: b.where(b.arange(2).reshape(2, 1, 1, 1, 1, 1) > 0, x, 0),
        lambda x: np.stack([x * False, x]).reshape(2, 1, 1, 2, 3, 4),
    ),
]
ARITHMETIC = [
    (lambda x: 9 + x * x[0] - x, lambda x: 9 + x * x[0] - x),
    (lambda x: x.reshape(2, 1, 3, 1, 4) * x[0], lambda x: x.reshape(2, 1, 3, 1, 4) * x[0]),
    (lambda x: b.reduce("SUM", x, [0, -1]), lambda x: x.sum((0, -1), x.dtype)),
    (lambda x: b.equal(x, x[1]), lambda x: x == x[1]),
]
ORDER = [
    (lambda x: b.minimum(b.maximum(x, 1), x[0]), lambda x: np.minimum(np.maximum(x, 1), x[0])),
    (lambda x: b.reduce("REDUCE_MAX", x, [1], keep_dims=True), lambda x: x.max(1, keepdims=True)),
    (lambda x: (x >= 2) & ~(x > 3), lambda x: (x >= 2) & (x <= 3)),
]
PRODUCTS = [(lambda x: b.matmul(x, b.transpose(x[0], [1, 0])), lambda x: x @ x[0].T)]


def pairs_for(dtype):
    numbers = [] if dtype == "bool" else ARITHMETIC
    is_ordered = dtype not in ("bool", "uint64") and "complex" not in dtype
    is_inexact = "float" in dtype or "complex" in dtype
    return MOVES + numbers + ORDER * is_ordered + PRODUCTS * is_inexact


def model_of(functions, dtype, shape):
    x = Tensor("x", dtype, shape)
    results = [function(term_of(x)) for function in functions]
    outputs = [Tensor(f"y{k}", y.dtype, y.known_shape) for k, y in enumerate(results)]
    return Model([Subgraph([x], outputs, write(results, outputs))])


@pytest.mark.parametrize("shape", [X.shape, (-1, -1, 4)], ids=["fixed", "dynamic"])
@pytest.mark.parametrize("dtype", TYPES)
def test_results_and_their_shapes(dtype, shape):
    x, pairs = X.astype(dtype), pairs_for(dtype)
    model = model_of([build for build, _ in pairs], dtype, shape)
    content = converter.convert(to_bytes(model), check=False)
    for runtime in RUNTIMES:
        results = zip(pairs, run(content, [x], runtime), model.subgraphs[0].outputs, strict=True)
        for (_, reference), got, declared in results:
            np.testing.assert_array_equal(got, reference(x), declared.name, strict=True)
            assert all(n in (m, -1) for m, n in zip(got.shape, declared.shape, strict=True))
            assert -1 in shape or -1 not in declared.shape


def test_equal_steps_are_shared_and_indices_of_fixed_sizes_are_stored():
    def build(x):
        rows = b.arange(x.sizes[0]).reshape(2, 1, 1)
        x / 3  # Nothing needs this.
        return b.where(rows < 1, x * x, x * x + 1)

    operators = model_of([build], "float32", X.shape).operators()
    assert [each.name for each in operators] == ["MUL", "ADD", "SELECT_V2"]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_check_fails_at_conversion_or_in_the_run(runtime):
    def build(x):
        return b.checked(x, b.equal(x.sizes[0], 2), "it needs two rows")

    with pytest.raises(b.CannotLower, match="two rows"):
        model_of([build], "float32", (3,))
    content = to_bytes(model_of([build], "float32", (-1,)))
    assert run(content, [np.float32([4, 5])], runtime, stock=True)[0].tolist() == [4, 5]
    with pytest.raises(RuntimeError, match="out of bounds"):
        run(content, [np.float32([4, 5, 6])], runtime, stock=True)


def test_mistakes_are_named():
    x = term_of(Tensor("x", shape=(2, 3)))
    with pytest.raises(TypeError, match="`where`"):
        bool(x > 0)
    with pytest.raises(b.CannotLower, match="do not broadcast"):
        x + x[:, 0]
    with pytest.raises(TypeError, match="no option 'axes'"):
        write(b.op("GATHER", [x, x], None, axes=0), [Tensor("y")])
