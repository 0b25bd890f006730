"""Models for the tests of the native library, and what the runtime made of them."""

from tflite_ops.model_file import Model, Subgraph, Tensor, schema, to_bytes

ACTIVATIONS = {None: 0, "relu": 1, "relu_n1_to_1": 2, "relu6": 3}


def model(inputs, build):
    """`build(add, *inputs)` gives the outputs, where `add` is `Subgraph.add`."""
    graph = Subgraph(list(inputs))
    outputs = build(graph.add, *inputs)
    graph.outputs = [outputs] if isinstance(outputs, Tensor) else list(outputs)
    return to_bytes(Model.of(graph))


def vector(name="x", dtype="float32", **facts):
    return Tensor(name, dtype, (-1,), **facts)


def activation(builtin, name):
    options = getattr(schema, f"{builtin.title()}OptionsT")()
    options.fusedActivationFunction = ACTIVATIONS[name]
    return options


def tensors_with_memory(runtime, content, options, library=None):
    """For `call_on`. With XNNPACK off, only a value inside one of our partitions has no memory."""
    import tflite_ops
    from tflite_ops.runtime.runtimes import interpreter_module

    resolver = interpreter_module(runtime).OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = tflite_ops.Interpreter(
        model_content=content,
        runtime=runtime,
        library=library,
        delegate_options=options,
        experimental_op_resolver_type=resolver,
    )
    interpreter.allocate_tensors()
    names = []
    for each in interpreter.get_tensor_details():
        try:
            interpreter.get_tensor(each["index"])
        except ValueError:
            continue
        names.append(each["name"])
    return names
