// How often each integer occurs in each row, as a sparse tensor.
#include "kernels/sparse/reducers.h"
#include "kernels/sparse/results.h"
#include "kernels/sparse/splits.h"
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// The values that are counted are the last index of each entry.
class Counts {
 protected:
  // Gives the room for each value's row, all 0, or null.
  __attribute__((noinline)) uint32_t* Start(const Call& call, int values_input) {
    const TfLiteTensor &values = call.input(values_input), &weights = Weights(call);
    if (ElementCount(weights) && !Shape(values).Matches(weights)) {
      call.Fail("the weights have shape %s, and the values %s", ShapeText(weights).text,
                ShapeText(values).text);
      return nullptr;
    }
    if (!call.ReadIntegers(values_input, "the values", &values_) ||
        !call.CheckSize("the number of values", values_.size) ||
        !(rows_ = call.Reserve<uint32_t>(row_memory_, values_.size))) {
      return nullptr;
    }
    return static_cast<uint32_t*>(memset(rows_, 0, values_.size * sizeof *rows_));
  }

  // `row_count` is -1 for a result with no rows.
  template <class Record>
  bool Count(const Call& call, const Record& record, int64_t row_count) {
    const TfLiteType type = call.output(1).type;
    return ForType<Record::kOutputType>(type, [&](auto zero) {
      using T = decltype(zero);
      const auto fill = [](char* to, size_t count) { Store(to, T(count)); };
      return Count(call, record.minlength, record.maxlength, record.binary_output, row_count,
                   Sum<T, 1>, fill);
    });
  }

 private:
  static const TfLiteTensor& Weights(const Call& call) {
    return call.input(call.input_count() - 1);
  }

  __attribute__((noinline)) bool Count(const Call& call, int64_t least, int64_t most,
                                       bool is_binary, int64_t row_count, Reducer sum,
                                       void (*store)(char* to, size_t count)) {
    const int rank = 1 + (row_count >= 0);
    const size_t bytes = TypeSize(call.output(1).type);
    const bool has_weights = ElementCount(Weights(call)) && !is_binary;
    char* const indices = call.Reserve(indices_, values_.size, rank * sizeof(int64_t));
    char* const weights = call.Reserve(weights_, has_weights * values_.size, bytes);
    if (!indices || !weights) return false;
    Sparse x;
    x.indices.data = indices, x.count = 0;
    int64_t *index = reinterpret_cast<int64_t*>(indices), largest = 0;
    for (size_t k = 0; k < values_.size; ++k) {
      const int64_t value = values_[k];
      if (value < 0 || (most < 0 && value == INT64_MAX)) {
        return call.CheckIndex("value", value, INT64_MAX);
      }
      if (most >= 0 && value >= most) continue;
      if (rank == 2) *index++ = rows_[k];
      largest = Greatest(largest, *index++ = value);
      if (has_weights) CopyBytes(weights + x.count * bytes, Data(Weights(call)) + k * bytes, bytes);
      ++x.count;
    }
    if (rank == 2) x.shape.Push(row_count);
    x.shape.Push(largest + 1);
    Shape shape = x.shape;
    shape.dims[rank - 1] = most >= 0 ? most : Greatest(largest + 1, least);
    if (!order_.Sort(call, x, kAllAxes) || !OutputSparse(call, order_.GroupCount(), shape)) {
      return false;
    }
    index = Data<int64_t>(call.output(0));
    char* to = Data(call.output(1));
    for (size_t first = 0, end; first < x.count; first = end, to += bytes) {
      if (rank == 2) *index++ = x.Index(order_[first], 0);
      *index++ = x.Index(order_[first], rank - 1);
      end = order_.GroupEnd(first);
      has_weights ? sum(weights, order_, first, end, to) : store(to, is_binary ? 1 : end - first);
    }
    return true;
  }

  Integers values_;
  uint32_t* rows_;
  Order order_;
  Scratch row_memory_, indices_, weights_;
};

struct DenseCountSparseOutput : record::DenseCountSparseOutput, Counts {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    uint32_t* rows = Start(call, 0);
    if (!rows) return false;
    const TfLiteTensor& x = call.input(0);
    if (Rank(x) == 1) return Count(call, *this, -1);
    for (int row = 0; Dim(x, 1) && row < Dim(x, 0); ++row) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (int k = Dim(x, 1); k--;) *rows++ = row;
    }
    return Count(call, *this, Dim(x, 0));
  }
};

struct RaggedCountSparseOutput : record::RaggedCountSparseOutput, Counts {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    Splits splits;
    uint32_t* rows = Start(call, 1);
    if (!rows || !splits.Read(call, 0, ElementCount(call.input(1)))) return false;
    for (size_t row = 0, k = 0; row < splits.rows(); ++row) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (const size_t end = splits.Start(row + 1); k < end;) rows[k++] = row;
    }
    return Count(call, *this, splits.rows());
  }
};

struct SparseCountSparseOutput : record::SparseCountSparseOutput, Counts {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    Sparse x;
    uint32_t* rows = Start(call, 1);
    if (!rows || !x.Read(call, 0, 1)) return false;
    if (x.shape.rank == 1) return Count(call, *this, -1);
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t k = 0; k < x.count; ++k) rows[k] = x.Index(k, 0);
    return call.CheckSize("the number of rows", x.shape.dims[0]) &&
           Count(call, *this, x.shape.dims[0]);
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
