#include "delegate/plain_node.h"

#include "base/catalog.h"
#include "base/float_mode.h"
#include "base/isa.h"
#include "delegate/empty_outputs.h"
#include "delegate/float16_inputs.h"
#include "delegate/replanning.h"
#include "elementwise/partition.h"
#include "generated/parts.h"
#include "kernels/support/node.h"

namespace tflite_ops {
namespace {

bool HasData(const TfLiteTensor& tensor, Error& error) {
  return CheckData(tensor, ElementCount(tensor) * TypeSize(tensor.type), error);
}

// Only constants have their data before Eval.
bool CheckInputs(const Node& node) {
  for (int k = 0, count = node.input_count(); k < count; ++k) {
    const TfLiteTensor& input = node.input(k);
    if (!CheckShape(input.dims->data, input.dims->size, input.type, node.error())) return false;
    if (IsConstant(input) && !HasData(input, node.error())) return false;
  }
  return true;
}

// Visits the numbers that say each operand's type and shape, but for an output that Eval resizes.
template <typename Visit>
void ForEachFact(const Node& node, Visit visit) {
  const auto describe = [&](const TfLiteTensor& tensor) {
    visit(tensor.type);
    visit(tensor.dims->size);
    for (int size : *tensor.dims) visit(size);
  };
  for (int k = 0, count = node.input_count(); k < count; ++k) describe(node.input(k));
  for (int k = 0; k < node.output_count(); ++k) {
    if (node.output(k).allocation_type != kTfLiteDynamic) describe(node.output(k));
  }
}

class PlainNode {
 public:
  PlainNode(const Op& op, int isa, int32_t builtin_code)
      : op_(op), builtin_code_(builtin_code), isa_(isa) {}
  ~PlainNode() { Release(); }

  int32_t builtin_code() const { return builtin_code_; }
  Replanning& replanning() { return replanning_; }
  EmptyOutputs& empty_outputs() { return empty_outputs_; }

  bool Prepare(TfLiteContext* context, TfLiteNode* node, Error& error) {
    return replanning_.Around(*context, *node, [&] { return PrepareNow(context, node, error); });
  }

  bool Eval(TfLiteContext* context, TfLiteNode* node, Error& error) {
    error.About(op_.names[0]);
    if (!is_prepared_) return error.Fail("cannot run after a failed resize");
    if (partition_ || !kHasNodeKernels) return partition_->Eval(*context, error);
    Node view(context, node, isa_, error);
    if (!IsAsPrepared(view)) return error.Fail("another node has changed the shape of an operand");
    for (int k = 0, count = view.input_count(); k < count; ++k) {
      if (!HasData(view.input(k), error)) return false;
    }
    for (int k = 0; k < view.output_count(); ++k) {
      const TfLiteTensor& output = view.output(k);
      if (output.allocation_type != kTfLiteDynamic && !HasData(output, error)) return false;
    }
    const DefaultFloatMode mode;
    return kernel().eval(state_, view);
  }

 private:
  const NodeKernel& kernel() const { return *op_.node_kernels[isa_]; }

  bool PrepareNow(TfLiteContext* context, TfLiteNode* node, Error& error) {
    error.About(op_.names[0]);
    is_prepared_ = false;
    int isa = isa_;
    if (isa == kDefaultIsa && !ChooseIsa(nullptr, &isa, error)) return false;
    isa_ = isa;
    if (!KeepFloat16Inputs(*context, *node)) return error.OutOfMemory();
    Node view(context, node, isa_, error);
    const bool has_kernel = kHasNodeKernels && !IsElementwise(op_);
    is_prepared_ = has_kernel ? PrepareKernel(view) : PreparePartition(view);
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

  bool PrepareKernel(Node& node) {
    if (!node.CheckOperands() || !CheckInputs(node)) return false;
    if (!state_ && !InitKernel(node)) return Release();
    if (!kernel().prepare(state_, node)) return false;
    prepared_facts_.Clear();
    bool has_memory = true;
    ForEachFact(node, [&](int fact) { has_memory &= prepared_facts_.Push(fact); });
    return has_memory || node.error().OutOfMemory();
  }

  // The runtime lets two nodes of a bad model write one tensor, each at its own size.
  bool IsAsPrepared(const Node& node) const {
    size_t next = 0;
    bool is_same = true;
    ForEachFact(node, [&](int fact) {
      is_same = is_same && next < prepared_facts_.size() && prepared_facts_[next++] == fact;
    });
    return is_same && next == prepared_facts_.size();
  }

  bool InitKernel(Node& node) {
    Attributes attributes(node.error());
    if (!attributes.Parse(node.raw()->custom_initial_data, node.raw()->custom_initial_data_size) ||
        !attributes.CheckNames([&](Text name) { return name.IsAmong(kernel().attributes); })) {
      return false;
    }
    state_ = kernel().create();
    return state_ ? kernel().init(state_, node, attributes) : node.error().OutOfMemory();
  }

  // Returns false, for a failed initialisation to pass on.
  bool Release() {
    Delete(partition_);
    if (state_) kernel().destroy(state_);
    partition_ = nullptr;
    state_ = nullptr;
    return false;
  }

  const Op& op_;
  const int32_t builtin_code_;
  int isa_;
  bool is_prepared_ = false;
  // One of the two, once initialised.
  Partition* partition_ = nullptr;
  void* state_ = nullptr;
  Vector<int> prepared_facts_;
  Replanning replanning_;
  EmptyOutputs empty_outputs_;
};

template <bool (PlainNode::*kMethod)(TfLiteContext*, TfLiteNode*, Error&)>
TfLiteStatus Call(TfLiteContext* context, TfLiteNode* node) {
  Error error;
  auto* self = static_cast<PlainNode*>(node->user_data);
  if (!self) return error.OutOfMemory(), error.Report(context);
  if (kHasNodeKernels) self->empty_outputs().ReturnMemory(*context);
  const bool succeeded = (self->*kMethod)(context, node, error);
  if (kHasNodeKernels) self->empty_outputs().TakeMemory(*context, *node);
  return succeeded ? kTfLiteOk : error.Report(context);
}

}  // namespace

void* NewPlainNode(const Op& op, int isa, int32_t builtin_code) {
  return New<PlainNode>(op, isa, builtin_code);
}

void FreePlainNode(TfLiteContext* context, void* user_data) {
  auto* self = static_cast<PlainNode*>(user_data);
  if (kHasNodeKernels && self) self->empty_outputs().ReturnMemory(*context);
  Delete(self);
}

bool StandsForCustomOp(const void* user_data) {
  return user_data &&
         static_cast<const PlainNode*>(user_data)->builtin_code() == kTfLiteBuiltinCustom;
}

void NoteDelegation(void* user_data) {
  if (user_data) static_cast<PlainNode*>(user_data)->replanning().Restart();
}

TfLiteStatus PreparePlainNode(TfLiteContext* context, TfLiteNode* node) {
  return Call<&PlainNode::Prepare>(context, node);
}

TfLiteStatus InvokePlainNode(TfLiteContext* context, TfLiteNode* node) {
  return Call<&PlainNode::Eval>(context, node);
}

}  // namespace tflite_ops
