// The ops that read or make nested row splits.
#include "kernels/sparse/splits.h"
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct RaggedTensorToSparse : record::RaggedTensorToSparse {
  bool Run(const Call& call) {
    const int levels = static_cast<int>(RAGGED_RANK);
    const TfLiteTensor& values = call.input(levels);
    const int rank = levels + Rank(values);
    const size_t count = ElementCount(values);
    if (rank > kMaxRank) return call.Fail("it has more than %d axes", kMaxRank);
    if (!call.Output(0, Shape::Of(count, rank)) || !call.Output(1, Shape::Of(count)) ||
        !call.Output(2, Shape::Of(rank))) {
      return false;
    }
    if (call.preparing()) return true;
    Splits splits[kMaxRank];
    if (!ReadNestedSplits(call, levels, splits)) return false;
    Shape shape = Shape::Of(splits[0].rows());
    for (int level = 0; level < levels; ++level) shape.Push(LongestRow(splits[level]));
    shape.Extend(values, 1, Rank(values));
    if (count) WriteIndices(splits, levels, shape, Data<int64_t>(call.output(0)));
    return call.Narrow(values.type, values.data, 1) && call.Narrow(kTfLiteInt64, shape.dims, 2);
  }

  static size_t LongestRow(const Splits& splits) {
    size_t longest = 0;
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t row = 0; row < splits.rows(); ++row) {
      longest = Greatest(longest, splits.Start(row + 1) - splits.Start(row));
    }
    return longest;
  }

  static void WriteIndices(const Splits* splits, int levels, const Shape& shape, int64_t* to) {
    const Splits& innermost = splits[levels - 1];
    size_t outer_rows[kMaxRank] = {};
    int64_t index[kMaxRank] = {};
    for (size_t row = 0; row < innermost.rows(); ++row) {
      size_t item = row;
      for (int level = levels - 1; level--; item = outer_rows[level]) {
        size_t& outer = outer_rows[level];
        while (splits[level].Start(outer + 1) <= item) ++outer;
        index[level + 1] = item - splits[level].Start(outer);
      }
      index[0] = item;
      const int64_t length = innermost[row + 1] - innermost[row];
      for (index[levels] = 0; index[levels] < length; to += shape.rank) {
#pragma clang loop vectorize(disable) unroll(disable)
        for (int axis = 0; axis < shape.rank; ++axis) to[axis] = index[axis];
        int axis = shape.rank - 1;
        while (++index[axis] == shape.dims[axis] && axis > levels) index[axis--] = 0;
      }
    }
  }
};

struct RaggedGather : record::RaggedGather {
  // The items of some level that one index picks.
  struct Picked {
    size_t first, end;
  };

  bool Run(const Call& call) {
    if (call.Defers()) return true;
    const int levels = static_cast<int>(PARAMS_RAGGED_RANK);
    const TfLiteTensor &values = call.input(levels), &given = call.input(levels + 1);
    // The axes of the indices become ragged ones, and a scalar takes one away.
    const int added = Rank(given) - 1;
    if (OUTPUT_RAGGED_RANK != levels + added) {
      return call.Fail("indices of shape %s do not fit OUTPUT_RAGGED_RANK", ShapeText(given).text);
    }
    Splits splits[kMaxRank];
    Integers indices;
    if (!ReadNestedSplits(call, levels, splits) ||
        !call.ReadIntegers(levels + 1, "indices", &indices)) {
      return false;
    }
    Picked* picks = call.Reserve<Picked>(picked, indices.size);
    if (!picks) return false;
    for (size_t k = 0; k < indices.size; ++k) {
      const int64_t row = indices[k];
      if (uint64_t(row) >= splits[0].rows()) return call.CheckIndex("index", row, splits[0].rows());
      picks[k] = {size_t(row), size_t(row) + 1};
    }
    for (int axis = 0; axis < added; ++axis) {
      const int64_t rows = Span(given, 0, axis + 1), width = Dim(given, axis + 1);
      if (!call.Output(axis, Shape::Of(rows + 1))) return false;
#pragma clang loop vectorize(disable) unroll(disable)
      for (int64_t row = 0; row <= rows; ++row) SetSplit(call.output(axis), row, row * width);
    }
    int64_t count = indices.size;
    if (!call.CheckSize("the number of indices", count)) return false;
    for (int level = 0; level < levels; ++level) {
      const int k = added + level;
      if (k >= 0 && !call.Output(k, Shape::Of(count + 1))) return false;
      count = StepIn(splits[level], picks, indices.size, k < 0 ? nullptr : &call.output(k));
    }
    Shape shape(values);
    shape.dims[0] = count;
    if (!call.Output(levels + added, shape)) return false;
    const size_t bytes = BytesFrom(values, 1);
    char* to = Data(call.output(levels + added));
    for (size_t k = 0; count && bytes && k < indices.size; ++k) {
      const size_t size = (picks[k].end - picks[k].first) * bytes;
      CopyBytes(to, Data(values) + picks[k].first * bytes, size);
      to += size;
    }
    return true;
  }

