#include "stock/members.h"

#include "stock/guard.h"
#include "stock/rule.h"

namespace tflite_ops::stock {
namespace {

// The layers and the reductions add up to this many temporaries when they are first prepared.
constexpr int kSparesPerNode = 8;
constexpr char kSpareName[] = "";
constexpr int kMostDimensions = 6;

template <class Holds>
bool Any(const TfLiteContext& context, const TfLiteIntArray& tensors, Holds holds) {
  for (int index : tensors) {
    if (index != kTfLiteOptionalTensor && holds(context.tensors[index])) return true;
  }
  return false;
}

template <class Visit>
void ForEachNumber(const TfLiteContext& context, const TfLiteNode& node, Visit visit) {
  Any(context, *node.inputs, [&](const TfLiteTensor& input) {
    if (input.allocation_type == kTfLiteMmapRo) return false;
    visit(input.dims->size);
    for (int size : *input.dims) visit(size);
    return false;
  });
}

// The shape that RESHAPE takes for a scalar is an empty constant, and no fault.
bool IsEmpty(const TfLiteTensor& tensor) { return !IsConstant(tensor) && !ElementCount(tensor); }

// Whether an op can make an empty tensor, or have a bad index, with inputs that are not empty.
bool MayShrink(const Member& each) {
  const int32_t code = each.registration->builtin_code;
  const bool has_window =
      FindLayerRule(code) && code != builtin::kFullyConnected && code != builtin::kBatchMatMul;
  return has_window || FindIndexRule(code);
}

void IgnoreError(TfLiteContext*, const char*, ...) {}

TfLiteStatus TakeSpares(TfLiteContext* context, int count, int* first) {
  int found = 0;
  size_t start = context->tensors_size;
  while (found < count && start > 0)
    found = context->tensors[--start].name == kSpareName ? found + 1 : 0;
  if (found < count) return kTfLiteError;
  for (int k = 0; k < count; ++k) context->tensors[start + k].name = nullptr;
  if (first) *first = start;
  return kTfLiteOk;
}

TfLiteStatus Prepare(TfLiteContext* context, const Member& each) {
  if (!each.registration->prepare) return kTfLiteOk;
  const auto add_tensors = context->AddTensors;
  // SLICE would leave its shape to Eval if it saw that its input's can change.
  const bool is_slice = each.registration->builtin_code == builtin::kSlice;
  const TfLiteIntArray* none = nullptr;
  auto& signature = is_slice ? context->tensors[each.node->inputs->data[0]].dims_signature : none;
  const TfLiteIntArray* const hidden = signature;
  signature = nullptr;
  const bool was_in_arena =
      each.Unpacks() &&
      context->tensors[each.node->outputs->data[0]].allocation_type == kTfLiteArenaRw;
  context->AddTensors = TakeSpares;
  const TfLiteStatus status = each.registration->prepare(context, each.node);
  context->AddTensors = add_tensors;
  signature = hidden;
  // A new persistent tensor would move the others, whose kernels fill them only once.
  if (was_in_arena) context->tensors[each.node->outputs->data[0]].allocation_type = kTfLiteArenaRw;
  return status;
}

}  // namespace

bool Member::Unpacks() const {
  const int32_t code = registration->builtin_code;
  return (code == builtin::kDequantize || code == builtin::kDensify) && node->inputs->size == 1 &&
         node->outputs->size == 1;
}

bool Member::IsOrdinary(TfLiteContext* context) const {
  return !Any(*context, *node->inputs, IsEmpty) && !Any(*context, *node->outputs, IsEmpty) &&
         PassesGuard(context, *node, *registration);
}

// Adding a tensor can move them all, and an app keeps pointers to some once the model is prepared.
bool Members::AddSpareTensors(TfLiteContext* context, const TfLiteNode& partition) {
  int count = kSparesPerNode, first;
  for (int index : NodesOf(partition)) {
    const int32_t code = Member(context, index).registration->builtin_code;
    const bool reduces = code == builtin::kSum || code == builtin::kMean ||
                         code == builtin::kReduceMax || code == builtin::kReduceMin;
    if (reduces || FindLayerRule(code)) count += kSparesPerNode;
  }
  if (context->AddTensors(context, count, &first) != kTfLiteOk) return false;
  for (int k = 0; k < count; ++k) context->tensors[first + k].name = kSpareName;
  return true;
}

void InputShapes::Note(const TfLiteContext& context, const TfLiteNode& node) {
  numbers_.Clear();
  is_whole_ = true;
  ForEachNumber(context, node, [&](int number) { is_whole_ &= numbers_.Push(number); });
}

bool InputShapes::Match(const TfLiteContext& context, const TfLiteNode& node) const {
  size_t next = 0;
  bool is_same = is_whole_;
  ForEachNumber(context, node, [&](int number) {
    is_same = is_same && next < numbers_.size() && numbers_[next++] == number;
  });
  return is_same;
}

Members::Verdict Members::Judge(TfLiteContext* context, const TfLiteNode& partition,
                                bool is_unusual) {
  // A loop with dynamic tensors prepares its body again at every step.
  if (was_ordinary_ && !is_unusual && shapes_.Match(*context, partition)) return kOrdinary;
  shapes_.Note(*context, partition);
  is_unusual |= Any(*context, *partition.inputs, [](const TfLiteTensor& input) {
    return IsEmpty(input) || Rank(input) > kMostDimensions;
  });
  bool is_refused = false;
  const TfLiteIntArray& nodes = NodesOf(partition);
  int end = nodes.size;
  while (!is_unusual && end > 0 && !MayShrink(Member(context, nodes.data[end - 1]))) --end;

  const auto report_error = context->ReportError;
  context->ReportError = IgnoreError;
  for (int k = 0; k < (is_unusual ? nodes.size : end) && !is_refused; ++k) {
    const Member each(context, nodes.data[k]);
    if (each.Unpacks() && IsConstant(context->tensors[each.node->inputs->data[0]])) continue;
    is_refused = !PassesGuard(context, *each.node, *each.registration);
    if (is_refused || Prepare(context, each) != kTfLiteOk) {
      // XNNPACK has ops and types that the runtime's own kernels lack.
      is_refused |= is_unusual;
      break;
    }
    is_unusual |= Any(*context, *each.node->outputs, IsEmpty);
  }
  context->ReportError = report_error;
  was_ordinary_ = !is_refused && !is_unusual;
  return is_refused ? kRefused : is_unusual ? kUnusual : kOrdinary;
}

// XNNPACK keeps the constants that it unpacks to itself, whichever partition has their nodes.
bool Members::UnpackConstants(TfLiteContext* context, int tensor, Vector<int>& nodes) const {
  if (tensor == kTfLiteOptionalTensor || IsConstant(context->tensors[tensor])) return true;
  for (int index = 0; index < partition_index_; ++index) {
    const Member each(context, index);
    if (!each.Unpacks() || each.node->outputs->data[0] != tensor) continue;
    const int input = each.node->inputs->data[0];
    const size_t before = nodes.size();
    if (!UnpackConstants(context, input, nodes)) return false;
    return (nodes.size() == before && !IsConstant(context->tensors[input])) || nodes.Push(index);
  }
  return true;
}

TfLiteStatus Members::Run(TfLiteContext* context, const TfLiteNode& partition) {
  Error error;
  error.OutOfMemory();
  Vector<int> nodes;
  for (int tensor : *partition.inputs) {
    if (!UnpackConstants(context, tensor, nodes)) return error.Report(context);
  }
  for (int index : NodesOf(partition)) {
    if (!nodes.Push(index)) return error.Report(context);
  }
  for (int index : nodes) {
    const Member each(context, index);
    // Its kernel would count on finding its last result.
    if (each.Unpacks()) RemoveGuard(context, *each.node, *each.registration);
    if (!InstallGuard(context, *each.node, *each.registration)) return error.Report(context);
    if (!PassesGuard(context, *each.node, *each.registration)) {
      each.registration->invoke(context, each.node);
      return kTfLiteError;
    }
    if (Prepare(context, each) != kTfLiteOk) return kTfLiteError;
  }

  // Only values that reach an output with elements matter, so an empty batch runs nothing.
  Vector<bool> is_needed;
  if (!is_needed.Assign(context->tensors_size, false)) return error.Report(context);
  const auto need = [&](const TfLiteIntArray& tensors) {
    for (int index : tensors) {
      if (index != kTfLiteOptionalTensor) is_needed[index] = !IsEmpty(context->tensors[index]);
    }
  };
  need(*partition.outputs);
  Vector<int> to_run;
  while (nodes.size()) {
    const int index = nodes.Pop();
    const TfLiteNode& node = *Member(context, index).node;
    bool matters = !node.outputs->size;
    for (int tensor : *node.outputs) matters |= is_needed[tensor];
    if (matters) need(*node.inputs);
    if (matters && !to_run.Push(index)) return error.Report(context);
  }

  TfLiteStatus status = kTfLiteOk;
  while (to_run.size() && status == kTfLiteOk) {
    const Member each(context, to_run.Pop());
    const bool has_memory = loans_.Lend(*context, partition, *each.node->outputs) &&
                            loans_.Lend(*context, partition, *each.node->temporaries);
    status = has_memory ? each.registration->invoke(context, each.node) : error.Report(context);
  }
  loans_.TakeBack(*context);
  return status;
}

}  // namespace tflite_ops::stock
