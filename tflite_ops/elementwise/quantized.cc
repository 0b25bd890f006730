#include "elementwise/quantized.h"

#include "base/float_mode.h"
#include "base/tensor.h"

namespace tflite_ops {
namespace {

struct StoredRange {
  int lowest, highest;
};

constexpr StoredRange kStoredRanges[kQuantizedTypeCount] = {
    {INT8_MIN, INT8_MAX}, {0, UINT8_MAX}, {INT16_MIN, INT16_MAX}};

void Call(KernelFunction kernel, const double* attributes, const void* input, void* output,
          size_t count) {
  kernel({{input}, output, attributes, 0}, count);
}

// Tries a unary float32 kernel on single values and on runs of them.
class Probe {
 public:
  Probe(const Operation& operation, int isa) : operation_(operation), isa_(isa) {}

  // Walks the stored values from `first` by `step` to the first with a result, and from there back
  // to the edge of the domain. Gives `otherwise` if `first` has a result or none has.
  float Edge(int first, int step, int count, float otherwise) const {
    for (int done = 0; done < count; done += kMaxBlock) {
      float block[kMaxBlock];
      for (int k = 0; k < int{kMaxBlock}; ++k) block[k] = Value(first + (done + k) * step);
      Run(block);
      for (int k = 0; k < int{kMaxBlock}; ++k) {
        if (__builtin_isnan(block[k])) continue;
        const int stored = first + (done + k) * step;
        return stored == first ? otherwise : Bisect(Value(stored), Value(stored - step));
      }
    }
    return otherwise;
  }

 private:
  float Value(int stored) const {
    const Format& input = operation_.inputs[0];
    return static_cast<float>(stored - input.zero_point) * input.scale;
  }

  void Run(float* block) const {
    Call(operation_.kernel->run[isa_], operation_.attributes, block, block, kMaxBlock);
  }

  float Bisect(float inside, float outside) const {
    // More than float32 has digits. An edge at 0 needs none, since 0 is a stored value.
    constexpr int kHalvings = 32;
    for (int k = 0; k < kHalvings; ++k) {
      const float middle = inside + (outside - inside) / 2;
      float block[kMaxBlock] = {middle};
      Run(block);
      (__builtin_isnan(block[0]) ? outside : inside) = middle;
    }
    return inside;
  }

  const Operation& operation_;
  const int isa_;
};

}  // namespace

QuantizedType QuantizedTypeOf(const Format& format) {
  if (format.type == kTfLiteInt8) return kQuantizedInt8;
  return format.type == kTfLiteUInt8 ? kQuantizedUInt8 : kQuantizedInt16;
}

bool ReadQuantization(const TfLiteTensor& tensor, Format* format, Error& error) {
  const bool can_be_quantized =
      tensor.type == kTfLiteInt8 || tensor.type == kTfLiteUInt8 || tensor.type == kTfLiteInt16;
  if (!can_be_quantized || tensor.quantization.type == kTfLiteNoQuantization) return true;
  const auto* affine =
      tensor.quantization.type == kTfLiteAffineQuantization
          ? static_cast<const struct TfLiteAffineQuantization*>(tensor.quantization.params)
          : nullptr;
  if (!affine || !affine->scale || !affine->zero_point || affine->scale->size != 1 ||
      affine->zero_point->size != 1) {
    return error.Fail("tensor '%.100s' must have one scale and one zero point", NameOf(tensor));
  }
  format->scale = affine->scale->data[0];
  format->zero_point = affine->zero_point->data[0];
  if (!(format->scale >= __FLT_MIN__ && format->scale <= __FLT_MAX__)) {
    return error.Fail("tensor '%.100s' has the scale %g, which must be positive, normal and finite",
                      NameOf(tensor), format->scale);
  }
  const StoredRange range = kStoredRanges[QuantizedTypeOf(*format)];
  if (format->zero_point < range.lowest || format->zero_point > range.highest) {
    return error.Fail("tensor '%.100s' has the zero point %d, which is outside %s", NameOf(tensor),
                      format->zero_point, TypeName(tensor.type));
  }
  return true;
}

Interval DomainOf(const Operation& operation, int isa) {
  const Interval all;
  if (operation.op->input_count != 1 || operation.kernel->loop_types.output != kTfLiteFloat32) {
    return all;
  }
  const DefaultFloatMode mode;
  const Probe probe(operation, isa);
  const StoredRange range = kStoredRanges[QuantizedTypeOf(operation.inputs[0])];
  const int count = range.highest - range.lowest + 1;
  return {probe.Edge(range.lowest, 1, count, all.low),
          probe.Edge(range.highest, -1, count, all.high)};
}

bool HasTable(const Operation& operation) {
  const auto is_quantized_byte = [](const Format& format) {
    return format.is_quantized() && TypeSize(format.type) == 1;
  };
  return operation.op->input_count == 1 && is_quantized_byte(operation.inputs[0]) &&
         is_quantized_byte(operation.output);
}

void FillTable(const Operation& operation, int isa, void* table) {
  const DefaultFloatMode mode;
  const SupportKernels& support = SupportKernelsFor(isa);
  const Format &input = operation.inputs[0], &output = operation.output;
  uint8_t every_byte[kTableSize];
  for (size_t k = 0; k < kTableSize; ++k) every_byte[k] = k;
  float values[kTableSize];
  Call(support.dequantize[QuantizedTypeOf(input)],
       ConversionAttributes(input, DomainOf(operation, isa)).values, every_byte, values,
       kTableSize);
  Call(operation.kernel->run[isa], operation.attributes, values, values, kTableSize);
  Call(support.quantize[QuantizedTypeOf(output)], ConversionAttributes(output).values, values,
       table, kTableSize);
}

}  // namespace tflite_ops
