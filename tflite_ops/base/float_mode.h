// Results must not depend on the caller's floating-point mode.
#ifndef TFLITE_OPS_BASE_FLOAT_MODE_H_
#define TFLITE_OPS_BASE_FLOAT_MODE_H_

#include <stdint.h>

namespace tflite_ops {

// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing.
class DefaultFloatMode {
 public:
  // Writing the register stalls the pipeline, and most callers have the right mode already.
  DefaultFloatMode() : callers_(Read()) {
    if (Differs()) Write((callers_ & ~kControl) | kDefault);
  }
  ~DefaultFloatMode() {
    if (Differs()) Write(callers_);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  using Register = uint32_t;
  static constexpr Register kControl = 0xffc0, kDefault = 0x1f80;
  static Register Read() {
    Register value;
    __asm__ volatile("stmxcsr %0" : "=m"(value));
    return value;
  }
  static void Write(Register value) { __asm__ volatile("ldmxcsr %0" : : "m"(value) : "memory"); }
#elif defined(__aarch64__)
  using Register = uint64_t;
  static constexpr Register kControl = 0x07c89f07, kDefault = 0;
  static Register Read() {
    Register value;
    __asm__ volatile("mrs %0, fpcr" : "=r"(value));
    return value;
  }
  static void Write(Register value) { __asm__ volatile("msr fpcr, %0" : : "r"(value) : "memory"); }
#elif defined(__arm__)
  using Register = uint32_t;
  static constexpr Register kControl = 0x07c09f00, kDefault = 0;
  static Register Read() {
    Register value;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(value));
    return value;
  }
  static void Write(Register value) {
    __asm__ volatile("vmsr fpscr, %0" : : "r"(value) : "memory");
  }
#else
#error "tflite-ops builds for x86-64 and ARM"
#endif

  bool Differs() const { return (callers_ & kControl) != kDefault; }

  const Register callers_;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_BASE_FLOAT_MODE_H_
