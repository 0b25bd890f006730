#include "delegate/checkpoint_plan.h"

#include "attributes/attributes.h"
#include "base/builtins.h"
#include "base/catalog.h"
#include "base/name_index.h"
#include "base/tensor.h"
#include "delegate/single_node.h"

namespace tflite_ops {
namespace {

constexpr int32_t kReshape = 22, kCallOnce = 129;

// The runtime's options of the two builtins.
struct CallOnceParams {
  int init_subgraph_index;
};
struct VarHandleParams {
  const char *container, *shared_name;
};

struct GraphNode {
  // `names` are separated by spaces.
  bool IsOurs(const char* names) const {
    const bool is_custom = code() == kTfLiteBuiltinCustom && registration->custom_name;
    const Op* op = is_custom ? FindOp(registration->custom_name) : nullptr;
    return op && Text{op->names[0], strlen(op->names[0])}.IsAmong(names);
  }

  bool HasInputs(int count) const {
    for (int k = 0; k < count; ++k) {
      if (k >= node->inputs->size || input(k) < 0) return false;
    }
    return true;
  }

  bool IsAssignment() const {
    return (code() == builtin::kAssignVariable || IsOurs("AssignVariableOp")) && HasInputs(2);
  }

  int32_t code() const { return registration->builtin_code; }
  int input(int k) const { return node->inputs->data[k]; }

  TfLiteNode* node;
  TfLiteRegistration* registration;
};

class Graph {
 public:
  bool Read(TfLiteContext* context) {
    TfLiteIntArray* plan;
    if (context->GetExecutionPlan(context, &plan) != kTfLiteOk || !nodes.Resize(plan->size) ||
        !producers_.Assign(context->tensors_size, nullptr)) {
      return false;
    }
    for (int k = 0; k < plan->size; ++k) {
      GraphNode& each = nodes[k];
      context->GetNodeAndRegistration(context, plan->data[k], &each.node, &each.registration);
      for (int output : *each.node->outputs) {
        if (output >= 0) producers_[output] = &each;
      }
    }
    return true;
  }

  // Of the variable behind a handle. It is empty if that is unknown, or may change its shape.
  Text VariableName(int handle) const {
    const GraphNode* maker = producers_[handle];
    if (!maker) return {};
    if (maker->code() == builtin::kVarHandle) {
      const auto* options = static_cast<const VarHandleParams*>(maker->node->builtin_data);
      const char* name = options && options->shared_name ? options->shared_name : "";
      return {name, strlen(name)};
    }
    Error ignored;
    Attributes given(ignored);
    if (!maker->IsOurs("VarHandleOp") ||
        !given.Parse(maker->node->custom_initial_data, maker->node->custom_initial_data_size)) {
      return {};
    }
    if (const AttributeValue* shape = given.Find("shape")) {
      if (shape->kind != AttributeValue::kList) return {};
      for (size_t axis = 0; axis < shape->length; ++axis) {
        if (given.Item(*shape, axis).integer < 0) return {};
      }
    }
    const AttributeValue* name = given.Find("shared_name");
    return name ? name->text : Text();
  }

  Vector<GraphNode> nodes;

 private:
  Vector<const GraphNode*> producers_;
};

// A runtime shows an unknown rank as no axes, which only a constant is sure to have.
const TfLiteIntArray* DeclaredShape(const TfLiteTensor& tensor) {
  if (tensor.dims_signature && tensor.dims_signature->size) return tensor.dims_signature;
  return tensor.dims && (tensor.dims->size || IsConstant(tensor)) ? tensor.dims : nullptr;
}

bool Expect(const TfLiteIntArray* dims, ExpectedShape& shape) {
  if (!dims || shape.has_rank) return true;
  for (int size : *dims) {
    if (!shape.dims.Push(size)) return false;
  }
  return shape.has_rank = true;
}

int64_t FixedCount(const TfLiteIntArray* dims) {
  Error ignored;
  const bool is_fixed = dims && CheckShape(dims->data, dims->size, kTfLiteUInt8, ignored);
  return is_fixed ? static_cast<int64_t>(ElementCount(dims->data, dims->size)) : -1;
}

// ASSIGN_VARIABLE takes any shape, and a stock file gives a restored tensor none. Only the subgraph
// that CALL_ONCE runs, where each variable gets its first value, says which shape is right.
class FirstValues {
 public:
  bool Read(TfLiteContext* context, const Graph& graph) {
    for (const GraphNode& each : graph.nodes) {
      if (each.code() != kCallOnce || !each.node->builtin_data) continue;
      const int index = static_cast<CallOnceParams*>(each.node->builtin_data)->init_subgraph_index;
      TfLiteContext* other;
      if (!context->AcquireSubgraphContext ||
          context->AcquireSubgraphContext(context, index, &other) != kTfLiteOk) {
        break;
      }
      const bool has_memory = ReadAssignments(other);
      context->ReleaseSubgraphContext(context, index);
      return has_memory;
    }
    return true;
  }

