// XNNPACK fails on empty tensors, or gives them wrong shapes, and its reductions can be wrong.
// The runtime applies it after our delegate, and has no way to be told what to leave out.
#ifndef TFLITE_OPS_STOCK_XNNPACK_H_
#define TFLITE_OPS_STOCK_XNNPACK_H_

#include "base/abi.h"

namespace tflite_ops::stock {

// Makes later delegates replace this subgraph's nodes through us. Call it last in the delegate's
// Prepare. Only XNNPACK's calls are changed.
void OverseeXnnpack(TfLiteContext* context);

}  // namespace tflite_ops::stock

#endif  // TFLITE_OPS_STOCK_XNNPACK_H_
