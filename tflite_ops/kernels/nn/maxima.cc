// Maxima under a window that are more than a pool: with a filter added, or with their places.
#include "kernels/nn/sliding.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <class T>
void RaiseToSum(const Channelwise& job, Channelwise::Run run) {
  job.ForEachVector<T>(run, [](auto vector, const T* x, const T* weights, T* y) {
    using V = decltype(vector);
    Store(y, IfLarger::Combine(Load<V>(y), Load<V>(x) + Load<V>(weights)));
  });
}

struct Dilation2D : record::Dilation2D {
  bool Init(const Node& node) {
    return sliding.Init(node, 2, strides, padding) &&
           sliding.Read(node, "rates", rates, &Window::rate);
  }

  bool Run(const Call& call) {
    const TfLiteTensor &x = call.input(0), &filter = call.input(1);
    if (Dim(filter, 2) != Dim(x, 3)) {
      return call.Fail("the filter has %d channels, and the input %d", Dim(filter, 2), Dim(x, 3));
    }
    for (int k = 0; k < 2; ++k) sliding.Along(k).size = Dim(filter, k);
    Shape shape(x);
    if (!sliding.Fit(call, &shape) || !call.Output(0, shape)) return false;
    if (call.IsDone()) return true;

    const TfLiteType type = Computed(x.type);
    const size_t size = TypeSize(type), row_size = Span(call.output(0), 2, 4);
    const void* weights = call.Widen(filter, type, wide_filter);
    Channelwise job = {sliding, size_t(Dim(x, 3)), const_cast<void*>(call.Widen(x, type, wide_x)),
                       call.WideOutput(type, wide_y)};
    if (!weights || !job.x || !job.y || !job.Tile(call, tiles, size, weights)) return false;
    Channelwise::Step step = nullptr;
    char lowest[8];
    ForType<Computed(kT)>(type, [&](auto zero) {
      using T = decltype(zero);
      auto start = Identity<Larger, Vec<T, 1>>();
      if constexpr (__is_floating_point(T)) start[0] = -LargestFinite(x.type);
      Store(lowest, start);
      return (step = RaiseToSum<T>) != nullptr;
    });
    const double instructions = 4.0 * sliding.TapCount() * row_size * size / kVectorBytes;
    call.ParallelFor(Span(call.output(0), 0, 2), instructions, [&](size_t first, size_t end) {
      for (size_t row = first; row < end; ++row) {
        Repeat(static_cast<char*>(job.y) + row * row_size * size, lowest, size, row_size);
        job.RunRow(row, step);
      }
    });
    return call.Narrow(type, job.y);
  }

  Sliding sliding;
  Scratch wide_x, wide_filter, wide_y, tiles;
};

// One row of results. `x` is the first line under it, whose first value has the place `offset`.
struct Maxima {
  const void* x;
  void* y;
  char* places;
  const Window::Taps* columns;
  size_t count, channels, line_size, lines, place_size;
  int64_t offset;
};

// The first of equal values wins. A run may be longer than a pixel's channels, if there is room.
template <class T, int kRun>
void FindMaxima(Maxima row, size_t first, size_t end) {
  using V = Vec<T, kRun>;
  using Places = MaskOf<V>;
  Places lanes;
  for (int lane = 0; lane < kRun; ++lane) lanes[lane] = lane;
  const T* x = static_cast<const T*>(row.x);
  for (size_t column = first; column < end; ++column) {
    const Window::Taps taps = row.columns[column];
    const size_t last = row.channels - Least<size_t>(row.channels, kRun);
    for (size_t k = 0; k < last + kRun; k += kRun) {
      const size_t channel = Least(k, last), start = taps.position * row.channels + channel;
      V best = Load<V>(x + start);
      Places place = Splat<Places>(start);
      for (size_t line = 0; line < row.lines; ++line) {
        size_t at = start + line * row.line_size;
#pragma nounroll
        for (size_t tap = 0; tap < taps.count; ++tap, at += row.channels) {
          const V value = Load<V>(x + at);
          place = value > best ? Splat<Places>(at) : place;
          best = value > best ? value : best;
        }
      }
      const size_t to = column * row.channels + channel;
      const auto wide = Convert<Vec<int64_t, kRun>>(place + lanes) + row.offset;
      Store(static_cast<T*>(row.y) + to, best);
      if (row.place_size == 8) {
        Store(row.places + to * 8, wide);
      } else {
        Store(row.places + to * 4, Convert<Vec<int32_t, kRun>>(wide));
      }
    }
  }
}

template <class T>
void FindRow(Maxima row) {
  constexpr int kVector = kLanes<Vec<T>>;
  if (kVector > 4 && row.channels >= kVector) return FindMaxima<T, kVector>(row, 0, row.count);
  // Near the end of a row, a run of more than the channels would pass the input or the output.
  size_t safe = row.channels > 1 ? row.count : 0;
  for (; safe && row.channels < 4; --safe) {
    const Window::Taps taps = row.columns[safe - 1];
    if (safe < row.count && (taps.position + taps.count) * row.channels < row.line_size) break;
  }
  FindMaxima<T, 4>(row, 0, safe);
  FindMaxima<T, 1>(row, safe, row.count);
}

struct MaxPoolWithArgmax : record::MaxPoolWithArgmax {
  bool Init(const Node& node) {
    return sliding.Init(node, 2, strides, padding) &&
           sliding.Read(node, "ksize", ksize, &Window::size);
  }

  bool Run(const Call& call) {
    const TfLiteTensor &x = call.input(0), &places = call.output(1);
    Shape shape(x);
    if (!sliding.Fit(call, &shape) || !call.Output(0, shape) || !call.Output(1, shape))
      return false;
    if (!ElementCount(x)) return call.Fail("the input %s is empty", ShapeText(x).text);
    if (call.IsDone()) return true;
    if (!call.CheckSize("the size of an image", Span(x, 1, 4))) return false;

    const TfLiteType type = Computed(x.type);
    const Window &down = sliding.windows[1], &across = sliding.windows[2];
    const char* from = static_cast<const char*>(call.Widen(x, type, wide_x));
    char* to = static_cast<char*>(call.WideOutput(type, wide_y));
    auto* columns = call.Reserve<Window::Taps>(column_buffer, across.count);
    if (!from || !to || !columns) return false;
    for (int64_t k = 0; k < across.count; ++k) columns[k] = across.At(k);
    void (*find)(Maxima) = nullptr;
    ForType<Computed(kT)>(type,
                          [&](auto zero) { return (find = FindRow<decltype(zero)>) != nullptr; });
    const size_t size = TypeSize(type), line_size = Span(x, 2, 4), row_size = Span(places, 2, 4);
    const size_t place_size = TypeSize(places.type);
    const double instructions = 1.0 * sliding.TapCount() * row_size;
    call.ParallelFor(Span(places, 0, 2), instructions, [&](size_t first, size_t end) {
      for (size_t row = first; row < end; ++row) {
        const Window::Taps lines = down.At(row % down.count);
        const size_t in_image = lines.position * line_size;
        const size_t start = row / down.count * down.length * line_size + in_image;
        find({from + start * size, to + row * row_size * size,
              Data(places) + row * row_size * place_size, columns, size_t(across.count),
              size_t(Dim(x, 3)), line_size, lines.count, place_size,
              int64_t(include_batch_in_index ? start : in_image)});
      }
    });
    return call.Narrow(type, to);
  }

  Sliding sliding;
  Scratch wide_x, wide_y, column_buffer;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
