#include "plain_node.h"

#include "catalog.h"
#include "float_mode.h"
#include "isa.h"
#include "node.h"
#include "partition.h"

namespace tflite_ops {
namespace {

class PlainNode {
 public:
  PlainNode(const Op& op, int isa) : op_(op), isa_(isa) {}
  ~PlainNode() { Release(); }

  bool Prepare(TfLiteContext* context, TfLiteNode* node, Error& error) {
    error.About(op_.names[0]);
    is_prepared_ = false;
    if (!partition_ && !state_ && !Init(context, node, error)) {
      Release();
      return false;
    }
    is_prepared_ =
        partition_ ? partition_->Prepare(context, error) : PrepareKernel(context, node, error);
    return is_prepared_;
  }

  bool Eval(TfLiteContext* context, TfLiteNode* node, Error& error) {
    error.About(op_.names[0]);
    if (!is_prepared_) return error.Fail("cannot run after a failed resize");
    if (partition_) return partition_->Eval(*context, error);
    Node view(context, node, isa_, error);
    const auto has_data = [&](const TfLiteTensor& tensor) {
      return CheckData(tensor, ElementCount(tensor) * TypeSize(tensor.type), error);
    };
    for (int k = 0; k < view.input_count(); ++k) {
      if (!has_data(view.input(k))) return false;
    }
    for (int k = 0; k < view.output_count(); ++k) {
      if (view.output(k).allocation_type != kTfLiteDynamic && !has_data(view.output(k)))
        return false;
    }
    const DefaultFloatMode mode;
    return kernel().eval(state_, view);
  }

 private:
  const NodeKernel& kernel() const { return *op_.node_kernels[isa_]; }

  bool Init(TfLiteContext* context, TfLiteNode* node, Error& error) {
    int isa = isa_;
    if (isa == kDefaultIsa && !ChooseIsa(nullptr, &isa, error)) return false;
    isa_ = isa;
    return IsElementwise(op_) ? InitPartition(*context, *node, error)
                              : InitKernel(context, node, error);
  }

  bool InitPartition(const TfLiteContext& context, const TfLiteNode& node, Error& error) {
    Operation operation;
    if (!ReadOperation(context, node, op_, kTfLiteBuiltinCustom, &operation, error)) return false;
    partition_ = New<Partition>(isa_, true);
    if (!partition_ || !partition_->dataflow().Add(operation, node)) return error.OutOfMemory();
    partition_->dataflow().MarkOutputs(*node.outputs);
    return true;
  }

  bool InitKernel(TfLiteContext* context, TfLiteNode* node, Error& error) {
    Attributes attributes(error);
    if (!CheckOperands(*context, *node, error) ||
        !attributes.Parse(node->custom_initial_data, node->custom_initial_data_size) ||
        !attributes.CheckNames([&](Text name) { return name.IsAmong(kernel().attributes); })) {
      return false;
    }
    state_ = kernel().create();
    Node view(context, node, isa_, error);
    return state_ ? kernel().init(state_, view, attributes) : error.OutOfMemory();
  }

  bool PrepareKernel(TfLiteContext* context, TfLiteNode* node, Error& error) {
    Node view(context, node, isa_, error);
    for (int k = 0; k < view.input_count(); ++k) {
      const TfLiteTensor& input = view.input(k);
      if (!CheckShape(input.dims->data, input.dims->size, input.type, error)) return false;
      // A kernel may read a constant already now.
      if (IsConstant(input) &&
          !CheckData(input, ElementCount(input) * TypeSize(input.type), error)) {
        return false;
      }
    }
    return kernel().prepare(state_, view);
  }

  void Release() {
    Delete(partition_);
    if (state_) kernel().destroy(state_);
    partition_ = nullptr;
    state_ = nullptr;
  }

  const Op& op_;
  int isa_;
  bool is_prepared_ = false;
  // One of the two, once initialised.
  Partition* partition_ = nullptr;
  void* state_ = nullptr;
};

template <bool (PlainNode::*kMethod)(TfLiteContext*, TfLiteNode*, Error&)>
TfLiteStatus Call(TfLiteContext* context, TfLiteNode* node) {
  Error error;
  auto* self = static_cast<PlainNode*>(node->user_data);
  const bool succeeded = self ? (self->*kMethod)(context, node, error) : error.OutOfMemory();
  return succeeded ? kTfLiteOk : error.Report(context);
}

}  // namespace

void* NewPlainNode(const Op& op, int isa) { return New<PlainNode>(op, isa); }

void FreePlainNode(TfLiteContext*, void* user_data) { Delete(static_cast<PlainNode*>(user_data)); }

TfLiteStatus PreparePlainNode(TfLiteContext* context, TfLiteNode* node) {
  return Call<&PlainNode::Prepare>(context, node);
}

TfLiteStatus InvokePlainNode(TfLiteContext* context, TfLiteNode* node) {
  return Call<&PlainNode::Eval>(context, node);
}

}  // namespace tflite_ops
