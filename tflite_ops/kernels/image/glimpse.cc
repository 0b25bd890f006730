// ExtractGlimpse: a window of each image, with zeros or noise where it lies outside.
#include "kernels/image/pixels.h"
#include "kernels/random/seeds.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Of every `step`th value, of which there is at least one.
struct Statistics {
  __attribute__((noinline)) Statistics(const float* values, size_t count, size_t step,
                                       bool wants_moments)
      : least(*values), most(*values) {
    size_t done = 0;
    if (step == 1) {
      using V = Vec<float, 16>;
      V low = Splat<V>(least), high = low;
      for (; done + kLanes<V> <= count; done += kLanes<V>) {
        low = AtMost(low, Load<V>(values + done));
        high = AtLeast(high, Load<V>(values + done));
      }
      for (int lane = 0; lane < kLanes<V>; ++lane) {
        least = Least(least, low[lane]), most = Greatest(most, high[lane]);
      }
    }
    for (; done < count; done += step) {
      least = Least(least, values[done]), most = Greatest(most, values[done]);
    }
    if (!wants_moments) return;
    double sum = 0, squares = 0;
    for (size_t k = 0; k < count; k += step) {
      const double above = double(values[k]) - least;
      sum += above, squares += above * above;
    }
    const size_t terms = (count - 1) / step + 1;
    mean = least + sum / terms;
    deviation = __builtin_sqrt(Greatest(squares / terms - sum / terms * (sum / terms), 0.0));
  }

  float least, most, mean = 0, deviation = 0;
};

struct Glimpser {
  template <class Record>
  bool Init(const Node& node, const Record& record, bool is_first_version) {
    is_centred = record.centered, is_normalized = record.normalized;
    // Otherwise an offset places the window's corner.
    places_middle = is_first_version || (is_centred && is_normalized);
    is_zero = record.noise == "zero";
    is_uniform = record.noise == "uniform" || (record.noise == "" && record.uniform_noise);
    return is_uniform || !record.uniform_noise ||
           node.Fail("uniform_noise cannot go with another kind of noise");
  }

  __attribute__((noinline)) bool Run(const Call& call) {
    const TfLiteTensor &x = call.input(0), &offsets = call.input(2), &y = call.output(0);
    if (!Shape::Of(Dim(x, 0), 2).Matches(offsets)) {
      return call.Fail("offsets has shape %s, and must be [%d, 2]", ShapeText(offsets).text,
                       Dim(x, 0));
    }
    if (call.Defers(1)) return true;
    if (!call.preparing() && !CheckCoordinates(call, 2, "offsets")) return false;
    if (!OutputImages(call, Dim(x, 0), 1, "size", 0)) return false;
    if (call.IsDone()) return true;
    if (!ElementCount(x)) return call.Fail("the image %s is empty", ShapeText(x).text);
    for (int image = 0; image < Dim(x, 0); ++image) {
      const float *from = Data<float>(x) + image * Span(x, 1, 4),
                  *at = Data<float>(offsets) + 2 * image;
      float* to = Data<float>(y) + image * Span(y, 1, 4);
      const Overlap down = Place(at[0], Dim(x, 1), Dim(y, 1));
      const Overlap across = Place(at[1], Dim(x, 2), Dim(y, 2));
      const size_t channels = Dim(x, 3), line = Span(x, 2, 4), out_line = Span(y, 2, 4);
      if (down.count * across.count < Span(y, 1, 3)) Fill(call, from, to);
      from += down.in_image * line + across.in_image * channels;
      to += down.in_window * out_line + across.in_window * channels;
      const size_t bytes = across.count * channels * sizeof(float);
      call.ParallelFor(down.count, bytes / 8.0, [&](size_t first, size_t end) {
        for (size_t row = first; row < end; ++row)
          memcpy(to + row * out_line, from + row * line, bytes);
      });
    }
    return true;
  }

  struct Overlap {
    size_t in_image, in_window, count;
  };

  Overlap Place(float at, int size, int window) const {
    if (is_normalized) at *= size;
    if (is_centred) at = (places_middle ? at / 2 : at) + size / 2.0f;
    if (places_middle) at -= window / 2.0f;
    const int64_t start = int32_t(Least(Greatest(at, -0x1p31f), 0x1.fffffep30f));
    const int64_t first = Greatest<int64_t>(start, 0), end = Least<int64_t>(start + window, size);
    return first < end ? Overlap{size_t(first), size_t(first - start), size_t(end - first)}
                       : Overlap{};
  }

  // Uniform noise spans the image's range. Gaussian noise has each channel's mean and deviation,
  // and stays in its range.
  void Fill(const Call& call, const float* image, float* to) {
    const size_t count = Span(call.output(0), 1, 4);
    if (is_zero) return (void)memset(to, 0, count * sizeof(float));
    const size_t step = is_uniform ? 1 : Dim(call.input(0), 3), size = Span(call.input(0), 1, 4);
    const Stream stream = streams.Take(call, 0, 0, count / 4 + kStepBlocks);
    for (size_t first = 0; first < count; first += 4 * kStepBlocks) {
      constexpr int kVectors = kStepBytes / sizeof(Words);
      Words words[kVectors];
      Floats noise[kVectors];
      stream.WriteBlocks(first / 4, kStepBlocks, reinterpret_cast<char*>(words));
#pragma nounroll
      for (int k = 0; k < kVectors; k += 2) {
        if (is_uniform) {
          noise[k] = traced::UnitFloat(words[k]), noise[k + 1] = traced::UnitFloat(words[k + 1]);
        } else {
          const auto [one, other] = traced::NormalFloats(words[k], words[k + 1]);
          noise[k] = one, noise[k + 1] = other;
        }
      }
      memcpy(to + first, noise, Least(4 * kStepBlocks, count - first) * sizeof(float));
    }
    for (size_t channel = 0; channel < step; ++channel) {
      const Statistics of(image + channel, size - channel, step, !is_uniform);
      const float base = is_uniform ? of.least : of.mean;
      const float spread = is_uniform ? of.most - of.least : of.deviation;
      for (size_t k = channel; k < count; k += step) {
        to[k] = Greatest(Least(base + to[k] * spread, of.most), of.least);
      }
    }
  }

  bool is_centred, is_normalized, places_middle, is_zero, is_uniform;
  NodeStream streams;
};

template <class Record, bool kIsFirstVersion>
struct Glimpsing : Record {
  bool Init(const Node& node) { return glimpser.Init<Record>(node, *this, kIsFirstVersion); }
  bool Run(const Call& call) { return glimpser.Run(call); }

  Glimpser glimpser;
};

struct ExtractGlimpse : Glimpsing<record::ExtractGlimpse, true> {};
struct ExtractGlimpseV2 : Glimpsing<record::ExtractGlimpseV2, false> {};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
