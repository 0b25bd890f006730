// Clang's vector extensions, plus the few per-ISA primitives that pay.
//
// Everything here but EstimateRsqrt is exact or correctly rounded, so AVX-512, AVX2 and NEON give
// the same results as one another.
#ifndef TFLITE_OPS_SIMD_H_
#define TFLITE_OPS_SIMD_H_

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

// Its bits differ between ARM, AMD and Intel. AVX-512 takes AVX2's, which Bochs emulates properly.
#if defined(__AVX2__)
template <class V>
TFLITE_OPS_INLINE V EstimateRsqrt(V x) {
  if constexpr (kLanes<V> == 8) {
    return __builtin_ia32_rsqrtps256(x);
  } else {
    constexpr Indices<8> kHalf;
    return Join(EstimateRsqrt(Stride<0, 1>(x, x, kHalf)), EstimateRsqrt(Stride<8, 1>(x, x, kHalf)));
  }
}
#elif defined(__aarch64__)
TFLITE_OPS_INLINE Vec<float> EstimateRsqrt(Vec<float> x) { return vrsqrteq_f32(x); }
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

// Register `kWhich` of a table that repeats without end.
template <class V, int kWhich, class T, int kSize, int... kIndex>
TFLITE_OPS_INLINE V TableRegister(const T (&table)[kSize], Sequence<int, kIndex...>) {
  return V{table[(kWhich * kLanes<V> + kIndex) % kSize]...};
}

#if defined(__AVX2__)
constexpr size_t kShuffledTableBytes = 2 * kVectorBytes;
#elif defined(__aarch64__)
constexpr size_t kShuffledTableBytes = 4 * kVectorBytes;
#else
constexpr size_t kShuffledTableBytes = 0;
#endif

// Lookup, for one register of indices and a table of at most kShuffledTableBytes.
template <class V, class T, int kSize>
TFLITE_OPS_INLINE V ShuffleTable([[maybe_unused]] const T (&table)[kSize],
                                 [[maybe_unused]] MaskOf<V> index) {
  [[maybe_unused]] constexpr Indices<kLanes<V>> kAll;
#if defined(__AVX512F__)
  const V low = TableRegister<V, 0>(table, kAll), high = TableRegister<V, 1>(table, kAll);
  if constexpr (sizeof(T) == 4) {
    using F = Vec<float>;
    return V(__builtin_ia32_vpermi2varps512(F(low), Vec<int>(index), F(high)));
  } else {
    using D = Vec<double>;
    return V(__builtin_ia32_vpermi2varpd512(D(low), Vec<long long>(index), D(high)));
  }
#elif defined(__AVX2__)
  using F = Vec<float>;
  const F low = F(TableRegister<V, 0>(table, kAll));
  Vec<int> words = Vec<int>(index);
  if constexpr (sizeof(T) == 8) {
    words = __builtin_shufflevector(words, words, 0, 0, 2, 2, 4, 4, 6, 6);
    words = words + words + Vec<int>{0, 1, 0, 1, 0, 1, 0, 1};
  }
  if constexpr (sizeof(table) <= 16) return V(__builtin_ia32_vpermilvarps256(low, words));
  const F from_low = __builtin_ia32_permvarsf256(low, words);
  if constexpr (sizeof(table) <= 32) return V(from_low);
  const F high = F(TableRegister<V, 1>(table, kAll));
  return V(Select(words << 28, __builtin_ia32_permvarsf256(high, words), from_low));
#elif defined(__aarch64__)
  using B = uint8x16_t;
  Vec<int> words = Vec<int>(index & (kSize - 1));
  if constexpr (sizeof(T) == 8) {
    words = __builtin_shufflevector(words, words, 0, 0, 2, 2) * 0x08080808 +
            Vec<int>{0x03020100, 0x07060504, 0x03020100, 0x07060504};
  } else {
    words = words * 0x04040404 + 0x03020100;
  }
  const B first = B(TableRegister<V, 0>(table, kAll)), second = B(TableRegister<V, 1>(table, kAll));
  if constexpr (sizeof(table) <= 16) return V(vqtbl1q_u8(first, B(words)));
  if constexpr (sizeof(table) <= 32)
    return V(vqtbl2q_u8((uint8x16x2_t{{first, second}}), B(words)));
  const B third = B(TableRegister<V, 2>(table, kAll)), fourth = B(TableRegister<V, 3>(table, kAll));
  return V(vqtbl4q_u8((uint8x16x4_t{{first, second, third, fourth}}), B(words)));
#else
  __builtin_unreachable();
#endif
}

