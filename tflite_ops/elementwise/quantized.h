// Quantized operands: their parameters, and the tables of unary ops.
#ifndef TFLITE_OPS_ELEMENTWISE_QUANTIZED_H_
#define TFLITE_OPS_ELEMENTWISE_QUANTIZED_H_

#include "base/abi.h"
#include "base/error_message.h"
#include "elementwise/operation.h"
#include "elementwise/support_kernels.h"

namespace tflite_ops {

constexpr size_t kTableSize = 256;

// Sets the scale and zero point if the tensor is a quantized int8, uint8 or int16.
bool ReadQuantization(const TfLiteTensor& tensor, Format* format, Error& error);

QuantizedType QuantizedTypeOf(const Format& format);

// For the kernels that quantize and dequantize.
struct ConversionAttributes {
  explicit ConversionAttributes(const Format& format, Interval domain = {})
      : values{format.scale, static_cast<double>(format.zero_point), domain.low, domain.high} {}
  double values[4];
};

// What to clamp a dequantized input to. A quantized range is a little wider than the values it was
// calibrated on, so its ends may fall outside a unary op's domain: acos(-1.003) should be pi.
Interval DomainOf(const Operation& operation, int isa);

// Whether the op is unary, from 8 quantized bits to 8.
bool HasTable(const Operation& operation);
void FillTable(const Operation& operation, int isa, void* table);

}  // namespace tflite_ops

#endif  // TFLITE_OPS_ELEMENTWISE_QUANTIZED_H_
