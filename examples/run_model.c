// Runs a model of one float32 vector through TensorFlow Lite's C API, and prints its output.
//   run_model MODEL.tflite NUMBER...
#include <stdio.h>
#include <stdlib.h>

#include "tensorflow/lite/c/c_api.h"
#include "tflite_ops.h"

static void require(int condition, const char* step) {
  if (condition) return;
  fprintf(stderr, "run_model: cannot %s\n", step);
  exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  require(argc > 2, "run without a model and some numbers");
  TfLiteModel* model = TfLiteModelCreateFromFile(argv[1]);
  require(model != NULL, "read the model");

  TfLiteDelegate* delegate = tflite_ops_delegate_create();
  require(delegate != NULL, "create the delegate");
  TfLiteInterpreterOptions* options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreterOptionsAddDelegate(options, delegate);
  TfLiteInterpreter* interpreter = TfLiteInterpreterCreate(model, options);
  require(interpreter != NULL, "create the interpreter");

  const int count = argc - 2;
  require(TfLiteInterpreterResizeInputTensor(interpreter, 0, &count, 1) == kTfLiteOk, "resize");
  require(TfLiteInterpreterAllocateTensors(interpreter) == kTfLiteOk, "allocate the tensors");
  TfLiteTensor* input = TfLiteInterpreterGetInputTensor(interpreter, 0);
  require(TfLiteTensorType(input) == kTfLiteFloat32, "feed an input that is not float32");
  float* x = TfLiteTensorData(input);
  for (int i = 0; i < count; ++i) x[i] = strtof(argv[i + 2], NULL);

  require(TfLiteInterpreterInvoke(interpreter) == kTfLiteOk, "run the model");
  const TfLiteTensor* output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  require(TfLiteTensorType(output) == kTfLiteFloat32, "print an output that is not float32");
  const float* y = TfLiteTensorData(output);
  for (size_t i = 0; i < TfLiteTensorByteSize(output) / sizeof(float); ++i) printf("%.9g\n", y[i]);

  TfLiteInterpreterDelete(interpreter);
  TfLiteInterpreterOptionsDelete(options);
  tflite_ops_delegate_delete(delegate);
  TfLiteModelDelete(model);
  return EXIT_SUCCESS;
}
