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

bool Node::ExpectType(const TfLiteTensor& tensor, const char* name, uint32_t types) const {
  if (IsAmong(tensor.type, types)) return true;
  if (!types) return Fail("this build has no type for %s", name);
  Fail("%s has type %s, and must be", name, TypeName(tensor.type));
  for (int type = 0, listed = 0; type < 32; ++type) {
    if (!(types >> type & 1)) continue;
    const char* before = !listed++ ? " " : types >> type == 1 ? " or " : ", ";
    error_.Append("%s%s", before, TypeName(static_cast<TfLiteType>(type)));
  }
  return false;
}

bool Node::ExpectRank(const TfLiteTensor& tensor, const char* name, int least, int most) const {
  const int rank = tensor.dims->size;
  if (rank >= least && rank <= most) return true;
  const char* others = least == most ? "" : rank < least ? " or more" : " or less";
  return Fail("%s has shape %s, and must have rank %d%s", name, ShapeText(tensor).text,
              rank < least ? least : most, others);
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
