// The gradients of ops whose sparse result has some of an operand's indices, in their order.
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Gives output k the gradient, which is input 0, at each row of input `operand` that input 3 has
// too. `start` is added to the rows of that. With `skips`, they may include others, in row-major
// order.
__attribute__((noinline)) bool HandBack(const Call& call, int k, int operand, const Integers* start,
                                        bool skips) {
  const TfLiteTensor &dy = call.input(0), &dx = call.output(k);
  const size_t count = Dim(call.input(operand), 0), rank = Dim(call.input(operand), 1);
  const size_t results = Dim(dy, 0), bytes = TypeSize(dy.type);
  if (size_t(Dim(call.input(3), 0)) != results || size_t(Dim(call.input(3), 1)) != rank) {
    return call.Fail("indices of shape %s do not go with %zu gradients in %zu dimensions",
                     ShapeText(call.input(3)).text, results, rank);
  }
  if (!call.Output(k, Shape::Of(count))) return false;
  if (call.preparing()) return true;
  Integers own, kept;
  if (!call.ReadIntegers(operand, "indices", &own) || !call.ReadIntegers(3, "indices", &kept)) {
    return false;
  }
  Clear(dx);
  size_t next = 0;
  for (size_t row = 0; row < count && next < results;) {
    int order = 0;
    for (size_t axis = 0; axis < rank && !order; ++axis) {
      const int64_t at = uint64_t(kept[next * rank + axis]) + (start ? (*start)[axis] : 0);
      order = (own[row * rank + axis] > at) - (own[row * rank + axis] < at);
    }
    if (!order) CopyBytes(Data(dx) + row * bytes, Data(dy) + next * bytes, bytes);
    const bool is_skipped = skips && order > 0;
    row += !is_skipped, next += !order || is_skipped;
  }
  return skips || next == results || call.Fail("index %zu of the slice is not the input's", next);
}

struct SparseAddGrad : record::SparseAddGrad {
  bool Run(const Call& call) {
    return HandBack(call, 0, 1, nullptr, true) && HandBack(call, 1, 2, nullptr, true);
  }
};

struct SparseSliceGrad : record::SparseSliceGrad {
  bool Run(const Call& call) {
    Integers start = {};
    return (call.preparing() ||
            call.ReadIntegers(2, "input_start", Dim(call.input(1), 1), &start)) &&
           HandBack(call, 0, 1, &start, false);
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
