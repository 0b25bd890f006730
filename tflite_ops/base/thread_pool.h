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

// Calls `body(first, end)` on ranges that cover [0, count), on as many of `requested` threads as
// pay.
template <typename Body>
void ParallelFor(int requested, size_t count, double instructions_per_item, Body body) {
  if (!count) return;
  const int threads = ThreadsFor(count * instructions_per_item, requested);
  if (threads == 1) return body(size_t{0}, count);
  // Several ranges for each thread, so that one that comes late costs little.
  const size_t step = (count - 1) / (8 * static_cast<size_t>(threads)) + 1;
  Tickets tickets((count - 1) / step + 1);
  RunOnThreads(threads, [&] {
    for (size_t ticket; tickets.Take(&ticket);) {
      const size_t first = ticket * step;
      body(first, count - first > step ? first + step : count);
    }
  });
}

}  // namespace tflite_ops

#endif  // TFLITE_OPS_BASE_THREAD_POOL_H_
