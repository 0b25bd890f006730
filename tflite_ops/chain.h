// Plain arithmetic costs less than storing its result, even to L1. So a run of short kernels
// becomes a chain of links, which hand a block of values on in registers. Each rounds as its kernel
// does.
#ifndef TFLITE_OPS_CHAIN_H_
#define TFLITE_OPS_CHAIN_H_

#include <stddef.h>

namespace tflite_ops {

constexpr int kMaxLinks = 32;

// A function whose real type depends on the ISA: see per_isa/link.h.
using LinkCode = void (*)();

// Each kernel that can be a link has a code for each sum of these, up to kUnaryForms or
// kBinaryForms. The value in the registers is its first input, or else its second with kReversed.
enum LinkForm {
  kStores = 1,
  kLoads = 2,
  kUnaryForms = 4,
  kReversed = 4,
  // The other input is one value for all elements.
  kRepeats = 6,
  kBinaryForms = 12,
};

struct Link {
  LinkCode code;
  // With kLoads, the first input, and 0 if that is one repeated block or else all ones.
  const char* source;
  size_t moving;
  // The other input, or the attributes of a unary kernel.
  const void* operand;
  // With kStores.
  char* target;
};

struct Chains {
  // Takes `count` elements, a multiple of kMaxBlock, through the links. `end` is a spare one after
  // the last. They all compute in floats of `element_size`.
  void (*run)(const Link* links, Link* end, size_t count, size_t element_size);
  // From Kernel::link on, a kernel's forms.
  const LinkCode* codes;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_CHAIN_H_
