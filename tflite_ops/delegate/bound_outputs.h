// CompiledModel points each output at the caller's buffer before the run. A kernel that then gives
// the output memory of its own leaves that buffer unwritten, and the runtime does not notice.
#ifndef TFLITE_OPS_DELEGATE_BOUND_OUTPUTS_H_
#define TFLITE_OPS_DELEGATE_BOUND_OUTPUTS_H_

#include "base/abi.h"
#include "base/error_message.h"

namespace tflite_ops {

class BoundOutputs {
 public:
  // Notes whether `step()` takes an output from its buffer. RESHAPE does so in Eval.
  template <typename Step>
  auto Around(TfLiteContext& context, const TfLiteNode& node, Step step) {
    const int before = Count(context, node);
    const auto result = step();
    has_lost_one_ |= Count(context, node) < before && IsCompiledModel(context);
    return result;
  }

  // For Eval, since IF binds outputs in the same way, and prepares the branch that is not taken.
  bool Check(Error& error) const {
    return !has_lost_one_ ||
           error.Fail(
               "CompiledModel cannot return an output that is sized as the model runs; "
               "convert the model with builtins_only, or use Interpreter");
  }

 private:
  static int Count(const TfLiteContext& context, const TfLiteNode& node) {
    constexpr int kCustomAllocation = 6;
    int count = 0;
    for (int index : *node.outputs) {
      count += index >= 0 &&
               static_cast<int>(context.tensors[index].allocation_type) == kCustomAllocation;
    }
    return count;
  }

  static bool IsCompiledModel(TfLiteContext& context) {
    constexpr int kLiteRtBufferContext = 4;
    return context.GetExternalContext(&context, kLiteRtBufferContext);
  }

  bool has_lost_one_ = false;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_DELEGATE_BOUND_OUTPUTS_H_
