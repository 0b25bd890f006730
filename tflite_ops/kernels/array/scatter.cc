// The ops that put slices where indices say.
#include "kernels/array/updating.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <class Record, class Op>
struct TensorScatter : Record, Updater {
  bool Run(const Call& call) {
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    if (!call.Output(0, Shape(x))) return false;
    if (call.preparing()) return true;
    CopyBytes(Data(y), Data(x), BytesFrom(x, 0));
    return UpdateNd(call, y, 1, call.input(2), kFinder<Op, Record::kT>, this->bad_indices_policy);
  }
};

using TensorScatterUpdate = TensorScatter<record::TensorScatterUpdate, Replace>;
using TensorScatterAdd = TensorScatter<record::TensorScatterAdd, Plus>;
using TensorScatterSub = TensorScatter<record::TensorScatterSub, Minus>;
using TensorScatterMin = TensorScatter<record::TensorScatterMin, IfSmaller>;
using TensorScatterMax = TensorScatter<record::TensorScatterMax, IfLarger>;

struct ScatterNd : record::ScatterNd, Updater {
  bool Run(const Call& call) {
    if (call.Defers(2)) return true;
    Shape shape;
    if (!call.ReadShape(2, "shape", &shape) || !call.Output(0, shape)) return false;
    if (call.preparing()) return true;
    Clear(call.output(0));
    return UpdateNd(call, call.output(0), 0, call.input(1), kFinder<Plus, kT>, bad_indices_policy);
  }
};

template <class Record>
struct Stitch : Record {
  bool Run(const Call& call) {
    const int count = call.input_count() / 2;
    if (call.Defers(0, count)) return true;
    const TfLiteTensor &model = call.input(count), &y = call.output(0);
    const int outer = Rank(call.input(0));
    int32_t last = -1;
    Integers indices;
    for (int k = 0; k < count; ++k) {
      const TfLiteTensor &picks = call.input(k), &data = call.input(count + k);
      if (!Shape::Joining(picks, Rank(picks), model, outer).Matches(data)) {
        return call.Fail("data %d has shape %s, which does not fit indices of shape %s and data 0",
                         k, ShapeText(data).text, ShapeText(picks).text);
      }
      if (!call.ReadIntegers(k, "indices", &indices)) return false;
      for (size_t at = 0; at < indices.size; ++at) {
        last = Greatest(last, Load<int32_t>(indices.data + 4 * at));
      }
    }
    Shape shape = Shape::Of(int64_t{last} + 1);
    shape.Extend(model, outer, Rank(model));
    if (!call.Output(0, shape)) return false;
    if (call.preparing()) return true;
    Clear(y);
    const size_t bytes = BytesFrom(y, 1);
    for (int k = 0; k < count; ++k) {
      Scatter scatter = {Replacer(bytes), y.data, size_t(Dim(y, 0)), bytes,
                         Data(call.input(count + k))};
      if (!call.ReadIntegers(k, "indices", &indices) ||
          !scatter.Run(call, "index", indices, kBadIndices)) {
        return false;
      }
    }
    return true;
  }
};

using DynamicStitch = Stitch<record::DynamicStitch>;
using ParallelDynamicStitch = Stitch<record::ParallelDynamicStitch>;

struct DynamicPartition : record::DynamicPartition {
  bool Run(const Call& call) {
    if (call.Defers(1)) return true;
    const TfLiteTensor &x = call.input(0), &picks = call.input(1);
    if (!CheckStartsWith(call, x, picks)) return false;
    const size_t count = call.output_count(), size = ElementCount(picks);
    const auto* parts = static_cast<const uint32_t*>(call.Widen(picks, picks.type, aligned));
    // The number of slices in each output, and then the address of its next one.
    uintptr_t* ends = call.Reserve<uintptr_t>(places, count);
    if (!parts || !ends) return false;
    memset(ends, 0, count * sizeof *ends);
    for (size_t k = 0; k < size; ++k) {
      if (parts[k] >= count) return call.CheckIndex("partition", int32_t(parts[k]), count);
      ++ends[parts[k]];
    }
    for (size_t k = 0; k < count; ++k) {
      Shape shape = Shape::Of(ends[k]);
      shape.Extend(x, Rank(picks), Rank(x));
      if (!call.Output(k, shape)) return false;
      ends[k] = reinterpret_cast<uintptr_t>(call.output(k).data);
    }
    if (call.preparing()) return true;
    const auto deal = [=, from = Data(x)](size_t bytes) __attribute__((always_inline)) {
      for (size_t k = 0; k < size; ++k) {
        const uintptr_t to = ends[parts[k]];
        ends[parts[k]] = to + bytes;
        CopyBytes(reinterpret_cast<char*>(to), from + k * bytes, bytes);
      }
    };
    const size_t bytes = BytesFrom(x, Rank(picks));
    bytes == 4 ? deal(4) : deal(bytes);
    return true;
  }

  Scratch aligned, places;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
