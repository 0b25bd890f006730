// The core of the pools. The lines under a window's depth and height are combined first, which
// fills the vectors for any number of channels; the window then slides along that one line.
#ifndef TFLITE_OPS_KERNELS_NN_POOLING_H_
#define TFLITE_OPS_KERNELS_NN_POOLING_H_

#include "kernels/support/combiners.h"
#include "kernels/support/window.h"

namespace tflite_ops::TFLITE_OPS_ISA {

class Pooling {
 public:
  // Room for the windows along one of three axes, none of which may be empty, or null.
  Window::Taps* Windows(const Call& call, int axis, size_t length, size_t count) {
    Window::Taps* windows = call.Reserve<Window::Taps>(window_buffers_[axis], count);
    axes_[axis] = {windows, length, count};
    return windows;
  }

  // Pools input 0, as `volumes` of them, into output 0. `Op` is Larger, or Plus for the mean.
  template <class Op, uint32_t kTypes>
  bool Pool(const Call& call, size_t volumes, size_t channels) {
    const TfLiteType type = Computed(call.input(0).type);
    const void* x = call.Widen(call.input(0), type, wide_input_);
    void* y = call.WideOutput(type, wide_output_);
    const auto typed = [&](auto zero) {
      using T = decltype(zero);
      return PoolAll<Op>(call, volumes, channels, static_cast<const T*>(x), static_cast<T*>(y));
    };
    return x && y && ForType<Computed(kTypes)>(type, typed) && call.Narrow(type, y);
  }

 private:
  struct Axis {
    const Window::Taps* windows;
    size_t length, count;
  };

  // Lines of `size` values on a grid: `planes` of `rows` each.
  template <class T>
  struct Lines {
    const T* first;
    size_t size, rows, planes, plane_step;
  };

  template <class Op, class T, int kRun>
  static void CombineLines(Lines<T> lines, T* to) {
    using Run = Vec<T, kRun>;
    Cover<kRun>(lines.size, [&](size_t k) {
      Run total = Identity<Op, Run>();
      for (size_t plane = 0; plane < lines.planes; ++plane) {
        const T* from = lines.first + plane * lines.plane_step + k;
#pragma nounroll
        for (size_t row = 0; row < lines.rows; ++row, from += lines.size) {
          total = Op::Combine(total, Load<Run>(from));
        }
      }
      Store(to + k, total);
    });
  }

  // Reads up to a vector past the line. Writes past a pixel only what later pixels overwrite.
  template <class Op, class T>
  static void SlideWindow(const T* line, Axis across, size_t channels, T line_count, T* to,
                          const T* end) {
    using V = Vec<T>;
    for (size_t index = 0; index < across.count; ++index, to += channels) {
      const Window::Taps taps = across.windows[index];
      const V divisor = Splat<V>(line_count * int(taps.count));
      for (size_t k = 0; k < channels; k += kLanes<V>) {
        const T* from = line + taps.position * channels + k;
        V total = Load<V>(from);
#pragma nounroll
        for (size_t tap = 1; tap < taps.count; ++tap) {
          total = Op::Combine(total, Load<V>(from += channels));
        }
        if (__is_same(Op, Plus)) total /= divisor;
        if (size_t(end - to) >= k + kLanes<V>) {
          Store(to + k, total);
        } else {
          const V last = total;
          memcpy(to + k, &last, (end - to - k) * sizeof(T));
        }
      }
    }
  }

  template <class Op, class T>
  __attribute__((noinline)) bool PoolAll(const Call& call, size_t volumes, size_t channels,
                                         const T* from, T* to) {
    constexpr size_t kVector = kLanes<Vec<T>>;
    const Axis deep = axes_[0], down = axes_[1], across = axes_[2];
    const size_t line_size = across.length * channels, plane_size = down.length * line_size;
    T* line = call.Reserve<T>(line_buffer_, line_size + kVector);
    if (!line) return false;
    Store(line + line_size, Vec<T>{});
    const auto combine = line_size >= 4 * kVector ? CombineLines<Op, T, 4 * kVector>
                         : line_size >= 4         ? CombineLines<Op, T, 4>
                                                  : CombineLines<Op, T, 1>;
    const T* end = to + ElementCount(call.output(0));
    for (size_t volume = 0; volume < volumes; ++volume, from += deep.length * plane_size) {
      for (size_t plane = 0; plane < deep.count; ++plane) {
        const Window::Taps planes = deep.windows[plane];
        for (size_t row = 0; row < down.count; ++row, to += across.count * channels) {
          const Window::Taps rows = down.windows[row];
          const T* first = from + planes.position * plane_size + rows.position * line_size;
          combine({first, line_size, rows.count, planes.count, plane_size}, line);
          SlideWindow<Op, T>(line, across, channels, planes.count * rows.count, to, end);
        }
      }
    }
    return true;
  }

  Axis axes_[3];
  Scratch wide_input_, wide_output_, line_buffer_, window_buffers_[3];
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_NN_POOLING_H_
