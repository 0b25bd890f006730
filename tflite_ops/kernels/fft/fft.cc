// The Fourier ops: their shapes and checks. They share one file, and so one copy of the passes.
#include "kernels/fft/short_time.h"
#include "kernels/fft/tensor_transform.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr uint32_t kSingles = TypeSet(kTfLiteFloat32, kTfLiteComplex64);
constexpr uint32_t kDoubles = TypeSet(kTfLiteFloat64, kTfLiteComplex128);

// The real types of the same precisions.
constexpr uint32_t Parts(uint32_t types) {
  return (types & kSingles ? TypeSet(kTfLiteFloat32) : 0) |
         (types & kDoubles ? TypeSet(kTfLiteFloat64) : 0);
}

// The values of input k, or null if Prepare does not have them.
bool ReadAligned(const Call& call, int k, Scratch& scratch, const void** values) {
  const TfLiteTensor& x = call.input(k);
  *values = nullptr;
  return (call.preparing() && !IsConstant(x)) || (*values = call.Widen(x, x.type, scratch));
}

// A node's plan, of which it only ever has the one for its precision.
template <template <class> class Plan>
class Planned {
 public:
  ~Planned() {
    if (plan_) delete_(plan_);
  }

  // Gives `run(plan, T{}, input, workers)`, which fails only when out of memory.
  template <uint32_t kTypes, class Run>
  bool With(const Call& call, Run run) {
    const TfLiteTensor& x = call.input(0);
    const void* input;
    if (!ReadAligned(call, 0, aligned_, &input)) return false;
    workers_.Allow(call.context()->recommended_num_threads);
    const TfLiteType part = IsAmong(x.type, kSingles) ? kTfLiteFloat32 : kTfLiteFloat64;
    if (plan_ && part != part_) return call.Fail("the type of its input has changed");
    return ForType<Parts(kTypes)>(part_ = part, [&](auto zero) {
      using Typed = Plan<decltype(zero)>;
      if (!plan_) plan_ = New<Typed>();
      delete_ = [](void* plan) { Delete(static_cast<Typed*>(plan)); };
      return (plan_ && run(*static_cast<Typed*>(plan_), zero, input, workers_)) ||
             call.error().OutOfMemory();
    });
  }

 private:
  void* plan_ = nullptr;
  void (*delete_)(void*) = nullptr;
  TfLiteType part_ = kTfLiteNoType;
  Scratch aligned_;
  fft::Workers workers_;
};

bool CheckOutputType(const Call& call, bool is_complex) {
  const uint32_t precision = IsAmong(call.input(0).type, kSingles) ? kSingles : kDoubles;
  return call.ExpectType(call.output(0), "the output",
                         precision & (is_complex ? kComplexTypes : kFloats));
}

bool CheckLength(const Call& call, int64_t length) {
  return length <= static_cast<int64_t>(fft::kMostLength) ||
         call.Fail("a transform has length %lld, and the most is %zu",
                   static_cast<long long>(length), fft::kMostLength);
}

// Whether there is nothing to transform. The output of an empty input is zeros.
bool IsEmpty(const Call& call) {
  if (ElementCount(call.input(0)) && ElementCount(call.output(0))) return false;
  if (!call.preparing()) Clear(call.output(0));
  return true;
}

enum Kind { kForward, kInverse, kFromReal, kToReal };
// The rank of the ops whose third input lists their axes.
constexpr int kListed = 0;

bool ReadListedRank(const Call& call, int* rank) {
  const int most = Rank(call.input(0));
  Integers axes;
  if (!call.ReadIntegers(2, "axes", &axes)) return false;
  if (!axes.size || axes.size > static_cast<size_t>(most)) {
    return call.Fail("axes has %zu values, and must have from 1 to %d", axes.size, most);
  }
  *rank = axes.size;
  for (int k = 0, axis; k < *rank; ++k) {
    if (!call.ToAxis(axes[k], most, &axis)) return false;
    if (axis != most - *rank + k) return call.Fail("axes must be the last axes, in order");
  }
  return true;
}

