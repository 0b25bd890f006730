#include "kernels/support/native_node.h"

#include "base/float_mode.h"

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

// Resizing one would take away the memory that a kernel has for the other.
bool CheckOutputsDiffer(const Node& node) {
  const TfLiteIntArray& outputs = *node.raw()->outputs;
  if (outputs.size < 2) return true;
  // A hash table, since a node may have thousands.
  const size_t size = 2 * static_cast<size_t>(outputs.size);
  Vector<int> seen;
  if (!seen.Assign(size, kTfLiteOptionalTensor)) return node.error().OutOfMemory();
  for (int k = 0; k < outputs.size; ++k) {
    size_t slot = static_cast<uint32_t>(outputs.data[k]) * 2654435761u % size;
    for (; seen[slot] != kTfLiteOptionalTensor; slot = (slot + 1) % size) {
      if (seen[slot] == outputs.data[k]) return node.Fail("output %d is also an earlier output", k);
    }
    seen[slot] = outputs.data[k];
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

// Stock kernels take more, such as any one value for a scalar. Data with no axes in the file may be
// of unknown rank.
bool HasRanksOf(const Record& record, const Node& node) {
  for (int k = 0; k < node.input_count() && size_t(k) < record.inputs.size; ++k) {
    const int rank = node.input(k).dims->size;
    const OperandRule& rule = record.inputs[k];
    if ((k || rank) && (rank < rule.least_rank || rank > rule.most_rank)) return false;
  }
  return true;
}

bool HasDynamicAxis(const Node& node) {
  for (int k = 0, count = node.input_count(); k < count; ++k) {
    const TfLiteIntArray* sizes = node.input(k).dims_signature;
    for (int axis = 0; sizes && axis < sizes->size; ++axis) {
      if (sizes->data[axis] < 0) return true;
    }
  }
  return false;
}

}  // namespace

bool NativeNode::ClaimsBuiltin(const Node& node) {
  if (!node.CheckOperands() || !node.input_count()) return false;
  const Record& record = *kernel_.record;
  const TfLiteType type = node.input(0).type;
  if (type == kTfLiteString || !node.output_count() || IsQuantized(node.output(0))) return false;
  const bool is_wanted = IsAmong(type, record.claimed_types) || kernel_.has_claiming_option(node) ||
                         (record.outdoes_builtin && HasRanksOf(record, node));
  if (!is_wanted) return false;
  // The ranks in the file need not be those that the app will give.
  return (state_ = kernel_.create()) && CheckAgainst(record, node, state_, false);
}

bool NativeNode::Prepare(const Node& node, bool is_builtin) {
  if (!node.CheckOperands() || !CheckInputs(node)) return false;
  if (!state_ && !Init(is_builtin ? node.AsBuiltin() : node)) return Release();
  TakeUp(node);
  // Apps prepare a model at the sizes in the file, which are 1 for a dynamic axis, before they
  // resize it. And the stock kernel of a builtin may check less in Prepare than we do.
  if (ShapeOutputs(node)) {
    has_fitted_ = true;
  } else if (!(is_builtin || HasDynamicAxis(node)) || !PutOff(node)) {
    return false;
  } else if (has_fitted_) {
    // If a static graph turns dynamic, 2.14 fails before any Eval, with no message of its own.
    node.error().Report(node.context());
  }
  prepared_facts_.Clear();
  bool has_memory = true;
  ForEachFact(node, [&](int fact) { has_memory &= prepared_facts_.Push(fact); });
  return has_memory || node.error().OutOfMemory();
}

bool NativeNode::Eval(const Node& node) {
  if (!IsAsPrepared(node)) return node.Fail("another node has changed the shape of an operand");
  if (is_put_off_ && !ShapeOutputs(node)) return false;
  for (int k = 0, count = node.input_count(); k < count; ++k) {
    if (!HasData(node.input(k), node.error())) return false;
  }
  for (int k = 0; k < node.output_count(); ++k) {
    const TfLiteTensor& output = node.output(k);
    if (output.allocation_type != kTfLiteDynamic && !HasData(output, node.error())) return false;
  }
  const DefaultFloatMode mode;
  return runs_on_handles_ ? kernel_.run_on_strings(kernel_.run, state_, node)
                          : kernel_.run(state_, node, false);
}

bool NativeNode::Init(const Node& node) {
  if (!CheckOutputsDiffer(node)) return false;
  if (!(state_ = kernel_.create())) return node.error().OutOfMemory();
  return ReadFields(*kernel_.record, node, state_, field_memory_) &&
         CheckAgainst(*kernel_.record, node, state_, false) && kernel_.init(state_, node);
}

bool NativeNode::ShapeOutputs(const Node& node) {
  if (!CheckAgainst(*kernel_.record, node, state_, true)) return false;
  for (int k = 0, count = node.input_count(); kernel_.run_on_strings && k < count; ++k) {
    runs_on_handles_ |= node.input(k).type == kTfLiteString;
  }
  if (!runs_on_handles_) return kernel_.run(state_, node, true);
  for (int k = 0; k < node.output_count(); ++k) node.MakeDynamic(node.output(k));
  return true;
}

// Leaves a failure to Eval. The runtime prepares nothing that follows a dynamic output until then.
bool NativeNode::PutOff(const Node& node) {
  for (int k = 0; k < node.output_count(); ++k) {
    TfLiteTensor& output = node.output(k);
    if (output.allocation_type == kTfLiteDynamic) continue;
    if (output.allocation_type != kTfLiteArenaRw || !made_dynamic_.Push(k)) return false;
    node.MakeDynamic(output);
  }
  return is_put_off_ = true;
}

// At sizes that fit, the outputs have their shapes after Prepare again.
void NativeNode::TakeUp(const Node& node) {
  for (int k : made_dynamic_) {
    if (!node.output(k).data) node.output(k).allocation_type = kTfLiteArenaRw;
  }
  made_dynamic_.Clear();
  is_put_off_ = false;
}

// The runtime lets two nodes of a bad model write one tensor, each at its own size.
bool NativeNode::IsAsPrepared(const Node& node) const {
  size_t next = 0;
  bool is_same = true;
  ForEachFact(node, [&](int fact) {
    is_same = is_same && next < prepared_facts_.size() && prepared_facts_[next++] == fact;
  });
  return is_same && next == prepared_facts_.size();
}

// Returns false, for a failed initialisation to pass on.
bool NativeNode::Release() {
  if (state_) kernel_.destroy(state_);
  state_ = nullptr;
  field_memory_.Clear();
  return false;
}

}  // namespace tflite_ops
