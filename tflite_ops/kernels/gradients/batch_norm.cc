// Batch normalisation with the batch's own statistics, and its gradients.
#include "kernels/nn/sliding.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct Options {
  Text data_format;
  float epsilon;
  bool is_training;
};

class Normalizer {
 protected:
  // Shapes the outputs: one like input 0, `vectors` for each channel, and the rest empty. Inputs
  // from `first` up to `end` must have one value for each channel.
  __attribute__((noinline)) bool Begin(const Call& call, Text format, int first, int end,
                                       int vectors) {
    const TfLiteTensor& x = call.input(0);
    const int axis = format == "NCHW" || format == "NCDHW" ? 1 : Rank(x) - 1;
    outer_ = Span(x, 0, axis), channels_ = Dim(x, axis), inner_ = Span(x, axis + 1, Rank(x));
    for (int k = first; k < end; ++k) {
      if (ElementCount(call.input(k)) == channels_) continue;
      return call.Fail("input %d has shape %s, for %zu channels", k, ShapeText(call.input(k)).text,
                       channels_);
    }
    for (int k = 0; k < call.output_count(); ++k) {
      const Shape spare = k == 5 ? Shape() : Shape::Of(0);
      if (!call.Output(k, !k ? Shape(x) : k <= vectors ? Shape::Of(channels_) : spare))
        return false;
    }
    return call.preparing() || ((sums_ = call.Reserve<double>(sum_buffer_, 2 * channels_)) &&
                                (rows_ = call.Reserve<float>(row_buffer_, 5 * channels_)));
  }

  const float* Floats(const Call& call, int k) {
    return static_cast<const float*>(call.Widen(call.input(k), kTfLiteFloat32, wide_[k]));
  }

  // For each channel, the sums of u = a - centre_a and of u * (b - centre_b), in `sums_`. Short
  // runs are summed in float32, and those in float64.
  __attribute__((noinline)) void Sum(const float* a, const float* centre_a, const float* b,
                                     const float* centre_b) {
    constexpr size_t kRun = 16;
    memset(sums_, 0, 2 * channels_ * sizeof(double));
    const size_t step = inner_ == 1 ? kRun : 1, channels = channels_;
    for (size_t row = 0; row < outer_; row += step) {
      const size_t start = row * channels * inner_, rows = Least(kRun, outer_ - row);
      if (inner_ == 1) {
        InVectors<float>(channels, [&](auto vector, size_t k) {
          using V = decltype(vector);
          using Wide = Vec<double, kLanes<V>>;
          const V from_a = Load<V>(centre_a + k), from_b = Load<V>(centre_b + k);
          V plain = {}, products = {};
#pragma clang loop vectorize(disable) unroll(disable)
          for (size_t at = start + k, left = rows; left; --left, at += channels) {
            const V u = Load<V>(a + at) - from_a;
            plain += u, products += u * (Load<V>(b + at) - from_b);
          }
          double* to = sums_ + k;
          Store(to, Load<Wide>(to) + Convert<Wide>(plain));
          Store(to + channels, Load<Wide>(to + channels) + Convert<Wide>(products));
        });
        continue;
      }
      for (size_t k = 0, at = start; k < channels; ++k) {
        double plain = 0, products = 0;
#pragma clang loop vectorize(disable) unroll(disable)
        for (const size_t end = at + inner_; at < end; ++at) {
          const float u = a[at] - centre_a[k];
          plain += u, products += u * (b[at] - centre_b[k]);
        }
        sums_[k] += plain, sums_[channels + k] += products;
      }
    }
  }

  // Output 0 becomes (x - centre) * gain + shift, plus dy * slope if there is a dy.
  __attribute__((noinline)) bool Write(const Call& call, const float* x, const float* dy) {
    float* y = static_cast<float*>(call.WideOutput(kTfLiteFloat32, wide_[5]));
    if (!y) return false;
    const float *centres = centre(), *gains = gain(), *shifts = shift(), *slopes = slope();
    const auto write = [=](auto vector, size_t at, auto of_channel) {
      using V = decltype(vector);
      V result = (Load<V>(x + at) - of_channel(centres)) * of_channel(gains) + of_channel(shifts);
      if (dy) result += Load<V>(dy + at) * of_channel(slopes);
      Store(y + at, result);
    };
    for (size_t row = 0; inner_ == 1 && row < outer_; ++row) {
      InVectors<float>(channels_, [=, start = row * channels_](auto vector, size_t k) {
        write(vector, start + k, [=](const float* of) { return Load<decltype(vector)>(of + k); });
      });
    }
    for (size_t run = 0; inner_ > 1 && run < outer_ * channels_; ++run) {
      InVectors<float>(inner_,
                       [=, start = run * inner_, k = run % channels_](auto vector, size_t i) {
                         write(vector, start + i, [=](const float* of) { return of[k]; });
                       });
    }
    return call.Narrow(kTfLiteFloat32, y);
  }

