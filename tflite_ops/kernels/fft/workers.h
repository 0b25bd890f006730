// Shares out transforms among threads, each with scratch memory of its own.
#ifndef TFLITE_OPS_KERNELS_FFT_WORKERS_H_
#define TFLITE_OPS_KERNELS_FFT_WORKERS_H_

#include "kernels/fft/points.h"

namespace tflite_ops::TFLITE_OPS_ISA::fft {

class Workers {
 public:
  struct Work {
    // A range has whole groups of items, unless it is the last.
    size_t count, group;
    float cycles_per_item;
    size_t scratch_bytes;
  };

  void Allow(int threads) { allowed_ = threads; }

  // Calls `body(first, end, scratch)` on ranges that cover the items. False when out of memory.
  template <class Body>
  bool ForRanges(const Work& work, Body body) {
    return Share(work, &body, [](void* each, size_t first, size_t end, char* scratch) {
      (*static_cast<Body*>(each))(first, end, scratch);
    });
  }

  // Likewise `body(first, count, scratch)`, on one group at a time.
  template <class Body>
  bool ForGroups(const Work& work, Body body) {
    return ForRanges(work, [&](size_t first, size_t end, char* scratch) {
      for (; first < end; first += work.group) body(first, Least(work.group, end - first), scratch);
    });
  }

 private:
  __attribute__((noinline)) bool Share(const Work& work, void* body,
                                       void (*call)(void*, size_t, size_t, char*)) {
    if (!work.count) return true;
    constexpr double kInstructionsPerCycle = 2;
    const size_t groups = CeilDivide(work.count, work.group);
    const size_t threads = Least<size_t>(
        groups, ThreadsFor(kInstructionsPerCycle * work.cycles_per_item * work.count, allowed_));
    const size_t each = RoundUp(work.scratch_bytes, Aligned<char>::kLine);
    size_t bytes, started = 0;
    if (__builtin_mul_overflow(each, threads, &bytes) || !scratch_.Resize(bytes)) return false;
    if (threads == 1) return call(body, 0, work.count, scratch_.data()), true;
    // Several ranges for each thread, so that one that comes late costs little.
    const size_t step = CeilDivide(groups, 4 * threads) * work.group;
    Tickets tickets(CeilDivide(work.count, step));
    RunOnThreads(threads, [&] {
      char* scratch = scratch_.data() + each * __atomic_fetch_add(&started, 1, __ATOMIC_RELAXED);
      for (size_t ticket; tickets.Take(&ticket);) {
        call(body, ticket * step, Least(work.count, (ticket + 1) * step), scratch);
      }
    });
    return true;
  }

  int allowed_ = 1;
  Aligned<char> scratch_;
};

// What `rows` of a plan come to.
template <class Plan>
Workers::Work WorkOf(const Plan& plan, size_t rows, size_t more_bytes = 0) {
  return {rows, plan.group(), plan.cycles_per_row(), plan.scratch_bytes() + more_bytes};
}

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_WORKERS_H_
