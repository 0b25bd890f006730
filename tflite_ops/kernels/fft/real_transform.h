// Transforms between rows of n real numbers and their n / 2 + 1 bins.
//
// An even length is a complex transform of half the length, whose bins are then untangled. An odd
// one is a complex transform of the whole length. Two rows never share a transform, since a loud or
// NaN row would spoil the other.
#ifndef TFLITE_OPS_KERNELS_FFT_REAL_TRANSFORM_H_
#define TFLITE_OPS_KERNELS_FFT_REAL_TRANSFORM_H_

#include "kernels/fft/row_transform.h"
#include "kernels/fft/untangling.h"

namespace tflite_ops::TFLITE_OPS_ISA::fft {

enum class Spectrum { kComplex, kMagnitude, kPower };

// Stores bins from k on.
template <Spectrum kSpectrum, class V, class T>
TFLITE_OPS_INLINE void StoreBins(T* row, size_t k, Complex<V> z) {
  constexpr T kLarge = sizeof(T) == 4 ? 0x1p50 : 0x1p400;
  if constexpr (kSpectrum == Spectrum::kComplex) {
    StoreComplex(reinterpret_cast<Complex<T>*>(row) + k, z);
  } else if constexpr (kSpectrum == Spectrum::kPower) {
    Store(row + k, Power(z.real, z.imag));
  } else {
    Store(row + k, Magnitude(z.real, z.imag, Splat<V>(kLarge), Splat<V>(1 / kLarge)));
  }
}

template <class T>
class RealTransform {
  using Z = Complex<T>;

 public:
  // False when out of memory. One object has one direction.
  __attribute__((noinline, minsize)) bool Plan(Task task) {
    const size_t n = length_ = task.length;
    if (n % 2 == 0) task.length = n / 2;
    if (!task.is_inverse) task.scale /= 2;
    scale_ = task.scale;
    pitch_ = PitchFor<T>(task.length + 1);
    if (n % 2) return complex_.Plan(task);
    // Magnitudes leave the lanes in half the moves, and bands in fewer still.
    const float lane_saving = task.is_inverse ? 0 : kTransposeCycles;
    return complex_.Plan(task, lane_saving) && untangler_.Plan(n / 2, task.is_inverse);
  }

  // Then bins are untangled before they leave the lanes, which takes no shuffles.
  bool is_in_lanes() const { return length_ % 2 == 0 && complex_.lanes(); }
  size_t group() const { return complex_.group(); }
  float cycles_per_row() const { return 1.3f * complex_.cycles_per_row(); }
  size_t scratch_bytes() const { return group() * pitch_ * sizeof(Z) + complex_.scratch_bytes(); }

  // Room for a group of real rows, which may be the source of `Forward` or the target of `Inverse`.
  Rows<T> Staging(char* scratch) const { return {reinterpret_cast<T*>(scratch), 2 * pitch_}; }

  // On up to `group()` rows. The target's rows are dense.
  __attribute__((noinline)) void Forward(Rows<const T> source, Spectrum spectrum, T* target,
                                         size_t count, char* scratch) const {
    const size_t bins = length_ / 2 + 1;
    if (is_in_lanes()) {
      if (spectrum == Spectrum::kComplex) return ForwardInLanes(source, target, count, scratch);
      return LanesToRows(ForwardToLanes(source, spectrum, count, scratch), bins, count, target);
    }
    const Rows<Z> rows = {reinterpret_cast<Z*>(scratch), pitch_};
    complex_.Run(AsComplex(source, count, scratch), rows, count, Work(scratch));
    switch (spectrum) {
      case Spectrum::kComplex:
        return FinishRows<Spectrum::kComplex>(rows, {target, 2 * bins}, count);
      case Spectrum::kMagnitude:
        return FinishRows<Spectrum::kMagnitude>(rows, {target, bins}, count);
      case Spectrum::kPower:
        return FinishRows<Spectrum::kPower>(rows, {target, bins}, count);
    }
  }

  // If `is_in_lanes()`: a vector of magnitudes or powers for each bin, in the place of `Staging`.
  __attribute__((noinline)) const Vec<T>* ForwardToLanes(Rows<const T> source, Spectrum spectrum,
                                                         size_t count, char* scratch) const {
    const Point<T> ends = RunInLanes(source, count, scratch);
    T* bins = reinterpret_cast<T*>(scratch);
    const auto write = [=, scale = scale_](size_t k, Point<T> z) TFLITE_OPS_INLINE_LAMBDA {
      z = {z.real * scale, z.imag * scale};
      if (spectrum == Spectrum::kPower) return StoreBins<Spectrum::kPower>(bins, k * kWidth<T>, z);
      StoreBins<Spectrum::kMagnitude>(bins, k * kWidth<T>, z);
    };
    write(0, {ends.real, {}});
    write(length_ / 2, {ends.imag, {}});
    untangler_.InLanes(Work(scratch), complex_.lanes()->places(), write);
    return reinterpret_cast<const Vec<T>*>(bins);
  }

