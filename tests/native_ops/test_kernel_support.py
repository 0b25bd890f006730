"""Every kind of attribute, strings, state and threads, through ops made for the purpose."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from flatbuffers import flexbuffers
from support import Runner, run

from tflite_ops.build.builder import build_library
from tflite_ops.build.sources import SourceTree, target_sources
from tflite_ops.build.targets import host_target
from tflite_ops.inspection.operands import refusal
from tflite_ops.model_file import Model, Subgraph, Tensor, operator, to_bytes
from tflite_ops.model_file.schema import DTYPE_CODES
from tflite_ops.ops import registry
from tflite_ops.ops.native import NativeOp
from tflite_ops.ops.op_defs import Attribute, OpDef, arguments

KINDS = {"i": "int", "f": "float", "b": "bool", "s": "string", "type": "type", "shape": "shape"}
DEFAULTS = {"i": -3, "f": 0.5, "b": True, "s": 'a"\n', "type": "int8", "shape": [2, -1]}
ATTRIBUTES = {name: Attribute(kind, True, DEFAULTS[name]) for name, kind in KINDS.items()} | {
    f"{name}s": Attribute(f"list({kind})", True, [DEFAULTS[name]]) for name, kind in KINDS.items()
}
GIVEN = {
    "i": -(2**40),
    "f": -0.25,
    "b": False,
    "s": b"\xff",
    "type": "bfloat16",
    "shape": None,
    "is": [1, -300],
    "fs": [1.5, 2.0],
    "bs": [True, False],
    "ss": ["", "é"],
    "types": ["float16", "float64", "uint32"],
    "shapes": [[], None, [-1, 0, 70000]],
}
GIVEN_AS_TEXT = [
    *(b"-1099511627776", b"-0.25", b"0", b"\xff", b"bfloat16", b"?"),
    *(b"(1 -300 )", b"(1.5 2 )", b"(1 0 )", "( é )".encode()),
    *(b"(float16 float64 uint32 )", b"(() ? (-1 0 70000 ) )"),
]


def probe(name, inputs, outputs, attributes):
    definition = OpDef(name, arguments(inputs), arguments(outputs), attributes)
    return NativeOp(
        custom_name=name, summary="", draw=dict, source="probes.cc", own_definition=definition
    )


DESCRIBE = probe("Describe", "x:string", "y:string", ATTRIBUTES)
COUNT = probe("Count", "x:int32", "y:int32", {})
BYTES = probe("Bytes", "x:Tin*Tin", "y:int32", {"Tin": Attribute("list(type)", least=1)})


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    ops = [registry.register(op) for op in (DESCRIBE, COUNT, BYTES)]
    try:
        tree = target_sources(host_target(), ops=ops)
    finally:
        for op in ops:
            registry.unregister(op)
    source = {"tflite_ops/kernels/probes.cc": Path(__file__).with_name("probes.cc").read_text()}
    path = tmp_path_factory.mktemp("library") / "libprobes.so"
    build_library(host_target(), SourceTree({**tree.files, **source}, tree.units), path)
    return str(path)


def describer(name, options):
    x, y = Tensor("x", "string", (-1,)), Tensor("y", "string", (-1,))
    node = operator(name, [x], [y])
    node.custom_options = bytes(options)
    return Model([Subgraph([x], [y], [node])])


def described(model, library, runtime="litert"):
    assert refusal(DESCRIBE, model.subgraphs[0].operators[0]) is None
    words = [b"", b"word"]
    (lines,) = run(to_bytes(model), [np.array(words, object)], runtime, library=library)
    assert lines[:2].tolist() == words
    return lines[2:].tolist()


def as_map(given):
    types = {"type": DTYPE_CODES[given["type"]], "types": [DTYPE_CODES[x] for x in given["types"]]}
    return flexbuffers.Dumps(given | types)


def as_node_def(given):
    def item(name, value):
        if name == "shape":
            return tf.TensorShape(value and [None if n < 0 else n for n in value]).as_proto()
        if name == "type":
            return tf.as_dtype(value).as_datatype_enum
        return value.encode() if isinstance(value, str) else value

    fields = {name: {name: item(name, given[name])} for name in KINDS}
    fields |= {f"{k}s": {"list": {k: [item(k, x) for x in given[f"{k}s"]]}} for k in KINDS}
    node = tf.compat.v1.NodeDef(attr={k: tf.compat.v1.AttrValue(**x) for k, x in fields.items()})
    builder = flexbuffers.Builder()
    with builder.Vector():
        builder.String("Describe")
        builder._WriteBlob(node.SerializeToString(), True, flexbuffers.Type.STRING)
    return builder.Finish()


@pytest.mark.parametrize(("name", "encode"), [("Describe", as_map), ("FlexDescribe", as_node_def)])
def test_every_kind_of_attribute_arrives(name, encode, library, runtime):
    assert described(describer(name, encode(GIVEN)), library, runtime) == GIVEN_AS_TEXT


def test_every_kind_of_attribute_has_its_default(library):
    items = [b"-3", b"0.5", b"1", b'a"\n', b"int8", b"(2 -1 )"]
    assert described(describer("Describe", b""), library) == items + [b"(%s )" % x for x in items]


def test_typed_vectors_are_lists(library):
    builder = flexbuffers.Builder()
    with builder.Map():
        for name in ("is", "fs", "bs"):
            builder.TypedVectorFromElements(name, GIVEN[name])
        builder.FixedTypedVectorFromElements("shape", [4, 5, 6])
    lines = described(describer("Describe", builder.Finish()), library)
    assert lines[5:9] == [b"(4 5 6 )", *GIVEN_AS_TEXT[6:9]]


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_an_attribute_of_another_kind_is_refused_by_both(name, library):
    wrong = 1.5 if name[0] == "s" else [[[1]]]
    model = describer("Describe", flexbuffers.Dumps({name: wrong}))
    assert f"not with {name}=" in refusal(DESCRIBE, model.subgraphs[0].operators[0])
    with pytest.raises(RuntimeError, match=f"Describe: attribute '{name}' must be"):
        run(to_bytes(model), [np.array([b""], object)], library=library)


def test_a_list_of_operands_may_mix_types(library):
    feeds = [np.zeros(3, dtype) for dtype in ("int8", "float64")]

    def model(attributes):
        graph = Subgraph([Tensor("x", x.dtype.name, x.shape) for x in feeds])
        graph.outputs = [graph.add("Bytes", *graph.inputs, options=attributes, dtype="int32")]
        return to_bytes(Model([graph])), refusal(BYTES, graph.operators[0])

    for attributes in ({}, {"Tin": [DTYPE_CODES[x.dtype.name] for x in feeds]}):
        content, reason = model(attributes)
        assert (run(content, feeds, library=library)[0].tolist(), reason) == ([3, 24], None)
    content, reason = model({"Tin": [0]})
    assert reason == "not with 2 inputs"
    with pytest.raises(RuntimeError, match=r"takes 1 input\(s\), but got 2"):
        run(content, feeds, library=library)


def counters():
    graph = Subgraph([Tensor("x", "int32", (-1,))])
    graph.outputs = [graph.add("Count", graph.add("Count", *graph.inputs))]
    return to_bytes(Model([graph]))


def test_state_is_shared_within_an_interpreter_alone(library, runtime):
    zero = [np.int32([0])]
    for _ in range(2):
        with Runner(counters(), runtime, library=library) as first:
            assert [first(zero)[0].item() for _ in range(2)] == [1 + 2, 3 + 4]
            assert run(counters(), zero, runtime, library=library)[0].item() == 1 + 2
            assert first(zero)[0].item() == 5 + 6


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_parallel_loop_takes_each_item_once(library, threads):
    for count in (0, 1, 2, 39, 40, 41, 100_003):
        x = np.arange(count, dtype=np.int32)
        (y,) = run(counters(), [x], library=library, num_threads=threads)
        np.testing.assert_array_equal(y, x + 3)
