// The ops that rank values.
#include "kernels/array/keys.h"
#include "kernels/support/combiners.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Equal values keep their order, and NaN comes last. The result is sorted whatever `sorted` says.
struct TopKV2 : record::TopKV2 {
  bool Run(const Call& call) {
    if (call.Defers(1)) return true;
    const TfLiteTensor &x = call.input(0), &values = call.output(0), &indices = call.output(1);
    const size_t length = Dim(x, Rank(x) - 1), size = TypeSize(x.type);
    int64_t wanted;
    if (!call.ReadInteger(1, "k", &wanted) || !call.CheckIndex("k", wanted, length + 1)) {
      return false;
    }
    if (indices.type == kTfLiteInt16 && length > INT16_MAX) {
      return call.Fail("int16 indices cannot number %zu values", length);
    }
    Shape shape(x);
    shape.dims[shape.rank - 1] = wanted;
    if (!call.Output(0, shape) || !call.Output(1, shape)) return false;
    if (call.IsDone()) return true;
    const size_t room = Least<size_t>(2 * wanted + 2, length + 1), width = TypeSize(indices.type);
    auto* best = reinterpret_cast<Keyed*>(call.Reserve(candidates, room, 2 * sizeof(Keyed)));
    if (!best) return false;
    for (size_t start = 0, at = 0, end = ElementCount(x); start < end; start += length) {
      Select(x, start, length, wanted, best, room);
      for (int64_t k = 0; k < wanted; ++k, ++at) {
        CopyBytes(Data(values) + at * size, Data(x) + (start + best[k].index) * size, size);
        StoreInteger(Data(indices), at, width, best[k].index);
      }
    }
    return true;
  }

  // Whenever the candidates fill their room, the best are kept, and the last of those is the one
  // to beat. Keys are inverted, so that the best is the least.
  static void Select(const TfLiteTensor& x, size_t start, size_t length, size_t wanted, Keyed* best,
                     size_t room) {
    constexpr size_t kBlock = 256;
    Key keys[kBlock], bar = 0;
    size_t count = 0;
    for (size_t first = 0; first < length; first += kBlock) {
      const size_t size = Least(kBlock, length - first);
      ReadKeys(x, start + first, size, keys);
      if (!first && wanted * kRun <= size) bar = FirstBar(keys, size, wanted);
      for (size_t run = 0; run < size; run += kRun) {
        if (run + kRun <= size && !Any(Load<Vec<Key, kRun>>(keys + run) >= bar)) continue;
        for (size_t k = run; k < Least(run + kRun, size); ++k) {
          best[count] = {~keys[k], first + k};
          if ((count += keys[k] >= bar) < room) continue;
          Sort(best, count);
          count = wanted;
          bar = __builtin_elementwise_add_sat(~best[count - 1].key, Key{1});
        }
      }
    }
    if (count > 1) Sort(best, count);
  }

  // The least of the largest keys in `wanted` groups, which that many keys therefore reach.
  static Key FirstBar(const Key* keys, size_t count, size_t wanted) {
    using V = Vec<Key, kRun>;
    const size_t size = count / wanted;
    Key bar = UINT64_MAX;
    for (size_t group = 0; group < wanted; ++group, keys += size) {
      V largest = {};
      Cover<kRun>(size, [&](size_t k) { largest = IfLarger::Combine(largest, Load<V>(keys + k)); });
      bar = Least(bar, __builtin_reduce_max(largest));
    }
    return bar;
  }

  static constexpr size_t kRun = 8;

  Scratch candidates;
};

template <class Record>
struct InTop : Record {
  // A row with a value that is not finite has nothing in its top, nor has a bad target.
  bool Compute(const Call& call, int64_t wanted) {
    const TfLiteTensor& x = call.input(0);
    const size_t rows = Dim(x, 0), length = Dim(x, 1);
    if (ElementCount(call.input(1)) != rows) {
      return call.Fail("there are %zu targets for %zu rows", ElementCount(call.input(1)), rows);
    }
    if (!call.Output(0, Shape::Of(rows))) return false;
    if (call.IsDone()) return true;
    Integers targets;
    const auto* scores = static_cast<const float*>(call.Widen(x, x.type, aligned));
    if (!scores || !call.ReadIntegers(1, "targets", &targets)) return false;
    for (size_t row = 0; row < rows; ++row, scores += length) {
      const uint64_t target = targets[row];
      Data<bool>(call.output(0))[row] =
          target < length && HasFewerAbove(scores, length, scores[target], wanted);
    }
    return true;
  }

