// One elementwise op with all that decides its kernel, and how to read that from a node.
#ifndef TFLITE_OPS_ELEMENTWISE_OPERATION_H_
#define TFLITE_OPS_ELEMENTWISE_OPERATION_H_

#include <stdint.h>

#include "base/abi.h"
#include "base/error_message.h"
#include "base/op_table.h"

namespace tflite_ops {

// How a tensor stores its numbers.
struct Format {
  TfLiteType type;
  // value = scale * (stored - zero_point). A scale of 0 says that it is not quantized.
  float scale;
  int32_t zero_point;

  bool is_quantized() const { return scale != 0; }
};

struct Interval {
  float low = -__builtin_inff();
  float high = __builtin_inff();
};

struct Operation {
  const Op* op;
  // For a quantized operand, the kernel takes float32.
  const Kernel* kernel;
  double attributes[kMaxAttributes];
  Format inputs[kMaxInputs];
  Format output;
  // A builtin's fused activation.
  bool is_clamped;
  Interval clamp;
  // The builtin is nothing but that activation, and the kernel only lends it its types.
  bool only_clamps;
  // SELECT lines up a condition of lower rank with the first axis, unlike every op of ours.
  bool needs_equal_ranks;
};

// For plain arrays. `types` has the inputs' and then the output's; null `attributes` are defaults.
bool DescribeOperation(const char* name, const int* types, size_t input_count,
                       const double* attributes, Operation* operation, Error& error);

// The elementwise op that the node's code or name stands for, or null.
const Op* ElementwiseOpOf(const TfLiteRegistration& registration);

// Checks the node's operands, types and options. `builtin_code` may be kTfLiteBuiltinCustom.
bool ReadOperation(const TfLiteContext& context, const TfLiteNode& node, const Op& op,
                   int32_t builtin_code, Operation* operation, Error& error);

}  // namespace tflite_ops

#endif  // TFLITE_OPS_ELEMENTWISE_OPERATION_H_
