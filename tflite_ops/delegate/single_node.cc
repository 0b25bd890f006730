#include "delegate/single_node.h"

#include <string.h>

#include "base/catalog.h"
#include "base/isa.h"
#include "delegate/bound_outputs.h"
#include "delegate/checkpoint_plan.h"
#include "delegate/empty_outputs.h"
#include "delegate/float16_inputs.h"
#include "delegate/replanning.h"
#include "elementwise/partition.h"
#include "generated/parts.h"
#include "kernels/support/native_node.h"

namespace tflite_ops {
namespace {

// ZerosLike and AddN of lists have kernels of their own.
const NativeKernel& KernelFor(const Op& op, const Node& node) {
  const Op* on_lists = nullptr;
  if (node.input_count() && node.raw()->inputs->data[0] >= 0 &&
      node.input(0).type == kTfLiteVariant) {
    if (!strcmp(op.names[0], "ZerosLike")) on_lists = FindOp("TensorListZerosLike");
    if (!strcmp(op.names[0], "AddN")) on_lists = FindOp("TensorListAddN");
  }
  return *(on_lists ? *on_lists : op).native_kernels[node.isa()];
}

class SingleNode {
 public:
  SingleNode(const Op& op, int isa, int32_t builtin_code)
      : op_(op), builtin_code_(builtin_code), isa_(isa) {}
  ~SingleNode() {
    Release();
    if (kHasCheckpoints) Delete(checkpoint_plan_);
  }

  int32_t builtin_code() const { return builtin_code_; }
  CheckpointPlan*& checkpoint_plan() { return checkpoint_plan_; }
  Replanning& replanning() { return replanning_; }
  EmptyOutputs& empty_outputs() { return empty_outputs_; }

  bool Prepare(TfLiteContext* context, TfLiteNode* node, Error& error) {
    const auto prepare = [&] {
      return replanning_.Around(*context, *node, [&] { return PrepareNow(context, node, error); });
    };
    return kHasNativeOps ? bound_outputs_.Around(*context, *node, prepare) : prepare();
  }

  bool Eval(TfLiteContext* context, TfLiteNode* node, Error& error) {
    error.About(op_.names[0]);
    if (!is_prepared_) return error.Fail("cannot run after a failed resize");
    if (partition_ || !kHasNativeOps) return partition_->Eval(*context, error);
    return native_->Eval(Node(context, node, isa_, error)) && bound_outputs_.Check(error);
  }

 private:
  bool PrepareNow(TfLiteContext* context, TfLiteNode* node, Error& error) {
    error.About(op_.names[0]);
    is_prepared_ = false;
    int isa = isa_;
    if (isa == kDefaultIsa && !ChooseIsa(nullptr, &isa, error)) return false;
    isa_ = isa;
    if (!KeepFloat16Inputs(*context, *node)) return error.OutOfMemory();
    Node view(context, node, isa_, error);
    const bool is_native = kHasNativeOps && !IsElementwise(op_);
    is_prepared_ = is_native ? PrepareNative(view) : PreparePartition(view);
    return is_prepared_;
  }

  bool PreparePartition(Node& node) {
    if (!partition_ && !InitPartition(*node.context(), *node.raw(), node.error())) return Release();
    return partition_->Prepare(node.context(), node.error());
  }

  bool InitPartition(const TfLiteContext& context, const TfLiteNode& node, Error& error) {
    Operation operation;
    if (!ReadOperation(context, node, op_, builtin_code_, &operation, error)) return false;
    partition_ = New<Partition>(isa_, true);
    if (!partition_ || !partition_->dataflow().Add(operation, node)) return error.OutOfMemory();
    partition_->dataflow().MarkOutputs(*node.outputs);
    return true;
  }

  bool PrepareNative(const Node& node) {
    if (!native_) native_ = New<NativeNode>(KernelFor(op_, node));
    const bool is_builtin = builtin_code_ != kTfLiteBuiltinCustom;
    return native_ ? native_->Prepare(node, is_builtin) : node.error().OutOfMemory();
  }

  // Returns false, for a failed initialisation to pass on.
  bool Release() {
    Delete(partition_);
    if (kHasNativeOps) Delete(native_);
    partition_ = nullptr;
    native_ = nullptr;
    return false;
  }

  const Op& op_;
  const int32_t builtin_code_;
  int isa_;
  bool is_prepared_ = false;
  // One of the two, once initialised.
  Partition* partition_ = nullptr;
  NativeNode* native_ = nullptr;
  CheckpointPlan* checkpoint_plan_ = nullptr;
  Replanning replanning_;
  EmptyOutputs empty_outputs_;
  BoundOutputs bound_outputs_;
};

template <bool (SingleNode::*kMethod)(TfLiteContext*, TfLiteNode*, Error&)>
TfLiteStatus Call(TfLiteContext* context, TfLiteNode* node) {
  Error error;
  auto* self = static_cast<SingleNode*>(node->user_data);
  if (!self) return error.OutOfMemory(), error.Report(context);
  if (kHasNativeOps) self->empty_outputs().ReturnMemory(*context);
  const bool succeeded = (self->*kMethod)(context, node, error);
  if (kHasNativeOps && succeeded) self->empty_outputs().TakeMemory(*context, *node);
  return succeeded ? kTfLiteOk : error.Report(context);
}

}  // namespace

void* NewSingleNode(const Op& op, int isa, int32_t builtin_code) {
  return New<SingleNode>(op, isa, builtin_code);
}

void FreeSingleNode(TfLiteContext* context, void* user_data) {
  auto* self = static_cast<SingleNode*>(user_data);
  if (kHasNativeOps && self) self->empty_outputs().ReturnMemory(*context);
  Delete(self);
}

bool StandsForCustomOp(const void* user_data) {
  return user_data &&
         static_cast<const SingleNode*>(user_data)->builtin_code() == kTfLiteBuiltinCustom;
}

CheckpointPlan*& CheckpointPlanOf(const TfLiteNode& node) {
  return static_cast<SingleNode*>(node.user_data)->checkpoint_plan();
}

void NoteDelegation(void* user_data) {
  if (user_data) static_cast<SingleNode*>(user_data)->replanning().Restart();
}

TfLiteStatus PrepareSingleNode(TfLiteContext* context, TfLiteNode* node) {
  return Call<&SingleNode::Prepare>(context, node);
}

TfLiteStatus InvokeSingleNode(TfLiteContext* context, TfLiteNode* node) {
  return Call<&SingleNode::Eval>(context, node);
}

}  // namespace tflite_ops
