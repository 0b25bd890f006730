// Makes the links of chain.h from generated steps. A short step has the vector types Input and
// Output, and Apply(first, second), where a unary step's second is its attributes. A long one is a
// function that changes a whole Block, or else returns false because a lane is rare.
#ifndef TFLITE_OPS_ELEMENTWISE_PER_ISA_LINK_H_
#define TFLITE_OPS_ELEMENTWISE_PER_ISA_LINK_H_

#include "elementwise/chain.h"
#include "simd/simd_tables.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// Calling conventions pass eight vectors in registers. With eight in flight, a polynomial would
// have none of AVX2's sixteen left for its coefficients.
#if defined(__AVX2__)
#define TFLITE_OPS_REGISTERS(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6)
constexpr int kRegisters = 7;
#else
#define TFLITE_OPS_REGISTERS(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7)
constexpr int kRegisters = 8;
#endif

using Register = Vec<float>;
using Block = Register[kRegisters];
constexpr size_t kBlockLength = kRegisters * kLanes<Register>;
constexpr size_t kCommonBlock = kRegisters % 2 ? kRegisters * kMaxBlock : kMaxBlock;
static_assert(kCommonBlock % kBlockLength == 0 && kBlockLength <= kMaxChainBlock);

// Windows's own convention passes vectors in memory.
#if defined(_WIN32)
#define TFLITE_OPS_LINK __attribute__((sysv_abi)) void
#else
#define TFLITE_OPS_LINK void
#endif

// A link takes its block as arguments, and ends by jumping to the next.
#define TFLITE_OPS_PARAMETER(k) Register r##k
#define TFLITE_OPS_ARGUMENT(k) r##k
#define TFLITE_OPS_OF_BLOCK(k) block[k]
#define TFLITE_OPS_LINK_PARAMETERS \
  const Link *link, size_t first, TFLITE_OPS_REGISTERS(TFLITE_OPS_PARAMETER)
#define TFLITE_OPS_TAKE_BLOCK Block block = {TFLITE_OPS_REGISTERS(TFLITE_OPS_ARGUMENT)}
#define TFLITE_OPS_CALL(function, link) \
  function(link, first, TFLITE_OPS_REGISTERS(TFLITE_OPS_OF_BLOCK))
#define TFLITE_OPS_JUMP_TO(link) [[clang::musttail]] return TFLITE_OPS_CALL(CodeOf(link), link)

TFLITE_OPS_LINK AnyLink(TFLITE_OPS_LINK_PARAMETERS);
using LinkFunction = decltype(&AnyLink);

TFLITE_OPS_INLINE LinkFunction CodeOf(const Link* link) {
  return reinterpret_cast<LinkFunction>(link->code);
}

