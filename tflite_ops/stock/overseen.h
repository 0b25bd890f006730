// One of XNNPACK's partitions, wrapped so that it steps aside for inputs that it would get wrong.
#ifndef TFLITE_OPS_STOCK_OVERSEEN_H_
#define TFLITE_OPS_STOCK_OVERSEEN_H_

#include "base/abi.h"

namespace tflite_ops::stock {

// Wraps those that XNNPACK has just made. With `has_final_shapes` it cannot follow a resize, as
// in 2.14. False when out of memory.
bool OverseePartitions(TfLiteContext* context, const TfLiteRegistration& xnnpack,
                       bool has_final_shapes);

}  // namespace tflite_ops::stock

#endif  // TFLITE_OPS_STOCK_OVERSEEN_H_
