// Clang's vector extensions, plus the few per-ISA primitives that pay.
//
// Everything here but EstimateRsqrt is exact or correctly rounded, so one definition gives the same
// results on AVX-512, AVX2 and NEON.
#ifndef TFLITE_OPS_SIMD_SIMD_H_
#define TFLITE_OPS_SIMD_SIMD_H_

#include <stddef.h>
#include <stdint.h>

#if defined(__aarch64__)
#include <arm_neon.h>
#endif

// Vectors wider than a register only pass between functions of one object.
#pragma clang diagnostic ignored "-Wpsabi"

#define TFLITE_OPS_INLINE static inline __attribute__((always_inline))

// For a function that may spill. Without it wide spills are unaligned, and in a process where one
// lies across two pages its loop takes twice as long.
#if defined(__AVX2__)
#define TFLITE_OPS_ALIGNED_STACK __attribute__((force_align_arg_pointer))
#else
#define TFLITE_OPS_ALIGNED_STACK
#endif

namespace tflite_ops::TFLITE_OPS_ISA {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <class T, int N>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * N)));
};

// N lanes of T; by default, one register.
template <class T, int N = kVectorBytes / sizeof(T)>
using Vec = typename VectorOf<T, N>::Type;

template <class V>
using Element = __typeof__(V{}[0]);

template <class V>
constexpr int kLanes = sizeof(V) / sizeof(Element<V>);

// What comparing two vectors gives: all ones or zero in each lane, as wide as the lanes compared.
template <class V>
using MaskOf = decltype(V{} < V{});

template <class T, T... kValues>
struct Sequence {};

template <int N>
using Indices = __make_integer_seq<Sequence, int, N>;

template <class To, class From>
TFLITE_OPS_INLINE To BitCast(From from) {
  return __builtin_bit_cast(To, from);
}

template <class To, class From>
TFLITE_OPS_INLINE To Convert(From from) {
  return __builtin_convertvector(from, To);
}

// Lane i of the result is lane kFirst + i * kStep of `a` followed by `b`.
template <int kFirst, int kStep, class V, int... kIndex>
TFLITE_OPS_INLINE auto Stride(V a, V b, Sequence<int, kIndex...>) {
  return __builtin_shufflevector(a, b, (kFirst + kIndex * kStep)...);
}

// The lanes of one, two or four vectors, in order.
template <class V>
TFLITE_OPS_INLINE V Join(V only) {
  return only;
}

template <class V>
TFLITE_OPS_INLINE auto Join(V a, V b) {
  return Stride<0, 1>(a, b, Indices<2 * kLanes<V>>{});
}

template <class V>
TFLITE_OPS_INLINE auto Join(V a, V b, V c, V d) {
  return Join(Join(a, b), Join(c, d));
}

template <class V>
TFLITE_OPS_INLINE V Splat(Element<V> value) {
  const V first = {value};
  return Stride<0, 0>(first, first, Indices<kLanes<V>>{});
}

template <class V>
TFLITE_OPS_INLINE V Load(const void* source) {
  V vector;
  __builtin_memcpy(&vector, source, sizeof(V));
  return vector;
}

template <class V>
TFLITE_OPS_INLINE void Store(void* destination, V vector) {
  __builtin_memcpy(destination, &vector, sizeof(V));
}

#if defined(__AVX2__)
// A whole register, to an aligned place. LLVM would merge the builtin with a plain store in the
// other arm of a branch, and keep the plain one.
template <class V>
TFLITE_OPS_INLINE void StorePastCache(void* destination, V vector) {
  __asm__("vmovntps %1, %0" : "=m"(*static_cast<char (*)[sizeof(V)]>(destination)) : "v"(vector));
}
#endif

// Complex numbers are split into parts, and joined again, within each run of kRun lanes. A run of
// all the lanes keeps them in order. One of 16 bytes mixes them up, but spares x86 its slow
// shuffles.
template <int kPart, int kRun, class V, int... kIndex>
TFLITE_OPS_INLINE V Deinterleave(V first, V second, Sequence<int, kIndex...>) {
  return __builtin_shufflevector(
      first, second,
      (kIndex % kRun * 2 / kRun * kLanes<V> + kIndex / kRun * kRun + kIndex * 2 % kRun + kPart)...);
}

template <int kRun, class V, int... kIndex>
TFLITE_OPS_INLINE auto Interleave(V even, V odd, Sequence<int, kIndex...>) {
  constexpr int kAll = kLanes<V>;
  return __builtin_shufflevector(even, odd,
                                 (kIndex % 2 * kAll + kIndex % kAll / kRun * kRun +
                                  (kIndex / kAll * kRun + kIndex % kRun) / 2)...);
}

// The real (0) or imaginary (1) parts of kLanes<V> complex numbers.
template <class V, int kPart, int kRun>
TFLITE_OPS_INLINE V LoadPart(const char* source) {
  return Deinterleave<kPart, kRun>(Load<V>(source), Load<V>(source + sizeof(V)),
                                   Indices<kLanes<V>>{});
}

template <class V, int kRun>
TFLITE_OPS_INLINE void StoreParts(void* destination, V real, V imaginary) {
  Store(destination, Interleave<kRun>(real, imaginary, Indices<2 * kLanes<V>>{}));
}

