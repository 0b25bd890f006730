// The resizing ops. Each says which inputs an output blends along one axis, and by what weights.
// Positions are rounded as in TensorFlow, since their last bit can move a window.
#include "kernels/image/separable.h"
#include "kernels/image/spreader.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

using V = Vec<float>;

// These take any float that a position in an image can be, and call no library.
inline float Floor(float x) {
  const float whole = __builtin_fabsf(x) < 0x1p23f ? float(int(x)) : x;
  return whole - (whole > x);
}

inline float Ceil(float x) { return -Floor(-x); }

inline uint32_t PixelAt(float whole, int size) {
  return whole > 0 ? Least<uint32_t>(Least(whole, 0x1p31f), size - 1) : 0;
}

void Normalize(float* weights, size_t count) {
  float total = 0;
  for (size_t k = 0; k < count; ++k) total += weights[k];
  const float factor = __builtin_fabsf(total) >= 1000 * __FLT_MIN__ ? 1 / total : 0;
#pragma clang loop vectorize(disable) unroll(disable)
  for (size_t k = 0; k < count; ++k) weights[k] *= factor;
}

// The options of both builtins, and the attributes of the ops that have them.
struct Grid {
  float Step(int size, int outputs) const {
    const bool spans_centres = align_corners && size > 1 && outputs > 1;
    return spans_centres ? (size - 1) / float(outputs - 1) : size / float(outputs);
  }

  float Position(int output, float step) const {
    return half_pixel_centers ? (output + 0.5f) * step - 0.5f : output * step;
  }

  uint32_t Nearest(int output, float step, int size) const {
    const float at = (output + (half_pixel_centers ? 0.5f : 0)) * step;
    const uint32_t below = at;
    return Least<uint32_t>(below + (align_corners && at - below >= 0.5f), size - 1);
  }

  bool align_corners, half_pixel_centers;
};

template <class Record>
struct OnGrid : Record {
  bool Init(const Node& node) {
    const Grid* options = static_cast<const Grid*>(node.builtin_options());
    grid = options ? *options : Grid{this->align_corners, this->half_pixel_centers};
    return !(grid.align_corners && grid.half_pixel_centers) ||
           node.Fail("align_corners and half_pixel_centers cannot both be set");
  }

  Grid grid;
};

bool ShapeOutput(const Call& call) {
  const TfLiteTensor& images = call.input(0);
  if (!Span(images, 1, 4)) return call.Fail("the image %s is empty", ShapeText(images).text);
  return call.Defers(1) || OutputImages(call, Dim(images, 0), 1, "size");
}

// Keeps the weights from one call to the next.
struct Resampler {
  // `fill(axis, side, size, outputs)` sets up the height (0) or the width (1). Its work is kept
  // until a size changes or `is_planned` is cleared.
  template <class Fill>
  bool Run(const Call& call, uint32_t types, Fill fill) {
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    const TfLiteType type = BlendedType(x.type, types);
    const int sizes[] = {Dim(x, 1), Dim(x, 2), Dim(x, 3), Dim(y, 1), Dim(y, 2)};
    if (!is_planned || memcmp(sizes, planned_sizes, sizeof sizes)) {
      is_planned = false;
#pragma nounroll
      for (int side = 0; side < 2; ++side) {
        Axis& axis = side ? filter.across : filter.down;
        if (!fill(axis, side, sizes[side], sizes[3 + side])) return false;
      }
      if (!filter.Plan(x, type)) return call.error().OutOfMemory();
      memcpy(planned_sizes, sizes, sizeof sizes);
      is_planned = true;
    }
    return Resample(call, type);
  }

  __attribute__((noinline)) bool Resample(const Call& call, TfLiteType type) {
    const void* images = call.Widen(call.input(0), type, wide_images);
    if (!images) return false;
    const TfLiteTensor& y = call.output(0);
    bool has_memory = true;
    call.ParallelFor(Span(y, 0, 2), filter.instructions_per_row, [&](size_t first, size_t end) {
      if (filter.Write(images, first, end, Data<float>(y))) return;
      __atomic_store_n(&has_memory, false, __ATOMIC_RELAXED);
    });
    return has_memory || call.error().OutOfMemory();
  }

  Separable filter;
  bool is_planned;
  int planned_sizes[5];
  Scratch wide_images;
};

