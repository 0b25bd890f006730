// Streams of random words, by the vector or one at a time. The cipher is `ops/random/philox.py`.
#ifndef TFLITE_OPS_KERNELS_RANDOM_PHILOX_H_
#define TFLITE_OPS_KERNELS_RANDOM_PHILOX_H_

#include "kernels/support/kernel.h"
#include "simd/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// The traced routines have this many lanes, whatever their types. The cipher alone has a step's.
constexpr size_t kWidth = kVectorBytes / 4;
constexpr size_t kStepBlocks = 2 * kWidth, kBlockBytes = 16, kStepBytes = kStepBlocks * kBlockBytes;

using Words = Vec<uint32_t, kWidth>;
using Longs = Vec<uint64_t, kWidth>;
using Floats = Vec<float, kWidth>;
using Doubles = Vec<double, kWidth>;

template <class V, int... kIndex>
TFLITE_OPS_INLINE V LaneNumbers(Sequence<int, kIndex...>) {
  return V{kIndex...};
}

// Lane k has first + k * step.
template <class V = Longs>
TFLITE_OPS_INLINE V Counting(Element<V> first, Element<V> step) {
  return first + LaneNumbers<V>(Indices<kLanes<V>>{}) * step;
}

// Lane 0 of each vector, then lane 1 of each, and so on.
template <class V>
TFLITE_OPS_INLINE void StoreByLane(void* to, V a, V b) {
  StoreParts<V, kLanes<V>>(to, a, b);
}

template <class V>
TFLITE_OPS_INLINE void StoreByLane(void* to, V a, V b, V c, V d) {
  constexpr auto kBoth = Indices<2 * kLanes<V>>{};
  StoreByLane(to, Interleave<kLanes<V>>(a, c, kBoth), Interleave<kLanes<V>>(b, d, kBoth));
}

// Laid out as the state of a tf.random.Generator.
struct Stream {
  void Skip(uint64_t blocks) { high += __builtin_add_overflow(low, blocks, &low); }

  // Writes blocks of four words, from block `first` on. `count` is rounded up to whole steps.
  TFLITE_OPS_ALIGNED_STACK TFLITE_OPS_SHARED void WriteBlocks(uint64_t first, uint32_t count,
                                                              char* to) const {
    using Wide = Vec<uint64_t, kStepBlocks>;
    Stream start = *this;
    start.Skip(first);
    const Wide lows = Splat<Wide>(start.low), highs = Splat<Wide>(start.high);
    const Wide keys = Splat<Wide>(key);
    auto offsets = Counting<Vec<uint32_t, kStepBlocks>>(0, 1);
    for (size_t done = 0; done < count; done += kStepBlocks, offsets += kStepBlocks) {
#if defined(__x86_64__)
      const auto [a, b] = traced::BlockInHalves(Convert<Wide>(offsets), lows, highs, keys);
      StoreByLane(to + kBlockBytes * done, a, b);
#else
      const auto [a, b, c, d] = traced::Block(Convert<Wide>(offsets), lows, highs, keys);
      StoreByLane(to + kBlockBytes * done, a, b, c, d);
#endif
    }
  }

  uint64_t low, high, key;
};

// For the algorithms in which each draw decides what the next is for.
class WordReader {
 public:
  explicit WordReader(const Stream& stream) : stream_(stream) {}

  uint32_t Word() {
    const size_t place = taken_++ % kWords;
    if (!place) stream_.WriteBlocks(taken_ / 4, kWords / 4, reinterpret_cast<char*>(words_));
    return words_[place];
  }

  uint64_t Pair() {
    const uint64_t first = Word();
    return first | uint64_t{Word()} << 32;
  }

  float UnitFloat() { return traced::UnitFloat(Words{Word()})[0]; }

  double UnitDouble() { return traced::UnitOfPair(Longs{Pair()})[0]; }

  // Uniform in [0, end), for a positive end. The words that would favour some are passed over.
  template <class Unsigned>
  Unsigned Below(Unsigned end) {
    const Unsigned excess = end & (end - 1) ? ~Unsigned{0} % end + 1 : 0;
    for (;;) {
      const Unsigned bits = sizeof(Unsigned) == 8 ? Pair() : Word();
      if (bits >= excess) return bits % end;
    }
  }

 private:
  static constexpr size_t kWords = 128;

  Stream stream_;
  uint64_t taken_ = 0;
  uint32_t words_[kWords];
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_RANDOM_PHILOX_H_
