// The ops that sort, join and cut sparse tensors.
#include "kernels/sparse/order.h"
#include "kernels/sparse/results.h"
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Copies value k of a sparse tensor to a place in outputs that are `step` apart. Gives its index.
__attribute__((noinline)) int64_t* Move(const Call& call, const Sparse& x, const char* values,
                                        size_t k, size_t place, size_t bytes, int first = 0,
                                        int step = 1) {
  int64_t* index = Data<int64_t>(call.output(first)) + place * x.shape.rank;
#pragma clang loop vectorize(disable) unroll(disable)
  for (int axis = 0; axis < x.shape.rank; ++axis) index[axis] = x.Index(k, axis);
  CopyBytes(Data(call.output(first + step)) + place * bytes, values + k * bytes, bytes);
  return index;
}

bool WriteInOrder(const Call& call, const Sparse& x, const char* values, Order& order) {
  if (!OutputSparse(call, x.count, x.shape) || !order.Sort(call, x, kAllAxes)) return false;
  const size_t bytes = TypeSize(call.output(1).type);
  for (size_t k = 0; k < x.count; ++k) {
    // Past the cache, each value would wait for memory in turn.
    const size_t later = order[Least(k + 32, x.count - 1)];
    __builtin_prefetch(x.indices.data + later * x.shape.rank * sizeof(int64_t));
    __builtin_prefetch(values + later * bytes);
    Move(call, x, values, order[k], k, bytes);
  }
  return true;
}

struct SparseReorder : record::SparseReorder {
  bool Run(const Call& call) {
    if (call.preparing()) {
      return call.Output(0, Shape(call.input(0))) && call.Output(1, Shape(call.input(1)));
    }
    Sparse x;
    return x.Read(call, 0, 0) && WriteInOrder(call, x, Data(call.input(1)), order);
  }

  Order order;
};

struct SparseConcat : record::SparseConcat {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    const int pieces = static_cast<int>(N), rank = Dim(call.input(0), 1);
    int64_t count = 0;
    for (int k = 0; k < pieces; ++k) count += ElementCount(call.input(pieces + k));
    int along;
    if (!call.ToAxis(concat_dim, rank, &along) || !call.CheckSize("the number of values", count)) {
      return false;
    }
    const size_t bytes = TypeSize(call.input(pieces).type);
    Sparse x, whole;
    if (!x.Read(call, 0, 1, pieces)) return false;
    char* indices = call.Reserve(joined_indices, count, rank * sizeof(int64_t));
    char* values = call.Reserve(joined_values, count, bytes);
    if (!indices || !values) return false;
    whole.indices.data = indices, whole.shape = x.shape, whole.count = 0;
    int64_t& length = whole.shape.dims[along] = 0;
    for (int piece = 0; piece < pieces; ++piece) {
      if (piece && !x.Read(call, piece, 1, pieces)) return false;
      const int64_t offset = length;
      bool fits =
          x.shape.rank == rank && !__builtin_add_overflow(offset, x.shape.dims[along], &length);
      for (int axis = 0; fits && axis < rank; ++axis) {
        fits = axis == along || x.shape.dims[axis] == whole.shape.dims[axis];
      }
      if (!fits) return call.Fail("the dense shape of input %d does not fit the first", piece);
      if (!x.count) continue;
      int64_t* index = reinterpret_cast<int64_t*>(indices) + whole.count * rank;
      memcpy(index, x.indices.data, x.count * rank * sizeof *index);
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t k = 0; k < x.count; ++k) index[k * rank + along] += offset;
      memcpy(values + whole.count * bytes, call.input(pieces + piece).data, x.count * bytes);
      whole.count += x.count;
    }
    return WriteInOrder(call, whole, values, order);
  }

  Order order;
  Scratch joined_indices, joined_values;
};

struct SparseSlice : record::SparseSlice {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    Sparse x;
    Integers starts, sizes;
    if (!x.Read(call, 0, 0) || !call.ReadIntegers(3, "start", x.shape.rank, &starts) ||
        !call.ReadIntegers(4, "size", x.shape.rank, &sizes)) {
      return false;
    }
    Shape shape;
    int64_t corner[kMaxRank];
    for (int axis = 0; axis < x.shape.rank; ++axis) {
      const int64_t start = corner[axis] = starts[axis], whole = x.shape.dims[axis];
      if (sizes[axis] < 0) return call.CheckSize("a size", sizes[axis]);
      shape.Push(start < whole ? Least<uint64_t>(sizes[axis], uint64_t(whole) - start) : 0);
    }
    uint32_t *const kept = call.Reserve<uint32_t>(places, x.count), *end = kept;
    if (!kept) return false;
    for (size_t k = 0; k < x.count; ++k) {
      bool is_inside = true;
#pragma clang loop vectorize(disable) unroll(disable)
      for (int axis = 0; axis < shape.rank; ++axis) {
        is_inside &= uint64_t(x.Index(k, axis)) - corner[axis] < uint64_t(shape.dims[axis]);
      }
      *end = k, end += is_inside;
    }
    if (!OutputSparse(call, end - kept, shape)) return false;
    const size_t bytes = TypeSize(call.input(1).type);
    for (const uint32_t* k = kept; k < end; ++k) {
      int64_t* index = Move(call, x, Data(call.input(1)), *k, k - kept, bytes);
#pragma clang loop vectorize(disable) unroll(disable)
      for (int axis = 0; axis < shape.rank; ++axis) index[axis] -= corner[axis];
    }
    return true;
  }

  Scratch places;
};

struct SparseSplit : record::SparseSplit {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    const int pieces = static_cast<int>(num_split);
    Sparse x;
    int along;
    if (!x.Read(call, 1, 1) || !call.ReadAxis(0, x.shape.rank, &along)) return false;
    const int64_t whole = x.shape.dims[along], shorter = whole / pieces,
                  longer_ones = whole % pieces;
    if (!shorter) {
      return call.Fail("an axis of %lld has no %d pieces", static_cast<long long>(whole), pieces);
    }
    uint32_t* next = call.Reserve<uint32_t>(memory, pieces + x.count);
    if (!next) return false;
    uint32_t* const piece_of = next + pieces;
    memset(next, 0, pieces * sizeof *next);
    const auto start_of = [&](int64_t piece) {
      return piece * shorter + Least(piece, longer_ones);
    };
    for (size_t k = 0; k < x.count; ++k) {
      const int64_t index = x.Index(k, along);
      ++next[piece_of[k] = index < start_of(longer_ones) ? index / (shorter + 1)
                                                         : (index - longer_ones) / shorter];
    }
    Shape shape = x.shape;
    for (int piece = 0; piece < pieces; next[piece++] = 0) {
      shape.dims[along] = shorter + (piece < longer_ones);
      if (!OutputSparse(call, next[piece], shape, piece, pieces)) return false;
    }
    const size_t bytes = TypeSize(call.input(2).type);
    for (size_t k = 0; k < x.count; ++k) {
      const int piece = piece_of[k];
      Move(call, x, Data(call.input(2)), k, next[piece]++, bytes, piece, pieces)[along] -=
          start_of(piece);
    }
    return true;
  }

  Scratch memory;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
