// The gradient of a separable resampling: each pixel goes back to those that it blended.
#ifndef TFLITE_OPS_KERNELS_IMAGE_SPREADER_H_
#define TFLITE_OPS_KERNELS_IMAGE_SPREADER_H_

#include "kernels/gradients/add_scaled.h"
#include "kernels/image/separable.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

class Spreader {
 public:
  // From input 0 to output 0, which has its shape. `fill(axis, side, size, outputs)` sets up the
  // height (0) or the width (1), as for the resampling itself.
  template <class Fill>
  bool Run(const Call& call, Blend blend, Fill fill) {
    if (call.IsDone()) return true;
#pragma nounroll
    for (int side = 0; side < 2; ++side) {
      const int size = Dim(call.output(0), 1 + side), outputs = Dim(call.input(0), 1 + side);
      if (!fill(axes_[side], side, size, outputs)) return false;
    }
    return Spread(call, blend);
  }

 private:
  // Adds `count` values to each of the runs of that length that one output blended.
  __attribute__((noinline)) static void Share(const Axis& axis, Blend blend, size_t output,
                                              const float* from, size_t count, float* to) {
    const Window window = axis.windows[output];
    const float* weights = axis.WeightsOf(output);
    if (blend == kWeighted) {
      for (size_t at = window.first; at <= window.last; ++at) {
        AddScaled(to + at * count, from, *weights++, count);
      }
      return;
    }
    const float share = window.last > window.first ? *weights : 0;
    AddScaled(to + window.first * count, from, 1 - share, count);
    if (share) AddScaled(to + window.last * count, from, share, count);
  }

  __attribute__((noinline)) bool Spread(const Call& call, Blend blend) {
    const TfLiteTensor &dy = call.input(0), &dx = call.output(0);
    const size_t channels = Dim(dx, 3), line_size = Span(dx, 2, 4);
    const float* from = static_cast<const float*>(call.Widen(dy, kTfLiteFloat32, wide_dy_));
    float* to = ZeroedOutput<float>(call, kTfLiteFloat32, wide_dx_);
    float* line = call.Reserve<float>(line_, line_size);
    if (!from || !to || !line) return false;
    for (size_t row = 0; row < Span(dy, 0, 2); ++row) {
      memset(line, 0, line_size * sizeof(float));
      for (int column = 0; column < Dim(dy, 2); ++column, from += channels) {
        Share(axes_[1], blend, column, from, channels, line);
      }
      float* image = to + row / Dim(dy, 1) * Span(dx, 1, 4);
      Share(axes_[0], blend, row % Dim(dy, 1), line, line_size, image);
    }
    return call.Narrow(kTfLiteFloat32, to);
  }

  Axis axes_[2];
  Scratch wide_dy_, wide_dx_, line_;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_IMAGE_SPREADER_H_
