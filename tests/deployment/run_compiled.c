// Runs a model of one float32 through LiteRT's C API, whose headers are in no package.
//   run_compiled MODEL.tflite NUMBER
#include <stdio.h>
#include <stdlib.h>

#include "tflite_ops.h"

typedef struct {
  int element_type;
  unsigned rank;
  int dimensions[8];
  unsigned strides[8];
} TensorType;

int LiteRtCreateEnvironment(int option_count, const void* options, void** environment);
int LiteRtCreateModelFromFile(void* environment, const char* path, void** model);
int LiteRtCreateOptions(void** options);
int LiteRtSetOptionsHardwareAccelerators(void* options, int hardware);
int LiteRtCreateCompiledModel(void* environment, void* model, void* options, void** compiled);
int LiteRtCreateTensorBufferFromHostMemory(const TensorType* type, void* memory, size_t size,
                                           void* deallocator, void** buffer);
int LiteRtRunCompiledModel(void* compiled, size_t signature, size_t input_count, void** inputs,
                           size_t output_count, void** outputs);

int main(int, char** argv) {
  char error[512];
  if (tflite_ops_use_in_compiled_models(tflite_ops_delegate_create(), error, sizeof error)) {
    return printf("%s\n", error), 0;
  }
  const TensorType one_float = {.element_type = 1, .rank = 1, .dimensions = {1}};
  alignas(64) float x[32] = {strtof(argv[2], NULL)}, y[32] = {};
  void *environment, *model, *options, *compiled, *input, *output;
  const int failed =
      LiteRtCreateEnvironment(0, NULL, &environment) ||
      LiteRtCreateModelFromFile(environment, argv[1], &model) || LiteRtCreateOptions(&options) ||
      LiteRtSetOptionsHardwareAccelerators(options, 1) ||
      LiteRtCreateCompiledModel(environment, model, options, &compiled) ||
      LiteRtCreateTensorBufferFromHostMemory(&one_float, x, sizeof x, NULL, &input) ||
      LiteRtCreateTensorBufferFromHostMemory(&one_float, y, sizeof y, NULL, &output) ||
      LiteRtRunCompiledModel(compiled, 0, 1, &input, 1, &output);
  printf("%.9g\n", y[0]);
  return failed;
}
