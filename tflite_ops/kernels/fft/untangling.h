// The loops around `untangle` in butterflies.py, for a real transform of twice `half` numbers.
#ifndef TFLITE_OPS_KERNELS_FFT_UNTANGLING_H_
#define TFLITE_OPS_KERNELS_FFT_UNTANGLING_H_

#include "kernels/fft/passes.h"
#include "kernels/fft/roots.h"

namespace tflite_ops::TFLITE_OPS_ISA::fft {

template <class T>
class Untangler {
 public:
  // False when out of memory.
  bool Plan(size_t half, bool is_inverse) {
    if (half == half_) return true;
    half_ = 0;
    // A short row fills one vector by passing the middle.
    pairs_ = Greatest(half >= kWidth<T> ? kWidth<T> : 0, (half + 1) / 2);
    if (!real_turns_.Resize(pairs_) || !imag_turns_.Resize(pairs_)) return false;
    for (size_t k = 0; k < pairs_; ++k) {
      const Complex<T> root = Root<T>(k, 2 * half);
      real_turns_[k] = root.imag, imag_turns_[k] = is_inverse ? root.real : -root.real;
    }
    half_ = half;
    return true;
  }

  // Calls `write(k, bins)` to cover the bins from 0 to `half`, all of which it reads.
  template <class Write>
  __attribute__((always_inline)) void InRow(const Complex<T>* z, Write write) const {
    const size_t half = half_;
    const T *real = real_turns_.data(), *imag = imag_turns_.data();
    if (half % 2 == 0) write(half / 2, Middle(Broadcast<Vec<T, 1>>(z[half / 2])));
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

  // Calls `write(k, point)` for each bin from 1 to `half` - 1, which are at `offsets` in `work`.
  template <class Write>
  __attribute__((always_inline)) void InLanes(char* work, const uint32_t* offsets,
                                              Write write) const {
    using V = Vec<T>;
    const size_t half = half_;
    const T *real = real_turns_.data(), *imag = imag_turns_.data();
    if (half % 2 == 0) write(half / 2, Middle(PointAt<T>(work, offsets[half / 2])));
#pragma nounroll
    for (size_t front = 1, back = half - 1; front < back; ++front, --back) {
      const Point<T> values[] = {PointAt<T>(work, offsets[front]),
                                 PointAt<T>(work, offsets[back]),
                                 {Splat<V>(real[front]), Splat<V>(imag[front])}};
      Untangle<V>([&](int k) TFLITE_OPS_INLINE_LAMBDA { return values[k]; },
                  [&](int k, Point<T> z) TFLITE_OPS_INLINE_LAMBDA { write(k ? back : front, z); });
    }
  }

  // Likewise, in place.
  __attribute__((noinline)) void InLanes(char* work, const uint32_t* offsets) const {
    InLanes(work, offsets, [=](size_t k, Point<T> z) TFLITE_OPS_INLINE_LAMBDA {
      PointAt<T>(work, offsets[k]) = z;
    });
  }

 private:
  // The bin that is its own partner.
  template <class V>
  TFLITE_OPS_INLINE Complex<V> Middle(Complex<V> z) {
    return {2 * z.real, -2 * z.imag};
  }

  size_t half_ = 0, pairs_;
  Aligned<T> real_turns_, imag_turns_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_UNTANGLING_H_
