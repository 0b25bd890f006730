#include "kernels/support/kernel.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <class T>
const T* Aligned(const Call& call, int k, Scratch& scratch) {
  return static_cast<const T*>(call.Widen(call.input(k), call.input(k).type, scratch));
}

// A counting sort by row, in which an empty row counts as one value.
struct RaggedFillEmptyRows : record::RaggedFillEmptyRows {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    const size_t count = ElementCount(call.input(1));
    if (ElementCount(call.input(0)) != count) return call.Fail("each value must have one row");
    int64_t row_count;
    if (!call.ReadInteger(2, "nrows", &row_count) || !call.CheckSize("nrows", row_count)) {
      return false;
    }
    const int64_t* rows = Aligned<int64_t>(call, 0, aligned_rows);
    uint32_t* next = call.Reserve<uint32_t>(places, row_count);
    if (!rows || !next) return false;
    memset(next, 0, row_count * sizeof *next);
    int64_t total = count + row_count;
    for (size_t k = 0; k < count; ++k) {
      if (uint64_t(rows[k]) >= uint64_t(row_count))
        return call.CheckIndex("row", rows[k], row_count);
      total -= !next[rows[k]]++;
    }
    if (!call.Output(0, Shape::Of(total)) || !call.Output(1, Shape::Of(total)) ||
        !call.Output(2, Shape::Of(row_count)) || !call.Output(3, Shape::Of(count))) {
      return false;
    }
    int64_t *filled_rows = Data<int64_t>(call.output(0)), *moved_to = Data<int64_t>(call.output(3));
    bool* is_empty = Data<bool>(call.output(2));
    return ForType<kT>(call.input(1).type, [&](auto fill) {
      using T = decltype(fill);
      const T* values = Aligned<T>(call, 1, aligned_values);
      T* filled = Data<T>(call.output(1));
      memcpy(&fill, Data(call.input(3)), sizeof fill);
      // Each row starts with the default, which its first value then replaces.
      for (uint32_t row = 0, start = 0; row < row_count; ++row) {
        const uint32_t length = next[row];
        is_empty[row] = !length;
        next[row] = start;
        filled_rows[start] = row;
        filled[start] = fill;
        start += length + !length;
      }
      for (size_t k = 0; values && k < count; ++k) {
        const int64_t row = rows[k], place = next[row]++;
        moved_to[k] = place;
        filled_rows[place] = row;
        filled[place] = values[k];
      }
      return values != nullptr;
    });
  }

  Scratch aligned_rows, aligned_values, places;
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
