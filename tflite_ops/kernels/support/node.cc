#include "kernels/support/node.h"

#include <stdarg.h>

#include "elementwise/function.h"

namespace tflite_ops {

bool Node::Fail(const char* format, ...) const {
  va_list arguments;
  va_start(arguments, format);
  error_.FailWith(format, arguments);
  va_end(arguments);
  return false;
}

bool Node::CheckOperands() const {
  return tflite_ops::CheckOperands(*context_, *node_, input_count(), error_);
}

bool Node::ExpectCounts(int inputs, int outputs) const {
  return CheckCounts(input_count(), output_count(), inputs, outputs, error_);
}

bool Node::Resize(TfLiteTensor& output, const int* dims, int rank) const {
  if (!tflite_ops::Resize(context_, output, dims, rank, error_)) return false;
  // Older runtimes do not report that memory ran out.
  return output.allocation_type != kTfLiteDynamic ||
         CheckData(output, ElementCount(output) * TypeSize(output.type), error_);
}

void Node::MakeDynamic(TfLiteTensor& output) const {
  if (output.allocation_type == kTfLiteDynamic) return;
  // The runtime frees the memory of both kinds, and it may be from the app's allocator.
  if (output.allocation_type != kTfLitePersistentRo) output.data = nullptr;
  output.allocation_type = kTfLiteDynamic;
}

bool Node::Apply(const char* op_name, TfLiteType from, const void* input, TfLiteType to,
                 void* output, size_t count) const {
  const int types[] = {from, to};
  Function function;
  Error cause;
  if (!function.Init(op_name, types, 1, nullptr, isa_, cause)) return Fail("%s", cause.text());
  return function.Run(count, output, &input) || error_.OutOfMemory();
}

}  // namespace tflite_ops
