// tf.sets. Each row along the last axis of a dense or sparse tensor is a set.
#include "kernels/array/keys.h"
#include "kernels/array/sparse.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// One operand, which is read a row at a time.
class Sets {
 public:
  static constexpr uint64_t kNoRow = UINT64_MAX;

  bool Read(const Call& call, int input, bool is_sparse, bool checks_order) {
    values = &call.input(input + is_sparse);
    count = ElementCount(*values), next_ = 0;
    if (!(keys_ = AllKeys(call, *values, key_memory_)) ||
        !(rows_ = call.Reserve<uint64_t>(row_memory_, count + 1))) {
      return false;
    }
    rows_[count] = kNoRow;
    if (is_sparse) return ReadRows(call, input, checks_order);
    shape = Shape(*values);
    const size_t width = shape.dims[--shape.rank];
    for (size_t k = 0, row = 0; k < count; ++row) {
      for (const size_t end = k + width; k < end;) rows_[k++] = row;
    }
    return true;
  }

  uint64_t NextRow() const { return rows_[next_]; }

  // Writes the members of `row`, if it is next, numbered from `offset`. Returns their end.
  Keyed* Take(uint64_t row, size_t offset, Keyed* to) {
    for (; rows_[next_] == row; ++next_) *to++ = {keys_[next_], offset + next_};
    return to;
  }

  const TfLiteTensor* values;
  size_t count;
  // Without the last axis.
  Shape shape;

 private:
  bool ReadRows(const Call& call, int input, bool checks_order) {
    Sparse x;
    if (!x.Read(call, input, 2)) return false;
    shape = x.shape;
    const int last = --shape.rank;
    int64_t total = 1;
    for (int axis = 0; axis <= last; ++axis) {
      if (__builtin_mul_overflow(total, shape.dims[axis], &total)) {
        return call.Fail("the dense shape has too many elements");
      }
    }
    int64_t previous = -1;
    for (size_t k = 0; k < count; ++k) {
      int64_t row = 0;
      for (int axis = 0; axis < last; ++axis) row = row * shape.dims[axis] + x.Index(k, axis);
      const int64_t place = row * shape.dims[last] + x.Index(k, last);
      if (checks_order && place <= previous) {
        return call.Fail("sparse index %zu is repeated or out of order", k);
      }
      rows_[k] = row, previous = place;
    }
    return true;
  }

  const Key* keys_;
  uint64_t* rows_;
  size_t next_;
  Scratch key_memory_, row_memory_;
};

struct SetSize : record::SetSize {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    if (!sets.Read(call, 0, true, validate_indices) || !call.Output(0, sets.shape)) return false;
    auto* items = reinterpret_cast<Keyed*>(call.Reserve(members, sets.count, 2 * sizeof(Keyed)));
    if (!items) return false;
    Clear(call.output(0));
    for (uint64_t row; (row = sets.NextRow()) != Sets::kNoRow;) {
      const size_t count = sets.Take(row, 0, items) - items;
      Sort(items, count);
      int32_t size = 1;
      for (size_t k = 1; k < count; ++k) size += items[k].key != items[k - 1].key;
      Data<int32_t>(call.output(0))[row] = size;
    }
    return true;
  }

  Sets sets;
  Scratch members;
};

class SetAlgebra {
 protected:
  bool Compute(const Call& call, Text operation, int sparse_operands, bool checks_order) {
    if (call.Defers()) return true;
    const bool is_a_sparse = sparse_operands == 2;
    if (!a_.Read(call, 0, is_a_sparse, checks_order) ||
        !b_.Read(call, is_a_sparse ? 3 : 1, sparse_operands, checks_order)) {
      return false;
    }
    Shape shape = a_.shape;
    if (shape.rank != b_.shape.rank || memcmp(shape.dims, b_.shape.dims, shape.rank * 8)) {
      return call.Fail("the shapes of the two operands may differ only in their last dimension");
    }
    // The results have their rows for keys. Each row is sorted in the room after them.
    auto* results = reinterpret_cast<Keyed*>(
        call.Reserve(members_, a_.count + b_.count + 1, 2 * sizeof(Keyed)));
    if (!results) return false;
    const bool is_union = operation == "union";
    const bool keeps[] = {false, is_union || operation == "a-b", is_union || operation == "b-a",
                          is_union || operation == "intersection"};
    size_t found = 0, widest = 0;
    for (uint64_t row; (row = Least(a_.NextRow(), b_.NextRow())) != Sets::kNoRow;) {
      Keyed* items = results + found;
      const size_t count = b_.Take(row, a_.count, a_.Take(row, 0, items)) - items;
      Sort(items, count);
      size_t kept = 0;
      for (size_t k = 0, sides = 0; k < count; ++k) {
        const Keyed item = items[k];
        const bool is_last = (k + 1 == count) | (items[k + 1].key != item.key);
        sides |= item.index < a_.count ? 1 : 2;
        items[kept] = {row, item.index};
        kept += is_last & keeps[sides];
        sides *= !is_last;
      }
      found += kept, widest = Greatest(widest, kept);
    }
    shape.Push(widest);
    return Write(call, results, found, shape);
  }

 private:
  bool Write(const Call& call, const Keyed* results, size_t count, const Shape& shape) const {
    if (!call.Output(0, Shape::Of(count, shape.rank)) || !call.Output(1, Shape::Of(count)) ||
        !call.Output(2, Shape::Of(shape.rank))) {
      return false;
    }
    memcpy(call.output(2).data, shape.dims, shape.rank * sizeof(int64_t));
    const size_t size = TypeSize(a_.values->type), last = shape.rank - 1;
    int64_t index[kMaxRank], *indices = Data<int64_t>(call.output(0));
    char* to = Data(call.output(1));
    for (size_t k = 0; k < count; ++k, ++index[last], indices += shape.rank) {
      if (!k || results[k].key != results[k - 1].key) {
        index[last] = 0;
        for (uint64_t axis = last, rest = results[k].key; axis--; rest /= shape.dims[axis]) {
          index[axis] = rest % shape.dims[axis];
        }
      }
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t axis = 0; axis <= last; ++axis) indices[axis] = index[axis];
      const size_t at = results[k].index;
      const char* from =
          at < a_.count ? Data(*a_.values) + at * size : Data(*b_.values) + (at - a_.count) * size;
      CopyBytes(to + k * size, from, size);
    }
    return true;
  }

  Sets a_, b_;
  Scratch members_;
};

template <class Record, int kSparseOperands>
struct SetOperation : Record, SetAlgebra {
  bool Run(const Call& call) {
    return Compute(call, this->set_operation, kSparseOperands, this->validate_indices);
  }
};

using DenseToDenseSetOperation = SetOperation<record::DenseToDenseSetOperation, 0>;
using DenseToSparseSetOperation = SetOperation<record::DenseToSparseSetOperation, 1>;
using SparseToSparseSetOperation = SetOperation<record::SparseToSparseSetOperation, 2>;

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
