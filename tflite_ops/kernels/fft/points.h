// Vectors of complex numbers, and their ways to and from memory, where the parts alternate.
#ifndef TFLITE_OPS_KERNELS_FFT_POINTS_H_
#define TFLITE_OPS_KERNELS_FFT_POINTS_H_

#include "generated/butterflies.h"
#include "kernels/support/kernel.h"

#define TFLITE_OPS_INLINE_LAMBDA __attribute__((always_inline))

namespace tflite_ops::TFLITE_OPS_ISA::fft {

template <class T>
constexpr size_t kWidth = kLanes<Vec<T>>;

// One element of as many transforms as a register has lanes.
template <class T>
using Point = Complex<Vec<T>>;

// The lanes of 16 bytes, within which x86 shuffles cheaply.
template <class T>
constexpr int kRun = 16 / sizeof(T);

constexpr size_t CeilDivide(size_t a, size_t b) { return (a + b - 1) / b; }
constexpr size_t RoundUp(size_t a, size_t step) { return CeilDivide(a, step) * step; }

template <class V>
TFLITE_OPS_INLINE Complex<V> Times(Complex<V> z, Complex<V> w) {
  Product<V>([=](int k) TFLITE_OPS_INLINE_LAMBDA { return k ? w : z; },
             [&](int, Complex<V> result) TFLITE_OPS_INLINE_LAMBDA { z = result; });
  return z;
}

// By value, both parts would be loaded as one vector and then shuffled.
template <class V>
TFLITE_OPS_INLINE Complex<V> Broadcast(const Complex<Element<V>>& z) {
  return {Splat<V>(z.real), Splat<V>(z.imag)};
}

// Neighbouring numbers, in order unless `kMixing` is kRun.
template <class V, int kMixing = kLanes<V>>
TFLITE_OPS_INLINE Complex<V> LoadComplex(const Complex<Element<V>>* source) {
  if constexpr (kLanes<V> == 1) {
    return Broadcast<V>(*source);
  } else {
    const char* bytes = reinterpret_cast<const char*>(source);
    return {LoadPart<V, 0, kMixing>(bytes), LoadPart<V, 1, kMixing>(bytes)};
  }
}

template <class V, int kMixing = kLanes<V>>
TFLITE_OPS_INLINE void StoreComplex(Complex<Element<V>>* target, Complex<V> z) {
  StoreParts<V, kMixing>(target, z.real, z.imag);
}

// Which of the neighbouring numbers a mixing load puts in a lane.
template <class T>
constexpr size_t MixedColumn(size_t lane) {
  constexpr size_t kHalf = kRun<T> / 2;
  return lane / kHalf % 2 * kWidth<T> / 2 + lane / kRun<T> * kHalf + lane % kHalf;
}

template <class V>
TFLITE_OPS_INLINE Complex<V> Reversed(Complex<V> z) {
  constexpr Indices<kLanes<V>> kAll;
  return {Stride<kLanes<V> - 1, -1>(z.real, z.real, kAll),
          Stride<kLanes<V> - 1, -1>(z.imag, z.imag, kAll)};
}

// Alternates the lower (0) or upper (1) halves of each run of `a` and `b`.
template <int kHalf, class V, int... kIndex>
TFLITE_OPS_INLINE V ZipWithinRuns(V a, V b, Sequence<int, kIndex...>) {
  constexpr int kN = kRun<Element<V>>;
  return __builtin_shufflevector(
      a, b, (kIndex % 2 * kLanes<V> + kIndex / kN * kN + (kHalf * kN + kIndex % kN) / 2)...);
}

// The even (0) or odd (1) runs of `a` and then `b`.
template <int kParity, class V, int... kIndex>
TFLITE_OPS_INLINE V UnzipRuns(V a, V b, Sequence<int, kIndex...>) {
  constexpr int kN = kRun<Element<V>>;
  return __builtin_shufflevector(a, b, ((kIndex / kN * 2 + kParity) * kN + kIndex % kN)...);
}

template <class V>
TFLITE_OPS_INLINE void Transpose(V (&rows)[kLanes<V>]) {
  constexpr int kAll = kLanes<V>, kN = kRun<Element<V>>;
  constexpr Indices<kAll> kIndices;
  V next[kAll];
#pragma unroll
  for (int done = 1; done < kAll; done *= 2) {
#pragma unroll
    for (int pair = 0; pair < kAll / 2; ++pair) {
      if (done < kN) {
        const int first = pair / (kN / 2) * kN, k = pair % (kN / 2);
        const V a = rows[first + k], b = rows[first + k + kN / 2];
        next[first + 2 * k] = ZipWithinRuns<0>(a, b, kIndices);
        next[first + 2 * k + 1] = ZipWithinRuns<1>(a, b, kIndices);
      } else {
        const int first = pair / kN * 2 * kN + pair % kN;
        next[pair] = UnzipRuns<0>(rows[first], rows[first + kN], kIndices);
        next[pair + kAll / 2] = UnzipRuns<1>(rows[first], rows[first + kN], kIndices);
      }
    }
#pragma unroll
    for (int k = 0; k < kAll; ++k) rows[k] = next[k];
  }
}

// Makes `count` dense rows of `length` from that many vectors, with a row in each lane.
template <class T>
TFLITE_OPS_ALIGNED_STACK TFLITE_OPS_SHARED void LanesToRows(const Vec<T>* lanes, size_t length,
                                                            size_t count, T* rows) {
  if (length < kWidth<T>) {
#pragma clang loop unroll(disable) vectorize(disable)
    for (size_t k = 0; k < count * length; ++k) rows[k] = lanes[k % length][k / length];
    return;
  }
  for (size_t next = 0; next < length; next += kWidth<T>) {
    const size_t first = Least(next, length - kWidth<T>);
    Vec<T> block[kWidth<T>];
#pragma unroll
    for (size_t k = 0; k < kWidth<T>; ++k) block[k] = lanes[first + k];
    Transpose(block);
#pragma unroll
    for (size_t k = 0; k < kWidth<T>; ++k) {
      if (k < count) Store(rows + k * length + first, block[k]);
    }
  }
}

// Calls `step(V{}, k)` for each whole vector of [0, count), and with one lane for each value left.
template <class T, class Step>
TFLITE_OPS_INLINE void ForVectors(size_t count, Step step) {
  size_t k = 0;
#pragma nounroll
  for (; k + kWidth<T> <= count; k += kWidth<T>) step(Vec<T>{}, k);
#pragma clang loop unroll(disable) vectorize(disable)
  for (; k < count; ++k) step(Vec<T, 1>{}, k);
}

// Likewise for a step that may be repeated, so that the last vector can overlap the one before.
template <class T, class Step>
TFLITE_OPS_INLINE void ForOverlappingVectors(size_t count, Step step) {
  if (count >= kWidth<T>) {
#pragma nounroll
    for (size_t k = 0; k < count; k += kWidth<T>) step(Vec<T>{}, Least(k, count - kWidth<T>));
  } else {
#pragma clang loop unroll(disable) vectorize(disable)
    for (size_t k = 0; k < count; ++k) step(Vec<T, 1>{}, k);
  }
}

// An array that starts on a cache line. Resizing loses its values.
template <class T>
class Aligned {
 public:
  [[nodiscard]] bool Resize(size_t count) {
    size_t bytes;
    if (__builtin_mul_overflow(count, sizeof(T), &bytes) || bytes > SIZE_MAX / 2) return false;
    if (!memory_.Resize(bytes + kLine)) return false;
    data_ = reinterpret_cast<T*>(__builtin_align_up(memory_.data(), kLine));
    return true;
  }

  T* data() const { return data_; }
  T& operator[](size_t index) const { return data_[index]; }

  static constexpr size_t kLine = 64;

 private:
  Scratch memory_;
  T* data_ = nullptr;
};

// The distance for rows of `count` numbers in scratch memory. Each starts on a cache line, and an
// odd number of lines apart they spread over all the cache's sets.
template <class T>
constexpr size_t PitchFor(size_t count) {
  constexpr size_t kPerLine = Aligned<T>::kLine / sizeof(Complex<T>);
  return (CeilDivide(count, kPerLine) | 1) * kPerLine;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_POINTS_H_
