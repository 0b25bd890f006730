// Gamma, Poisson, binomial and bounded normal numbers. They are made in float64, in TensorFlow's
// order: all those of the first set of parameters, then those of the second.
#include "kernels/array/variable_user.h"
#include "kernels/random/parameters.h"
#include "kernels/random/seeds.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct Lanes {
  explicit Lanes(const Stream& stream)
      : low(Splat<Longs>(stream.low)),
        high(Splat<Longs>(stream.high)),
        key(Splat<Longs>(stream.key)) {}

  Longs low, high, key, index;
  // The parameters, and then a fact about the types.
  Doubles given[3];
  Doubles result;
};

TFLITE_OPS_ALIGNED_STACK void Gamma(Lanes& x) {
  x.result = traced::Gamma(x.index, x.given[0], x.low, x.high, x.key);
}

TFLITE_OPS_ALIGNED_STACK void Poisson(Lanes& x) {
  x.result = traced::Poisson(x.index, x.given[0], x.given[1], x.low, x.high, x.key);
}

TFLITE_OPS_ALIGNED_STACK void Binomial(Lanes& x) {
  x.result = traced::Binomial(x.index, x.given[0], x.given[1], x.given[2], x.low, x.high, x.key);
}

double Largest(TfLiteType type) {
  if (type == kTfLiteFloat16) return 65504;
  if (type == kTfLiteFloat32) return __FLT_MAX__;
  return type == kTfLiteInt32 ? INT32_MAX : type == kTfLiteInt64 ? 0x1p63 - 1024 : __DBL_MAX__;
}

double Epsilon(TfLiteType type) {
  return type == kTfLiteFloat16 ? 0x1p-10 : type == kTfLiteFloat32 ? 0x1p-23 : 0x1p-52;
}

class Sampler {
 protected:
  // Leaves `numbers_` null if there is nothing to compute.
  TFLITE_OPS_SHARED bool Start(const Call& call, int shape_input, int first, bool has_all_axes) {
    numbers_ = nullptr;
    if (call.Defers(shape_input)) return true;
    if (!parameters_.ShapeOutput(call, shape_input, first, has_all_axes)) return false;
    if (call.IsDone()) return true;
    if (!parameters_.Read(call)) return false;
    count_ = ElementCount(call.output(0));
    each_ = count_ / parameters_.set_count();
    return (numbers_ = static_cast<double*>(call.WideOutput(kTfLiteFloat64, wide_)));
  }

  TFLITE_OPS_SHARED bool Draw(const Call& call, const Stream& stream, void (*draw)(Lanes&),
                              double fact = 0) const {
    constexpr double kInstructionsPerVector = 2000;
    call.ParallelFor((count_ - 1) / kWidth + 1, kInstructionsPerVector,
                     [&](size_t first, size_t end) {
                       DrawRange(stream, draw, fact, first * kWidth, Least(end * kWidth, count_));
                     });
    const TfLiteType type = call.output(0).type;
    const double largest = Largest(type);
    for (size_t k = 0; IsAmong(type, kIntegers) && k < count_; ++k) {
      if (numbers_[k] <= largest) continue;
      return call.Fail("a parameter is NaN, or too large for %s", TypeName(type));
    }
    return call.Narrow(kTfLiteFloat64, numbers_);
  }

  Parameters parameters_;
  double* numbers_;
  // In all, and for each set of parameters.
  size_t count_, each_;

 private:
  TFLITE_OPS_ALIGNED_STACK TFLITE_OPS_SHARED void DrawRange(const Stream& stream,
                                                            void (*draw)(Lanes&), double fact,
                                                            size_t first, size_t end) const {
    Lanes lanes(stream);
    for (Doubles& each : lanes.given) each = Splat<Doubles>(fact);
    size_t set = first / each_, sample = first % each_, places[kWidth];
    for (size_t index = first; index < end; index += kWidth) {
      const size_t used = Least(kWidth, end - index);
      for (size_t lane = 0; lane < kWidth; ++lane) {
        for (int k = 0; k < parameters_.count(); ++k) {
          Store(reinterpret_cast<double*>(&lanes.given[k]) + lane, parameters_.Value(k, set));
        }
        places[lane] = sample * parameters_.set_count() + set;
        // Spare lanes repeat the last set.
        if (index + lane + 1 < end && ++sample == each_) sample = 0, ++set;
      }
      lanes.index = Counting(index, 1);
      draw(lanes);
      for (size_t lane = 0; lane < used; ++lane) numbers_[places[lane]] = lanes.result[lane];
    }
  }

  Scratch wide_;
};

struct StatelessRandomGammaV3 : record::StatelessRandomGammaV3, Sampler {
  bool Run(const Call& call) {
    Stream stream;
    return Start(call, 0, 4, true) &&
           (!numbers_ || (ReadKey(call, &stream) && Draw(call, stream, Gamma)));
  }
};

