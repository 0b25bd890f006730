// Kinds and sets of tensor types.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_TYPES_H_
#define TFLITE_OPS_KERNELS_SUPPORT_TYPES_H_

#include "base/abi.h"

namespace tflite_ops {

// Sets of types, with one bit for each TfLiteType.
template <class... Types>
constexpr uint32_t TypeSet(Types... types) {
  return ((1u << types) | ...);
}
constexpr uint32_t kHalves = TypeSet(kTfLiteFloat16, kTfLiteBFloat16);
constexpr uint32_t kFloats = kHalves | TypeSet(kTfLiteFloat32, kTfLiteFloat64);
constexpr uint32_t kComplexTypes = TypeSet(kTfLiteComplex64, kTfLiteComplex128);
constexpr uint32_t kWideIntegers = TypeSet(kTfLiteInt32, kTfLiteInt64);
constexpr uint32_t kIntegers = kWideIntegers | TypeSet(kTfLiteInt8, kTfLiteInt16, kTfLiteUInt8,
                                                       kTfLiteUInt16, kTfLiteUInt32, kTfLiteUInt64);

constexpr bool IsAmong(TfLiteType type, uint32_t types) {
  return static_cast<uint32_t>(type) < 32 && types >> type & 1;
}

constexpr bool IsHalf(TfLiteType type) { return IsAmong(type, kHalves); }
constexpr bool IsComplex(TfLiteType type) { return IsAmong(type, kComplexTypes); }

// Halves are computed as float32.
constexpr TfLiteType Computed(TfLiteType type) { return IsHalf(type) ? kTfLiteFloat32 : type; }
constexpr uint32_t Computed(uint32_t types) {
  return types & kHalves ? (types & ~kHalves) | TypeSet(kTfLiteFloat32) : types;
}

constexpr double LargestFinite(TfLiteType type) {
  return type == kTfLiteFloat16    ? 0x1.ffcp15
         : type == kTfLiteBFloat16 ? 0x1.fep127
         : type == kTfLiteFloat32  ? __FLT_MAX__
                                   : __DBL_MAX__;
}

// A float tensor may keep the range that it was trained with.
inline bool IsQuantized(const TfLiteTensor& tensor) {
  return tensor.quantization.type != kTfLiteNoQuantization && !IsAmong(tensor.type, kFloats);
}

}  // namespace tflite_ops

#endif  // TFLITE_OPS_KERNELS_SUPPORT_TYPES_H_
