#include "stock/xnnpack.h"

#include "delegate/plain_node.h"
#include "stock/members.h"
#include "stock/rule.h"

namespace tflite_ops::stock {
namespace {

// XNNPACK adds the terms of a sum nearly in order. Up to here, that leaves four digits or more.
constexpr size_t kLongestSumInOrder = 16384;

// One of XNNPACK's partitions, which steps aside for shapes that XNNPACK would get wrong.
struct Overseen {
  TfLiteRegistration xnnpack;
  void* xnnpack_data;
  // XNNPACK's average pool turns NaN into an infinity.
  bool averages;
  bool has_final_shapes;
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
  const bool is_judged = self.xnnpack_data && !self.has_final_shapes;
  self.verdict = is_judged ? self.members.Judge(context, *node) : Members::kOrdinary;
  if (self.verdict == Members::kUnusual) return kTfLiteOk;
  // Shapes that TensorFlow refuses may be those of the file, so only Eval reports them.
  if (CallXnnpack(self.xnnpack.prepare, context, node) == kTfLiteOk) return kTfLiteOk;
  // XNNPACK also claims some nodes that it then cannot run.
  self.verdict = self.members.Judge(context, *node, /*is_unusual=*/true);
  return self.verdict == Members::kUnusual ? kTfLiteOk : kTfLiteError;
}

bool HasNan(const TfLiteContext& context, const TfLiteIntArray& inputs) {
  int has_nan = 0;
  for (int index : inputs) {
    if (index == kTfLiteOptionalTensor) continue;
    const TfLiteTensor& x = context.tensors[index];
    if (x.type != kTfLiteFloat32 || x.allocation_type == kTfLiteMmapRo || !x.data) continue;
    const float* values = Data<float>(x);
    for (size_t k = 0, count = ElementCount(x); k < count; ++k) has_nan |= values[k] != values[k];
  }
  return has_nan;
}

TfLiteStatus InvokeOverseen(TfLiteContext* context, TfLiteNode* node) {
  auto& self = *static_cast<Overseen*>(node->user_data);
  if (self.verdict != Members::kOrdinary || (self.averages && HasNan(*context, *node->inputs))) {
    return self.members.Run(context, *node);
  }
  return CallXnnpack(self.xnnpack.invoke, context, node);
}

void FreeOverseen(TfLiteContext* context, void* user_data) {
  auto* self = static_cast<Overseen*>(user_data);
  if (self->xnnpack_data) self->xnnpack.free(context, self->xnnpack_data);
  Delete(self);
}

bool OverseePartitions(TfLiteContext* context, const TfLiteRegistration& xnnpack,
                       bool has_final_shapes) {
  TfLiteIntArray* plan;
  if (context->GetExecutionPlan(context, &plan) != kTfLiteOk) return false;
  for (int index : *plan) {
    const Member each(context, index);
    if (each.registration->invoke != xnnpack.invoke) continue;
    if (!has_final_shapes && !Members::AddSpareTensors(context, *each.node)) return false;
    bool averages = false;
    for (int member : NodesOf(*each.node)) {
      averages |= Member(context, member).registration->builtin_code == builtin::kAveragePool2d;
    }
    auto* self = New<Overseen>(xnnpack, each.node->user_data, averages, has_final_shapes);
    if (!self) return false;
    self->members.Start(index);
    each.node->user_data = self;
    each.registration->free = FreeOverseen;
    each.registration->prepare = PrepareOverseen;
    each.registration->invoke = InvokeOverseen;
  }
  return true;
}

bool MayBeLongSum(const Call& call) {
  const TfLiteTensor& x = call.input(0);
  const bool has_signature = x.dims_signature && x.dims_signature->size == Rank(x);
  Integers axes;
  if (!call.Expect(2, 1) || !call.ReadIntegers(1, "axis", &axes)) return true;
  double length = 1;
  for (size_t k = 0; k < axes.size; ++k) {
    int axis;
    if (!call.ToAxis(axes[k], Rank(x), &axis)) return true;
    if (has_signature && x.dims_signature->data[axis] < 0) return true;
    length *= Dim(x, axis);
  }
  return length > kLongestSumInOrder;
}

bool StaysOurs(TfLiteContext* context, const Member& each) {
  if (each.registration->prepare != PreparePlainNode) return false;
  const int32_t code = each.registration->builtin_code;
  Error ignored;
  return code == builtin::kReduceMax || code == builtin::kReduceMin ||
         ((code == builtin::kSum || code == builtin::kMean) &&
          MayBeLongSum(Call(Node(context, each.node, 0, ignored), true)));
}

// The runtime counts the holds on a subgraph's context, and sets the functions for delegates only
// at the first. So a hold that is never released keeps a function of ours there.
class Hold {
 public:
  explicit Hold(TfLiteContext* context)
      : context_(context),
        acquire_(context->AcquireSubgraphContext),
        release_(context->ReleaseSubgraphContext) {
    while (Acquire() != context && acquired_) {
      release_(context, index_);
      ++index_;
    }
    if (acquired_) release_(context, index_);
  }