struct RandomGamma : record::RandomGamma, Sampler {
  bool Run(const Call& call) {
    if (!Start(call, 0, 1, false)) return false;
    return !numbers_ || Draw(call, state.Take(call, seed, seed2, count_ * kBlocksPerNumber), Gamma);
  }

  NodeStream state;
};

struct StatelessRandomPoisson : record::StatelessRandomPoisson, Sampler {
  bool Run(const Call& call) {
    if (!Start(call, 0, 2, true)) return false;
    Stream stream;
    return !numbers_ || (ReadSeed(call, 1, &stream) &&
                         Draw(call, stream, Poisson, Largest(call.output(0).type)));
  }
};

struct RandomPoissonV2 : record::RandomPoissonV2, Sampler {
  bool Run(const Call& call) {
    if (!Start(call, 0, 1, false)) return false;
    return !numbers_ || Draw(call, state.Take(call, seed, seed2, count_ * kBlocksPerNumber),
                             Poisson, Largest(call.output(0).type));
  }

  NodeStream state;
};

struct StatelessRandomBinomial : record::StatelessRandomBinomial, Sampler {
  bool Run(const Call& call) {
    if (!Start(call, 0, 2, true)) return false;
    Stream stream;
    return !numbers_ || (ReadSeed(call, 1, &stream) &&
                         Draw(call, stream, Binomial, Epsilon(call.input(2).type)));
  }
};

// Input 0 is the state of a tf.random.Generator.
struct StatefulRandomBinomial : record::StatefulRandomBinomial, Sampler, VariableUser {
  bool Run(const Call& call) {
    if (!Start(call, 2, 3, true)) return false;
    if (call.preparing()) return true;
    const TfLiteTensor* state = Open(call, kTfLiteInt64);
    if (!state || !CheckAlgorithm(call, 1)) return false;
    if (Rank(*state) != 1 || Dim(*state, 0) < 3) {
      return call.Fail("the state has shape %s, and must have [3]", ShapeText(*state).text);
    }
    // As far as TensorFlow moves the state, even when there are no samples.
    const uint64_t numbers = 50 * (ElementCount(call.output(0)) + 3ull * parameters_.set_count());
    const Stream stream = Load<Stream>(state->data);
    Stream next = stream;
    next.Skip(numbers * kBlocksPerNumber);
    Store(state->data, next);
    return !numbers_ || Draw(call, stream, Binomial, Epsilon(call.input(3).type));
  }
};

// The sets read one stream in turn, as TensorFlow's do on one thread.
struct StatelessParameterizedTruncatedNormal : record::StatelessParameterizedTruncatedNormal,
                                               Sampler {
  bool Run(const Call& call) {
    if (!Start(call, 0, 2, true)) return false;
    if (!numbers_) return true;
    Stream stream;
    if (!ReadSeed(call, 1, &stream)) return false;
    for (size_t set = 0; set < parameters_.set_count(); ++set) {
      if (!DrawSet(call, set, stream)) return false;
    }
    return call.Narrow(kTfLiteFloat64, numbers_);
  }

  bool DrawSet(const Call& call, size_t set, Stream& stream) {
    double given[4];
    for (int k = 0; k < 4; ++k) given[k] = parameters_.Value(k, set);
    const auto [mean, deviation, least, most] = given;
    if (!(deviation > 0 && least < most && (least > -__builtin_inf() || most < __builtin_inf()))) {
      return call.Fail("stddev %g must be positive, and [%g, %g] a range with a finite end",
                       deviation, least, most);
    }
    constexpr int kMostTries = 1000;
    double tries[4 * kWidth];
    for (size_t sample = 0, misses = 0; misses < kMostTries;) {
      const uint64_t blocks = call.output(0).type == kTfLiteFloat32
                                  ? Try<Floats>(stream, given, tries)
                                  : Try<Doubles>(stream, given, tries);
      for (size_t k = 0; k < 4 * kWidth; ++k) {
        if (k % 4 == 0) stream.Skip(blocks), ++misses;
        if (tries[k] != tries[k]) continue;
        numbers_[sample * parameters_.set_count() + set] = tries[k];
        if (++sample == each_) return true;
        misses = 0;
      }
    }
    return call.Fail("found no number in [%g, %g] for the mean %g", least, most, mean);
  }

  // Returns how many blocks each four of the tries took.
  template <class V>
  TFLITE_OPS_ALIGNED_STACK TFLITE_OPS_SHARED static uint64_t Try(const Stream& stream,
                                                                 const double* given,
                                                                 double* tries) {
    const Lanes x(stream);
    const auto [blocks, a, b, c, d] =
        traced::BoundedNormals(Counting(0, 1), Splat<V>(given[0]), Splat<V>(given[1]),
                               Splat<V>(given[2]), Splat<V>(given[3]), x.low, x.high, x.key);
    StoreByLane(tries, a, b, c, d);
    return blocks[0];
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