  const TfLiteIntArray* ShapeOf(Text variable) {
    const size_t tensor = variable.size ? values_.Find(variable) : NameIndex::kAbsent;
    return tensor == NameIndex::kAbsent ? nullptr : DeclaredShape(tensors_[tensor]);
  }

 private:
  bool ReadAssignments(TfLiteContext* context) {
    Graph graph;
    if (!graph.Read(context) || !values_.Reset(graph.nodes.size())) return false;
    tensors_ = context->tensors;
    for (const GraphNode& each : graph.nodes) {
      if (each.IsAssignment()) values_.Add(graph.VariableName(each.input(0)), each.input(1));
    }
    return true;
  }

  NameIndex values_;
  const TfLiteTensor* tensors_ = nullptr;
};

// `restored` has, by tensor, the shapes that are still to be learnt.
bool ExpectWhatReadersNeed(TfLiteContext* context, const Graph& graph,
                           const Vector<ExpectedShape*>& restored) {
  FirstValues first_values;
  if (!first_values.Read(context, graph)) return false;
  for (const GraphNode& each : graph.nodes) {
    if (each.IsAssignment() && restored[each.input(1)]) {
      const TfLiteIntArray* dims = first_values.ShapeOf(graph.VariableName(each.input(0)));
      if (!Expect(dims, *restored[each.input(1)])) return false;
    } else if (each.code() == kReshape && each.HasInputs(2) && restored[each.input(0)] &&
               each.node->outputs->size && each.node->outputs->data[0] >= 0) {
      const TfLiteTensor& sizes = context->tensors[each.input(1)];
      const TfLiteIntArray* dims = DeclaredShape(context->tensors[each.node->outputs->data[0]]);
      restored[each.input(0)]->count = FixedCount(sizes.dims) == 0 ? 1 : FixedCount(dims);
    }
  }
  return true;
}

bool StartPlan(const TfLiteContext& context, const GraphNode& each, CheckpointPlan& plan,
               Vector<ExpectedShape*>& restored) {
  plan.inputs = each.node->inputs, plan.outputs = each.node->outputs;
  Error ignored;
  if (!each.HasInputs(2) || !CheckOperands(context, *each.node, plan.inputs->size, ignored)) {
    return true;
  }
  for (int output : *plan.outputs) {
    ExpectedShape* shape = plan.shapes.Add();
    if (!shape || !Expect(DeclaredShape(context.tensors[output]), *shape)) return false;
  }
  for (int k = 0; k < plan.outputs->size; ++k) restored[plan.outputs->data[k]] = &plan.shapes[k];
  return true;
}

}  // namespace

bool PlanCheckpoints(TfLiteContext* context, const CheckpointFolder* folder) {
  Graph graph;
  Vector<ExpectedShape*> restored;
  if (!graph.Read(context) || !restored.Assign(context->tensors_size, nullptr)) return false;
  CheckpointPlan* last_in_run = nullptr;
  bool has_new_restores = false;
  for (const GraphNode& each : graph.nodes) {
    // The subgraph that these run may save.
    if (each.code() == builtin::kIf || each.code() == builtin::kWhile) last_in_run = nullptr;
    if (each.registration->prepare != PrepareSingleNode || !each.node->user_data ||
        !each.IsOurs("Save SaveV2 Restore RestoreV2")) {
      continue;
    }
    // No tensor orders a restore after a save, so a partition could otherwise come between them.
    each.node->might_have_side_effect = true;
    CheckpointPlan*& plan = CheckpointPlanOf(*each.node);
    if (!plan) {
      if (!(plan = New<CheckpointPlan>()) || !StartPlan(*context, each, *plan, restored)) {
        return false;
      }
      const bool restores = plan->shapes.size() && each.IsOurs("Restore RestoreV2");
      if (restores && last_in_run && last_in_run->inputs->data[0] == each.input(0)) {
        last_in_run->next_in_run = plan;
      }
      last_in_run = restores ? plan : nullptr;
      has_new_restores |= restores;
    }
    if (folder) plan->folder = folder;
  }
  return !has_new_restores || ExpectWhatReadersNeed(context, graph, restored);
}

}  // namespace tflite_ops
