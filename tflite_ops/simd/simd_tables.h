// Table lookups, lane by lane, for the generated kernels.
#ifndef TFLITE_OPS_SIMD_SIMD_TABLES_H_
#define TFLITE_OPS_SIMD_SIMD_TABLES_H_

#include "simd/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {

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
    if constexpr (kSize <= 16) return V(__builtin_ia32_permvarsf512(F(low), Vec<int>(index)));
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

#endif  // TFLITE_OPS_SIMD_SIMD_TABLES_H_