__attribute__((noinline, minsize)) bool ShapeOutput(const Call& call, Kind kind, int rank,
                                                    fft::Axes* axes) {
  const TfLiteTensor& x = call.input(0);
  const bool has_lengths = call.input_count() > 1;
  Integers lengths;
  if ((rank == kListed && !ReadListedRank(call, &rank)) ||
      (has_lengths && !call.ReadIntegers(1, "fft_length", rank, &lengths))) {
    return false;
  }
  const int first = Rank(x) - rank;
  Shape shape(x);
  axes->batch = Span(x, 0, first), axes->rank = rank;
  for (int k = 0; k < rank; ++k) {
    const int64_t length = has_lengths ? lengths[k] : Dim(x, first + k);
    if (!call.CheckSize("fft_length", length) || !CheckLength(call, length)) return false;
    axes->given[k] = Dim(x, first + k), axes->lengths[k] = length;
    shape.dims[first + k] = kind == kFromReal && k == rank - 1 && length ? length / 2 + 1 : length;
  }
  return call.Output(0, shape);
}

// The ops of one kind share this code, whatever their ranks.
template <Kind kKind, uint32_t kTypes>
class Transformer {
 public:
  __attribute__((noinline)) ~Transformer() = default;

  __attribute__((noinline)) bool Run(const Call& call, int rank) {
    if (!CheckOutputType(call, kKind != kToReal)) return false;
    if (call.Defers(1, call.input_count() - 1)) return true;
    fft::Axes axes;
    if (!ShapeOutput(call, kKind, rank, &axes)) return false;
    if (IsEmpty(call)) return true;
    return planned_.template With<kTypes>(
        call, [&](auto& plan, auto, const void* x, fft::Workers& workers) {
          if (!plan.Plan(axes, kKind == kInverse || kKind == kToReal)) return false;
          if (call.preparing()) return true;
          void* y = call.output(0).data;
          if constexpr (kKind == kFromReal) {
            return plan.FromReal(axes, x, y, workers);
          } else if constexpr (kKind == kToReal) {
            return plan.ToReal(axes, x, y, workers);
          } else {
            return plan.OnComplex(axes, x, y, workers);
          }
        });
  }

 private:
  template <class T>
  using Plan = fft::TensorTransform<T, kKind == kFromReal || kKind == kToReal>;

  Planned<Plan> planned_;
};

template <class Record, Kind kKind, int kRank>
struct Transform : Record {
  bool Run(const Call& call) { return transformer.Run(call, kRank); }

  Transformer<kKind, Record::kTcomplex> transformer;
};

using FFT = Transform<record::FFT, kForward, 1>;
using FFT2D = Transform<record::FFT2D, kForward, 2>;
using FFT3D = Transform<record::FFT3D, kForward, 3>;
using FFTND = Transform<record::FFTND, kForward, kListed>;
using IFFT = Transform<record::IFFT, kInverse, 1>;
using IFFT2D = Transform<record::IFFT2D, kInverse, 2>;
using IFFT3D = Transform<record::IFFT3D, kInverse, 3>;
using IFFTND = Transform<record::IFFTND, kInverse, kListed>;
using RFFT = Transform<record::RFFT, kFromReal, 1>;
using RFFT2D = Transform<record::RFFT2D, kFromReal, 2>;
using RFFT3D = Transform<record::RFFT3D, kFromReal, 3>;
using RFFTND = Transform<record::RFFTND, kFromReal, kListed>;
using IRFFT = Transform<record::IRFFT, kToReal, 1>;
using IRFFT2D = Transform<record::IRFFT2D, kToReal, 2>;
using IRFFT3D = Transform<record::IRFFT3D, kToReal, 3>;
using IRFFTND = Transform<record::IRFFTND, kToReal, kListed>;

// Fills in all but the samples and the frames. The signals are the axes before `axis`.
bool ReadFraming(const Call& call, int axis, size_t step, size_t fft_length, fft::Framing* f) {
  *f = {Span(call.input(0), 0, axis), 0, 0, ElementCount(call.input(1)), step, fft_length};
  return call.CheckSize("the window's length", f->frame_length, 1) && CheckLength(call, fft_length);
}

