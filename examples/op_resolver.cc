// Runs a model with an Erf op through TensorFlow Lite's C++ API, with no delegate.
//   op_resolver MODEL.tflite NUMBER
#include <stdio.h>
#include <stdlib.h>

#include <memory>

#include "tensorflow/lite/interpreter.h"
#include "tensorflow/lite/kernels/register.h"
#include "tensorflow/lite/model.h"
#include "tflite_ops_register.h"

int main(int argc, char** argv) {
  if (argc != 3) return EXIT_FAILURE;
  const auto model = tflite::FlatBufferModel::BuildFromFile(argv[1]);
  if (!model) return EXIT_FAILURE;

  tflite::ops::builtin::BuiltinOpResolver resolver;
  resolver.AddCustom("Erf", tflite_ops::Register_ERF());

  std::unique_ptr<tflite::Interpreter> interpreter;
  if (tflite::InterpreterBuilder(*model, resolver)(&interpreter) != kTfLiteOk) return EXIT_FAILURE;
  if (interpreter->AllocateTensors() != kTfLiteOk) return EXIT_FAILURE;
  *interpreter->typed_input_tensor<float>(0) = strtof(argv[2], nullptr);
  if (interpreter->Invoke() != kTfLiteOk) return EXIT_FAILURE;
  printf("%.9g\n", *interpreter->typed_output_tensor<float>(0));
}
