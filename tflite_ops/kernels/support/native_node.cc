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

}  // namespace

bool NativeNode::ClaimsBuiltin(const Node& node) {
  if (!node.CheckOperands() || !node.input_count()) return false;
  const Record& record = *kernel_.record;
  const TfLiteType type = node.input(0).type;
  if (type == kTfLiteString || !(IsAmong(type, record.claimed_types) || kernel_.claims(node))) {
    return false;
  }
  // The ranks in the file need not be those that the app will give.
  return (state_ = kernel_.create()) && CheckAgainst(record, node, state_, false);
}

bool NativeNode::Prepare(const Node& node) {
  if (!node.CheckOperands() || !CheckInputs(node)) return false;
  if (!state_ && !Init(node)) return Release();
  if (!CheckAgainst(*kernel_.record, node, state_, true)) return false;
  for (int k = 0, count = node.input_count(); kernel_.run_on_strings && k < count; ++k) {
    runs_on_handles_ |= node.input(k).type == kTfLiteString;
  }
  if (runs_on_handles_) {
    for (int k = 0; k < node.output_count(); ++k) node.MakeDynamic(node.output(k));
  } else if (!kernel_.run(state_, node, true)) {
    return false;
  }
  prepared_facts_.Clear();
  bool has_memory = true;
  ForEachFact(node, [&](int fact) { has_memory &= prepared_facts_.Push(fact); });
  return has_memory || node.error().OutOfMemory();
}

bool NativeNode::Eval(const Node& node) {
  if (!IsAsPrepared(node)) return node.Fail("another node has changed the shape of an operand");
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
