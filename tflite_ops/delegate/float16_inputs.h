// Works around a fault in tflite-runtime 2.14.
#ifndef TFLITE_OPS_DELEGATE_FLOAT16_INPUTS_H_
#define TFLITE_OPS_DELEGATE_FLOAT16_INPUTS_H_

#include "base/abi.h"

namespace tflite_ops {

// When a resize makes 2.14 undo its delegates, it replaces each float16 input of every node by the
// output of a DEQUANTIZE of it, or else by -1, after which its own kernels crash. The first call on
// a node keeps a copy of its inputs, and later ones put those back. False when out of memory.
bool KeepFloat16Inputs(const TfLiteContext& context, TfLiteNode& node);

}  // namespace tflite_ops

#endif  // TFLITE_OPS_DELEGATE_FLOAT16_INPUTS_H_
