// The ops that count values into bins.
#include "kernels/array/scatter.h"
#include "kernels/array/sparse.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Adds a 1 for each update into output 0, or with `is_binary` writes it.
template <uint32_t kTypes>
Scatter Counter(const Call& call, bool is_binary, char (&one)[8]) {
  const TfLiteTensor& y = call.output(0);
  Clear(y);
  ForType<kTypes>(y.type, [&](auto zero) { return Store(one, decltype(zero){1}), true; });
  const size_t bytes = TypeSize(y.type);
  return {is_binary ? Replacer(bytes) : CombinerOf<Plus, kTypes>(y.type),
          y.data,
          ElementCount(y),
          bytes,
          one,
          0};
}

// What the Bincount ops share. Their last two inputs are the number of bins, and the weights.
struct Bins {
  // `shape` has the number of rows, if the output has rows. `row_of` gets each position in turn.
  template <uint32_t kTypes, class RowOf>
  bool Count(const Call& call, int values_input, Shape shape, RowOf row_of) const {
    const TfLiteTensor& weights = call.input(call.input_count() - 1);
    int64_t size;
    if (!call.ReadInteger(call.input_count() - 2, "size", &size) || !call.CheckSize("size", size)) {
      return false;
    }
    const bool has_rows = shape.rank;
    shape.Push(size);
    if (!call.Output(0, shape)) return false;
    if (call.preparing()) return true;
    Integers values;
    if (!call.ReadIntegers(values_input, "the values", &values)) return false;
    char one[8];
    Scatter scatter = Counter<kTypes>(call, is_binary, one);
    if (const size_t count = is_binary ? 0 : ElementCount(weights)) {
      if (count < values.size || (count > values.size && !has_rows)) {
        return call.Fail("there are %zu weights for %zu values", count, values.size);
      }
      scatter.from = Data(weights), scatter.from_step = scatter.bytes;
    }
    return scatter.Run(values.size, [&](size_t first, size_t count, int64_t* __restrict bins) {
      if (!ReadIndices(call, "value", values, first, count, size, refused, bins)) return false;
      for (size_t k = 0; has_rows && k < count; ++k) {
        const int64_t start = row_of(first + k) * size;
        bins[k] = uint64_t(bins[k]) < uint64_t(size) ? start + bins[k] : -1;
      }
      return true;
    });
  }

  bool is_binary;
  Refused refused = kNegativeIndices;
};

struct Bincount : record::Bincount {
  bool Run(const Call& call) {
    return call.Defers(1) || Bins{false}.Count<kT>(call, 0, Shape(), [](size_t) { return 0; });
  }
};

struct DenseBincount : record::DenseBincount {
  bool Run(const Call& call) {
    if (call.Defers(1)) return true;
    const TfLiteTensor &x = call.input(0), &weights = call.input(2);
    if (ElementCount(weights) && !Shape(x).Matches(weights)) {
      return call.Fail("the weights have shape %s, and the values %s", ShapeText(weights).text,
                       ShapeText(x).text);
    }
    const size_t width = Rank(x) == 2 ? Dim(x, 1) : 0;
    size_t row = 0, end = width;
    const auto row_of = [&](size_t k) { return k < end ? row : (end += width, ++row); };
    return Bins{binary_output}.Count<kT>(call, 0, Rank(x) == 2 ? Shape::Of(Dim(x, 0)) : Shape(),
                                         row_of);
  }
};

struct RaggedBincount : record::RaggedBincount {
  bool Run(const Call& call) {
    if (call.Defers(2)) return true;
    const size_t count = ElementCount(call.input(0)), values = ElementCount(call.input(1));
    Integers splits;
    if (!call.preparing() && !call.ReadIntegers(0, "splits", &splits)) return false;
    if (!count || (!call.preparing() && (splits[0] || splits[count - 1] != int64_t(values)))) {
      return call.Fail("splits must start with 0 and end with the number of values, %zu", values);
    }
    int64_t row = -1, end = 0;
    const auto row_of = [&](size_t k) {
      while (int64_t(k) >= end) end = splits[++row + 1];
      return row;
    };
    return Bins{binary_output}.Count<kT>(call, 1, Shape::Of(count - 1), row_of);
  }
};

struct SparseBincount : record::SparseBincount {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    Sparse x;
    if (!x.Read(call, 0, 1)) return false;
    const bool has_rows = x.shape.rank > 1;
    // With rows, TensorFlow passes over negative values.
    const Bins bins = {binary_output, has_rows ? kNoIndices : kNegativeIndices};
    return bins.Count<kT>(call, 1, has_rows ? Shape::Of(x.shape.dims[0]) : Shape(),
                          [&](size_t k) { return x.Index(k, 0); });
  }
};

struct HistogramFixedWidth : record::HistogramFixedWidth {
  bool Run(const Call& call) {
    if (call.Defers(2)) return true;
    int64_t bins;
    if (!call.ReadInteger(2, "nbins", &bins) || !call.CheckSize("nbins", bins, 1) ||
        !call.Output(0, Shape::Of(bins))) {
      return false;
    }
    if (ElementCount(call.input(1)) != 2) return call.Fail("value_range must have 2 values");
    return call.preparing() || ForType<kT>(call.input(0).type, [&](auto zero) {
             return Count<decltype(zero)>(call, bins);
           });
  }

  template <class T>
  static bool Count(const Call& call, double bins) {
    const char *values = Data(call.input(0)), *range = Data(call.input(1));
    const T low = Load<T>(range), high = Load<T>(range + sizeof(T));
    // Dividing first keeps the widest range from overflowing.
    const double step = double(high) / bins - double(low) / bins;
    if (!(low < high && (bins == 1 || (step > 0 && step < __builtin_inf())))) {
      return call.Fail("value_range is [%g, %g], and must be finite and rising", double(low),
                       double(high));
    }
    char one[8];
    Scatter scatter = Counter<kDtype>(call, false, one);
    return scatter.Run(
        ElementCount(call.input(0)), [&](size_t first, size_t count, int64_t* __restrict rows) {
          // TensorFlow does not look at the values of a single bin, so they may be NaN.
          if (bins == 1) return memset(rows, 0, count * sizeof(*rows)), true;
          int nans = 0;
          for (size_t k = 0; k < count; ++k) {
            const T value = Load<T>(values + (first + k) * sizeof(T));
            nans += value != value;
            rows[k] = int32_t(Least(bins - 1, (double(Greatest(low, value)) - double(low)) / step));
          }
          return !nans || call.Fail("a value is NaN");
        });
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
