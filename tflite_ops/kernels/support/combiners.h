// The ways to combine two values that reductions, scans, scatters and pools share. Each works on
// vectors, whose integers wrap around.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_COMBINERS_H_
#define TFLITE_OPS_KERNELS_SUPPORT_COMBINERS_H_

#include "kernels/support/for_type.h"
#include "simd/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// A value takes kParts adjacent lanes. The identity is that of its first part; any other is 0.
struct Plus {
  static constexpr int kParts = 1;
  static constexpr double kIdentity = 0;

  template <class V>
  TFLITE_OPS_INLINE V Combine(V a, V b) {
    return a + b;
  }
};

struct Minus {
  template <class V>
  TFLITE_OPS_INLINE V Combine(V a, V b) {
    return a - b;
  }
};

struct Times {
  static constexpr int kParts = 1;
  static constexpr double kIdentity = 1;

  template <class V>
  TFLITE_OPS_INLINE V Combine(V a, V b) {
    return a * b;
  }
};

struct ComplexTimes {
  static constexpr int kParts = 2;
  static constexpr double kIdentity = 1;

  template <class V>
  TFLITE_OPS_INLINE V Combine(V a, V b) {
    return Multiply(a, b, Indices<kLanes<V>>{});
  }

  template <class V, int... k>
  TFLITE_OPS_INLINE V Multiply(V a, V b, Sequence<int, k...>) {
    const V by_real = a * __builtin_shufflevector(b, b, (k & ~1)...);
    const V by_imaginary =
        __builtin_shufflevector(a, a, (k ^ 1)...) * __builtin_shufflevector(b, b, (k | 1)...);
    return __builtin_shufflevector(by_real - by_imaginary, by_real + by_imaginary,
                                   (k + k % 2 * kLanes<V>)...);
  }
};

// In both of these, a NaN in `b` is passed over.
struct IfLarger {
  template <class V>
  TFLITE_OPS_INLINE V Combine(V a, V b) {
    return b > a ? b : a;
  }
};

struct IfSmaller {
  template <class V>
  TFLITE_OPS_INLINE V Combine(V a, V b) {
    return b < a ? b : a;
  }
};

// In both of these, a NaN wins.
struct Larger {
  static constexpr int kParts = 1;
  static constexpr double kIdentity = -__builtin_inf();

  template <class V>
  TFLITE_OPS_INLINE V Combine(V a, V b) {
    if constexpr (__is_integral(Element<V>)) {
      return IfLarger::Combine(a, b);
    } else {
      return V(MaskOf<V>(AtLeast(a, b)) | (b != b));
    }
  }
};

struct Smaller {
  static constexpr int kParts = 1;
  static constexpr double kIdentity = __builtin_inf();

  template <class V>
  TFLITE_OPS_INLINE V Combine(V a, V b) {
    if constexpr (__is_integral(Element<V>)) {
      return IfSmaller::Combine(a, b);
    } else {
      return V(MaskOf<V>(AtMost(a, b)) | (b != b));
    }
  }
};

// How `Op` takes values of type T: the lanes of one value, and what combines those.
template <class Op, class T>
struct Typed {
  using Part = T;
  using Combiner = Op;
};

template <class Op, class T>
struct Typed<Op, Complex<T>> : Typed<Op, T> {};

template <class T>
struct Typed<Times, Complex<T>> : Typed<ComplexTimes, T> {};

template <class Op>
struct Typed<Op, bool> : Typed<Op, uint8_t> {};

template <>
struct Typed<Plus, bool> : Typed<Larger, uint8_t> {};

template <class Op, class T>
using OpOn = typename Typed<Op, T>::Combiner;

template <class T>
using PartOf = typename Typed<void, T>::Part;

template <class T>
using ValueVec = Vec<PartOf<T>, sizeof(T) / sizeof(PartOf<T>)>;

// In an integer type, an infinite identity is the end of the range.
template <class Op, class V>
TFLITE_OPS_INLINE V Identity() {
  using T = Element<V>;
  V identity = {};
#pragma unroll
  for (int lane = 0; lane < kLanes<V>; lane += Op::kParts) {
    if constexpr (__is_integral(T) && __builtin_isinf(Op::kIdentity)) {
      constexpr T kHighest = UINT64_MAX >> (64 - 8 * sizeof(T) + __is_signed(T));
      identity[lane] = Op::kIdentity > 0 ? kHighest : T(~kHighest);
    } else {
      identity[lane] = Op::kIdentity;
    }
  }
  return identity;
}

// Calls `step(k)` for runs of kRun that cover [0, count), with count >= kRun. The last overlaps.
template <size_t kRun, class Step>
TFLITE_OPS_INLINE void Cover(size_t count, Step step) {
  const size_t last = count - kRun;
#pragma clang loop vectorize(disable) unroll(disable)
  for (size_t k = 0; k < last; k += kRun) step(k);
  step(last);
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_SUPPORT_COMBINERS_H_