// Halves take the lower half of a register.
template <class To, class From>
TFLITE_OPS_INLINE To Resize(From from) {
  To to = {};
  __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

template <class V>
TFLITE_OPS_INLINE char* BlockAt(Stream stream, size_t first) {
  return stream.data + (first & stream.moving) * sizeof(Element<V>);
}

template <class V>
TFLITE_OPS_INLINE void LoadBlock(Block& block, Stream source, size_t first) {
  const char* const from = BlockAt<V>(source, first);
#pragma unroll
  for (int k = 0; k < kRegisters; ++k) block[k] = Resize<Register>(Load<V>(from + k * sizeof(V)));
}

template <class V>
TFLITE_OPS_INLINE void StoreBlock(const Block& block, Stream target, size_t first) {
  char* const to = BlockAt<V>(target, first);
#pragma unroll
  for (int k = 0; k < kRegisters; ++k) Store(to + k * sizeof(V), Resize<V>(block[k]));
}

template <class Step, int kForm>
TFLITE_OPS_LINK RunShortLink(TFLITE_OPS_LINK_PARAMETERS) {
  using Input = typename Step::Input;
  constexpr int kStoring = kForm % kLoadsStream, kPlacing = kForm % kReadsBlock - kStoring;
  TFLITE_OPS_TAKE_BLOCK;
  if constexpr (kPlacing == kLoadsStream || kPlacing == kLoadsBlock) {
    LoadBlock<Input>(block, {link->source.data, kPlacing == kLoadsStream ? SIZE_MAX : 0}, first);
  }
#pragma unroll
  for (int k = 0; k < kRegisters; ++k) {
    const Input value = Resize<Input>(block[k]);
    if constexpr (Step::kIsUnary) {
      block[k] = Resize<Register>(Step::Apply(value, static_cast<const double*>(link->operand)));
    } else {
      const size_t at = (kForm < kReadsBlock ? first * sizeof(Element<Input>) : 0) +
                        (kForm < kRepeats ? k * sizeof(Input) : 0);
      const Input other = Load<Input>(static_cast<const char*>(link->operand) + at);
      block[k] = Resize<Register>(kPlacing == kReversed ? Step::Apply(other, value)
                                                        : Step::Apply(value, other));
    }
  }
  if constexpr (kStoring != 0) {
    const Stream target = {link->target.data, kStoring == kStoresStream ? SIZE_MAX : 0};
    StoreBlock<typename Step::Output>(block, target, first);
  }
  ++link;
  TFLITE_OPS_JUMP_TO(link);
}

// Eight vectors are whole blocks of any kernel. The padding reaches no cold path of its own.
[[maybe_unused]] __attribute__((noinline)) TFLITE_OPS_ALIGNED_STACK static TFLITE_OPS_LINK
RunKernelAsLink(TFLITE_OPS_LINK_PARAMETERS) {
  TFLITE_OPS_TAKE_BLOCK;
  {
    Register padded[] = {TFLITE_OPS_REGISTERS(TFLITE_OPS_ARGUMENT), r0};
    KernelCall call;
    call.inputs[0] = call.output = padded;
    call.attributes = static_cast<const double*>(link->operand);
    call.repeated = 0;
    link->kernel(call, 8 * kLanes<Register>);
    LoadBlock<Register>(block, {reinterpret_cast<char*>(padded), 0}, first);
  }
  if (link->target.data) StoreBlock<Register>(block, link->target, first);
  ++link;
  TFLITE_OPS_JUMP_TO(link);
}

// It is too long to have a copy for each form.
template <bool kStep(Block&, const double*), LinkFunction kIfRare>
TFLITE_OPS_INLINE TFLITE_OPS_LINK RunLongLink(TFLITE_OPS_LINK_PARAMETERS) {
  TFLITE_OPS_TAKE_BLOCK;
  if (link->source.data) LoadBlock<Register>(block, link->source, first);
  if (!kStep(block, static_cast<const double*>(link->operand))) {
    [[clang::musttail]] return TFLITE_OPS_CALL(kIfRare, link);
  }
  if (link->target.data) StoreBlock<Register>(block, link->target, first);
  ++link;
  TFLITE_OPS_JUMP_TO(link);
}

// Defines one by name, so that it can be compiled apart from the table of codes.
#define TFLITE_OPS_LONG_LINK(name, step, if_rare)                                   \
  __attribute__((noinline)) TFLITE_OPS_ALIGNED_STACK TFLITE_OPS_LINK name(          \
      TFLITE_OPS_LINK_PARAMETERS) {                                                 \
    TFLITE_OPS_TAKE_BLOCK;                                                          \
    [[clang::musttail]] return TFLITE_OPS_CALL((RunLongLink<step, if_rare>), link); \
  }

// Its operand is the chain's first link.
template <size_t kElementSize>
TFLITE_OPS_LINK EndBlock(TFLITE_OPS_LINK_PARAMETERS) {
  TFLITE_OPS_TAKE_BLOCK;
  constexpr size_t kLength = sizeof block / kElementSize;
  const size_t last = link->count - kLength;
  if (first == last) return;
  first = first + kLength < last ? first + kLength : last;
  link = static_cast<const Link*>(link->operand);
  TFLITE_OPS_JUMP_TO(link);
}

[[maybe_unused]] static void RunChain(const Link* links, Link* end, size_t count,
                                      size_t element_size) {
  end->code = reinterpret_cast<LinkCode>(element_size == 4 ? EndBlock<4> : EndBlock<8>);
  end->operand = links;
  end->count = count;
  const size_t first = 0;
  const Block block = {};
  TFLITE_OPS_CALL(CodeOf(links), links);
#if defined(__AVX2__)
  // Functions that take wide vectors leave this out, and the caller's code may be SSE.
  __builtin_ia32_vzeroupper();
#endif
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_ELEMENTWISE_PER_ISA_LINK_H_
