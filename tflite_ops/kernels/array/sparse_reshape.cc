// Gives each value of a sparse tensor its index in another shape.
#include "kernels/support/kernel.h"
#include "simd/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Leaves out the size at `skipped`.
bool CountOf(const Call& call, const Shape& shape, int skipped, int64_t* count) {
  if (shape.rank > kMaxRank) return call.Fail("a shape has more than %d sizes", kMaxRank);
  *count = 1;
  for (int axis = 0; axis < shape.rank; ++axis) {
    if (axis == skipped) continue;
    if (shape.dims[axis] < 0) return call.CheckSize("a size", shape.dims[axis]);
    if (__builtin_mul_overflow(*count, shape.dims[axis], count)) {
      return call.Fail("a shape has too many elements");
    }
  }
  return true;
}

struct SparseReshape : record::SparseReshape {
  bool Run(const Call& call) {
    const TfLiteTensor& indices = call.input(0);
    const size_t count = Dim(indices, 0), rank = Dim(call.input(2), 0);
    if (!call.Output(0, Shape::Of(count, rank)) || !call.Output(1, Shape::Of(rank))) return false;
    if (call.preparing()) return true;
    Shape from, to;
    if (!call.ReadShape(1, "input_shape", &from) || !call.ReadShape(2, "new_shape", &to)) {
      return false;
    }
    int open = to.rank - 1;
    while (open >= 0 && to.dims[open] != -1) --open;
    int64_t total, given;
    if (!CountOf(call, from, -1, &total) || !CountOf(call, to, open, &given)) return false;
    if (open >= 0 ? !given || total % given : total != given) {
      return call.Fail("new_shape does not fit %lld elements", static_cast<long long>(total));
    }
    if (open >= 0) to.dims[open] = total / given;
    if (rank) memcpy(Data(call.output(1)), to.dims, rank * sizeof(int64_t));
    if (Dim(indices, 1) != from.rank || (count && !total)) {
      return call.Fail("indices of shape %s do not fit input_shape", ShapeText(indices).text);
    }

    const char* old_index = Data(indices);
    int64_t* index = Data<int64_t>(call.output(0));
    bool is_same = from.rank == to.rank;
    for (size_t axis = 0; is_same && axis < rank; ++axis)
      is_same = from.dims[axis] == to.dims[axis];
    if (is_same) return call.Cast(kTfLiteInt64, old_index, kTfLiteInt64, index, count * rank);
    for (size_t k = 0; rank && k < count; ++k, index += rank) {
      uint64_t place = 0;
#pragma nounroll
      for (int axis = 0; axis < from.rank; ++axis, old_index += sizeof(int64_t)) {
        const int64_t at = Load<int64_t>(old_index), size = from.dims[axis];
        if (at < 0 || at >= size) return call.CheckIndex("sparse index", at, size);
        place = place * size + at;
      }
#pragma nounroll
      for (size_t axis = rank - 1; axis > 0; place /= to.dims[axis--]) {
        index[axis] = place % to.dims[axis];
      }
      index[0] = place;
    }
    return true;
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
