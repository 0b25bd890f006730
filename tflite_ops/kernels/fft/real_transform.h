// Transforms between rows of n real numbers and their n / 2 + 1 bins.
//
// An even length is a complex transform of half the length, whose bins are then untangled. An odd
// one is a complex transform of the whole length. Two rows never share a transform, since a loud or
// NaN row would spoil the other.
#ifndef TFLITE_OPS_KERNELS_FFT_REAL_TRANSFORM_H_
#define TFLITE_OPS_KERNELS_FFT_REAL_TRANSFORM_H_

#include "kernels/fft/row_transform.h"

namespace tflite_ops::TFLITE_OPS_ISA::fft {

enum class Spectrum { kComplex, kMagnitude, kPower };

template <class T>
class RealTransform {
  using Z = Complex<T>;

 public:
  __attribute__((noinline, minsize)) bool Plan(Task task) {
    const size_t n = task.length, half = n / 2;
    if (n % 2 == 0) task.length = half, task.scale /= task.is_inverse ? 1 : 2;
    if (!complex_.Plan(task)) return false;
    if (n == length_ && task.is_inverse == is_inverse_) return true;
    length_ = 0;
    // A short row fills one vector by passing the middle.
    const size_t least = half >= kWidth<T> ? kWidth<T> : 0;
    pairs_ = n % 2 ? 0 : Greatest(least, (half + 1) / 2);
    if (!real_turns_.Resize(pairs_) || !imag_turns_.Resize(pairs_)) return false;
    for (size_t k = 0; k < pairs_; ++k) {
      const Z root = Root<T>(k, n);
      real_turns_[k] = root.imag, imag_turns_[k] = task.is_inverse ? root.real : -root.real;
    }
    length_ = n, is_inverse_ = task.is_inverse;
    pitch_ = PitchFor<T>(task.length + 1);
    return true;
  }

  size_t group() const { return complex_.group(); }
  float cycles_per_row() const { return 1.3f * complex_.cycles_per_row(); }
  size_t scratch_bytes() const { return group() * pitch_ * sizeof(Z) + complex_.scratch_bytes(); }

  // Room for a group of real rows, which may be the source of `Forward` or the target of `Inverse`.
  Rows<T> Staging(char* scratch) const { return {reinterpret_cast<T*>(scratch), 2 * pitch_}; }

  // On up to `group()` rows. The target's rows are dense.
  template <Spectrum kSpectrum>
  __attribute__((noinline)) void Forward(Rows<const T> source, T* target, size_t count,
                                         char* scratch) const {
    const size_t n = length_, half = n / 2;
    const Rows<Z> rows = {reinterpret_cast<Z*>(scratch), pitch_};
    const Rows<T> spectra = {target, (half + 1) * (kSpectrum == Spectrum::kComplex ? 2 : 1)};
    if (n % 2 || source.pitch % 2) {
      for (size_t row = 0; row < count; ++row) Stage(source[row], rows[row]);
      source = Staging(scratch);
    }
    complex_.Run({reinterpret_cast<const Z*>(source.data), source.pitch / 2}, rows, count,
                 Work(scratch));
    for (size_t row = 0; n % 2 == 0 && row < count; ++row) rows[row][half] = rows[row][0];
    for (size_t row = 0; row < count; ++row) {
      const Z* z = rows[row];
      const auto write = [bins = spectra[row]](size_t k, auto bin)
                             TFLITE_OPS_INLINE_LAMBDA { Write<kSpectrum>(bins, k, bin); };
      if (n % 2) {
        ForOverlappingVectors<T>(half + 1, [=](auto lanes, size_t k) TFLITE_OPS_INLINE_LAMBDA {
          write(k, LoadComplex<decltype(lanes)>(z + k));
        });
        write(0, Broadcast<Vec<T, 1>>({z->real, 0}));
      } else {
        UntangleRow(z, write);
      }
    }
  }

