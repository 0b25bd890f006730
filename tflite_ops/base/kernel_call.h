// The contract of the generated elementwise kernels.
#ifndef TFLITE_OPS_BASE_KERNEL_CALL_H_
#define TFLITE_OPS_BASE_KERNEL_CALL_H_

#include <stddef.h>
#include <stdint.h>

namespace tflite_ops {

constexpr int kMaxInputs = 8;
constexpr int kMaxAttributes = 8;
// Every kernel's block is a power of two, and at most this many elements.
constexpr size_t kMaxBlock = 64;

struct KernelCall {
  // Contiguous, at any alignment. The output may be exactly an input of the same element size.
  const void* inputs[kMaxInputs];
  void* output;
  // One value per attribute of the op, in the table's order. A bool is 0 or 1.
  const double* attributes;
  // Bit k says that input k is one block of a repeated value, which the kernel reads again and
  // again. Kernels with one input ignore this.
  uint32_t repeated;
  // The kernel may write the output past the caches. It is aligned to a cache line, and the caller
  // fences afterwards.
  bool bypasses_cache = false;
};

// `count` is a positive multiple of the kernel's block: the caller pads a tail in a buffer of its
// own. The caller also sets the floating-point mode (round to nearest, subnormals kept).
using KernelFunction = void (*)(const KernelCall& call, size_t count);

}  // namespace tflite_ops

#endif  // TFLITE_OPS_BASE_KERNEL_CALL_H_
