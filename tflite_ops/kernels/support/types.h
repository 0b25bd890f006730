// Kinds and sets of tensor types.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_TYPES_H_
#define TFLITE_OPS_KERNELS_SUPPORT_TYPES_H_

#include "base/abi.h"

namespace tflite_ops::TFLITE_OPS_ISA {

inline bool IsHalf(TfLiteType type) { return type == kTfLiteFloat16 || type == kTfLiteBFloat16; }

inline bool IsComplex(TfLiteType type) {
  return type == kTfLiteComplex64 || type == kTfLiteComplex128;
}

// Sets of types, with one bit for each TfLiteType.
template <class... Types>
constexpr uint32_t TypeSet(Types... types) {
  return ((1u << types) | ...);
}
constexpr uint32_t kNarrowFloats = TypeSet(kTfLiteFloat16, kTfLiteBFloat16, kTfLiteFloat32);
constexpr uint32_t kFloats = kNarrowFloats | TypeSet(kTfLiteFloat64);
constexpr uint32_t kFloatsAndComplex = kFloats | TypeSet(kTfLiteComplex64, kTfLiteComplex128);
constexpr uint32_t kWideIntegers = TypeSet(kTfLiteInt32, kTfLiteInt64);
constexpr uint32_t kIntegers = kWideIntegers | TypeSet(kTfLiteInt8, kTfLiteInt16, kTfLiteUInt8,
                                                       kTfLiteUInt16, kTfLiteUInt32, kTfLiteUInt64);
constexpr uint32_t kPlainTypes = kFloatsAndComplex | kIntegers | TypeSet(kTfLiteBool);

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_SUPPORT_TYPES_H_
