// Pooling in three dimensions. The lines under a window's depth and height are combined first,
// which fills the vectors for any number of channels; the window then slides along that one line.
#include "kernels/support/combiners.h"
#include "kernels/support/window.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

using V = Vec<float>;
constexpr size_t kVector = kLanes<V>;

// Lines of `size` floats on a grid: `planes` of `rows` each.
struct Lines {
  const float* first;
  size_t size, rows, planes, plane_step;
};

template <class Op, int kRun>
void CombineLines(Lines lines, float* to) {
  using Run = Vec<float, kRun>;
  Cover<kRun>(lines.size, [&](size_t k) {
    Run total = Identity<Op, Run>();
    for (size_t plane = 0; plane < lines.planes; ++plane) {
      const float* from = lines.first + plane * lines.plane_step + k;
#pragma nounroll
      for (size_t row = 0; row < lines.rows; ++row, from += lines.size) {
        total = Op::Combine(total, Load<Run>(from));
      }
    }
    Store(to + k, total);
  });
}

// Reads up to a vector past the line. Writes past a pixel only what later pixels overwrite.
template <class Op, bool kAverages>
void SlideWindow(const float* line, const Window::Taps* windows, size_t count, size_t channels,
                 float line_count, float* to, const float* end) {
  for (size_t index = 0; index < count; ++index, to += channels) {
    const Window::Taps taps = windows[index];
    const V divisor = Splat<V>(line_count * int(taps.count));
    for (size_t k = 0; k < channels; k += kVector) {
      const float* from = line + taps.position * channels + k;
      V total = Load<V>(from);
#pragma nounroll
      for (size_t tap = 1; tap < taps.count; ++tap) {
        total = Op::Combine(total, Load<V>(from += channels));
      }
      if (kAverages) total /= divisor;
      if (size_t(end - to) >= k + kVector) {
        Store(to + k, total);
      } else {
        const V last = total;
        memcpy(to + k, &last, (end - to - k) * sizeof(float));
      }
    }
  }
}

template <class Record, class Op, bool kAverages>
struct Pool3D : Record {
  bool Init(const Node& node) {
    first_axis = this->data_format == "NDHWC" ? 1 : 2;
    pads = this->padding == "SAME";
    return ReadWindows(node, "ksize", this->ksize, &Window::size, windows, first_axis) &&
           ReadWindows(node, "strides", this->strides, &Window::stride, windows, first_axis);
  }

  bool Run(const Call& call) {
    const TfLiteTensor& x = call.input(0);
    Shape shape(x);
    for (int k = 0; k < 3; ++k) {
      if (!windows[k].Fit(call, Dim(x, first_axis + k), pads)) return false;
      shape.dims[first_axis + k] = windows[k].count;
    }
    if (!call.Output(0, shape)) return false;
    if (call.IsDone()) return true;

    // With the channels first, each is a volume of its own.
    const size_t volumes = Span(x, 0, first_axis), channels = Span(x, first_axis + 3, 5);
    const Window &deep = windows[0], &down = windows[1], &across = windows[2];
    const size_t line_size = across.length * channels, plane_size = down.length * line_size;
    const auto* from = static_cast<const float*>(call.Widen(x, kTfLiteFloat32, wide_input));
    auto* result = static_cast<float*>(call.WideOutput(kTfLiteFloat32, wide_output));
    auto* line = call.Reserve<float>(line_buffer, line_size + kVector);
    auto* columns = call.Reserve<Window::Taps>(column_buffer, across.count);
    if (!from || !result || !line || !columns) return false;
    Store(line + line_size, V{});
    for (int64_t k = 0; k < across.count; ++k) columns[k] = across.At(k);
    const auto combine = line_size >= 4 * kVector ? CombineLines<Op, 4 * kVector>
                         : line_size >= 4         ? CombineLines<Op, 4>
                                                  : CombineLines<Op, 1>;
    float* to = result;
    const float* end = result + ElementCount(call.output(0));
    for (size_t volume = 0; volume < volumes; ++volume, from += deep.length * plane_size) {
      for (int64_t plane = 0; plane < deep.count; ++plane) {
        const Window::Taps planes = deep.At(plane);
        for (int64_t row = 0; row < down.count; ++row, to += across.count * channels) {
          const Window::Taps rows = down.At(row);
          const float* first = from + planes.position * plane_size + rows.position * line_size;
          combine({first, line_size, rows.count, planes.count, plane_size}, line);
          SlideWindow<Op, kAverages>(line, columns, across.count, channels,
                                     planes.count * rows.count, to, end);
        }
      }
    }
    return call.Narrow(kTfLiteFloat32, result);
  }

  Window windows[3];
  bool pads;
  int first_axis;
  Scratch wide_input, wide_output, line_buffer, column_buffer;
};

using MaxPool3D = Pool3D<record::MaxPool3D, Larger, false>;
using AvgPool3D = Pool3D<record::AvgPool3D, Plus, true>;

}  // namespace

}  // namespace tflite_ops::TFLITE_OPS_ISA
