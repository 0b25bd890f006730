// A sparse tensor as the outputs of an op.
#ifndef TFLITE_OPS_KERNELS_SPARSE_RESULTS_H_
#define TFLITE_OPS_KERNELS_SPARSE_RESULTS_H_

#include "kernels/support/kernel.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// Shapes the indices and the values, and writes the dense shape if the op has an output for it.
// Those are `step` outputs apart.
TFLITE_OPS_SHARED bool OutputSparse(const Call& call, size_t count, const Shape& shape,
                                    int first = 0, int step = 1) {
  const int last = first + 2 * step;
  return call.Output(first, Shape::Of(count, shape.rank)) &&
         call.Output(first + step, Shape::Of(count)) &&
         (last >= call.output_count() || (call.Output(last, Shape::Of(shape.rank)) &&
                                          call.Narrow(kTfLiteInt64, shape.dims, last)));
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_SPARSE_RESULTS_H_
