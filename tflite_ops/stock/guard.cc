#include "stock/guard.h"

#include "delegate/bound_outputs.h"
#include "delegate/empty_outputs.h"
#include "delegate/single_node.h"
#include "kernels/lists/list_roots.h"
#include "stock/rule.h"

namespace tflite_ops::stock {
namespace {

using Function = TfLiteStatus (*)(TfLiteContext*, TfLiteNode*);

struct Guard {
  TfLiteRegistration stock;
  void* stock_data;
  const Rule* rule;
  // LiteRT's RESHAPE can leave the shape to Eval without making its output dynamic.
  bool knows_shapes = false;
  EmptyOutputs empty_outputs = {};
  BoundOutputs bound_outputs = {};
  ListRoots list_roots = {};
};

Guard& GuardOf(const TfLiteNode& node) { return *static_cast<Guard*>(node.user_data); }

TfLiteStatus CallStock(Function function, TfLiteContext* context, TfLiteNode* node) {
  Guard& guard = GuardOf(*node);
  node->user_data = guard.stock_data;
  const TfLiteStatus status = function ? function(context, node) : kTfLiteOk;
  guard.stock_data = node->user_data;
  node->user_data = &guard;
  return status;
}

// Control flow can have an effect, and the shape of a dynamic output is not known yet.
bool HasNothingToWrite(const Call& call, int32_t code) {
  for (int index : *call.raw()->outputs) {
    if (index == kTfLiteOptionalTensor) return false;
    const TfLiteTensor& output = call.context()->tensors[index];
    if (output.bytes || output.allocation_type == kTfLiteDynamic || ElementCount(output)) {
      return false;
    }
  }
  return call.output_count() && code != builtin::kIf && code != builtin::kWhile;
}

// 2.14 crashes later if, say, a crop is larger than its image.
bool CheckOutputShapes(const Call& call) {
  for (int index : *call.raw()->outputs) {
    if (index == kTfLiteOptionalTensor) continue;
    const TfLiteTensor& output = call.context()->tensors[index];
    if (!CheckShape(output.dims->data, Rank(output), output.type, call.error())) return false;
  }
  return true;
}

// Temporaries that first appeared at a later resize would move the persistent tensors of other
// nodes, which fill theirs only once. So the stock Prepare still runs, on a shape that it takes.
TfLiteStatus PrepareEnlarged(const Guard& guard, const Call& call) {
  TfLiteIntArray* const real = call.input(0).dims;
  TfLiteIntArray* const enlarged = NewIntArray(real->data, real->size);
  if (!enlarged) return call.error().OutOfMemory(), call.error().Report(call.context());
  TfLiteStatus status = kTfLiteOk;
  if (guard.rule->enlarge(call, *enlarged)) {
    call.input(0).dims = enlarged;
    status = CallStock(guard.stock.prepare, call.context(), call.raw());
    call.input(0).dims = real;
  }
  free(enlarged);
  return status;
}

TfLiteStatus Run(Guard& guard, const Call& call) {
  const Rule* rule = guard.rule;
  const bool evaluates = !call.preparing();
  if (rule) {
    call.error().About(rule->name);
    if (evaluates && rule->check && !rule->check(call)) return call.error().Report(call.context());
    if (rule->avoids_stock && rule->avoids_stock(call)) {
      if (!evaluates && rule->enlarge && PrepareEnlarged(guard, call) != kTfLiteOk)
        return kTfLiteError;
      return rule->stand_in(call) ? kTfLiteOk : call.error().Report(call.context());
    }
  }
  if (evaluates && guard.knows_shapes && HasNothingToWrite(call, guard.stock.builtin_code))
    return kTfLiteOk;
  const TfLiteStatus status =
      CallStock(evaluates ? guard.stock.invoke : guard.stock.prepare, call.context(), call.raw());
  if (!evaluates) guard.knows_shapes = status == kTfLiteOk;
  if (status != kTfLiteOk) return status;
  if (!evaluates && !CheckOutputShapes(call)) return call.error().Report(call.context());
  if (evaluates && rule && rule->mend) rule->mend(call);
  return kTfLiteOk;
}

template <bool kPrepares>
TfLiteStatus Guarded(TfLiteContext* context, TfLiteNode* node) {
  Guard& guard = GuardOf(*node);
  Error error;
  guard.empty_outputs.ReturnMemory(*context);
  const int32_t code = guard.stock.builtin_code;
  const bool passes_lists = !kPrepares && (code == builtin::kWhile || code == builtin::kIf);
  if (passes_lists) guard.list_roots.Enter(context, *node);
  const auto run = [&] { return Run(guard, Call(Node(context, node, 0, error), kPrepares)); };
  TfLiteStatus status = guard.bound_outputs.Around(*context, *node, run);
  if (!kPrepares && status == kTfLiteOk && !guard.bound_outputs.Check(error))
    status = error.Report(context);
  if (passes_lists && !guard.list_roots.Exit()) {
    error.OutOfMemory();
    status = error.Report(context);
  }
  if (status == kTfLiteOk) guard.empty_outputs.TakeMemory(*context, *node);
  return status;
}

void FreeGuard(TfLiteContext* context, void* user_data) {
  auto* guard = static_cast<Guard*>(user_data);
  guard->empty_outputs.ReturnMemory(*context);
  if (guard->stock.free && guard->stock_data) guard->stock.free(context, guard->stock_data);
  Delete(guard);
}

bool IsGuarded(const TfLiteRegistration& registration) { return registration.free == FreeGuard; }

// XNNPACK reads the state of VAR_HANDLE itself, and may do so for builtins that are yet to come.
bool CanBeGuarded(const TfLiteRegistration& registration) {
  const int32_t code = registration.builtin_code;
  return code <= builtin::kLastIn2_14 && code != kTfLiteBuiltinCustom &&
         code != builtin::kDelegate && code != builtin::kVarHandle && registration.invoke &&
         registration.prepare != PrepareSingleNode && !registration.registration_external;
}

const Rule* RuleFor(TfLiteContext* context, TfLiteNode& node, int32_t code) {
  const Rule* rule = FindIndexRule(code);
  if (!rule) rule = FindLayerRule(code);
  Error ignored;
  const Node view(context, &node, 0, ignored);
  const bool has_operands = rule && view.input_count() >= rule->least_inputs && view.output_count();
  return has_operands && view.CheckOperands() ? rule : nullptr;
}

}  // namespace

bool InstallGuard(TfLiteContext* context, TfLiteNode& node, TfLiteRegistration& registration) {
  // A node that the runtime copied from a composite has the registration of the first, but no
  // state.
  if (IsGuarded(registration) && !node.user_data) RemoveGuard(context, node, registration);
  if (IsGuarded(registration) || !CanBeGuarded(registration)) return true;
  const Rule* rule = RuleFor(context, node, registration.builtin_code);
  Guard* guard = New<Guard>(registration, node.user_data, rule);
  if (!guard) return false;
  node.user_data = guard;
  registration.init = nullptr;
  registration.free = FreeGuard;
  registration.prepare = Guarded<true>;
  registration.invoke = Guarded<false>;
  // Only a delegate's node uses this field, and a copy of the registration keeps it.
  registration.async_kernel = guard;
  return true;
}

void RemoveGuard(TfLiteContext* context, TfLiteNode& node, TfLiteRegistration& registration) {
  if (!IsGuarded(registration)) return;
  registration = static_cast<const Guard*>(registration.async_kernel)->stock;
  if (node.user_data) FreeGuard(context, node.user_data);
  const auto* options = static_cast<const char*>(node.builtin_data);
  node.user_data = registration.init ? registration.init(context, options, 0) : nullptr;
}

bool PassesGuard(TfLiteContext* context, TfLiteNode& node, const TfLiteRegistration& registration) {
  const Rule* rule = IsGuarded(registration) ? GuardOf(node).rule : nullptr;
  Error ignored;
  return !rule || !rule->check || rule->check(Call(Node(context, &node, 0, ignored), true));
}

}  // namespace tflite_ops::stock
