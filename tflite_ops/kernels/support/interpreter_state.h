// State that the nodes of one interpreter share, in all of its subgraphs.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_INTERPRETER_STATE_H_
#define TFLITE_OPS_KERNELS_SUPPORT_INTERPRETER_STATE_H_

#include <sched.h>

#include "base/abi.h"
#include "base/heap.h"

namespace tflite_ops {

// The subgraphs of an interpreter share this address, and no two that run at once can.
inline const void* InterpreterKey(TfLiteContext* context) {
  constexpr int kCpuBackendContext = 3;
  const void* key = context->GetExternalContext
                        ? context->GetExternalContext(context, kCpuBackendContext)
                        : nullptr;
  return key ? key : context;
}

// Guards the chains that all interpreters are in. The rest belongs to the thread that runs one.
class ChainLock {
 public:
  ChainLock() {
    while (__atomic_test_and_set(&is_locked_, __ATOMIC_ACQUIRE)) sched_yield();
  }
  ~ChainLock() { __atomic_clear(&is_locked_, __ATOMIC_RELEASE); }

 private:
  static inline bool is_locked_ = false;
};

// One node's share in its interpreter's State, which lives from the first share to the last.
template <class State>
class InterpreterState {
 public:
  InterpreterState() = default;
  InterpreterState(const InterpreterState&) = delete;
  ~InterpreterState() { Leave(); }

  // Null when out of memory. Call it in each Run, since an app may change the key.
  State* Join(TfLiteContext* context) {
    if (IsIn(context)) return get();
    Leave();
    const void* const interpreter = InterpreterKey(context);
    const ChainLock lock;
    shared_ = first_;
    while (shared_ && shared_->key != interpreter) shared_ = shared_->next;
    if (!shared_ && (shared_ = New<Shared>())) {
      shared_->key = interpreter;
      shared_->next = first_;
      first_ = shared_;
    }
    if (shared_) ++shared_->shares;
    return get();
  }

  bool IsIn(TfLiteContext* context) const { return shared_ && key() == InterpreterKey(context); }
  const void* key() const { return shared_->key; }
  State* get() const { return shared_ ? &shared_->state : nullptr; }
  State* operator->() const { return &shared_->state; }

 private:
  struct Shared {
    const void* key;
    Shared* next;
    size_t shares;
    State state;
  };

  void Leave() {
    if (!shared_) return;
    const ChainLock lock;
    if (--shared_->shares == 0) {
      Shared** link = &first_;
      while (*link != shared_) link = &(*link)->next;
      *link = shared_->next;
      Delete(shared_);
    }
    shared_ = nullptr;
  }

  static inline Shared* first_ = nullptr;

  Shared* shared_ = nullptr;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_KERNELS_SUPPORT_INTERPRETER_STATE_H_
