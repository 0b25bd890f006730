// Running sums and products. Each is taken in order, so it rounds as TensorFlow's does.
#include "kernels/support/combiners.h"
#include "kernels/support/kernel.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// A tensor as [rows, length, inner], scanned along the middle axis. Complex parts count in `inner`.
struct Layout {
  size_t rows, length, inner;
  bool exclusive, reverse;

  size_t Start(size_t row) const { return (row * length + (reverse ? length - 1 : 0)) * inner; }
  ptrdiff_t Step() const { return reverse ? -ptrdiff_t(inner) : ptrdiff_t(inner); }
};

// The compiler would carry a vector of one float around a loop in an integer register.
template <class T, int kCount, bool = __is_integral(T)>
struct Lanes {
  using Type = Vec<T, kCount>;
};

template <class T>
struct Lanes<T, 1, false> {
  using Type = T;
};

// Scans kChains sequences of values at once, `apart` from one another, to hide the latency.
template <class Op, int kChains, class T>
void ScanChains(Layout layout, ptrdiff_t at, size_t apart, const T* from, T* to) {
  using V = typename Lanes<T, Op::kParts>::Type;
  const ptrdiff_t step = layout.Step(), lag = layout.exclusive ? step : 0;
  V totals[kChains];
  for (int chain = 0; chain < kChains; ++chain) {
    totals[chain] = BitCast<V>(Identity<Op, Vec<T, Op::kParts>>());
    Store(to + at + chain * apart, totals[chain]);
  }
#pragma nounroll
  for (size_t k = layout.exclusive; k < layout.length; ++k, at += step) {
#pragma unroll
    for (int chain = 0; chain < kChains; ++chain) {
      totals[chain] = Op::Combine(totals[chain], Load<V>(from + at + chain * apart));
      Store(to + at + lag + chain * apart, totals[chain]);
    }
  }
}

template <class Op, class T>
void Scan(Layout layout, const void* input, void* output) {
  using V = Vec<T>;
  const T* from = static_cast<const T*>(input);
  T* to = static_cast<T*>(output);
  if (layout.inner < kLanes<V>) {
    constexpr size_t kChains = 4;
    for (size_t row = 0; row < layout.rows;) {
      const bool is_full = row + kChains <= layout.rows;
      const auto scan = is_full ? ScanChains<Op, kChains, T> : ScanChains<Op, 1, T>;
      for (size_t k = 0; k < layout.inner; k += Op::kParts) {
        scan(layout, layout.Start(row) + k, layout.length * layout.inner, from, to);
      }
      row += is_full ? kChains : 1;
    }
    return;
  }
  const ptrdiff_t step = layout.Step(), lag = layout.exclusive ? step : 0;
  const V identity = Identity<Op, V>();
  for (size_t row = 0; row < layout.rows; ++row) {
    ptrdiff_t at = layout.Start(row);
    Cover<kLanes<V>>(layout.inner, [&](size_t k) {
      Store(to + at + k, lag ? identity : Op::Combine(identity, Load<V>(from + at + k)));
    });
    for (size_t index = 1; index < layout.length; ++index) {
      const T* before = to + at;
      at += step;
      Cover<kLanes<V>>(layout.inner, [&](size_t k) {
        Store(to + at + k, Op::Combine(Load<V>(before + k), Load<V>(from + (at - lag) + k)));
      });
    }
  }
}

// What a type is scanned as. Integers are unsigned, so that they wrap.
template <class T>
auto Wrapping(T value) {
  if constexpr (__is_integral(T)) {
    using Unsigned = __make_unsigned(T);
    return Unsigned(value);
  } else {
    return value;
  }
}

template <class Record, class Op>
struct Cumulative : Record {
  bool Run(const Call& call) {
    const TfLiteTensor& x = call.input(0);
    if (!call.Output(0, Shape(x))) return false;
    if (call.preparing()) return true;
    int axis;
    if (!call.ReadAxis(1, Rank(x), &axis)) return false;
    if (call.IsDone()) return true;
    const TfLiteType type = Computed(x.type);
    const void* values = call.Widen(x, type, wide_input);
    void* totals = call.WideOutput(type, wide_output);
    if (!values || !totals) return false;
    const size_t inner = Span(x, axis + 1, Rank(x)) * (IsComplex(type) ? 2 : 1);
    const Layout layout = {Span(x, 0, axis), size_t(Dim(x, axis)), inner, this->exclusive,
                           this->reverse};
    return ForType<Computed(Record::kT)>(type, [&](auto zero) {
      using T = decltype(zero);
      Scan<OpOn<Op, T>, decltype(Wrapping(PartOf<T>()))>(layout, values, totals);
      return call.Narrow(type, totals);
    });
  }

  Scratch wide_input, wide_output;
};

using Cumsum = Cumulative<record::Cumsum, Plus>;
using Cumprod = Cumulative<record::Cumprod, Times>;

}  // namespace

}  // namespace tflite_ops::TFLITE_OPS_ISA
