"""Every index and offset in a file survives loading, editing and saving, or the file is refused."""

import dataclasses
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from support import run

from tflite_ops import converter, model_file
from tflite_ops.model_file import Model, ModelError, Subgraph, Tensor, constant, operator, schema

LINES = (Path(__file__).parents[1] / "data/schema-fields.txt").read_text().splitlines()[1:]
FIELDS = [f"{table}.{name}" for table, *names in map(str.split, LINES) for name in names]
POSITIONAL = {each.removesuffix("*") for each in FIELDS if each.endswith("*")}
IN_OPTIONS = sorted(each for each in POSITIONAL if "Options." in each)


def packed(stored):
    builder = flatbuffers.Builder()
    builder.Finish(stored.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def test_every_field_of_the_installed_schema_was_looked_at():
    """If a new field holds an index or an offset, carry it in `model_file` and star it."""
    installed = {
        f"{name.removesuffix('T')}.{field}"
        for name, kind in vars(schema).items()
        if name.endswith("T") and isinstance(kind, type)
        for field in vars(kind())
    }
    assert installed - {each.removesuffix("*") for each in FIELDS} == set()
    assert meanings(file_with_every_index()).keys() == POSITIONAL - {*IN_OPTIONS}


@pytest.mark.parametrize("field", IN_OPTIONS)
def test_subgraph_that_an_operator_names_is_known_to_be_called(field):
    table, name = field.split(".")
    options = getattr(schema, f"{table}T")()
    setattr(options, name, np.int32([7]) if getattr(options, name) is None else 7)
    assert 7 in operator("CALL", [], [], options).called_subgraphs


def file_with_every_index():
    """Written without our writer. Each list starts with something unused, so all indices move."""
    details = {
        b"blocks": (2, schema.BlockwiseQuantizationT(scales=2, zeroPoints=3)),
        b"axes": (3, schema.MultiAxisQuantizationT(scales=4, zeroPoints=-1)),
    }
    names = b"unused x scales zeros axis_scales blocks axes inner external y".split()
    tensors = [schema.TensorT(name=name, shape=[1]) for name in names]
    buffers = [schema.BufferT(), schema.BufferT(data=list(b"unused"))]
    for tensor in tensors[6:1:-1]:
        tensor.buffer = len(buffers)
        buffers.append(schema.BufferT(data=list(tensor.name)))
        if tensor.name in details:
            kind, table = details[tensor.name]
            tensor.quantization = schema.QuantizationParametersT(detailsType=kind, details=table)
    tensors[8].externalBuffer = 40
    buffers += [schema.BufferT(data=list(b"old note")), schema.BufferT(data=list(b"note"))]
    buffers[2] = schema.BufferT(offset=4096, size=4)
    node = schema.OperatorT(
        opcodeIndex=1,
        inputs=[1, 5, -1, 6, 8],
        outputs=[9],
        intermediates=[7],
        mutatingVariableInputs=[True, False, False, False, False],
        largeCustomOptionsOffset=4100,
        largeCustomOptionsSize=7,
        debugMetadataIndex=5,
    )
    graph = schema.SubGraphT(tensors, [1], [9], [node], b"second", debugMetadataIndex=3)
    ends = [schema.TensorMapT(b"x", 1)], [schema.TensorMapT(b"y", 9)]
    stored = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(32, name, 1, 32) for name in (b"Unused", b"Theirs")],
        subgraphs=[schema.SubGraphT(name=b"first"), graph],
        buffers=buffers,
        metadataBuffer=[7],
        metadata=[schema.MetadataT(b"note", 8)],
        signatureDefs=[schema.SignatureDefT(*ends, b"key", subgraphIndex=1)],
        externalBufferGroups=[schema.ExternalBufferGroupT(name) for name in (b"a.bin", b"b.bin")],
        externalBuffers=[schema.ExternalBufferT(id=40, group=1, offset=64, length=4)],
    )
    return packed(stored).ljust(4096, b"\0") + b"axesoptions"


