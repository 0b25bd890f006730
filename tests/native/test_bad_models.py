"""Whatever is wrong with a node reaches the Python caller as an error that names the op."""

import re

import numpy as np
import pytest
from flatbuffers import flexbuffers
from support import call_on, run

from tflite_ops.model_file import (
    ABSENT,
    Model,
    Quantization,
    Subgraph,
    Tensor,
    constant,
    operator,
    schema,
    to_bytes,
)


def field(number, payload):
    length, size = bytearray(), len(payload)
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + payload


def entry(key, value):
    return field(5, field(1, key) + field(2, value))


def flex(node_def):
    return dumps(["Softplus", node_def])


def dumps(value):
    return bytes(flexbuffers.Dumps(value))


def nested(wrap, inner, depth):
    for _ in range(depth):
        inner = wrap(inner)
    return inner


def tensor(name, dtype="float32", shape=(2,), **facts):
    return Tensor(name, dtype, shape, **facts)


def quantized(scale, zero_point):
    return {"inputs": [tensor("x", "int8", quantization=Quantization(scale, zero_point))]}


def sparse():
    values = constant([1, 2], "float32")
    values.stored.sparsity = sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.dimMetadata = [0], [schema.DimensionMetadataT()]
    sparsity.dimMetadata[0].denseSize = 2
    return values


def node(name="Softplus", inputs=None, outputs=None, options=b""):
    inputs = [tensor("x")] if inputs is None else inputs
    outputs = [tensor("y")] if outputs is None else outputs
    each = operator(name, inputs, outputs)
    each.custom_options = options
    fed = [x for x in dict.fromkeys(inputs) if x is not ABSENT and not x.is_constant]
    return Subgraph(fed, [y for y in outputs if y is not ABSENT] or fed, [each])


def open_and_allocate(runtime, content):
    import tflite_ops

    tflite_ops.Interpreter(model_content=content, runtime=runtime).allocate_tensors()


BETA = dumps({"beta": 2.0})
TWO = b"\x25" + np.float32(2).tobytes()
SHARED = tensor("x")

BAD_NODES = {
    "takes 1 input(s), but got 0": {"inputs": []},
    "takes 1 input(s), but got 2": {"inputs": [tensor("a"), tensor("b")]},
    "gives 1 output(s), but the node has 0": {"outputs": []},
    "gives 1 output(s), but the node has 2": {"outputs": [tensor("a"), tensor("b")]},
    "input 0 is missing": {"inputs": [ABSENT]},
    "output 0 is missing": {"outputs": [ABSENT]},
    "output 0 is a constant": {"outputs": [constant([1, 2], "float32")]},
    "output 0 is also input 0": {"inputs": [SHARED], "outputs": [SHARED]},
    "input 0 is a sparse tensor": {"inputs": [sparse()]},
    "got string, but takes float32, float16, float64, bfloat16": {
        "inputs": [tensor("x", "string")]
    },
    "got int8, but takes": {"inputs": [tensor("x", "int8")]},
    "got float32 with an output of int32": {"outputs": [tensor("y", "int32")]},
    "rank 65 is past the limit of 64": {"inputs": [tensor("x", shape=(1,) * 65)]},
    "tensor 'x' must have one scale": quantized((1.0, 2.0), (0, 0)),
    "tensor 'x' has the scale 0": quantized((0.0,), (0,)),
    "tensor 'x' has the scale -1": quantized((-1.0,), (0,)),
    "tensor 'x' has the scale nan": quantized((np.nan,), (0,)),
    "tensor 'x' has the scale inf": quantized((np.inf,), (0,)),
    "tensor 'x' has the zero point 128": quantized((1.0,), (128,)),
}

