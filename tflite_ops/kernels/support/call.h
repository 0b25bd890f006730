// What the kernels of this folder share. Each is one function, `Run`, which checks its operands and
// shapes its outputs in both Prepare and Eval, and computes in Eval alone. So no size that it
// relies on is left over from an earlier call.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_CALL_H_
#define TFLITE_OPS_KERNELS_SUPPORT_CALL_H_

#include <stddef.h>
#include <stdint.h>

#include "kernels/support/node.h"

#define TFLITE_OPS_SHARED __attribute__((noinline)) inline

namespace tflite_ops::TFLITE_OPS_ISA {

template <class T>
constexpr T Least(T a, T b) {
  return b < a ? b : a;
}

template <class T>
constexpr T Greatest(T a, T b) {
  return a < b ? b : a;
}

inline int Rank(const TfLiteTensor& tensor) { return tensor.dims->size; }
inline int Dim(const TfLiteTensor& tensor, int axis) { return tensor.dims->data[axis]; }

// The number of elements that the axes from `first` up to `end` span.
inline size_t Span(const TfLiteTensor& tensor, int first, int end) {
  return ElementCount(tensor.dims->data + first, end - first);
}

// The bytes that the axes from `first` on span.
inline size_t BytesFrom(const TfLiteTensor& tensor, int first) {
  return Span(tensor, first, Rank(tensor)) * TypeSize(tensor.type);
}

template <class T = char>
T* Data(const TfLiteTensor& tensor) {
  return static_cast<T*>(tensor.data);
}

inline bool IsHalf(TfLiteType type) { return type == kTfLiteFloat16 || type == kTfLiteBFloat16; }

inline bool IsComplex(TfLiteType type) {
  return type == kTfLiteComplex64 || type == kTfLiteComplex128;
}

// The stock converter emits some builtins on halves that stock kernels then refuse.
inline bool HasHalfInput(const Node& node) {
  return node.input_count() > 0 && IsHalf(node.input(0).type);
}

// On float32, the stock reductions lose NaN, infinities or the accuracy of a long sum.
inline bool HasNarrowFloatInput(const Node& node) {
  return HasHalfInput(node) || (node.input_count() > 0 && node.input(0).type == kTfLiteFloat32);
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

// A shape in the making. It takes any sizes, and `Call::Output` refuses those that do not fit.
struct Shape {
  Shape() = default;
  explicit Shape(const TfLiteTensor& tensor) { Extend(tensor, 0, Rank(tensor)); }

  template <class... Sizes>
  static Shape Of(Sizes... sizes) {
    Shape shape;
    (shape.Push(sizes), ...);
    return shape;
  }

  void Push(int64_t size) {
    if (rank <= kMaxRank) dims[rank++] = size;
  }

  TFLITE_OPS_SHARED void Extend(const TfLiteTensor& tensor, int first, int end) {
    for (int axis = first; axis < end; ++axis) Push(Dim(tensor, axis));
  }

  TFLITE_OPS_SHARED bool Matches(const TfLiteTensor& tensor) const {
    bool same = rank == Rank(tensor);
    for (int axis = 0; same && axis < rank; ++axis) same = dims[axis] == Dim(tensor, axis);
    return same;
  }

  int rank = 0;
  int64_t dims[kMaxRank + 1];
};

// The values of an int16, int32 or int64 tensor.
struct Integers {
  int64_t operator[](size_t k) const {
    int64_t wide;
    int32_t narrow;
    int16_t narrowest;
    // A constant in a file may be aligned to 4 bytes only.
    if (type == kTfLiteInt32) return memcpy(&narrow, data + k * 4, 4), narrow;
    if (type == kTfLiteInt64) return memcpy(&wide, data + k * 8, 8), wide;
    return memcpy(&narrowest, data + k * 2, 2), narrowest;
  }

  const char* data;
  size_t size;
  TfLiteType type;
};

using Scratch = Vector<char>;

class Call : public Node {
 public:
  Call(const Node& node, bool preparing) : Node(node), preparing_(preparing) {}

  bool preparing() const { return preparing_; }

  // Whether Prepare must leave the outputs' shapes to Eval, as they depend on the values of inputs.
  TFLITE_OPS_SHARED bool Defers(int first_input, int count = 1) const {
    bool known = true;
    for (int k = 0; k < count; ++k) known &= IsConstant(input(first_input + k));
    if (known || !preparing_) return false;
    for (int k = 0; k < output_count(); ++k) MakeDynamic(output(k));
    return true;
  }

  // Checks the numbers of operands, and the type of the first input.
  TFLITE_OPS_SHARED bool Expect(int inputs, int outputs, uint32_t types = kPlainTypes) const {
    return ExpectCounts(Greatest(inputs, 1), outputs) && ExpectType(input(0), "the input", types);
  }

  TFLITE_OPS_SHARED bool ExpectType(const TfLiteTensor& tensor, const char* name,
                                    uint32_t types) const {
    if (static_cast<uint32_t>(tensor.type) < 32 && types >> tensor.type & 1) return true;
    Fail("%s has type %s, and must be", name, TypeName(tensor.type));
    for (int type = 0, listed = 0; type < 32; ++type) {
      if (!(types >> type & 1)) continue;
      const char* before = !listed++ ? " " : types >> type == 1 ? " or " : ", ";
      error().Append("%s%s", before, TypeName(static_cast<TfLiteType>(type)));
    }
    return false;
  }

  TFLITE_OPS_SHARED bool ExpectRank(const TfLiteTensor& tensor, const char* name, int rank) const {
    return Rank(tensor) == rank ||
           Fail("%s has shape %s, and must have rank %d", name, ShapeText(tensor).text, rank);
  }

  TFLITE_OPS_SHARED bool ReadIntegers(int k, const char* name, Integers* values) const {
    const TfLiteTensor& tensor = input(k);
    *values = {Data(tensor), ElementCount(tensor), tensor.type};
    return ExpectType(tensor, name, kWideIntegers | TypeSet(kTfLiteInt16)) &&
           CheckData(tensor, BytesFrom(tensor, 0), error());
  }

  TFLITE_OPS_SHARED bool ReadIntegers(int k, const char* name, size_t count,
                                      Integers* values) const {
    if (!ReadIntegers(k, name, values)) return false;
    return values->size == count ||
           Fail("%s has %zu values, and must have %zu", name, values->size, count);
  }

  TFLITE_OPS_SHARED bool ReadInteger(int k, const char* name, int64_t* value) const {
    Integers values;
    if (!ReadIntegers(k, name, 1, &values)) return false;
    *value = values[0];
    return true;
  }

  TFLITE_OPS_SHARED bool ReadShape(int k, const char* name, Shape* shape) const {
    Integers sizes;
    if (!ReadIntegers(k, name, &sizes)) return false;
    for (size_t axis = 0; axis < sizes.size; ++axis) shape->Push(sizes[axis]);
    return true;
  }

  // A negative axis counts from the end.
  TFLITE_OPS_SHARED bool ToAxis(int64_t value, int rank, int* axis) const {
    *axis = static_cast<int>(value < 0 ? value + rank : value);
    return (value >= -rank && value < rank) ||
           Fail("axis %lld is out of range for rank %d", static_cast<long long>(value), rank);
  }

  TFLITE_OPS_SHARED bool ReadAxis(int k, int rank, int* axis) const {
    int64_t value;
    return ReadInteger(k, "axis", &value) && ToAxis(value, rank, axis);
  }

  TFLITE_OPS_SHARED bool CheckIndex(const char* name, int64_t index, int64_t end) const {
    return (index >= 0 && index < end) ||
           Fail("%s %lld is outside [0, %lld)", name, static_cast<long long>(index),
                static_cast<long long>(end));
  }

  TFLITE_OPS_SHARED bool CheckSize(const char* name, int64_t size, int least = 0) const {
    return (size >= least && size <= INT32_MAX) ||
           Fail("%s is %lld, and must be from %d to %d", name, static_cast<long long>(size), least,
                INT32_MAX);
  }

  // Gives output k its shape. In Eval, it then has the memory for it.
  TFLITE_OPS_SHARED bool Output(int k, TfLiteType type, const Shape& shape) const {
    TfLiteTensor& tensor = output(k);
    if (!ExpectType(tensor, "the output", TypeSet(type))) return false;
    if (!preparing_ && tensor.allocation_type != kTfLiteDynamic) {
      return shape.Matches(tensor) || Fail("the shape of output %d changed after Prepare", k);
    }
    int dims[kMaxRank + 1];
    for (int axis = 0; axis < shape.rank; ++axis) {
      if (!CheckSize("a dimension of the output", shape.dims[axis])) return false;
      dims[axis] = static_cast<int>(shape.dims[axis]);
    }
    return Resize(tensor, dims, shape.rank);
  }

  // Whether there is nothing to compute, now that output 0 has its shape.
  bool IsDone() const { return preparing_ || ElementCount(output(0)) == 0; }

  // Room for `count` values of `size` bytes, or null.
  TFLITE_OPS_SHARED char* Reserve(Scratch& scratch, size_t count, size_t size) const {
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes) && scratch.Resize(bytes | 1)) {
      return scratch.data();
    }
    error().OutOfMemory();
    return nullptr;
  }

