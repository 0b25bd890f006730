// The native methods of TfliteOpsDelegate.java.
#include <stdint.h>

#include "tflite_ops.h"

// JNI's table of functions, as far as the one that we call. Its specification fixes the order.
struct JniFunctions {
  void* unused_here[230];
  const char* (*GetDirectBufferAddress)(const JniFunctions** environment, void* buffer);
};

extern "C" {

TFLITE_OPS_EXPORT int64_t Java_org_tfliteops_TfliteOpsDelegate_create(
    const JniFunctions** environment, void* /*type*/, uint8_t fusion, uint8_t replace_builtins,
    void* folder) {
  const char* path = folder ? (*environment)->GetDirectBufferAddress(environment, folder) : nullptr;
  const char* const keys[] = {"fusion", "replace_builtins", "checkpoint_folder"};
  const char* const values[] = {fusion ? "true" : "false", replace_builtins ? "true" : "false",
                                path};
  return reinterpret_cast<uintptr_t>(
      tflite_plugin_create_delegate(keys, values, path ? 3 : 2, nullptr));
}

TFLITE_OPS_EXPORT void Java_org_tfliteops_TfliteOpsDelegate_delete(void* /*environment*/,
                                                                   void* /*type*/, int64_t handle) {
  tflite_ops_delegate_delete(reinterpret_cast<TfLiteDelegate*>(static_cast<uintptr_t>(handle)));
}

}  // extern "C"
