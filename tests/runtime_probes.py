"""Measures which builtins each runtime runs. As a script, rewrites the table that inspection uses.

A version counts if the runtime resolves it. A type counts if a small model of that one op runs and
gives the float32 model's values, since some kernels accept a type and then write nothing.
"""

import itertools
from collections import defaultdict
from functools import cache

import flatbuffers
import numpy as np
from support import RUNTIMES, call_on

from tflite_ops import model_file
from tflite_ops.arrays.promotion import numpy_dtype
from tflite_ops.inspection import stock
from tflite_ops.model_file import Model, Quantization, Subgraph, Tensor, constant, operator, schema
from tflite_ops.model_file.schema import BUILTIN_CODES, DTYPE_CODES

MOST_VERSIONS = 20
STOCK_CUSTOM_OPS = [
    "TFLite_Detection_PostProcess",
    "Mfcc",
    "AudioSpectrogram",
    "NumericVerify",
    "aeq.hadamard_rotation",
]

# Operands: a tuple is an input of that shape, a list an int32 constant, and a Tensor itself.
V, M, IMAGE = (4,), (2, 2), (1, 2, 2, 1)
CONDITION = constant([True, False, False, True])
WEIGHTS, BIAS, SCALAR = "weights", "bias", "scalar"


def index(value):
    return constant(value, "int32")


def each(names, *operands, options=None, **more):
    return dict.fromkeys(names.split(), (operands, options, more))


POOL = schema.Pool2DOptionsT(strideW=1, strideH=1, filterWidth=1, filterHeight=1)
STRIDES = {"strideW": 1, "strideH": 1}
RECIPES = {
    **each("ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LOG LOGISTIC NEG RELU RELU6", V),
    **each("RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH ZEROS_LIKE", V),
    **each("ADD ADD_N ATAN2 DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM MUL POW PRELU SUB", V, V),
    **each("SQUARED_DIFFERENCE", V, V),
    **each("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", V, V, output="bool"),
    **each("SUM MEAN REDUCE_MAX REDUCE_MIN REDUCE_PROD REVERSE_V2", M, [1]),
    **each("SELECT SELECT_V2", CONDITION, V, V),
    **each("LOG_SOFTMAX L2_NORMALIZATION MATRIX_DIAG SQUEEZE", M),
    **each("AVERAGE_POOL_2D MAX_POOL_2D", IMAGE, options=POOL),
    **each("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", IMAGE, [2, 2]),
    **each("PAD", V, [[1, 1]]),
    **each("MIRROR_PAD", V, [[1, 1]], options=schema.MirrorPadOptionsT()),
    **each("GATHER", V, [3, 0]),
    **each("GATHER_ND", V, [[3], [0]]),
    **each("ARG_MAX", V, [0], options=schema.ArgMaxOptionsT(outputType=2), output="int32"),
    **each("ARG_MIN", V, [0], options=schema.ArgMinOptionsT(outputType=2), output="int32"),
    **each("BATCH_MATMUL", M, M),
    **each("BATCH_TO_SPACE_ND", (4, 1, 1, 1), [2, 2], [[0, 0], [0, 0]]),
    **each("SPACE_TO_BATCH_ND", IMAGE, [2, 2], [[0, 0], [0, 0]]),
    **each("BROADCAST_TO", V, [2, 4], version=2),
    **each("CONCATENATION", V, V),
    **each("CONV_2D", IMAGE, WEIGHTS, BIAS, options=schema.Conv2DOptionsT(**STRIDES)),
    **each(
        "DEPTHWISE_CONV_2D",
        *(IMAGE, WEIGHTS, BIAS),
        options=schema.DepthwiseConv2DOptionsT(depthMultiplier=1, **STRIDES),
    ),
    **each(
        "TRANSPOSE_CONV",
        *(list(IMAGE), WEIGHTS, IMAGE),
        options=schema.TransposeConvOptionsT(**STRIDES),
    ),
    **each("FULLY_CONNECTED", (4, 1), WEIGHTS, BIAS),
    **each("CUMSUM", V, index(0)),
    **each("DEPTH_TO_SPACE", (1, 1, 1, 4), options=schema.DepthToSpaceOptionsT(blockSize=2)),
    **each("SPACE_TO_DEPTH", IMAGE, options=schema.SpaceToDepthOptionsT(blockSize=2)),
    **each("DEQUANTIZE", V, output="float32", reference="qint8"),
    **each("DYNAMIC_UPDATE_SLICE", V, (1,), [1]),
    **each("EXPAND_DIMS", V, [0]),
    **each("FILL", [3], SCALAR),
    **each("LEAKY_RELU", V, options=schema.LeakyReluOptionsT(alpha=0.5)),
    **each("ONE_HOT", [0, 1], index(2), SCALAR, SCALAR),
    **each("PACK", V, V, options=schema.PackOptionsT(valuesCount=2)),
    **each("PADV2", V, [[1, 1]], SCALAR),
    **each("RESHAPE", V, [2, 2]),
    **each("SCATTER_ND", [[1], [0]], (2,), [3]),
    **each("SEGMENT_SUM", V, [0, 0, 1, 1]),
    **each("SLICE", V, [1], [2]),
    **each("SOFTMAX", M, options=schema.SoftmaxOptionsT(beta=1)),
    **each("SPLIT", index(0), V, options=schema.SplitOptionsT(numSplits=1)),
    **each("SPLIT_V", V, [4], index(0), options=schema.SplitVOptionsT(numSplits=1)),
    **each("STRIDED_SLICE", V, [1], [4], [2]),
    **each("TILE", V, [2]),
    **each("TRANSPOSE", M, [1, 0]),
    **each("UNPACK", (1, 4), options=schema.UnpackOptionsT(num=1)),
    **each("WHERE", V, output="int64"),
    **each("BITWISE_XOR RIGHT_SHIFT", V, V, reference="int32"),
}
# The one output scale that each of these takes, for 8 bits, and the int8 zero point.
FIXED_OUTPUTS = {
    "LOGISTIC": (1 / 256, -128),
    "SOFTMAX": (1 / 256, -128),
    "TANH": (1 / 128, 0),
    "L2_NORMALIZATION": (1 / 128, 0),
    "LOG_SOFTMAX": (1 / 16, 127),
}
# A quantizer gives these an output scale of their own, which a kernel may ignore.
# fmt: off
RESCALING = {
    "ABS", "ADD", "BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D", "DIV", "ELU", "EXP",
    "FULLY_CONNECTED", "GELU", "HARD_SWISH", "LEAKY_RELU", "LOG", "MEAN", "MUL", "NEG", "PRELU",
    "REDUCE_PROD", "RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "RSQRT", "SQRT",
    "SQUARED_DIFFERENCE", "SUB", "SUM", "TRANSPOSE_CONV",
}
# fmt: on


