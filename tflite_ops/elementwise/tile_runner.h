// Runs a program one tile at a time, so that the values between its steps stay in the L1 cache.
#ifndef TFLITE_OPS_ELEMENTWISE_TILE_RUNNER_H_
#define TFLITE_OPS_ELEMENTWISE_TILE_RUNNER_H_

#include "elementwise/step_runner.h"

namespace tflite_ops {

// The tiles of all the operands and scratch values together. Only some are live at any step, so
// this much works from an L1 cache of 32 KB, and measured faster than less.
constexpr size_t kCacheBytes = 48 << 10;
// A shorter tile spends more on calling kernels than L2 would cost.
constexpr size_t kShortestTile = 128;
constexpr size_t kLongestTile = 4096;
constexpr size_t kStackBytes = 12 << 10;

// A division would show in the time of a small tensor.
inline size_t RoundDown(size_t value, size_t unit) {
  return unit & (unit - 1) ? value - value % unit : value & ~(unit - 1);
}

inline size_t RoundUp(size_t value, size_t unit) { return RoundDown(value + unit - 1, unit); }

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
  size_t TableBytes() const { return RoundUp(PlaceCount() * sizeof(TilePlace), kCacheLine); }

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
    places_ = reinterpret_cast<TilePlace*>(memory);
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
    TilePlace& place = places_[port];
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
    StepRunner(program_, places_, is_one_chain_, bypasses_cache_).Run(padded);
    for (size_t k = 0; has_buffered_output && k < port_count_; ++k) {
      if (program_.ports_[k].is_output && places_[k].tile == places_[k].buffer) {
        Scatter(operands_[k], first, count, places_[k].buffer);
      }
    }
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
  TilePlace* places_ = nullptr;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_ELEMENTWISE_TILE_RUNNER_H_