BAD_OPTIONS = [
    ("the options are a malformed FlexBuffer", b"\x00"),
    ("the options are a malformed FlexBuffer", BETA[:-1]),
    ("the options are a malformed FlexBuffer", BETA[3:]),
    ("the options are a malformed FlexBuffer", dumps(["Softplus"])),
    ("the options are a malformed FlexBuffer", dumps(["Softplus", 1])),
    ("the options are neither a FlexBuffer map nor", dumps(2.0)),
    ("attribute 'beta' must be a number", dumps({"beta": "2"})),
    ("attribute 'beta' must be a number", dumps({"beta": nested(lambda x: [x], 2.0, 100)})),
    ("unknown attribute 'threshold'", dumps({"beta": 2.0, "threshold": 20.0})),
    ("unknown attribute '%s%n?[2J'", dumps({"%s%n\x1b[2J": 1})),
    ("attribute 'Truncate' must be false", dumps({"Truncate": True})),
    ("more attributes than the limit of 64", dumps({f"_{k}": k for k in range(65)})),
    ("a list attribute is longer than the limit of 1024", dumps({"beta": [1] * 1025})),
    ("options of 1048577 bytes are past the limit", bytes(2**20 + 1)),
    ("the options hold a malformed NodeDef", flex(entry(b"beta", TWO)[:-1])),
    ("the options hold a malformed NodeDef", flex(entry(b"beta", TWO[:-1]))),
    ("the options hold a malformed NodeDef", flex(b"\x2a" + b"\xff" * 11)),
    ("the options hold a malformed NodeDef", flex(b"\x2b" * 1000)),
    ("attribute 'beta' is given twice", flex(entry(b"beta", TWO) * 2)),
    ("attribute 'beta' must be a number", flex(entry(b"beta", field(2, b"2")))),
    ("unknown attribute '??'", flex(entry(b"\xff\xfe", TWO))),
    ("unknown attribute 'f'", flex(entry(b"f", nested(lambda x: field(10, x), b"", 5000)))),
]


def expect_refusal(runtime, graph, message):
    with pytest.raises(RuntimeError, match=re.escape(message)):
        call_on(runtime, open_and_allocate, to_bytes(Model([graph])))


@pytest.mark.parametrize("message", BAD_NODES)
def test_bad_operands(runtime, message):
    expect_refusal(runtime, node(**BAD_NODES[message]), f"Softplus: {message}")


@pytest.mark.parametrize(("message", "options"), BAD_OPTIONS, ids=range(len(BAD_OPTIONS)))
def test_bad_options(runtime, message, options):
    expect_refusal(runtime, node(options=options), f"Softplus: {message}")


def test_many_inputs_with_many_outputs_are_refused_before_comparing_them(runtime):
    inputs, outputs = ([tensor(f"{name}{k}") for k in range(65)] for name in "xy")
    expect_refusal(runtime, node("AddN", inputs, outputs), "AddN: cannot have 65 inputs and 65 out")


def test_a_broadcast_whose_size_overflows(runtime):
    a, b = tensor("a", shape=(2**31 - 1, 2**31 - 1, 0, 1)), tensor("b", shape=(2**30,))
    expect_refusal(runtime, node("Xdivy", [a, b]), "Xdivy: shape [2147483647, 2147483647, 0, 1")


@pytest.mark.parametrize(
    "options",
    [
        BETA,
        dumps({"beta": 2, "T": 0, "_note": [["anything"]]}),
        flex(field(1, b"name") + entry(b"T", b"\x30\x01") + entry(b"beta", TWO)),
    ],
    ids=["map", "map with notes", "NodeDef"],
)
def test_good_options_are_read(options):
    x = np.float32([-1, 3])
    (y,) = run(to_bytes(Model([node(options=options)])), [x])
    np.testing.assert_allclose(y, np.logaddexp(2 * x, 0) / 2, rtol=1e-6)


def test_a_cycle_is_run_in_the_files_order_without_a_crash(runtime):
    x, a, b = tensor("x"), tensor("a"), tensor("b")
    steps = [
        operator("Trunc", [b], [a]),
        operator("Trunc", [a], [b]),
        operator("Frac", [x], [y := tensor("y")]),
    ]
    (result,) = run(
        to_bytes(Model([Subgraph([x], [y], steps)])), [np.float32([1.5, 2.25])], runtime
    )
    assert result.tolist() == [0.5, 0.25]


@pytest.mark.parametrize(
    ("name", "extra", "message"),
    [
        ("Erf", [], "Erf: tensor 'twice' needs 4000 bytes and has 8"),
        ("Cumprod", [constant(0, "int32")], "Cumprod: another node has changed the shape"),
    ],
)
def test_a_tensor_that_a_later_node_shrinks(name, extra, message):
    large, small, twice = tensor("a", shape=(1000,)), tensor("b"), tensor("twice")
    steps = [
        operator(name, [large, *extra], [twice]),
        operator("Trunc", [small], [twice]),
    ]
    inputs = [np.ones(1000, np.float32), np.ones(2, np.float32)]
    with pytest.raises(RuntimeError, match=message):
        run(to_bytes(Model([Subgraph([large, small], [twice], steps)])), inputs)