def typed(types, shape=None, name=None):
    """A tensor for a key of the table, as the output of the op `name`."""
    if not types.startswith("q"):
        return Tensor("tensor", types, shape)
    scale, zero_point = FIXED_OUTPUTS.get(name, (1 / 16, 0))
    if types == "qint16":
        scale, zero_point = (2**-15 if name in FIXED_OUTPUTS else 2**-12), 0
    scale *= 1.25 if name in RESCALING else 1
    zero_point += 128 if types == "quint8" else 0
    return Tensor("tensor", types[1:], shape, None, Quantization((scale,), (zero_point,)))


def stored_values(tensor, seed):
    """Small positive whole numbers, which every type but bool holds."""
    values = np.resize(np.roll([1, 2, 2, 1], seed), tensor.shape)
    if tensor.quantization:
        values = values / tensor.quantization.scale[0] + tensor.quantization.zero_point[0]
    return values.astype(numpy_dtype(tensor.dtype))


def real_values(tensor, content):
    values = np.frombuffer(content, numpy_dtype(tensor.dtype)).astype(np.complex128)
    if tensor.quantization:
        return (values - tensor.quantization.zero_point[0]) * tensor.quantization.scale[0]
    return values


def parameter(kind, name, types):
    if kind == SCALAR:
        tensor = typed(types, ())
    elif kind == WEIGHTS:
        tensor = typed(types.replace("qint16", "qint8"), (1,) * (2 if "FULLY" in name else 4))
    elif types.startswith("q"):
        scale = Quantization((typed(types).quantization.scale[0] / 16,), (0,))
        tensor = Tensor("bias", "int64" if types == "qint16" else "int32", (1,), None, scale)
    else:
        tensor = typed(types, (1,))
    tensor.data = stored_values(tensor, 0).tobytes()
    return tensor


