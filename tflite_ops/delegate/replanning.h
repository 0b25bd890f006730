// Works around a fault in tflite-runtime 2.14.
#ifndef TFLITE_OPS_DELEGATE_REPLANNING_H_
#define TFLITE_OPS_DELEGATE_REPLANNING_H_

#include <stdlib.h>

#include "base/abi.h"

namespace tflite_ops {

// After a resize, 2.14 applies its delegates again, and prepares the nodes just before XNNPACK's
// turn. If one fails then, it goes on without XNNPACK but with the memory plan made for it, and the
// next good invoke crashes. A dynamic output at that point makes it plan afresh and prepare once
// more, so the failure waits for that second call.
class Replanning {
 public:
  // The delegate has just been applied.
  void Restart() { is_first_call_ = true; }

  // Whether `prepare()` succeeds, or its failure is put off.
  template <typename Prepare>
  bool Around(TfLiteContext& context, const TfLiteNode& node, Prepare prepare) {
    if (made_dynamic_ != kNone) ReturnToArena(context.tensors[made_dynamic_]);
    made_dynamic_ = kNone;
    // An output that has memory at the first call tells that the graph was planned before.
    const int planned = is_first_call_ ? PlannedOutput(context, node) : kNone;
    is_first_call_ = false;
    if (prepare()) return true;
    if (planned == kNone || context.tensors[planned].allocation_type != kTfLiteArenaRw)
      return false;
    context.tensors[planned].allocation_type = kTfLiteDynamic;
    context.tensors[planned].data = nullptr;
    made_dynamic_ = planned;
    return true;
  }

 private:
  static constexpr int kNone = kTfLiteOptionalTensor;

  static int PlannedOutput(const TfLiteContext& context, const TfLiteNode& node) {
    for (int tensor : *node.outputs) {
      if (tensor != kNone && context.tensors[tensor].data) return tensor;
    }
    return kNone;
  }

  static void ReturnToArena(TfLiteTensor& tensor) {
    if (tensor.allocation_type != kTfLiteDynamic) return;
    free(tensor.data);
    tensor.data = nullptr;
    tensor.allocation_type = kTfLiteArenaRw;
  }

  bool is_first_call_ = true;
  int made_dynamic_ = kNone;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_DELEGATE_REPLANNING_H_
