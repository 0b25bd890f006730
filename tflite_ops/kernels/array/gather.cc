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

    Integers indices;
    if (!call.ReadIntegers(1, "indices", &indices)) return false;
    const bool zeroes_bad_indices = bad_indices_policy == "IGNORE";
    char* to = Data(call.output(0));
    for (size_t k = 0; k < count; ++k, to += bytes) {
      size_t slice = 0;
      int axis = 0;
      for (; axis < depth && uint64_t(indices[k * depth + axis]) < uint64_t(Dim(x, axis)); ++axis) {
        slice = slice * Dim(x, axis) + indices[k * depth + axis];
      }
      if (axis == depth) {
        CopyBytes(to, Data(x) + slice * bytes, bytes);
      } else if (zeroes_bad_indices) {
        memset(to, 0, bytes);
      } else {
        return call.CheckIndex("index", indices[k * depth + axis], Dim(x, axis));
      }
    }
    return true;
  }
};

}  // namespace

}  // namespace tflite_ops::TFLITE_OPS_ISA