bool FillLinear(const Call& call, Grid grid, Axis& axis, int size, int outputs) {
  if (!axis.Reset(call, outputs, 1)) return false;
  const float step = grid.Step(size, outputs);
#pragma clang loop vectorize(disable) unroll(disable)
  for (int k = 0; k < outputs; ++k) {
    const float at = grid.Position(k, step);
    axis.windows[k] = {PixelAt(Floor(at), size), PixelAt(Ceil(at), size)};
    axis.weights[k] = at - Floor(at);
  }
  return true;
}

struct ResizeBilinear : OnGrid<record::ResizeBilinear> {
  bool Run(const Call& call) {
    if (!ShapeOutput(call)) return false;
    resampler.filter.blend = kLinear;
    return call.IsDone() || resampler.Run(call, kT, [&](Axis& axis, int, int size, int outputs) {
      return FillLinear(call, grid, axis, size, outputs);
    });
  }

  Resampler resampler;
};

// With half-pixel centres, what lies past an edge is left out. Without, the edge is repeated.
Window WeighCubic(Grid grid, float at, int size, float* weights) {
  const float below = Floor(at);
  // TensorFlow looks the weights up in a table of 1,024 steps.
  const float fraction = ((at - below) * 1024 + 0x1p23f - 0x1p23f) / 1024;
  const V distances = {1 + fraction, fraction, 1 - fraction, 2 - fraction};
  const V shares = traced::Cubic(distances, Splat<V>(grid.half_pixel_centers ? -0.5f : -0.75f));
  const Window window = {PixelAt(below - 1, size), PixelAt(below + 2, size)};
  const Window kept = {window.first, Least(window.last, window.first + 3)};
#pragma nounroll
  for (int tap = 0; tap < 4; ++tap) {
    const float place = below + (tap - 1);
    if (grid.half_pixel_centers && (place < 0 || place >= size)) continue;
    weights[Least(PixelAt(place, size), kept.last) - kept.first] += shares[tap];
  }
  if (grid.half_pixel_centers) Normalize(weights, kept.count());
  return kept;
}

bool FillCubic(const Call& call, Grid grid, Axis& axis, int size, int outputs) {
  if (!axis.Reset(call, outputs, 4)) return false;
  const float step = grid.Step(size, outputs);
  for (int k = 0; k < outputs; ++k) {
    axis.windows[k] = WeighCubic(grid, grid.Position(k, step), size, axis.WeightsOf(k));
  }
  return true;
}

struct ResizeBicubic : OnGrid<record::ResizeBicubic> {
  bool Run(const Call& call) {
    if (!ShapeOutput(call)) return false;
    return call.IsDone() || resampler.Run(call, kT, [&](Axis& axis, int, int size, int outputs) {
      return FillCubic(call, grid, axis, size, outputs);
    });
  }

  Resampler resampler;
};

struct ResizeArea : record::ResizeArea {
  bool Run(const Call& call) {
    if (!ShapeOutput(call)) return false;
    if (call.IsDone()) return true;
    float steps[2];
    for (int side = 0; side < 2; ++side) {
      steps[side] = Grid{align_corners, false}.Step(Dim(call.input(0), 1 + side),
                                                    Dim(call.output(0), 1 + side));
    }
    resampler.filter.gain = 1.0 / (steps[0] * steps[1]);
    return resampler.Run(call, kT, [&](Axis& axis, int side, int size, int outputs) {
      const float step = steps[side];
      if (!axis.Reset(call, outputs, Least<double>(step + 3, size))) return false;
      for (int k = 0; k < outputs; ++k) {
        const float start = k * step, end = (k + 1) * step;
        const uint32_t first = PixelAt(Floor(start), size);
        const uint32_t last = Greatest(first, PixelAt(Ceil(end) - 1, size));
        const Window window = {first, Least<uint32_t>(last, first + axis.taps - 1)};
        axis.windows[k] = window;
        // Each pixel counts by its overlap, and the last also for all that lies past the edge.
#pragma clang loop vectorize(disable) unroll(disable)
        for (uint32_t at = first; at <= window.last; ++at) {
          const float low = Greatest<float>(at, start), high = at == window.last ? end : at + 1;
          const bool is_within = Floor(start) < start && end < Floor(start) + 1;
          axis.WeightsOf(k)[at - first] = is_within ? step : high - low;
        }
      }
      return true;
    });
  }