  TfLiteContext* Acquire() {
    acquired_ = nullptr;
    acquire_(context_, index_, &acquired_);
    return acquired_;
  }

  void Release() { release_(context_, index_); }

 private:
  TfLiteContext *context_, *acquired_ = nullptr;
  decltype(TfLiteContext::AcquireSubgraphContext) acquire_;
  decltype(TfLiteContext::ReleaseSubgraphContext) release_;
  int index_ = 0;
};

TfLiteStatus Replace(TfLiteContext* context, TfLiteRegistration kernel, const TfLiteIntArray* nodes,
                     TfLiteDelegate* delegate);

// The runtime's own function comes back once every hold has been released.
TfLiteStatus ReplaceAsStock(TfLiteContext* context, const TfLiteRegistration& kernel,
                            const TfLiteIntArray* nodes, TfLiteDelegate* delegate) {
  Hold hold(context);
  int holds = 0;
  for (; context->ReplaceNodeSubsetsWithDelegateKernels == Replace; ++holds) hold.Release();
  for (; holds > 0; --holds) hold.Acquire();
  const TfLiteStatus status =
      context->ReplaceNodeSubsetsWithDelegateKernels(context, kernel, nodes, delegate);
  context->ReplaceNodeSubsetsWithDelegateKernels = Replace;
  return status;
}

TfLiteStatus Replace(TfLiteContext* context, TfLiteRegistration kernel, const TfLiteIntArray* nodes,
                     TfLiteDelegate* delegate) {
  if (!kernel.custom_name || strcmp(kernel.custom_name, "TfLiteXNNPackDelegate") ||
      kernel.registration_external) {
    return ReplaceAsStock(context, kernel, nodes, delegate);
  }
  // 2.14's is applied again after each resize, so it can simply be left out for these shapes.
  const bool has_final_shapes = !(delegate->flags & kTfLiteDelegateFlagsAllowDynamicTensors);
  for (int index : *nodes) {
    if (has_final_shapes && !Member(context, index).IsOrdinary(context)) return kTfLiteOk;
  }
  Error error;
  error.OutOfMemory();
  TfLiteIntArray* kept = NewIntArray(nodes->data, nodes->size);
  if (!kept) return error.Report(context);
  kept->size = 0;
  for (int index : *nodes) {
    if (!StaysOurs(context, Member(context, index))) kept->data[kept->size++] = index;
  }
  const TfLiteStatus status = ReplaceAsStock(context, kernel, kept, delegate);
  free(kept);
  if (status != kTfLiteOk) return status;
  return OverseePartitions(context, kernel, has_final_shapes) ? kTfLiteOk : error.Report(context);
}

}  // namespace

void OverseeXnnpack(TfLiteContext* context) {
  if (context->ReplaceNodeSubsetsWithDelegateKernels == Replace) return;
  if (context->AcquireSubgraphContext && Hold(context).Acquire() == context) {
    context->ReplaceNodeSubsetsWithDelegateKernels = Replace;
  }
}

}  // namespace tflite_ops::stock
