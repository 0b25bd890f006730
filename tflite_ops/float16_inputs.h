// Works around a fault in tflite-runtime 2.14.
#ifndef TFLITE_OPS_FLOAT16_INPUTS_H_
#define TFLITE_OPS_FLOAT16_INPUTS_H_

#include "abi.h"

namespace tflite_ops {

// When a resize makes 2.14 undo its delegates, it sets every node's float16 inputs to -1, after
// which its own kernels crash. The first call on a node keeps a copy of its inputs, and later ones
// put back what is lost. False when out of memory.
bool KeepFloat16Inputs(const TfLiteContext& context, TfLiteNode& node);

}  // namespace tflite_ops

#endif  // TFLITE_OPS_FLOAT16_INPUTS_H_
