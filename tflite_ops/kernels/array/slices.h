// Python's indexing with slices, for the ops that read such a selection and those that assign to
// it.
#ifndef TFLITE_OPS_KERNELS_ARRAY_SLICES_H_
#define TFLITE_OPS_KERNELS_ARRAY_SLICES_H_

#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {

struct SliceMasks {
  template <class Record>
  static SliceMasks Of(const Record& op, bool end_is_offset = false) {
    return {op.begin_mask,    op.end_mask,         op.ellipsis_mask,
            op.new_axis_mask, op.shrink_axis_mask, end_is_offset};
  }

  int64_t begin, end, ellipsis, new_axis, shrink_axis;
  bool end_is_offset;
};

// Selects what inputs 1, 2 and 3 say: the beginnings, the ends and the strides. `Selection` is a
// View, or a type that extends one.
template <class Selection>
TFLITE_OPS_SHARED bool ReadSlice(const Call& call, const SliceMasks& masks, Selection& view) {
  Integers begins, ends, strides;
  if (!call.ReadIntegers(1, "begin", &begins) || !call.ReadIntegers(2, "end", begins.size, &ends) ||
      !call.ReadIntegers(3, "strides", begins.size, &strides)) {
    return false;
  }
  if (begins.size > kMaxRank) return call.Fail("begin has more than %d values", kMaxRank);
  if (__builtin_popcountll(masks.ellipsis) > 1) return call.Fail("ellipsis_mask has several bits");
  const TfLiteTensor& x = view.source();
  const int count = begins.size;
  int indexed = 0;
  for (int k = 0; k < count; ++k) indexed += !((masks.ellipsis | masks.new_axis) >> k & 1);
  if (indexed > Rank(x)) {
    return call.Fail("%d indices are too many for shape %s", indexed, ShapeText(x).text);
  }
  int axis = 0;
  for (int k = 0; k < count; ++k) {
    if (masks.ellipsis >> k & 1) {
      for (int left = Rank(x) - indexed; left > 0; --left) view.AddWhole(axis++);
      continue;
    }
    if (masks.new_axis >> k & 1) {
      view.Add(1, 0);
      continue;
    }
    const int64_t size = Dim(x, axis), stride = strides[k];
    if (stride == 0) return call.Fail("strides[%d] is 0", k);
    if (masks.shrink_axis >> k & 1) {
      const int64_t index = begins[k] < 0 && begins[k] >= -size ? begins[k] + size : begins[k];
      if (stride < 0) return call.Fail("strides[%d] is negative on a single index", k);
      if (!call.CheckIndex("slice index", index, size)) return false;
      view.Skip(axis++, index);
      continue;
    }
    const int64_t low = stride > 0 ? 0 : -1, high = low + size, direction = stride > 0 ? 1 : -1;
    const auto clamp = [&](int64_t at) {
      return Greatest(low, Least(at < 0 ? at + size : at, high));
    };
    const int64_t begin = masks.begin >> k & 1 ? (stride > 0 ? low : high) : clamp(begins[k]);
    const int64_t stop =
        __builtin_elementwise_add_sat(ends[k], masks.end_is_offset ? begins[k] : 0);
    const int64_t end = masks.end >> k & 1 ? (stride > 0 ? high : low) : clamp(stop);
    const int64_t length =
        (end - begin) * direction > 0 ? (end - begin - direction) / stride + 1 : 0;
    view.Skip(axis, begin);
    view.Add(length, length > 1 ? stride * view.Step(axis) : 0);
    ++axis;
  }
  while (axis < Rank(x)) view.AddWhole(axis++);
  return true;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_ARRAY_SLICES_H_
