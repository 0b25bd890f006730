// Runs the delegate under LiteRT's CompiledModel, as an accelerator. All that we know of LiteRT's
// internal ABI is in this file. It holds from 2.2.0 on, for as long as LiteRT calls it version 1.
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error_message.h"
#include "hosts/preloading.h"
#include "tflite_ops.h"

namespace tflite_ops {
namespace {

enum Status : int { kOk = 0, kRuntimeFailure = 3, kUnsupported = 5 };
constexpr int kKnownAbi = 1;
constexpr int kCpu = 1;
constexpr char kName[] = "TfLiteOps";
constexpr char kHook[] = "LiteRtRegisterGpuAccelerator";

// The start of the table of functions that an accelerator is given.
struct RuntimeContext {
  uint16_t size, major_version;
};

struct Version {
  int major, minor, patch;
};

TfLiteDelegate* chosen_delegate = nullptr;
void (*error_listener)(const char*) = nullptr;
decltype(TfLiteContext::ReportError) stock_report = nullptr;

// The runtime is looked up, so that the library also loads where there is none.
template <typename... Arguments>
Status Call(const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<Status (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name));
  return function ? function(arguments...) : kUnsupported;
}

bool CheckRuntime(Error& error) {
  if (!dlsym(RTLD_DEFAULT, "LiteRtCreateEnvironment")) {
    return error.Fail("CompiledModel needs libLiteRt, linked or loaded with RTLD_GLOBAL");
  }
  const char* abi = nullptr;
  if (Call("LiteRtGetRuntimeAbiVersion", &abi) == kOk) {
    return atoi(abi) == kKnownAbi ||
           error.Fail(
               "this LiteRT has ABI %.20s, and CompiledModel works only with ABI %d; upgrade "
               "tflite-ops, install LiteRT 2.5.1, or use Interpreter",
               abi, kKnownAbi);
  }
  // 2.2 and 2.3 do not say their version, but have this table.
  return dlsym(RTLD_DEFAULT, "kLiteRtRuntimeBuiltin") ||
         error.Fail("CompiledModel needs LiteRT 2.2.0 or later; upgrade it, or use Interpreter");
}

void Print(const char* message) { fprintf(stderr, "tflite-ops: %s\n", message); }

Status GetName(void*, const char** name) { return *name = kName, kOk; }
Status GetVersion(void*, Version* version) { return *version = {1, 0, 0}, kOk; }
Status GetHardware(void*, int* hardware) { return *hardware = kCpu, kOk; }
// Otherwise we would also be applied to a model that is to run on a GPU alone.
Status IsOnlyForItsHardware(void*, bool* answer) { return *answer = true, kOk; }

void ReportToBoth(TfLiteContext* context, const char* format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  __atomic_load_n(&stock_report, __ATOMIC_ACQUIRE)(context, "%s", message);
  if (const auto listener = __atomic_load_n(&error_listener, __ATOMIC_ACQUIRE)) listener(message);
}

// LiteRT's loader refuses variants, so install() passes them off as resources of this name.
void RestoreLists(TfLiteContext* context) {
  constexpr char kPrefix[] = "tflite_ops/list/";
  for (size_t k = 0; k < context->tensors_size; ++k) {
    TfLiteTensor& each = context->tensors[k];
    if (each.type == kTfLiteResource && each.name && !strncmp(each.name, kPrefix, strlen(kPrefix)))
      each.type = kTfLiteVariant;
  }
}

TfLiteStatus Prepare(TfLiteContext* context, TfLiteDelegate* outer) {
  if (context->ReportError != ReportToBoth) {
    __atomic_store_n(&stock_report, context->ReportError, __ATOMIC_RELEASE);
    context->ReportError = ReportToBoth;
  }
  RestoreLists(context);
  auto* const delegate = static_cast<TfLiteDelegate*>(outer->data_);
  return delegate->Prepare(context, delegate);
}

void FreeOuter(void* outer) { free(outer); }

Status CreateDelegate(const RuntimeContext* runtime, void*, void*, void*, void** wrapper) {
  if (runtime->major_version != kKnownAbi) {
    Print("this LiteRT's accelerator interface is unknown; upgrade tflite-ops, or use Interpreter");
    return kUnsupported;
  }
  TfLiteDelegate* delegate = __atomic_load_n(&chosen_delegate, __ATOMIC_ACQUIRE);
  if (!delegate) delegate = tflite_plugin_create_delegate(nullptr, nullptr, 0, Print);
  auto* const outer = delegate ? static_cast<TfLiteDelegate*>(malloc(sizeof *delegate)) : nullptr;
  if (!outer) return kRuntimeFailure;
  *outer = *delegate;
  outer->data_ = delegate;
  outer->Prepare = Prepare;
  const Status status = Call("LiteRtWrapDelegate", outer, FreeOuter, wrapper);
  if (status != kOk) free(outer);
  return status;
}

bool HasOurs(void* environment) {
  void* each;
  size_t count = 0;
  Call("LiteRtGetNumAccelerators", environment, &count);
  for (size_t k = 0; k < count && Call("LiteRtGetAccelerator", environment, k, &each) == kOk; ++k) {
    const char* name;
    if (Call("LiteRtGetAcceleratorName", each, &name) == kOk && !strcmp(name, kName)) return true;
  }
  return false;
}

bool Register(void* environment, Error& error) {
  void *ours = nullptr, *const no_data = nullptr;
  const bool is_ready = Call("LiteRtCreateAccelerator", &ours) == kOk &&
                        Call("LiteRtSetAcceleratorGetName", ours, GetName) == kOk &&
                        Call("LiteRtSetAcceleratorGetVersion", ours, GetVersion) == kOk &&
                        Call("LiteRtSetAcceleratorGetHardwareSupport", ours, GetHardware) == kOk &&
                        Call("LiteRtSetIsAcceleratorDelegateResponsibleForJitCompilation", ours,
                             IsOnlyForItsHardware) == kOk &&
                        Call("LiteRtSetDelegateFunction", ours, CreateDelegate) == kOk;
  if (!is_ready) Call("LiteRtDestroyAccelerator", ours);
  return (is_ready &&
          Call("LiteRtRegisterAccelerator", environment, ours, no_data, no_data) == kOk) ||
         error.Fail("this LiteRT refuses our accelerator; upgrade tflite-ops, or use Interpreter");
}

// A library that was loaded with RTLD_LOCAL is not searched for the hook.
bool ShowHook(Error& error) {
  dlopen(OwnPath(), RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  Dl_info first{};
  if (!dladdr(dlsym(RTLD_DEFAULT, kHook), &first)) {
    return error.Fail("CompiledModel needs the program to export %s; link with -rdynamic", kHook);
  }
  return !strcmp(first.dli_fname, OwnPath()) ||
         error.Fail("CompiledModel cannot reach us, since %.300s has %s too", first.dli_fname,
                    kHook);
}

}  // namespace

// Accelerators are applied in the order of their registration, and each new environment calls this
// before it registers XNNPACK, once for each GPU library that it does not find. Only a failure lets
// its search go on to the real one.
extern "C" TFLITE_OPS_EXPORT __attribute__((weak)) Status
LiteRtRegisterGpuAccelerator(void* environment) {
  Error error;
  const bool is_wanted = __atomic_load_n(&chosen_delegate, __ATOMIC_ACQUIRE) || IsPreloaded();
  if (is_wanted && !(CheckRuntime(error) && (HasOurs(environment) || Register(environment, error))))
    Print(error.text());
  const auto next = reinterpret_cast<Status (*)(void*)>(dlsym(RTLD_NEXT, kHook));
  return next ? next(environment) : kUnsupported;
}

}  // namespace tflite_ops

int tflite_ops_use_in_compiled_models(TfLiteDelegate* delegate, char* message, size_t size) {
  using namespace tflite_ops;
  Error error;
  const auto report = [&] { return snprintf(message, size, "%s", error.text()), 1; };
  if (!delegate) return error.Fail("the delegate is null"), report();
  if (!CheckRuntime(error) || !ShowHook(error)) return report();
  __atomic_store_n(&chosen_delegate, delegate, __ATOMIC_RELEASE);
  return 0;
}

void tflite_ops_on_compiled_model_error(void (*listener)(const char*)) {
  __atomic_store_n(&tflite_ops::error_listener, listener, __ATOMIC_RELEASE);
}