// table[index mod kSize] in each lane, for a size that is a power of two.
template <class V, class T, int kSize>
TFLITE_OPS_INLINE V Lookup(const T (&table)[kSize], MaskOf<V> index) {
  constexpr int kHalf = kLanes<V> / 2;
  if constexpr (sizeof(V) > kVectorBytes) {
    using Half = Vec<T, kHalf>;
    const Half low = Lookup<Half>(table, Stride<0, 1>(index, index, Indices<kHalf>{}));
    const Half high = Lookup<Half>(table, Stride<kHalf, 1>(index, index, Indices<kHalf>{}));
    return Join(low, high);
  } else if constexpr (sizeof(V) == kVectorBytes && sizeof(table) <= kShuffledTableBytes) {
    return ShuffleTable<V>(table, index);
  } else {
    V result = {};
    index &= kSize - 1;
#pragma unroll
    for (int lane = 0; lane < kLanes<V>; ++lane) result[lane] = table[index[lane]];
    return result;
  }
}

template <class V>
struct Columns {
  V r0, r1, r2, r3;
};

// The rows of four floats at every fourth offset, one after another.
template <int N>
TFLITE_OPS_INLINE Vec<float, N> LoadRows(const float* table, const uint32_t* offsets) {
  if constexpr (N == 4) {
    return Load<Vec<float, 4>>(reinterpret_cast<const char*>(table) + *offsets);
  } else {
    return Join(LoadRows<N / 2>(table, offsets), LoadRows<N / 2>(table, offsets + N / 2));
  }
}

// In each group of four lanes, those at kFirst and kFirst + 2 of `a`, and then of `b`.
template <int kFirst, class V, int... kIndex>
TFLITE_OPS_INLINE V Alternate(V a, V b, Sequence<int, kIndex...>) {
  return __builtin_shufflevector(
      a, b, (kIndex / 4 * 4 + kFirst + kIndex % 2 * 2 + kIndex / 2 % 2 * kLanes<V>)...);
}

template <class V>
TFLITE_OPS_INLINE V RowOffsets(V index) {
  return index << 4;
}

// The rows at the offsets that pairs(k) gives, two to a word. A load per lane and a transpose are
// several times faster than four gathers.
template <class V, class Pairs>
TFLITE_OPS_INLINE Columns<V> RowsAtPairs(const float* table, Pairs pairs) {
  constexpr int N = kLanes<V>;
  constexpr Indices<N> kAll;
  uint32_t offsets[N];
#pragma unroll
  for (int k = 0; k < N / 2; ++k) {
    uint64_t pair = pairs(k);
    // Left alone, the compiler would take each lane by itself.
    __asm__("" : "+r"(pair));
    offsets[2 * k] = uint32_t(pair), offsets[2 * k + 1] = pair >> 32;
  }
  const V a = LoadRows<N>(table, offsets), b = LoadRows<N>(table, offsets + 1);
  const V c = LoadRows<N>(table, offsets + 2), d = LoadRows<N>(table, offsets + 3);
  const V even_ab = Alternate<0>(a, b, kAll), odd_ab = Alternate<1>(a, b, kAll);
  const V even_cd = Alternate<0>(c, d, kAll), odd_cd = Alternate<1>(c, d, kAll);
  return {Alternate<0>(even_ab, even_cd, kAll), Alternate<0>(odd_ab, odd_cd, kAll),
          Alternate<1>(even_ab, even_cd, kAll), Alternate<1>(odd_ab, odd_cd, kAll)};
}

// For offsets that RowOffsets gave, in memory.
template <class V>
TFLITE_OPS_INLINE Columns<V> RowsAt(const float* table, const char* offsets) {
  return RowsAtPairs<V>(table, [=](int k) { return Load<uint64_t>(offsets + 8 * k); });
}

// Row `index` of a table with four floats in each row.
template <class V>
TFLITE_OPS_INLINE Columns<V> LookupRow(const float* table, MaskOf<V> index) {
  const auto pairs = BitCast<Vec<uint64_t, kLanes<V> / 2>>(RowOffsets(index));
  return RowsAtPairs<V>(table, [=](int k) { return pairs[k]; });
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_SIMD_H_
