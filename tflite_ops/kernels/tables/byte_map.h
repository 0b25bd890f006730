// A hash map from bytes to bytes, which serves tables of every type.
#ifndef TFLITE_OPS_KERNELS_TABLES_BYTE_MAP_H_
#define TFLITE_OPS_KERNELS_TABLES_BYTE_MAP_H_

#include "attributes/attributes.h"
#include "base/heap.h"

namespace tflite_ops {

// The entries lie end to end in one block, so a lookup misses the cache at most twice. A function
// that returns false has run out of memory, or past the 4 GB that the block can have.
class ByteMap {
 public:
  size_t size() const { return size_; }

  void Clear() {
    size_ = used_ = wasted_ = 0;
    for (Slot& each : slots_) each = {};
  }

  // Makes room for this many entries in all.
  bool Reserve(size_t count) {
    if (count <= slots_.size() / 2) return true;
    if (count > kMostEntries) return false;
    size_t capacity = 16;
    while (capacity / 2 < count) capacity *= 2;
    if (!slots_.Resize(capacity)) return false;
    Rebuild();
    return true;
  }

  // Leaves `value` alone if the key is absent. It points into the map until the next change.
  bool Find(Text key, Text* value) const {
    const uint32_t end = size_ ? slots_[Probe(key, Hash(key))].header_end : 0;
    if (end) *value = EntryAt(end).value;
    return end;
  }

  // Calls `take(k, value)` for each of `keys` in order, with null for an absent one. A group of
  // keys waits for its slots together, and then for its entries.
  template <class Keys, class Take>
  void FindEach(Keys& keys, size_t count, Take take) const {
    for (size_t k = 0; !size_ && k < count; ++k) take(k, nullptr);
    const size_t last = slots_.size() - 1;
    for (size_t first = 0; size_ && first < count; first += kGroup) {
      const size_t members = count - first < kGroup ? count - first : kGroup;
      Text group[kGroup];
      uint32_t hashes[kGroup];
      for (size_t k = 0; k < members; ++k) {
        hashes[k] = Hash(group[k] = keys[first + k]);
        __builtin_prefetch(&slots_[hashes[k] & last]);
      }
      for (size_t k = 0; k < members; ++k) {
        __builtin_prefetch(block_.data() + slots_[hashes[k] & last].header_end);
      }
      for (size_t k = 0; k < members; ++k) {
        const uint32_t end = slots_[Probe(group[k], hashes[k])].header_end;
        const Text value = end ? EntryAt(end).value : Text{};
        take(first + k, end ? &value : nullptr);
      }
    }
  }

  bool Put(Text key, Text value) {
    if (wasted_ > used_ / 2 + slots_.size()) Rebuild();
    if (!Reserve(size_ + 1)) return false;
    const uint32_t hash = Hash(key);
    Slot& slot = slots_[Probe(key, hash)];
    if (slot.header_end && EntryAt(slot.header_end).value.size == value.size) {
      return Copy(slot.header_end + key.size, value), true;
    }
    const uint64_t end = uint64_t{used_} + sizeof(Header) + key.size + value.size;
    if (end > block_.size() && !Grow(end)) return false;
    if (slot.header_end) Retire(slot.header_end);
    const Header header = {static_cast<uint32_t>(key.size), static_cast<uint32_t>(value.size)};
    memcpy(block_.data() + used_, &header, sizeof header);
    slot = {hash, static_cast<uint32_t>(used_ + sizeof header)};
    Copy(slot.header_end, key);
    Copy(slot.header_end + key.size, value);
    used_ = end, ++size_;
    return true;
  }

  void Remove(Text key) {
    if (!size_) return;
    size_t gap = Probe(key, Hash(key));
    if (!slots_[gap].header_end) return;
    Retire(slots_[gap].header_end);
    // A later slot of the run moves into the gap, unless that would put it before its home.
    const size_t last = slots_.size() - 1;
    for (size_t at = (gap + 1) & last; slots_[at].header_end; at = (at + 1) & last) {
      if (((at - slots_[at].hash) & last) < ((at - gap) & last)) continue;
      slots_[gap] = slots_[at];
      gap = at;
    }
    slots_[gap] = {};
  }

