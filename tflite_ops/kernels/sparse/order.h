// Sorts the values of a sparse tensor by some of their indices, and groups those that agree.
#ifndef TFLITE_OPS_KERNELS_SPARSE_ORDER_H_
#define TFLITE_OPS_KERNELS_SPARSE_ORDER_H_

#include "kernels/array/sparse.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// One bit for each axis.
using Axes = uint64_t;
constexpr Axes kAllAxes = UINT64_MAX;

class Order {
 public:
  // It is stable. Every index of `x` must be within its shape, and `x` must outlive this.
  TFLITE_OPS_SHARED bool Sort(const Call& call, const Sparse& x, Axes axes) {
    x_ = &x, axes_ = axes, words_ = 0;
    items_ = reinterpret_cast<Item*>(call.Reserve(memory_, x.count, 2 * sizeof(Item)));
    if (!items_) return false;
    spare_ = items_ + x.count;
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t k = 0; k < x.count; ++k) items_[k] = {0, k};
    // The indices are packed into keys from the last axis on. Mostly one key holds them all.
    int bits = 0;
    for (int axis = x.shape.rank; axis--;) {
      if (!(axes >> axis & 1) || x.shape.dims[axis] < 2) continue;
      const int width = BitsOf(x.shape.dims[axis] - 1);
      if (bits + width > 64) SortKeys(bits), bits = 0;
#pragma clang loop vectorize(disable) unroll(disable)
      for (Item* item = items_; item < items_ + x.count; ++item) {
        item->key = (bits ? item->key : 0) | uint64_t(x.Index(item->place, axis)) << bits;
      }
      bits += width;
    }
    SortKeys(bits);
    return true;
  }

  // Where the k-th value in order is in the tensor.
  size_t operator[](size_t k) const { return items_[k].place; }

  // The end of the values that have the same indices as the `first` in order.
  TFLITE_OPS_SHARED size_t GroupEnd(size_t first) const {
    size_t end = first + 1;
    while (end < x_->count && items_[end].key == items_[first].key &&
           (words_ == 1 || Agree((*this)[first], (*this)[end]))) {
      ++end;
    }
    return end;
  }

  TFLITE_OPS_SHARED size_t GroupCount() const {
    size_t groups = 0;
    for (size_t k = 0; k < x_->count; k = GroupEnd(k)) ++groups;
    return groups;
  }

 private:
  struct Item {
    uint64_t key;
    size_t place;
  };

  static int BitsOf(uint64_t number) { return 64 - __builtin_clzll(number); }

  bool Agree(size_t a, size_t b) const {
    for (int axis = 0; axis < x_->shape.rank; ++axis) {
      if (axes_ >> axis & 1 && x_->Index(a, axis) != x_->Index(b, axis)) return false;
    }
    return true;
  }

  // A radix sort, whose digits are no wider than the values can fill.
  __attribute__((noinline)) void SortKeys(int bits) {
    constexpr int kWidest = 11;
    const size_t count = x_->count;
    ++words_;
    size_t sorted = 1;
    while (sorted < count && items_[sorted - 1].key <= items_[sorted].key) ++sorted;
    if (sorted >= count) return;
    const int most = Least(BitsOf(count) + 1, kWidest), passes = (bits + most - 1) / most;
    const int width = (bits + passes - 1) / passes;
    const size_t mask = (size_t{1} << width) - 1;
    uint32_t next[1 << kWidest];
    for (int shift = 0; shift < bits; shift += width) {
      Item *const from = items_, *const to = spare_;
      memset(next, 0, (mask + 1) * sizeof *next);
#pragma nounroll
      for (size_t k = 0; k < count; ++k) ++next[from[k].key >> shift & mask];
#pragma nounroll
      for (uint32_t digit = 0, start = 0; digit <= mask; ++digit) {
        const uint32_t length = next[digit];
        next[digit] = start, start += length;
      }
#pragma nounroll
      for (size_t k = 0; k < count; ++k) to[next[from[k].key >> shift & mask]++] = from[k];
      items_ = to, spare_ = from;
    }
  }

  const Sparse* x_;
  Axes axes_;
  // How many keys the indices took. The items are left with the most significant.
  int words_;
  Item *items_, *spare_;
  Scratch memory_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_SPARSE_ORDER_H_