  // Like `Forward`. The imaginary parts of the bins that must be real are ignored.
  __attribute__((noinline)) void Inverse(Rows<const Z> source, Rows<T> target, size_t count,
                                         char* scratch) const {
    const size_t n = length_, half = n / 2;
    const Rows<Z> rows = {reinterpret_cast<Z*>(scratch), pitch_};
    const Rows<Z> pairs = {reinterpret_cast<Z*>(target.data), target.pitch / 2};
    if (is_in_lanes()) return InverseInLanes(source, pairs, count, Work(scratch));
    for (size_t row = 0; row < count; ++row) {
      const Z* bins = source[row];
      Z* z = rows[row];
      if (n % 2) {
        ForOverlappingVectors<T>(half, [=](auto lanes, size_t k) TFLITE_OPS_INLINE_LAMBDA {
          using V = decltype(lanes);
          const Complex<V> bin = LoadComplex<V>(bins + 1 + k);
          StoreComplex(z + 1 + k, bin);
          StoreComplex(z + n - k - kLanes<V>, Reversed<V>({bin.real, -bin.imag}));
        });
        *z = {bins->real, 0};
      } else {
        untangler_.InRow(
            bins, [=](size_t k, auto bin) TFLITE_OPS_INLINE_LAMBDA { StoreComplex(z + k, bin); });
        *z = {bins->real + bins[half].real, bins->real - bins[half].real};
      }
    }
    complex_.Run(rows, n % 2 ? rows : pairs, count, Work(scratch));
    for (size_t row = 0; n % 2 && row < count; ++row) {
      ForVectors<T>(n, [z = rows[row], x = target[row]](auto lanes, size_t j) {
        Store(x + j, LoadComplex<decltype(lanes)>(z + j).real);
      });
    }
  }

 private:
  char* Work(char* scratch) const { return scratch + group() * pitch_ * sizeof(Z); }

  // The input of the complex transform. It is in `Staging` unless the source will do as it is.
  __attribute__((noinline)) Rows<const Z> AsComplex(Rows<const T> source, size_t count,
                                                    char* scratch) const {
    const size_t n = length_;
    if (n % 2 == 0 && source.pitch % 2 == 0) {
      return {reinterpret_cast<const Z*>(source.data), source.pitch / 2};
    }
    const Rows<Z> rows = {reinterpret_cast<Z*>(scratch), pitch_};
    for (size_t row = 0; row < count; ++row) {
      const T* x = source[row];
      Z* z = rows[row];
      if (n % 2 == 0) {
        memcpy(z, x, n * sizeof(T));
        continue;
      }
      // From the end, since the two may start in one place.
      ForVectors<T>(n, [=](auto lanes, size_t done) TFLITE_OPS_INLINE_LAMBDA {
        using V = decltype(lanes);
        const size_t j = n - done - kLanes<V>;
        StoreComplex<V>(z + j, {Load<V>(x + j), V{}});
      });
    }
    return rows;
  }

  template <Spectrum kSpectrum>
  __attribute__((noinline)) void FinishRows(Rows<Z> rows, Rows<T> spectra, size_t count) const {
    const size_t n = length_, half = n / 2;
    for (size_t row = 0; row < count; ++row) {
      Z* z = rows[row];
      const auto write = [bins = spectra[row]](size_t k, auto bin)
                             TFLITE_OPS_INLINE_LAMBDA { StoreBins<kSpectrum>(bins, k, bin); };
      z[n % 2 ? n : half] = z[0];
      if (n % 2 == 0) {
        untangler_.InRow(z, write);
        continue;
      }
      // Each bin is there twice, with rounding errors that partly cancel.
      ForOverlappingVectors<T>(half + 1, [=](auto lanes, size_t k) TFLITE_OPS_INLINE_LAMBDA {
        using V = decltype(lanes);
        const Complex<V> a = LoadComplex<V>(z + k),
                         b = Reversed(LoadComplex<V>(z + n + 1 - k - kLanes<V>));
        write(k, Complex<V>{a.real + b.real, a.imag - b.imag});
      });
    }
  }

  // Leaves the tangled bins in the work area. Gives the first and the last bin, which are real.
  __attribute__((noinline)) Point<T> RunInLanes(Rows<const T> source, size_t count,
                                                char* scratch) const {
    const Rows<const Z> rows = AsComplex(source, count, scratch);
    complex_.lanes()->ReadRows(rows.data, Starts<T>(rows.pitch, count), Work(scratch));
    complex_.lanes()->Run({}, Work(scratch), {});
    const Point<T> z = PointAt<T>(Work(scratch), 0);
    return {2 * (z.real + z.imag), 2 * (z.real - z.imag)};
  }

  void ForwardInLanes(Rows<const T> source, T* target, size_t count, char* scratch) const {
    const size_t last = length_ / 2;
    const Rows<Z> rows = {reinterpret_cast<Z*>(target), last + 1};
    const Point<T> ends = RunInLanes(source, count, scratch);
    char* work = Work(scratch);
    PointAt<T>(work, 0) = {ends.real, {}};
    untangler_.InLanes(work, complex_.lanes()->places());
    complex_.lanes()->WriteRows(work, scale_, rows.data, Starts<T>(rows.pitch, count));
    T last_bins[kWidth<T>];
    Store(last_bins, ends.imag * scale_);
#pragma clang loop unroll(disable) vectorize(disable)
    for (size_t row = 0; row < count; ++row) rows[row][last] = {last_bins[row], 0};
  }

  void InverseInLanes(Rows<const Z> source, Rows<Z> target, size_t count, char* work) const {
    const LaneTransform<T>& lanes = *complex_.lanes();
    const Starts<T> starts(source.pitch, count);
    T last_bins[kWidth<T>];
#pragma clang loop unroll(disable) vectorize(disable)
    for (size_t k = 0; k < kWidth<T>; ++k) last_bins[k] = source.data[starts[k] + length_ / 2].real;
    lanes.ReadRows(source.data, starts, work);
    untangler_.InLanes(work, lanes.entries());
    const Vec<T> first = PointAt<T>(work, 0).real, last = Load<Vec<T>>(last_bins);
    PointAt<T>(work, 0) = {first + last, first - last};
    lanes.Run({}, work, {});
    lanes.WriteRows(work, scale_, target.data, Starts<T>(target.pitch, count));
  }

  size_t length_, pitch_;
  T scale_;
  RowTransform<T> complex_;
  Untangler<T> untangler_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_REAL_TRANSFORM_H_
