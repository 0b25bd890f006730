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
typedef long off_t;
#ifdef __LP64__
typedef long ssize_t;
typedef unsigned mode_t;
#else
typedef int ssize_t;
typedef unsigned short mode_t;
#endif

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

// These are the Linux kernel's numbers.
#define AT_FDCWD (-100)
#define EINTR 4
#define EEXIST 17
#define LOCK_EX 2
#define LOCK_NB 4
#define SEEK_END 2
#define O_RDONLY 0
#define O_WRONLY 01
#define O_CREAT 0100
#define O_EXCL 0200
#define O_NOCTTY 0400
#define O_NONBLOCK 04000
#define O_CLOEXEC 02000000
#ifdef __x86_64__
#define O_DIRECTORY 0200000
#define O_NOFOLLOW 0400000
#else
#define O_DIRECTORY 040000
#define O_NOFOLLOW 0100000
#endif

#define errno (*__errno())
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
BIONIC_FUNCTION(double strtod(const char*, char**))
BIONIC_FUNCTION(float strtof(const char*, char**))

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

BIONIC_FUNCTION(int* __errno())
BIONIC_FUNCTION(char* strerror(int))

BIONIC_FUNCTION(int close(int))
BIONIC_FUNCTION(int flock(int, int))
BIONIC_FUNCTION(int fsync(int))
BIONIC_FUNCTION(off_t lseek(int, off_t, int))
BIONIC_FUNCTION(int mkdirat(int, const char*, mode_t))
BIONIC_FUNCTION(int openat(int, const char*, int, ...))
BIONIC_FUNCTION(ssize_t pread(int, void*, size_t, off_t))
BIONIC_FUNCTION(ssize_t readlinkat(int, const char*, char*, size_t))
BIONIC_FUNCTION(char* realpath(const char*, char*))
BIONIC_FUNCTION(int renameat(int, const char*, int, const char*))
BIONIC_FUNCTION(int unlinkat(int, const char*, int))
BIONIC_FUNCTION(ssize_t write(int, const void*, size_t))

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