  // Likewise. The imaginary parts of the bins that must be real are ignored.
  __attribute__((noinline)) void Inverse(Rows<const Z> source, Rows<T> target, size_t count,
                                         char* scratch) const {
    const size_t n = length_, half = n / 2;
    const Rows<Z> rows = {reinterpret_cast<Z*>(scratch), pitch_};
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
        UntangleRow(bins,
                    [=](size_t k, auto bin) TFLITE_OPS_INLINE_LAMBDA { StoreComplex(z + k, bin); });
        *z = {bins->real + bins[half].real, bins->real - bins[half].real};
      }
    }
    const Rows<Z> pairs = {reinterpret_cast<Z*>(target.data), target.pitch / 2};
    complex_.Run(rows, n % 2 ? rows : pairs, count, Work(scratch));
    for (size_t row = 0; n % 2 && row < count; ++row) {
      ForVectors<T>(n, [z = rows[row], x = target[row]](auto lanes, size_t j) {
        Store(x + j, LoadComplex<decltype(lanes)>(z + j).real);
      });
    }
  }

 private:
  char* Work(char* scratch) const { return scratch + group() * pitch_ * sizeof(Z); }

  // Makes complex numbers of a row, from its end, since it may be in the same place.
  __attribute__((noinline)) void Stage(const T* x, Z* z) const {
    const size_t n = length_;
    if (n % 2 == 0) return (void)memcpy(z, x, n * sizeof(T));
    ForVectors<T>(n, [=](auto lanes, size_t done) TFLITE_OPS_INLINE_LAMBDA {
      using V = decltype(lanes);
      const size_t j = n - done - kLanes<V>;
      StoreComplex<V>(z + j, {Load<V>(x + j), V{}});
    });
  }

  // Calls `write(k, bins)` to cover the bins from 0 to n / 2.
  template <class Writer>
  __attribute__((always_inline)) void UntangleRow(const Z* z, Writer write) const {
    const size_t half = length_ / 2;
    const T *real = real_turns_.data(), *imag = imag_turns_.data();
    if (half % 2 == 0) {
      write(half / 2, Broadcast<Vec<T, 1>>({2 * z[half / 2].real, -2 * z[half / 2].imag}));
    }
    ForOverlappingVectors<T>(pairs_, [=](auto lanes, size_t front) TFLITE_OPS_INLINE_LAMBDA {
      using V = decltype(lanes);
      const size_t back = half + 1 - front - kLanes<V>;
      const Complex<V> values[] = {LoadComplex<V>(z + front),
                                   Reversed(LoadComplex<V>(z + back)),
                                   {Load<V>(real + front), Load<V>(imag + front)}};
      Untangle<V>([&](int k) TFLITE_OPS_INLINE_LAMBDA { return values[k]; },
                  [&](int k, Complex<V> bins) TFLITE_OPS_INLINE_LAMBDA {
                    write(k ? back : front, k ? Reversed(bins) : bins);
                  });
    });
  }

  template <Spectrum kSpectrum, class V>
  TFLITE_OPS_INLINE void Write(T* row, size_t k, Complex<V> z) {
    constexpr T kLarge = sizeof(T) == 4 ? 0x1p50 : 0x1p400;
    if constexpr (kSpectrum == Spectrum::kComplex) {
      StoreComplex(reinterpret_cast<Z*>(row) + k, z);
    } else if constexpr (kSpectrum == Spectrum::kPower) {
      Store(row + k, Power(z.real, z.imag));
    } else {
      Store(row + k, Magnitude(z.real, z.imag, Splat<V>(kLarge), Splat<V>(1 / kLarge)));
    }
  }

  size_t length_ = 0, pitch_, pairs_;
  bool is_inverse_;
  RowTransform<T> complex_;
  // The parts of `untangle`'s third value, for each pair of bins.
  Aligned<T> real_turns_, imag_turns_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_REAL_TRANSFORM_H_
