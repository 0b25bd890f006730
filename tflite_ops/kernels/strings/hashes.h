// The hashes that TensorFlow's results depend on. Every target is little-endian, as they assume.
#ifndef TFLITE_OPS_KERNELS_STRINGS_HASHES_H_
#define TFLITE_OPS_KERNELS_STRINGS_HASHES_H_

#include <stdint.h>
#include <string.h>

#include "attributes/attributes.h"

namespace tflite_ops {
namespace hashing {

constexpr uint64_t kFarm0 = 0xc3a5c85c97cb3127, kFarm1 = 0xb492b66fbe98f273,
                   kFarm2 = 0x9ae16a3b2f90404f, kMurmur = 0xc6a4a7935bd1e995;

template <class Word = uint64_t>
uint64_t At(const char* bytes) {
  Word word;
  return memcpy(&word, bytes, sizeof word), word;
}

// The bytes after the last whole word, as one.
inline uint64_t Leftover(Text text) {
  uint64_t word = 0;
  for (size_t k = text.size; k % 8; --k) word = word << 8 | uint8_t(text.data[k - 1]);
  return word;
}

inline uint64_t Right(uint64_t x, int bits) { return __builtin_rotateright64(x, bits); }
inline uint64_t Left(uint64_t x, int bits) { return __builtin_rotateleft64(x, bits); }
inline uint64_t Fold(uint64_t x) { return x ^ x >> 47; }

inline uint64_t Merge(uint64_t first, uint64_t second, uint64_t factor) {
  return Fold((Fold((first ^ second) * factor) ^ second) * factor) * factor;
}

// FarmHash's state for a text of more than 64 bytes.
class FarmBlocks {
 public:
  explicit FarmBlocks(const char* first_block) : x_(81 * kFarm2 + At(first_block)) {}

  void Absorb(const char* block, uint64_t factor = kFarm1, uint64_t weight = 1) {
    const uint64_t x =
        Right(x_ + y_ + front_.sum + At(block + 8), 37) * factor ^ back_.mixed * weight;
    y_ = Right(y_ + front_.mixed + At(block + 48), 42) * factor + front_.sum * weight +
         At(block + 40);
    x_ = Right(z_ + back_.sum, 33) * factor;
    z_ = x;
    front_ = Half(block, front_.mixed * factor, x + back_.sum);
    back_ = Half(block + 32, x_ + back_.mixed, y_ + At(block + 16));
  }

  // The last 64 bytes may overlap the block before them.
  uint64_t Finish(Text text) {
    const uint64_t factor = kFarm1 + 2 * (z_ & 0xff);
    back_.sum += (text.size - 1) % 64;
    front_.sum += back_.sum;
    back_.sum += front_.sum;
    Absorb(text.data + text.size - 64, factor, 9);
    return Merge(Merge(front_.sum, back_.sum, factor) + Fold(y_) * kFarm0 + z_,
                 Merge(front_.mixed, back_.mixed, factor) + x_, factor);
  }

 private:
  struct Digest {
    uint64_t sum, mixed;
  };

  static Digest Half(const char* bytes, uint64_t seed, uint64_t other_seed) {
    const uint64_t one = seed + At(bytes), three = one + At(bytes + 8) + At(bytes + 16);
    const uint64_t last = At(bytes + 24);
    return {three + last, Right(other_seed + one + last, 21) + Right(three, 44) + one};
  }

  uint64_t x_, y_ = 81 * kFarm1 + 113, z_ = Fold(y_ * kFarm2 + 113) * kFarm2;
  Digest front_ = {}, back_ = {};
};

}  // namespace hashing

// FarmHash's Fingerprint64, which is behind the fast hash, the crosses and a table's spare buckets.
__attribute__((noinline)) inline uint64_t Fingerprint64(Text text) {
  using namespace hashing;
  const char *const start = text.data, *const end = start + text.size;
  const uint64_t size = text.size, factor = kFarm2 + 2 * size;
  if (size == 0) return kFarm2;
  if (size < 4) {
    const uint64_t two = At<uint8_t>(start) | At<uint8_t>(start + size / 2) << 8;
    return Fold(two * kFarm2 ^ (size + 4 * At<uint8_t>(end - 1)) * kFarm0) * kFarm2;
  }
  if (size < 8) return Merge(size + 8 * At<uint32_t>(start), At<uint32_t>(end - 4), factor);
  if (size <= 16) {
    const uint64_t head = At(start) + kFarm2, tail = At(end - 8);
    return Merge(Right(tail, 37) * factor + head, (Right(head, 25) + tail) * factor, factor);
  }
  if (size <= 64) {
    const uint64_t head = At(start) * (size <= 32 ? kFarm1 : kFarm2), second = At(start + 8);
    const uint64_t tail = At(end - 8) * factor;
    const uint64_t outer = Right(head + second, 43) + Right(tail, 30) + At(end - 16) * kFarm2;
    const uint64_t hash = Merge(outer, head + Right(second + kFarm2, 18) + tail, factor);
    if (size <= 32) return hash;
    const uint64_t third = At(start + 16) * factor, fourth = At(start + 24);
    const uint64_t inner = (outer + At(end - 32)) * factor;
    return Merge(Right(third + fourth, 43) + Right(inner, 30) + (hash + At(end - 24)) * factor,
                 third + Right(fourth + head, 18) + inner, factor);
  }
  FarmBlocks blocks(start);
  for (const char* block = start; end - block > 64; block += 64) blocks.Absorb(block);
  return blocks.Finish(text);
}

// One fingerprint of two, in order, as the crosses chain them.
inline uint64_t FingerprintCat64(uint64_t first, uint64_t second) {
  using namespace hashing;
  const uint64_t both = first ^ kMurmur ^ Fold(second * kMurmur) * kMurmur;
  return Fold(Fold(both * kMurmur) * kMurmur);
}

// SipHash-2-4, which is the strong hash.
__attribute__((noinline)) inline uint64_t SipHash(uint64_t key0, uint64_t key1, Text text) {
  using namespace hashing;
  uint64_t a = key0 ^ 0x736f6d6570736575, b = key1 ^ 0x646f72616e646f6d;
  uint64_t c = key0 ^ 0x6c7967656e657261, d = key1 ^ 0x7465646279746573;
  const auto stir = [&](int rounds) {
    while (rounds--) {
      a += b, b = Left(b, 13) ^ a, c += d, d = Left(d, 16) ^ c;
      a = Left(a, 32) + d, d = Left(d, 21) ^ a, c += b, b = Left(b, 17) ^ c, c = Left(c, 32);
    }
  };
  const auto absorb = [&](uint64_t word) { d ^= word, stir(2), a ^= word; };
  for (size_t k = 0; text.size - k >= 8; k += 8) absorb(At(text.data + k));
  absorb(Leftover(text) | uint64_t{text.size} << 56);
  c ^= 0xff;
  stir(4);
  return a ^ b ^ c ^ d;
}

// MurmurHash64A with TensorFlow's seed, which is the hash of the oldest StringToHashBucket.
inline uint64_t Murmur64(Text text) {
  using namespace hashing;
  uint64_t hash = 0xdecafcaffe ^ text.size * kMurmur;
  for (size_t k = 0; text.size - k >= 8; k += 8) {
    hash = (hash ^ Fold(At(text.data + k) * kMurmur) * kMurmur) * kMurmur;
  }
  if (text.size % 8) hash = (hash ^ Leftover(text)) * kMurmur;
  return Fold(Fold(hash) * kMurmur);
}

}  // namespace tflite_ops

#endif  // TFLITE_OPS_KERNELS_STRINGS_HASHES_H_
