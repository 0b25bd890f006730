// Runs a program one tile at a time, so that the values between its steps stay in the L1 cache.
// Threads share it out in whole blocks of its kernels and chains, so an element meets the same code
// at any number of them.
#include "base/float_mode.h"
#include "base/thread_pool.h"
#include "elementwise/program.h"

namespace tflite_ops {
namespace {

// The tiles of all the operands and scratch values together. Only some are live at any step, so
// this much works from an L1 cache of 32 KB, and measured faster than less.
constexpr size_t kCacheBytes = 48 << 10;
// A shorter tile spends more on calling kernels than L2 would cost.
constexpr size_t kShortestTile = 128;
constexpr size_t kLongestTile = 4096;
constexpr size_t kStackBytes = 12 << 10;
constexpr size_t kCacheLine = 64;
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

// A division would show in the time of a small tensor.
size_t RoundDown(size_t value, size_t unit) {
  return unit & (unit - 1) ? value - value % unit : value & ~(unit - 1);
}

size_t RoundUp(size_t value, size_t unit) { return RoundDown(value + unit - 1, unit); }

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

class TileRunner {
 public:
  TileRunner(const Program& program, const Operand* operands, size_t count)
      : program_(program),
        operands_(operands),
        count_(count),
        port_count_(program.ports_.size()),
        fill_long_(SupportKernelsFor(program.isa_).fill_long),
        bypasses_cache_(program.BypassesCache(operands, count)) {
    const size_t steps = program.steps_.size();
    is_one_chain_ = program.chains() && steps > 1 && program.steps_[0].links_left == steps;
    // Computing an element twice is harmless unless it overwrites an input.
    can_overlap_ = is_one_chain_ && !program.OverwritesAnInput(operands);
    size_t bytes_per_element = TiledScratchBytes();
    bool needs_tiles = !is_one_chain_ && (steps > 1 || program.scratch_tiles_ > 0);
    for (size_t k = 0; k < port_count_; ++k) {
      needs_tiles |= NeedsWholeTile(k);
      if (operands[k].layout != Operand::kRepeated) bytes_per_element += operands[k].element_size;
      // Its buffer has to stay in the cache while the others stream through.
      if (operands[k].layout == Operand::kStrided) bytes_per_element += operands[k].element_size;
    }
    const size_t unit = program.ShortestTile();
    // Powers of two line up with many rows. Chains rule those out, and may as well fill the cache.
    const auto longer = [&] { return tile_ + (unit == kShortestTile ? tile_ : unit); };
    tile_ = unit;
    while (tile_ < count && longer() <= kLongestTile &&
           longer() * bytes_per_element <= kCacheBytes) {
      tile_ = longer();
    }
    if (count < tile_) tile_ = RoundUp(count, BlockLength());
    stride_ = needs_tiles ? tile_ : SIZE_MAX;
  }

  // Runs the ranges that `next(&first, &end)` gives. Without memory, it asks for none.
  template <typename Next>
  bool RunRanges(Next next) {
    alignas(kCacheLine) char on_stack[kStackBytes];
    const size_t bytes = MemoryNeeded();
    char* on_heap = bytes > kStackBytes ? static_cast<char*>(malloc(bytes + kCacheLine)) : nullptr;
    if (bytes > kStackBytes && !on_heap) return false;
    Arrange(on_heap ? on_heap + (-reinterpret_cast<uintptr_t>(on_heap) & (kCacheLine - 1))
                    : on_stack);
    for (size_t first, end; next(&first, &end);) RunRange(first, end);
    if (bypasses_cache_) __atomic_thread_fence(__ATOMIC_SEQ_CST);
    free(on_heap);
    return true;
  }

 private:
  struct Place {
    // The current tile: in the operand itself where that can be, or else in `buffer`. A scratch
    // value has its own tile, and the buffer holds a block of one that is local to a chain.
    char* tile;
    char* buffer;
    // The current tile is one block of one value.
    bool is_repeated;
    // If not 0, the input repeats after this many elements, and the buffer holds it from its start
    // for a period and a tile.
    size_t period;
  };

  bool IsRepeated(size_t port) const {
    return operands_[port].layout == Operand::kRepeated && !program_.ports_[port].is_output;
  }

  bool NeedsWholeTile(size_t port) const {
    if (IsRepeated(port)) return program_.ports_[port].feeds_unary_step;
    return operands_[port].layout != Operand::kContiguous;
  }

