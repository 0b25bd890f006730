// The part of POSIX that this project calls, for Windows. The other headers here lead to this one.
#ifndef TFLITE_OPS_WINDOWS_POSIX_POSIX_H_
#define TFLITE_OPS_WINDOWS_POSIX_POSIX_H_

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

// ---- threads.cc ----

constexpr int CLOCK_MONOTONIC = 1;

struct pthread_mutex_t {
  void* opaque;
};

struct pthread_cond_t {
  void* opaque;
};

// A thread runs until the process ends, so it must stay where it is.
struct pthread_t {
  void* (*run)(void*);
  void* argument;
};

int clock_gettime(int clock, timespec* time);
int getpid();
int sched_yield();

// Attributes are always null here, so their types are left out.
int pthread_create(pthread_t* thread, decltype(nullptr), void* (*run)(void*), void* argument);
int pthread_mutex_init(pthread_mutex_t* mutex, decltype(nullptr));
int pthread_mutex_lock(pthread_mutex_t* mutex);
int pthread_mutex_unlock(pthread_mutex_t* mutex);
int pthread_cond_init(pthread_cond_t* condition, decltype(nullptr));
int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex);
int pthread_cond_signal(pthread_cond_t* condition);
int pthread_cond_broadcast(pthread_cond_t* condition);

// ---- files.cc ----

// A name is UTF-8. It is one step from an open folder, or with AT_FDCWD a result of `realpath`.
constexpr int AT_FDCWD = -100;

constexpr int O_RDONLY = 0, O_WRONLY = 1, O_CREAT = 2, O_EXCL = 4, O_DIRECTORY = 8;
// Not POSIX: nobody else can open the file, and it is deleted when it is closed, even by a crash.
constexpr int O_TEMPORARY = 16;
// These always hold.
constexpr int O_NOFOLLOW = 0, O_CLOEXEC = 0, O_NOCTTY = 0, O_NONBLOCK = 0;

// What these create is for this user alone, whatever the mode.
int openat(int folder, const char* name, int flags, int mode = 0);
int mkdirat(int folder, const char* name, int mode);

int close(int file);
int fsync(int file);
// Only finds the end.
int64_t lseek(int file, int64_t offset, int whence);
ssize_t pread(int file, void* to, size_t size, uint64_t offset);
ssize_t write(int file, const void* from, size_t size);

// Only tells whether it is a link: a symbolic one, a junction or a mounted volume.
ssize_t readlinkat(int folder, const char* name, char* target, size_t size);
char* realpath(const char* path, decltype(nullptr));
int renameat(int folder, const char* name, int new_folder, const char* new_name);
int unlinkat(int folder, const char* name, int flags);

// Not POSIX: false for a name that Windows would read as a stream, a device or another name.
bool IsPlainFileName(const char* name);

#endif  // TFLITE_OPS_WINDOWS_POSIX_POSIX_H_
