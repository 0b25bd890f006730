#include "base/catalog.h"

#include <string.h>

namespace tflite_ops {
namespace {

const Op* FindExactly(const char* name) {
  for (size_t low = 0, high = kOpCount; low < high;) {
    const size_t middle = (low + high) / 2;
    const int order = strcmp(name, kOps[middle].names[0]);
    if (order == 0) return &kOps[middle];
    if (order < 0) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  for (size_t k = 0; k < kOpCount; ++k) {
    for (const char* const* alias = kOps[k].names + 1; *alias; ++alias) {
      if (!strcmp(name, *alias)) return &kOps[k];
    }
  }
  return nullptr;
}

bool Serves(const Op& op, const Kernel& kernel, const Types& types, const double* attributes) {
  if (kernel.tensor_types.output != types.output) return false;
  for (int k = 0; k < op.input_count; ++k) {
    if (kernel.tensor_types.inputs[k] != types.inputs[k]) return false;
  }
  for (int k = 0; kernel.fixed_attributes && k < op.attribute_count; ++k) {
    const double fixed = kernel.fixed_attributes[k];
    if (!__builtin_isnan(fixed) && memcmp(&fixed, &attributes[k], sizeof fixed)) return false;
  }
  return true;
}

}  // namespace

const Op* FindOp(const char* name) {
  const Op* op = FindExactly(name);
  if (op || strncmp(name, kFlexPrefix, kFlexPrefixLength)) return op;
  return FindExactly(name + kFlexPrefixLength);
}

const Op* FindBuiltin(int32_t builtin_code) {
  for (size_t k = 0; k < kOpCount; ++k) {
    if (kOps[k].builtin_code == builtin_code) return &kOps[k];
  }
  return nullptr;
}

const Kernel* FindKernel(const Op& op, const Types& types, const double* attributes) {
  for (int k = 0; k < op.kernel_count; ++k) {
    if (Serves(op, op.kernels[k], types, attributes)) return &op.kernels[k];
  }
  return nullptr;
}

}  // namespace tflite_ops