  // Of a row that is broadcast over many tiles.
  size_t ShortPeriod(size_t port) const {
    const size_t period = Period(operands_[port]);
    const bool pays = period <= kLongestTile && count_ > 2 * (period > tile_ ? period : tile_);
    return pays && !program_.ports_[port].is_output ? period : 0;
  }

  size_t BufferLength(size_t port) const {
    return NeedsWholeTile(port) ? tile_ + RoundUp(ShortPeriod(port), kMaxBlock) : BlockLength();
  }

  size_t BlockLength() const { return program_.chains() ? kMaxChainBlock : kMaxBlock; }

  size_t PlaceCount() const { return port_count_ + program_.scratch_tiles_; }
  size_t TableBytes() const { return RoundUp(PlaceCount() * sizeof(Place), kCacheLine); }

  // Per element, for all the scratch values. In a lone chain they are all local.
  size_t ScratchBytes() const { return program_.scratch_tiles_ * program_.scratch_element_size_; }
  size_t TiledScratchBytes() const { return is_one_chain_ ? 0 : ScratchBytes(); }

  size_t MemoryNeeded() const {
    uint64_t bytes = TableBytes() + uint64_t{ScratchBytes()} * BlockLength() +
                     uint64_t{TiledScratchBytes()} * tile_;
    for (size_t k = 0; k < port_count_; ++k) bytes += BufferLength(k) * operands_[k].element_size;
    return bytes < PTRDIFF_MAX ? bytes : PTRDIFF_MAX;
  }

  void Arrange(char* memory) {
    // The blocks lie close together, and on the stack next to the links. A load waits for any store
    // that is a multiple of 4 KB away.
    char* const blocks = memory;
    memory += ScratchBytes() * BlockLength();
    places_ = reinterpret_cast<Place*>(memory);
    memory += TableBytes();
    for (size_t k = 0; k < port_count_; ++k) {
      const Operand& operand = operands_[k];
      places_[k] = {memory, memory, IsRepeated(k), ShortPeriod(k)};
      if (places_[k].period) Gather(operand, 0, tile_ + places_[k].period, memory, fill_long_);
      if (IsRepeated(k)) Fill(memory, operand.data, operand.element_size, BufferLength(k));
      memory += BufferLength(k) * operand.element_size;
    }
    const size_t size = program_.scratch_element_size_;
    const size_t block = program_.chains() ? RoundUp(program_.chains()->block, kMaxBlock) : 0;
    for (size_t k = 0; k < program_.scratch_tiles_; ++k) {
      char* const tile = is_one_chain_ ? nullptr : memory + k * tile_ * size;
      places_[port_count_ + k] = {tile, blocks + k * block * size, false, 0};
    }
  }

  void RunRange(size_t first, size_t end) const {
    const Chains* const chains = program_.chains();
    const size_t block = is_one_chain_ ? chains->block : program_.block_;
    while (end - first >= block) {
      size_t count = end - first < stride_ ? end - first : stride_;
      const bool fits_both = chains && !is_one_chain_ && count >= chains->common_block;
      if (!can_overlap_) count = RoundDown(count, fits_both ? chains->common_block : block);
      RunTile(first, count, count);
      first += count;
    }
    if (first < end) RunTile(first, end - first, block);
  }

  // A tail goes through the buffers, padded with an element of its own, which can reach no cold
  // path that the tail would not.
  void Fetch(size_t port, size_t first, size_t count, size_t padded) const {
    Place& place = places_[port];
    const Operand& operand = operands_[port];
    const size_t size = operand.element_size;
    if (place.period) {
      place.tile = place.buffer + first % place.period * size;
      return;
    }
    place.is_repeated = false;
    place.tile = count == padded ? FindRun(operand, first, count, size) : nullptr;
    if (place.tile) return;
    place.tile = place.buffer;
    const char* only_value =
        program_.ports_[port].feeds_unary_step ? nullptr : FindRun(operand, first, count, 0);
    if (only_value) {
      place.is_repeated = true;
      return Fill(place.buffer, only_value, size, BlockLength());
    }
    Gather(operand, first, count, place.buffer, fill_long_);
    if (count < padded) Fill(place.buffer + count * size, place.buffer, size, padded - count);
  }

