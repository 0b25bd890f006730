#include "kernels/support/kernel.h"
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <class T>
const T* Aligned(const Call& call, int k, Scratch& scratch) {
  return static_cast<const T*>(call.Widen(call.input(k), call.input(k).type, scratch));
}

// A counting sort by row, in which an empty row counts as one value. A sparse tensor has `rank`
// indices for each value, of which the first is the row, and a ragged one has that alone.
class EmptyRows {
 protected:
  __attribute__((noinline)) bool Fill(const Call& call, int64_t row_count) {
    const TfLiteTensor& given = call.input(0);
    const size_t count = ElementCount(call.input(1)), rank = Span(given, 1, Rank(given));
    if (size_t(Dim(given, 0)) != count) return call.Fail("each value must have one row");
    if (!call.CheckSize("the number of rows", row_count)) return false;
    const int64_t* indices = Aligned<int64_t>(call, 0, aligned_indices_);
    uint32_t* next = call.Reserve<uint32_t>(places_, row_count);
    if (!indices || !next) return false;
    memset(next, 0, row_count * sizeof *next);
    int64_t total = count + row_count;
    for (size_t k = 0; k < count; ++k) {
      const int64_t row = indices[k * rank];
      if (uint64_t(row) >= uint64_t(row_count)) return call.CheckIndex("row", row, row_count);
      total -= !next[row]++;
    }
    Shape shape(given);
    shape.dims[0] = total;
    if (!call.Output(0, shape) || !call.Output(1, Shape::Of(total)) ||
        !call.Output(2, Shape::Of(row_count)) || !call.Output(3, Shape::Of(count))) {
      return false;
    }
    int64_t *filled = Data<int64_t>(call.output(0)), *moved_to = Data<int64_t>(call.output(3));
    bool* is_empty = Data<bool>(call.output(2));
    if (rank > 1) Clear(call.output(0));
    // Each row starts with the default, which its first value then replaces.
    for (uint32_t row = 0, start = 0; row < row_count; ++row) {
      const uint32_t length = next[row];
      is_empty[row] = !length;
      next[row] = start;
      filled[start * rank] = row;
      start += length + !length;
    }
    for (size_t k = 0; k < count; ++k, indices += rank) {
      const int64_t place = moved_to[k] = next[*indices]++;
      filled[place * rank] = *indices;
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t axis = 1; axis < rank; ++axis) filled[place * rank + axis] = indices[axis];
    }
    const size_t size = TypeSize(call.input(1).type);
    Repeat(Data(call.output(1)), Data(call.input(3)), size, total);
    const auto move = size == 1   ? Move<1>
                      : size == 2 ? Move<2>
                      : size == 4 ? Move<4>
                      : size == 8 ? Move<8>
                                  : Move<16>;
    return move(Data(call.output(1)), Data(call.input(1)), {moved_to, count}), true;
  }

 private:
  template <size_t kSize>
  static void Move(char* to, const char* from, List<int64_t> places) {
#pragma nounroll
    for (int64_t place : places) __builtin_memcpy(to + place * kSize, from, kSize), from += kSize;
  }

  Scratch aligned_indices_, places_;
};

struct RaggedFillEmptyRows : record::RaggedFillEmptyRows, EmptyRows {
  bool Run(const Call& call) {
    int64_t row_count;
    return call.Defers() || (call.ReadInteger(2, "nrows", &row_count) && Fill(call, row_count));
  }
};

struct SparseFillEmptyRows : record::SparseFillEmptyRows, EmptyRows {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    Integers shape;
    if (!call.ReadIntegers(2, "dense_shape", Dim(call.input(0), 1), &shape)) return false;
    return shape.size ? Fill(call, shape[0]) : call.Fail("dense_shape is empty");
  }
};

struct RaggedFillEmptyRowsGrad : record::RaggedFillEmptyRowsGrad {
  bool Run(const Call& call) {
    const TfLiteTensor& given = call.input(1);
    if (!call.Output(0, Shape(call.input(0))) || !call.Output(1, Shape())) return false;
    if (call.preparing()) return true;
    const size_t count = ElementCount(given), kept = ElementCount(call.input(0));
    const TfLiteType type = Computed(given.type);
    const int64_t* places = Aligned<int64_t>(call, 0, aligned_places);
    const void* wide_given = call.Widen(given, type, wide_input);
    void* wide_kept = call.WideOutput(type, wide_output);
    void* wide_rest = call.Reserve(others, count, TypeSize(type));
    if (!places || !wide_given || !wide_kept || !wide_rest) return false;
    memcpy(wide_rest, wide_given, count * TypeSize(type));
    return ForType<Computed(kT)>(type, [=, &call](auto zero) {
      using T = decltype(zero);
      T *rest = static_cast<T*>(wide_rest), sum = zero;
      for (size_t k = 0; k < kept; ++k) {
        const int64_t place = places[k];
        if (uint64_t(place) >= count) return call.CheckIndex("index", place, count);
        static_cast<T*>(wide_kept)[k] = static_cast<const T*>(wide_given)[place];
        rest[place] = zero;
      }
      for (size_t k = 0; k < count; ++k) {
        if constexpr (__is_integral(T)) {
          sum = T(uint64_t(sum) + uint64_t(rest[k]));
        } else {
          sum = sum + rest[k];
        }
      }
      return call.Narrow(type, wide_kept) && call.Narrow(type, &sum, 1);
    });
  }

  Scratch aligned_places, wide_input, wide_output, others;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
