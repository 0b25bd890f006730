// Finds ops and kernels in the generated table.
#ifndef TFLITE_OPS_BASE_CATALOG_H_
#define TFLITE_OPS_BASE_CATALOG_H_

#include <stdint.h>

#include "base/op_table.h"

namespace tflite_ops {

// What a file made with SELECT_TF_OPS puts before a TensorFlow op's name.
constexpr char kFlexPrefix[] = "Flex";
constexpr size_t kFlexPrefixLength = sizeof kFlexPrefix - 1;

inline bool IsElementwise(const Op& op) { return !op.native_kernels[0]; }

// Each gives null if this library has none.
const Op* FindOp(const char* name);
const Op* FindBuiltin(int32_t builtin_code);
const Kernel* FindKernel(const Op& op, const Types& types, const double* attributes);

}  // namespace tflite_ops

#endif  // TFLITE_OPS_BASE_CATALOG_H_
