// Reductions. Floats are combined in float64 and pairwise, so that the error of a sum grows with
// the logarithm of its length. Each pass cuts the reduced axis into eight chunks and combines them
// lane by lane, which fills the vectors whichever axis that is.
#include "kernels/support/combiners.h"
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr size_t kChunks = 8;

// For each of `rows`, combines `chunks` consecutive runs of `width` values into one run.
struct Fold {
  size_t rows, chunks, width, from_step, to_step;
};

template <class Op, int kRun, class Source, class Total>
void FoldRuns(Fold fold, const Source* from, Total* to) {
  using V = Vec<Total, kRun>;
  for (size_t row = 0; row < fold.rows; ++row, from += fold.from_step, to += fold.to_step) {
    Cover<kRun>(fold.width, [&](size_t k) {
      const auto load = [&](size_t chunk) {
        return Convert<V>(Load<Vec<Source, kRun>>(from + chunk * fold.width + k));
      };
      const auto pair = [&](size_t chunk) { return Op::Combine(load(chunk), load(chunk + 1)); };
      const auto four = [&](size_t chunk) { return Op::Combine(pair(chunk), pair(chunk + 2)); };
      if (fold.chunks == kChunks) return Store(to + k, Op::Combine(four(0), four(4)));
      V total = fold.chunks & 4 ? four(0) : load(0);
#pragma nounroll
      for (size_t chunk = fold.chunks & 4 ? 4 : 1; chunk < fold.chunks; ++chunk) {
        total = Op::Combine(total, load(chunk));
      }
      Store(to + k, total);
    });
  }
}

// In each row, another call makes the first `skipped` results, from kChunks values each.
template <class Op, class Source, class Total>
void FoldChunks(Fold fold, const void* from, size_t skipped, void* to) {
  constexpr int kWide = kLanes<Vec<Total>>;
  // Narrow integers have so many lanes that a short axis would never fill them.
  constexpr int kFewer = Least(kWide, 8);
  const auto run = fold.width >= kWide    ? FoldRuns<Op, kWide, Source, Total>
                   : fold.width >= kFewer ? FoldRuns<Op, kFewer, Source, Total>
                                          : FoldRuns<Op, Op::kParts, Source, Total>;
  run(fold, static_cast<const Source*>(from) + kChunks * skipped,
      static_cast<Total*>(to) + skipped);
}

using Folder = void (*)(Fold, const void* from, size_t skipped, void* to);

// What a type is combined as. Integers wrap around as in TensorFlow, but not on the way to a mean.
template <class T, bool kAverages>
auto TotalOf() {
  if constexpr (!__is_integral(T)) {
    return double{};
  } else if constexpr (!kAverages) {
    return T{};
  } else if constexpr (__is_signed(T)) {
    return int64_t{};
  } else {
    return uint64_t{};
  }
}

struct Reduction {
  // Shapes the output, and then calls `compute` with which axes are reduced.
  template <class Compute>
  bool Reduce(const Call& call, bool keep_dims, Compute compute) {
    // It is the only field of the builtins' options.
    if (call.builtin_options()) keep_dims = *static_cast<const bool*>(call.builtin_options());
    if (call.Defers(1)) return true;
    const TfLiteTensor& x = call.input(0);
    Integers axes;
    if (!call.ReadIntegers(1, "axis", &axes)) return false;
    bool reduces[kMaxRank] = {};
    for (size_t k = 0; k < axes.size; ++k) {
      int axis;
      if (!call.ToAxis(axes[k], Rank(x), &axis)) return false;
      reduces[axis] = true;
    }
    Shape shape;
    for (int axis = 0; axis < Rank(x); ++axis) {
      if (!reduces[axis] || keep_dims) shape.Push(reduces[axis] ? 1 : Dim(x, axis));
    }
    if (!call.Output(0, shape)) return false;
    return call.IsDone() || compute(reduces);
  }

  template <class Op, class T, bool kAverages>
  bool Combine(const Call& call, const bool* reduces) {
    using Total = decltype(TotalOf<T, kAverages>());
    constexpr size_t kParts = kLanes<ValueVec<T>>;
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    const size_t size = ElementCount(y) * kParts, count = ElementCount(x) / ElementCount(y);
    if (count == 1 && x.type == y.type) return call.Narrow(x.type, x.data);
    Total* totals;
    if (count == 0) {
      if (!(totals = call.Reserve<Total>(partials[0], size))) return false;
      const auto identity = Identity<Op, Vec<Total, kParts>>();
      for (size_t k = 0; k < size; k += kParts) Store(totals + k, identity);
    } else {
      const void* values = call.Widen(x, Computed(x.type), widened);
      if (!values) return false;
      totals = static_cast<Total*>(FoldAxes(call, reduces, values, FoldChunks<Op, PartOf<T>, Total>,
                                            FoldChunks<Op, Total, Total>));
      if (!totals) return false;
    }
    // In TensorFlow the mean of nothing is NaN, but 0 in the complex and integer types.
    if (kAverages && (count || __is_floating_point(T))) {
      for (size_t k = 0; k < size; ++k) totals[k] /= Total(count);
    }
    if constexpr (__is_integral(T)) {
      for (size_t k = 0; k < size; ++k) Data<T>(y)[k] = totals[k];
      return true;
    }
    return call.Narrow(kParts == 2 ? kTfLiteComplex128 : kTfLiteFloat64, totals);
  }