def meanings(content):
    """What each positional field leads to, read without our reader."""
    model = schema.ModelT.InitFromPackedBuf(content)
    (signature,) = model.signatureDefs
    graph = model.subgraphs[signature.subgraphIndex]
    node = graph.operators[-1]
    tensors = {each.name: each for each in graph.tensors}
    blocks, axes = (tensors[name].quantization.details for name in (b"blocks", b"axes"))
    (external,) = (b for b in model.externalBuffers if b.id == tensors[b"external"].externalBuffer)
    outside = model.buffers[tensors[b"axes"].buffer]

    def names(*indices):
        return [None if index == -1 else graph.tensors[index].name for index in indices]

    def data(index):
        buffer = model.buffers[index]
        return content[buffer.offset :][: buffer.size] if buffer.offset else bytes(buffer.data)

    return {
        "BlockwiseQuantization.scales": names(blocks.scales),
        "BlockwiseQuantization.zeroPoints": names(blocks.zeroPoints),
        "MultiAxisQuantization.scales": names(axes.scales),
        "MultiAxisQuantization.zeroPoints": names(axes.zeroPoints),
        "Tensor.buffer": {name: data(t.buffer) for name, t in tensors.items() if t.buffer},
        "Tensor.externalBuffer": external.id,
        "ExternalBuffer.group": model.externalBufferGroups[external.group].name,
        "ExternalBuffer.offset": external.offset,
        "Buffer.offset": content[outside.offset :][: outside.size],
        "Operator.opcodeIndex": model.operatorCodes[node.opcodeIndex].customCode,
        "Operator.inputs": names(*node.inputs),
        "Operator.outputs": names(*node.outputs),
        "Operator.intermediates": names(*node.intermediates),
        "Operator.mutatingVariableInputs": names(*node.inputs[node.mutatingVariableInputs]),
        "Operator.largeCustomOptionsOffset": content[node.largeCustomOptionsOffset :][:7],
        "Operator.debugMetadataIndex": node.debugMetadataIndex,
        "SubGraph.inputs": names(*graph.inputs),
        "SubGraph.outputs": names(*graph.outputs),
        "SubGraph.debugMetadataIndex": graph.debugMetadataIndex,
        "Metadata.buffer": data(model.metadata[0].buffer),
        "Model.metadataBuffer": data(model.metadataBuffer[0]),
        "TensorMap.tensorIndex": names(
            *(m.tensorIndex for m in signature.inputs + signature.outputs)
        ),
        "SignatureDef.subgraphIndex": graph.name,
    }


def test_every_index_leads_to_the_same_thing_after_an_edit():
    content = file_with_every_index()
    model = model_file.load(content)
    graph = model.subgraphs[1]
    graph.drop_unused()
    graph.operators.insert(0, operator("NEG", graph.inputs, [Tensor("new")]))
    model.subgraphs.reverse()
    assert meanings(model_file.to_bytes(model)) == meanings(content)


def test_debug_metadata_does_not_follow_an_operator_into_another_subgraph():
    model = model_file.load(file_with_every_index())
    model.subgraphs[0].operators = model.subgraphs[1].operators
    saved = schema.ModelT.InitFromPackedBuf(model_file.to_bytes(model))
    assert [each.operators[0].debugMetadataIndex for each in saved.subgraphs] == [-1, 5]


def test_blockwise_weights_keep_their_scales_through_convert():
    random = np.random.default_rng(0)
    steps, scales = random.integers(-8, 8, (4, 64)), random.uniform(0.5, 2, (4, 2)).astype("f2")
    nibbles = (steps & 15).astype(np.uint8)
    details = schema.BlockwiseQuantizationT(scales=3, zeroPoints=-1, blockSize=32)
    kinds = schema.TensorType
    tensors = [
        schema.TensorT(name=b"unused"),
        schema.TensorT([1, 64], kinds.FLOAT32, 0, b"x"),
        schema.TensorT([4, 64], kinds.INT4, 1, b"weights"),
        schema.TensorT([4, 2], kinds.FLOAT16, 2, b"scales"),
        schema.TensorT([1, 4], kinds.FLOAT32, 0, b"y"),
    ]
    tensors[2].quantization = schema.QuantizationParametersT(detailsType=2, details=details)
    data = (nibbles[:, ::2] | nibbles[:, 1::2] << 4).ravel(), scales.view(np.uint8).ravel()
    options = schema.BuiltinOptions.FullyConnectedOptions, schema.FullyConnectedOptionsT()
    stored = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(9, None, 13, 9)],
        subgraphs=[
            schema.SubGraphT(tensors, [1], [4], [schema.OperatorT(0, [1, 2, -1], [4], *options)])
        ],
        buffers=[schema.BufferT(), *(schema.BufferT(data=each) for each in data)],
    )
    with pytest.raises(converter.ConversionError, match=r"(?s)newest_runtime.*no blockwise"):
        converter.convert(packed(stored))
    x = random.choice(np.float32([0, 1]), (1, 64))
    (y,) = run(converter.convert(packed(stored), newest_runtime=True), [x])
    # The kernel quantizes x, whose two values are then exact, but rounds the scales to bfloat16.
    np.testing.assert_allclose(y, x @ (steps * scales.repeat(32, 1)).T, atol=0.5)
    np.testing.assert_array_equal(y, run(packed(stored), [x])[0])


