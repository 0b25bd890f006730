#include "stock/overseen.h"

#include "stock/members.h"
#include "stock/rule.h"

namespace tflite_ops::stock {
namespace {

struct Overseen {
  TfLiteRegistration xnnpack;
  void* xnnpack_data;
  bool has_final_shapes;
  bool needs_finite_values = false, has_effects = false, is_stale = false;
  InputShapes final_shapes = {};
  Members members = {};
  Members::Verdict verdict = Members::kOrdinary;
};

TfLiteStatus CallXnnpack(TfLiteStatus (*function)(TfLiteContext*, TfLiteNode*),
                         TfLiteContext* context, TfLiteNode* node) {
  auto* self = static_cast<Overseen*>(node->user_data);
  node->user_data = self->xnnpack_data;
  const TfLiteStatus status = function(context, node);
  node->user_data = self;
  return status;
}

TfLiteStatus PrepareOverseen(TfLiteContext* context, TfLiteNode* node) {
  auto& self = *static_cast<Overseen*>(node->user_data);
  // 2.14 does not apply its delegates again after it resizes the body of a loop or a branch.
  self.is_stale |= self.has_final_shapes && !self.final_shapes.Match(*context, *node);
  const bool is_judged = self.is_stale || (self.xnnpack_data && !self.has_final_shapes);
  self.verdict = is_judged ? self.members.Judge(context, *node, self.is_stale) : Members::kOrdinary;
  if (self.verdict == Members::kUnusual) return kTfLiteOk;
  // Shapes that TensorFlow refuses may be those of the file, so only Eval reports them.
  if (CallXnnpack(self.xnnpack.prepare, context, node) == kTfLiteOk) return kTfLiteOk;
  // XNNPACK also claims some nodes that it then cannot run.
  self.verdict = self.members.Judge(context, *node, /*is_unusual=*/true);
  return self.verdict == Members::kUnusual ? kTfLiteOk : kTfLiteError;
}

// Its average pool turns NaN into an infinity, and its PRELU the other way. Its depthwise kernels
// fill a window up with zero weights, which spread either one to the pixels around.
bool NeedsFiniteValues(const TfLiteContext& context, const Member& each) {
  const int32_t code = each.registration->builtin_code;
  if (code != builtin::kDepthwiseConv2d) {
    return code == builtin::kAveragePool2d || code == builtin::kPrelu;
  }
  const TfLiteTensor& weights = context.tensors[each.node->inputs->data[1]];
  const size_t taps = Rank(weights) == 4 ? Span(weights, 1, 3) : 0;
  return taps != 9 && taps != 25;
}

bool AreFinite(const TfLiteContext& context, const TfLiteIntArray& tensors) {
  int is_finite = 1;
  for (int index : tensors) {
    if (index == kTfLiteOptionalTensor) continue;
    const TfLiteTensor& x = context.tensors[index];
    if (x.type != kTfLiteFloat32 || x.allocation_type == kTfLiteMmapRo || !x.data) continue;
    const float* values = Data<float>(x);
    for (size_t k = 0, count = ElementCount(x); k < count; ++k) {
      is_finite &= __builtin_fabsf(values[k]) <= __FLT_MAX__;
    }
  }
  return is_finite;
}

// The values inside a partition cannot be seen, so those that are not finite must show at an end.
TfLiteStatus InvokeOverseen(TfLiteContext* context, TfLiteNode* node) {
  auto& self = *static_cast<Overseen*>(node->user_data);
  if (self.verdict == Members::kOrdinary &&
      (!self.needs_finite_values || AreFinite(*context, *node->inputs))) {
    const TfLiteStatus status = CallXnnpack(self.xnnpack.invoke, context, node);
    const bool can_repeat = status == kTfLiteOk && self.needs_finite_values && !self.has_effects;
    if (!can_repeat || AreFinite(*context, *node->outputs)) return status;
  }
  return self.members.Run(context, *node);
}

void FreeOverseen(TfLiteContext* context, void* user_data) {
  auto* self = static_cast<Overseen*>(user_data);
  if (self->xnnpack_data) self->xnnpack.free(context, self->xnnpack_data);
  Delete(self);
}

}  // namespace

bool OverseePartitions(TfLiteContext* context, const TfLiteRegistration& xnnpack,
                       bool has_final_shapes) {
  TfLiteIntArray* plan;
  if (context->GetExecutionPlan(context, &plan) != kTfLiteOk) return false;
  for (int index : *plan) {
    const Member each(context, index);
    if (each.registration->invoke != xnnpack.invoke) continue;
    if (!has_final_shapes && !Members::AddSpareTensors(context, *each.node)) return false;
    auto* self = New<Overseen>(xnnpack, each.node->user_data, has_final_shapes);
    if (!self) return false;
    for (int number : NodesOf(*each.node)) {
      const Member member(context, number);
      self->needs_finite_values |= NeedsFiniteValues(*context, member);
      self->has_effects |= !member.node->outputs->size;
    }
    self->final_shapes.Note(*context, *each.node);
    self->members.Start(index);
    each.node->user_data = self;
    each.registration->free = FreeOverseen;
    each.registration->prepare = PrepareOverseen;
    each.registration->invoke = InvokeOverseen;
  }
  return true;
}

}  // namespace tflite_ops::stock
