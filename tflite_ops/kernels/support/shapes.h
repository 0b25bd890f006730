// Shapes and values of tensors, as the kernels read them.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_SHAPES_H_
#define TFLITE_OPS_KERNELS_SUPPORT_SHAPES_H_

#include "base/heap.h"
#include "base/tensor.h"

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

inline void Clear(const TfLiteTensor& tensor) {
  if (const size_t bytes = BytesFrom(tensor, 0)) memset(tensor.data, 0, bytes);
}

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

  // The axes of `a` before `end`, and then those of `b` from `first` on.
  static Shape Joining(const TfLiteTensor& a, int end, const TfLiteTensor& b, int first) {
    Shape shape;
    shape.Extend(a, 0, end);
    shape.Extend(b, first, Rank(b));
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

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_SUPPORT_SHAPES_H_
