// The ops that write one value many times.
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr uint64_t kZero[2] = {};

bool FillOutput(const Call& call, const Shape& shape, const void* value) {
  if (!call.Output(0, shape)) return false;
  if (call.IsDone()) return true;
  const TfLiteTensor& y = call.output(0);
  Repeat(Data(y), static_cast<const char*>(value), TypeSize(y.type), ElementCount(y));
  return true;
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

struct Fill : record::Fill {
  bool Run(const Call& call) {
    if (ElementCount(call.input(1)) != 1) {
      return call.Fail("value has shape %s, and must be a scalar", ShapeText(call.input(1)).text);
    }
    Shape shape;
    return call.Defers(0) ||
           (call.ReadShape(0, "dims", &shape) && FillOutput(call, shape, call.input(1).data));
  }
};

template <class Record, bool kOnes>
struct FillLike : Record {
  bool Run(const Call& call) {
    const TfLiteTensor& x = call.input(0);
    const uint64_t value[2] = {kOnes ? BitsOfOne(x.type) : 0, 0};
    return FillOutput(call, Shape(x), value);
  }
};

using ZerosLike = FillLike<record::ZerosLike, false>;
using OnesLike = FillLike<record::OnesLike, true>;

// PadV2 has a third input, the value.
template <class Record>
struct Padder : Record {
  bool Run(const Call& call) {
    const bool has_value = call.input_count() > 2;
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    if (!Shape::Of(Rank(x), 2).Matches(call.input(1))) {
      return call.Fail("paddings has shape %s, and must have two columns and %d rows",
                       ShapeText(call.input(1)).text, Rank(x));
    }
    if (call.Defers(1)) return true;
    Integers paddings;
    if (!call.ReadIntegers(1, "paddings", &paddings)) return false;
    Shape shape(x);
    for (size_t k = 0; k < paddings.size; ++k) {
      if (!call.CheckSize("a padding", paddings[k])) return false;
      shape.dims[k / 2] += paddings[k];
    }
    if (!FillOutput(call, shape, has_value ? call.input(2).data : kZero)) return false;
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

using Pad = Padder<record::Pad>;
using PadV2 = Padder<record::PadV2>;

struct Size : record::Size {
  bool Run(const Call& call) {
    const TfLiteType type = call.output(0).type;
    const int64_t size = ElementCount(call.input(0));
    return (type == kTfLiteInt64 || call.CheckSize("the size, as int32,", size)) &&
           FillOutput(call, Shape(), &size);
  }
};

}  // namespace

}  // namespace tflite_ops::TFLITE_OPS_ISA
