// 32-bit NEON always flushes subnormals to zero, whatever mode is set. It also raises a sticky flag
// each time, and is otherwise exact. So a kernel runs on NEON a chunk at a time, and a chunk that
// raised a flag runs again on the scalar VFP unit, which follows IEEE 754.
#ifndef TFLITE_OPS_SIMD_ARMV7_GUARD_H_
#define TFLITE_OPS_SIMD_ARMV7_GUARD_H_

#include "base/kernel_call.h"

namespace tflite_ops {

struct GuardedKernel {
  KernelFunction neon;
  KernelFunction vfp;
  // Bytes per element; 0 past the last input.
  uint8_t input_sizes[kMaxInputs];
  uint8_t output_size;
};

__attribute__((noinline)) inline void RunGuarded(const GuardedKernel& kernel,
                                                 const KernelCall& call, size_t count) {
  constexpr uint32_t kFlushedResult = 1 << 3, kFlushedInput = 1 << 7;  // FPSCR.UFC and FPSCR.IDC
  constexpr uint32_t kFlushed = kFlushedResult | kFlushedInput;
  constexpr size_t kChunk = 4 * kMaxBlock;
  alignas(16) char draft[kChunk * sizeof(float) * 2];

  // In place, NEON writes to a draft, since VFP may yet need the input.
  bool is_in_place = false;
  for (int k = 0; k < kMaxInputs && kernel.input_sizes[k]; ++k) {
    is_in_place |= call.inputs[k] == call.output;
  }
  KernelCall chunk = call;
  for (size_t done = 0; done < count; done += kChunk) {
    const size_t length = count - done < kChunk ? count - done : kChunk;
    char* const output = static_cast<char*>(call.output) + done * kernel.output_size;
    for (int k = 0; k < kMaxInputs && kernel.input_sizes[k]; ++k) {
      if (kernel.input_sizes[1] && call.repeated >> k & 1) continue;
      chunk.inputs[k] = static_cast<const char*>(call.inputs[k]) + done * kernel.input_sizes[k];
    }
    const uint32_t status = __builtin_arm_get_fpscr();
    if (status & kFlushed) __builtin_arm_set_fpscr(status & ~kFlushed);
    chunk.output = is_in_place ? draft : output;
    kernel.neon(chunk, length);
    if (__builtin_arm_get_fpscr() & kFlushed) {
      chunk.output = output;
      kernel.vfp(chunk, length);
    } else if (is_in_place) {
      __builtin_memcpy(output, draft, length * kernel.output_size);
    }
  }
}

}  // namespace tflite_ops

#endif  // TFLITE_OPS_SIMD_ARMV7_GUARD_H_
