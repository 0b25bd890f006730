// A stand-in for libc.so at link time. It is never shipped or run.
#define BIONIC_FUNCTION(...) \
  extern "C" __attribute__((visibility("default"), no_builtin)) __VA_ARGS__ { __builtin_trap(); }

#include "bionic.h"
