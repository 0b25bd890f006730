// The row splits of a ragged tensor: row r has the items from splits[r] up to splits[r + 1].
#ifndef TFLITE_OPS_KERNELS_SPARSE_SPLITS_H_
#define TFLITE_OPS_KERNELS_SPARSE_SPLITS_H_

#include "kernels/support/kernel.h"

namespace tflite_ops::TFLITE_OPS_ISA {

struct Splits : Integers {
  // Input k must part exactly so many items.
  TFLITE_OPS_SHARED bool Read(const Call& call, int k, size_t items) {
    if (!call.ReadIntegers(k, "row splits", this)) return false;
    if (!size || (*this)[0]) return call.Fail("row splits must start with 0");
    int64_t last = 0;
    for (size_t row = 1; row < size; ++row) {
      const int64_t next = (*this)[row];
      if (next < last) {
        return call.Fail("row splits must not fall, and %lld follows %lld",
                         static_cast<long long>(next), static_cast<long long>(last));
      }
      last = next;
    }
    return uint64_t(last) == items ||
           call.Fail("row splits end with %lld, and must end with the number of items, %zu",
                     static_cast<long long>(last), items);
  }

  size_t rows() const { return size - 1; }
  size_t Start(size_t row) const { return (*this)[row]; }
};

// The first `levels` inputs, outermost first. The values follow them.
TFLITE_OPS_SHARED bool ReadNestedSplits(const Call& call, int levels, Splits* splits) {
  size_t items = Dim(call.input(levels), 0);
  for (int level = levels; level--; items = splits[level].rows()) {
    if (!splits[level].Read(call, level, items)) return false;
  }
  return true;
}

// Sets an element of an int32 or int64 output.
inline void SetSplit(const TfLiteTensor& splits, size_t row, int64_t start) {
  if (splits.type == kTfLiteInt64) {
    Data<int64_t>(splits)[row] = start;
  } else {
    Data<int32_t>(splits)[row] = static_cast<int32_t>(start);
  }
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_SPARSE_SPLITS_H_