  template <class T>
  T* Reserve(Scratch& scratch, size_t count) const {
    return reinterpret_cast<T*>(Reserve(scratch, count, sizeof(T)));
  }

  // The values of a tensor as `type`, aligned for it, or null. They are in `scratch` if need be.
  TFLITE_OPS_SHARED const void* Widen(const TfLiteTensor& tensor, TfLiteType type,
                                      Scratch& scratch) const {
    const size_t count = ElementCount(tensor), alignment = Least<size_t>(TypeSize(type), 8);
    const bool is_aligned = reinterpret_cast<uintptr_t>(tensor.data) % alignment == 0;
    if (count && tensor.type == type && is_aligned) return tensor.data;
    char* values = Reserve(scratch, count, TypeSize(type));
    return values && Cast(tensor.type, tensor.data, type, values, count) ? values : nullptr;
  }

  // Where to compute output 0 as `type`, or null. `Narrow` then completes the output.
  TFLITE_OPS_SHARED void* WideOutput(TfLiteType type, Scratch& scratch) const {
    if (output(0).type == type) return output(0).data;
    return Reserve(scratch, ElementCount(output(0)), TypeSize(type));
  }

  TFLITE_OPS_SHARED bool Narrow(TfLiteType type, const void* values) const {
    return Cast(type, values, output(0).type, output(0).data, ElementCount(output(0)));
  }

