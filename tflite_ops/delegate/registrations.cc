// Our ops for op resolvers.
#include <string.h>

#include "base/catalog.h"
#include "base/heap.h"
#include "delegate/single_node.h"
#include "generated/op_count.h"
#include "tflite_ops.h"

namespace tflite_ops {
namespace {

// The runtime tells `init` nothing about the op, so each op needs a function of its own.
template <size_t kIndex>
void* Init(TfLiteContext*, const char*, size_t) {
  return NewSingleNode(kOps[kIndex], kDefaultIsa, kTfLiteBuiltinCustom);
}

template <typename T, T... kIndex>
struct Registrations {
  // Writable, since TFLite's interfaces take a plain pointer.
  static inline TfLiteRegistration all[sizeof...(kIndex) + 1] = {
      {Init<kIndex>, FreeSingleNode, PrepareSingleNode, InvokeSingleNode, nullptr,
       kTfLiteBuiltinCustom, nullptr, 1, nullptr, nullptr, 0}...};
};

TfLiteRegistration* RegistrationOf(const Op& op) {
  return &__make_integer_seq<Registrations, size_t, TFLITE_OPS_OP_COUNT>::all[&op - kOps];
}

template <typename Visit>
void ForEachName(Visit visit) {
  for (size_t k = 0; k < kOpCount; ++k) {
    for (const char* const* name = kOps[k].names; *name; ++name) visit(kOps[k], *name);
  }
}

// Every name with its prefix, one after another. A resolver keeps the pointers, so this stays.
const char* FlexNames() {
  static char* published = nullptr;
  char* names = __atomic_load_n(&published, __ATOMIC_ACQUIRE);
  if (names) return names;
  size_t bytes = 1;
  ForEachName([&](const Op&, const char* name) { bytes += kFlexPrefixLength + strlen(name) + 1; });
  char* const fresh = static_cast<char*>(malloc(bytes));
  if (!fresh) return nullptr;
  char* end = fresh;
  ForEachName([&](const Op&, const char* name) {
    memcpy(end, kFlexPrefix, kFlexPrefixLength);
    memcpy(end + kFlexPrefixLength, name, strlen(name) + 1);
    end += strlen(end) + 1;
  });
  if (__atomic_compare_exchange_n(&published, &names, fresh, false, __ATOMIC_ACQ_REL,
                                  __ATOMIC_ACQUIRE)) {
    return fresh;
  }
  free(fresh);
  return names;
}

}  // namespace
}  // namespace tflite_ops

using tflite_ops::Op;

TfLiteRegistration* tflite_ops_registration(const char* name) {
  const Op* op = name ? tflite_ops::FindOp(name) : nullptr;
  return op ? tflite_ops::RegistrationOf(*op) : nullptr;
}

int tflite_ops_register_all(void* resolver, TfLiteOpsAddCustom add) {
  const char* flex_name = tflite_ops::FlexNames();
  if (!flex_name) return 1;
  tflite_ops::ForEachName([&](const Op& op, const char* name) {
    add(resolver, name, tflite_ops::RegistrationOf(op), 1, 1);
    add(resolver, flex_name, tflite_ops::RegistrationOf(op), 1, 1);
    flex_name += strlen(flex_name) + 1;
  });
  return 0;
}
