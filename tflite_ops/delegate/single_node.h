// Any op of ours as an ordinary node of the graph, with the callbacks of a TfLiteRegistration.
#ifndef TFLITE_OPS_DELEGATE_SINGLE_NODE_H_
#define TFLITE_OPS_DELEGATE_SINGLE_NODE_H_

#include "base/abi.h"
#include "base/op_table.h"

namespace tflite_ops {

// Stands for the ISA that TFLITE_OPS_ISA names at the first Prepare, or else the best.
constexpr int kDefaultIsa = -1;

// The node's user data. Null when out of memory, which Prepare then reports. `builtin_code` says
// which options the node has.
void* NewSingleNode(const Op& op, int isa, int32_t builtin_code);
#pragma GCC visibility push(hidden)
void FreeSingleNode(TfLiteContext* context, void* user_data);
TfLiteStatus PrepareSingleNode(TfLiteContext* context, TfLiteNode* node);
TfLiteStatus InvokeSingleNode(TfLiteContext* context, TfLiteNode* node);
#pragma GCC visibility pop

// False for a node that was a builtin, whatever its registration says now.
bool StandsForCustomOp(const void* user_data);
// The delegate is being applied to the node's graph.
void NoteDelegation(void* user_data);

}  // namespace tflite_ops

#endif  // TFLITE_OPS_DELEGATE_SINGLE_NODE_H_
