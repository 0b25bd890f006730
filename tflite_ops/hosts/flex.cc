// Stands in for the Flex delegate under LD_PRELOAD. Every runtime looks up TF_AcquireFlexDelegate
// for a model with an unresolved Flex op, and applies what it returns before any other delegate.
#ifdef __linux__  // A CMake export may be built anywhere.

#include <link.h>
#include <stdio.h>

#include "hosts/preloading.h"
#include "tflite_ops.h"

namespace tflite_ops {

// A std::unique_ptr with a function as its deleter. The destructor has it returned through memory.
struct OwnedDelegate {
  ~OwnedDelegate() {}
  void* members[2];
};

namespace {

constexpr char kAcquire[] = "TF_AcquireFlexDelegate";

// The loader is locked during the walk, so a library can only be opened after it.
struct LoadedLibrary {
  bool Find(int place) {
    to_skip = place;
    return dl_iterate_phdr(Visit, this);
  }

  static int Visit(dl_phdr_info* each, size_t, void* data) {
    auto& self = *static_cast<LoadedLibrary*>(data);
    if (self.to_skip--) return false;
    snprintf(self.path, sizeof self.path, "%s", each->dlpi_name);
    return true;
  }

  int to_skip;
  char path[4096];
};

// RTLD_NEXT would miss the one that the runtimes fall back on, in TensorFlow's Python package.
void* RealFlex() {
  LoadedLibrary library;
  void* found = nullptr;
  for (int place = 1; !found && library.Find(place); ++place) {
    void* const handle = dlopen(library.path, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle) continue;
    if (!dlsym(handle, "tflite_ops_op_name")) found = dlsym(handle, kAcquire);
    dlclose(handle);
  }
  return found;
}

// libstdc++ keeps the deleter first, and libc++ the pointer.
OwnedDelegate Owning(TfLiteDelegate* delegate, const void* caller) {
  void* const deleter = reinterpret_cast<void*>(tflite_ops_delegate_delete);
  Dl_info runtime{};
  dladdr(caller, &runtime);
  void* const library = dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  // A program, unlike a library, cannot be opened by its name.
  void* const scope = library ? library : RTLD_DEFAULT;
  const bool is_libcxx =
      dlsym(scope, "_ZNSt3__15mutex4lockEv") && !dlsym(scope, "_ZSt20__throw_length_errorPKc");
  if (library) dlclose(library);
  return {{is_libcxx ? delegate : deleter, is_libcxx ? deleter : delegate}};
}

}  // namespace

// Weak, for a program that links both this code and the real one statically.
TFLITE_OPS_EXPORT __attribute__((weak)) OwnedDelegate
AcquireFlexDelegate() __asm__("TF_AcquireFlexDelegate");

OwnedDelegate AcquireFlexDelegate() {
  if (void* const real = RealFlex()) return reinterpret_cast<OwnedDelegate (*)()>(real)();
  if (!IsPreloaded()) return {};
  const auto report = [](const char* message) { fprintf(stderr, "tflite-ops: %s\n", message); };
  TfLiteDelegate* const ours = tflite_plugin_create_delegate(nullptr, nullptr, 0, report);
  return ours ? Owning(ours, __builtin_return_address(0)) : OwnedDelegate{};
}

}  // namespace tflite_ops

#endif  // __linux__
