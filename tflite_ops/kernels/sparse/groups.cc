// The ops that combine the values of a sparse tensor that share some indices.
#include "kernels/sparse/reducers.h"
#include "kernels/sparse/results.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

class Reduction {
 protected:
  __attribute__((noinline)) bool Compute(const Call& call, Reducer reduce, bool keeps_axes) {
    if (call.Defers()) return true;
    Sparse x;
    Integers given;
    if (!x.Read(call, 0, 0) || !call.ReadIntegers(3, "reduction_axes", &given)) return false;
    Axes kept = kAllAxes;
    for (size_t k = 0; k < given.size; ++k) {
      int axis;
      if (!call.ToAxis(given[k], x.shape.rank, &axis)) return false;
      kept &= ~(Axes{1} << axis);
    }
    // The input's axis for each of the output's, or -1 for one of size 1.
    int sources[kMaxRank];
    Shape shape;
    for (int axis = 0; axis < x.shape.rank; ++axis) {
      const bool is_kept = kept >> axis & 1;
      sources[shape.rank] = is_kept ? axis : -1;
      if (is_kept || keeps_axes) shape.Push(is_kept ? x.shape.dims[axis] : 1);
    }
    // The values are output 1 of a sparse result, and output 0 of a dense one.
    const bool is_sparse = call.output_count() > 1;
    if (!order_.Sort(call, x, kept) ||
        !(is_sparse ? OutputSparse(call, order_.GroupCount(), shape) : call.Output(0, shape))) {
      return false;
    }
    const TfLiteType type = Computed(call.input(1).type);
    const size_t bytes = TypeSize(type);
    const char* from = static_cast<const char*>(call.Widen(call.input(1), type, wide_input_));
    char* to = static_cast<char*>(call.WideOutput(type, wide_output_, is_sparse));
    if (!from || !to) return false;
    if (!is_sparse) memset(to, 0, ElementCount(call.output(0)) * bytes);
    int64_t* indices = Data<int64_t>(call.output(0));
    for (size_t first = 0, end, group = 0; first < x.count; first = end, ++group) {
      size_t place = 0;
#pragma clang loop vectorize(disable) unroll(disable)
      for (int axis = 0; axis < shape.rank; ++axis) {
        const int64_t index = sources[axis] < 0 ? 0 : x.Index(order_[first], sources[axis]);
        if (is_sparse) *indices++ = index;
        place = place * size_t(shape.dims[axis]) + size_t(index);
      }
      end = order_.GroupEnd(first);
      reduce(from, order_, first, end, to + (is_sparse ? group : place) * bytes);
    }
    return call.Narrow(type, to, is_sparse);
  }

 private:
  Order order_;
  Scratch wide_input_, wide_output_;
};

template <class Record, bool kIsSum>
struct Reduce : Record, Reduction {
  bool Run(const Call& call) {
    return Compute(call, ReducerOf<Record::kT, kIsSum>(call.input(1).type), this->keep_dims);
  }
};

using SparseReduceSum = Reduce<record::SparseReduceSum, true>;
using SparseReduceMax = Reduce<record::SparseReduceMax, false>;
using SparseReduceSumSparse = Reduce<record::SparseReduceSumSparse, true>;
using SparseReduceMaxSparse = Reduce<record::SparseReduceMaxSparse, false>;

// As in TensorFlow, the results are in the order of the sorted indices.
struct SparseSoftmax : record::SparseSoftmax {
  bool Run(const Call& call) {
    if (!call.Output(0, Shape(call.input(1)))) return false;
    if (call.preparing()) return true;
    const TfLiteType type = Computed(call.input(1).type);
    Sparse x;
    if (!x.Read(call, 0, 2) || !order.Sort(call, x, kAllAxes)) return false;
    const void* from = call.Widen(call.input(1), type, wide_input);
    void* to = call.WideOutput(type, wide_output);
    uint32_t* ends = call.Reserve<uint32_t>(row_ends, x.count);
    if (!from || !to || !ends) return false;
    size_t rows = 0;
    for (size_t k = 1; k <= x.count; ++k) {
      bool is_end = k == x.count;
      for (int axis = x.shape.rank - 1; !is_end && axis--;) {
        is_end = x.Index(order[k], axis) != x.Index(order[k - 1], axis);
      }
      if (is_end) ends[rows++] = k;
    }
    return !rows || ForType<Computed(kT)>(type, [&](auto zero) {
      using T = decltype(zero);
      return Normalize(call, type, static_cast<const T*>(from), {ends, rows}, static_cast<T*>(to));
    });
  }

  template <class T>
  bool Normalize(const Call& call, TfLiteType type, const T* from, List<uint32_t> ends, T* to) {
    size_t k = 0;
    for (size_t end : ends) {
      T largest;
      Largest<T>(reinterpret_cast<const char*>(from), order, k, end,
                 reinterpret_cast<char*>(&largest));
#pragma clang loop vectorize(disable) unroll(disable)
      for (; k < end; ++k) to[k] = from[order[k]] - largest;
    }
    if (!call.Apply("Exp", type, to, type, to, k)) return false;
    k = 0;
    for (size_t end : ends) {
      double total = 0;
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t each = k; each < end; ++each) total += to[each];
#pragma clang loop vectorize(disable) unroll(disable)
      for (const double scale = 1 / total; k < end; ++k) to[k] *= scale;
    }
    return call.Narrow(type, to);
  }

  Order order;
  Scratch wide_input, wide_output, row_ends;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
