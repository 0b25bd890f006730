// The ops that pick slices by index.
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct GatherV2 : record::GatherV2 {
  bool Run(const Call& call) {
    if (call.Defers(2)) return true;
    const TfLiteTensor &x = call.input(0), &picks = call.input(1);
    int axis;
    if (!call.ReadAxis(2, Rank(x), &axis)) return false;
    const int64_t batch_rank = batch_dims < 0 ? batch_dims + Rank(picks) : batch_dims;
    if (!call.CheckIndex("batch_dims", batch_rank, Least(axis, Rank(picks)) + 1)) return false;
    if (memcmp(x.dims->data, picks.dims->data, batch_rank * sizeof(int))) {
      return call.Fail("shapes %s and %s differ in their batch dimensions", ShapeText(x).text,
                       ShapeText(picks).text);
    }
    Shape shape;
    shape.Extend(x, 0, axis);
    shape.Extend(picks, batch_rank, Rank(picks));
    shape.Extend(x, axis + 1, Rank(x));
    if (!call.Output(0, shape)) return false;
    if (call.IsDone()) return true;

    Integers indices;
    if (!call.ReadIntegers(1, "indices", &indices)) return false;
    const size_t size = Dim(x, axis), bytes = BytesFrom(x, axis + 1);
    const size_t rows = Span(x, batch_rank, axis), per_batch = Span(picks, batch_rank, Rank(picks));
    const char* from = Data(x);
    char* to = Data(call.output(0));
    for (size_t first = 0; first < indices.size; first += per_batch) {
      for (size_t row = 0; row < rows; ++row, from += size * bytes) {
        for (size_t k = first; k < first + per_batch; ++k, to += bytes) {
          const int64_t index = indices[k];
          if (uint64_t(index) >= size) return call.CheckIndex("index", index, size);
          CopyBytes(to, from + index * bytes, bytes);
        }
      }
    }
    return true;
  }
};

struct GatherNd : record::GatherNd {
  bool Run(const Call& call) {
    const TfLiteTensor &x = call.input(0), &picks = call.input(1);
    if (Dim(picks, Rank(picks) - 1) > Rank(x)) {
      return call.Fail("indices of shape %s do not index shape %s", ShapeText(picks).text,
                       ShapeText(x).text);
    }
    const int depth = Dim(picks, Rank(picks) - 1);
    Shape shape;
    shape.Extend(picks, 0, Rank(picks) - 1);
    shape.Extend(x, depth, Rank(x));
    if (!call.Output(0, shape)) return false;
    const size_t count = Span(picks, 0, Rank(picks) - 1), bytes = BytesFrom(x, depth);
    if (call.preparing() || !count) return true;
    if (!ElementCount(x)) return call.Fail("params of shape %s is empty", ShapeText(x).text);

    const void* indices = call.Widen(picks, picks.type, aligned);
    return indices && ForType<kTindices>(picks.type, [&](auto zero) {
             using Index = decltype(zero);
             const auto pick = bytes == 4   ? Pick<Index, 4>
                               : bytes == 8 ? Pick<Index, 8>
                                            : Pick<Index, 0>;
             return pick(call, static_cast<const Index*>(indices), count, depth,
                         bad_indices_policy == "IGNORE");
           });
  }

  // kBytes is the size of a slice, or 0 for any.
  template <class Index, size_t kBytes>
  static bool Pick(const Call& call, const Index* tuple, size_t count, int depth, bool zeroes_bad) {
    const TfLiteTensor& x = call.input(0);
    const size_t bytes = kBytes ? kBytes : BytesFrom(x, depth);
    const Shape sizes(x);
    const char* from = Data(x);
    char* to = Data(call.output(0));
    for (; count > 0; --count, to += bytes, tuple += depth) {
      size_t slice = 0;
      int axis = 0;
      for (; axis < depth && uint64_t(tuple[axis]) < uint64_t(sizes.dims[axis]); ++axis) {
        slice = slice * sizes.dims[axis] + tuple[axis];
      }
      if (axis == depth) {
        CopyBytes(to, from + slice * bytes, bytes);
      } else if (zeroes_bad) {
        memset(to, 0, bytes);
      } else {
        return call.CheckIndex("index", tuple[axis], sizes.dims[axis]);
      }
    }
    return true;
  }

  Scratch aligned;
};

}  // namespace

}  // namespace tflite_ops::TFLITE_OPS_ISA
