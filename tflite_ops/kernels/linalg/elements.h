// What a matrix holds: real numbers, complex numbers, or vectors with one matrix in each lane.
//
// Each factorisation is written once for all three. So it chooses with `?:`, which works lane by
// lane, and branches only on `InAnyLane`. No lane's result may depend on its neighbours.
#ifndef TFLITE_OPS_KERNELS_LINALG_ELEMENTS_H_
#define TFLITE_OPS_KERNELS_LINALG_ELEMENTS_H_

#include "kernels/support/kernel.h"
#include "simd/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA::linalg {

template <class E>
struct Kind {
  using Real = E;
  using Scalar = Element<E>;
  using Bits = MaskOf<E>;
};
template <>
struct Kind<float> {
  using Real = float;
  using Scalar = float;
  using Bits = int32_t;
};
template <>
struct Kind<double> {
  using Real = double;
  using Scalar = double;
  using Bits = int64_t;
};
template <class T>
struct Kind<Complex<T>> : Kind<T> {};

// The type of an element's magnitude.
template <class E>
using Real = typename Kind<E>::Real;
// float or double.
template <class E>
using Scalar = typename Kind<E>::Scalar;
template <class E>
using Mask = decltype(Real<E>{} < Real<E>{});

template <class E>
constexpr bool kIsComplex = sizeof(E) != sizeof(Real<E>);
template <class E>
constexpr size_t kMatrices = sizeof(Real<E>) / sizeof(Scalar<E>);
template <class E>
constexpr bool kIsSingle = sizeof(Scalar<E>) == 4;
template <class E>
constexpr Scalar<E> kEpsilon = kIsSingle<E> ? __FLT_EPSILON__ : __DBL_EPSILON__;
template <class E>
constexpr Scalar<E> kLeastNormal = kIsSingle<E> ? __FLT_MIN__ : __DBL_MIN__;

template <class E>
TFLITE_OPS_INLINE E FromReal(Real<E> x) {
  if constexpr (kIsComplex<E>) {
    return {x, 0};
  } else {
    return x;
  }
}

template <class E, class Number>
TFLITE_OPS_INLINE E Constant(Number x) {
  return FromReal<E>(static_cast<Scalar<E>>(x) - Real<E>{});
}

// Indices are floats, so that comparing them gives the masks of the data.
template <class E>
TFLITE_OPS_INLINE Real<E> Index(size_t i) {
  return Constant<Real<E>>(static_cast<int>(i));
}

template <class E>
TFLITE_OPS_INLINE E NotANumber() {
  const Real<E> nan = Constant<Real<E>>(__builtin_nanf(""));
  if constexpr (kIsComplex<E>) {
    return {nan, nan};
  } else {
    return nan;
  }
}

template <class M>
TFLITE_OPS_INLINE bool InAnyLane(M mask) {
  if constexpr (__is_integral(M)) {
    return mask;
  } else {
    return Any(mask);
  }
}

template <class R>
TFLITE_OPS_INLINE R Sqrt(R x) {
  return __builtin_elementwise_sqrt(x);
}

template <class R>
TFLITE_OPS_INLINE R Abs(R x) {
  return __builtin_elementwise_abs(x);
}

// It passes over a NaN in `x`.
template <class R>
TFLITE_OPS_INLINE R Larger(R so_far, R x) {
  return x > so_far ? x : so_far;
}

// A factor by which scaling is exact. Both it and its inverse are normal numbers.
template <class R>
struct PowerOfTwo {
  using Word = typename Kind<Scalar<R>>::Bits;
  using Bits = typename Kind<R>::Bits;
  static constexpr int kShift = kIsSingle<R> ? 23 : 52;
  static constexpr Word kBias = kIsSingle<R> ? 127 : 1023;

  // The largest that does not exceed x, where there is one.
  static PowerOfTwo Below(R x) {
    const R most = Constant<R>(1 / kLeastNormal<R>);
    x = Larger(Constant<R>(kLeastNormal<R>), x);
    return {BitCast<Bits>(x < most ? x : most) >> kShift};
  }

  R value() const { return BitCast<R>(biased << kShift); }
  R inverse() const { return BitCast<R>((2 * kBias - biased) << kShift); }

  // In the last bits of a number this large, a unit counts 1.
  static constexpr Scalar<R> kWhole = Word{3} << (kShift - 1);
  R exponent() const {
    return BitCast<R>(biased + BitCast<Word>(kWhole)) - (kWhole + Scalar<R>{kBias});
  }
  static PowerOfTwo Of(R exponent) {
    const R most = Constant<R>(kBias - 1);
    exponent = Larger(-most, exponent < most ? exponent : most);
    return {BitCast<Bits>(exponent + (kWhole + Scalar<R>{kBias})) - BitCast<Word>(kWhole)};
  }

