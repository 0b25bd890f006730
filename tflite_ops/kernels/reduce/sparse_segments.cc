// Sums and means of runs of picked rows, as an embedding bag has them.
#include "kernels/array/scatter.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

enum Divisor { kOne, kCount, kRootOfCount };

// Sums of runs of the rows that input 1 picks, by the sorted ids in input 2.
class PickedRows {
 protected:
  template <uint32_t kTypes>
  __attribute__((noinline)) bool Compute(const Call& call, Divisor divisor) {
    return ForType<Computed(kTypes)>(Computed(call.input(0).type), [&](auto zero) {
      return Compute(call, divisor, SumRun<decltype(zero)>);
    });
  }

 private:
  using Sum = void (*)(char* to, const char* from, size_t bytes, List<int64_t> rows,
                       double divisor);

  __attribute__((noinline)) bool Compute(const Call& call, Divisor divisor, Sum sum) {
    const bool is_counted = call.input_count() == 4;
    if (call.Defers(is_counted ? 3 : 2)) return true;
    const TfLiteTensor& x = call.input(0);
    int64_t count;
    if (is_counted) {
      if (!call.ReadInteger(3, "num_segments", &count)) return false;
    } else {
      if (!call.ReadIntegers(2, "segment_ids", &ids_)) return false;
      const int64_t last = ids_.size ? ids_[ids_.size - 1] : -1;
      if (ids_.size && !call.CheckIndex("segment id", last, INT32_MAX)) return false;
      count = last + 1;
    }
    Shape shape = Shape::Of(count);
    shape.Extend(x, 1, Rank(x));
    if (!call.Output(0, shape)) return false;
    if (call.preparing()) return true;
    if (!call.ReadIntegers(1, "indices", &picks_) ||
        !call.ReadIntegers(2, "segment_ids", picks_.size, &ids_)) {
      return false;
    }
    const TfLiteType type = Computed(x.type);
    const char* from = static_cast<const char*>(call.Widen(x, type, wide_input_));
    char* to = static_cast<char*>(call.WideOutput(type, wide_output_));
    return from && to &&
           SumRuns(call, sum, divisor, to, from, Span(x, 1, Rank(x)) * TypeSize(type)) &&
           call.Narrow(type, to);
  }

  template <class T>
  static void SumRun(char* to, const char* from, size_t bytes, List<int64_t> rows, double divisor) {
    size_t k = 0;
    const auto sum_runs = [&](auto zero) {
      using V = decltype(zero);
      for (; k + sizeof(V) <= bytes; k += sizeof(V)) {
        V total = zero;
#pragma nounroll
        for (int64_t row : rows) total += Load<V>(from + row * bytes + k);
        if constexpr (__is_floating_point(T)) {
          if (divisor != 1) total /= T(divisor);
        }
        Store(to + k, total);
      }
    };
    sum_runs(Vec<T, 128 / sizeof(T)>{});
    sum_runs(Vec<T, 16 / sizeof(T)>{});
    sum_runs(Vec<T, 1>{});
  }

  __attribute__((noinline)) bool SumRuns(const Call& call, Sum sum, Divisor divisor, char* to,
                                         const char* from, size_t bytes) {
    const int64_t count = Dim(call.output(0), 0);
    int64_t *rows = call.Reserve<int64_t>(indices_, 2 * picks_.size), *ids = rows + picks_.size;
    if (!rows ||
        !ReadIndices(call, "index", picks_, 0, picks_.size, Dim(call.input(0), 0), kBadIndices,
                     rows) ||
        !ReadIndices(call, "segment id", ids_, 0, ids_.size, count, kBadIndices, ids)) {
      return false;
    }
    int64_t next = 0;
    for (size_t first = 0, end = 0; first < ids_.size; first = end) {
      const int64_t id = ids[first];
      if (id < next)
        return call.Fail("segment id %lld is out of order", static_cast<long long>(id));
      if (id > next) memset(to + next * bytes, 0, (id - next) * bytes);
      while (end < ids_.size && ids[end] == id) ++end;
      const double size = divisor == kOne ? 1 : end - first;
      sum(to + id * bytes, from, bytes, {rows + first, end - first},
          divisor == kRootOfCount ? __builtin_elementwise_sqrt(size) : size);
      next = id + 1;
    }
    memset(to + next * bytes, 0, (count - next) * bytes);
    return true;
  }

  Integers picks_, ids_;
  Scratch wide_input_, wide_output_, indices_;
};

template <class Record, Divisor kDivisor>
struct Picked : Record, PickedRows {
  bool Run(const Call& call) { return Compute<Record::kT>(call, kDivisor); }
};

using SparseSegmentSum = Picked<record::SparseSegmentSum, kOne>;
using SparseSegmentMean = Picked<record::SparseSegmentMean, kCount>;
using SparseSegmentSqrtN = Picked<record::SparseSegmentSqrtN, kRootOfCount>;
using SparseSegmentSumWithNumSegments = Picked<record::SparseSegmentSumWithNumSegments, kOne>;
using SparseSegmentMeanWithNumSegments = Picked<record::SparseSegmentMeanWithNumSegments, kCount>;
using SparseSegmentSqrtNWithNumSegments =
    Picked<record::SparseSegmentSqrtNWithNumSegments, kRootOfCount>;

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
