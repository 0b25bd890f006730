// Resamples an image along its two axes in turn, through a few rows of floats that stay in cache.
//
// Blending rows takes whole vectors, and blending columns only a pixel's channels at a time. So an
// image that shrinks under a wide filter has its rows blended first, and others their columns.
#ifndef TFLITE_OPS_KERNELS_IMAGE_SEPARABLE_H_
#define TFLITE_OPS_KERNELS_IMAGE_SEPARABLE_H_

#include "kernels/image/pixels.h"
#include "kernels/support/combiners.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr int kVector = kLanes<Vec<float>>;
// Rows whose columns are blended together, which share the loads of the weights.
constexpr size_t kBand = 4;

// The inputs that one output blends, ends included. Neither end falls from one output to the next.
struct Window {
  size_t count() const { return last - first + 1; }

  uint32_t first, last;
};

struct Axis {
  // With weights of zero.
  bool Reset(const Call& call, size_t outputs, size_t most_taps) {
    taps = most_taps;
    if (double(outputs) * taps > INT32_MAX / 4) {
      return call.Fail("a filter of %zu pixels is too wide for %zu outputs", taps, outputs);
    }
    return (windows.Resize(outputs) && weights.Assign(outputs * taps + kVector, 0)) ||
           call.error().OutOfMemory();
  }

  float* WeightsOf(size_t output) { return &weights[output * taps]; }
  const float* WeightsOf(size_t output) const { return &weights[output * taps]; }

  size_t taps;
  Vector<Window> windows;
  Vector<float> weights;
};

// kLinear goes one weight's share of the way from a window's first input to its last. With the
// columns first, that gives TensorFlow's bits, and leaves a flat image exactly as it is.
enum Blend { kLinear, kWeighted };

struct Band {
  const void* from[kBand];
  float* to[kBand];
  size_t channels;
  float gain;
};

// With fewer channels than kRun, it reads and writes past each pixel.
template <class T, int kRun, Blend kBlend>
void BlendColumns(const Axis& axis, const Band& given, size_t first, size_t end) {
  using V = Vec<float, kRun>;
  const Band band = given;
  const Window* windows = axis.windows.data();
  const size_t channels = band.channels, taps = axis.taps;
  const float* weights = axis.WeightsOf(first);
  const auto load = [&](size_t row, size_t at) {
    return LoadFloats<kRun>(static_cast<const T*>(band.from[row]) + at);
  };
  const auto blend = [&](size_t x, size_t channel) __attribute__((always_inline)) {
    const size_t left = windows[x].first * channels + channel;
    const size_t right = windows[x].last * channels + channel;
    V values[kBand];
    for (size_t row = 0; row < kBand; ++row) values[row] = load(row, left);
    if constexpr (kBlend == kLinear) {
      for (size_t row = 0; row < kBand; ++row) {
        values[row] += (load(row, right) - values[row]) * *weights;
      }
    } else {
      const float* weight = weights;
      for (V& each : values) each *= *weight;
#pragma nounroll
      for (size_t at = left + channels; at <= right; at += channels) {
        const V share = Splat<V>(*++weight);
        for (size_t row = 0; row < kBand; ++row)
          values[row] = Fma(load(row, at), share, values[row]);
      }
      for (V& each : values) each *= band.gain;
    }
    for (size_t row = 0; row < kBand; ++row)
      Store(band.to[row] + x * channels + channel, values[row]);
  };
  if (kRun == 4 && channels <= kRun) {
#pragma nounroll
    for (size_t x = first; x < end; ++x, weights += taps) blend(x, 0);
    return;
  }
  for (size_t x = first; x < end; ++x, weights += taps) {
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t channel = 0; channel < channels; channel += kRun) {
      blend(x, Least(channel, channels - kRun));
    }
  }
}

// Lane k has weight k / 3.
template <int... kLane>
TFLITE_OPS_INLINE Vec<float> Tripled(const float* weights, Sequence<int, kLane...>) {
  const auto few = Load<Vec<float, kVector / 4>>(weights);
  return __builtin_shufflevector(few, few, Least(kLane / 3, kVector / 4 - 1)...);
}

// The sum of the pixels in a vector, of which the last quarter is unused.
template <class V>
TFLITE_OPS_INLINE Vec<float, 4> SumOfTriples(V x) {
  constexpr int kHalf = kLanes<V> / 2;
  if constexpr (kHalf == 2) {
    return x;
  } else {
    constexpr Indices<kHalf> kAll;
    return SumOfTriples(Stride<0, 1>(x, x, kAll) + Stride<kHalf / 4 * 3, 1>(x, x, kAll));
  }
}

