"""Fusion and threads change the time, and never the bits."""

import mmap
import sys
from pathlib import Path

import numpy as np
import pytest
from native.graphs import ACTIVATIONS, activation, model, tensors_with_memory, vector
from support import Runner, call_on, run

from tflite_ops.inspection.needs import kernels_for
from tflite_ops.model_file import Tensor, constant, load, schema
from tflite_ops.ops import registry

# None of these amplifies an error much, so a whole graph stays close to TensorFlow's result.
UNARY = ("erf", "tanh", "sin", "atan", "sigmoid", "asinh", "softplus", "abs", "neg", "relu")
BINARY = ("add", "subtract", "multiply", "maximum", "minimum")
CLAMPS = {"relu": (0, np.inf), "relu_n1_to_1": (-1, 1), "relu6": (0, 6)}
SHAPES = [(1, 1, 1), (2, 3, 5), (4, 0, 3), (7, 1, 130), (3, 700, 2), (5, 67, 301)]


class RandomGraph:
    """Steps of (op, operands, activation) over three inputs and two constants."""

    def __init__(self, seed, dtype, builtins):
        self.random = random = np.random.default_rng(seed)
        self.dtype, self.builtins = dtype, builtins
        self.constants = [np.array(0.75, dtype), np.array([-1.5], dtype)]
        self.ranks = random.choice(4, 3, p=[0.1, 0.1, 0.1, 0.7])
        self.steps = []
        for known in range(5, 5 + random.integers(3, 20)):
            recent = [int(random.integers(max(0, known - 4), known)), int(random.integers(known))]
            kind = random.random()
            if kind < 0.5:
                self.steps.append((random.choice(UNARY), recent[:1], None))
            elif kind < 0.9:
                name = random.choice(BINARY)
                can_clamp = builtins and name in BINARY[:3] and dtype == "float32"
                clamp = random.choice(list(ACTIVATIONS)) if can_clamp else None
                self.steps.append((name, recent, clamp))
            else:
                self.steps.append(("where", recent, None))
        last = 4 + len(self.steps)
        self.outputs = sorted({last, *map(int, random.integers(5, last + 1, 3))})

    def model(self):
        def build(add, *inputs):
            def apply(name, *operands, clamp=None, dtype=self.dtype):
                op = registry.all_ops()[name]
                spelling = op.builtin if self.builtins and op.builtin else op.custom_name
                options = activation(spelling, clamp) if clamp else None
                shape = (-1,) * max(len(each.shape) for each in operands)
                return add(spelling, *operands, options=options, dtype=dtype, shape=shape)

            values = [*inputs, *map(constant, self.constants)]
            is_less = apply("less", *inputs[:2], dtype="bool")
            for name, operands, clamp in self.steps:
                condition = [is_less] if name == "where" else []
                values.append(apply(name, *condition, *(values[k] for k in operands), clamp=clamp))
            return [is_less, *(values[k] for k in self.outputs)]

        inputs = [Tensor(f"x{k}", self.dtype, (-1,) * rank) for k, rank in enumerate(self.ranks)]
        return model(inputs, build)

    def inputs(self, shape):
        def operand(rank):
            sizes = [size if self.random.random() < 0.7 else 1 for size in shape]
            return np.asarray(self.random.uniform(-2, 2, sizes[3 - rank :]), self.dtype)

        return [operand(rank) for rank in self.ranks]

    def in_tensorflow(self, inputs):
        import tensorflow as tf

        values = [*inputs, *self.constants]
        is_less = inputs[0] < inputs[1]
        for name, operands, clamp in self.steps:
            condition = [is_less] if name == "where" else []
            spelling = "negative" if name == "neg" else name
            module = next(each for each in (tf.math, tf.nn, tf) if hasattr(each, spelling))
            value = getattr(module, spelling)(*condition, *(values[k] for k in operands)).numpy()
            values.append(np.clip(value, *CLAMPS[clamp]) if clamp else value)
        return [is_less, *(values[k] for k in self.outputs)]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("dtype", "builtins", "tolerance"),
    [
        ("float32", False, 2e-5),
        ("float32", True, 2e-5),
        ("float64", True, 1e-12),
        ("float16", False, 5e-2),
    ],
)
def test_random_graphs(isa, seed, dtype, builtins, tolerance):
    graph = RandomGraph(seed, dtype, builtins)
    content = graph.model()
    with (
        Runner(content, isa=isa) as fused,
        Runner(content, isa=isa, delegate_options={"fusion": False}) as unfused,
        Runner(content, isa=isa, num_threads=2 + seed % 4) as threaded,
    ):
        for shape in graph.random.permutation(SHAPES):
            inputs = graph.inputs(shape)
            results = fused(inputs), unfused(inputs), threaded(inputs), graph.in_tensorflow(inputs)
            for ours, separate, shared, expected in zip(*results, strict=True):
                assert ours.shape == separate.shape == shared.shape == np.shape(expected)
                assert ours.tobytes() == shared.tobytes()
                if builtins and dtype == "float32":
                    # Unfused, these run on stock kernels, and max(0, -0) may be either zero.
                    np.testing.assert_array_equal(ours, separate)
                else:
                    assert ours.tobytes() == separate.tobytes()
                np.testing.assert_allclose(np.float64(ours), expected, tolerance, tolerance)