template <class M, class V>
TFLITE_OPS_INLINE V Select(M mask, V if_true, V if_false) {
  return Convert<MaskOf<V>>(mask) < 0 ? if_true : if_false;
}

template <class M>
TFLITE_OPS_INLINE bool Any(M mask) {
  return __builtin_reduce_or(mask) < 0;
}

#if defined(__AVX2__)
// LLVM would pack the lanes into half a register first.
TFLITE_OPS_INLINE bool Any(Vec<int, 8> mask) {
  return __builtin_ia32_vtestzps256(Vec<float, 8>(mask), Vec<float, 8>(mask)) == 0;
}
#endif

// A byte of 0 or 1 for each lane of the masks. Narrowed together, they share their packing.
template <class... M>
TFLITE_OPS_INLINE auto Flags(M... masks) {
  return Convert<Vec<int8_t, (kLanes<M> + ...)>>(Join(masks...)) & 1;
}

#if defined(__AVX2__)
// LLVM would put the lanes back in order after each of the three packs.
TFLITE_OPS_INLINE auto Flags(Vec<int, 8> a, Vec<int, 8> b, Vec<int, 8> c, Vec<int, 8> d) {
  const auto words = BitCast<Vec<int, 8>>(__builtin_ia32_packsswb256(
      __builtin_ia32_packssdw256(a, b), __builtin_ia32_packssdw256(c, d)));
  return __builtin_shufflevector(words, words, 0, 4, 1, 5, 2, 6, 3, 7) & 0x01010101;
}
#endif

// Rounds once where the ISA can. Otherwise the builtin would call libm.
template <class V>
TFLITE_OPS_INLINE V Fma(V a, V b, V c) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  return __builtin_elementwise_fma(a, b, c);
#else
  return a * b + c;
#endif
}

// min(x, limit) for a limit that is not NaN. A NaN in x stays.
template <class V>
TFLITE_OPS_INLINE V AtMost(V x, V limit) {
#if defined(__aarch64__) && __has_builtin(__builtin_elementwise_minimum)
  return __builtin_elementwise_minimum(x, limit);
#else
  return limit < x ? limit : x;
#endif
}

template <class V>
TFLITE_OPS_INLINE V AtLeast(V x, V limit) {
#if defined(__aarch64__) && __has_builtin(__builtin_elementwise_maximum)
  return __builtin_elementwise_maximum(x, limit);
#else
  return limit > x ? limit : x;
#endif
}

#if defined(__AVX512F__)
constexpr int kCurrentRounding = 4;

TFLITE_OPS_INLINE Vec<float> TimesPowerOfTwo(Vec<float> x, Vec<float> n) {
  return __builtin_ia32_scalefps512_mask(x, n, x, 0xffff, kCurrentRounding);
}

TFLITE_OPS_INLINE Vec<float> MagnitudeAtMost(Vec<float> x, Vec<float> limit) {
  constexpr int kLesserMagnitudeWithoutSign = 0b1010;
  return __builtin_ia32_rangeps512_mask(x, limit, kLesserMagnitudeWithoutSign, x, 0xffff,
                                        kCurrentRounding);
}

TFLITE_OPS_INLINE Vec<float> Significand(Vec<float> x) {
  constexpr int kFromOneAndNanIfNegative = 0b1100;
  return __builtin_ia32_getmantps512_mask(x, kFromOneAndNanIfNegative, x, 0xffff, kCurrentRounding);
}

TFLITE_OPS_INLINE Vec<float> Exponent(Vec<float> x) {
  return __builtin_ia32_getexpps512_mask(x, x, 0xffff, kCurrentRounding);
}
#endif

// Its bits differ between ISAs, and on AVX2 between AMD and Intel.
#if defined(__AVX2__)
TFLITE_OPS_INLINE Vec<float> EstimateRsqrt(Vec<float> x) {
#if defined(__AVX512F__)
  return __builtin_ia32_rsqrt14ps512_mask(x, x, 0xffff);
#else
  return __builtin_ia32_rsqrtps256(x);
#endif
}

template <class V>
TFLITE_OPS_INLINE MaskOf<V> HasCloseEstimate(V) {
  return Splat<MaskOf<V>>(-1);
}
#elif defined(__aarch64__)
TFLITE_OPS_INLINE Vec<float> EstimateRsqrt(Vec<float> x) { return vrsqrteq_f32(x); }
TFLITE_OPS_INLINE Vec<int> HasCloseEstimate(Vec<float>) { return Vec<int>{}; }
#endif

#if defined(__aarch64__)
// The same value, but LLVM no longer knows how it was made.
template <class M>
TFLITE_OPS_INLINE M Opaque(M mask) {
  __asm__("" : "+w"(mask));
  return mask;
}
#endif

#if defined(__F16C__) || defined(__aarch64__)
template <class V>
TFLITE_OPS_INLINE auto WidenHalf(V bits) {
  return Convert<Vec<float, kLanes<V>>>(BitCast<Vec<_Float16, kLanes<V>>>(bits));
}

template <class V>
TFLITE_OPS_INLINE auto NarrowToHalf(V x) {
  return BitCast<Vec<uint16_t, kLanes<V>>>(Convert<Vec<_Float16, kLanes<V>>>(x));
}
#endif

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_SIMD_SIMD_H_