  // Calls `visit(key, value)` for each entry, in an order that no hash decides.
  template <class Visit>
  void ForEach(Visit visit) const {
    for (size_t at = 0, used = used_; at < used;) {
      const Entry entry = EntryAt(at + sizeof(Header));
      at += entry.bytes();
      if (entry.is_live) visit(entry.key, entry.value);
    }
  }

 private:
  static constexpr size_t kMostEntries = size_t{1} << 28;
  static constexpr size_t kGroup = 32;
  static constexpr uint32_t kRetired = 1u << 31;

  struct Slot {
    uint32_t hash;
    // Where the entry's key starts in the block. 0 marks a free slot.
    uint32_t header_end;
  };

  struct Header {
    uint32_t key_size, value_size;
  };

  struct Entry {
    size_t bytes() const { return sizeof(Header) + key.size + value.size; }

    Text key, value;
    bool is_live;
  };

  template <class Word>
  static uint64_t Read(const char* bytes) {
    Word word;
    return memcpy(&word, bytes, sizeof word), word;
  }

  static uint64_t Mix(uint64_t x) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * kGoldenRatio;
    return (x ^ x >> 29) * kGoldenRatio;
  }

  // The last load overlaps those before it, so none passes the end.
  static uint32_t Hash(Text key) {
    const char* const bytes = key.data;
    const size_t size = key.size;
    uint64_t hash = uint64_t{size} << 56;
    if (size >= 8) {
      for (size_t at = 0; at + 8 < size; at += 8) hash = Mix(hash ^ Read<uint64_t>(bytes + at));
      hash ^= Read<uint64_t>(bytes + size - 8);
    } else if (size >= 4) {
      hash ^= Read<uint32_t>(bytes) | Read<uint32_t>(bytes + size - 4) << 32;
    } else if (size) {
      hash ^= Read<uint8_t>(bytes) | Read<uint8_t>(bytes + size / 2) << 8 |
              Read<uint8_t>(bytes + size - 1) << 16;
    }
    return Mix(hash) >> 32;
  }

  Entry EntryAt(size_t header_end) const {
    const char* const key = block_.data() + header_end;
    Header header;
    memcpy(&header, key - sizeof header, sizeof header);
    const size_t key_size = header.key_size & ~kRetired;
    return {{key, key_size}, {key + key_size, header.value_size}, !(header.key_size & kRetired)};
  }

  // The slot that has the key, or else the free one where it belongs.
  size_t Probe(Text key, uint32_t hash) const {
    const size_t last = slots_.size() - 1;
    for (size_t at = hash & last;; at = (at + 1) & last) {
      const Slot slot = slots_[at];
      if (!slot.header_end || (slot.hash == hash && EntryAt(slot.header_end).key == key)) return at;
    }
  }

  void Copy(size_t to, Text bytes) {
    if (bytes.size) memcpy(block_.data() + to, bytes.data, bytes.size);
  }

  // An entry is under 2 GB, which leaves a bit of its header for kRetired.
  bool Grow(uint64_t needed) {
    if (needed > UINT32_MAX || needed - used_ >= kRetired) return false;
    const uint64_t roomy = needed + needed / 2;
    return block_.Resize(roomy < UINT32_MAX ? roomy : UINT32_MAX);
  }

  void Retire(size_t header_end) {
    const Entry entry = EntryAt(header_end);
    const uint32_t marked = entry.key.size | kRetired;
    memcpy(block_.data() + header_end - sizeof(Header), &marked, sizeof marked);
    wasted_ += entry.bytes(), --size_;
  }

  // Closes the gaps in the block, and fills the slots anew.
  __attribute__((noinline)) void Rebuild() {
    memset(slots_.data(), 0, slots_.size() * sizeof(Slot));
    size_t end = 0;
    ForEach([&](Text key, Text value) {
      const uint32_t hash = Hash(key);
      slots_[Probe(key, hash)] = {hash, static_cast<uint32_t>(end + sizeof(Header))};
      const size_t bytes = sizeof(Header) + key.size + value.size;
      memmove(block_.data() + end, key.data - sizeof(Header), bytes);
      end += bytes;
    });
    used_ = end, wasted_ = 0;
  }

  // A power of two of them, of which at most half are taken.
  Vector<Slot> slots_;
  Vector<char> block_;
  size_t size_ = 0, used_ = 0, wasted_ = 0;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_KERNELS_TABLES_BYTE_MAP_H_
