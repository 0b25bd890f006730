// The ops that match equal values, and keep the order in which they first come.
#include "kernels/array/keys.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Makes output 0 the listed slices of input 0.
bool OutputSlices(const Call& call, int axis, const uint32_t* picks, size_t count) {
  const TfLiteTensor& x = call.input(0);
  Shape shape(x);
  shape.dims[axis] = count;
  if (!call.Output(0, shape)) return false;
  if (call.IsDone()) return true;
  const size_t bytes = BytesFrom(x, axis + 1), step = BytesFrom(x, axis);
  char* to = Data(call.output(0));
  for (const char *from = Data(x), *end = from + BytesFrom(x, 0); from < end; from += step) {
    for (size_t k = 0; k < count; ++k, to += bytes) CopyBytes(to, from + picks[k] * bytes, bytes);
  }
  return true;
}

bool OutputIntegers(const Call& call, int output, const uint32_t* values, size_t count) {
  if (!call.Output(output, Shape::Of(count))) return false;
  char* to = Data(call.output(output));
  const size_t size = TypeSize(call.output(output).type);
  for (size_t k = 0; k < count; ++k) StoreInteger(to, k, size, values[k]);
  return true;
}

class Distinct {
 protected:
  bool Find(const Call& call) {
    if (call.Defers()) return true;
    const TfLiteTensor& x = call.input(0);
    const bool has_axis = call.input_count() > 1 && ElementCount(call.input(1));
    int axis = 0;
    if (has_axis ? !call.ReadAxis(1, Rank(x), &axis) : !call.ExpectRank(x, "x", 1)) return false;
    const size_t outer = Span(x, 0, axis), count = Dim(x, axis), inner = Span(x, axis + 1, Rank(x));
    Key* rows = AllKeys(call, x, keys_);
    if (rows && outer > 1) {
      // The keys of each slice must lie together.
      const Key* apart = rows;
      if (!(rows = call.Reserve<Key>(rows_, ElementCount(x)))) return false;
      const size_t run = inner * sizeof(Key);
      StridedCopy()
          .Add(count, outer * run, run)
          .Add(outer, run, count * run)
          .Run(reinterpret_cast<char*>(rows), reinterpret_cast<const char*>(apart), run);
    }
    auto* ids = reinterpret_cast<uint32_t*>(call.Reserve(lists_, count, 3 * sizeof(uint32_t)));
    if (!rows || !ids || !table_.Reset(call, x.type, rows, count, outer * inner)) return false;
    uint32_t *firsts = ids + count, *counts = firsts + count, found = 0;
    table_.AddAll(count, ids);
    // Whether a value is new is hard to predict, so nothing here branches on it.
    uint32_t* id_of_first = counts;
    for (uint32_t k = 0; k < count; ++k) {
      id_of_first[k] = found, firsts[found] = k;
      found += ids[k] == k;
    }
    for (size_t k = 0; k < count; ++k) ids[k] = id_of_first[ids[k]];
    if (!OutputSlices(call, axis, firsts, found) || !OutputIntegers(call, 1, ids, count))
      return false;
    if (call.output_count() < 3) return true;
    memset(counts, 0, found * sizeof *counts);
    for (size_t k = 0; k < count; ++k) ++counts[ids[k]];
    return OutputIntegers(call, 2, counts, found);
  }

 private:
  Scratch keys_, rows_, lists_;
  RowTable table_;
};

template <class Record>
struct UniqueOf : Record, Distinct {
  bool Run(const Call& call) { return Find(call); }
};

using Unique = UniqueOf<record::Unique>;
using UniqueV2 = UniqueOf<record::UniqueV2>;
using UniqueWithCounts = UniqueOf<record::UniqueWithCounts>;
using UniqueWithCountsV2 = UniqueOf<record::UniqueWithCountsV2>;

struct ListDiff : record::ListDiff {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    const TfLiteTensor &x = call.input(0), &y = call.input(1);
    const Key *keys = AllKeys(call, x, x_keys), *unwanted = AllKeys(call, y, y_keys);
    uint32_t* kept = call.Reserve<uint32_t>(positions, Dim(x, 0));
    if (!keys || !unwanted || !kept || !table.Reset(call, y.type, unwanted, Dim(y, 0), 1)) {
      return false;
    }
    table.AddAll(Dim(y, 0), nullptr);
    size_t count = 0;
    table.ForEachSlot(keys, Dim(x, 0), [&](size_t k, const uint32_t* slot) {
      kept[count] = k;
      count += !slot || *slot == RowTable::kAbsent;
    });
    return OutputSlices(call, 0, kept, count) && OutputIntegers(call, 1, kept, count);
  }

  Scratch x_keys, y_keys, positions;
  RowTable table;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
