#include "stock/members.h"

#include "stock/guard.h"
#include "stock/rule.h"

namespace tflite_ops::stock {
namespace {

// A kernel may add this many tensors in Prepare, and counts on the others not moving meanwhile.
constexpr int kSpareTensors = 16;
constexpr char kSpareName[] = "";

template <class Holds>
bool Any(const TfLiteContext& context, const TfLiteIntArray& tensors, Holds holds) {
  for (int index : tensors) {
    if (index != kTfLiteOptionalTensor && holds(context.tensors[index])) return true;
  }
  return false;
}

// The shape that RESHAPE takes for a scalar is an empty constant, and no fault.
bool IsEmpty(const TfLiteTensor& tensor) { return !IsConstant(tensor) && !ElementCount(tensor); }

// Whether an op can make an empty tensor, or have a bad index, with inputs that are not empty.
bool MayShrink(int32_t code) { return FindIndexRule(code) || FindLayerRule(code); }

bool UnpacksConstant(const Member& each) {
  const int32_t code = each.registration->builtin_code;
  return (code == builtin::kDequantize || code == builtin::kDensify) &&
         each.node->inputs->size == 1 && each.node->outputs->size == 1;
}

void IgnoreError(TfLiteContext*, const char*, ...) {}

int CountSpares(const TfLiteContext& context) {
  size_t end = context.tensors_size;
  while (end > 0 && context.tensors[end - 1].name == kSpareName) --end;
  return context.tensors_size - end;
}

TfLiteStatus TakeSpares(TfLiteContext* context, int count, int* first) {
  const int spares = CountSpares(*context), start = context->tensors_size - spares;
  if (count > spares) return kTfLiteError;
  for (int k = 0; k < count; ++k) context->tensors[start + k].name = nullptr;
  if (first) *first = start;
  return kTfLiteOk;
}

// The runtime makes room for new tensors before each of its own calls, but not before ours.
TfLiteStatus Prepare(TfLiteContext* context, const Member& each) {
  if (!each.registration->prepare) return kTfLiteOk;
  const auto add_tensors = context->AddTensors;
  if (const int missing = kSpareTensors - CountSpares(*context); missing > 0) {
    int first;
    if (add_tensors(context, missing, &first) != kTfLiteOk) return kTfLiteError;
    for (int k = 0; k < missing; ++k) context->tensors[first + k].name = kSpareName;
  }
  // SLICE would leave its shape to Eval if it saw that its input's can change.
  const bool is_slice = each.registration->builtin_code == builtin::kSlice;
  const TfLiteIntArray* none = nullptr;
  auto& signature = is_slice ? context->tensors[each.node->inputs->data[0]].dims_signature : none;
  const TfLiteIntArray* const hidden = signature;
  signature = nullptr;
  const bool was_in_arena =
      UnpacksConstant(each) &&
      context->tensors[each.node->outputs->data[0]].allocation_type == kTfLiteArenaRw;
  context->AddTensors = TakeSpares;
  const TfLiteStatus status = each.registration->prepare(context, each.node);
  context->AddTensors = add_tensors;
  signature = hidden;
  // A new persistent tensor would move the others, whose kernels fill them only once.
  if (was_in_arena) context->tensors[each.node->outputs->data[0]].allocation_type = kTfLiteArenaRw;
  return status;
}

// The runtime plans no memory for the tensors inside a partition.
class Loans {
 public:
  explicit Loans(TfLiteContext* context) : context_(context) {}

  ~Loans() {
    for (const Loan& each : loans_) {
      TfLiteTensor& tensor = context_->tensors[each.tensor];
      if (tensor.data == each.data) tensor.data = nullptr;
      free(each.data);
    }
  }

  bool Cover(const TfLiteIntArray& tensors) {
    // XNNPACK's and the stock kernels may read a little past the end.
    constexpr size_t kPadding = 128;
    for (int index : tensors) {
      if (index == kTfLiteOptionalTensor) continue;
      TfLiteTensor& tensor = context_->tensors[index];
      const bool is_in_arena = tensor.allocation_type == kTfLiteArenaRw ||
                               tensor.allocation_type == kTfLiteArenaRwPersistent;
      if (!is_in_arena || tensor.data || !tensor.dims) continue;
      // The runtime sets the size of a member's temporaries to 0, and leaves their shapes.
      if (!tensor.bytes) tensor.bytes = BytesFrom(tensor, 0);
      if (!tensor.bytes) continue;
      Loan* loan = loans_.Add();
      if (!loan) return false;
      *loan = {index, calloc(tensor.bytes + kPadding, 1)};
      if (!(tensor.data = loan->data)) return false;
    }
    return true;
  }

