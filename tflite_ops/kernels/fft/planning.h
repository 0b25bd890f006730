// Chooses how to transform a length, from estimates in cycles. Nothing is timed, so that one shape
// always gives the same bits on one ISA.
#ifndef TFLITE_OPS_KERNELS_FFT_PLANNING_H_
#define TFLITE_OPS_KERNELS_FFT_PLANNING_H_

#include "kernels/fft/passes.h"

namespace tflite_ops::TFLITE_OPS_ISA::fft {

// Under these, no size in bytes overflows, nor does a place in the work area.
constexpr size_t kMostLength = size_t{1} << (sizeof(size_t) > 4 ? 28 : 22);
constexpr size_t kMostLaneLength = size_t{1} << 16;

constexpr float kNever = 1e30f;
// For each point: a move between rows and lanes, and a product with a table.
constexpr float kTransposeCycles = kVectorBytes == 64 ? 5 : kVectorBytes == 32 ? 4 : 2.5;
constexpr float kProductCycles = 3;
constexpr float kCallCycles = 40;

// The radices of a length: those with butterflies, largest first, and then the other primes.
struct Factors {
  // For each point.
  float cycles = kNever;
  int count = 0;
  uint8_t radices[20];
};

inline float PassCycles(size_t radix) {
  if (!HasButterfly(radix)) return 5 + 0.6f * radix;
  return 1.5f + 0.3f * kButterflyOperations[radix] / radix;
}

TFLITE_OPS_SHARED Factors SmoothFactors(uint32_t n, uint32_t most_radix) {
  Factors best;
  if (n == 1) best.cycles = 0;
  for (uint32_t radix = Least(n, most_radix); radix > 1; --radix) {
    if (!HasButterfly(radix) || n % radix) continue;
    Factors rest = SmoothFactors(n / radix, radix);
    if ((rest.cycles += PassCycles(radix)) >= best.cycles) continue;
    memmove(rest.radices + 1, rest.radices, rest.count++);
    rest.radices[0] = radix;
    best = rest;
  }
  return best;
}

TFLITE_OPS_SHARED Factors FactorsOf(size_t length) {
  if (length > kMostLaneLength) return {};
  uint32_t rough = length;
  for (uint32_t radix = 2; radix <= kMostRadix; ++radix) {
    while (HasButterfly(radix) && rough % radix == 0) rough /= radix;
  }
  Factors factors = SmoothFactors(length / rough, kMostRadix);
  for (uint32_t prime = 11; rough > 1; prime += 2) {
    if (prime > kMostPrime) return {};
    for (; rough % prime == 0; rough /= prime) {
      factors.radices[factors.count++] = prime;
      factors.cycles += PassCycles(prime);
    }
  }
  return factors;
}

// For one transform in each lane, with `more` cycles for each point.
TFLITE_OPS_SHARED float LaneCycles(size_t length, float more) {
  const float bytes = 2.0f * kVectorBytes * length;
  // As the work area leaves the first and the second cache.
  const float slowdown = bytes <= 20e3f    ? 1
                         : bytes <= 45e3f  ? 1.15f
                         : bytes <= 300e3f ? 1.45f
                                           : 1.8f;
  return Least(kNever, kCallCycles + length * slowdown * (FactorsOf(length).cycles + more));
}

struct Method {
  enum Kind { kLanes, kSplit, kChirp } kind;
  // The length of a split's first transforms, or that of a chirp's convolution.
  size_t size;
  // For all the rows.
  float cycles;
};

TFLITE_OPS_SHARED Method DirectMethod(size_t length, size_t rows, size_t width,
                                      float lane_saving = 0) {
  // Sixteen rows that are whole pages apart do not fit in one set of the cache.
  const float conflicts = width == 16 && length % 512 == 0 ? 8 : 0;
  const float moves = 2 * kTransposeCycles + conflicts - lane_saving;
  Method best = {Method::kLanes, 0, CeilDivide(rows, width) * LaneCycles(length, moves)};
  // Columns whose pitch is not a whole number of vectors lie across cache lines.
  const auto straddling = [=](size_t pitch, float cycles) {
    return 2 * pitch % width ? cycles : 0;
  };
  for (size_t low = width; low * low <= length; ++low) {
    if (length % low) continue;
    const size_t sides[] = {length / low, low};
    for (int k = 0; k < 2; ++k) {
      const size_t first = sides[k], second = sides[1 - k];
      const float cycles = CeilDivide(second, width) *
                               LaneCycles(first, kTransposeCycles + 2 + straddling(second, 1)) +
                           CeilDivide(first, width) * LaneCycles(second, 1 + straddling(first, 3));
      if (rows * cycles < best.cycles) best = {Method::kSplit, first, rows * cycles};
    }
  }
  return best;
}

inline bool HasFactorFrom(uint32_t least_prime, uint32_t n) {
  for (uint32_t factor = 2; factor < least_prime; ++factor) {
    while (n % factor == 0) n /= factor;
  }
  return n > 1;
}

// For `rows` transforms, on vectors of `width` lanes. `lane_saving` is what the caller gains for
// each point if every row has a lane.
TFLITE_OPS_SHARED Method BestMethod(size_t length, size_t rows, size_t width,
                                    float lane_saving = 0) {
  Method best = DirectMethod(length, rows, width, lane_saving);
  // A convolution is less accurate than direct sums, so it is only for a large prime factor.
  if (!HasFactorFrom(32, length)) return best;
  // Its squared error falls as its size grows. A margin keeps it near that of the direct sums which
  // other libraries still use for a middling prime. Otherwise the chirp must only fit, and since it
  // is even, its two ends may share a place.
  const size_t least = HasFactorFrom(400, length) ? 2 * length - 2 : (kHasFma ? 3 : 4) * length;
  constexpr uint8_t kOddParts[] = {1, 3, 5, 7, 9, 15, 25, 27, 35, 45};
  for (size_t size : kOddParts) {
    while (size < least) size *= 2;
    const float cycles = 2 * DirectMethod(size, rows, width).cycles +
                         rows * (2 * kProductCycles * size / width + 3 * kCallCycles);
    if (cycles < best.cycles) best = {Method::kChirp, size, cycles};
  }
  return best;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_PLANNING_H_
