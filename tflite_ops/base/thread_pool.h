// Threads that every interpreter in the process shares. None starts until a job asks for one.
#ifndef TFLITE_OPS_BASE_THREAD_POOL_H_
#define TFLITE_OPS_BASE_THREAD_POOL_H_

#include <stddef.h>

namespace tflite_ops {

constexpr int kMaxThreads = 64;

// How many of `requested` threads pay for work of about this many vector instructions.
int ThreadsFor(double instructions, int requested);

// Hands out the numbers below `count`, each once, to whichever thread asks first.
class Tickets {
 public:
  explicit Tickets(size_t count) : count_(count) {}

  bool Take(size_t* ticket) {
    *ticket = __atomic_fetch_add(&next_, 1, __ATOMIC_RELAXED);
    return *ticket < count_;
  }

 private:
  const size_t count_;
  size_t next_ = 0;
};

// Calls `work` on this thread and on up to `threads` - 1 others, in the default floating-point
// mode, and returns when all those calls have. Others may come late or never, so the calls must
// share out the work as they go, with Tickets.
void RunOnThreads(int threads, void (*work)(void* argument), void* argument);

template <typename Work>
void RunOnThreads(int threads, Work work) {
  RunOnThreads(threads, [](void* argument) { (*static_cast<Work*>(argument))(); }, &work);
}

}  // namespace tflite_ops

#endif  // TFLITE_OPS_BASE_THREAD_POOL_H_