def probe(name, types):
    """The model, its inputs' bytes and its output tensor."""
    source, _, target = types.partition(">")
    operands, options, more = RECIPES.get(name, ((V,), None, {}))
    if (name, types) == ("FULLY_CONNECTED", "qint16"):
        options = schema.FullyConnectedOptionsT(quantizedBiasType=DTYPE_CODES["int64"])
    tensors = [
        typed(source, operand)
        if isinstance(operand, tuple)
        else index(operand)
        if isinstance(operand, list)
        else parameter(operand, name, source)
        if isinstance(operand, str)
        else operand
        for operand in operands
    ]
    inputs = [tensor for tensor in tensors if not tensor.is_constant]
    output = typed(target or more.get("output", source), name=name)
    node = operator(name, tensors, [output], options, version=more.get("version", 1))
    assert stock.kernel_types(node) == types
    content = model_file.to_bytes(Model([Subgraph(inputs, [output], [node])]))
    return content, [stored_values(t, seed).tobytes() for seed, t in enumerate(inputs)], output


@cache
def type_probes():
    plain = [types for types in stock.MEASURED_TYPES if not types.startswith("q")]
    quantized = [types for types in stock.MEASURED_TYPES if types.startswith("q")]
    keys = [
        *itertools.product(RECIPES, stock.MEASURED_TYPES),
        *(("CAST", f"{a}>{b}") for a in plain for b in plain),
        *(("QUANTIZE", f"{a}>{b}") for a in ["float32", *quantized] for b in quantized),
    ]
    return {key: probe(*key) for key in keys}


def load_probe(codes=(), tensors=()):
    """A model with no operators. A runtime still resolves each code, and checks each tensor."""
    graph = schema.SubGraphT(tensors=list(tensors), inputs=[], outputs=[], operators=[])
    model = schema.ModelT(3, list(codes), [graph], buffers=[schema.BufferT()])
    builder = flatbuffers.Builder(256)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


@cache
def load_probes():
    probes = {
        (stock.ANY_TENSOR, dtype): load_probe(tensors=[schema.TensorT(shape=[2], type=code)])
        for dtype, code in DTYPE_CODES.items()
    }
    for name, code in BUILTIN_CODES.items():
        for version in range(1, MOST_VERSIONS) if name != "CUSTOM" else ():
            record = schema.OperatorCodeT(min(code, 127), None, version, code)
            probes[name, version] = load_probe([record])
    return probes


def run_probes(runtime, probes):
    """For each (model, inputs), the output's bytes, or None. A probe may abort, so this forks."""
    import contextlib
    import ctypes
    import faulthandler
    import os
    import pickle

    from tflite_ops.runtime.runtimes import interpreter_module

    module = interpreter_module(runtime)
    # XNNPACK adds some float16 ops, but not on every CPU nor after a dynamic tensor.
    resolver = module.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES

    def run(content, inputs):
        interpreter = module.Interpreter(
            model_content=content, experimental_op_resolver_type=resolver
        )
        if inputs is None:
            return b""
        interpreter.allocate_tensors()
        (output,) = interpreter._interpreter.OutputIndices()
        # Stale memory could pass for the result of a kernel that writes nothing.
        with contextlib.suppress(ValueError):  # A dynamic output has no memory yet.
            interpreter.tensor(output)().view(np.uint8)[...] = 0x55
        for position, data in zip(interpreter._interpreter.InputIndices(), inputs, strict=True):
            ctypes.memmove(interpreter.tensor(position)().ctypes.data, data, len(data))
        interpreter.invoke()
        return interpreter.get_tensor(output).tobytes()

    results = []
    while len(results) < len(probes):
        reader, writer = os.pipe()
        child = os.fork()
        if not child:
            try:
                faulthandler.disable()
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                for probe in probes[len(results) :]:
                    try:
                        result = run(*probe)
                    except (RuntimeError, ValueError):
                        result = None
                    os.write(writer, pickle.dumps(result))
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader, "rb") as pipe:
            while pipe.peek(1):
                results.append(pickle.load(pipe))
        os.waitpid(child, 0)
        if len(results) < len(probes):
            results.append(None)
    return results


def is_right(name, types, outputs):
    def values(key):
        return real_values(type_probes()[name, key][2], outputs[name, key])

    if outputs[name, types] is None:
        return False
    # A bool cannot hold the probe's values.
    if "bool" in types:
        return set(outputs[name, types]) != {0x55}
    if ">" in types:
        return np.array_equal(values(types), [1, 2, 2, 1])
    reference = RECIPES[name][2].get("reference", "float32")
    got, expected = values(types), values(reference)
    # An integer may round either way; a quantized type has steps of up to 1/16.
    tolerance = 0.99 if "int" in types and not types.startswith("q") else 0.13
    if types.startswith("uint"):
        expected = np.where(expected.real < 0, got, expected)
    return got.shape == expected.shape and np.allclose(got, expected, rtol=0, atol=tolerance)


