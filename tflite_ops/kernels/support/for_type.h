// From a tensor's type to C++'s.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_FOR_TYPE_H_
#define TFLITE_OPS_KERNELS_SUPPORT_FOR_TYPE_H_

#include "kernels/support/types.h"

namespace tflite_ops::TFLITE_OPS_ISA {

template <class T>
struct Complex {
  Complex operator+(Complex z) const { return {real + z.real, imag + z.imag}; }
  Complex operator-(Complex z) const { return {real - z.real, imag - z.imag}; }
  Complex operator*(Complex z) const {
    return {real * z.real - imag * z.imag, real * z.imag + imag * z.real};
  }
  bool operator==(Complex z) const { return real == z.real && imag == z.imag; }

  T real, imag;
};

// A float16 or a bfloat16, to be moved and not computed on.
struct Bits16 {
  uint16_t bits;
};

// Gives `visit(T{})` for the type's T. Only those in kTypes are compiled, which a selective build
// narrows. The operand checks have refused any other.
template <uint32_t kTypes, class Visit>
bool ForType(TfLiteType type, Visit visit) {
#define TFLITE_OPS_VISIT(set, ...)                       \
  if constexpr ((kTypes & (set)) != 0) {                 \
    if (IsAmong(type, set)) return visit(__VA_ARGS__{}); \
  }
  TFLITE_OPS_VISIT(TypeSet(kTfLiteFloat32), float)
  TFLITE_OPS_VISIT(TypeSet(kTfLiteFloat64), double)
  TFLITE_OPS_VISIT(TypeSet(kTfLiteInt32), int32_t)
  TFLITE_OPS_VISIT(TypeSet(kTfLiteInt64), int64_t)
  TFLITE_OPS_VISIT(TypeSet(kTfLiteInt8), int8_t)
  TFLITE_OPS_VISIT(TypeSet(kTfLiteInt16), int16_t)
  TFLITE_OPS_VISIT(TypeSet(kTfLiteUInt8), uint8_t)
  TFLITE_OPS_VISIT(TypeSet(kTfLiteUInt16), uint16_t)
  TFLITE_OPS_VISIT(TypeSet(kTfLiteUInt32), uint32_t)
  TFLITE_OPS_VISIT(TypeSet(kTfLiteUInt64), uint64_t)
  TFLITE_OPS_VISIT(TypeSet(kTfLiteBool), bool)
  TFLITE_OPS_VISIT(TypeSet(kTfLiteComplex64), Complex<float>)
  TFLITE_OPS_VISIT(TypeSet(kTfLiteComplex128), Complex<double>)
  TFLITE_OPS_VISIT(kHalves, Bits16)
#undef TFLITE_OPS_VISIT
  return (void)type, (void)visit, false;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_SUPPORT_FOR_TYPE_H_
