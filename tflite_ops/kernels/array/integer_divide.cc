#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Rounded to zero. `y` is not 0.
template <class T>
T Quotient(T x, T y) {
  // Below this, the rounded quotient of two doubles never crosses an integer, and comes sooner.
  constexpr uint64_t kExact = uint64_t{1} << 52, kBias = T(-1) < T(0) ? kExact : 0;
  if (((x + kBias) | (y + kBias)) < 2 * kExact) {
    return T(int64_t(double(int64_t(x)) / double(int64_t(y))));
  }
  // The least integer over -1 would trap. It wraps, as in TensorFlow.
  return kBias && y == T(-1) ? T(0 - uint64_t(x)) : x / y;
}

template <class T>
bool Divide(const T* x, const T* y, size_t y_step, T* z, size_t count, bool rounds_down,
            bool gives_remainder) {
  const T floors = rounds_down && T(-1) < T(0) ? T(-1) : 0;
  for (size_t k = 0; k < count; ++k, y += y_step) {
    if (!*y) return false;
    const T quotient = Quotient(x[k], *y), remainder = T(x[k] - uint64_t(quotient) * *y);
    // All ones if the remainder is not 0 and its sign is not y's. A branch would be mispredicted.
    const T excess = ((remainder ^ *y) & (remainder | -remainder) & floors) >> (8 * sizeof(T) - 1);
    z[k] = gives_remainder ? remainder + (excess & *y) : quotient + excess;
  }
  return true;
}

struct IntegerDivide : record::IntegerDivide {
  // The size along an axis that is counted from the last.
  static int SizeOf(const TfLiteTensor& x, int back) {
    return back <= Rank(x) ? Dim(x, Rank(x) - back) : 1;
  }

  // The values of `x` in the output's shape, or null.
  static const void* Broadcast(const Call& call, const TfLiteTensor& x, Scratch& scratch) {
    const TfLiteTensor& z = call.output(0);
    if (ElementCount(x) == ElementCount(z)) return call.Widen(x, x.type, scratch);
    StridedCopy copy;
    for (int back = Rank(z); back > 0; --back) {
      const size_t step = SizeOf(x, back) == 1 ? 0 : BytesFrom(x, Rank(x) - back + 1);
      copy.Add(SizeOf(z, back), BytesFrom(z, Rank(z) - back + 1), step);
    }
    char* values = call.Reserve(scratch, ElementCount(z), TypeSize(z.type));
    if (values) copy.Run(values, Data(x), TypeSize(z.type));
    return values;
  }

  bool Run(const Call& call) {
    const TfLiteTensor &x = call.input(0), &y = call.input(1), &z = call.output(0);
    Shape shape;
    for (int back = Greatest(Rank(x), Rank(y)); back > 0; --back) {
      const int m = SizeOf(x, back), n = SizeOf(y, back);
      if (m != n && m != 1 && n != 1) return call.Fail("the shapes of x and y do not broadcast");
      shape.Push(m == 1 ? n : m);
    }
    if (!call.Output(0, shape)) return false;
    if (call.IsDone()) return true;
    const bool is_one = ElementCount(y) == 1;
    const void* dividends = Broadcast(call, x, full_x);
    const void* divisors = is_one ? call.Widen(y, y.type, full_y) : Broadcast(call, y, full_y);
    return dividends && divisors && ForType<kT>(z.type, [&](auto zero) {
             using T = decltype(zero);
             return Divide(static_cast<const T*>(dividends), static_cast<const T*>(divisors),
                           !is_one, Data<T>(z), ElementCount(z), rounds_down, gives_remainder) ||
                    call.Fail("integer division by zero");
           });
  }

  Scratch full_x, full_y;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
