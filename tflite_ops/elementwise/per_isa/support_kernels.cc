#include "elementwise/support_kernels.h"

#include "base/isa.h"
#include "simd/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

using Floats = Vec<float>;
using Ints = Vec<int32_t>;
using Bytes = Vec<uint8_t>;
constexpr size_t kFloats = kLanes<Floats>;

TFLITE_OPS_INLINE Floats SplatAttribute(const KernelCall& call, int index) {
  return Splat<Floats>(static_cast<float>(call.attributes[index]));
}

template <class T>
void Dequantize(const KernelCall& call, size_t count) {
  const auto* input = static_cast<const char*>(call.inputs[0]);
  auto* output = static_cast<char*>(call.output);
  const Floats scale = SplatAttribute(call, 0), zero_point = SplatAttribute(call, 1);
  const Floats low = SplatAttribute(call, 2), high = SplatAttribute(call, 3);
  for (size_t k = 0; k < count; k += kFloats) {
    const Ints stored = Convert<Ints>(Load<Vec<T, kFloats>>(input + k * sizeof(T)));
    const Floats value = (Convert<Floats>(stored) - zero_point) * scale;
    Store(output + k * sizeof(float), AtMost(AtLeast(value, low), high));
  }
}

template <class T, int kLowest, int kHighest>
void Quantize(const KernelCall& call, size_t count) {
  // Adding this rounds to an integer, which then stands in the low bits.
  constexpr float kRounder = 0x1.8p23f;
  const auto* input = static_cast<const char*>(call.inputs[0]);
  auto* output = static_cast<char*>(call.output);
  const Floats scale = SplatAttribute(call, 0), zero_point = SplatAttribute(call, 1);
  const Floats low = float{kLowest} - zero_point, high = float{kHighest} - zero_point;
  const Floats offset = kRounder + zero_point;
  for (size_t k = 0; k < count; k += kFloats) {
    const Floats steps = Load<Floats>(input + k * sizeof(float)) / scale;
    const Floats bounded = AtMost(AtLeast(Select(steps == steps, steps, Floats{}), low), high);
    Store(output + k * sizeof(T), Convert<Vec<T, kFloats>>(BitCast<Ints>(bounded + offset)));
  }
}

void Clamp(const KernelCall& call, size_t count) {
  const auto* input = static_cast<const char*>(call.inputs[0]);
  auto* output = static_cast<char*>(call.output);
  const Floats low = SplatAttribute(call, 0), high = SplatAttribute(call, 1);
  for (size_t at = 0; at < count * sizeof(float); at += sizeof(Floats)) {
    Store(output + at, AtMost(AtLeast(Load<Floats>(input + at), low), high));
  }
}

template <int... kIndex>
TFLITE_OPS_INLINE Bytes RepeatRow(Vec<uint8_t, 16> row, Sequence<int, kIndex...>) {
  return __builtin_shufflevector(row, row, (kIndex % 16)...);
}

// Only the stores at the two ends can straddle cache lines.
void FillLong(char* to, size_t bytes, const char* pattern) {
  const Bytes copies = RepeatRow(Load<Vec<uint8_t, 16>>(pattern), Indices<kVectorBytes>{});
  char* const last = to + bytes - kVectorBytes;
  Store(to, copies);
  to += kVectorBytes - reinterpret_cast<uintptr_t>(to) % kVectorBytes;
#pragma unroll 4
  for (; to < last; to += kVectorBytes) Store(to, copies);
  Store(last, copies);
}

#if defined(__AVX512F__)
__attribute__((target("avx512vbmi"))) void LookUpByPermuting(const KernelCall& call, size_t count) {
  using Chars = Vec<char>;
  const auto* table = reinterpret_cast<const char*>(call.attributes);
  const auto* input = static_cast<const char*>(call.inputs[0]);
  auto* output = static_cast<char*>(call.output);
  const Chars first = Load<Chars>(table), second = Load<Chars>(table + 64),
              third = Load<Chars>(table + 128), fourth = Load<Chars>(table + 192);
  for (size_t at = 0; at < count; at += kVectorBytes) {
    const Chars index = Load<Chars>(input + at);
    Store(output + at, index < 0 ? __builtin_ia32_vpermi2varqi512(third, index, fourth)
                                 : __builtin_ia32_vpermi2varqi512(first, index, second));
  }
}
#endif