  Bits biased;
};

// The functions below take every kind of element. Each has a second form for complex numbers.
template <class R>
TFLITE_OPS_INLINE R RealPart(R x) {
  return x;
}
template <class T>
TFLITE_OPS_INLINE T RealPart(Complex<T> z) {
  return z.real;
}

template <class R>
TFLITE_OPS_INLINE R Conjugate(R x) {
  return x;
}
template <class T>
TFLITE_OPS_INLINE Complex<T> Conjugate(Complex<T> z) {
  return {z.real, -z.imag};
}

template <class R>
TFLITE_OPS_INLINE R Negated(R x) {
  return -x;
}
template <class T>
TFLITE_OPS_INLINE Complex<T> Negated(Complex<T> z) {
  return {-z.real, -z.imag};
}

template <class R>
TFLITE_OPS_INLINE R Scaled(R x, R factor) {
  return x * factor;
}
template <class T>
TFLITE_OPS_INLINE Complex<T> Scaled(Complex<T> z, T factor) {
  return {z.real * factor, z.imag * factor};
}

template <class R>
TFLITE_OPS_INLINE R SquaredAbs(R x) {
  return x * x;
}
template <class T>
TFLITE_OPS_INLINE T SquaredAbs(Complex<T> z) {
  return z.real * z.real + z.imag * z.imag;
}

// Within a factor of 1.5 of the magnitude, and cheaper.
template <class R>
TFLITE_OPS_INLINE R LargestPart(R x) {
  return Abs(x);
}
template <class T>
TFLITE_OPS_INLINE T LargestPart(Complex<T> z) {
  return Larger(Abs(z.real), Abs(z.imag));
}

template <class T>
TFLITE_OPS_SHARED T Abs(Complex<T> z) {
  const auto scale = PowerOfTwo<T>::Below(LargestPart(z));
  return Sqrt(SquaredAbs(Scaled(z, scale.inverse()))) * scale.value();
}

template <class R>
TFLITE_OPS_INLINE R Quotient(R x, R y) {
  return x / y;
}
template <class T>
TFLITE_OPS_SHARED Complex<T> Quotient(Complex<T> x, Complex<T> y) {
  const T scale = PowerOfTwo<T>::Below(LargestPart(y)).inverse();
  y = Scaled(y, scale);
  x = Scaled(x, scale) * Conjugate(y);
  return {x.real / SquaredAbs(y), x.imag / SquaredAbs(y)};
}

// The principal root. Both sides of the cut go to the positive imaginary axis.
template <class T>
TFLITE_OPS_SHARED Complex<T> Sqrt(Complex<T> z) {
  const T larger = Sqrt(Abs(z) / 2 + Abs(z.real) / 2);
  if (larger == 0) return {};
  const T other = z.imag / (2 * larger);
  if (z.real >= 0) return {larger, other};
  return {Abs(other), z.imag < 0 ? -larger : larger};
}

template <class M, class E>
TFLITE_OPS_INLINE void SwapIf(M mask, E& a, E& b) {
  const E old = a;
  a = mask ? b : a;
  b = mask ? old : b;
}

// The index of the first largest `score(i)`, for i from `first` up to `end`.
template <class R, class Score>
TFLITE_OPS_INLINE R IndexOfLargest(size_t first, size_t end, Score score) {
  R largest = score(first), index = Index<R>(first);
#pragma nounroll
  for (size_t i = first + 1; i < end; ++i) {
    const R each = score(i);
    index = each > largest ? Index<R>(i) : index;
    largest = Larger(largest, each);
  }
  return index;
}

// Calls `visit(i, mask)` for each i between `first` and `end`, both excluded, that a lane chose.
template <class R, class Visit>
TFLITE_OPS_INLINE void ForChosen(R index, size_t first, size_t end, Visit visit) {
  if constexpr (kMatrices<R> == 1) {
    const size_t i = static_cast<size_t>(index);
    if (i > first && i < end) visit(i, true);
  } else {
#pragma nounroll
    for (size_t i = first + 1; i < end; ++i) visit(i, index == Index<R>(i));
  }
}

}  // namespace tflite_ops::TFLITE_OPS_ISA::linalg

#endif  // TFLITE_OPS_KERNELS_LINALG_ELEMENTS_H_
