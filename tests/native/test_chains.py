"""Values that stay in registers get the same bits, whatever is stored, shared or repeated."""

import numpy as np
import pytest
from native.graphs import model, vector
from support import Runner

from tflite_ops import math
from tflite_ops.codegen.emit_links import link_numbers
from tflite_ops.codegen.generate import kernels_of, select
from tflite_ops.language.dtypes import float32
from tflite_ops.model_file import Tensor, constant
from tflite_ops.ops import registry
from tflite_ops.ops.definition import Signature
from tools.accuracy.cases import cases
from tools.accuracy.samples import joined, random_inputs, special_inputs

UNARY = {
    "Neg": np.negative,
    "Abs": np.abs,
    "Square": np.square,
    "Sqrt": np.sqrt,
    "Floor": np.floor,
    "Reciprocal": np.reciprocal,
    # It ends a chain, unless it is a long link, as in float32 on most ISAs.
    "Sign": lambda x: np.sign(x) + 0,
}
# Long links, and a kernel that is never one.
LONG = ["Erf", "Exp", "Log", "Tanh", "Sigmoid", "Erfc"]
BINARY = {
    "AddV2": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "RealDiv": np.divide,
    "Maximum": lambda x, y: np.where((y > x) | np.isnan(y), y, x),
}
# Dense, one value, one value per tile, a short row, and one longer than a tile.
SHAPES = [
    [(1, 1), (1, 1), (1, 1)],
    [(3, 67), (3, 67), (1, 1)],
    [(3, 1901), (3, 1901), (3, 1901)],
    [(3, 9000), (3, 1), (3, 1)],
    [(3, 1), (70, 1, 131), (1, 131)],
    [(5, 4001), (1, 4001), (5, 1)],
]


def random_steps(random, count, unary=UNARY):
    """Most steps read the one before. The values start with three inputs and a constant."""
    steps = []
    for known in range(4, 4 + count):
        operands = [known - 1 if random.random() < 0.8 else random.integers(known)]
        name = random.choice(list(unary if random.random() < 0.3 else BINARY))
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


def random_model(random, steps, dtype):
    """Also gives the numbers of the values that are its outputs."""
    outputs = sorted({3 + len(steps), *random.integers(4, 4 + len(steps), 4)})

    def build(add, *inputs):
        def apply(name, *operands):
            return add(name, *operands, dtype=dtype, shape=(-1, -1, -1))

        values = evaluate(steps, [*inputs, constant(scalar(dtype))], apply)
        return [values[k] for k in outputs]

    return model([Tensor(f"x{k}", dtype, (-1, -1, -1)) for k in range(3)], build), outputs


def scalar(dtype):
    return np.full((1, 1, 1), 0.75, dtype)


def inputs_of(shapes, random, dtype):
    return [random.uniform(0.5, 2, (1, *shape)[-3:]).astype(dtype) for shape in shapes]


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected)
    is_number = ~np.isnan(got)
    assert np.array_equal(np.signbit(got)[is_number], np.signbit(expected)[is_number])


def check_random_arithmetic(seed, dtype, **where):
    random = np.random.default_rng(seed)
    steps = random_steps(random, 4 + 5 * (seed % 10))
    content, outputs = random_model(random, steps, dtype)
    with Runner(content, **where) as runner, np.errstate(all="ignore"):
        for shapes in SHAPES:
            inputs = inputs_of(shapes, random, dtype)
            expected = evaluate(
                steps, [*inputs, scalar(dtype)], lambda name, *xs: (UNARY | BINARY)[name](*xs)
            )
            for got, k in zip(runner(inputs), outputs, strict=True):
                assert_same(got, expected[k])


def assert_fusion_changes_nothing(content, all_inputs, **where):
    with (
        Runner(content, **where) as fused,
        Runner(content, **where, delegate_options={"fusion": False}) as unfused,
    ):
        for inputs in all_inputs:
            for got, expected in zip(fused(inputs), unfused(inputs), strict=True):
                assert_same(got, expected)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("seed", range(10))
def test_long_links_among_arithmetic(seed, dtype, runtime, isa):
    random = np.random.default_rng(seed)
    steps = [("RealDiv", [0, 1]), ("Log", [4]), ("Mul", [2, 3]), ("Exp", [6]), ("AddV2", [5, 7])]
    steps += random_steps(random, 8 + 6 * seed, LONG)[len(steps) :]
    content, _ = random_model(random, steps, dtype)
    inputs = [inputs_of(shapes, random, dtype) for shapes in SHAPES]
    assert_fusion_changes_nothing(content, inputs, runtime=runtime, isa=isa)


@pytest.mark.parametrize("middle", ["Erf", "Erfc"])
def test_every_length_around_a_block_and_a_tile(middle, runtime, isa):
    """With Erf the program can be one chain. With Erfc, chains and a kernel share its tiles."""
    steps = [("Sub", [3, 0]), ("Mul", [4, 1]), (middle, [5]), ("AddV2", [6, 4]), ("Mul", [7, 2])]
    random = np.random.default_rng(0)
    content, _ = random_model(random, steps, "float32")
    lengths = [*range(1, 132), *(448 * k + more for k in (1, 2, 8) for more in (-1, 0, 64))]
    inputs = [inputs_of([(1, length)] * 3, random, "float32") for length in lengths]
    assert_fusion_changes_nothing(content, inputs, runtime=runtime, isa=isa)


OPS = registry.elementwise_ops().values()
LINKS = link_numbers(kernels_of(select(OPS)))
UNARY_LINKS = [
    case
    for op in OPS
    for case in cases(op)
    if case.signature == Signature((float32,), float32) and case.kernel in LINKS
]


@pytest.mark.parametrize("case", UNARY_LINKS, ids=lambda case: case.name)
def test_a_link_gives_the_bits_of_its_kernel(case, runtime, isa):
    """It loads and stores, and then does neither. Blocks have no rare lane, one, or many."""
    (anything,) = joined(special_inputs(case), random_inputs(case, 3000))
    usual = np.random.default_rng(0).uniform(*case.op.typical[0], 40_000).astype(np.float32)
    usual[::151] = np.resize(anything, len(usual[::151]))

    def build(add, x):
        def apply(x):
            return add(case.op.custom_name, x, options=case.attributes or None)

        return [first := apply(x), add("Neg", first), add("Neg", apply(add("Abs", add("Neg", x))))]

    inputs = [[anything], [usual]]
    assert_fusion_changes_nothing(model([vector()], build), inputs, runtime=runtime, isa=isa)


@pytest.mark.parametrize("length", [57, 130, 1001, 70_001])
def test_no_element_is_computed_twice_in_place(length):
    """A chain's last block overlaps the one before, unless the output is an input."""
    x = np.random.default_rng(0).uniform(1, 2, length).astype(np.float16)
    expected = np.square(x)
    assert_same(math.square(x, out=x), expected)
