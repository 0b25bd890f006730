// The gradients of pools. Each window adds its own to some of the pixels under it.
#include "kernels/gradients/add_scaled.h"
#include "kernels/nn/pool_sizes.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Which pixels. In three dimensions, TensorFlow's CPU kernel serves all that tie, or nearly.
enum Rule { kMean, kFirstLargest, kAllLargest };
constexpr float kTie = 1e-5;

// The pixels under one window, by their offsets in a volume.
struct Cell {
  template <class Visit>
  __attribute__((always_inline)) void ForEach(Visit visit) const {
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t plane = 0; plane < counts[0]; ++plane) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t row = 0; row < counts[1]; ++row) {
        size_t at = first + plane * steps[0] + row * steps[1];
#pragma clang loop vectorize(disable) unroll(disable)
        for (size_t tap = 0; tap < counts[2]; ++tap, at += steps[2]) visit(at);
      }
    }
  }

  size_t first, counts[3], steps[3];
};

template <class T, Rule kRule>
void SpreadCell(const Cell& given, const void* image, const void* gradient, void* sums) {
  const Cell cell = given;
  InVectors<T>(cell.steps[2], [&](auto vector, size_t k) {
    using V = decltype(vector);
    const T* x = static_cast<const T*>(image) + k;
    T* dx = static_cast<T*>(sums) + k;
    const V dy = Load<V>(static_cast<const T*>(gradient) + k);
    const auto add = [&](size_t at, V share) { Store(dx + at, Load<V>(dx + at) + share); };
    if constexpr (kRule == kMean) {
      const V share = dy / T(cell.counts[0] * cell.counts[1] * cell.counts[2]);
      cell.ForEach([&](size_t at) { add(at, share); });
    } else {
      V best = Load<V>(x + cell.first), left = dy;
      cell.ForEach([&](size_t at) { best = IfLarger::Combine(best, Load<V>(x + at)); });
      cell.ForEach([&](size_t at) {
        // Only a NaN in the first place can be the best, and then that place wins.
        const V value = Load<V>(x + at);
        const auto wins =
            kRule == kAllLargest ? best - value < T(kTie) : (value == best) | (best != best);
        add(at, wins ? left : V{});
        if (kRule == kFirstLargest) left = wins ? V{} : left;
      });
    }
  });
}

class Spreading {
 protected:
  // Room for the windows along one of three axes, none of which may be empty, or null.
  Window::Taps* Windows(const Call& call, int axis, size_t length, size_t count) {
    Window::Taps* windows = call.Reserve<Window::Taps>(window_buffers_[axis], count);
    axes_[axis] = {windows, length, count};
    return windows;
  }

  // Shapes the output as input 0 is, or says. `*is_ready` is false if that waits for Eval.
  static bool ShapeOutput(const Call& call, Rule rule, int rank, bool* is_ready) {
    *is_ready = rule != kMean || !call.Defers(0);
    if (rule != kMean) return call.Output(0, Shape(call.input(0)));
    Integers sizes;
    Shape shape;
    return !*is_ready || (call.ReadIntegers(0, "the input's shape", rank, &sizes) &&
                          call.ReadShape(0, "the input's shape", &shape) && call.Output(0, shape));
  }

  // The gradient, and the pool's result if the op takes that, must have this shape.
  static bool CheckPooled(const Call& call, Rule rule, const Shape& pooled) {
    for (int k = 1; k < (rule == kMean ? 2 : 3); ++k) {
      if (pooled.Matches(call.input(k))) continue;
      return call.Fail("input %d has shape %s, which the pool does not give for %s", k,
                       ShapeText(call.input(k)).text, ShapeText(call.output(0)).text);
    }
    return true;
  }

  template <Rule kRule, uint32_t kTypes>
  bool Spread(const Call& call, size_t volumes, size_t channels) {
    Step step = nullptr;
    ForType<Computed(kTypes)>(Computed(call.output(0).type), [&](auto zero) {
      return (step = SpreadCell<decltype(zero), kRule>) != nullptr;
    });
    return Walk(call, kRule, step, volumes, channels);
  }

 private:
  using Step = void (*)(const Cell&, const void*, const void*, void*);

  struct Axis {
    const Window::Taps* windows;
    size_t length, count;
  };

  __attribute__((noinline)) bool Walk(const Call& call, Rule rule, Step step, size_t volumes,
                                      size_t channels) {
    const TfLiteType type = Computed(call.output(0).type);
    const TfLiteTensor& gradient = call.input(rule == kMean ? 1 : 2);
    char* dx = ZeroedOutput<char>(call, type, wide_dx_);
    const char* dy = static_cast<const char*>(call.Widen(gradient, type, wide_dy_));
    const char* x =
        rule == kMean ? dx : static_cast<const char*>(call.Widen(call.input(0), type, wide_x_));
    if (!x || !dy || !dx) return false;
    const Axis deep = axes_[0], down = axes_[1], across = axes_[2];
    const size_t line = across.length * channels, plane = down.length * line;
    const size_t pixel_bytes = channels * TypeSize(type), rows = deep.count * down.count;
    const size_t volume_bytes = deep.length * plane * TypeSize(type);
    call.ParallelFor(volumes, volume_bytes / 2.0, [&](size_t first, size_t end) {
      const char* from = dy + first * rows * across.count * pixel_bytes;
      for (size_t row = first * rows; row < end * rows; ++row) {
        const size_t start = row / rows * volume_bytes;
        const Window::Taps a = deep.windows[row % rows / down.count];
        const Window::Taps b = down.windows[row % down.count];
        Cell cell = {0, {a.count, b.count, 0}, {plane, line, channels}};
        for (size_t column = 0; column < across.count; ++column, from += pixel_bytes) {
          const Window::Taps c = across.windows[column];
          cell.first = a.position * plane + b.position * line + c.position * channels;
          cell.counts[2] = c.count;
          step(cell, x + start, from, dx + start);
        }
      }
    });
    return call.Narrow(type, dx);
  }