#if defined(__AVX2__)
// Picks from 16 bytes by an index's low bits, and gives 0 where its top bit is set.
TFLITE_OPS_INLINE Bytes Shuffle(Bytes row, Bytes index) {
#if defined(__AVX512F__)
  return BitCast<Bytes>(
      __builtin_ia32_pshufb512(BitCast<Vec<char>>(row), BitCast<Vec<char>>(index)));
#else
  return BitCast<Bytes>(
      __builtin_ia32_pshufb256(BitCast<Vec<char>>(row), BitCast<Vec<char>>(index)));
#endif
}

// Each half of the table is 8 rows of 16. For an index in row r, subtracting 16 per row keeps the
// top bit clear in rows 0 to r, so their picks are XORed together; with each row stored XOR the one
// before it, that leaves row r. The halves share the subtractions, and the top bit selects one.
void LookUp(const KernelCall& call, size_t count) {
#if defined(__AVX512F__)
  if (CpuPermutesBytes()) return LookUpByPermuting(call, count);
#endif
  using Row = Vec<uint8_t, 16>;
  constexpr int kInFlight = kMaxBlock / kVectorBytes;
  const auto* table = reinterpret_cast<const uint8_t*>(call.attributes);
  const auto* input = static_cast<const uint8_t*>(call.inputs[0]);
  auto* output = static_cast<uint8_t*>(call.output);
  Bytes rows[16];
  for (int r = 0; r < 16; ++r) {
    const Row before = r % 8 ? Load<Row>(table + 16 * (r - 1)) : Row{};
    rows[r] = RepeatRow(Load<Row>(table + 16 * r) ^ before, Indices<kVectorBytes>{});
  }
  for (size_t at = 0; at < count; at += kMaxBlock) {
    Bytes index[kInFlight], lower[kInFlight] = {}, upper[kInFlight] = {};
    for (int v = 0; v < kInFlight; ++v) index[v] = Load<Bytes>(input + at + v * kVectorBytes) & 127;
#pragma unroll
    for (int r = 0; r < 8; ++r) {
      for (int v = 0; v < kInFlight; ++v) {
        lower[v] ^= Shuffle(rows[r], index[v]);
        upper[v] ^= Shuffle(rows[r + 8], index[v]);
        index[v] -= 16;
        // Keeps this order, with one constant: the compiler's own needs more registers than exist.
        __asm__ volatile("" : "+v"(index[v]), "+v"(lower[v]), "+v"(upper[v]));
      }
    }
    for (int v = 0; v < kInFlight; ++v) {
      const auto top_bit = Load<Vec<int8_t>>(input + at + v * kVectorBytes);
      Store(output + at + v * kVectorBytes, top_bit < 0 ? upper[v] : lower[v]);
    }
  }
}
#elif defined(__aarch64__)
// TBX leaves a lane alone when its index is past the 64 bytes it is given.
void LookUp(const KernelCall& call, size_t count) {
  const auto* table = reinterpret_cast<const uint8_t*>(call.attributes);
  const auto* input = static_cast<const uint8_t*>(call.inputs[0]);
  auto* output = static_cast<uint8_t*>(call.output);
  const uint8x16x4_t first = vld1q_u8_x4(table), second = vld1q_u8_x4(table + 64),
                     third = vld1q_u8_x4(table + 128), fourth = vld1q_u8_x4(table + 192);
  for (size_t at = 0; at < count; at += kMaxBlock) {
    uint8x16x4_t block = vld1q_u8_x4(input + at);
#pragma unroll
    for (uint8x16_t& index : block.val) {
      const uint8x16_t lower = vqtbx4q_u8(vqtbl4q_u8(first, index), second, index ^ 64);
      index = vqtbx4q_u8(vqtbx4q_u8(lower, third, index ^ 128), fourth, index ^ 192);
    }
    vst1q_u8_x4(output + at, block);
  }
}
#else
// These ISAs have no byte shuffle.
void LookUp(const KernelCall& call, size_t count) {
  const auto* table = reinterpret_cast<const uint8_t*>(call.attributes);
  const auto* input = static_cast<const uint8_t*>(call.inputs[0]);
  auto* output = static_cast<uint8_t*>(call.output);
#pragma unroll 8
  for (size_t k = 0; k < count; ++k) output[k] = table[input[k]];
}
#endif

}  // namespace

extern const SupportKernels kSupportKernels = {
    {Dequantize<int8_t>, Dequantize<uint8_t>, Dequantize<int16_t>},
    {Quantize<int8_t, INT8_MIN, INT8_MAX>, Quantize<uint8_t, 0, UINT8_MAX>,
     Quantize<int16_t, INT16_MIN, INT16_MAX>},
    LookUp,
    Clamp,
    FillLong,
};

}  // namespace tflite_ops::TFLITE_OPS_ISA