  __attribute__((noinline)) bool Forward(const Call& call, Options options, float factor) {
    const bool reads_old = !options.is_training || factor != 1;
    if (!Begin(call, options.data_format, 1, reads_old ? 5 : 3, 4)) return false;
    if (call.preparing()) return true;
    if (call.output_count() > 5) Clear(call.output(5));
    const float *x = Floats(call, 0), *scale = Floats(call, 1), *offset = Floats(call, 2);
    const float* old[] = {Floats(call, 3), Floats(call, 4)};
    if (!x || !scale || !offset || !old[0] || !old[1]) return false;
    const double count = double(outer_) * inner_;
    // The second round measures from the first one's mean, so that the variance does not cancel.
    memset(centre(), 0, channels_ * sizeof(float));
    for (int round = 0; options.is_training && round < 2; ++round) {
      Sum(x, centre(), x, centre());
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t k = 0; k < channels_; ++k) centre()[k] += sums_[k] / count;
    }
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t k = 0; k < channels_; ++k) {
      float used[2], running[2];
      if (options.is_training) {
        const double drift = sums_[k] / count;
        running[0] = used[0] = centre()[k];
        used[1] = Greatest(sums_[channels_ + k] / count - drift * drift, 0.0);
        running[1] = used[1] * count / Greatest(count - 1, 1.0);
      }
      for (int j = 0; j < 2; ++j) {
        if (!options.is_training) {
          running[j] = used[j] = old[j][k];
        } else if (reads_old) {
          running[j] = (1 - factor) * old[j][k] + factor * running[j];
        }
        Data<float>(call.output(1 + j))[k] = running[j];
        Data<float>(call.output(3 + j))[k] = used[j];
      }
      centre()[k] = used[0], shift()[k] = offset[k];
      gain()[k] = scale[k] / __builtin_sqrtf(used[1] + options.epsilon);
    }
    return Write(call, x, nullptr);
  }

  __attribute__((noinline)) bool Backward(const Call& call, Options options) {
    if (!Shape(call.input(0)).Matches(call.input(1))) {
      return call.Fail("the gradient has shape %s, and x has %s", ShapeText(call.input(0)).text,
                       ShapeText(call.input(1)).text);
    }
    if (!Begin(call, options.data_format, 2, 5, 2)) return false;
    if (call.preparing()) return true;
    const float *dy = Floats(call, 0), *x = Floats(call, 1), *scale = Floats(call, 2);
    const float *mean = Floats(call, 3), *variance = Floats(call, 4);
    if (!dy || !x || !scale || !mean || !variance) return false;
    memset(rows_, 0, 5 * channels_ * sizeof(float));
    Sum(dy, zeros(), x, mean);
    const double count = double(outer_) * inner_;
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t k = 0; k < channels_; ++k) {
      const float inverse = 1 / __builtin_sqrtf(variance[k] + options.epsilon);
      Data<float>(call.output(1))[k] = count ? sums_[channels_ + k] * inverse : 0;
      Data<float>(call.output(2))[k] = sums_[k];
      centre()[k] = mean[k], slope()[k] = scale[k] * inverse;
      if (!options.is_training) continue;
      gain()[k] = -slope()[k] * inverse * inverse * (sums_[channels_ + k] / count);
      shift()[k] = -slope()[k] * (sums_[k] / count);
    }
    return Write(call, x, dy);
  }

 private:
  float* centre() const { return rows_; }
  float* gain() const { return rows_ + channels_; }
  float* shift() const { return rows_ + 2 * channels_; }
  float* slope() const { return rows_ + 3 * channels_; }
  float* zeros() const { return rows_ + 4 * channels_; }

  size_t outer_, channels_, inner_;
  double* sums_;
  float* rows_;
  Scratch wide_[6], sum_buffer_, row_buffer_;
};

template <class Record>
struct Normalization : Record, Normalizer {
  bool Run(const Call& call) {
    return Forward(call, {this->data_format, this->epsilon, this->is_training},
                   this->exponential_avg_factor);
  }
};

template <class Record>
struct Gradient : Record, Normalizer {
  bool Run(const Call& call) {
    return Backward(call, {this->data_format, this->epsilon, this->is_training});
  }
};

using FusedBatchNorm = Normalization<record::FusedBatchNorm>;
using FusedBatchNormV2 = Normalization<record::FusedBatchNormV2>;
using FusedBatchNormV3 = Normalization<record::FusedBatchNormV3>;
using FusedBatchNormGrad = Gradient<record::FusedBatchNormGrad>;
using FusedBatchNormGradV2 = Gradient<record::FusedBatchNormGradV2>;
using FusedBatchNormGradV3 = Gradient<record::FusedBatchNormGradV3>;

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
