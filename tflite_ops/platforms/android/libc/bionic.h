// The part of Android's C library (API level 23) that this project calls, so that it builds with no
// NDK. The other headers here only lead to this one.
#ifndef TFLITE_OPS_ANDROID_LIBC_BIONIC_H_
#define TFLITE_OPS_ANDROID_LIBC_BIONIC_H_

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

// libc_stub.cc turns the same list into definitions.
#ifndef BIONIC_FUNCTION
#define BIONIC_FUNCTION(...) extern "C" __VA_ARGS__;
#endif

typedef int pid_t;
typedef int clockid_t;
typedef long pthread_t;

struct timespec {
  long tv_sec;
  long tv_nsec;
};

struct pthread_mutex_t {
  int32_t opaque[sizeof(long) == 8 ? 10 : 1];
};

struct pthread_cond_t {
  int32_t opaque[sizeof(long) == 8 ? 12 : 1];
};

#define CLOCK_MONOTONIC 1
#define PTHREAD_MUTEX_INITIALIZER \
  {                               \
  }
#define PTHREAD_COND_INITIALIZER \
  {                              \
  }

BIONIC_FUNCTION(void* malloc(size_t))
BIONIC_FUNCTION(void* calloc(size_t, size_t))
BIONIC_FUNCTION(void* realloc(void*, size_t))
BIONIC_FUNCTION(void free(void*))
BIONIC_FUNCTION(char* getenv(const char*))

BIONIC_FUNCTION(void* memchr(const void*, int, size_t))
BIONIC_FUNCTION(int memcmp(const void*, const void*, size_t))
BIONIC_FUNCTION(void* memcpy(void*, const void*, size_t))
BIONIC_FUNCTION(void* memmove(void*, const void*, size_t))
BIONIC_FUNCTION(void* memset(void*, int, size_t))
BIONIC_FUNCTION(char* strchr(const char*, int))
BIONIC_FUNCTION(int strcmp(const char*, const char*))
BIONIC_FUNCTION(size_t strlen(const char*))
BIONIC_FUNCTION(int strncmp(const char*, const char*, size_t))

BIONIC_FUNCTION(int snprintf(char*, size_t, const char*, ...))
BIONIC_FUNCTION(int vsnprintf(char*, size_t, const char*, va_list))

BIONIC_FUNCTION(int clock_gettime(clockid_t, timespec*))
BIONIC_FUNCTION(pid_t getpid())
BIONIC_FUNCTION(int sched_yield())

// Attributes are always null here, so their types are left out.
BIONIC_FUNCTION(int pthread_create(pthread_t*, decltype(nullptr), void* (*)(void*), void*))
BIONIC_FUNCTION(int pthread_join(pthread_t, void**))
BIONIC_FUNCTION(int pthread_mutex_init(pthread_mutex_t*, decltype(nullptr)))
BIONIC_FUNCTION(int pthread_mutex_lock(pthread_mutex_t*))
BIONIC_FUNCTION(int pthread_mutex_unlock(pthread_mutex_t*))
BIONIC_FUNCTION(int pthread_cond_init(pthread_cond_t*, decltype(nullptr)))
BIONIC_FUNCTION(int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*))
BIONIC_FUNCTION(int pthread_cond_signal(pthread_cond_t*))
BIONIC_FUNCTION(int pthread_cond_broadcast(pthread_cond_t*))

#endif  // TFLITE_OPS_ANDROID_LIBC_BIONIC_H_
