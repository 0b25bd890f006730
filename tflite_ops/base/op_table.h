// The table of ops that the generator fills in.
#ifndef TFLITE_OPS_BASE_OP_TABLE_H_
#define TFLITE_OPS_BASE_OP_TABLE_H_

#include <stddef.h>
#include <stdint.h>

#include "elementwise/chain.h"
// Generated. Defines TFLITE_OPS_ISAS(X) as X(name) for each ISA in this build, best first.
#include "base/kernel_call.h"
#include "generated/isas.h"

namespace tflite_ops {

#define TFLITE_OPS_COUNT_ISA(name) +1
constexpr int kIsaCount = 0 TFLITE_OPS_ISAS(TFLITE_OPS_COUNT_ISA);
#undef TFLITE_OPS_COUNT_ISA

// Types are TfLiteType values.
struct Types {
  uint8_t inputs[kMaxInputs];
  uint8_t output;
};

struct Kernel {
  Types tensor_types;
  // Where these differ from the tensors' (halves), the caller goes through the kernels of Cast.
  Types loop_types;
  // A rough count of vector instructions per vector, for deciding on threads and fusion.
  uint16_t cost;
  // Where its forms start among the codes of Chains, or -1.
  int16_t link;
  uint8_t block[kIsaCount];
  // Null, or per attribute the value that this kernel is for; NaN stands for any. The first kernel
  // whose types and attributes match is the one to run.
  const double* fixed_attributes;
  KernelFunction run[kIsaCount];
};

struct Attribute {
  const char* name;
  bool is_bool;
  double default_value;
};

// A native op's record and its hand-written Run.
struct NativeKernel;

struct Op {
  // Null-terminated: the op's name in a model, then its aliases. Each also counts after "Flex".
  const char* const* names;
  // The BuiltinOperator with the same meaning, or -1.
  int32_t builtin_code;
  // The stock kernel is wrong on some inputs, so the delegate takes the builtin by default.
  bool replaces_builtin;
  uint8_t input_count;
  uint8_t attribute_count;
  uint16_t kernel_count;
  const Attribute* attributes;
  const Kernel* kernels;
  // Null for an elementwise op. Otherwise only `names` and `builtin_code` apply besides.
  const NativeKernel* native_kernels[kIsaCount];
};

// Unless a declaration is hidden, taking its address goes through the GOT. For each such entry the
// Mach-O linker leaves bytes of its symbol tables unset.
#pragma GCC visibility push(hidden)
// Sorted by names[0]. A selective build holds only some ops, and some kernels of each.
extern const Op kOps[];
extern const size_t kOpCount;
// Null if no kernel is a link.
extern const Chains* const kChains[kIsaCount];
#pragma GCC visibility pop

}  // namespace tflite_ops

#endif  // TFLITE_OPS_BASE_OP_TABLE_H_
