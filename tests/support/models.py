"""Small models, made without TensorFlow."""

from tflite_ops.model_file import Model, Subgraph, Tensor, to_bytes


def one_op(name, inputs=("x",), dtype="float32", shape=(-1,), output="y", options=None):
    graph = Subgraph([Tensor(each, dtype, shape) for each in inputs])
    graph.outputs = [graph.add(name, *graph.inputs, options=options)]
    graph.outputs[0].name = output
    return to_bytes(Model.of(graph))
