// One Prepare or Eval of a kernel: reads its operands, and gives its outputs their
// shapes.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_CALL_H_
#define TFLITE_OPS_KERNELS_SUPPORT_CALL_H_

#include <stddef.h>
#include <stdint.h>

#include "base/thread_pool.h"
#include "kernels/support/node.h"
#include "kernels/support/shapes.h"

namespace tflite_ops::TFLITE_OPS_ISA {

using Scratch = Vector<char>;

class Call : public Node {
 public:
  Call(const Node& node, bool preparing) : Node(node), preparing_(preparing) {}

  bool preparing() const { return preparing_; }

  // Whether Prepare must leave the outputs' shapes to Eval, as they depend on the values of inputs.
  TFLITE_OPS_SHARED bool Defers(int first_input, int count = 1) const {
    bool known = true;
    for (int k = 0; k < count; ++k) known &= IsConstant(input(first_input + k));
    return !known && Defers();
  }

  // Likewise, for shapes that only computing tells.
  TFLITE_OPS_SHARED bool Defers() const {
    for (int k = 0; preparing_ && k < output_count(); ++k) MakeDynamic(output(k));
    return preparing_;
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
  TFLITE_OPS_SHARED bool Output(int k, const Shape& shape) const {
    TfLiteTensor& tensor = output(k);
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

  // Likewise, for a builtin, whose types no record has checked.
  bool Output(int k, TfLiteType type, const Shape& shape) const {
    return ExpectType(output(k), "the output", TypeSet(type)) && Output(k, shape);
  }

  // Gives output k room for 8 bytes. It is an int64 scalar, a variant or a resource.
  TFLITE_OPS_SHARED bool OutputHandle(int k) const {
    TfLiteTensor& tensor = output(k);
    const TfLiteType type = tensor.type;
    if (type == kTfLiteInt64) return Output(k, Shape());
    if (tensor.allocation_type != kTfLiteDynamic) {
      return Fail("the %s output is not a dynamic tensor", TypeName(type));
    }
    if (preparing_ || (tensor.data && tensor.bytes == 8)) return true;
    // The runtime frees this memory, perhaps with the app's allocator, but allocates only for plain
    // types.
    tensor.type = kTfLiteInt64;
    const bool has_memory = Output(k, Shape());
    tensor.type = type;
    return has_memory;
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

  // Where to compute output k as `type`, or null. `Narrow` then completes the output.
  TFLITE_OPS_SHARED void* WideOutput(TfLiteType type, Scratch& scratch, int k = 0) const {
    if (output(k).type == type && output(k).data) return output(k).data;
    return Reserve(scratch, ElementCount(output(k)), TypeSize(type));
  }

  TFLITE_OPS_SHARED bool Narrow(TfLiteType type, const void* values, int k = 0) const {
    return Cast(type, values, output(k).type, output(k).data, ElementCount(output(k)));
  }

  bool Cast(TfLiteType from, const void* source, TfLiteType to, void* target, size_t count) const {
    if (!count || source == target) return true;
    if (from != to) return Apply("Cast", from, source, to, target, count);
    memcpy(target, source, count * TypeSize(to));
    return true;
  }

  // Calls `body(first, end)` on ranges that cover [0, count), on the threads that the app allows.
  // The body must not set the error.
  template <class Body>
  void ParallelFor(size_t count, double instructions_per_item, Body body) const {
    tflite_ops::ParallelFor(context()->recommended_num_threads, count, instructions_per_item, body);
  }

 private:
  bool preparing_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_SUPPORT_CALL_H_