 private:
  bool Cast(TfLiteType from, const void* source, TfLiteType to, void* target, size_t count) const {
    if (!count || source == target) return true;
    if (from != to) return Apply("Cast", from, source, to, target, count);
    memcpy(target, source, count * TypeSize(to));
    return true;
  }

  bool preparing_;
};

inline bool IsQuantized(const TfLiteTensor& tensor) {
  return tensor.quantization.type != kTfLiteNoQuantization && !(kFloats >> (tensor.type & 31) & 1);
}

// An op that only moves values can keep their steps, if all of its data has one scale and zero
// point.
TFLITE_OPS_SHARED bool CheckQuantization(const Node& node, bool only_moves) {
  const int inputs = node.input_count(), count = inputs + node.output_count();
  const auto operand = [&](int k) -> const TfLiteTensor& {
    return k < inputs ? node.input(k) : node.output(k - inputs);
  };
  for (int k = 0; k < count; ++k) {
    const TfLiteTensor& quantized = operand(k);
    if (!IsQuantized(quantized)) continue;
    if (!only_moves) return node.Fail("it takes no quantized tensors; put DEQUANTIZE before it");
    for (int j = 0; j < count; ++j) {
      // With a scale for each channel, `params` has a scale of 0.
      const bool is_alike = quantized.params.scale > 0 &&
                            !memcmp(&operand(j).params, &quantized.params, sizeof quantized.params);
      if (operand(j).type == quantized.type && !is_alike) {
        return node.Fail("its quantized tensors must all have one scale and one zero point");
      }
    }
    break;
  }
  return true;
}

struct NoAttributes {
  static constexpr const char* kAttributes = "";
  bool Init(Node&, const Attributes&) { return true; }
};

template <class Op, bool kOnlyMoves>
struct InTwoPasses : Op {
  bool Prepare(Node& node) { return CheckQuantization(node, kOnlyMoves) && Pass(node, true); }
  bool Eval(Node& node) { return Pass(node, false); }

  __attribute__((noinline)) bool Pass(Node& node, bool preparing) {
    return Op::Run(Call(node, preparing));
  }
};

template <class Op>
constexpr NodeKernel KernelOf(bool (*claims_builtin)(const Node&) = nullptr) {
  return NodeKernelOf<InTwoPasses<Op, false>>(claims_builtin);
}

// For an op whose every output value is one of its inputs'.
template <class Op>
constexpr NodeKernel MoverOf(bool (*claims_builtin)(const Node&) = nullptr) {
  return NodeKernelOf<InTwoPasses<Op, true>>(claims_builtin);
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_SUPPORT_CALL_H_