 private:
  struct Loan {
    int tensor;
    void* data;
  };

  TfLiteContext* context_;
  Vector<Loan> loans_;
};

}  // namespace

bool Member::IsOrdinary(TfLiteContext* context) const {
  return !Any(*context, *node->inputs, IsEmpty) && !Any(*context, *node->outputs, IsEmpty) &&
         PassesGuard(context, *node, *registration);
}

bool Member::HasRankOver(const TfLiteContext& context, int rank) const {
  const auto is_over = [&](const TfLiteTensor& tensor) { return Rank(tensor) > rank; };
  return Any(context, *node->inputs, is_over) || Any(context, *node->outputs, is_over);
}

bool Members::NoteShapes(const TfLiteContext& context, const TfLiteNode& partition) {
  size_t next = 0;
  bool is_same = true;
  const auto note = [&](int number) {
    if (next == shapes_.size() && !shapes_.Push(-1)) return void(is_same = false);
    is_same &= shapes_[next] == number;
    shapes_[next++] = number;
  };
  Any(context, *partition.inputs, [&](const TfLiteTensor& input) {
    if (input.allocation_type == kTfLiteMmapRo) return false;
    note(input.dims->size);
    for (int size : *input.dims) note(size);
    return false;
  });
  return !is_same;
}

Members::Verdict Members::Judge(TfLiteContext* context, const TfLiteNode& partition) {
  // A loop with dynamic tensors prepares its body again at every step.
  if (!NoteShapes(*context, partition) && was_ordinary_) return kOrdinary;
  bool has_empty = Any(*context, *partition.inputs, IsEmpty), is_refused = false;
  const TfLiteIntArray& nodes = NodesOf(partition);
  int end = nodes.size;
  const auto code_at = [&](int k) {
    return Member(context, nodes.data[k]).registration->builtin_code;
  };
  while (!has_empty && end > 0 && !MayShrink(code_at(end - 1))) --end;

  const auto report_error = context->ReportError;
  context->ReportError = IgnoreError;
  for (int k = 0; k < (has_empty ? nodes.size : end) && !is_refused; ++k) {
    const Member each(context, nodes.data[k]);
    if (UnpacksConstant(each) && IsConstant(context->tensors[each.node->inputs->data[0]])) continue;
    is_refused = !PassesGuard(context, *each.node, *each.registration);
    if (is_refused || Prepare(context, each) != kTfLiteOk) {
      // XNNPACK has ops and types that the runtime's own kernels lack.
      is_refused |= has_empty;
      break;
    }
    has_empty |= Any(*context, *each.node->outputs, IsEmpty);
  }
  context->ReportError = report_error;
  was_ordinary_ = !is_refused && !has_empty;
  return is_refused ? kRefused : has_empty ? kHasEmptyTensor : kOrdinary;
}

// XNNPACK keeps the constants that it unpacks to itself, whichever partition has their nodes.
bool Members::UnpackConstants(TfLiteContext* context, int tensor, Vector<int>& nodes) const {
  if (tensor == kTfLiteOptionalTensor || IsConstant(context->tensors[tensor])) return true;
  for (int index = 0; index < partition_index_; ++index) {
    const Member each(context, index);
    if (!UnpacksConstant(each) || each.node->outputs->data[0] != tensor) continue;
    const int input = each.node->inputs->data[0];
    const size_t before = nodes.size();
    if (!UnpackConstants(context, input, nodes)) return false;
    return (nodes.size() == before && !IsConstant(context->tensors[input])) || nodes.Push(index);
  }
  return true;
}

TfLiteStatus Members::Run(TfLiteContext* context, const TfLiteNode& partition) const {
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
    if (UnpacksConstant(each)) RemoveGuard(context, *each.node, *each.registration);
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

  Loans loans(context);
  while (to_run.size()) {
    const Member each(context, to_run.Pop());
    if (!loans.Cover(*each.node->outputs) || !loans.Cover(*each.node->temporaries)) {
      return error.Report(context);
    }
    if (each.registration->invoke(context, each.node) != kTfLiteOk) return kTfLiteError;
  }
  return kTfLiteOk;
}

}  // namespace tflite_ops::stock
