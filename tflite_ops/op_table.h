// The table of ops that the generator fills in, and the contract of the generated kernels.
#ifndef TFLITE_OPS_OP_TABLE_H_
#define TFLITE_OPS_OP_TABLE_H_

#include <stddef.h>
#include <stdint.h>

// Generated. Defines TFLITE_OPS_ISAS(X) as X(name) for each ISA in this build, best first.
#include "generated/isas.h"

namespace tflite_ops {

#define TFLITE_OPS_COUNT_ISA(name) +1
constexpr int kIsaCount = 0 TFLITE_OPS_ISAS(TFLITE_OPS_COUNT_ISA);
#undef TFLITE_OPS_COUNT_ISA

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
};

// `count` is a positive multiple of the kernel's block: the caller pads a tail in a buffer of its
// own. The caller also sets the floating-point mode (round to nearest, subnormals kept).
using KernelFunction = void (*)(const KernelCall& call, size_t count);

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

// The hand-written Prepare and Eval of an op that is not elementwise.
struct NodeKernel;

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
  const NodeKernel* node_kernels[kIsaCount];
};

// Sorted by names[0]. A selective build holds only some ops, and some kernels of each.
extern const Op kOps[];
extern const size_t kOpCount;

}  // namespace tflite_ops

#endif  // TFLITE_OPS_OP_TABLE_H_
