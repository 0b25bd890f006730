// The delegate, its options, and the kernel of its partitions.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "attributes/attributes.h"
#include "base/isa.h"
#include "base/tensor.h"
#include "delegate/checkpoint_plan.h"
#include "delegate/claims.h"
#include "delegate/replanning.h"
#include "elementwise/partition.h"
#include "generated/parts.h"
#include "stock/xnnpack.h"
#include "tflite_ops.h"

namespace tflite_ops {
namespace {

TfLiteStatus PrepareDelegate(TfLiteContext* context, TfLiteDelegate* delegate);

struct Delegate {
  TfLiteDelegate base;
  Options options;
  const CheckpointFolder* folder;
};

// An interpreter reads its delegates for as long as it lives, and 2.14 applies them again after a
// resize. So there is a permanent one for each choice of options, and deleting it does nothing.
struct Delegates {
  constexpr Delegates() {
    for (int isa = 0; isa < kIsaCount; ++isa) {
      for (int flags = 0; flags < 4; ++flags) {
        Delegate& each = by_options[isa][flags / 2][flags % 2];
        each.base.Prepare = PrepareDelegate;
        each.base.flags = kTfLiteDelegateFlagsAllowDynamicTensors;
        each.options = {isa, flags / 2 == 1, flags % 2 == 1};
      }
    }
  }
  Delegate by_options[kIsaCount][2][2] = {};
};

[[clang::require_constant_initialization]] Delegates delegates;

// These are permanent too, so an app that asks for the same again gets the same.
struct DelegateWithFolder {
  Delegate delegate;
  const Delegate* without;
  CheckpointFolder folder;
  DelegateWithFolder* next;
};

DelegateWithFolder* delegates_with_folders = nullptr;

// Null for a folder that cannot be opened, or when out of memory.
Delegate* WithFolder(const Delegate& without, const char* given, Error& error) {
  // Resolved now, so that it stays the same folder when the working directory changes.
  char* const real = realpath(given, nullptr);
  const int opened = real ? openat(AT_FDCWD, real, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
  if (opened < 0) {
    error.Fail("cannot open the checkpoint_folder '%.300s': %s", given, strerror(errno));
    return free(real), nullptr;
  }
  close(opened);
  DelegateWithFolder* const first = __atomic_load_n(&delegates_with_folders, __ATOMIC_ACQUIRE);
  for (DelegateWithFolder* each = first; each; each = each->next) {
    const bool is_same = !strcmp(each->folder.given, given) && !strcmp(each->folder.real, real);
    if (is_same && each->without == &without) return free(real), &each->delegate;
  }
  const size_t size = strlen(given) + 1;
  auto* const added = static_cast<DelegateWithFolder*>(malloc(sizeof(DelegateWithFolder) + size));
  if (!added) return free(real), error.OutOfMemory(), nullptr;
  const auto* const copy = static_cast<const char*>(memcpy(added + 1, given, size));
  *added = {{without.base, without.options, &added->folder}, &without, {copy, real}, first};
  while (!__atomic_compare_exchange_n(&delegates_with_folders, &added->next, added, false,
                                      __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
  }
  return &added->delegate;
}

const Options& OptionsOf(const TfLiteDelegate* delegate) {
  return reinterpret_cast<const Delegate*>(delegate)->options;
}

struct PartitionNode {
  explicit PartitionNode(const Options& options) : partition(options.isa, options.fusion) {}
  Partition partition;
  Replanning replanning;
};

// The nodes have all passed ReadOperation before, so only memory can run out, which gives null.
void* InitPartition(TfLiteContext* context, const char* buffer, size_t) {
  const auto& parameters = *reinterpret_cast<const TfLiteDelegateParams*>(buffer);
  const Options& options = OptionsOf(parameters.delegate);
  auto* self = New<PartitionNode>(options);
  if (!self) return nullptr;
  Dataflow& dataflow = self->partition.dataflow();
  for (int index : *parameters.nodes_to_replace) {
    TfLiteNode* node;
    TfLiteRegistration* registration;
    context->GetNodeAndRegistration(context, index, &node, &registration);
    Operation operation;
    Error ignored;
    if (!ReadOperation(*context, *node, *ElementwiseOpOf(*registration), registration->builtin_code,
                       &operation, ignored) ||
        !dataflow.Add(operation, *node)) {
      Delete(self);
      return nullptr;
    }
  }
  dataflow.MarkOutputs(*parameters.output_tensors);
  return self;
}

void FreePartition(TfLiteContext*, void* self) { Delete(static_cast<PartitionNode*>(self)); }

TfLiteStatus PreparePartition(TfLiteContext* context, TfLiteNode* node) {
  Error error;
  auto* self = static_cast<PartitionNode*>(node->user_data);
  const auto prepare = [&] { return self->partition.Prepare(context, error); };
  const bool succeeded =
      self ? self->replanning.Around(*context, *node, prepare) : error.OutOfMemory();
  return succeeded ? kTfLiteOk : error.Report(context);
}

TfLiteStatus InvokePartition(TfLiteContext* context, TfLiteNode* node) {
  Error error;
  auto* self = static_cast<PartitionNode*>(node->user_data);
  const bool succeeded = self ? self->partition.Eval(*context, error) : error.OutOfMemory();
  return succeeded ? kTfLiteOk : error.Report(context);
}

TfLiteStatus PrepareDelegate(TfLiteContext* context, TfLiteDelegate* delegate) {
  TfLiteIntArray* plan;
  if (context->GetExecutionPlan(context, &plan) != kTfLiteOk) return kTfLiteError;
  Vector<int> claimed;
  const CheckpointFolder* folder = reinterpret_cast<const Delegate*>(delegate)->folder;
  const bool has_claims = ClaimNodes(context, *plan, OptionsOf(delegate), claimed) &&
                          (!kHasCheckpoints || PlanCheckpoints(context, folder));
  TfLiteIntArray* nodes = has_claims ? NewIntArray(claimed.data(), claimed.size()) : nullptr;
  if (!nodes) {
    Error error;
    error.OutOfMemory();
    return error.Report(context);
  }
  TfLiteRegistration kernel{};
  kernel.init = InitPartition;
  kernel.free = FreePartition;
  kernel.prepare = PreparePartition;
  kernel.invoke = InvokePartition;
  kernel.custom_name = "TfLiteOpsDelegate";
  kernel.version = 1;
  const TfLiteStatus status =
      context->ReplaceNodeSubsetsWithDelegateKernels(context, kernel, nodes, delegate);
  free(nodes);
  if (kHasGuards && OptionsOf(delegate).replace_builtins) stock::OverseeXnnpack(context);
  return status;
}

bool ReadFlag(const char* key, const char* value, bool* flag, Error& error) {
  const Text text{value, strlen(value)};
  *flag = text.IsAmong("true True 1");
  return *flag || text.IsAmong("false False 0") ||
         error.Fail("the option %s must be true or false, not '%.100s'", key, value);
}

bool ReadOptions(const char* const* keys, const char* const* values, int count, Options* options,
                 const char** folder, Error& error) {
  *options = {0, true, true};
  const char* isa = nullptr;
  for (int k = 0; k < count; ++k) {
    if (!strcmp(keys[k], "isa")) {
      isa = values[k];
    } else if (!strcmp(keys[k], "fusion")) {
      if (!ReadFlag(keys[k], values[k], &options->fusion, error)) return false;
    } else if (!strcmp(keys[k], "replace_builtins")) {
      if (!ReadFlag(keys[k], values[k], &options->replace_builtins, error)) return false;
    } else if (!strcmp(keys[k], "checkpoint_folder")) {
      *folder = values[k];
    } else {
      return error.Fail(
          "unknown option '%.100s'; there are isa, fusion, replace_builtins and checkpoint_folder",
          keys[k]);
    }
  }
  return ChooseIsa(isa, &options->isa, error);
}

Delegate* DelegateFor(const char* const* keys, const char* const* values, int count, Error& error) {
  Options options;
  const char* folder = nullptr;
  if (!ReadOptions(keys, values, count, &options, &folder, error)) return nullptr;
  Delegate& plain = delegates.by_options[options.isa][options.fusion][options.replace_builtins];
  return kHasCheckpoints && folder ? WithFolder(plain, folder, error) : &plain;
}

}  // namespace
}  // namespace tflite_ops

TfLiteDelegate* tflite_plugin_create_delegate(const char* const* keys, const char* const* values,
                                              size_t count, void (*report_error)(const char*)) {
  tflite_ops::Error error;
  // Python passes the count as an int, which leaves the upper half of the register undefined.
  auto* delegate = tflite_ops::DelegateFor(keys, values, static_cast<int>(count), error);
  if (!delegate && report_error) report_error(error.text());
  return delegate ? &delegate->base : nullptr;
}

void tflite_plugin_destroy_delegate(TfLiteDelegate*) {}

TfLiteDelegate* tflite_ops_delegate_create() {
  return tflite_plugin_create_delegate(nullptr, nullptr, 0, nullptr);
}

void tflite_ops_delegate_delete(TfLiteDelegate*) {}
