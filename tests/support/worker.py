"""What runs beside a runtime: in the test process, or as a script in tflite-runtime's venv.

As a script it answers pickled (function name, arguments) requests on its standard streams.
"""

import os
import pickle
import platform
import sys

import numpy as np

import tflite_ops
from tflite_ops.runtime.runtimes import installed, interpreter_module

# NumPy 1 cannot read NumPy 2's arrays in protocol 5.
PROTOCOL = 4

_interpreters = {}


def open_model(key, runtime, model, stock, arguments):
    source = {"model_content" if isinstance(model, bytes) else "model_path": model}
    if stock:
        _interpreters[key] = interpreter_module(runtime).Interpreter(**source, **arguments)
    else:
        _interpreters[key] = tflite_ops.Interpreter(**source, runtime=runtime, **arguments)


def close_model(key):
    _interpreters.pop(key, None)


def invoke(key, signature, inputs):
    interpreter = _interpreters[key]
    if isinstance(inputs, dict):
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        return interpreter.get_signature_runner(signature)(**arrays)
    indices = [each["index"] for each in interpreter.get_input_details()]
    for index, value in zip(indices, inputs, strict=True):
        interpreter.resize_tensor_input(index, np.shape(value))
    interpreter.allocate_tensors()
    for index, value in zip(indices, inputs, strict=True):
        interpreter.set_tensor(index, np.asarray(value))
    interpreter.invoke()
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]


def call_source(source, name, arguments):
    namespace = {"np": np, "tflite_ops": tflite_ops}
    exec(source, namespace)
    return namespace[name](*arguments)


def _never_resize_to_a_scalar():
    """LiteRT 2.4.1 crashes on that on aarch64, with or without our library."""
    from ai_edge_litert import interpreter

    wrapper = interpreter._interpreter_wrapper.InterpreterWrapper
    resize = wrapper.ResizeInputTensor

    def resize_unless_scalar(self, index, shape, *others):
        return resize(self, index, shape, *others) if len(shape) else None

    wrapper.ResizeInputTensor = resize_unless_scalar


def serve():
    if platform.machine() == "aarch64" and "litert" in installed():
        _never_resize_to_a_scalar()
    # The 32-bit board's NumPy cannot otherwise read NumPy 2's arrays.
    if np.__version__.startswith("1."):
        sys.modules["numpy._core.multiarray"] = np.core.multiarray
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Keeps whatever a runtime prints out of the replies.
    while sys.stdin.buffer.peek(1):
        name, arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = globals()[name](*arguments), None
        except Exception as error:
            reply = None, error
        replies.write(pickle.dumps(reply, PROTOCOL))
        replies.flush()


if __name__ == "__main__":
    serve()