  Resampler resampler;
};

struct Filter {
  const char* name;
  float radius;
  V (*weigh)(V distance, V radius);
};

constexpr Filter kFilters[] = {
    {"lanczos1", 1, traced::Lanczos},
    {"lanczos3", 3, traced::Lanczos},
    {"lanczos5", 5, traced::Lanczos},
    {"gaussian", 1.5, traced::Gaussian},
    {"box", 1, traced::Box},
    {"triangle", 1, traced::Triangle},
    {"keyscubic", 2, traced::KeysCubic},
    {"mitchellcubic", 2, traced::MitchellCubic},
};

// A filter, and where inputs 2 and 3 put the image.
struct Mapping {
  void Choose(Text kernel_type, bool antialias) {
    for (const Filter& each : kFilters) {
      if (kernel_type == each.name) filter = each;
    }
    widens = antialias;
  }

  static bool CheckCounts(const Call& call) {
    return (ElementCount(call.input(2)) == 2 && ElementCount(call.input(3)) == 2) ||
           call.Fail("scale and translation must have 2 values each");
  }

  // Clears `is_same` if it has changed.
  bool Read(const Call& call, bool* is_same) {
    if (!CheckCoordinates(call, 2, "scale") || !CheckCoordinates(call, 3, "translation")) {
      return false;
    }
    const float *scale = Data<float>(call.input(2)), *shift = Data<float>(call.input(3));
    if (const float least = Least(scale[0], scale[1]); least < 0x1p-31f) {
      return call.Fail("scale has %g, and must be at least 2^-31", least);
    }
    const float given[] = {scale[0], scale[1], shift[0], shift[1]};
    *is_same &= !memcmp(given, values, sizeof given);
    memcpy(values, given, sizeof given);
    return true;
  }

  bool Fill(const Call& call, Axis& axis, int side, int size, int outputs) const {
    const float scale = values[side], shift = values[2 + side];
    const float step = 1.0 / scale, origin = -step * shift;
    const float stretch = widens ? Greatest(step, 1.0f) : 1, reach = filter.radius * stretch;
    if (!axis.Reset(call, outputs, Least<double>(2.0 * Ceil(reach) + 1, size))) return false;
    V lanes;
    for (int lane = 0; lane < kVector; ++lane) lanes[lane] = lane;
    for (int k = 0; k < outputs; ++k) {
      const float at = (k + 0.5f) * step + origin;
      const uint32_t first = PixelAt(Ceil(at - reach - 0.5f), size);
      const uint32_t last = Greatest(first, PixelAt(Floor(at + reach - 0.5f), size));
      const Window window = {first, Least<uint32_t>(last, first + axis.taps - 1)};
      axis.windows[k] = window;
      if (at < 0 || at > size) continue;
      float* weights = axis.WeightsOf(k);
      for (uint32_t tap = 0; tap < window.count(); tap += kVector) {
        const V offsets = lanes + float(first + tap) + 0.5f - at;
        const V distances = __builtin_elementwise_abs(offsets * (1 / stretch));
        const V shares = filter.weigh(distances, Splat<V>(filter.radius));
        Store(weights + tap, lanes < float(window.count() - tap) ? shares : V{});
      }
      Normalize(weights, window.count());
    }
    return true;
  }

  Filter filter;
  // The two scales, and then the two translations.
  float values[4];
  bool widens;
};

struct ScaleAndTranslate : record::ScaleAndTranslate {
  bool Init(const Node&) { return mapping.Choose(kernel_type, antialias), true; }

  bool Run(const Call& call) {
    if (!mapping.CheckCounts(call)) return false;
    // A bad size also makes a bad scale, and is the better one to name.
    Integers size;
    if (!call.preparing() && (!call.ReadIntegers(1, "size", 2, &size) ||
                              !call.CheckSize("size", Least(size[0], size[1]), 1) ||
                              !mapping.Read(call, &resampler.is_planned))) {
      return false;
    }
    if (!ShapeOutput(call)) return false;
    return call.IsDone() ||
           resampler.Run(call, kT, [&](Axis& axis, int side, int size, int outputs) {
             return mapping.Fill(call, axis, side, size, outputs);
           });
  }