  // Takes adjacent reduced axes together, from the inside out. Null when out of memory.
  void* FoldAxes(const Call& call, const bool* reduces, const void* values, Folder first_fold,
                 Folder later_fold) {
    const TfLiteTensor& x = call.input(0);
    size_t inner = IsComplex(x.type) ? 2 : 1, passes = 0;
    void* totals = nullptr;
    const auto pass = [&](size_t rows, size_t length) -> size_t {
      const size_t per_chunk = length / kChunks, rest = length % kChunks;
      const size_t left = per_chunk + (rest > 0), from_step = length * inner,
                   to_step = left * inner;
      const Folder fold = passes ? later_fold : first_fold;
      if (!(totals = call.Reserve<double>(partials[passes++ % 2], rows * to_step))) return 0;
      const size_t width = per_chunk * inner;
      if (width) fold({rows, kChunks, width, from_step, to_step}, values, 0, totals);
      if (rest) fold({rows, rest, inner, from_step, to_step}, values, width, totals);
      values = totals;
      return left;
    };
    for (int axis = Rank(x) - 1; axis >= 0; --axis) {
      size_t length = 1;
      for (; axis >= 0 && (reduces[axis] || Dim(x, axis) == 1); --axis) length *= Dim(x, axis);
      while (length > 1) length = pass(Span(x, 0, axis + 1), length);
      if (!length) return nullptr;
      if (axis >= 0) inner *= Dim(x, axis);
    }
    if (!passes) pass(1, 1);
    return totals;
  }

  Scratch widened, partials[2];
};

template <class Record, class Op, bool kAverages = false>
struct Reducer : Record, Reduction {
  bool Run(const Call& call) {
    return Reduce(call, this->keep_dims, [&](const bool* reduces) {
      return ForType<Computed(Record::kT)>(Computed(call.input(0).type), [&](auto zero) {
        using T = decltype(zero);
        return Combine<OpOn<Op, T>, T, kAverages>(call, reduces);
      });
    });
  }
};

using Sum = Reducer<record::Sum, Plus>;
using Mean = Reducer<record::Mean, Plus, true>;
using Prod = Reducer<record::Prod, Times>;
using Max = Reducer<record::Max, Larger>;
using Min = Reducer<record::Min, Smaller>;

// The first index of the largest or smallest value. As in TensorFlow, it passes over NaN.
template <bool kLargest, class T>
void FindExtrema(const TfLiteTensor& x, int axis, const void* data, T worst,
                 const TfLiteTensor& y) {
  const size_t rows = Span(x, 0, axis), length = Dim(x, axis), inner = Span(x, axis + 1, Rank(x));
  const size_t index_bytes = TypeSize(y.type);
  const T* values = static_cast<const T*>(data);
  char* to = Data(y);
  for (size_t row = 0; row < rows; ++row, values += length * inner) {
    for (size_t k = 0; k < inner; ++k, to += index_bytes) {
      T best = worst;
      uint64_t found = 0;
      for (size_t index = 0; index < length; ++index) {
        const T value = values[index * inner + k];
        if (kLargest ? value > best : value < best) best = value, found = index;
      }
      CopyBytes(to, reinterpret_cast<const char*>(&found), index_bytes);
    }
  }
}

template <class Record, bool kLargest>
struct ArgExtremum : Record {
  bool Run(const Call& call) {
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    if (call.Defers(1)) return true;
    int axis;
    if (!call.ReadAxis(1, Rank(x), &axis)) return false;
    Shape shape;
    shape.Extend(x, 0, axis);
    shape.Extend(x, axis + 1, Rank(x));
    if (!call.Output(0, shape)) return false;
    if (call.preparing()) return true;
    if (!Dim(x, axis)) return call.Fail("axis %d of shape %s is empty", axis, ShapeText(x).text);
    if (call.IsDone()) return true;

    const TfLiteType type = Computed(x.type);
    const void* values = call.Widen(x, type, widened);
    if (!values) return false;
    return ForType<Computed(Record::kT)>(type, [&](auto zero) {
      using One = ValueVec<decltype(zero)>;
      const One worst = kLargest ? Identity<Larger, One>() : Identity<Smaller, One>();
      FindExtrema<kLargest>(x, axis, values, worst[0], y);
      return true;
    });
  }

  Scratch widened;
};

using ArgMax = ArgExtremum<record::ArgMax, true>;
using ArgMin = ArgExtremum<record::ArgMin, false>;

}  // namespace

}  // namespace tflite_ops::TFLITE_OPS_ISA
