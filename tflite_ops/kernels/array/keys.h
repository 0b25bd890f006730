// The core of the ops that sort or match values. Every real value becomes a 64-bit key that orders
// as it does, so one sort and one hash table serve all types.
#ifndef TFLITE_OPS_KERNELS_ARRAY_KEYS_H_
#define TFLITE_OPS_KERNELS_ARRAY_KEYS_H_

#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {

using Key = uint64_t;

// Below the key of any other float. Both zeros have one key.
constexpr Key kNanKey = 0;

// kInfinity is the bits of that in a float type, and 0 in an integer type.
template <class Bits, Bits kInfinity, bool kIsSigned = true>
void ToKeys(const char* from, size_t count, Key* __restrict keys) {
  constexpr Bits kSign = Bits{kIsSigned} << (8 * sizeof(Bits) - 1);
  for (size_t k = 0; k < count; ++k) {
    const Bits bits = Load<Bits>(from + k * sizeof(Bits)), size = bits & ~kSign;
    const Bits of_float = size > kInfinity ? kNanKey : bits & kSign ? kSign - size : kSign + size;
    keys[k] = kInfinity ? of_float : Bits(bits ^ kSign);
  }
}

// The keys of `count` elements, from `first` on.
TFLITE_OPS_SHARED void ReadKeys(const TfLiteTensor& x, size_t first, size_t count, Key* keys) {
  const auto convert = x.type == kTfLiteFloat32    ? ToKeys<uint32_t, 0x7f800000>
                       : x.type == kTfLiteFloat64  ? ToKeys<uint64_t, 0x7ffull << 52>
                       : x.type == kTfLiteInt32    ? ToKeys<uint32_t, 0>
                       : x.type == kTfLiteInt64    ? ToKeys<uint64_t, 0>
                       : x.type == kTfLiteFloat16  ? ToKeys<uint16_t, 0x7c00>
                       : x.type == kTfLiteBFloat16 ? ToKeys<uint16_t, 0x7f80>
                       : x.type == kTfLiteInt16    ? ToKeys<uint16_t, 0>
                       : x.type == kTfLiteInt8     ? ToKeys<uint8_t, 0>
                       : x.type == kTfLiteUInt64   ? ToKeys<uint64_t, 0, false>
                       : x.type == kTfLiteUInt32   ? ToKeys<uint32_t, 0, false>
                       : x.type == kTfLiteUInt16   ? ToKeys<uint16_t, 0, false>
                                                   : ToKeys<uint8_t, 0, false>;
  convert(Data(x) + first * TypeSize(x.type), count, keys);
}

// Those of a whole tensor, or null.
TFLITE_OPS_SHARED Key* AllKeys(const Call& call, const TfLiteTensor& x, Scratch& scratch) {
  Key* keys = call.Reserve<Key>(scratch, ElementCount(x));
  if (keys) ReadKeys(x, 0, ElementCount(x), keys);
  return keys;
}

// Sets element `at` of an array of integers that are `size` bytes wide.
TFLITE_OPS_INLINE void StoreInteger(char* to, size_t at, size_t size, int64_t value) {
  if (size == 4) return Store(to + at * 4, int32_t(value));
  if (size == 8) return Store(to + at * 8, value);
  Store(to + at * 2, int16_t(value));
}

struct Keyed {
  Key key;
  size_t index;
};

// Sorts into `to`, given the same items in both arrays. The halves differ in length by one at most,
// so merging from both ends at once never runs off either, and needs no branch.
inline void MergeSort(Keyed* from, Keyed* to, size_t count) {
  const size_t half = count / 2;
  if (half > 1) MergeSort(to, from, half);
  if (count > 2) MergeSort(to + half, from + half, count - half);
  const Keyed *left = from, *right = from + half, *left_end = right, *right_end = from + count;
  for (size_t k = 0; k < half; ++k) {
    const bool right_is_least = right->key < left->key;
    to[k] = *(__builtin_unpredictable(right_is_least) ? right : left);
    right += right_is_least, left += !right_is_least;
    const bool left_is_greatest = left_end[-1].key > right_end[-1].key;
    to[count - 1 - k] = (__builtin_unpredictable(left_is_greatest) ? left_end : right_end)[-1];
    left_end -= left_is_greatest, right_end -= !left_is_greatest;
  }
  if (count % 2) to[half] = *(left < left_end ? left : right);
}