def test_a_group_has_no_intermediate_tensors(runtime):
    def build(add, x):
        shared = add("MUL", x, constant(0.5, "float32"), shape=(-1,))
        return [add("ADD", add("Erf", shared), x), add("SUB", shared, x)]

    names = call_on(runtime, tensors_with_memory, model([vector()], build), {})
    assert sorted(names) == ["ADD_2", "SUB_3", "constant", "x"]
    names = call_on(runtime, tensors_with_memory, model([vector()], build), {"fusion": False})
    assert {"MUL_0", "Erf_1"} <= set(names)


def test_a_clip_does_not_end_a_group(runtime):
    def build(add, x):
        half = add("MUL", x, constant(0.5, "float32"), shape=(-1,))
        return [add("Asin", add(clip, half)) for clip in ("RELU_N1_TO_1", "RELU_0_TO_1")]

    content = model([vector()], build)
    names = call_on(runtime, tensors_with_memory, content, {})
    assert sorted(names) == ["Asin_2", "Asin_4", "constant", "x"]
    assert registry.find("Relu") in kernels_for([load(content)])
    x = np.float32([-np.inf, -3, -1, 0, 1, 3, np.inf, np.nan])
    expected = [np.arcsin(np.clip(x / 2, low, 1)) for low in (-1, 0)]
    np.testing.assert_allclose(run(content, [x], runtime), expected, 1e-6)


@pytest.mark.skipif(sys.platform != "linux", reason="reads memory use from /proc")
def test_a_broadcast_that_only_adds_axes_needs_no_buffer():
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    def build(add, x):
        for rank in range(2, 34):
            x = add("Xdivy", x, constant(np.full((1,) * rank, 2), "float32"), shape=(-1,) * rank)
        return x

    x = np.full(2**21, 2.0**32, np.float32)
    with Runner(model([vector()], build)) as runner:
        before = resident_bytes()
        assert runner([x])[0].min() == 1
        assert resident_bytes() - before < 12 * x.nbytes


def test_a_broadcast_draws_in_smaller_arithmetic_but_not_larger(runtime):
    def stored(last):
        def build(add, x, variance):
            scale = add("RSQRT", add("ADD", variance, variance))
            return add(last, add("MUL", add("MUL", scale, x), x))

        inputs = [Tensor("x", "float32", (2, 8)), Tensor("v", "float32", (2, 1))]
        return sorted(call_on(runtime, tensors_with_memory, model(inputs, build), {}))

    assert stored("NEG") == ["MUL_2", "MUL_3", "NEG_4", "RSQRT_1", "v", "x"]
    assert stored("Erf") == ["Erf_4", "v", "x"]

    def build(add, x, shift):
        return add("Erf", add("MUL", add("NEG", shift), x))

    inputs = [Tensor("x", "float32", (2, 8)), Tensor("shift", "float32", (2, 1))]
    names = call_on(runtime, tensors_with_memory, model(inputs, build), {})
    assert sorted(names) == ["Erf_2", "shift", "x"]


def test_arithmetic_that_cannot_share_a_partition_stays_stock(runtime):
    """The first two ops reach the last one directly, but must run before SOFTMAX does."""

    def build(add, x):
        residual = add("NEG", add("ADD", x, x))
        return add("MUL", add("Erf", add("SOFTMAX", residual)), residual)

    content = model([Tensor("x", "float32", (2, 3))], build)
    names = call_on(runtime, tensors_with_memory, content, {})
    assert sorted(names) == ["ADD_0", "MUL_4", "NEG_1", "SOFTMAX_2", "x"]


def test_past_the_limit_on_partitions_every_op_is_still_ours(runtime):
    def build(add, x, huge):
        axis = constant([0], "int32")
        for _ in range(1100):
            x = add("REVERSE_V2", add("Trunc", x), axis, dtype="float32")
        options = schema.GeluOptionsT()
        options.approximate = True
        return add("GELU", x, options=options), add("SIN", huge)

    content = model([vector(), vector("huge")], build)
    with Runner(content, runtime) as runner:
        for count in (1, 3):
            gelu, sine = runner([np.full(count, value, np.float32) for value in (1.5, 1e10)])
            np.testing.assert_allclose(
                [gelu, sine], [[0.841192] * count, [-0.487506] * count], 1e-5
            )


def test_a_node_whose_result_nobody_reads():
    content = model([vector()], lambda add, x: [add("Erf", x), add("Trunc", x)][1:])
    assert run(content, [np.full(100_000, 1.5, np.float32)])[0].min() == 1


def test_a_group_with_thousands_of_live_values():
    def build(add, x):
        terms = [add("Scale", x, options={"scale": float(k)}) for k in range(2000)]
        total = terms.pop()
        while terms:
            total = add("ADD", total, terms.pop())
        return total

    x = np.float32(np.arange(333) % 5)
    (y,) = run(model([vector()], build), [x], num_threads=2)
    np.testing.assert_array_equal(y, x * sum(range(2000)))
