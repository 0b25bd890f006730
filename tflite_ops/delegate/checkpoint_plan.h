// What the delegate tells each Save and Restore node: the folder that the app allows, and what only
// the whole graph shows.
#ifndef TFLITE_OPS_DELEGATE_CHECKPOINT_PLAN_H_
#define TFLITE_OPS_DELEGATE_CHECKPOINT_PLAN_H_

#include "base/abi.h"
#include "base/heap.h"

namespace tflite_ops {

// An absolute path may start with either spelling. They differ on Android, whose app folders are
// behind a link.
struct CheckpointFolder {
  const char* given;
  const char* real;
};

// What the model expects of a restored tensor.
struct ExpectedShape {
  bool has_rank = false;
  // -1 is any size.
  Vector<int> dims;
  // The number of elements that a RESHAPE needs, or -1.
  int64_t count = -1;
};

class CheckpointReader;

// A model may assign each tensor before it restores the next. So the restores that follow one
// another on one path form a run, whose first node opens the file and checks it for them all.
struct CheckpointPlan {
  const CheckpointFolder* folder = nullptr;
  // The node's own.
  const TfLiteIntArray *inputs = nullptr, *outputs = nullptr;
  // For each output, or none if the node's operands are unsound.
  Vector<ExpectedShape> shapes;
  CheckpointPlan* next_in_run = nullptr;
  // The open file, which each node of a run hands to the next. The first owns it.
  CheckpointReader* handed_on = nullptr;
};

// Once the subgraph's nodes have their kernels. `folder` may be null. False when out of memory.
bool PlanCheckpoints(TfLiteContext* context, const CheckpointFolder* folder);

// Of a node that has our kernel. It is null until the delegate has planned the node, which owns it.
CheckpointPlan*& CheckpointPlanOf(const TfLiteNode& node);

}  // namespace tflite_ops

#endif  // TFLITE_OPS_DELEGATE_CHECKPOINT_PLAN_H_
