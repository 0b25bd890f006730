// Which tensor lists a running model can still read.
//
// The runtime copies a list's handle unseen, so nothing can count references. But every tensor that
// holds one has it from the latest output of a list op, of a WHILE or of an IF. The list ops know
// their own. For the other two, the guard around the stock kernel keeps a `ListRoots`.
#ifndef TFLITE_OPS_KERNELS_LISTS_LIST_ROOTS_H_
#define TFLITE_OPS_KERNELS_LISTS_LIST_ROOTS_H_

#include <stdint.h>

#include "base/abi.h"
#include "base/heap.h"
#include "kernels/support/interpreter_state.h"

namespace tflite_ops {

// It is looked up and never trusted, as a model could hold any bytes in its place.
struct ListHandle {
  uint32_t family, list;
};

inline bool ReadHandle(const TfLiteTensor& tensor, ListHandle* handle) {
  const bool has_type = tensor.type == kTfLiteVariant || tensor.type == kTfLiteInt64;
  if (!has_type || !tensor.data || tensor.bytes != sizeof *handle) return false;
  memcpy(handle, tensor.data, sizeof *handle);
  return true;
}

// The handles among the outputs of one WHILE or IF.
class ListRoots {
 public:
  ListRoots() = default;
  ListRoots(const ListRoots&) = delete;
  ~ListRoots() {
    if (!key_) return;
    const ChainLock lock;
    (previous_ ? previous_->next_ : first_) = next_;
    if (next_) next_->previous_ = previous_;
  }

  // Before the stock Eval. While a loop runs, its outputs hold the values that the body began with.
  void Enter(TfLiteContext* context, const TfLiteNode& node) {
    if (const void* key = InterpreterKey(context); key != key_) {
      const ChainLock lock;
      if (!key_) {
        next_ = first_;
        if (next_) next_->previous_ = this;
        first_ = this;
      }
      key_ = key;
    }
    context_ = context;
    outputs_ = node.outputs;
  }

  // After it, whether or not it failed. False when out of memory.
  bool Exit() {
    bool has_memory = true;
    results_.Clear();
    VisitOutputs([&](ListHandle handle) { has_memory &= results_.Push(handle); });
    outputs_ = nullptr;
    return has_memory;
  }

  // Returns whether those were all, which shows only from inside a guarded WHILE or IF.
  template <class Visit>
  static bool VisitAll(const void* key, Visit visit) {
    const ChainLock lock;
    bool is_guarded = false;
    for (const ListRoots* each = first_; each; each = each->next_) {
      if (each->key_ != key) continue;
      if (each->outputs_) {
        is_guarded = true;
        each->VisitOutputs(visit);
      } else {
        for (ListHandle handle : each->results_) visit(handle);
      }
    }
    return is_guarded;
  }

 private:
  template <class Visit>
  void VisitOutputs(Visit visit) const {
    ListHandle handle;
    for (int index : *outputs_) {
      if (index >= 0 && ReadHandle(context_->tensors[index], &handle)) visit(handle);
    }
  }

  static inline ListRoots* first_ = nullptr;

  const void* key_ = nullptr;
  ListRoots *next_ = nullptr, *previous_ = nullptr;
  const TfLiteContext* context_ = nullptr;
  const TfLiteIntArray* outputs_ = nullptr;  // Null unless the node is running.
  Vector<ListHandle> results_;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_KERNELS_LISTS_LIST_ROOTS_H_
