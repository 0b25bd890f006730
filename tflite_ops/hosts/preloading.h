// Tells a library that was asked to stand in for Flex from one that a program merely links.
#ifndef TFLITE_OPS_HOSTS_PRELOADING_H_
#define TFLITE_OPS_HOSTS_PRELOADING_H_

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

namespace tflite_ops {

// The file that this code was loaded from.
inline const char* OwnPath() {
  Dl_info found{};
  return dladdr(reinterpret_cast<const void*>(OwnPath), &found) ? found.dli_fname : "";
}

inline bool IsPreloaded() {
  const char *const path = OwnPath(), *const slash = strrchr(path, '/');
  const char* const preloads = getenv("LD_PRELOAD");
  return slash && preloads && strstr(preloads, slash + 1);
}

}  // namespace tflite_ops

#endif  // TFLITE_OPS_HOSTS_PRELOADING_H_
