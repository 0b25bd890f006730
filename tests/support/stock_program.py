"""A program that knows nothing of us: stock_program.py MODULE MODEL.tflite...

It runs each stored model through the runtime's MODULE, and checks the stored outputs.
"""

import importlib
import sys
from pathlib import Path

import numpy as np


def through_interpreter(module, path, inputs, expected):
    return module.Interpreter(model_path=str(path)).get_signature_runner()(**inputs)


def aligned_like(y):
    """LiteRT 2.2 takes only memory that starts on a cache line."""
    memory = np.zeros(y.nbytes + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][: y.nbytes].view(y.dtype)


def through_compiled_model(module, path, inputs, expected):
    model = module.CompiledModel.from_file(str(path))
    (key,) = model.get_signature_list()
    for name, value in inputs.items():
        model.resize_input_tensor_by_name(key, name, value.shape)
    feeds = {name: model.create_input_buffer_by_name(key, name) for name in inputs}
    for name, value in inputs.items():
        feeds[name].write(value)
    for _ in range(2):
        wrap = module.TensorBuffer.create_from_host_memory
        results = {name: wrap(aligned_like(y)) for name, y in expected.items()}
        model.run_by_name(key, feeds, results)
    return {
        name: results[name].read(y.size, y.dtype).reshape(y.shape) for name, y in expected.items()
    }


def main(module_name, *paths):
    module = importlib.import_module(module_name)
    run = through_compiled_model if hasattr(module, "CompiledModel") else through_interpreter
    for path in map(Path, paths):
        with np.load(path.with_suffix(".npz")) as file:
            inputs, expected = (
                {key.removeprefix(kind): file[key] for key in file if key.startswith(kind)}
                for kind in ("input.", "output.")
            )
            outputs = run(module, path, inputs, expected)
            for name, value in expected.items():
                np.testing.assert_allclose(outputs[name], value, rtol=0, atol=file["tolerance"])
        print(path.stem)


if __name__ == "__main__":
    main(*sys.argv[1:])
