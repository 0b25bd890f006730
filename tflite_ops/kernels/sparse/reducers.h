// Combines the values of a sparse tensor that `Order` has put in one group.
#ifndef TFLITE_OPS_KERNELS_SPARSE_REDUCERS_H_
#define TFLITE_OPS_KERNELS_SPARSE_REDUCERS_H_

#include "kernels/sparse/order.h"
#include "kernels/support/combiners.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// Combines the values from `first` up to `end` in order.
using Reducer = void (*)(const char* values, const Order& order, size_t first, size_t end,
                         char* to);

// Floats are added in float64, so a long sum loses nothing. Integers wrap around.
template <class Part, int kParts>
void Sum(const char* values, const Order& order, size_t first, size_t end, char* to) {
  for (int part = 0; part < kParts; ++part) {
    decltype(Part{} + uint64_t{}) zero = 0;
    auto total = [&] {
      if constexpr (__is_integral(Part))
        return zero;
      else
        return double(zero);
    }();
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t k = first; k < end; ++k) {
      total += Load<Part>(values + (order[k] * kParts + part) * sizeof(Part));
    }
    Store(to + part * sizeof(Part), Part(total));
  }
}

template <class T>
void Largest(const char* values, const Order& order, size_t first, size_t end, char* to) {
  T largest = Load<T>(values + order[first] * sizeof(T));
#pragma clang loop vectorize(disable) unroll(disable)
  for (size_t k = first + 1; k < end; ++k) {
    const T value = Load<T>(values + order[k] * sizeof(T));
    if (value > largest || value != value) largest = value;
  }
  Store(to, largest);
}

template <uint32_t kTypes, bool kIsSum = true>
Reducer ReducerOf(TfLiteType type) {
  Reducer found = nullptr;
  ForType<Computed(kTypes)>(Computed(type), [&](auto zero) {
    using T = decltype(zero);
    if constexpr (kIsSum) {
      return found = Sum<PartOf<T>, sizeof(T) / sizeof(PartOf<T>)>, true;
    } else {
      return found = Largest<T>, true;
    }
  });
  return found;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_SPARSE_REDUCERS_H_