def measure(runtime):
    """As `stock.table`, by op."""
    loads = call_on(runtime, run_probes, [(content, None) for content in load_probes().values()])
    loaded = defaultdict(list)
    for (name, variant), result in zip(load_probes(), loads, strict=True):
        if result is not None:
            loaded[name].append(variant)
    table = {stock.ANY_TENSOR: stock.Support(range(1, 2), frozenset(loaded.pop(stock.ANY_TENSOR)))}
    results = call_on(runtime, run_probes, [each[:2] for each in type_probes().values()])
    outputs = dict(zip(type_probes(), results, strict=True))
    for name, versions in loaded.items():
        tried = [types for each, types in outputs if each == name]
        types = frozenset(each for each in tried if is_right(name, each, outputs))
        table[name] = stock.Support(range(versions[0], versions[-1] + 1), types if tried else None)
    for name in call_on(runtime, resolved_custom_ops, custom_probes()):
        table[f"custom {name}"] = stock.Support(range(1, 2), None)
    for name in call_on(runtime, resolved_custom_ops, xnnpack_probes()):
        table[f"custom {name}"] = stock.Support(range(1, 2), frozenset(["float32"]))
    return table


def xnnpack_probes():
    """Custom ops that only the default delegate has. MediaPipe's options are C structs of ints."""
    small, large = (1, 2, 2, 1), (1, 4, 4, 1)
    weights = [constant(np.ones(shape), "float32") for shape in (small, (1,))]
    valid, heads = 2, (1, 2, 1, 4)
    pooling = np.int32([valid, 2, 2, 2, 2, 0, 0, 0, 0, 0]).tobytes()
    cases = {
        "Convolution2DTransposeBias": (
            [small, *weights],
            [large],
            np.int32([valid, 2, 2]).tobytes(),
        ),
        "MaxPoolingWithArgmax2D": ([large], [small, small], pooling),
        "MaxUnpooling2D": ([small, small], [large], pooling),
        "odml.scaled_dot_product_attention": (
            [heads, heads, heads, (1, 1, 2, 2)],
            [heads],
            operator("", [], [], {"scale": 0.5}).custom_options,
        ),
    }
    probes = {}
    for name, (operands, results, options) in cases.items():
        inputs = [x if isinstance(x, Tensor) else Tensor("x", shape=x) for x in operands]
        node = operator(name, inputs, [Tensor("y", shape=shape) for shape in results])
        node.custom_options = options
        graph = Subgraph([x for x in inputs if not x.is_constant], node.outputs, [node])
        probes[name] = model_file.to_bytes(Model([graph]))
    return probes


def custom_probes():
    x, y = Tensor("x", shape=V), Tensor("y", shape=V)
    return {
        name: model_file.to_bytes(Model([Subgraph([x], [y], [operator(name, [x], [y], {"a": 1})])]))
        for name in [*STOCK_CUSTOM_OPS, "Erf", "FlexErf"]
    }


def resolved_custom_ops(runtime, probes):
    from tflite_ops.runtime.runtimes import interpreter_module

    resolved = []
    for name, content in probes.items():
        try:
            interpreter_module(runtime).Interpreter(model_content=content).allocate_tensors()
        except RuntimeError as error:
            if "unresolved custom op" in str(error) or "Flex delegate" in str(error):
                continue
        resolved.append(name)
    return resolved


def table_text(tables):
    rows = defaultdict(list)
    for runtime, table in tables.items():
        for name, support in table.items():
            types = stock.NOT_MEASURED if support.types is None else " ".join(sorted(support.types))
            rows[name, support.versions[0], support.versions[-1], types].append(runtime)
    lines = [
        f"{name}\t{' '.join(runtimes)}\t{first}\t{last}\t{types}\n"
        for (name, first, last, types), runtimes in sorted(rows.items())
    ]
    return "".join(["op\truntimes\tfirst_version\tlast_version\ttypes\n", *lines])


if __name__ == "__main__":
    stock.TABLE.write_text(table_text({runtime: measure(runtime) for runtime in RUNTIMES}))
