// Makes the links of chain.h from generated steps. A step has the vector types Input and Output,
// and Apply(first, second), where a unary step's second is its attributes.
#ifndef TFLITE_OPS_PER_ISA_LINK_H_
#define TFLITE_OPS_PER_ISA_LINK_H_

#include "chain.h"
#include "kernel_call.h"
#include "simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// Calling conventions pass eight vectors in registers, and a link ends by jumping to the next.
using Register = Vec<float>;
#define TFLITE_OPS_LINK_PARAMETERS                                                                 \
  const Link *link, size_t first, Register r0, Register r1, Register r2, Register r3, Register r4, \
      Register r5, Register r6, Register r7
#define TFLITE_OPS_JUMP_TO(link, first)                                                          \
  [[clang::musttail]] return reinterpret_cast<void (*)(TFLITE_OPS_LINK_PARAMETERS)>(link->code)( \
      link, first, r0, r1, r2, r3, r4, r5, r6, r7)

constexpr int kRegisters = kVectorBytes > 32 ? 4 : 8;
static_assert(kRegisters * kLanes<Register> <= kMaxBlock);

// Halves take the lower half of a register.
template <class To, class From>
TFLITE_OPS_INLINE To Resize(From from) {
  To to = {};
  __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

template <class Step, int kForm>
void RunLink(TFLITE_OPS_LINK_PARAMETERS) {
  using Input = typename Step::Input;
  using Output = typename Step::Output;
  constexpr int kPlacing = kForm % kRepeats & ~kStores;
  const auto step = [&](Register& held, int k) __attribute__((always_inline)) {
    if (k >= kRegisters) return;
    Input value = Resize<Input>(held);
    if constexpr (kPlacing == kLoads) {
      value = Load<Input>(link->source + (first & link->moving) * sizeof(Element<Input>) +
                          k * sizeof(Input));
    }
    if constexpr (Step::kIsUnary) {
      held = Resize<Register>(Step::Apply(value, static_cast<const double*>(link->operand)));
    } else {
      const size_t at = kForm >= kRepeats ? 0 : first * sizeof(Element<Input>) + k * sizeof(Input);
      const Input other = Load<Input>(static_cast<const char*>(link->operand) + at);
      held = Resize<Register>(kPlacing == kReversed ? Step::Apply(other, value)
                                                    : Step::Apply(value, other));
    }
  };
  char* const target = kForm & kStores ? link->target : nullptr;
  const auto store = [&](Register held, int k) __attribute__((always_inline)) {
    if (k >= kRegisters || !(kForm & kStores)) return;
    Store(target + first * sizeof(Element<Output>) + k * sizeof(Output), Resize<Output>(held));
  };
  step(r0, 0), step(r1, 1), step(r2, 2), step(r3, 3);
  step(r4, 4), step(r5, 5), step(r6, 6), step(r7, 7);
  store(r0, 0), store(r1, 1), store(r2, 2), store(r3, 3);
  store(r4, 4), store(r5, 5), store(r6, 6), store(r7, 7);
  ++link;
  TFLITE_OPS_JUMP_TO(link, first);
}

// Its source is the chain's first link, and `moving` the number of elements.
template <size_t kElementSize>
void EndBlock(TFLITE_OPS_LINK_PARAMETERS) {
  first += kRegisters * kVectorBytes / kElementSize;
  if (first == link->moving) return;
  link = reinterpret_cast<const Link*>(link->source);
  TFLITE_OPS_JUMP_TO(link, first);
}

static void RunChain(const Link* links, Link* end, size_t count, size_t element_size) {
  end->code = reinterpret_cast<LinkCode>(element_size == 4 ? EndBlock<4> : EndBlock<8>);
  end->source = reinterpret_cast<const char*>(links);
  end->moving = count;
  const Register none = {};
  reinterpret_cast<void (*)(TFLITE_OPS_LINK_PARAMETERS)>(links->code)(links, 0, none, none, none,
                                                                      none, none, none, none, none);
#if defined(__AVX2__)
  // Functions that take wide vectors leave this out, and the caller's code may be SSE.
  __builtin_ia32_vzeroupper();
#endif
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_PER_ISA_LINK_H_
