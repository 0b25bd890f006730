// The C entry points for plain arrays, and those that list what the library holds.
#include <stdarg.h>
#include <stdio.h>

#include "base/isa.h"
#include "elementwise/function.h"
#include "tflite_ops.h"

struct TfLiteOpsFunction {
  tflite_ops::Function function;
};

const char* tflite_ops_op_name(size_t index) {
  return index < tflite_ops::kOpCount ? tflite_ops::kOps[index].names[0] : nullptr;
}

const char* tflite_ops_isa_name(size_t index) { return tflite_ops::UsableIsaName(index); }

TfLiteOpsFunction* tflite_ops_function_create(const char* name, const int* types,
                                              size_t input_count, const double* attributes,
                                              const char* isa_name, char* message,
                                              size_t message_size) {
  tflite_ops::Error error;
  int isa;
  auto* created = tflite_ops::New<TfLiteOpsFunction>();
  if (!created) {
    error.OutOfMemory();
  } else if (tflite_ops::ChooseIsa(isa_name, &isa, error) &&
             created->function.Init(name, types, input_count, attributes, isa, error)) {
    return created;
  }
  tflite_ops::Delete(created);
  if (message) snprintf(message, message_size, "%s", error.text());
  return nullptr;
}

void tflite_ops_function_delete(TfLiteOpsFunction* function) { tflite_ops::Delete(function); }

int tflite_ops_function_run(const TfLiteOpsFunction* function, size_t count, void* output, ...) {
  const void* inputs[tflite_ops::kMaxInputs];
  va_list arguments;
  va_start(arguments, output);
  for (size_t k = 0; k < function->function.input_count(); ++k) {
    inputs[k] = va_arg(arguments, const void*);
  }
  va_end(arguments);
  return !function->function.Run(count, output, inputs);
}

int tflite_ops_function_run_strided(const TfLiteOpsFunction* function, size_t rank,
                                    const size_t* shape, void* const* data,
                                    const ptrdiff_t* strides, int num_threads) {
  return !function->function.RunStrided(rank, shape, data, strides, num_threads);
}
