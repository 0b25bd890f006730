// Runs a kernel that knows nothing of strings on int64 handles in their place. That of "" is 0.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_STRING_HANDLES_H_
#define TFLITE_OPS_KERNELS_SUPPORT_STRING_HANDLES_H_

#include "kernels/support/native_node.h"

namespace tflite_ops {

#pragma GCC visibility push(hidden)
bool RunOnHandles(RunFunction run, Fields* state, const Node& node);
// These handles are also equal and ordered as the strings are.
bool RunOnOrderedHandles(RunFunction run, Fields* state, const Node& node);
#pragma GCC visibility pop

}  // namespace tflite_ops

#endif  // TFLITE_OPS_KERNELS_SUPPORT_STRING_HANDLES_H_
