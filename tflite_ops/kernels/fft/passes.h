// One pass of butterflies over the points of a transform, by decimation in time and in place.
#ifndef TFLITE_OPS_KERNELS_FFT_PASSES_H_
#define TFLITE_OPS_KERNELS_FFT_PASSES_H_

#include "kernels/fft/points.h"

namespace tflite_ops::TFLITE_OPS_ISA::fft {

// A prime past this is left to Bluestein's algorithm.
constexpr size_t kMostPrime = 127;

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
constexpr bool kHasFma = true;
#else
constexpr bool kHasFma = false;
#endif

constexpr size_t kMostRadix = sizeof(kButterflyOperations) / sizeof(int) - 1;

// Libraries for phones must be small, and the rarer long butterflies take 5 KB each. The ISAs
// with no FMA serve old CPUs, and do without all the longer butterflies.
constexpr bool HasButterfly(size_t radix) {
#if defined(__aarch64__)
  if (radix > 8 && radix % 4) return false;
#endif
  if (!kHasFma && radix > 7) return false;
  return radix == 1 || (radix <= kMostRadix && kButterflyOperations[radix]);
}

// Transforms that are neighbours in memory: element j of the first is at `data[j * pitch]`.
template <class T>
struct Columns {
  Complex<T>* data;
  ptrdiff_t pitch;
};

// It joins each `radix` neighbouring transforms of length `span` into one.
template <class T>
struct Pass {
  using Run = void (*)(const Pass&, char* work, Columns<T> source, Columns<T> target);