  Axis axes_[3];
  Scratch wide_x_, wide_dy_, wide_dx_, window_buffers_[3];
};

struct RegularSpreading : Spreading {
  __attribute__((noinline)) bool PlaceWindows(const Call& call, Rule rule) {
    bool is_ready;
    if (!ShapeOutput(call, rule, sliding.axes + 2, &is_ready)) return false;
    if (!is_ready) return true;
    Shape pooled(call.output(0));
    if (!sliding.Fit(call, &pooled) || !CheckPooled(call, rule, pooled)) return false;
    for (int axis = 0; axis < 3 && !call.IsDone(); ++axis) {
      const Window& window = sliding.windows[axis];
      Window::Taps* windows = Windows(call, axis, window.length, window.count);
      if (!windows) return false;
      for (int64_t k = 0; k < window.count; ++k) windows[k] = window.At(k);
    }
    return true;
  }

  Sliding sliding;
};

template <class Record, Rule kRule, int kAxes>
struct Regular : Record, RegularSpreading {
  bool Init(const Node& node) {
    List<int64_t> paddings = {};
    if constexpr (kRule == kFirstLargest) paddings = this->explicit_paddings;
    const bool is_last = this->data_format == (kAxes == 2 ? "NHWC" : "NDHWC");
    return sliding.Init(node, kAxes, this->strides, this->padding, paddings, is_last) &&
           ReadPoolSizes(node, this->ksize, sliding);
  }

  bool Run(const Call& call) {
    if (!PlaceWindows(call, kRule)) return false;
    // With the channels first, each is a volume of its own.
    const TfLiteTensor& dx = call.output(0);
    const int first = sliding.first_axis;
    return call.IsDone() ||
           Spread<kRule, Record::kT>(call, Span(dx, 0, first), Span(dx, first + kAxes, kAxes + 2));
  }
};

using MaxPoolGrad = Regular<record::MaxPoolGrad, kFirstLargest, 2>;
using AvgPoolGrad = Regular<record::AvgPoolGrad, kMean, 2>;
using MaxPool3DGrad = Regular<record::MaxPool3DGrad, kAllLargest, 3>;
using AvgPool3DGrad = Regular<record::AvgPool3DGrad, kMean, 3>;

struct GridSpreading : Spreading {
  // The last two inputs are the edges of the cells.
  __attribute__((noinline)) bool PlaceCells(const Call& call, Rule rule, bool overlaps) {
    bool is_ready;
    if (!ShapeOutput(call, rule, 4, &is_ready)) return false;
    if (call.preparing()) return true;
    Shape pooled(call.output(0));
    Window::Taps* windows = Windows(call, 0, 1, 1);
    if (!windows) return false;
    *windows = {0, 1, 0};
    for (int axis = 1; axis < 3; ++axis) {
      Integers edges;
      if (!call.ReadIntegers(call.input_count() - 3 + axis, "a sequence", &edges)) return false;
      const int64_t length = pooled.dims[axis], count = int64_t(edges.size) - 1;
      bool divides = count > 0 && edges[0] == 0 && edges[count] == length;
      for (int64_t k = 0; k < count; ++k) divides &= edges[k] < edges[k + 1];
      if (!divides) return call.Fail("a pooling sequence must rise from 0 to %d", int(length));
      if (!(windows = Windows(call, axis, length, count))) return false;
      for (int64_t k = 0; k < count; ++k) {
        const int64_t end = Least(edges[k + 1] + overlaps, length);
        windows[k] = {0, size_t(end - edges[k]), size_t(edges[k])};
      }
      pooled.dims[axis] = count;
    }
    return CheckPooled(call, rule, pooled);
  }
};

template <class Record, Rule kRule>
struct Fractional : Record, GridSpreading {
  bool Run(const Call& call) {
    const TfLiteTensor& dx = call.output(0);
    return PlaceCells(call, kRule, this->overlapping) &&
           (call.IsDone() || Spread<kRule, Record::kT>(call, Dim(dx, 0), Dim(dx, 3)));
  }
};

using FractionalMaxPoolGrad = Fractional<record::FractionalMaxPoolGrad, kFirstLargest>;
using FractionalAvgPoolGrad = Fractional<record::FractionalAvgPoolGrad, kMean>;

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