def test_weights_in_another_file_cannot_be_quantized():
    with pytest.raises(converter.ConversionError, match="'external' are in another file"):
        converter.convert(file_with_every_index(), quantize="dynamic")


def negation(name="NEG"):
    graph = Subgraph([Tensor("x", "float32", (1,))])
    graph.outputs = [graph.add(name, graph.add("ADD", constant([1], "float32"), *graph.inputs))]
    return Model.of(graph)


@pytest.mark.parametrize("outside", [False, True])
def test_runtime_is_told_where_the_buffers_are(outside):
    model = negation()
    model.has_outside_buffers = not outside
    model = model_file.load(model_file.to_bytes(model))
    model.has_outside_buffers = outside
    saved = schema.ModelT.InitFromPackedBuf(model_file.to_bytes(model))
    assert [each.name for each in saved.metadata] == [b"buffer_location"] * outside


def swap_subgraphs(model):
    model.subgraphs.reverse()


def rewire(model):
    model.subgraphs[0].operators[0].inputs.reverse()


def resize(model):
    model.subgraphs[0].inputs[0].shape = (2,)


@pytest.mark.parametrize(
    "name", ["model_control_dependencies", "OfflineMemoryAllocation", "rtmeta"]
)
@pytest.mark.parametrize("edit", [swap_subgraphs, rewire, resize])
def test_metadata_that_numbers_things_goes_with_any_edit(name, edit):
    model = Model.of(negation().subgraphs[0], Subgraph())
    model = model_file.load(model_file.to_bytes(model))
    model.metadata = [(name, b"\1")]
    assert model_file.load(model_file.to_bytes(model)).metadata == model.metadata
    edit(model)
    assert model_file.load(model_file.to_bytes(model)).metadata == []


def test_npu_bytecode_is_refused_by_name():
    stored = schema.ModelT.InitFromPackedBuf(model_file.to_bytes(negation("Theirs")))
    stored.operatorCodes[1].customCode = b"DISPATCH_OP"
    content = packed(stored) + b"bytecode" * 100
    for allowed in ((), ["DISPATCH_OP"]):
        with pytest.raises(ValueError, match=r"DISPATCH_OP.*compiled for an NPU"):
            converter.convert(content, allow_ops=allowed)


@pytest.mark.parametrize(
    ("op", "metadata", "named"),
    [("NEG", "COMPRESSION_METADATA", "compressed"), ("ethos-u", "OfflineMemoryAllocation", "NPU")],
)
def test_metadata_that_the_model_cannot_do_without_is_refused(op, metadata, named):
    with pytest.raises(ModelError, match=named):
        model_file.to_bytes(dataclasses.replace(negation(op), metadata=[(metadata, b"\1")]))


class NewerOptions:
    """AddOptions with one more field."""

    def Pack(self, builder):
        builder.StartObject(9)
        builder.PrependInt32Slot(8, 1, 0)
        return builder.EndObject()


@pytest.mark.parametrize(("kind", "named"), [(11, "AddOptions"), (255, "BuiltinOptions")])
def test_field_that_the_installed_schema_lacks_is_not_dropped(kind, named):
    stored = schema.ModelT.InitFromPackedBuf(model_file.to_bytes(negation()))
    add = stored.subgraphs[0].operators[0]
    add.builtinOptionsType, add.builtinOptions = kind, NewerOptions()
    with pytest.raises(ModelError, match=f"{named} has a field that is newer"):
        model_file.to_bytes(model_file.load(packed(stored)))