  Run run;
  size_t radix, span, length;
  bool is_inverse;
  // In bytes of the work area: where point k is, and where input j goes.
  const uint32_t *places, *entries;
  // `radix - 1` for each point of a span. A prime's own roots follow.
  const Complex<T>* twiddles;
};

template <class T>
TFLITE_OPS_INLINE Point<T>& PointAt(char* work, size_t offset) {
  return *reinterpret_cast<Point<T>*>(work + offset);
}

// The first pass has no twiddles. An inverse transform is the forward one of x[-j].
template <class T, int kRadix, bool kReadsColumns, bool kWritesColumns = false>
TFLITE_OPS_ALIGNED_STACK void FirstPass(const Pass<T>& pass, char* work, Columns<T> source,
                                        Columns<T> target) {
  using V = Vec<T>;
  const size_t length = kWritesColumns ? kRadix : pass.length, count = length / kRadix;
  const uint32_t *places = pass.places, *entries = pass.entries;
  const bool is_inverse = pass.is_inverse;
  const ptrdiff_t leg = (is_inverse ? -source.pitch : source.pitch) * static_cast<ptrdiff_t>(count);
#pragma nounroll
  for (size_t j = 0; j < count; ++j) {
    const size_t row = is_inverse ? length - j : j, first_row = j ? row : 0;
    Point<T>* points = &PointAt<T>(work, kReadsColumns ? entries[first_row] : places[j * kRadix]);
    const auto in = [&](int q) TFLITE_OPS_INLINE_LAMBDA {
      if constexpr (!kReadsColumns) return points[q];
      const ptrdiff_t start = static_cast<ptrdiff_t>(q ? row : first_row) * source.pitch;
      return LoadComplex<V, kRun<T>>(source.data + (start + q * leg));
    };
    Butterfly<V>(Radix<kRadix>{}, in, [&](int q, Point<T> z) TFLITE_OPS_INLINE_LAMBDA {
      if constexpr (kWritesColumns) {
        StoreComplex<V, kRun<T>>(target.data + q * target.pitch, z);
      } else {
        points[q] = z;
      }
    });
  }
}

// Only the last pass can write columns.
template <class T, int kRadix, bool kWritesColumns>
TFLITE_OPS_ALIGNED_STACK void LaterPass(const Pass<T>& pass, char* work, Columns<T>,
                                        Columns<T> target) {
  using V = Vec<T>;
  const size_t span = pass.span, length = pass.length;
  const uint32_t* places = pass.places;
  const size_t leg = kRadix > 1 ? places[span] : 0, target_leg = span * target.pitch;
  for (size_t first = 0; first < length; first += span * kRadix) {
    const Complex<T>* twiddles = pass.twiddles;
#pragma nounroll
    for (size_t k = 0; k < span; ++k, twiddles += kRadix - 1) {
      char* points = work + places[first + k];
      const auto in = [&](int q) TFLITE_OPS_INLINE_LAMBDA {
        const Point<T> z = PointAt<T>(points, q * leg);
        return q ? Times(z, Broadcast<V>(twiddles[q - 1])) : z;
      };
      Butterfly<V>(Radix<kRadix>{}, in, [&](int q, Point<T> z) TFLITE_OPS_INLINE_LAMBDA {
        if constexpr (kWritesColumns) {
          StoreComplex<V, kRun<T>>(target.data + k * target.pitch + q * target_leg, z);
        } else {
          PointAt<T>(points, q * leg) = z;
        }
      });
    }
    if constexpr (kWritesColumns) break;
  }
}

// The pairs of outputs that `PrimePass` sums at once, to hide the latency of the sums.
constexpr size_t kPrimeBlock = 3;

// For a prime with no butterfly of its own: the sums of `_odd_prime` in butterflies.py, as loops.
template <class T>
TFLITE_OPS_ALIGNED_STACK void PrimePass(const Pass<T>& pass, char* work, Columns<T>, Columns<T>) {
  using V = Vec<T>;
  const size_t radix = pass.radix, half = radix / 2, span = pass.span, leg = pass.places[span];
  Point<T> sums[kMostPrime / 2], differences[kMostPrime / 2];
  for (size_t first = 0; first < pass.length; first += span * radix) {
    for (size_t k = 0; k < span; ++k) {
      char* points = work + pass.places[first + k];
      const Complex<T>* twiddles = pass.twiddles + k * (radix - 1);
      const auto in = [&](size_t q) TFLITE_OPS_INLINE_LAMBDA {
        return Times(PointAt<T>(points, q * leg), Broadcast<V>(twiddles[q - 1]));
      };
      const Point<T> zeroth = PointAt<T>(points, 0);
      Point<T> total = zeroth;
#pragma nounroll
      for (size_t j = 0; j < half; ++j) {
        const Point<T> a = in(j + 1), b = in(radix - 1 - j);
        sums[j] = a + b, differences[j] = a - b;
        total = total + sums[j];
      }
      PointAt<T>(points, 0) = total;
      const Complex<T>* root = pass.twiddles + span * (radix - 1);
      for (size_t q = 1; q <= half; q += kPrimeBlock) {
        Point<T> even[kPrimeBlock] = {}, odd[kPrimeBlock] = {};
#pragma nounroll
        for (size_t j = 0; j < half; ++j) {
          const Point<T> s = sums[j], d = differences[j];
#pragma unroll
          for (size_t i = 0; i < kPrimeBlock; ++i) {
            const Point<T> w = Broadcast<V>(*root++);
            even[i] = {Fma(s.real, w.real, even[i].real), Fma(s.imag, w.real, even[i].imag)};
            odd[i] = {Fma(-d.imag, w.imag, odd[i].real), Fma(d.real, w.imag, odd[i].imag)};
          }
        }
#pragma unroll
        for (size_t i = 0; i < kPrimeBlock; ++i) {
          if (q + i > half) break;
          PointAt<T>(points, (q + i) * leg) = zeroth + even[i] + odd[i];
          PointAt<T>(points, (radix - q - i) * leg) = zeroth + even[i] - odd[i];
        }
      }
    }
  }
}

template <class T, int kRadix>
typename Pass<T>::Run PassOf(bool is_first, bool reads_columns, bool writes_columns) {
  if constexpr (!HasButterfly(kRadix)) {
    return PrimePass<T>;
  } else if (is_first) {
    if (writes_columns) return FirstPass<T, kRadix, true, true>;
    return reads_columns ? FirstPass<T, kRadix, true> : FirstPass<T, kRadix, false>;
  } else {
    return writes_columns ? LaterPass<T, kRadix, true> : LaterPass<T, kRadix, false>;
  }
}

template <class T, int... kRadix>
typename Pass<T>::Run FindPass(size_t radix, bool is_first, bool reads_columns, bool writes_columns,
                               Sequence<int, kRadix...>) {
  typename Pass<T>::Run run = PrimePass<T>;
  ((run = radix == kRadix ? PassOf<T, kRadix>(is_first, reads_columns, writes_columns) : run), ...);
  return run;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_PASSES_H_
