#include "stock/overseen.h"

#include "stock/members.h"
#include "stock/rule.h"

namespace tflite_ops::stock {
namespace {

struct Overseen {
  TfLiteRegistration xnnpack;
  void* xnnpack_data;
  bool has_final_shapes;
  bool hides_nan = false, makes_nan = false, has_effects = false, is_stale = false;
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

// XNNPACK's PRELU turns an infinity into NaN. So do its depthwise kernels, for the pixels around
// one, where they fill a window up with zero weights.
bool MakesNan(const TfLiteContext& context, const Member& each) {
  const int32_t code = each.registration->builtin_code;
  if (code != builtin::kDepthwiseConv2d && code != builtin::kConv2d) return code == builtin::kPrelu;
  const TfLiteTensor& weights = context.tensors[each.node->inputs->data[1]];
  // It runs a convolution of single channels as a depthwise one.
  if (Rank(weights) != 4 || (code == builtin::kConv2d && Dim(weights, 3) != 1)) return false;
  const size_t taps = Span(weights, 1, 3);
  return taps != 9 && taps != 25;
}

// XNNPACK's average pool turns NaN into an infinity. On 2.14, so do the reductions that it runs as
// pools, and its transposed convolution.
bool HidesNan(int32_t code, bool is_2_14) {
  return code == builtin::kAveragePool2d ||
         (is_2_14 &&
          (code == builtin::kMean || code == builtin::kSum || code == builtin::kTransposeConv));
}

bool HasNan(const TfLiteContext& context, const TfLiteIntArray& tensors, bool or_infinity) {
  const float largest = or_infinity ? __FLT_MAX__ : __builtin_inff();
  int has_none = 1;
  for (int index : tensors) {
    if (index == kTfLiteOptionalTensor) continue;
    const TfLiteTensor& x = context.tensors[index];
    if (x.type != kTfLiteFloat32 || x.allocation_type == kTfLiteMmapRo || !x.data) continue;
    const float* values = Data<float>(x);
    TFLITE_OPS_VECTORIZE
    for (size_t k = 0, count = ElementCount(x); k < count; ++k) {
      has_none &= __builtin_fabsf(values[k]) <= largest;
    }
  }
  return !has_none;
}

// The values inside a partition cannot be seen, so a fault must show at one of its ends. A mask of
// -inf is no fault, unless the partition has effects and so cannot be run twice.
TfLiteStatus InvokeOverseen(TfLiteContext* context, TfLiteNode* node) {
  auto& self = *static_cast<Overseen*>(node->user_data);
  const bool is_fragile = self.hides_nan || self.makes_nan;
  const bool reads_inputs = self.hides_nan || (self.makes_nan && self.has_effects);
  if (self.verdict == Members::kOrdinary &&
      !(reads_inputs && HasNan(*context, *node->inputs, self.has_effects))) {
    const TfLiteStatus status = CallXnnpack(self.xnnpack.invoke, context, node);
    const bool can_repeat = status == kTfLiteOk && is_fragile && !self.has_effects;
    if (!can_repeat || !HasNan(*context, *node->outputs, self.hides_nan)) return status;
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
      const int32_t code = member.registration->builtin_code;
      self->hides_nan |= HidesNan(code, has_final_shapes);
      self->makes_nan |= MakesNan(*context, member);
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
