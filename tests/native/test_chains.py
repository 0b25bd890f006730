"""Arithmetic that stays in registers gives NumPy's bits, whatever is stored, shared or repeated."""

import numpy as np
import pytest
from native.graphs import model
from support import Runner

from tflite_ops.model_file import Tensor, constant

UNARY = {
    "Neg": np.negative,
    "Abs": np.abs,
    "Square": np.square,
    "Sqrt": np.sqrt,
    "Floor": np.floor,
    "Reciprocal": np.reciprocal,
    # Too long for a link, so it ends a chain.
    "Sign": lambda x: np.sign(x) + 0,
}
BINARY = {
    "AddV2": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "RealDiv": np.divide,
    "Maximum": lambda x, y: np.where((y > x) | np.isnan(y), y, x),
}
# Dense, one value, one value per tile, and a row.
SHAPES = [
    [(1, 1), (1, 1), (1, 1)],
    [(3, 67), (3, 67), (1, 1)],
    [(3, 9000), (3, 1), (3, 1)],
    [(3, 1), (70, 1, 131), (1, 131)],
]


def random_steps(random, count):
    """Most steps read the one before. The values start with three inputs and a constant."""
    steps = []
    for known in range(4, 4 + count):
        operands = [known - 1 if random.random() < 0.8 else random.integers(known)]
        name = random.choice(list(UNARY if random.random() < 0.3 else BINARY))
        if name in BINARY:
            operands.append(random.integers(known if random.random() < 0.4 else 4))
        steps.append((str(name), list(random.permutation(operands))))
    return steps


def evaluate(steps, values, apply):
    values = list(values)
    for name, operands in steps:
        if name == "Sqrt":
            values.append(apply(name, apply("Abs", values[operands[0]])))
        else:
            values.append(apply(name, *(values[k] for k in operands)))
    return values


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("seed", range(10))
def test_each_runtime(seed, dtype, runtime):
    check_random_arithmetic(seed, dtype, runtime=runtime)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("seed", range(10, 20))
def test_each_isa(seed, dtype, isa):
    check_random_arithmetic(seed, dtype, isa=isa)


def check_random_arithmetic(seed, dtype, **where):
    random = np.random.default_rng(seed)
    steps = random_steps(random, 4 + 5 * (seed % 10))
    outputs = sorted({3 + len(steps), *random.integers(4, 4 + len(steps), 4)})
    scalar = np.full((1, 1, 1), 0.75, dtype)

    def build(add, *inputs):
        def apply(name, *operands):
            return add(name, *operands, dtype=dtype, shape=(-1, -1, -1))

        values = evaluate(steps, [*inputs, constant(scalar)], apply)
        return [values[k] for k in outputs]

    content = model([Tensor(f"x{k}", dtype, (-1, -1, -1)) for k in range(3)], build)
    with Runner(content, **where) as runner, np.errstate(all="ignore"):
        for shapes in SHAPES:
            inputs = [random.uniform(0.5, 2, (1, *shape)[-3:]).astype(dtype) for shape in shapes]
            expected = evaluate(
                steps, [*inputs, scalar], lambda name, *xs: (UNARY | BINARY)[name](*xs)
            )
            for got, k in zip(runner(inputs), outputs, strict=True):
                np.testing.assert_array_equal(got, expected[k])
                is_number = ~np.isnan(got)
                assert np.array_equal(
                    np.signbit(got)[is_number], np.signbit(expected[k])[is_number]
                )
