// The core of scatters, segment reductions and counts: each update is combined, in order, with one
// row of a matrix.
#ifndef TFLITE_OPS_KERNELS_ARRAY_SCATTER_H_
#define TFLITE_OPS_KERNELS_ARRAY_SCATTER_H_

#include "kernels/support/combiners.h"
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// Indices are read this many at a time, so they stay in L1 and need no memory of their own.
constexpr size_t kBatch = 512;

// The indices outside [0, end) that are errors. The others are passed over.
enum Refused { kNoIndices = 0, kNegativeIndices = 1, kLargeIndices = 2, kBadIndices = 3 };

// Tests signs alone, since not every ISA can compare vectors of 64-bit integers.
template <class Index>
int WidenIndices(const char* from, size_t count, int64_t end, int64_t* to) {
  uint64_t negative = 0, large = 0;
  for (size_t k = 0; k < count; ++k) {
    const uint64_t index = to[k] = Load<Index>(from + k * sizeof(Index));
    negative |= index;
    large |= (end - 1 - index) & ~index;
  }
  return (negative >> 63) * kNegativeIndices | (large >> 63) * kLargeIndices;
}

// Copies `count` indices, from `first` on.
TFLITE_OPS_SHARED bool ReadIndices(const Call& call, const char* name, Integers indices,
                                   size_t first, size_t count, int64_t end, Refused refused,
                                   int64_t* to) {
  const size_t size = TypeSize(indices.type);
  const auto widen = size == 4   ? WidenIndices<int32_t>
                     : size == 8 ? WidenIndices<int64_t>
                                 : WidenIndices<int16_t>;
  if (!(widen(indices.data + first * size, count, end, to) & refused)) return true;
  while (!(refused & (*to < 0 ? kNegativeIndices : *to >= end ? kLargeIndices : 0))) ++to;
  return call.CheckIndex(name, *to, end);
}

// Whether there is one index for each slice of `data`.
TFLITE_OPS_SHARED bool CheckStartsWith(const Call& call, const TfLiteTensor& data,
                                       const TfLiteTensor& indices) {
  return Shape::Joining(indices, Rank(indices), data, Rank(indices)).Matches(data) ||
         call.Fail("the data has shape %s, which must start with that of its indices, %s",
                   ShapeText(data).text, ShapeText(indices).text);
}

struct Scatter {
  using Combiner = void (*)(Scatter, const int64_t* rows, size_t count);

  // `locate(first, count, rows)` gives the row of each of some updates, or fails. An update whose
  // row is outside the matrix is passed over.
  template <class Locate>
  bool Run(size_t updates, Locate locate) {
    int64_t rows[kBatch];
    for (size_t first = 0; first < updates; first += kBatch) {
      const size_t count = Least(kBatch, updates - first);
      if (!locate(first, count, rows)) return false;
      if (bytes) combine(*this, rows, count);
      from += count * from_step;
    }
    return true;
  }

  TFLITE_OPS_SHARED bool Run(const Call& call, const char* name, Integers indices,
                             Refused refused) {
    return Run(indices.size, [&](size_t first, size_t count, int64_t* rows) {
      return ReadIndices(call, name, indices, first, count, height, refused, rows);
    });
  }

  template <void (*kApply)(char* to, const char* from, size_t bytes)>
  __attribute__((always_inline)) void ForEachRow(const int64_t* rows, size_t count, size_t size) {
    for (size_t k = 0; k < count; ++k, from += from_step) {
      if (uint64_t(rows[k]) < height) kApply(static_cast<char*>(to) + rows[k] * size, from, size);
    }
  }

  Combiner combine;
  // `height` rows of `bytes` each.
  void* to;
  size_t height, bytes;
  const char* from;
  // 0 repeats one update.
  size_t from_step = bytes;
};

// kBytes is the size of a row, or 0 for any.
template <size_t kBytes>
void ReplaceRows(Scatter scatter, const int64_t* rows, size_t count) {
  scatter.ForEachRow<CopyBytes>(rows, count, kBytes ? kBytes : scatter.bytes);
}

inline Scatter::Combiner Replacer(size_t bytes) {
  return bytes == 1   ? ReplaceRows<1>
         : bytes == 2 ? ReplaceRows<2>
         : bytes == 4 ? ReplaceRows<4>
         : bytes == 8 ? ReplaceRows<8>
                      : ReplaceRows<0>;
}

template <class Op, class T>
TFLITE_OPS_INLINE void CombineRow(char* to, const char* from, size_t bytes) {
  using One = ValueVec<T>;
  using Many = Vec<Element<One>>;
  size_t k = 0;
  for (; k + sizeof(Many) <= bytes; k += sizeof(Many)) {
    Store(to + k, OpOn<Op, T>::Combine(Load<Many>(to + k), Load<Many>(from + k)));
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (; k < bytes; k += sizeof(T)) {
    Store(to + k, OpOn<Op, T>::Combine(Load<One>(to + k), Load<One>(from + k)));
  }
}

template <class Op, class T>
void CombineRows(Scatter scatter, const int64_t* rows, size_t count) {
  if (scatter.bytes == sizeof(T))
    return scatter.ForEachRow<CombineRow<Op, T>>(rows, count, sizeof(T));
  scatter.ForEachRow<CombineRow<Op, T>>(rows, count, scatter.bytes);
}

// Null if `type` is not in kTypes.
template <class Op, uint32_t kTypes>
Scatter::Combiner CombinerOf(TfLiteType type) {
  Scatter::Combiner found = nullptr;
  ForType<Computed(kTypes)>(type, [&](auto zero) {
    found = CombineRows<Op, decltype(zero)>;
    return true;
  });
  return found;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_ARRAY_SCATTER_H_