  void RunTile(size_t first, size_t count, size_t padded) const {
    bool has_buffered_output = false;
    for (size_t k = 0; k < port_count_; ++k) {
      if (program_.ports_[k].is_output) {
        char* direct = count == padded
                           ? FindRun(operands_[k], first, count, operands_[k].element_size)
                           : nullptr;
        places_[k].tile = direct ? direct : places_[k].buffer;
        has_buffered_output |= !direct;
      } else if (!IsRepeated(k)) {
        Fetch(k, first, count, padded);
      }
    }
    RunSteps(padded);
    for (size_t k = 0; has_buffered_output && k < port_count_; ++k) {
      if (program_.ports_[k].is_output && places_[k].tile == places_[k].buffer) {
        Scatter(operands_[k], first, count, places_[k].buffer);
      }
    }
  }

  void RunSteps(size_t count) const {
    size_t next_port = program_.steps_.size() > 1 ? 0 : port_count_;
    // On any other count, the steps of a chain run as kernels.
    const bool fits_chains =
        program_.chains() && (is_one_chain_ || count % program_.chains()->block == 0);
    for (const Program::Step* step = program_.steps_.begin(); step != program_.steps_.end();) {
      if (fits_chains && step->links_left) {
        RunChain(step, count);
        step += step->links_left;
      } else {
        RunKernel(*step++, count, next_port);
      }
    }
  }

  // From `base` to the next tile of a dense operand that no step has prefetched yet.
  ptrdiff_t ToNextTile(const void* base, size_t count, size_t& next_port) const {
    while (next_port < port_count_ && operands_[next_port].layout != Operand::kContiguous) {
      ++next_port;
    }
    if (next_port == port_count_) return kLookahead;
    const size_t port = next_port++;
    return reinterpret_cast<uintptr_t>(places_[port].tile) + count * operands_[port].element_size -
           reinterpret_cast<uintptr_t>(base);
  }

  void RunKernel(const Program::Step& step, size_t count, size_t& next_port) const {
    KernelCall call;
    uint32_t repeated = 0;
#pragma nounroll
    for (int k = 0; k < step.input_count; ++k) {
      const Place& input = places_[step.inputs[k]];
      call.inputs[k] = input.tile;
      repeated |= uint32_t{input.is_repeated} << k;
    }
    call.output = places_[step.output].tile;
    call.attributes = program_.attributes_.data() + step.attributes;
    call.repeated = repeated;
    call.bypasses_cache =
        bypasses_cache_ && reinterpret_cast<uintptr_t>(call.output) % kCacheLine == 0;
    if (step.is_long) {
      call.past_output = ToNextTile(call.output, count, next_port);
      if (step.input_count == 1) call.past_inputs = ToNextTile(call.inputs[0], count, next_port);
    }
    step.run(call, count);
  }

  Stream StreamAt(int number, bool is_local) const {
    const Place& place = places_[number];
    return {is_local ? place.buffer : place.tile, is_local || place.is_repeated ? 0 : SIZE_MAX};
  }

  void RunChain(const Program::Step* steps, size_t count) const {
    const Chains& chains = *program_.chains();
    const int length = steps->links_left;
    Link links[kMaxLinks + 1];
    for (int k = 0; k < length; ++k) {
      const Program::Step& step = steps[k];
      const auto input = [&](int n) {
        return StreamAt(step.inputs[n], step.local_inputs >> n & 1);
      };
      Link& link = links[k];
      int form = step.held * kReversed;
      if (step.held < 0) form = input(0).moving ? kLoadsStream : kLoadsBlock;
      if (step.stores) form += step.has_local_output ? kStoresBlock : kStoresStream;
      link.source = step.held < 0 ? input(0) : Stream{};
      link.target = step.stores ? StreamAt(step.output, step.has_local_output) : Stream{};
      if (step.input_count == 1) {
        link.operand = program_.attributes_.data() + step.attributes;
        link.kernel = step.run;
      } else {
        const int other = step.held != 1;
        const Stream operand = input(other);
        if (!operand.moving)
          form += places_[step.inputs[other]].is_repeated ? kRepeats : kReadsBlock;
        link.operand = operand.data;
      }
      link.code = chains.codes[step.link + form];
    }
    chains.run(links, links + length, count, steps->element_size);
  }

  const Program& program_;
  const Operand* const operands_;
  const size_t count_;
  const size_t port_count_;
  const FillFunction fill_long_;
  const bool bypasses_cache_;
  size_t tile_;
  bool is_one_chain_;
  bool can_overlap_;
  // Elements per pass over the steps. One kernel or chain on dense operands takes them all at once.
  size_t stride_;
  Place* places_ = nullptr;
};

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

// One kernel on dense operands needs none of the above, which takes longer than a small tensor, and
// whose code a large one would have pushed out of the cache.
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
