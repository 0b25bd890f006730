// Combines each value of a sparse tensor with the element of a dense one that is at its index.
#include "kernels/array/sparse.h"
#include "kernels/support/combiners.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct Over {
  template <class V>
  TFLITE_OPS_INLINE V Combine(V a, V b) {
    return a / b;
  }
};

class WithDense {
 protected:
  using Combine = void (*)(const char* values, const char* dense, const size_t* places,
                           size_t count, char* to);

  __attribute__((noinline)) bool Compute(const Call& call, Combine combine, bool is_dense = false) {
    if (!call.Output(0, Shape(call.input(is_dense ? 3 : 1)))) return false;
    if (call.preparing()) return true;
    Sparse x;
    if (!x.Read(call, 0, 1)) return false;
    if (is_dense && !x.shape.Matches(call.input(3))) {
      return call.Fail("a dense tensor of shape %s does not have the sparse one's",
                       ShapeText(call.input(3)).text);
    }
    size_t* const places = call.Reserve<size_t>(places_, x.count);
    if (!places || !Locate(call, x, places)) return false;
    const TfLiteType type = Computed(call.input(1).type);
    const char* values = static_cast<const char*>(call.Widen(call.input(1), type, wide_[0]));
    const char* dense = static_cast<const char*>(call.Widen(call.input(3), type, wide_[1]));
    char* to = static_cast<char*>(call.WideOutput(type, wide_[2]));
    if (!values || !dense || !to) return false;
    if (is_dense) call.Cast(type, dense, type, to, ElementCount(call.input(3)));
    combine(values, dense, places, x.count, to);
    return call.Narrow(type, to);
  }

 private:
  static bool Locate(const Call& call, const Sparse& x, size_t* places) {
    const TfLiteTensor& dense = call.input(3);
    memset(places, 0, x.count * sizeof *places);
    for (int own = 0, axis = x.shape.rank - Rank(dense); own < Rank(dense); ++own, ++axis) {
      const int size = Dim(dense, own);
      if (axis < 0 || (size != 1 && size != x.shape.dims[axis])) {
        return call.Fail("a dense tensor of shape %s does not broadcast to the sparse one",
                         ShapeText(dense).text);
      }
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t k = 0; size != 1 && k < x.count; ++k) {
        places[k] = places[k] * size + x.Index(k, axis);
      }
    }
    return true;
  }

  Scratch places_, wide_[3];
};

template <class Op, class T>
void CombineAt(const char* values, const char* dense, const size_t* places, size_t count,
               char* to) {
  using One = ValueVec<T>;
#pragma clang loop vectorize(disable) unroll(disable)
  for (size_t k = 0; k < count; ++k) {
    const One other = Load<One>(dense + places[k] * sizeof(T));
    Store(to + k * sizeof(T), Op::Combine(Load<One>(values + k * sizeof(T)), other));
  }
}

template <class T>
void AddAt(const char* values, const char*, const size_t* places, size_t count, char* to) {
  using One = ValueVec<T>;
#pragma clang loop vectorize(disable) unroll(disable)
  for (size_t k = 0; k < count; ++k) {
    char* const sum = to + places[k] * sizeof(T);
    Store(sum, Load<One>(sum) + Load<One>(values + k * sizeof(T)));
  }
}

struct SparseTensorDenseAdd : record::SparseTensorDenseAdd, WithDense {
  bool Run(const Call& call) {
    return ForType<Computed(kT)>(Computed(call.input(1).type), [&](auto zero) {
      return Compute(call, AddAt<decltype(zero)>, true);
    });
  }
};

template <class Record, class Op>
struct Elementwise : Record, WithDense {
  bool Run(const Call& call) {
    return ForType<Computed(Record::kT)>(Computed(call.input(1).type), [&](auto zero) {
      return Compute(call, CombineAt<Op, decltype(zero)>);
    });
  }
};

using SparseDenseCwiseAdd = Elementwise<record::SparseDenseCwiseAdd, Plus>;
using SparseDenseCwiseMul = Elementwise<record::SparseDenseCwiseMul, Times>;
using SparseDenseCwiseDiv = Elementwise<record::SparseDenseCwiseDiv, Over>;

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
