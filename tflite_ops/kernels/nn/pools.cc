// Pools in two and three dimensions, with the channels first or last.
#include "kernels/nn/pool_sizes.h"
#include "kernels/nn/pooling.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct RegularPooling : Pooling {
  __attribute__((noinline)) bool PlaceWindows(const Call& call) {
    Shape shape(call.input(0));
    if (!sliding.Fit(call, &shape) || !call.Output(0, shape)) return false;
    if (call.IsDone()) return true;
    if (!ElementCount(call.input(0))) return call.Fail("the windows cover only padding");
    for (int axis = 0; axis < 3; ++axis) {
      const Window& window = sliding.windows[axis];
      Window::Taps* windows = Windows(call, axis, window.length, window.count);
      if (!windows) return false;
      for (int64_t k = 0; k < window.count; ++k) windows[k] = window.At(k);
    }
    return true;
  }

  Sliding sliding;
};

template <class Record, class Op, int kAxes>
struct Regular : Record, RegularPooling {
  bool Init(const Node& node) {
    List<int64_t> paddings = {};
    if constexpr (kAxes == 2 && __is_same(Op, Larger)) paddings = this->explicit_paddings;
    const bool is_last = this->data_format == (kAxes == 2 ? "NHWC" : "NDHWC");
    return sliding.Init(node, kAxes, this->strides, this->padding, paddings, is_last) &&
           ReadPoolSizes(node, this->ksize, sliding);
  }

  bool Run(const Call& call) {
    if (!PlaceWindows(call)) return false;
    // With the channels first, each is a volume of its own.
    const TfLiteTensor& x = call.input(0);
    const int first = sliding.first_axis;
    return call.IsDone() ||
           Pool<Op, Record::kT>(call, Span(x, 0, first), Span(x, first + kAxes, kAxes + 2));
  }
};

using MaxPool = Regular<record::MaxPool, Larger, 2>;
using AvgPool = Regular<record::AvgPool, Plus, 2>;
using MaxPool3D = Regular<record::MaxPool3D, Larger, 3>;
using AvgPool3D = Regular<record::AvgPool3D, Plus, 3>;

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