  // Goes from the picked rows to their items, and counts those.
  static int64_t StepIn(const Splits& splits, Picked* picks, size_t count,
                        const TfLiteTensor* output) {
    int64_t items = 0;
    size_t written = 0;
    for (Picked* each = picks; each < picks + count; ++each) {
      const size_t first = splits.Start(each->first), end = splits.Start(each->end);
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t row = each->first; output && row < each->end; ++row) {
        SetSplit(*output, written++, items + (splits.Start(row) - first));
      }
      items += end - first;
      *each = {first, end};
    }
    if (output) SetSplit(*output, written, items);
    return items;
  }

  Scratch picked;
};

struct RaggedRange : record::RaggedRange {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    int rows = -1;
    for (int k = 0; k < 3; ++k) {
      if (!Rank(call.input(k))) continue;
      if (rows >= 0 && Dim(call.input(k), 0) != rows) {
        return call.Fail("starts, limits and deltas must have one length");
      }
      rows = Dim(call.input(k), 0);
    }
    if (rows < 0) rows = 1;
    return call.Output(0, Shape::Of(rows + int64_t{1})) &&
           ForType<kT>(call.input(0).type,
                       [&](auto zero) { return Count<decltype(zero)>(call, rows); });
  }

  // Any length past the limit of a tensor may be given as that limit.
  template <class T>
  static int64_t Length(T start, T limit, T delta) {
    constexpr int64_t kTooLong = int64_t{INT32_MAX} + 1;
    if (delta > 0 ? limit <= start : limit >= start) return 0;
    if constexpr (__is_integral(T)) {
      const uint64_t sign = delta > 0 ? 1 : -1, span = (uint64_t(limit) - uint64_t(start)) * sign;
      return Least<uint64_t>(delta == 1 ? span : (span - 1) / (delta * sign) + 1, kTooLong);
    } else {
      const T steps = (limit - start) / delta;
      if (!(steps < T(kTooLong))) return kTooLong;
      const int32_t whole = static_cast<int32_t>(steps);
      return whole + int64_t{T(whole) < steps};
    }
  }

  template <class T>
  static bool Count(const Call& call, size_t rows) {
    const char* given[3];
    size_t steps[3];
    for (int k = 0; k < 3; ++k) {
      given[k] = Data(call.input(k)), steps[k] = Rank(call.input(k)) * sizeof(T);
    }
    const auto at = [&](int k, size_t row) { return Load<T>(given[k] + row * steps[k]); };
    const TfLiteTensor& output = call.output(0);
    int64_t total = 0;
    SetSplit(output, 0, 0);
    for (size_t row = 0; row < rows; ++row) {
      if (at(2, row) == 0) return call.Fail("a delta is 0");
      SetSplit(output, row + 1, total += Length(at(0, row), at(1, row), at(2, row)));
    }
    if (!call.Output(1, Shape::Of(total))) return false;
    const Integers splits = {Data(output), rows + 1, output.type};
    T* to = Data<T>(call.output(1));
    for (size_t row = 0, k = 0; row < rows; ++row) {
      // The lane of a vector wraps around, as the step after the last may.
      Vec<T, 1> value = {at(0, row)};
      const T delta = at(2, row);
#pragma clang loop vectorize(disable) unroll(disable)
      for (const size_t end = splits[row + 1]; k < end; ++k, value += delta) to[k] = value[0];
    }
    return true;
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
