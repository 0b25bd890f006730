"""Holds a bare CompiledModel to what a bare Interpreter gives, for each `Runner(stock=True)`."""

import functools
import math
from pathlib import Path

import numpy as np

# LiteRT's Python buffers lack many types, so values travel as others of their size.
CARRIERS = {1: np.uint8, 2: np.float16, 4: np.int32, 8: np.int64}
WITHOUT_CARRIER = {"string", "complex128"}


def _carried(x):
    return np.array(x, order="C").view(CARRIERS[x.itemsize])


@functools.cache
def _environment():
    from ai_edge_litert.environment import Environment

    return Environment.create()


def run_compiled(model, key, inputs, like, own_buffers=False):
    """Flat outputs, of the types in `like`. Buffers of our own also have its sizes."""
    from ai_edge_litert.tensor_buffer import TensorBuffer

    for name, x in inputs.items():
        if x.ndim and x.size:
            model.resize_input_tensor_by_name(key, name, x.shape, strict=False)
    feeds = {name: model.create_input_buffer_by_name(key, name) for name in inputs}
    for name, x in inputs.items():
        if x.size:
            feeds[name].write(_carried(x))
    if own_buffers:
        unwritten = {name: np.full(max(y.size, 1), 77, y.dtype) for name, y in like.items()}
        results = {
            k: TensorBuffer.create_from_host_memory(_carried(y)) for k, y in unwritten.items()
        }
        sizes = {name: y.size for name, y in like.items()}
    else:
        results = {name: model.create_output_buffer_by_name(key, name) for name in like}
        sizes = {name: math.prod(y.get_tensor_details()["shape"]) for name, y in results.items()}
    model.run_by_name(key, feeds, results)
    return {
        name: results[name].read(sizes[name], CARRIERS[y.itemsize]).view(y.dtype)
        for name, y in like.items()
    }


def assert_compiled_model_agrees(model, key, inputs):
    """Twice in a row. Only LiteRT's own buffers may be refused, and only for a dynamic shape."""
    from ai_edge_litert.compiled_model import CompiledModel
    from ai_edge_litert.interpreter import Interpreter

    from tflite_ops import model_file
    from tflite_ops.converter.passes.compiled_model import fit_outputs

    content = model if isinstance(model, bytes) else Path(model).read_bytes()
    file = model_file.load(content)
    # Every builtins_only file is fit already.
    if not file.signatures or fit_outputs(file):
        return
    key = key or next(iter(file.signatures))
    signature = file.signatures[key]
    if not isinstance(inputs, dict):
        given = dict(zip(signature.subgraph.inputs, inputs, strict=True))
        inputs = {name: given[x] for name, x in signature.inputs.items()}
    inputs = {name: np.asarray(x) for name, x in inputs.items()}
    ends = [*signature.inputs.values(), *signature.outputs.values()]
    empties = [name for name, x in inputs.items() if not x.size]
    # It cannot resize an input to nothing.
    is_emptied = any(inputs[name].shape != signature.inputs[name].shape for name in empties)
    if is_emptied or any(x.dtype in WITHOUT_CARRIER for x in ends):
        return
    # Its loader refuses the state of a fused LSTM.
    if any(x.stored.isVariable for each in file.operators() for x in each.inputs):
        return
    interpreter = Interpreter(model_content=content).get_signature_runner(key)
    answers = [interpreter(**inputs) for _ in range(2)]
    is_random = any("RANDOM" in x.name or x.name == "MULTINOMIAL" for x in file.operators())
    is_fixed = all(y.shape is not None and -1 not in y.shape for y in signature.outputs.values())
    for has_own_buffers in (True, False):
        compiled = CompiledModel.from_buffer(content, environment=_environment())
        for expected in answers:
            try:
                got = run_compiled(compiled, key, inputs, expected, has_own_buffers)
            except RuntimeError:
                if has_own_buffers or is_fixed:
                    raise
                break
            for name, y in expected.items():
                assert got[name].size == y.size, name
                if not is_random:
                    np.testing.assert_array_equal(got[name], y.ravel(), f"CompiledModel's {name}")
