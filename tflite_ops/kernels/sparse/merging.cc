// Elementwise ops on two sparse tensors, whose results have the indices of both.
#include "kernels/array/sparse.h"
#include "kernels/sparse/results.h"
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Sets `to` from two values, of which one may be null. Says whether the result is kept.
using Combine = bool (*)(const char* a, const char* b, double least, char* to);

// Only a sum of two values is dropped for being small.
template <class T>
bool Add(const char* a, const char* b, double least, char* to) {
  if (!a || !b) return Store(to, Load<T>(a ? a : b)), true;
  const auto sum = Load<ValueVec<T>>(a) + Load<ValueVec<T>>(b);
  Store(to, sum);
  if constexpr (sizeof(T) > sizeof(PartOf<T>)) {
    const double real = __builtin_fabs(sum[0]), imag = __builtin_fabs(sum[1]);
    if (least <= 0 || real >= least || imag >= least) return real == real && imag == imag;
    return (real / least) * (real / least) + (imag / least) * (imag / least) >= 1;
  } else {
    return __builtin_fabs(double(sum[0])) >= least;
  }
}

// A value that is left out is 0.
template <class T, bool kIsMaximum>
bool Choose(const char* a, const char* b, double, char* to) {
  const T x = a ? Load<T>(a) : 0, y = b ? Load<T>(b) : 0;
  return Store(to, (kIsMaximum ? x < y : y < x) || y != y ? y : x), true;
}

class Merge {
 protected:
  __attribute__((noinline)) bool Compute(const Call& call, Combine combine, double least = 0) {
    Sparse a, b;
    if (!a.Read(call, 0, 1) || !b.Read(call, 3, 1)) return false;
    const int rank = a.shape.rank;
    if (b.shape.rank != rank || memcmp(a.shape.dims, b.shape.dims, rank * sizeof(int64_t))) {
      return call.Fail("the two dense shapes differ");
    }
    const TfLiteType type = Computed(call.input(1).type);
    const size_t bytes = TypeSize(type), width = rank * sizeof(int64_t);
    const char* of_a = static_cast<const char*>(call.Widen(call.input(1), type, wide_[0]));
    const char* of_b = static_cast<const char*>(call.Widen(call.input(4), type, wide_[1]));
    char* values = call.Reserve(values_, a.count + b.count, bytes);
    const char** indices = call.Reserve<const char*>(indices_, a.count + b.count);
    if (!of_a || !of_b || !values || !indices) return false;
    size_t count = 0;
    for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
      // Positive if the next index of `b` comes first.
      int64_t lead = i == a.count ? 1 : j == b.count ? -1 : 0;
      for (int axis = 0; !lead && axis < rank; ++axis) lead = a.Index(i, axis) - b.Index(j, axis);
      indices[count] = lead > 0 ? b.indices.data + j * width : a.indices.data + i * width;
      count += combine(lead <= 0 ? of_a + i++ * bytes : nullptr,
                       lead >= 0 ? of_b + j++ * bytes : nullptr, least, values + count * bytes);
    }
    if (!OutputSparse(call, count, a.shape)) return false;
    char* to = Data(call.output(0));
    for (size_t k = 0; k < count; ++k) CopyBytes(to + k * width, indices[k], width);
    return call.Narrow(type, values, 1);
  }

 private:
  Scratch wide_[2], values_, indices_;
};

struct SparseAdd : record::SparseAdd, Merge {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    double least = 0;
    ForType<kTreal>(call.input(6).type, [&](auto zero) {
      return least = Load<decltype(zero)>(Data(call.input(6))), true;
    });
    return ForType<kT>(call.input(1).type,
                       [&](auto zero) { return Compute(call, Add<decltype(zero)>, least); });
  }
};

template <class Record, bool kIsMaximum>
struct Extreme : Record, Merge {
  bool Run(const Call& call) {
    return call.Defers() ||
           ForType<Computed(Record::kT)>(Computed(call.input(1).type), [&](auto zero) {
             return Compute(call, Choose<decltype(zero), kIsMaximum>);
           });
  }
};

using SparseSparseMaximum = Extreme<record::SparseSparseMaximum, true>;
using SparseSparseMinimum = Extreme<record::SparseSparseMinimum, false>;

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
