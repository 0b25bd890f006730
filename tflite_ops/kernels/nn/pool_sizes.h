// The window of a pool or of its gradient.
#ifndef TFLITE_OPS_KERNELS_NN_POOL_SIZES_H_
#define TFLITE_OPS_KERNELS_NN_POOL_SIZES_H_

#include "kernels/nn/sliding.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// No window then covers only padding.
TFLITE_OPS_SHARED bool ReadPoolSizes(const Node& node, List<int64_t> sizes, Sliding& sliding) {
  if (!sliding.Read(node, "ksize", sizes, &Window::size)) return false;
  for (int k = 0; k < sliding.axes; ++k) {
    if (Greatest(sliding.Padding(k, 0), sliding.Padding(k, 1)) >= sliding.Along(k).size) {
      return node.Fail("a padding must be less than the window's size");
    }
  }
  return true;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_NN_POOL_SIZES_H_