struct Stft : record::Stft {
  template <class T>
  struct Plan {
    fft::RealTransform<T> transform;
    fft::FilterBank<T> bank;
  };

  bool Run(const Call& call) {
    using fft::Spectrum;
    const TfLiteTensor& x = call.input(0);
    const Spectrum kind = spectrum == "complex" ? Spectrum::kComplex
                          : spectrum == "power" ? Spectrum::kPower
                                                : Spectrum::kMagnitude;
    const int axis = Rank(x) - 1, bins = fft_length / 2 + 1;
    fft::Framing f;
    if (!CheckOutputType(call, kind == Spectrum::kComplex) ||
        !ReadFraming(call, axis, frame_step, fft_length, &f)) {
      return false;
    }
    const TfLiteTensor* bank = call.input_count() > 2 ? &call.input(2) : nullptr;
    if (bank && kind == Spectrum::kComplex) return call.Fail("a complex spectrum takes no bank");
    if (bank && Dim(*bank, 0) != bins) {
      return call.Fail("bank has %d rows, and the spectrum has %d bins", Dim(*bank, 0), bins);
    }
    f.samples = Dim(x, axis);
    f.frames = f.samples < f.frame_length ? 0 : 1 + (f.samples - f.frame_length) / f.step;
    Shape shape(x);
    shape.dims[axis] = f.frames;
    shape.Push(bank ? Dim(*bank, 1) : bins);
    if (!call.Output(0, shape)) return false;
    if (IsEmpty(call)) return true;
    const void *window, *weights = nullptr;
    if (!ReadAligned(call, 1, aligned_window, &window) ||
        (bank && !ReadAligned(call, 2, aligned_bank, &weights))) {
      return false;
    }
    return planned.With<kTreal>(call, [&](auto& plan, auto zero, const void* signals,
                                          auto& workers) {
      using T = decltype(zero);
      if (!plan.transform.Plan({f.fft_length, f.rows(), false, 1})) return false;
      if (weights && !(IsConstant(*bank) && plan.bank.bands()) &&
          !plan.bank.Plan(static_cast<const T*>(weights), bins, Dim(*bank, 1))) {
        return false;
      }
      return call.preparing() ||
             fft::ShortTimeForward(plan.transform, f, static_cast<const T*>(signals),
                                   static_cast<const T*>(window), kind, bank ? &plan.bank : nullptr,
                                   Data<T>(call.output(0)), workers);
    });
  }

  Planned<Plan> planned;
  Scratch aligned_window, aligned_bank;
};

struct InverseStft : record::InverseStft {
  bool Run(const Call& call) {
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    const int axis = Rank(x) - 2;
    fft::Framing f;
    if (!CheckOutputType(call, false) || !ReadFraming(call, axis, frame_step, fft_length, &f)) {
      return false;
    }
    const int64_t frames = Dim(x, axis), frame_length = f.frame_length;
    Shape shape;
    shape.Extend(x, 0, axis);
    shape.Push(Greatest<int64_t>(0, (frames - 1) * frame_step + frame_length));
    if (!call.Output(0, shape)) return false;
    if (IsEmpty(call)) return true;
    f.frames = frames, f.samples = shape.dims[axis];
    const void* window;
    if (!ReadAligned(call, 1, aligned_window, &window)) return false;
    return planned.With<kTreal>(call, [&](auto& plan, auto zero, const void* bins, auto& workers) {
      using T = decltype(zero);
      const fft::Rows<const Complex<T>> spectra = {static_cast<const Complex<T>*>(bins),
                                                   Span(x, axis + 1, axis + 2)};
      return plan.Plan({f.fft_length, f.rows(), true, 1.0 / f.fft_length}) &&
             (call.preparing() ||
              fft::ShortTimeInverse(plan, f, spectra, static_cast<const T*>(window), Data<T>(y),
                                    workers));
    });
  }

  Planned<fft::RealTransform> planned;
  Scratch aligned_window;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
