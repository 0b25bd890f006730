// The windows of a convolution or a pool. An image is taken as a volume of depth 1.
#ifndef TFLITE_OPS_KERNELS_NN_SLIDING_H_
#define TFLITE_OPS_KERNELS_NN_SLIDING_H_

#include "kernels/support/strided_copy.h"
#include "kernels/support/window.h"

namespace tflite_ops::TFLITE_OPS_ISA {

struct Sliding {
  // `axes` is 2 or 3. Call it first.
  TFLITE_OPS_SHARED bool Init(const Node& node, int window_axes, List<int64_t> strides,
                              Text padding, List<int64_t> paddings = {}, bool is_last = true) {
    axes = window_axes, first_axis = is_last ? 1 : 2;
    pads = padding == "SAME", amounts = paddings;
    windows[0] = {1, 1, 1, 1, 1, 0};
    const size_t expected = padding == "EXPLICIT" ? 2 * (axes + 2) : 0;
    if (amounts.size != expected) {
      return node.Fail("explicit_paddings has %zu values, and must have %zu", amounts.size,
                       expected);
    }
    for (size_t k = 0; k < amounts.size; ++k) {
      if (!Call(node, true).CheckSize("a padding", amounts[k])) return false;
      if (amounts[k] && k / 2 - first_axis >= size_t(axes)) {
        return node.Fail("the batch and the channels cannot be padded");
      }
    }
    return Read(node, "strides", strides, &Window::stride);
  }

  // The record must limit the attribute's length to `axes` + 2.
  bool Read(const Node& node, const char* name, List<int64_t> values, int64_t Window::* field) {
    return ReadWindows(node, name, values, field, &Along(0), first_axis);
  }

  // Replaces the sizes of an input by the numbers of places that the windows take in it.
  TFLITE_OPS_SHARED bool Fit(const Call& call, Shape* shape) {
    for (int k = 0; k < axes; ++k) {
      Window& window = Along(k);
      int64_t& size = shape->dims[first_axis + k];
      const int64_t before = Padding(k, 0), padded = size + before + Padding(k, 1);
      if (!call.CheckSize("a padded size", padded) || !window.Fit(call, padded, pads)) return false;
      window.length = size, window.before += before;
      size = window.count;
    }
    return true;
  }

  Window& Along(int axis) { return windows[3 - axes + axis]; }
  int64_t Padding(int axis, int side) const {
    return amounts.size ? amounts[2 * (first_axis + axis) + side] : 0;
  }
  size_t TapCount() const { return windows[0].size * windows[1].size * windows[2].size; }
  // A row is the places along the last axis.
  size_t RowsInImage() const { return windows[0].count * windows[1].count; }

  // Calls `visit(tap, pixel)` with the first of each, for the lines that lie under a row.
  template <class Visit>
  void ForEachLine(size_t row, Visit visit) const {
    const Window &deep = windows[0], &down = windows[1], &across = windows[2];
    const size_t plane = row / down.count, image = plane / deep.count;
    const Window::Taps planes = deep.At(plane % deep.count), lines = down.At(row % down.count);
    for (size_t i = 0; i < planes.count; ++i) {
      const size_t level = image * deep.length + planes.position + i * deep.rate;
#pragma nounroll
      for (size_t j = 0; j < lines.count; ++j) {
        visit(((planes.first + i) * down.size + lines.first + j) * across.size,
              (level * down.length + lines.position + j * down.rate) * across.length);
      }
    }
  }

  Window windows[3];
  List<int64_t> amounts;
  int axes, first_axis;
  bool pads;
};

// Calls `step(vector, k)` for runs that cover [0, count) once, with a vector of each run's type.
template <class T, class Step>
TFLITE_OPS_INLINE void InVectors(size_t count, Step step) {
  size_t k = 0;
  const auto runs = [&](auto vector) {
    constexpr size_t kRun = kLanes<decltype(vector)>;
#pragma clang loop vectorize(disable) unroll(disable)
    for (; k + kRun <= count; k += kRun) step(vector, k);
  };
  runs(Vec<T>{});
  if constexpr (kVectorBytes > 16) runs(Vec<T, 16 / sizeof(T)>{});
  runs(Vec<T, 1>{});
}

// For filters that treat each channel alone. With a stride of 1, one tap meets adjacent pixels, so
// repeating its weights for several pixels fills the vectors with any number of channels.
struct Channelwise {
  // The `count` values of a row of y that one tap meets, by where they start in each array.
  struct Run {
    size_t in_x, in_tiles, in_y, count;
  };
  using Step = void (*)(const Channelwise&, Run);

  TFLITE_OPS_SHARED bool Tile(const Call& call, Scratch& scratch, size_t value_bytes,
                              const void* filter) {
    const Window& across = sliding.windows[2];
    const size_t bytes = channels * value_bytes, taps = sliding.TapCount();
    const bool is_repeated = across.stride == 1 && bytes < 2048;
    pixels = is_repeated ? Least<size_t>(across.count, (2048 / bytes + 15) / 16 * 16) : 1;
    tiles = call.Reserve(scratch, taps, pixels * bytes);
    for (size_t tap = 0; tiles && filter && tap < taps; ++tap) {
      Repeat(tiles + tap * pixels * bytes, static_cast<const char*>(filter) + tap * bytes, bytes,
             pixels);
    }
    return tiles;
  }

  TFLITE_OPS_SHARED void RunRow(size_t row, Step step) const {
    const Window& across = sliding.windows[2];
    sliding.ForEachLine(row, [&](size_t first_tap, size_t line) {
      for (int64_t tap = 0; tap < across.size; ++tap) {
        const int64_t shift = tap * across.rate - across.before, stride = across.stride;
        const int64_t end = Least(across.count, (across.length - shift + stride - 1) / stride);
        const int64_t at = shift < 0 ? (stride - 1 - shift) / stride : 0;
        if (at >= end) continue;
        step(*this, {size_t(line + at * stride + shift) * channels,
                     size_t(first_tap + tap) * pixels * channels,
                     size_t(row * across.count + at) * channels, size_t(end - at) * channels});
      }
    });
  }

  // Calls `step(vector, x, weights, y)` for each vector of a run.
  template <class T, class OfVectors>
  __attribute__((always_inline)) void ForEachVector(Run run, OfVectors step) const {
    T *from = static_cast<T*>(x) + run.in_x, *to = static_cast<T*>(y) + run.in_y;
    T* const weights = reinterpret_cast<T*>(tiles) + run.in_tiles;
    const size_t tile = pixels * channels, x_step = tile * sliding.windows[2].stride;
#pragma nounroll
    for (size_t done = 0; done < run.count; done += tile, from += x_step, to += tile) {
      InVectors<T>(Least(tile, run.count - done),
                   [=](auto vector, size_t k) { step(vector, from + k, weights + k, to + k); });
    }
  }

  const Sliding& sliding;
  size_t channels;
  void *x, *y;
  char* tiles = nullptr;
  size_t pixels = 0;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_NN_SLIDING_H_