// For three channels under a wide filter, a vector takes several pixels of a window at a time. It
// reads up to a vector past a row.
void BlendWideWindows(const Axis& axis, const Band& given, size_t first, size_t end) {
  using Pixel = Vec<float, 4>;
  constexpr size_t kPixels = kVector / 4;
  const Band band = given;
  const auto row_at = [&](size_t row) { return static_cast<const float*>(band.from[row]); };
  for (size_t x = first; x < end; ++x) {
    const float* weights = axis.WeightsOf(x);
    const float* last_weight = weights + axis.windows[x].count();
    size_t at = size_t{3} * axis.windows[x].first;
    Vec<float> sums[kBand] = {};
#pragma nounroll
    for (; weights + kPixels <= last_weight; weights += kPixels, at += 3 * kPixels) {
      const Vec<float> shares = Tripled(weights, Indices<kVector>{});
      for (size_t row = 0; row < kBand; ++row) {
        sums[row] = Fma(Load<Vec<float>>(row_at(row) + at), shares, sums[row]);
      }
    }
    Pixel pixels[kBand];
    for (size_t row = 0; row < kBand; ++row) pixels[row] = SumOfTriples(sums[row]);
#pragma nounroll
    for (; weights < last_weight; ++weights, at += 3) {
      for (size_t row = 0; row < kBand; ++row) {
        pixels[row] = Fma(Load<Pixel>(row_at(row) + at), Splat<Pixel>(*weights), pixels[row]);
      }
    }
    for (size_t row = 0; row < kBand; ++row) Store(band.to[row] + 3 * x, pixels[row] * band.gain);
  }
}

struct Rows {
  const void* const* from;
  const float* weights;
  size_t count, length;
  float gain;
};

template <class T, int kRun, Blend kBlend>
void BlendRuns(const Rows& given, float* to) {
  using V = Vec<float, kRun>;
  const Rows rows = given;
  const T* top = static_cast<const T*>(rows.from[0]);
  const T* bottom = static_cast<const T*>(rows.from[rows.count - 1]);
  const float weight = *rows.weights;
#pragma clang loop vectorize(disable) unroll(disable)
  for (size_t next = 0; next < rows.length; next += kRun) {
    const size_t at = Least(next, rows.length - kRun);
    V values = LoadFloats<kRun>(top + at);
    if constexpr (kBlend == kLinear) {
      values += (LoadFloats<kRun>(bottom + at) - values) * weight;
    } else {
      values *= weight;
#pragma nounroll
      for (size_t k = 1; k < rows.count; ++k) {
        const V row = LoadFloats<kRun>(static_cast<const T*>(rows.from[k]) + at);
        values = Fma(row, Splat<V>(rows.weights[k]), values);
      }
      values *= rows.gain;
    }
    Store(to + at, values);
  }
}

template <class T, Blend kBlend>
void BlendRows(const Rows& rows, float* to) {
  constexpr int kLong = kVector == 16 ? 64 : 32;
  if (rows.length >= kLong) return BlendRuns<T, kLong, kBlend>(rows, to);
  (rows.length >= 4 ? BlendRuns<T, 4, kBlend> : BlendRuns<T, 1, kBlend>)(rows, to);
}

class Separable {
 public:
  // Once the axes are filled in. `type` is uint8 or float32.
  bool Plan(const TfLiteTensor& images, TfLiteType type) {
    channels_ = Dim(images, 3);
    line_ = Span(images, 2, 4);
    out_line_ = across.windows.size() * channels_;
    line_bytes_ = line_ * TypeSize(type);
    image_bytes_ = line_bytes_ * Dim(images, 1);
    if (!ListRows()) return false;

    const double pixel_runs = (channels_ - 1) / (channels_ >= kVector ? kVector : 4) + 1;
    const double columns = Taps(across) * pixel_runs, rows = Taps(down) / kVector;
    const double rows_first = rows * line_ + columns * down.windows.size();
    const double columns_first = rows * out_line_ + columns * used_rows_.size();
    are_rows_first_ = blend == kWeighted && rows_first < columns_first;
    instructions_per_row = 3 * (are_rows_first_ ? rows_first : columns_first) / down.windows.size();

    const bool is_bytes = type == kTfLiteUInt8;
    if (blend == kLinear) {
      is_bytes ? ChooseColumns<uint8_t, kLinear>() : ChooseColumns<float, kLinear>();
      blend_rows_ = BlendRows<float, kLinear>;
    } else {
      is_bytes && !are_rows_first_ ? ChooseColumns<uint8_t, kWeighted>()
                                   : ChooseColumns<float, kWeighted>();
      blend_rows_ =
          is_bytes && are_rows_first_ ? BlendRows<uint8_t, kWeighted> : BlendRows<float, kWeighted>;
    }
    if (kVector > 4 && are_rows_first_ && channels_ == 3 && across.taps >= 14) {
      blend_columns_ = BlendWideWindows;
    }
    roomy_columns_ = across.windows.size();
    while (channels_ < 4 && roomy_columns_ &&
           (across.windows[roomy_columns_ - 1].last * channels_ + 4 > line_ ||
            (roomy_columns_ - 1) * channels_ + 4 > out_line_)) {
      --roomy_columns_;
    }
    return true;
  }

