// Chooses how a program runs: directly, or in tiles on some threads. Threads share it out in whole
// blocks of its kernels and chains, so an element meets the same code at any number of them.
#include "base/float_mode.h"
#include "base/thread_pool.h"
#include "elementwise/tile_runner.h"

namespace tflite_ops {
namespace {

constexpr size_t kLargestElement = 16;
// More shares than threads, so that a late or slow thread holds nobody up for long.
constexpr size_t kSharesPerThread = 16;
// The cache would have lost an output this large before anything reads it.
constexpr size_t kUncachedBytes = 32 << 20;
#if defined(__x86_64__)
constexpr bool kKernelsCanBypassCache = true;
#else
constexpr bool kKernelsCanBypassCache = false;
#endif

}  // namespace

size_t Program::ShortestTile() const {
  return chains() && chains()->common_block > kShortestTile ? chains()->common_block
                                                            : kShortestTile;
}

bool Program::OverwritesAnInput(const Operand* operands) const {
  for (size_t output = 0; output < ports_.size(); ++output) {
    for (size_t k = 0; ports_[output].is_output && k < ports_.size(); ++k) {
      if (k != output && operands[k].data == operands[output].data) return true;
    }
  }
  return false;
}

// A plain store first reads its line from memory, which is a third of a unary op's traffic.
bool Program::BypassesCache(const Operand* operands, size_t count) const {
  if (!kKernelsCanBypassCache || steps_.size() != 1 || scratch_tiles_) return false;
  const Operand& output = operands[steps_[0].output];
  return count * output.element_size >= kUncachedBytes && output.layout == Operand::kContiguous &&
         !OverwritesAnInput(operands);
}

void Program::RunTail(const Operand* operands, KernelCall& call, size_t first, size_t count) const {
  alignas(kCacheLine) char blocks[kMaxInputs + 1][kMaxBlock * kLargestElement];
  const Step& step = steps_[0];
#pragma nounroll
  for (int k = 0; k < step.input_count; ++k) {
    const size_t size = operands[step.inputs[k]].element_size;
    const char* const tail = operands[step.inputs[k]].data + first * size;
    Fill(blocks[k + 1], tail, size, block_);
    call.inputs[k] = memcpy(blocks[k + 1], tail, count * size);
  }
  call.output = blocks[0];
  step.run(call, block_);
  const Operand& output = operands[step.output];
  memcpy(output.data + first * output.element_size, blocks[0], count * output.element_size);
}

// One kernel on dense operands needs no tiles, whose setting up takes longer than a small tensor,
// and whose code a large one would have pushed out of the cache.
bool Program::RunDirectly(const Operand* operands, size_t count) const {
  if (steps_.size() != 1 || scratch_tiles_) return false;
  for (size_t k = 0; k < ports_.size(); ++k) {
    if (operands[k].layout != Operand::kContiguous) return false;
  }
  const Step& step = steps_[0];
  KernelCall call;
#pragma nounroll
  for (int k = 0; k < step.input_count; ++k) call.inputs[k] = operands[step.inputs[k]].data;
  call.output = operands[step.output].data;
  call.attributes = attributes_.data();
  call.repeated = 0;
  const DefaultFloatMode mode;
  const size_t whole = count & ~(block_ - 1);
  if (whole) step.run(call, whole);
  if (whole != count) RunTail(operands, call, whole, count - whole);
  return true;
}

bool Program::Run(const Operand* operands, size_t count, int threads) const {
  if (count == 0) return true;
  if (threads > 1) threads = ThreadsFor(instructions_per_element_ * count, threads);
  if (threads <= 1 && !BypassesCache(operands, count) && RunDirectly(operands, count)) return true;
  const size_t share =
      threads > 1 ? RoundUp(count / (threads * kSharesPerThread) + 1, ShortestTile()) : count;
  Tickets shares(threads > 1 ? (count - 1) / share + 1 : 1);
  const auto next = [&](size_t* first, size_t* end) {
    size_t ticket;
    if (!shares.Take(&ticket)) return false;
    *first = ticket * share;
    *end = count - *first < share ? count : *first + share;
    return true;
  };
  // Any one thread with memory takes shares until there are none.
  bool finished = false;
  RunOnThreads(threads, [&] {
    if (TileRunner(*this, operands, count).RunRanges(next)) {
      __atomic_store_n(&finished, true, __ATOMIC_RELAXED);
    }
  });
  return finished;
}

}  // namespace tflite_ops
