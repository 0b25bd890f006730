// A tf.SparseTensor, which is three inputs: its indices, its values and its dense shape.
#ifndef TFLITE_OPS_KERNELS_ARRAY_SPARSE_H_
#define TFLITE_OPS_KERNELS_ARRAY_SPARSE_H_

#include "kernels/support/kernel.h"

namespace tflite_ops::TFLITE_OPS_ISA {

struct Sparse {
  // Those inputs are `step` apart, and the record must give them the ranks 2, 1 and 1. Every index
  // is then within the shape.
  TFLITE_OPS_SHARED bool Read(const Call& call, int first_input, int least_rank, int step = 1) {
    const TfLiteTensor &picks = call.input(first_input), &values = call.input(first_input + step);
    shape.rank = 0;
    if (!call.ReadIntegers(first_input, "indices", &indices) ||
        !call.ReadShape(first_input + 2 * step, "the dense shape", &shape)) {
      return false;
    }
    count = ElementCount(values);
    if (shape.rank < least_rank || shape.rank > kMaxRank) {
      return call.Fail("the dense shape must have from %d to %d sizes", least_rank, kMaxRank);
    }
    if (!Shape::Of(count, shape.rank).Matches(picks)) {
      return call.Fail("indices of shape %s do not fit %zu values of rank %d",
                       ShapeText(picks).text, count, shape.rank);
    }
    for (int axis = 0; axis < shape.rank; ++axis) {
      const int64_t size = shape.dims[axis];
      if (size < 0) return call.CheckSize("a size of the dense shape", size);
      for (size_t k = 0; k < count; ++k) {
        if (uint64_t(Index(k, axis)) >= uint64_t(size)) {
          return call.CheckIndex("sparse index", Index(k, axis), size);
        }
      }
    }
    return true;
  }

  int64_t Index(size_t k, int axis) const {
    int64_t index;
    return memcpy(&index, indices.data + (k * shape.rank + axis) * sizeof index, sizeof index),
           index;
  }

  Integers indices;
  Shape shape;
  size_t count;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_ARRAY_SPARSE_H_
