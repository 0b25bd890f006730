// Where an op's stream starts: at its inputs, or where the node's last call stopped.
#ifndef TFLITE_OPS_KERNELS_RANDOM_SEEDS_H_
#define TFLITE_OPS_KERNELS_RANDOM_SEEDS_H_

#include <time.h>
#include <unistd.h>

#include "kernels/random/philox.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// The blocks that TensorFlow sets aside for each number, as a rejection sampler may need many.
constexpr uint64_t kBlocksPerNumber = 256;

// A stream whose every bit depends on all of the given one's.
TFLITE_OPS_SHARED Stream Scrambled(const Stream& stream) {
  char blocks[kStepBytes];
  stream.WriteBlocks(0, 1, blocks);
  return {0, Load<uint64_t>(blocks + 8), Load<uint64_t>(blocks)};
}

// Input k is a seed of two integers.
TFLITE_OPS_SHARED bool ReadSeed(const Call& call, int k, Stream* stream) {
  constexpr uint64_t kScramblingKey = 0x02461e293ec8f720;
  Integers seed;
  if (!call.ReadIntegers(k, "seed", 2, &seed)) return false;
  *stream = Scrambled({uint64_t(seed[0]), uint64_t(seed[1]), kScramblingKey});
  return true;
}

TFLITE_OPS_SHARED bool CheckAlgorithm(const Call& call, int k) {
  constexpr int kPhilox = 1, kAutoSelect = 3;
  int64_t algorithm;
  if (!call.ReadInteger(k, "alg", &algorithm)) return false;
  return algorithm == kPhilox || algorithm == kAutoSelect ||
         call.Fail("the algorithm is %lld, and must be Philox (1 or 3)", (long long)algorithm);
}

// Inputs 1 to 3 are a key, a counter and an algorithm.
TFLITE_OPS_SHARED bool ReadKey(const Call& call, Stream* stream) {
  const TfLiteTensor &key = call.input(1), &counter = call.input(2);
  if (ElementCount(key) != 1 || ElementCount(counter) < 2) {
    return call.Fail("key and counter have %zu and %zu values, and must have 1 and 2",
                     ElementCount(key), ElementCount(counter));
  }
  *stream = {Load<uint64_t>(counter.data), Load<uint64_t>(Data(counter) + 8),
             Load<uint64_t>(key.data)};
  return CheckAlgorithm(call, 3);
}

// The state of a stateful op's node. A resize leaves it as it is.
class NodeStream {
 public:
  // The stream for this call, of which the next call leaves out so many blocks.
  TFLITE_OPS_SHARED Stream Take(const Call& call, int64_t seed, int64_t seed2, uint64_t blocks) {
    if (!has_started_) {
      // TfLiteRandomParams.
      if (const auto* options = static_cast<const int*>(call.builtin_options())) {
        seed = options[0], seed2 = options[1];
      }
      next_ = seed || seed2 ? Stream{0, uint64_t(seed2), uint64_t(seed)} : Unrepeatable();
      has_started_ = true;
    }
    const Stream taken = next_;
    next_.Skip(blocks);
    return taken;
  }

 private:
  // No source of entropy is in the C library of every platform. No two nodes of a process have one
  // number, and the clock and the addresses tell processes and devices apart.
  Stream Unrepeatable() const {
    static size_t started = 0;
    timespec now = {};
    clock_gettime(CLOCK_MONOTONIC, &now);
    const uint64_t number = __atomic_add_fetch(&started, 1, __ATOMIC_RELAXED);
    const uint64_t heap = reinterpret_cast<uintptr_t>(this);
    const uint64_t stack = reinterpret_cast<uintptr_t>(&now);
    return Scrambled({uint64_t(now.tv_sec) << 30 | uint64_t(now.tv_nsec),
                      uint64_t(getpid()) << 40 ^ number, heap ^ stack << 28});
  }

  Stream next_;
  bool has_started_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_RANDOM_SEEDS_H_
