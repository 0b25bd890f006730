// The product of a sparse matrix and a dense one.
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Adds `factor` times a row of the dense matrix, whose elements are `step` bytes apart.
template <class T>
TFLITE_OPS_INLINE void AddRow(char* to, const char* from, size_t bytes, size_t step,
                              ValueVec<T> factor, ValueVec<T> sign) {
  using One = ValueVec<T>;
  size_t k = 0;
  if constexpr (__is_same(T, PartOf<T>)) {
    using Many = Vec<T>;
#pragma nounroll
    for (; step == sizeof(T) && k + sizeof(Many) <= bytes; k += sizeof(Many)) {
      Store(to + k, Load<Many>(to + k) + Load<Many>(from + k) * factor[0]);
    }
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (size_t at = k; k < bytes; k += sizeof(T), at += step) {
    One value = Load<One>(from + at);
    if constexpr (!__is_same(T, PartOf<T>)) value *= sign;
    Store(to + k, Load<One>(to + k) + OpOn<Times, T>::Combine(factor, value));
  }
}

struct SparseTensorDenseMatMul : record::SparseTensorDenseMatMul {
  bool Run(const Call& call) {
    if (call.Defers(2)) return true;
    const TfLiteTensor &values = call.input(1), &b = call.input(3);
    Integers shape, indices;
    if (!call.ReadIntegers(2, "a_shape", 2, &shape)) return false;
    const int inner = Dim(b, adjoint_b), columns = Dim(b, !adjoint_b);
    if (shape[!adjoint_a] != inner) {
      return call.Fail("a sparse matrix of %lld by %lld does not fit a dense one of shape %s",
                       static_cast<long long>(shape[0]), static_cast<long long>(shape[1]),
                       ShapeText(b).text);
    }
    if (!call.Output(0, Shape::Of(shape[adjoint_a], columns))) return false;
    if (call.preparing()) return true;
    const size_t count = ElementCount(values);
    if (!Shape::Of(count, 2).Matches(call.input(0))) {
      return call.Fail("indices of shape %s do not fit %zu values of rank 2",
                       ShapeText(call.input(0)).text, count);
    }
    const TfLiteType type = Computed(b.type);
    const size_t size = TypeSize(type);
    const char* factors = static_cast<const char*>(call.Widen(values, type, wide_values));
    const char* dense = static_cast<const char*>(call.Widen(b, type, wide_dense));
    char* to = static_cast<char*>(call.WideOutput(type, wide_output));
    if (!factors || !dense || !to || !call.ReadIntegers(0, "a_indices", &indices)) return false;
    // A transposed copy pays once its rows are used more than once.
    const bool is_strided = adjoint_b && count <= size_t(inner);
    if (adjoint_b && !is_strided) {
      char* copy = call.Reserve(transposed, ElementCount(b), size);
      if (!copy) return false;
      StridedCopy()
          .Add(inner, columns * size, size)
          .Add(columns, size, inner * size)
          .Run(copy, dense, size);
      dense = copy;
    }
    const size_t bytes = columns * size, rows = Dim(call.output(0), 0);
    const size_t row_step = is_strided ? size : bytes, step = is_strided ? inner * size : size;
    const bool flips_a = adjoint_a, flips_b = adjoint_b;
    memset(to, 0, rows * bytes);
    const auto multiply = [=, &call](auto zero) {
      using T = decltype(zero);
      // These make the conjugates of complex numbers.
      ValueVec<T> of_a = {1}, of_b = {1};
      if constexpr (!__is_same(T, PartOf<T>))
        of_a[1] = flips_a ? -1 : 1, of_b[1] = flips_b ? -1 : 1;
      for (size_t k = 0; k < count; ++k) {
        const int64_t row = indices[2 * k + flips_a], at = indices[2 * k + !flips_a];
        if (uint64_t(row) >= rows) return call.CheckIndex("sparse index", row, rows);
        if (uint64_t(at) >= uint64_t(inner)) return call.CheckIndex("sparse index", at, inner);
        if (!bytes) continue;
        AddRow<T>(to + row * bytes, dense + at * row_step, bytes, step,
                  Load<ValueVec<T>>(factors + k * sizeof(T)) * of_a, of_b);
      }
      return true;
    };
    return ForType<Computed(kT)>(type, multiply) && call.Narrow(type, to);
  }

  Scratch wide_values, wide_dense, wide_output, transposed;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
