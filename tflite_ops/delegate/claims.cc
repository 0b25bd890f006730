#include "delegate/claims.h"

#include "base/builtins.h"
#include "base/catalog.h"
#include "base/disjoint_sets.h"
#include "base/tensor.h"
#include "delegate/float16_inputs.h"
#include "delegate/single_node.h"
#include "elementwise/operation.h"
#include "generated/composites.h"
#include "generated/parts.h"
#include "kernels/support/native_node.h"
#include "stock/guard.h"

namespace tflite_ops {
namespace {

enum class Claim : uint8_t {
  kNo,
  // A builtin that the stock runtime runs well enough, so worth taking only into a fused group.
  kIfFused,
  kYes,
};

constexpr int kNoProducer = -1;
// The runtime walks the whole graph once for each partition that it makes.
constexpr int kMaxPartitions = 1024;

struct GraphNode {
  TfLiteNode* node;
  TfLiteRegistration* registration;
  Claim claim;
  int round;
};

// Somebody else's kernel for a custom op of the same name wins over ours.
bool IsUnresolved(const TfLiteRegistration& registration) {
  return registration.builtin_code == kTfLiteBuiltinCustom && registration.custom_name &&
         !registration.prepare && !registration.registration_external;
}

// It has our kernel already, from an op resolver or from an earlier pass of the delegate.
bool IsSingleNode(const TfLiteRegistration& registration) {
  return registration.prepare == PrepareSingleNode;
}

// Some stock runtime refuses most elementwise builtins on each of these.
bool IsBeyondStock(TfLiteType type) {
  return type == kTfLiteFloat16 || type == kTfLiteBFloat16 || type == kTfLiteFloat64 ||
         type == kTfLiteComplex64 || type == kTfLiteComplex128;
}

Claim ClaimOnBuiltin(const TfLiteContext& context, const TfLiteNode& node,
                     const Operation& operation, const Options& options) {
  const Op& op = *operation.op;
  bool beyond_stock = false, all_plain = true, all_constant = true;
  for (int k = 0; k <= op.input_count; ++k) {
    const Format& format = k < op.input_count ? operation.inputs[k] : operation.output;
    beyond_stock |= IsBeyondStock(format.type);
    all_plain &= format.type == kTfLiteFloat32 || format.type == kTfLiteBool;
    if (k < op.input_count) all_constant &= IsConstant(context.tensors[node.inputs->data[k]]);
  }
  if (operation.needs_equal_ranks) {
    const auto rank = [&](int k) { return context.tensors[node.inputs->data[k]].dims->size; };
    if (rank(0) == 0 || rank(0) != rank(1) || rank(0) != rank(2)) return Claim::kNo;
  }
  // The stock runtime casts half-precision weights once, where we would at every invoke.
  if (all_constant && &op == FindOp("Cast")) return Claim::kNo;
  if (beyond_stock) return Claim::kYes;
  if (!all_plain) return Claim::kNo;
  if (op.replaces_builtin) return options.replace_builtins ? Claim::kYes : Claim::kNo;
  return options.fusion ? Claim::kIfFused : Claim::kNo;
}

Claim ClaimOn(const TfLiteContext& context, const GraphNode& each, const Options& options) {
  const TfLiteRegistration& registration = *each.registration;
  const bool is_custom = registration.builtin_code == kTfLiteBuiltinCustom;
  const bool is_ours = IsSingleNode(registration) && StandsForCustomOp(each.node->user_data);
  if (is_custom && !IsUnresolved(registration) && !is_ours) return Claim::kNo;
  const Op* op = ElementwiseOpOf(registration);
  Operation operation;
  Error ignored;
  if (!op ||
      !ReadOperation(context, *each.node, *op, registration.builtin_code, &operation, ignored)) {
    return Claim::kNo;
  }
  return is_custom ? Claim::kYes : ClaimOnBuiltin(context, *each.node, operation, options);
}

// Whether each tensor has one producer at most, which comes before its readers. The runtime's
// partitioner counts on that, and older ones drop nodes or crash without it.
bool FindProducers(const Vector<GraphNode>& nodes, Vector<int>& producers) {
  for (size_t k = 0; k < nodes.size(); ++k) {
    for (int tensor : *nodes[k].node->outputs) {
      if (tensor == kTfLiteOptionalTensor || producers[tensor] != kNoProducer) return false;
      producers[tensor] = static_cast<int>(k);
    }
  }
  for (size_t k = 0; k < nodes.size(); ++k) {
    for (int tensor : *nodes[k].node->inputs) {
      if (tensor != kTfLiteOptionalTensor && producers[tensor] >= static_cast<int>(k)) return false;
    }
  }
  return true;
}

template <typename Visit>
void ForEachProducer(const GraphNode& each, const Vector<int>& producers, Visit visit) {
  for (int tensor : *each.node->inputs) {
    if (tensor != kTfLiteOptionalTensor && producers[tensor] != kNoProducer)
      visit(producers[tensor]);
  }
}

// The runtime makes partitions in rounds, ours and the others' in turn, and puts each node in the
// first round that can have it. Returns how many partitions would be ours, give or take one.
int PredictRounds(Vector<GraphNode>& nodes, const Vector<int>& producers) {
  int last = 0;
  for (GraphNode& each : nodes) {
    int round = 0;
    ForEachProducer(each, producers, [&](int producer) {
      if (nodes[producer].round > round) round = nodes[producer].round;
    });
    const bool is_like_the_first = (each.claim == Claim::kNo) == (nodes[0].claim == Claim::kNo);
    each.round = (round % 2 == 0) == is_like_the_first ? round : round + 1;
    if (each.round > last) last = each.round;
  }
  return last / 2 + 1;
}

// Keeps a kIfFused node only if it would share a partition with a kYes node that it is connected
// to, so that fusion never cuts XNNPACK's graph in one more place. A small value of ours does not
// draw in the large arithmetic that broadcasts it, as in a layer norm: XNNPACK is as fast there,
// and its threads have the data.
bool KeepOnlyFused(const TfLiteContext& context, Vector<GraphNode>& nodes,
                   const Vector<int>& producers) {
  const int count = static_cast<int>(nodes.size());
  Vector<bool> is_needed;
  DisjointSets groups;
  if (!is_needed.Assign(count, false) || !groups.Reset(count)) return false;
  PredictRounds(nodes, producers);
  const auto for_each_neighbour = [&](int k, auto visit) {
    if (nodes[k].claim == Claim::kNo) return;
    ForEachProducer(nodes[k], producers, [&](int producer) {
      if (nodes[producer].round == nodes[k].round) visit(producer);
    });
  };
  const auto size_of = [&](int k) {
    return ElementCount(context.tensors[nodes[k].node->outputs->data[0]]);
  };
  for (int k = 0; k < count; ++k) {
    for_each_neighbour(k, [&](int producer) {
      if (size_of(producer) >= size_of(k)) groups.Join(producer, k);
    });
  }
  for (int k = 0; k < count; ++k) is_needed[groups.Root(k)] |= nodes[k].claim == Claim::kYes;
  for (int k = count - 1; k >= 0; --k) {
    for_each_neighbour(
        k, [&](int producer) { is_needed[groups.Root(producer)] |= is_needed[groups.Root(k)]; });
  }
  for (int k = 0; k < count; ++k) {
    if (!is_needed[groups.Root(k)]) nodes[k].claim = Claim::kNo;
  }
  return true;
}

// Without XNNPACK, the stock float32 arithmetic clamps an infinity to the largest float.
const Op* ClampedArithmetic(const TfLiteContext& context, const GraphNode& each) {
  const int32_t code = each.registration->builtin_code;
  const bool is_arithmetic = code == builtin::kAdd || code == builtin::kSub ||
                             code == builtin::kMul || code == builtin::kDiv;
  const Op* op = is_arithmetic ? FindBuiltin(code) : nullptr;
  Operation operation;
  Error ignored;
  const bool has_kernel = op && ReadOperation(context, *each.node, *op, code, &operation, ignored);
  return has_kernel && operation.output.type == kTfLiteFloat32 ? op : nullptr;
}

// The op to run as a single node, or null. A custom op that is wrong in some way is one too, so
// that its Prepare can say how.
const Op* SingleOpOf(TfLiteContext* context, const GraphNode& each, const Options& options) {
  const TfLiteRegistration& registration = *each.registration;
  if (IsUnresolved(registration)) return FindOp(registration.custom_name);
  if (IsSingleNode(registration) || registration.registration_external) return nullptr;
  if (each.claim == Claim::kYes) return ElementwiseOpOf(registration);
  const Op* op = FindBuiltin(registration.builtin_code);
  if (!op) return nullptr;
  if (IsElementwise(*op)) {
    return options.replace_builtins ? ClampedArithmetic(*context, each) : nullptr;
  }
  if (!kHasNativeOps) return nullptr;
  Error ignored;
  const Node node(context, each.node, options.isa, ignored);
  if (!NativeNode(*op->native_kernels[options.isa]).ClaimsBuiltin(node)) return nullptr;
  return options.replace_builtins || IsBeyondStock(node.input(0).type) ? op : nullptr;
}

// Each node has its own copy of its registration. Filling that in leaves the node an ordinary one,
// whose tensors the runtime plans, dynamic ones too. A partition would merge it with its
// neighbours, and a partition for each node would take quadratic time to make.
//
// A node in a partition gets its kernel too: when a later delegate such as XNNPACK fails, the
// runtime removes every partition, and goes on with the nodes as they are.
void Install(TfLiteContext* context, const GraphNode& each, const Op& op, int isa,
             bool is_in_partition) {
  TfLiteRegistration& registration = *each.registration;
  if (registration.free && each.node->user_data) registration.free(context, each.node->user_data);
  each.node->user_data = NewSingleNode(op, isa, registration.builtin_code);
  if (!is_in_partition && each.claim == Claim::kYes &&
      registration.builtin_code != kTfLiteBuiltinCustom) {
    // Otherwise XNNPACK would still take it.
    registration.builtin_code = kTfLiteBuiltinCustom;
    registration.custom_name = op.names[0];
  }
  registration.init = nullptr;
  registration.free = FreeSingleNode;
  registration.prepare = PrepareSingleNode;
  registration.invoke = InvokeSingleNode;
  registration.inplace_operator = 0;
  registration.async_kernel = nullptr;
}

// A node that the runtime copied from a composite has the registration of the first, but no state.
void AdoptCopy(const GraphNode& each, int isa) {
  const TfLiteRegistration& registration = *each.registration;
  const int32_t code = registration.builtin_code;
  const Op* op = ElementwiseOpOf(registration);
  if (!op) op = code == kTfLiteBuiltinCustom ? FindOp(registration.custom_name) : FindBuiltin(code);
  each.node->user_data = op ? NewSingleNode(*op, isa, code) : nullptr;
}

// After a resize 2.14 applies its delegates again, and fails if a tensor then changes hands.
void ForgetOwners(const TfLiteContext& context, const TfLiteNode& node) {
  constexpr int kNoBufferHandle = -1;
  for (int index : *node.outputs) {
    if (node.delegate || index == kTfLiteOptionalTensor) continue;
    TfLiteTensor& output = context.tensors[index];
    if (output.buffer_handle == kNoBufferHandle) output.delegate = nullptr;
  }
}

// Older runtimes let an op write over a view, even if what it views is still needed.
void KeepViewsWhole(const GraphNode& each, const Vector<GraphNode>& nodes,
                    const Vector<int>& producers) {
  const auto is_view = [](const GraphNode& node) {
    constexpr uint64_t kLeavesDataUnmodified = 1;
    return node.registration->inplace_operator & kLeavesDataUnmodified;
  };
  ForEachProducer(each, producers, [&](int producer) {
    if (is_view(nodes[producer]) && !is_view(each)) each.registration->inplace_operator = 0;
  });
}

// Only a note, since a later delegate may still take the op. If none does, the runtime's error
// follows it. Other vendors' ops have names like "edgetpu-custom-op", which none of ours can have.
bool NoteIfMissing(TfLiteContext* context, const TfLiteRegistration& registration) {
  if (!IsUnresolved(registration) || strchr(registration.custom_name, '-')) return false;
  Error note;
  const bool is_tensorflows = !strncmp(registration.custom_name, kFlexPrefix, kFlexPrefixLength);
  const char* name = registration.custom_name + (is_tensorflows ? kFlexPrefixLength : 0);
  if (sizeof TFLITE_OPS_COMPOSITES > 1 && Text{name, strlen(name)}.IsAmong(TFLITE_OPS_COMPOSITES)) {
    note.Fail("the op '%.100s' needs converting: run `tflite-ops convert FILE` on this model first",
              registration.custom_name);
    note.Report(context);
    return true;
  }
  note.Fail(
      "the op '%.100s' is not in this library. %s; if a build for other models left it out, run "
      "`tflite-ops build --model FILE`",
      registration.custom_name,
      is_tensorflows ? "It is TensorFlow's, and `tflite-ops inspect FILE` says what to do"
                     : "`tflite-ops inspect FILE` says whether it is TensorFlow's; one of your own "
                       "needs `tflite-ops build --ops FILE.py`");
  note.Report(context);
  return true;
}

}  // namespace

bool ClaimNodes(TfLiteContext* context, const TfLiteIntArray& plan, const Options& options,
                Vector<int>& claimed) {
  Vector<GraphNode> nodes;
  Vector<int> producers;
  if (!nodes.Resize(plan.size) || !producers.Assign(context->tensors_size, kNoProducer))
    return false;
  for (int k = 0; k < plan.size; ++k) {
    context->GetNodeAndRegistration(context, plan.data[k], &nodes[k].node, &nodes[k].registration);
    if (!KeepFloat16Inputs(*context, *nodes[k].node)) return false;
    ForgetOwners(*context, *nodes[k].node);
    if (!IsSingleNode(*nodes[k].registration)) continue;
    if (!nodes[k].node->user_data) AdoptCopy(nodes[k], options.isa);
    NoteDelegation(nodes[k].node->user_data);
  }
  const bool is_ordered = FindProducers(nodes, producers);
  for (GraphNode& each : nodes) each.claim = ClaimOn(*context, each, options);
  if (is_ordered && !KeepOnlyFused(*context, nodes, producers)) return false;
  const bool makes_partitions = is_ordered && PredictRounds(nodes, producers) <= kMaxPartitions;
  bool has_noted = false;
  for (int k = 0; k < plan.size; ++k) {
    const bool is_in_partition = makes_partitions && nodes[k].claim != Claim::kNo;
    if (is_in_partition && !claimed.Push(plan.data[k])) return false;
    if (const Op* op = SingleOpOf(context, nodes[k], options)) {
      Install(context, nodes[k], *op, options.isa, is_in_partition);
      continue;
    }
    if (!has_noted) has_noted = NoteIfMissing(context, *nodes[k].registration);
    if (!kHasGuards || !options.replace_builtins) continue;
    KeepViewsWhole(nodes[k], nodes, producers);
    if (!stock::InstallGuard(context, *nodes[k].node, *nodes[k].registration)) return false;
  }
  return true;
}

}  // namespace tflite_ops