  Mapping mapping;
  Resampler resampler;
};

struct ResizeNearestNeighbor : OnGrid<record::ResizeNearestNeighbor> {
  bool Run(const Call& call) {
    if (!ShapeOutput(call)) return false;
    if (call.IsDone()) return true;
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    const size_t height = Dim(y, 1), width = Dim(y, 2), pixel = BytesFrom(x, 3);
    const size_t line = BytesFrom(x, 2), out_line = BytesFrom(y, 2);
    size_t* rows = call.Reserve<size_t>(offsets, height + width);
    if (!rows) return false;
    size_t* columns = rows + height;
    Place(Dim(x, 1), height, line, rows);
    Place(Dim(x, 2), width, pixel, columns);
    call.ParallelFor(Span(y, 0, 2), 4.0 * width + out_line / 16, [&](size_t first, size_t end) {
      const char* previous = nullptr;
      for (size_t row = first; row < end; ++row) {
        const char* from = Data(x) + row / height * Dim(x, 1) * line + rows[row % height];
        char* to = Data(y) + row * out_line;
        if (from == previous) {
          memcpy(to, to - out_line, out_line);
        } else {
          CopyPixels(to, width, pixel, [from, columns](size_t k) { return from + columns[k]; });
        }
        previous = from;
      }
    });
    return true;
  }

  __attribute__((noinline)) void Place(int size, int outputs, size_t stride, size_t* to) const {
    const float step = grid.Step(size, outputs);
#pragma clang loop vectorize(disable) unroll(disable)
    for (int k = 0; k < outputs; ++k) to[k] = grid.Nearest(k, step, size) * stride;
  }

  Scratch offsets;
};

// Shapes a gradient like the image in input 1.
bool ShapeLikeOriginal(const Call& call) {
  const TfLiteTensor &dy = call.input(0), &x = call.input(1);
  if (Dim(dy, 0) != Dim(x, 0) || Dim(dy, 3) != Dim(x, 3) || !Span(x, 1, 3) || !Span(dy, 1, 3)) {
    return call.Fail("a gradient of shape %s does not go with images of shape %s",
                     ShapeText(dy).text, ShapeText(x).text);
  }
  return call.Output(0, Shape(x));
}

template <class Record, Blend kBlend, bool (*kFill)(const Call&, Grid, Axis&, int, int)>
struct GridGradient : OnGrid<Record> {
  bool Run(const Call& call) {
    return ShapeLikeOriginal(call) &&
           spreader.Run(call, kBlend, [&](Axis& axis, int, int size, int outputs) {
             return kFill(call, this->grid, axis, size, outputs);
           });
  }

  Spreader spreader;
};

using ResizeBilinearGrad = GridGradient<record::ResizeBilinearGrad, kLinear, FillLinear>;
using ResizeBicubicGrad = GridGradient<record::ResizeBicubicGrad, kWeighted, FillCubic>;

struct ResizeNearestNeighborGrad : OnGrid<record::ResizeNearestNeighborGrad> {
  bool Run(const Call& call) {
    return ShapeOutput(call) &&
           spreader.Run(call, kLinear, [&](Axis& axis, int, int size, int outputs) {
             if (!axis.Reset(call, outputs, 1)) return false;
#pragma clang loop vectorize(disable) unroll(disable)
             for (int k = 0; k < outputs; ++k) {
               const uint32_t nearest = grid.Nearest(k, grid.Step(size, outputs), size);
               axis.windows[k] = {nearest, nearest};
             }
             return true;
           });
  }

  Spreader spreader;
};

struct ScaleAndTranslateGrad : record::ScaleAndTranslateGrad {
  bool Init(const Node&) { return mapping.Choose(kernel_type, antialias), true; }

  bool Run(const Call& call) {
    bool is_same = false;
    return mapping.CheckCounts(call) && ShapeLikeOriginal(call) &&
           (call.preparing() || mapping.Read(call, &is_same)) &&
           spreader.Run(call, kWeighted, [&](Axis& axis, int side, int size, int outputs) {
             return mapping.Fill(call, axis, side, size, outputs);
           });
  }

  Mapping mapping;
  Spreader spreader;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
