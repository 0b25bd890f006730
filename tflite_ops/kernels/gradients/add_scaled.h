// What the gradients that add into an image share.
#ifndef TFLITE_OPS_KERNELS_GRADIENTS_ADD_SCALED_H_
#define TFLITE_OPS_KERNELS_GRADIENTS_ADD_SCALED_H_

#include "kernels/support/kernel.h"
#include "simd/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// Where to add up output 0 as `type`, or null. `Narrow` then completes the output.
template <class T = void>
T* ZeroedOutput(const Call& call, TfLiteType type, Scratch& scratch) {
  void* sums = call.WideOutput(type, scratch);
  if (sums) memset(sums, 0, ElementCount(call.output(0)) * TypeSize(type));
  return static_cast<T*>(sums);
}

TFLITE_OPS_SHARED void AddScaled(float* to, const float* from, float factor, size_t count) {
  using V = Vec<float>;
  size_t k = 0;
#pragma clang loop vectorize(disable) unroll(disable)
  for (; k + kLanes<V> <= count; k += kLanes<V>) {
    Store(to + k, Load<V>(to + k) + Load<V>(from + k) * factor);
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (; k < count; ++k) to[k] += from[k] * factor;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_GRADIENTS_ADD_SCALED_H_
