// The Python runtimes refuse to return an empty tensor that has memory, and a resize to nothing
// leaves some. That memory may be from the app's allocator, so it is put aside and not freed.
#ifndef TFLITE_OPS_DELEGATE_EMPTY_OUTPUTS_H_
#define TFLITE_OPS_DELEGATE_EMPTY_OUTPUTS_H_

#include "base/abi.h"
#include "base/heap.h"

namespace tflite_ops {

class EmptyOutputs {
 public:
  // After a kernel's Prepare or Eval has succeeded. A refused node may name an input as its output,
  // whose memory could not be returned once the app has filled it again.
  void TakeMemory(const TfLiteContext& context, const TfLiteNode& node) {
    for (int index : *node.outputs) {
      if (index == kTfLiteOptionalTensor) continue;
      TfLiteTensor& tensor = context.tensors[index];
      if (!tensor.bytes && tensor.data && OwnsMemory(tensor) && !Holds(index) &&
          held_.Push({index, tensor.data})) {
        tensor.data = nullptr;
      }
    }
  }

  // Before the kernel runs again, and before the runtime frees the tensors.
  void ReturnMemory(const TfLiteContext& context) {
    size_t kept = 0;
    for (const Held& each : held_) {
      TfLiteTensor& tensor = context.tensors[each.tensor];
      if (!tensor.data && OwnsMemory(tensor)) {
        tensor.data = each.data;
        tensor.bytes = 0;
      } else {
        held_[kept++] = each;
      }
    }
    while (held_.size() > kept) held_.Pop();
  }

 private:
  struct Held {
    int tensor;
    void* data;
  };

  static bool OwnsMemory(const TfLiteTensor& tensor) {
    return tensor.allocation_type == kTfLiteDynamic ||
           tensor.allocation_type == kTfLitePersistentRo;
  }

  bool Holds(int tensor) const {
    for (const Held& each : held_) {
      if (each.tensor == tensor) return true;
    }
    return false;
  }

  Vector<Held> held_;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_DELEGATE_EMPTY_OUTPUTS_H_
