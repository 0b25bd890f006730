// Plain arithmetic costs less than storing its result, even to L1, and it can overlap with longer
// kernels that it is near. So a run of kernels becomes a chain of links, which hand a block of
// values on in registers. Each rounds as its kernel does.
#ifndef TFLITE_OPS_ELEMENTWISE_CHAIN_H_
#define TFLITE_OPS_ELEMENTWISE_CHAIN_H_

#include <stddef.h>

#include "base/kernel_call.h"

namespace tflite_ops {

constexpr int kMaxLinks = 32;
// In elements. A chain's block need not be a power of two.
constexpr size_t kMaxChainBlock = 2 * kMaxBlock;

// A function whose real type depends on the ISA: see per_isa/link.h.
using LinkCode = void (*)();

// Each kernel that can be a link has a code for each sum of one of each of these groups, or none,
// up to kUnaryForms or kBinaryForms.
enum LinkForm {
  // The result goes to memory too: see Stream.
  kStoresStream = 1,
  kStoresBlock = 2,

  // The first input is the value in the registers, unless it is loaded, or that value is the
  // second.
  kLoadsStream = 3,
  kLoadsBlock = 6,
  kUnaryForms = 9,
  kReversed = 9,

  // The other input is a moving stream, unless it is one block, or one value for all elements.
  kReadsBlock = 12,
  kRepeats = 24,
  kBinaryForms = 36,
};

// Memory that a chain works through, or one block of it that serves each time.
struct Stream {
  char* data;
  // All ones, or 0 for one block.
  size_t moving;
};

struct Link {
  LinkCode code;
  // The other input, or the attributes of a unary kernel.
  const void* operand;
  // Null where the form has none.
  Stream source, target;
  union {
    // For a block with a lane that needs a cold path.
    KernelFunction kernel;
    // In the spare link that ends a chain.
    size_t count;
  };
};

struct Chains {
  // Takes `count` elements through the links. `end` is a spare one after the last. They all compute
  // in floats of `element_size`.
  void (*run)(const Link* links, Link* end, size_t count, size_t element_size);
  // The least `count`, and the least multiple of both that and kMaxBlock. Unless `count` is a
  // multiple of the block, the last block overlaps the one before.
  size_t block, common_block;
  // From Kernel::link on, a kernel's forms. They are null if it is no link on this ISA.
  const LinkCode* codes;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_ELEMENTWISE_CHAIN_H_
