// Reductions of the rows that share an id. They are taken in order, but for a long
// run of single values, which is taken in lanes.
#include "kernels/array/scatter.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <class T>
void Fill(char* to, ValueVec<T> value, size_t bytes) {
  Repeat(to, reinterpret_cast<const char*>(&value), sizeof(T), bytes / sizeof(T));
}

class Segments {
 protected:
  // Makes `count` rows of inputs 0 and 1, by `reduce(zero, to, from, bytes in a row)`.
  template <uint32_t kTypes, class Reduce>
  bool Compute(const Call& call, int64_t count, Reduce reduce) {
    const TfLiteTensor &x = call.input(0), &ids = call.input(1);
    Shape shape = Shape::Of(count);
    shape.Extend(x, Rank(ids), Rank(x));
    if (call.preparing()) return call.Output(0, shape);
    if (!CheckStartsWith(call, x, ids) || !call.Output(0, shape)) return false;
    const TfLiteType type = Computed(x.type);
    const char* from = static_cast<const char*>(call.Widen(x, type, wide_input_));
    char* to = static_cast<char*>(call.WideOutput(type, wide_output_));
    if (!from || (!to && !call.IsDone())) return false;
    const size_t bytes = Span(x, Rank(ids), Rank(x)) * TypeSize(type);
    const auto typed = [&](auto zero) { return reduce(zero, to, from, bytes); };
    return ForType<Computed(kTypes)>(type, typed) && call.Narrow(type, to);
  }

 private:
  Scratch wide_input_, wide_output_;
};

template <class Record, class Op>
struct Unsorted : Record, Segments {
  bool Run(const Call& call) {
    if (call.Defers(2)) return true;
    int64_t count;
    if (!call.ReadInteger(2, "num_segments", &count) || !call.CheckSize("num_segments", count)) {
      return false;
    }
    const auto reduce = [&](auto zero, char* to, const char* from, size_t bytes) {
      using T = decltype(zero);
      auto start = Identity<OpOn<Op, T>, ValueVec<T>>();
      if constexpr (__is_floating_point(T) && __builtin_isinf(Op::kIdentity)) {
        // TensorFlow starts a maximum or minimum from the last finite number.
        start[0] = __builtin_copysign(LargestFinite(call.input(0).type), Op::kIdentity);
      }
      Fill<T>(to, start, count * bytes);
      Scatter scatter = {CombineRows<Op, T>, to, size_t(count), bytes, from};
      Integers ids;
      return !bytes || (call.ReadIntegers(1, "segment_ids", &ids) &&
                        scatter.Run(call, "segment id", ids, kLargeIndices));
    };
    return Compute<Record::kT>(call, count, reduce);
  }
};

using UnsortedSegmentSum = Unsorted<record::UnsortedSegmentSum, Plus>;
using UnsortedSegmentProd = Unsorted<record::UnsortedSegmentProd, Times>;
using UnsortedSegmentMax = Unsorted<record::UnsortedSegmentMax, Larger>;
using UnsortedSegmentMin = Unsorted<record::UnsortedSegmentMin, Smaller>;

template <class Index>
size_t EndOfRun(Integers ids, size_t first) {
  using V = Vec<Index>;
  const Index id = Load<Index>(ids.data + first * sizeof id);
  size_t end = first + 1;
  while (end + kLanes<V> <= ids.size && !Any(Load<V>(ids.data + end * sizeof id) != id)) {
    end += kLanes<V>;
  }
  while (end < ids.size && Load<Index>(ids.data + end * sizeof id) == id) ++end;
  return end;
}

template <class Op, class T>
void CombineRun(char* to, const char* from, const char* end) {
  // The compiler would carry a vector of one float around a loop in an integer register.
  using V = Vec<PartOf<T>, 16 / sizeof(PartOf<T>)>;
  const auto one_at = [](const char* at) {
    V lanes = {};
    return __builtin_memcpy(&lanes, at, sizeof(T)), lanes;
  };
  V total = one_at(from);
  char partial[64];
  if (size_t(end - from) < 2 * sizeof partial) {
    from += sizeof(T);
  } else {
    __builtin_memcpy(partial, from, sizeof partial);
    while (size_t(end - (from += sizeof partial)) >= sizeof partial) {
      CombineRow<Op, T>(partial, from, sizeof partial);
    }
    total = one_at(partial);
#pragma nounroll
    for (size_t k = sizeof(T); k < sizeof partial; k += sizeof(T)) {
      total = OpOn<Op, T>::Combine(total, one_at(partial + k));
    }
  }
#pragma nounroll
  for (; from < end; from += sizeof(T)) total = OpOn<Op, T>::Combine(total, one_at(from));
  __builtin_memcpy(to, &total, sizeof(T));
}

// As in TensorFlow, the count wraps around in a narrow integer type.
template <class Part>
void Divide(char* to, size_t bytes, size_t count) {
  const Part divisor = count;
  Part* parts = reinterpret_cast<Part*>(to);
  for (size_t k = 0; divisor && k < bytes / sizeof(Part); ++k) parts[k] /= divisor;
}

template <class Record, class Op, bool kAverages = false>
struct Sorted : Record, Segments {
  bool Run(const Call& call) {
    if (call.Defers(1)) return true;
    Integers ids;
    if (!call.ReadIntegers(1, "segment_ids", &ids)) return false;
    const int64_t last = ids.size ? ids[ids.size - 1] : -1;
    if (ids.size && !call.CheckIndex("segment id", last, INT32_MAX)) return false;
    const auto reduce = [&](auto zero, char* to, const char* from, size_t bytes) {
      return ReduceRuns<decltype(zero)>(call, ids, last, to, from, bytes);
    };
    return Compute<Record::kT>(call, last + 1, reduce);
  }

  template <class T>
  static bool ReduceRuns(const Call& call, Integers ids, int64_t last, char* to, const char* from,
                         size_t bytes) {
    using One = ValueVec<T>;
    const One of_nothing = {Element<One>(__is_same(Op, Times))};
    int64_t next = 0;
    for (size_t first = 0, end; first < ids.size; first = end) {
      const int64_t id = ids[first];
      if (id < next || id > last) {
        return call.Fail("segment id %lld is negative or out of order", static_cast<long long>(id));
      }
      if (id > next) Fill<T>(to + next * bytes, of_nothing, (id - next) * bytes);
      char* row = to + id * bytes;
      end =
          ids.type == kTfLiteInt32 ? EndOfRun<int32_t>(ids, first) : EndOfRun<int64_t>(ids, first);
      if (bytes == sizeof(T)) {
        CombineRun<Op, T>(row, from + first * bytes, from + end * bytes);
      } else {
        CopyBytes(row, from + first * bytes, bytes);
        for (size_t k = first + 1; k < end; ++k) CombineRow<Op, T>(row, from + k * bytes, bytes);
      }
      if (kAverages) Divide<Element<One>>(row, bytes, end - first);
      next = id + 1;
    }
    return true;
  }
};

using SegmentSum = Sorted<record::SegmentSum, Plus>;
using SegmentMean = Sorted<record::SegmentMean, Plus, true>;
using SegmentProd = Sorted<record::SegmentProd, Times>;
using SegmentMax = Sorted<record::SegmentMax, Larger>;
using SegmentMin = Sorted<record::SegmentMin, Smaller>;

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
