// Decides which of a subgraph's nodes the delegate runs.
#ifndef TFLITE_OPS_DELEGATE_CLAIMS_H_
#define TFLITE_OPS_DELEGATE_CLAIMS_H_

#include "base/abi.h"
#include "base/heap.h"

namespace tflite_ops {

struct Options {
  int isa;
  bool fusion;
  bool replace_builtins;
};

// Gives `claimed` the elementwise nodes for the runtime to group into partitions, and installs our
// kernel in each node that must be ours. False when out of memory.
bool ClaimNodes(TfLiteContext* context, const TfLiteIntArray& plan, const Options& options,
                Vector<int>& claimed);

}  // namespace tflite_ops

#endif  // TFLITE_OPS_DELEGATE_CLAIMS_H_
