// A guard stands around a stock kernel. It keeps from it the operands that it would crash on or
// misread, and corrects its results. The node stays the same builtin, which XNNPACK or a GPU
// delegate can still take.
#ifndef TFLITE_OPS_STOCK_GUARD_H_
#define TFLITE_OPS_STOCK_GUARD_H_

#include "base/abi.h"

namespace tflite_ops::stock {

// Does nothing unless the node has a stock kernel. False when out of memory.
bool InstallGuard(TfLiteContext* context, TfLiteNode& node, TfLiteRegistration& registration);

// Gives a guarded node its stock kernel again, as it was after `init`.
void RemoveGuard(TfLiteContext* context, TfLiteNode& node, TfLiteRegistration& registration);

// Whether the node's guard, if any, has no complaint about what is known before Eval.
bool PassesGuard(TfLiteContext* context, TfLiteNode& node, const TfLiteRegistration& registration);

}  // namespace tflite_ops::stock

#endif  // TFLITE_OPS_STOCK_GUARD_H_
