#include "base/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

#include "base/float_mode.h"
#include "base/heap.h"

namespace tflite_ops {
namespace {

// Less work than this takes about as long as waking a thread.
constexpr double kInstructionsPerThread = 250e3;
// Bridges the gap between two ops of ours.
constexpr int64_t kSpinNanoseconds = 30'000;

int64_t Nanoseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

template <typename Condition>
bool SpinUntil(Condition holds) {
  const int64_t deadline = Nanoseconds() + kSpinNanoseconds;
  while (!holds()) {
    if (Nanoseconds() > deadline) return false;
    // One of XNNPACK's threads may be waiting for this core, with the next op's work.
    sched_yield();
  }
  return true;
}

struct Job {
  void (*work)(void*);
  void* argument;
  int open_places;
  int helpers = 0;
  Job* next = nullptr;
};

class Pool {
 public:
  // Null when out of memory.
  static Pool* OfThisProcess() {
    Pool* pool = __atomic_load_n(&current_, __ATOMIC_ACQUIRE);
    if (pool && pool->process_ == getpid()) return pool;
    // A fork keeps none of the threads, and the mutex may be held: that pool is left untouched.
    Pool* fresh = New<Pool>();
    if (!fresh || __atomic_compare_exchange_n(&current_, &pool, fresh, false, __ATOMIC_ACQ_REL,
                                              __ATOMIC_ACQUIRE)) {
      return fresh;
    }
    Delete(fresh);
    return pool;
  }

#ifndef _WIN32
  // Jobs that come later run on their callers' threads alone.
  static void StopWorkers() {
    Pool* pool = __atomic_load_n(&current_, __ATOMIC_ACQUIRE);
    if (!pool || pool->process_ != getpid()) return;
    pthread_mutex_lock(&pool->mutex_);
    pool->stopped_ = true;
    pthread_cond_broadcast(&pool->posted_);
    pthread_mutex_unlock(&pool->mutex_);
    for (int k = 0; k < pool->worker_count_; ++k) pthread_join(pool->workers_[k], nullptr);
  }
#endif

  Pool() {
    pthread_mutex_init(&mutex_, nullptr);
    pthread_cond_init(&posted_, nullptr);
    pthread_cond_init(&finished_, nullptr);
  }

  void Post(Job& job) {
    const int places = job.open_places;
    pthread_mutex_lock(&mutex_);
    job.next = jobs_;
    jobs_ = &job;
    demand_ += places;
    // If the system refuses a thread, the job still finishes on fewer.
    while (!stopped_ && worker_count_ < demand_ && worker_count_ < kMaxThreads - 1 &&
           pthread_create(&workers_[worker_count_], nullptr, Serve, this) == 0) {
      ++worker_count_;
    }
    pthread_mutex_unlock(&mutex_);
    __atomic_fetch_add(&post_count_, 1, __ATOMIC_RELAXED);
    for (int k = 0; k < places; ++k) pthread_cond_signal(&posted_);
  }

  // Waits only for the helpers that have started, never for one to wake.
  void Withdraw(Job& job, int places) {
    pthread_mutex_lock(&mutex_);
    Job** link = &jobs_;
    while (*link != &job) link = &(*link)->next;
    *link = job.next;
    demand_ -= places;
    pthread_mutex_unlock(&mutex_);

    const auto finished = [&] { return __atomic_load_n(&job.helpers, __ATOMIC_ACQUIRE) == 0; };
    if (SpinUntil(finished)) return;
    pthread_mutex_lock(&mutex_);
    while (!finished()) pthread_cond_wait(&finished_, &mutex_);
    pthread_mutex_unlock(&mutex_);
  }

 private:
  static void* Serve(void* pool) {
    const DefaultFloatMode mode;
    static_cast<Pool*>(pool)->ServeUntilStopped();
    return nullptr;
  }

  void ServeUntilStopped() {
    bool has_spun = false;
    pthread_mutex_lock(&mutex_);
    while (!stopped_) {
      Job* job = jobs_;
      while (job && job->open_places == 0) job = job->next;
      if (job) {
        Help(*job);
        has_spun = false;
      } else if (has_spun) {
        pthread_cond_wait(&posted_, &mutex_);
      } else {
        const unsigned seen = __atomic_load_n(&post_count_, __ATOMIC_RELAXED);
        pthread_mutex_unlock(&mutex_);
        SpinUntil([&] { return __atomic_load_n(&post_count_, __ATOMIC_RELAXED) != seen; });
        pthread_mutex_lock(&mutex_);
        has_spun = true;
      }
    }
    pthread_mutex_unlock(&mutex_);
  }

  // Starts and ends with the mutex held. The job is gone once its last helper has left.
  void Help(Job& job) {
    --job.open_places;
    __atomic_fetch_add(&job.helpers, 1, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&mutex_);
    job.work(job.argument);
    pthread_mutex_lock(&mutex_);
    if (__atomic_sub_fetch(&job.helpers, 1, __ATOMIC_RELEASE) == 0) {
      pthread_cond_broadcast(&finished_);
    }
  }

  static inline Pool* current_ = nullptr;

  const pid_t process_ = getpid();
  pthread_mutex_t mutex_;
  pthread_cond_t posted_;
  pthread_cond_t finished_;
  Job* jobs_ = nullptr;
  int demand_ = 0;
  unsigned post_count_ = 0;
  bool stopped_ = false;
  int worker_count_ = 0;
  pthread_t workers_[kMaxThreads - 1];
};

// No worker may outlive the library's code, which dlclose unmaps. On Windows a worker pins it.
#ifndef _WIN32
__attribute__((destructor)) void OnUnload() { Pool::StopWorkers(); }
#endif

}  // namespace

int ThreadsFor(double instructions, int requested) {
  if (requested <= 1 || instructions < 2 * kInstructionsPerThread) return 1;
  const int allowed = requested < kMaxThreads ? requested : kMaxThreads;
  const double useful = instructions / kInstructionsPerThread;
  return useful < allowed ? static_cast<int>(useful) : allowed;
}

void RunOnThreads(int threads, void (*work)(void* argument), void* argument) {
  const DefaultFloatMode mode;
  Pool* pool = threads > 1 ? Pool::OfThisProcess() : nullptr;
  Job job{work, argument, threads - 1};
  if (pool) pool->Post(job);
  work(argument);
  if (pool) pool->Withdraw(job, threads - 1);
}

}  // namespace tflite_ops
