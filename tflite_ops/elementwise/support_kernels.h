// The kernels that go around an op's own: they follow KernelFunction, with a block of kMaxBlock.
#ifndef TFLITE_OPS_ELEMENTWISE_SUPPORT_KERNELS_H_
#define TFLITE_OPS_ELEMENTWISE_SUPPORT_KERNELS_H_

#include "base/kernel_call.h"

namespace tflite_ops {

enum QuantizedType { kQuantizedInt8, kQuantizedUInt8, kQuantizedInt16, kQuantizedTypeCount };

// Fills `bytes`, at least kLongFill, with 16 bytes of whole elements. `to` is aligned for one.
using FillFunction = void (*)(char* to, size_t bytes, const char* pattern);
constexpr size_t kLongFill = 256;

// The comments list each kernel's attributes.
struct SupportKernels {
  // scale, zero point, low, high. To float32, clamped to [low, high].
  KernelFunction dequantize[kQuantizedTypeCount];
  // scale, zero point. From float32, to nearest; saturates, and NaN gives the zero point.
  KernelFunction quantize[kQuantizedTypeCount];
  // The 256 bytes of the table, by the input's bits.
  KernelFunction look_up;
  // low, high. On float32; NaN stays.
  KernelFunction clamp;
  FillFunction fill_long;
};

const SupportKernels& SupportKernelsFor(int isa);

}  // namespace tflite_ops

#endif  // TFLITE_OPS_ELEMENTWISE_SUPPORT_KERNELS_H_
