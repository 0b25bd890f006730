#include "elementwise/support_kernels.h"

#include "base/op_table.h"

namespace tflite_ops {

#define TFLITE_OPS_DECLARE(name)               \
  namespace name {                             \
  extern const SupportKernels kSupportKernels; \
  }
#pragma GCC visibility push(hidden)
TFLITE_OPS_ISAS(TFLITE_OPS_DECLARE)
#pragma GCC visibility pop

const SupportKernels& SupportKernelsFor(int isa) {
#define TFLITE_OPS_ADDRESS(name) &name::kSupportKernels,
  static constexpr const SupportKernels* kByIsa[] = {TFLITE_OPS_ISAS(TFLITE_OPS_ADDRESS)};
  return *kByIsa[isa];
}

}  // namespace tflite_ops
