// The native methods of TfliteOpsDelegate.java. They pass only primitives, so they need no jni.h.
#include <stdint.h>

#include "tflite_ops.h"

extern "C" {

TFLITE_OPS_EXPORT int64_t Java_org_tfliteops_TfliteOpsDelegate_create(void* /*environment*/,
                                                                      void* /*type*/,
                                                                      uint8_t fusion,
                                                                      uint8_t replace_builtins) {
  const char* const keys[] = {"fusion", "replace_builtins"};
  const char* const values[] = {fusion ? "true" : "false", replace_builtins ? "true" : "false"};
  return reinterpret_cast<uintptr_t>(tflite_plugin_create_delegate(keys, values, 2, nullptr));
}

TFLITE_OPS_EXPORT void Java_org_tfliteops_TfliteOpsDelegate_delete(void* /*environment*/,
                                                                   void* /*type*/, int64_t handle) {
  tflite_ops_delegate_delete(reinterpret_cast<TfLiteDelegate*>(static_cast<uintptr_t>(handle)));
}

}  // extern "C"