  // Writes the rows from `first` up to `end`, counted through all images. False if out of memory.
  bool Write(const void* images, size_t first, size_t end, float* output) const {
    const size_t height = down.windows.size(), most_rows = Greatest<size_t>(down.taps, 2);
    Workspace space;
    space.slots = are_rows_first_ ? kBand : most_rows + kBand - 1;
    // Whole cache lines, and an odd number of them, so that the rows share no cache set.
    space.step = ((are_rows_first_ ? line_ : out_line_) + 15) / 16 * 16 | 16;
    if (double(space.slots) * space.step > double(SIZE_MAX / 8) ||
        !space.floats.Resize(space.slots * space.step + 32) || !space.rows.Resize(most_rows)) {
      return false;
    }
    while (first < end) {
      const size_t image = first / height, y = first % height,
                   count = Least(end - first, height - y);
      const char* from = static_cast<const char*>(images) + image * image_bytes_;
      float* to = output + image * height * out_line_;
      are_rows_first_ ? RowsFirst(from, y, y + count, to, space)
                      : ColumnsFirst(from, y, y + count, to, space);
      first += count;
    }
    return true;
  }

  Axis down, across;
  Blend blend = kWeighted;
  // Applied last, so that a sum of whole numbers is rounded only once.
  float gain = 1;
  double instructions_per_row;

 private:
  using ColumnBlender = void (*)(const Axis&, const Band&, size_t, size_t);

  struct Workspace {
    float* Slot(size_t k) { return __builtin_align_up(floats.data(), 64) + k % slots * step; }

    size_t slots, step;
    Vector<float> floats;
    Vector<const void*> rows;
  };

  static double Taps(const Axis& axis) {
    double total = 0;
    for (const Window& each : axis.windows) total += each.count() + 1;
    return total;
  }

  // Notes the input rows that some window has, and where among those each window starts.
  bool ListRows() {
    used_rows_.Clear();
    if (!places_.Resize(down.windows.size())) return false;
    uint32_t next = 0;
    for (size_t y = 0; y < down.windows.size(); ++y) {
      const Window window = down.windows[y];
      for (next = Greatest(next, window.first); next <= window.last; ++next) {
        if (!used_rows_.Push(next)) return false;
      }
      places_[y] = used_rows_.size() - (next - window.first);
    }
    return true;
  }

  template <class T, Blend kBlend>
  void ChooseColumns() {
    blend_columns_ =
        channels_ >= kVector ? BlendColumns<T, kVector, kBlend> : BlendColumns<T, 4, kBlend>;
    blend_last_columns_ = BlendColumns<T, 1, kBlend>;
  }

  void BlendBand(const Band& band) const {
    blend_columns_(across, band, 0, roomy_columns_);
    blend_last_columns_(across, band, roomy_columns_, across.windows.size());
  }

  // In both orders, a band that lacks rows repeats its last.
  void RowsFirst(const char* image, size_t first, size_t end, float* to, Workspace& space) const {
    for (; first < end; first += kBand) {
      Band band = {{}, {}, channels_, gain};
#pragma nounroll
      for (size_t row = 0; row < kBand; ++row) {
        const size_t y = Least(first + row, end - 1);
        band.from[row] = space.Slot(y);
        band.to[row] = to + y * out_line_;
        if (y < first + row) continue;
        const Window window = down.windows[y];
#pragma clang loop vectorize(disable) unroll(disable)
        for (size_t k = 0; k < window.count(); ++k) {
          space.rows[k] = image + (window.first + k) * line_bytes_;
        }
        blend_rows_({space.rows.data(), down.WeightsOf(y), window.count(), line_, 1},
                    space.Slot(y));
      }
      BlendBand(band);
    }
  }

  void ColumnsFirst(const char* image, size_t first, size_t end, float* to,
                    Workspace& space) const {
    const size_t last_place = places_[end - 1] + down.windows[end - 1].count() - 1;
    for (size_t y = first, done = places_[first]; y < end; ++y) {
      const size_t count = down.windows[y].count();
      for (; done < places_[y] + count; done += kBand) {
        Band band = {{}, {}, channels_, 1};
        for (size_t row = 0; row < kBand; ++row) {
          const size_t place = Least(done + row, last_place);
          band.from[row] = image + used_rows_[place] * line_bytes_;
          band.to[row] = space.Slot(place);
        }
        BlendBand(band);
      }
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t k = 0; k < count; ++k) space.rows[k] = space.Slot(places_[y] + k);
      blend_rows_({space.rows.data(), down.WeightsOf(y), count, out_line_, gain},
                  to + y * out_line_);
    }
  }

  size_t channels_, line_, out_line_, line_bytes_, image_bytes_;
  // The leading columns, which can be read and written four floats at a time within their rows.
  size_t roomy_columns_;
  bool are_rows_first_;
  Vector<uint32_t> used_rows_, places_;
  ColumnBlender blend_columns_, blend_last_columns_;
  void (*blend_rows_)(const Rows&, float*);
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_IMAGE_SEPARABLE_H_
