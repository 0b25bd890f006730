// One node of a native op: its kernel's state, and the checks around each call of that kernel.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_NATIVE_NODE_H_
#define TFLITE_OPS_KERNELS_SUPPORT_NATIVE_NODE_H_

#include "kernels/support/record.h"

namespace tflite_ops {

using RunFunction = bool (*)(Fields* state, const Node& node, bool preparing);

struct NativeKernel {
  const Record* record;
  Fields* (*create)();
  void (*destroy)(Fields* state);
  bool (*init)(Fields* state, const Node& node);
  bool (*has_claiming_option)(const Node& node);
  RunFunction run;
  // Null, or what calls `run` for a node that has strings.
  bool (*run_on_strings)(RunFunction run, Fields* state, const Node& node);
};

class NativeNode {
 public:
  explicit NativeNode(const NativeKernel& kernel) : kernel_(kernel) {}
  ~NativeNode() { Release(); }

  // Whether to run this node of the op's builtin, in place of the stock kernel.
  bool ClaimsBuiltin(const Node& node);

  bool Prepare(const Node& node, bool is_builtin);
  bool Eval(const Node& node);

 private:
  bool Init(const Node& node);
  bool ShapeOutputs(const Node& node);
  bool PutOff(const Node& node);
  void TakeUp(const Node& node);
  bool IsAsPrepared(const Node& node) const;
  bool Release();

  const NativeKernel& kernel_;
  Fields* state_ = nullptr;
  FieldMemory field_memory_;
  Vector<int> prepared_facts_;
  bool runs_on_handles_ = false;
  bool has_fitted_ = false;
  // Whether the last Prepare left its failure to Eval, and the outputs that it took from the arena.
  bool is_put_off_ = false;
  Vector<int> made_dynamic_;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_KERNELS_SUPPORT_NATIVE_NODE_H_