// Ascending and stable. There must be room for as many items again after them.
TFLITE_OPS_SHARED void Sort(Keyed* items, size_t count) {
  CopyBytes(reinterpret_cast<char*>(items + count), reinterpret_cast<char*>(items),
            count * sizeof(Keyed));
  MergeSort(items + count, items, count);
}

// Finds equal rows in a matrix of keys. As in TensorFlow, a row with a NaN equals no other.
class RowTable {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  bool Reset(const Call& call, TfLiteType type, const Key* rows, size_t count, size_t width) {
    rows_ = rows, width_ = width, has_nans_ = kFloats >> type & 1;
    // At most half of the slots are ever used.
    for (bits_ = 1; uint64_t{1} << bits_ < uint64_t{2} * count;) ++bits_;
    if (!call.CheckSize("the number of values", bits_ < 8 * sizeof(size_t) ? count : -1) ||
        !(slots_ = call.Reserve<uint32_t>(memory_, size_t{1} << bits_))) {
      return false;
    }
    memset(slots_, 0xff, sizeof(uint32_t) << bits_);
    return true;
  }

  // Adds the rows, and gives for each the first that equals it, which may be itself.
  void AddAll(size_t count, uint32_t* firsts) {
    ForEachSlot(rows_, count, [&](size_t k, uint32_t* slot) {
      const uint32_t first = slot ? Least<uint32_t>(*slot, k) : k;
      if (slot) *slot = first;
      if (firsts) firsts[k] = first;
    });
  }

  // Visits the slot of the row that equals each of these, or else an empty slot or null.
  template <class Visit>
  void ForEachSlot(const Key* rows, size_t count, Visit visit) {
    if (width_ == 1) return ForEachSlot(rows, count, 1, visit);
    ForEachSlot(rows, count, width_, visit);
  }

 private:
  // A large table is not in the cache. So a batch of rows first loads its slots, and the rows in
  // those, with no branch between one load and the next.
  template <class Visit>
  __attribute__((always_inline)) void ForEachSlot(const Key* rows, size_t count, size_t width,
                                                  Visit visit) {
    constexpr size_t kTogether = 64, kCachedBits = 15;
    size_t homes[kTogether];
    for (size_t first = 0; first < count; first += kTogether) {
      const size_t size = Least(kTogether, count - first);
      for (size_t k = 0; k < size; ++k) {
        __builtin_prefetch(slots_ + (homes[k] = HomeOf(rows + (first + k) * width, width)));
      }
      for (size_t k = 0; bits_ > kCachedBits && k < size; ++k) {
        const uint32_t index = slots_[homes[k]];
        __builtin_prefetch(rows_ + index * size_t{index != kAbsent} * width);
      }
      for (size_t k = 0; k < size; ++k) {
        visit(first + k, SlotOf(rows + (first + k) * width, width, homes[k]));
      }
    }
  }

  __attribute__((always_inline)) size_t HomeOf(const Key* row, size_t width) const {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    uint64_t hash = 0;
    for (size_t k = 0; k < width; ++k) {
      hash = (hash ^ row[k]) * kGoldenRatio;
      hash ^= hash >> 32;
    }
    return hash * kGoldenRatio >> (64 - bits_);
  }

  __attribute__((always_inline)) uint32_t* SlotOf(const Key* row, size_t width, size_t at) const {
    for (size_t k = 0; has_nans_ && k < width; ++k) {
      if (row[k] == kNanKey) return nullptr;
    }
    for (const size_t last = (size_t{1} << bits_) - 1;; at = (at + 1) & last) {
      if (slots_[at] == kAbsent) return slots_ + at;
      size_t k = 0;
      while (k < width && rows_[slots_[at] * width + k] == row[k]) ++k;
      if (k == width) return slots_ + at;
    }
  }

  const Key* rows_;
  size_t width_, bits_;
  bool has_nans_;
  uint32_t* slots_;
  Scratch memory_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_ARRAY_KEYS_H_
