// The ops that write one value many times.
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr uint64_t kZero[2] = {};

bool FillOutput(const Call& call, TfLiteType type, const Shape& shape, const void* value) {
  if (!call.Output(0, type, shape)) return false;
  if (call.IsDone()) return true;
  const TfLiteTensor& y = call.output(0);
  Repeat(Data(y), static_cast<const char*>(value), TypeSize(type), ElementCount(y));
  return true;
}

bool ExpectOneValue(const Call& call, const TfLiteTensor& value, uint32_t types) {
  return call.ExpectType(value, "the value", types) &&
         (ElementCount(value) == 1 ||
          call.Fail("the value has shape %s, and must be a scalar", ShapeText(value).text));
}

// The low bytes of 1 in a type. Every target is little-endian.
uint64_t BitsOfOne(TfLiteType type) {
  switch (type) {
    case kTfLiteFloat16:
      return 0x3C00;
    case kTfLiteBFloat16:
      return 0x3F80;
    case kTfLiteFloat32:
    case kTfLiteComplex64:
      return BitCast<uint32_t>(1.0f);
    case kTfLiteFloat64:
    case kTfLiteComplex128:
      return BitCast<uint64_t>(1.0);
    default:
      return 1;
  }
}

struct Fill : NoAttributes {
  bool Run(const Call& call) {
    if (!call.ExpectCounts(2, 1) || !ExpectOneValue(call, call.input(1), kPlainTypes)) return false;
    Shape shape;
    return call.Defers(0) || (call.ReadShape(0, "dims", &shape) &&
                              FillOutput(call, call.input(1).type, shape, call.input(1).data));
  }
};

template <bool kOnes>
struct FillLike : NoAttributes {
  bool Run(const Call& call) {
    if (!call.Expect(1, 1)) return false;
    const TfLiteTensor& x = call.input(0);
    const uint64_t value[2] = {kOnes ? BitsOfOne(x.type) : 0, 0};
    return FillOutput(call, x.type, Shape(x), value);
  }
};

// PadV2 has a third input, the value.
struct Pad : NoAttributes {
  bool Run(const Call& call) {
    const bool has_value = call.input_count() > 2;
    if (!call.Expect(has_value ? 3 : 2, 1)) return false;
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    if (has_value && !ExpectOneValue(call, call.input(2), TypeSet(x.type))) return false;
    if (call.Defers(1)) return true;
    Integers paddings;
    if (!call.ReadIntegers(1, "paddings", 2 * Rank(x), &paddings)) return false;
    Shape shape(x);
    for (size_t k = 0; k < paddings.size; ++k) {
      if (!call.CheckSize("a padding", paddings[k])) return false;
      shape.dims[k / 2] += paddings[k];
    }
    if (!FillOutput(call, x.type, shape, has_value ? call.input(2).data : kZero)) return false;
    if (call.IsDone() || !ElementCount(x)) return true;
    StridedCopy copy;
    char* start = Data(y);
    for (int axis = 0; axis < Rank(x); ++axis) {
      start += paddings[2 * axis] * BytesFrom(y, axis + 1);
      copy.Add(Dim(x, axis), BytesFrom(y, axis + 1), BytesFrom(x, axis + 1));
    }
    copy.Run(start, Data(x), TypeSize(x.type));
    return true;
  }
};

struct Size : NoAttributes {
  bool Run(const Call& call) {
    if (!call.ExpectCounts(1, 1)) return false;
    const TfLiteType type = call.output(0).type;
    const int64_t size = ElementCount(call.input(0));
    return call.ExpectType(call.output(0), "the output", kWideIntegers) &&
           (type == kTfLiteInt64 || call.CheckSize("the size, as int32,", size)) &&
           FillOutput(call, type, Shape(), &size);
  }
};

}  // namespace

extern const NodeKernel kFill = KernelOf<Fill>();
extern const NodeKernel kZerosLike = KernelOf<FillLike<false>>();
extern const NodeKernel kOnesLike = KernelOf<FillLike<true>>();
extern const NodeKernel kPad = KernelOf<Pad>();
extern const NodeKernel kSize = KernelOf<Size>();

}  // namespace tflite_ops::TFLITE_OPS_ISA
