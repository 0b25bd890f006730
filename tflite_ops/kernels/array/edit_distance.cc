#include "kernels/support/kernel.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// The values of a sparse tensor, taken one row at a time. The last axis runs along a row.
struct SparseRows {
  bool Read(const Call& call, int first_input, Scratch& scratch) {
    const TfLiteTensor &given = call.input(first_input + 1), &table = call.input(first_input);
    count = Dim(table, 0);
    rank = Dim(table, 1);
    if (ElementCount(given) != count) return call.Fail("each value must have one row of indices");
    if (rank < 2) return call.Fail("the sparse tensors must have a rank of at least 2");
    values = call.Widen(given, Computed(given.type), scratch);
    bool is_good = values && call.ReadIntegers(first_input, "indices", &indices) &&
                   call.ReadIntegers(first_input + 2, "the dense shape", rank, &shape);
    for (size_t axis = 0; is_good && axis < rank; ++axis) {
      is_good = call.CheckSize("a dimension of the dense shape", shape[axis]);
    }
    return is_good;
  }

  // Where the row of value k is in the output. Past the last value, it is past any row.
  uint64_t Place(size_t k, const Shape& output) const {
    if (k >= count) return UINT64_MAX;
    uint64_t place = 0;
    for (size_t axis = 0; axis + 1 < rank; ++axis) {
      place = place * output.dims[axis] + indices[k * rank + axis];
    }
    return place;
  }

  // Moves past the next values that are in that row, and counts them.
  size_t Take(uint64_t place, const Shape& output) {
    const size_t first = next;
    while (Place(next, output) == place) ++next;
    return next - first;
  }

  Integers indices, shape;
  const void* values;
  size_t count, rank, next = 0;
};

// `costs` has room for `m` numbers: one row of the table of distances between prefixes.
template <class T>
uint32_t Levenshtein(const T* x, size_t n, const T* y, size_t m, uint32_t* costs) {
  for (size_t j = 0; j < m; ++j) costs[j] = j + 1;
  for (size_t i = 0; i < n; ++i) {
    uint32_t diagonal = i, left = i + 1;
    for (size_t j = 0; j < m; ++j) {
      const uint32_t replaced = diagonal + !(x[i] == y[j]);
      diagonal = costs[j];
      costs[j] = left = Least(Least(replaced, diagonal + 1), left + 1);
    }
  }
  return m ? costs[m - 1] : n;
}

struct EditDistance : record::EditDistance {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    SparseRows guess, truth;
    if (!guess.Read(call, 0, wide_guess) || !truth.Read(call, 3, wide_truth)) return false;
    if (guess.rank != truth.rank) return call.Fail("the sparse tensors differ in rank");
    Shape shape;
    for (size_t axis = 0; axis + 1 < truth.rank; ++axis) {
      shape.Push(Greatest(guess.shape[axis], truth.shape[axis]));
    }
    uint32_t* costs = call.Reserve<uint32_t>(table_row, truth.count);
    if (!costs || !call.Output(0, shape)) return false;
    float* distances = Data<float>(call.output(0));
    const size_t size = ElementCount(call.output(0));
    if (!size) return call.Fail("the sparse tensors have no rows");
    memset(distances, 0, size * sizeof(float));
    return ForType<Computed(kT)>(Computed(call.input(1).type), [&](auto zero) {
      using T = decltype(zero);
      while (guess.next < guess.count || truth.next < truth.count) {
        const uint64_t place =
            Least(guess.Place(guess.next, shape), truth.Place(truth.next, shape));
        if (!call.CheckIndex("the row", place, size)) return false;
        const T* x = static_cast<const T*>(guess.values) + guess.next;
        const T* y = static_cast<const T*>(truth.values) + truth.next;
        const size_t n = guess.Take(place, shape), m = truth.Take(place, shape);
        distances[place] = Levenshtein(x, n, y, m, costs) / (normalize ? float(m) : 1.0f);
      }
      return true;
    });
  }

  Scratch wide_guess, wide_truth, table_row;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
