// Pools on a random grid, whose cells differ in size by at most 1. A seed gives TensorFlow's grid.
#include "kernels/nn/pooling.h"
#include "kernels/random/seeds.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Both write the `count` - 1 inner edges of the cells.
void ShuffleCells(WordReader& words, int64_t length, int64_t count, int64_t* edges) {
  int64_t* sizes = edges + 1;
#pragma clang loop vectorize(disable) unroll(disable)
  for (int64_t k = 0; k < count; ++k) sizes[k] = length / count + (k < length % count);
  for (int64_t k = 0; k + 1 < count; ++k) {
    int64_t& other = sizes[k + words.Word() % uint32_t(count - k)];
    const int64_t chosen = other;
    other = sizes[k];
    sizes[k] = edges[k] + chosen;
  }
}

// Graham, "Fractional Max-Pooling". The shift is small enough for the cells at both ends.
void ShiftCells(WordReader& words, int64_t length, int64_t count, int64_t* edges) {
  const double ratio = double(length) / count;
  const int64_t least = length / count;
  const double most = Least((least + 2) / ratio - 1, (length + 1 - least) / ratio - (count - 1));
  const double shift = words.UnitDouble() * most;
#pragma clang loop vectorize(disable) unroll(disable)
  for (int64_t k = 1; k < count; ++k) {
    const double place = ratio * (k + shift);
    const int32_t below = place;
    edges[k] = Least<int64_t>(Greatest<int64_t>(below - (below == place), edges[k - 1] + 1),
                              length - (count - k));
  }
}

struct Grid : Pooling {
  __attribute__((noinline)) bool Check(const Node& node) const {
    const List<float> ratios = options.pooling_ratio;
    if (!(ratios[0] == 1 && ratios[1] >= 1 && ratios[2] >= 1 && ratios[3] == 1)) {
      return node.Fail("pooling_ratio must be 1 or more, and 1 for the batch and the channels");
    }
    return options.deterministic || !(options.seed || options.seed2) ||
           node.Fail("a seed needs deterministic");
  }

  __attribute__((noinline)) bool Draw(const Call& call) {
    const TfLiteTensor& x = call.input(0);
    if (!ElementCount(x)) return call.Fail("the input %s is empty", ShapeText(x).text);
    Shape shape(x);
    for (int axis = 1; axis < 3; ++axis) {
      const int64_t length = Dim(x, axis);
      const int64_t count = shape.dims[axis] =
          Least<int64_t>(length / options.pooling_ratio[axis], length);
      if (!count) return call.Fail("pooling_ratio is larger than the input %s", ShapeText(x).text);
      if (!call.Output(axis, Shape::Of(count + 1))) return false;
    }
    if (!call.Output(0, shape)) return false;
    if (call.preparing()) return true;

    const uint64_t blocks = options.deterministic ? 0 : shape.dims[1] + shape.dims[2];
    Stream stream = state.Take(call, options.seed, options.seed2, blocks);
    Window::Taps* windows = Windows(call, 0, 1, 1);
    if (!windows) return false;
    *windows = {0, 1, 0};
    for (int axis = 1; axis < 3; ++axis) {
      const int64_t length = Dim(x, axis), count = shape.dims[axis];
      int64_t* edges = Data<int64_t>(call.output(axis));
      WordReader words(stream);
      stream.Skip(options.pseudo_random ? 1 : (count + 3) / 4);
      edges[0] = 0;
      (options.pseudo_random ? ShiftCells : ShuffleCells)(words, length, count, edges);
      edges[count] = length;
      if (!(windows = Windows(call, axis, length, count))) return false;
#pragma clang loop vectorize(disable) unroll(disable)
      for (int64_t k = 0; k < count; ++k) {
        const int64_t end = Least(edges[k + 1] + options.overlapping, length);
        windows[k] = {0, size_t(end - edges[k]), size_t(edges[k])};
      }
    }
    return true;
  }

  struct {
    List<float> pooling_ratio;
    bool pseudo_random, overlapping, deterministic;
    int64_t seed, seed2;
  } options;
  NodeStream state;
};

template <class Record, class Op>
struct Fractional : Record, Grid {
  bool Init(const Node& node) {
    options = {this->pooling_ratio, this->pseudo_random, this->overlapping,
               this->deterministic, this->seed,          this->seed2};
    return Check(node);
  }

  bool Run(const Call& call) {
    const TfLiteTensor& x = call.input(0);
    return Draw(call) && (call.preparing() || Pool<Op, Record::kT>(call, Dim(x, 0), Dim(x, 3)));
  }
};

using FractionalMaxPool = Fractional<record::FractionalMaxPool, Larger>;
using FractionalAvgPool = Fractional<record::FractionalAvgPool, Plus>;

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