  static bool HasFewerAbove(const float* scores, size_t length, float score, int64_t limit) {
    constexpr size_t kBlock = 64;
    for (size_t first = 0; first < length && limit > 0; first += kBlock) {
      int above = 0, not_finite = 0;
#pragma clang loop interleave_count(1)
      for (size_t k = first, end = Least(first + kBlock, length); k < end; ++k) {
        above += scores[k] > score;
        not_finite += !(__builtin_fabsf(scores[k]) <= __FLT_MAX__);
      }
      limit = not_finite ? 0 : limit - above;
    }
    return limit > 0;
  }

  Scratch aligned;
};

struct InTopK : InTop<record::InTopK> {
  bool Run(const Call& call) { return Compute(call, k); }
};

struct InTopKV2 : InTop<record::InTopKV2> {
  bool Run(const Call& call) {
    int64_t wanted = 0;
    return (call.preparing() || call.ReadInteger(2, "k", &wanted)) && Compute(call, wanted);
  }
};

template <class Record, bool kIsUpper>
struct Bound : Record {
  bool Run(const Call& call) {
    const TfLiteTensor &sorted = call.input(0), &values = call.input(1);
    if (Dim(sorted, 0) != Dim(values, 0)) {
      return call.Fail("shapes %s and %s differ in their first dimension", ShapeText(sorted).text,
                       ShapeText(values).text);
    }
    if (!call.Output(0, Shape(values))) return false;
    if (call.IsDone()) return true;
    const TfLiteType type = Computed(values.type);
    const void* rows = call.Widen(sorted, type, wide_sorted);
    const void* sought = call.Widen(values, type, wide_values);
    return rows && sought && ForType<Computed(Record::kT)>(type, [&](auto zero) {
             using T = decltype(zero);
             Search(static_cast<const T*>(rows), Dim(sorted, 1), static_cast<const T*>(sought),
                    call.output(0));
             return true;
           });
  }

  // Several searches go in step, with no branch, to hide the latency of their loads. Each looks
  // where TensorFlow's does, so the two agree even on a row that is out of order or has a NaN.
  template <class T>
  static void Search(const T* row, uint32_t length, const T* values, const TfLiteTensor& y) {
    constexpr size_t kTogether = 16;
    const size_t count = ElementCount(y), per_row = Dim(y, 1), width = TypeSize(y.type);
    for (size_t first = 0, row_end = per_row; first < count; first += kTogether) {
      const T* rows[kTogether];
      T sought[kTogether];
      uint32_t low[kTogether], high[kTogether];
      for (size_t k = 0; k < kTogether; ++k) {
        const size_t at = Least(first + k, count - 1);
        if (at == row_end) row += length, row_end += per_row;
        rows[k] = row, sought[k] = values[at], low[k] = 0, high[k] = length;
      }
      for (uint32_t left = length; left; left /= 2) {
#pragma unroll
        for (size_t k = 0; k < kTogether; ++k) {
          // A search that has ended looks again at the value before its result, which moves
          // nothing.
          const uint32_t middle = (low[k] + high[k]) / 2 - (low[k] == high[k] && low[k]);
          const bool goes_on =
              kIsUpper ? !(sought[k] < rows[k][middle]) : rows[k][middle] < sought[k];
          low[k] = __builtin_unpredictable(goes_on) ? middle + 1 : low[k];
          high[k] = __builtin_unpredictable(goes_on) ? high[k] : middle;
        }
      }
      for (size_t k = 0; k < kTogether && first + k < count; ++k) {
        StoreInteger(Data(y), first + k, width, low[k]);
      }
    }
  }

  Scratch wide_sorted, wide_values;
};

using LowerBound = Bound<record::LowerBound, false>;
using UpperBound = Bound<record::UpperBound, true>;

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
