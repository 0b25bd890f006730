// The closest rows that never rise, by pooling adjacent violators.
#include "kernels/support/kernel.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <class T>
struct Pool {
  T sum, mean;
  int32_t size;
};

template <class T>
void Regress(const T* x, size_t length, Pool<T>* pools, T* y, int32_t* ids) {
  int32_t count = 0;
  for (size_t k = 0; k < length; ++k) {
    Pool<T> last = {x[k], x[k], 1};
    for (; count && last.mean > pools[count - 1].mean; --count) {
      last.sum += pools[count - 1].sum, last.size += pools[count - 1].size;
      last.mean = last.sum / last.size;
    }
    pools[count++] = last;
  }
  for (int32_t id = 0; id < count; ++id) {
#pragma clang loop unroll(disable)
    for (int32_t k = 0; k < pools[id].size; ++k) *y++ = pools[id].mean, *ids++ = id;
  }
}

struct IsotonicRegression : record::IsotonicRegression {
  bool Run(const Call& call) {
    const TfLiteTensor& input = call.input(0);
    if (!call.Output(0, Shape(input)) || !call.Output(1, Shape(input))) return false;
    if (call.IsDone()) return true;
    const TfLiteType type = Computed(call.output(0).type);
    const size_t count = ElementCount(input);
    const size_t length = Rank(input) ? Dim(input, Rank(input) - 1) : 1;
    const void* x = call.Widen(input, type, wide_input);
    void* y = call.WideOutput(type, wide_output);
    void* pools = call.Reserve<Pool<double>>(stack, length);
    const auto typed = [&](auto zero) {
      using T = decltype(zero);
      for (size_t start = 0; start < count; start += length) {
        Regress(static_cast<const T*>(x) + start, length, static_cast<Pool<T>*>(pools),
                static_cast<T*>(y) + start, Data<int32_t>(call.output(1)) + start);
      }
      return true;
    };
    return x && y && pools && ForType<Computed(kOutputDtype)>(type, typed) && call.Narrow(type, y);
  }

  Scratch wide_input, wide_output, stack;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
