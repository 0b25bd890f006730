"""Runs a model on MediaPipe's own kernels: `mediapipe_kernels.py PACKAGE MODEL IMAGES OUTPUTS`.

The images are uint8 in an .npy file. For each, a row of the result has all outputs, flattened.
"""

import importlib
import sys
import types

import numpy as np

OUTPUTS = 7
GRAPH = """
input_stream: "image"
node { calculator: "ImageToTensorCalculator"
       input_stream: "IMAGE:image" output_stream: "TENSORS:input"
       options { [mediapipe.ImageToTensorCalculatorOptions.ext] {
         output_tensor_width: 192 output_tensor_height: 192
         output_tensor_float_range { min: 0 max: 1 } } } }
node { calculator: "TfLiteCustomOpResolverCalculator" output_side_packet: "OP_RESOLVER:ops" }
node { calculator: "InferenceCalculator" input_side_packet: "OP_RESOLVER:ops"
       input_stream: "TENSORS:input" output_stream: "TENSORS:all"
       options { [mediapipe.InferenceCalculatorOptions.ext] {
         model_path: "MODEL" delegate { xnnpack {} } } } }
node { calculator: "SplitTensorVectorCalculator" input_stream: "all" STREAMS
       options { [mediapipe.SplitVectorCalculatorOptions.ext] { RANGES } } }
"""
OUTPUT = """
node { calculator: "TensorsToFloatsCalculator"
       input_stream: "TENSORS:tensor_NUMBER" output_stream: "FLOATS:floats_NUMBER" }
"""

package, model, images, destination = sys.argv[1:]
# Its own __init__ files would import OpenCV and Matplotlib.
for name, folder in (("mediapipe", package), ("mediapipe.python", f"{package}/python")):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [folder]
native = importlib.import_module("mediapipe.python._framework_bindings")

streams = " ".join(f'output_stream: "tensor_{k}"' for k in range(OUTPUTS))
ranges = " ".join(f"ranges {{ begin: {k} end: {k + 1} }}" for k in range(OUTPUTS))
config = GRAPH.replace("STREAMS", streams).replace("RANGES", ranges).replace("MODEL", model)
config += "".join(OUTPUT.replace("NUMBER", str(k)) for k in range(OUTPUTS))
graph = native.calculator_graph.CalculatorGraph(graph_config=config)
results = {f"floats_{k}": [] for k in range(OUTPUTS)}
for name in results:
    graph.observe_output_stream(
        name,
        lambda name, packet: results[name].append(native._packet_getter.get_float_list(packet)),
    )
graph.start_run()
for time, image in enumerate(np.load(images)):
    rgb = native.image_frame.ImageFormat.SRGB
    packet = native._packet_creator._create_image_frame_from_pixel_data(rgb, image, True)
    graph.add_packet_to_input_stream("image", packet.at(time))
graph.close()
np.save(destination, np.hstack(list(results.values())))
