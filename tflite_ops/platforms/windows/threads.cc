// POSIX's threads and clock, on those of Windows.
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "posix.h"

namespace {

static_assert(sizeof(SRWLOCK) == sizeof(pthread_mutex_t));
static_assert(sizeof(CONDITION_VARIABLE) == sizeof(pthread_cond_t));

SRWLOCK* Native(pthread_mutex_t* mutex) { return reinterpret_cast<SRWLOCK*>(mutex); }

CONDITION_VARIABLE* Native(pthread_cond_t* condition) {
  return reinterpret_cast<CONDITION_VARIABLE*>(condition);
}

DWORD WINAPI RunThread(void* argument) {
  const auto* thread = static_cast<pthread_t*>(argument);
  thread->run(thread->argument);
  return 0;
}

}  // namespace

int clock_gettime(int, timespec* time) {
  LARGE_INTEGER ticks, per_second;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&per_second);
  time->tv_sec = ticks.QuadPart / per_second.QuadPart;
  time->tv_nsec = ticks.QuadPart % per_second.QuadPart * 1'000'000'000 / per_second.QuadPart;
  return 0;
}

int getpid() { return GetCurrentProcessId(); }

int sched_yield() { return SwitchToThread(), 0; }

int pthread_create(pthread_t* thread, decltype(nullptr), void* (*run)(void*), void* argument) {
  // FreeLibrary holds a lock that a thread needs in order to end, so the library stays loaded.
  constexpr DWORD kPinned = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
  HMODULE library;
  if (!GetModuleHandleExW(kPinned, reinterpret_cast<const wchar_t*>(RunThread), &library)) return 1;
  *thread = {run, argument};
  const HANDLE started = CreateThread(nullptr, 0, RunThread, thread, 0, nullptr);
  return started ? (CloseHandle(started), 0) : 1;
}

int pthread_mutex_init(pthread_mutex_t* mutex, decltype(nullptr)) {
  return InitializeSRWLock(Native(mutex)), 0;
}

int pthread_mutex_lock(pthread_mutex_t* mutex) { return AcquireSRWLockExclusive(Native(mutex)), 0; }

int pthread_mutex_unlock(pthread_mutex_t* mutex) {
  return ReleaseSRWLockExclusive(Native(mutex)), 0;
}

int pthread_cond_init(pthread_cond_t* condition, decltype(nullptr)) {
  return InitializeConditionVariable(Native(condition)), 0;
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return !SleepConditionVariableSRW(Native(condition), Native(mutex), INFINITE, 0);
}

int pthread_cond_signal(pthread_cond_t* condition) {
  return WakeConditionVariable(Native(condition)), 0;
}

int pthread_cond_broadcast(pthread_cond_t* condition) {
  return WakeAllConditionVariable(Native(condition)), 0;
}
