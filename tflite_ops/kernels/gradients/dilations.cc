// The gradients of Dilation2D. Each window's goes to the first pixel and weight with the largest
// sum.
#include "kernels/gradients/add_scaled.h"
#include "kernels/nn/sliding.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct DilationGradient {
  template <class T>
  void Add(const Call& call, bool of_filter, const T* x, const T* filter, const T* dy, T* sums) {
    const Window &down = sliding.windows[1], &across = sliding.windows[2];
    const size_t channels = Dim(call.input(0), 3), cells = Span(call.input(2), 0, 3);
    for (size_t cell = 0; cell < cells; ++cell) {
      const size_t row = cell / across.count, image = row / down.count;
      const Window::Taps a = down.At(row % down.count), b = across.At(cell % across.count);
      for (size_t k = 0; k < channels; ++k, ++dy) {
        T best = 0, *winner = nullptr;
#pragma clang loop vectorize(disable) unroll(disable)
        for (size_t tap = 0; tap < a.count * b.count; ++tap) {
          const size_t i = tap / b.count, j = tap % b.count;
          const size_t line = image * down.length + a.position + i * down.rate;
          const size_t pixel = (line * across.length + b.position + j * across.rate) * channels + k;
          const size_t weight = ((a.first + i) * across.size + b.first + j) * channels + k;
          const T sum = x[pixel] + filter[weight];
          if (winner && !(sum > best)) continue;
          best = sum, winner = sums + (of_filter ? weight : pixel);
        }
        if (winner) *winner += *dy;
      }
    }
  }

  template <uint32_t kTypes>
  __attribute__((noinline)) bool Compute(const Call& call, bool of_filter) {
    const TfLiteTensor &x = call.input(0), &filter = call.input(1), &dy = call.input(2);
    for (int k = 0; k < 2; ++k) sliding.Along(k).size = Dim(filter, k);
    Shape shape(x);
    if (!sliding.Fit(call, &shape) || !call.Output(0, Shape(of_filter ? filter : x))) return false;
    if (Dim(filter, 2) != Dim(x, 3) || !shape.Matches(dy)) {
      return call.Fail("an input %s, a filter %s and a gradient %s do not fit each other",
                       ShapeText(x).text, ShapeText(filter).text, ShapeText(dy).text);
    }
    if (call.IsDone()) return true;
    const TfLiteType type = Computed(x.type);
    const void* operands[3];
    for (int k = 0; k < 3; ++k) {
      if (!(operands[k] = call.Widen(call.input(k), type, wide[k]))) return false;
    }
    void* sums = ZeroedOutput(call, type, wide[3]);
    return sums && ForType<Computed(kTypes)>(type, [&](auto zero) {
             using T = decltype(zero);
             const auto typed = [&](int k) { return static_cast<const T*>(operands[k]); };
             Add(call, of_filter, typed(0), typed(1), typed(2), static_cast<T*>(sums));
             return call.Narrow(type, sums);
           });
  }

  Sliding sliding;
  Scratch wide[4];
};

template <class Record, bool kOfFilter>
struct Backprop : Record, DilationGradient {
  bool Init(const Node& node) {
    return sliding.Init(node, 2, this->strides, this->padding) &&
           sliding.Read(node, "rates", this->rates, &Window::rate);
  }

  bool Run(const Call& call) { return Compute<Record::kT>(call, kOfFilter); }
};

using Dilation2DBackpropInput = Backprop<record::Dilation2DBackpropInput, false>;
using Dilation2DBackpropFilter = Backprop<record::Dilation2DBackpropFilter, true>;

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
