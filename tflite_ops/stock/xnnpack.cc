#include "stock/xnnpack.h"

#include "delegate/single_node.h"
#include "stock/layer.h"
#include "stock/members.h"
#include "stock/overseen.h"
#include "stock/rule.h"

namespace tflite_ops::stock {
namespace {

// XNNPACK adds the terms of a sum nearly in order. Up to here, that leaves four digits or more.
constexpr size_t kLongestSumInOrder = 16384;

bool MayBeLongSum(const Call& call) {
  const TfLiteTensor& x = call.input(0);
  const bool has_signature = x.dims_signature && x.dims_signature->size == Rank(x);
  Integers axes;
  if (!call.ExpectCounts(2, 1) || !call.ReadIntegers(1, "axis", &axes)) return true;
  double length = 1;
  for (size_t k = 0; k < axes.size; ++k) {
    int axis;
    if (!call.ToAxis(axes[k], Rank(x), &axis)) return true;
    if (has_signature && x.dims_signature->data[axis] < 0) return true;
    length *= Dim(x, axis);
  }
  return length > kLongestSumInOrder;
}

// XNNPACK keeps to itself the constants that it unpacks, so their readers must be its own.
bool ReadsUnpacked(TfLiteContext* context, const Member& reader, const TfLiteIntArray& nodes) {
  if (!reader.node->inputs->size) return false;
  for (int index : nodes) {
    const Member each(context, index);
    if (each.Unpacks() && each.node->outputs->data[0] == reader.node->inputs->data[0]) return true;
  }
  return false;
}

bool HasDynamicSizes(const TfLiteContext& context) {
  for (size_t k = 0; k < context.tensors_size; ++k) {
    const TfLiteIntArray* signature = context.tensors[k].dims_signature;
    for (int axis = 0; signature && axis < signature->size; ++axis) {
      if (signature->data[axis] < 0) return true;
    }
  }
  return false;
}

// 2.14's SAME padding goes below zero if the last window ends before the image does.
bool PadsBelowZero(TfLiteContext* context, const Member& each) {
  const auto code = static_cast<builtin::Code>(each.registration->builtin_code);
  if (code != builtin::kConv2d && code != builtin::kDepthwiseConv2d) return false;
  Error ignored;
  const Node node(context, each.node, 0, ignored);
  if (node.input_count() < 2 || !node.output_count() || !node.CheckOperands()) return false;
  const Layer layer(node, code);
  if (!layer.is_valid || !layer.pads || layer.window[0] * layer.window[1] == 1) return false;
  for (int axis = 0; axis < layer.axes; ++axis) {
    const int64_t end = (layer.OutputSize(axis) - 1) * layer.strides[axis] + layer.Extent(axis);
    if (end < Dim(*layer.x, axis + 1)) return true;
  }
  return false;
}

bool ReadsAValueTwice(TfLiteContext* context, const TfLiteIntArray& nodes) {
  for (int index : nodes) {
    const TfLiteIntArray& inputs = *Member(context, index).node->inputs;
    for (int k = 0; k < inputs.size; ++k) {
      for (int j = 0; j < k; ++j) {
        if (inputs.data[j] == inputs.data[k]) return true;
      }
    }
  }
  return false;
}

bool WouldBeWrong(TfLiteContext* context, const Member& each, bool endangers_variables) {
  const int32_t code = each.registration->builtin_code;
  if (code >= builtin::kVarHandle && code <= builtin::kAssignVariable) return endangers_variables;
  // Its -0 is +0, which a division then shows.
  if (code == builtin::kNeg) return true;
  if (each.registration->prepare != PrepareSingleNode) return false;
  Error ignored;
  return code == builtin::kReduceMax || code == builtin::kReduceMin ||
         ((code == builtin::kSum || code == builtin::kMean) &&
          MayBeLongSum(Call(Node(context, each.node, 0, ignored), true)));
}

// It blends one pixel's channels at a time, which on few channels is several times slower.
bool WouldBeSlow(TfLiteContext* context, const Member& each) {
  constexpr int kMostChannels = 32;
  if (each.registration->builtin_code != builtin::kResizeBilinear) return false;
  if (each.registration->prepare != PrepareSingleNode) return false;
  const TfLiteTensor& images = context->tensors[each.node->inputs->data[0]];
  return Rank(images) == 4 && Dim(images, 3) <= kMostChannels;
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
    const Member each(context, index);
    if (has_final_shapes && (!each.IsOrdinary(context) || PadsBelowZero(context, each)))
      return kTfLiteOk;
  }
  Error error;
  error.OutOfMemory();
  TfLiteIntArray* kept = NewIntArray(nodes->data, nodes->size);
  if (!kept) return error.Report(context);
  kept->size = 0;
  // It can crash if a variable meets a value that was resized, or itself.
  const bool endangers_variables = HasDynamicSizes(*context) || ReadsAValueTwice(context, *nodes);
  for (int index : *nodes) {
    const Member each(context, index);
    const bool is_ours =
        WouldBeWrong(context, each, endangers_variables) || WouldBeSlow(context, each);
    if (!is_ours || ReadsUnpacked(context, each, *nodes)) kept->data[kept->size++] = index;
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
