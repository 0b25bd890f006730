// Finds the place of a name among many, in constant time.
#ifndef TFLITE_OPS_BASE_NAME_INDEX_H_
#define TFLITE_OPS_BASE_NAME_INDEX_H_

#include "attributes/attributes.h"
#include "base/heap.h"

namespace tflite_ops {

// It keeps no copy of a name's bytes.
class NameIndex {
 public:
  static constexpr size_t kAbsent = SIZE_MAX;

  // Empties it, and makes room for `count` names. False when out of memory.
  [[nodiscard]] bool Reset(size_t count) { return slots_.Assign(2 * count + 1, Slot()); }

  // False if it has that name already.
  bool Add(Text name, size_t place) {
    Slot& slot = SlotOf(name);
    return slot.place == kAbsent && (slot = {name, place}, true);
  }

  size_t Find(Text name) { return slots_.size() ? SlotOf(name).place : kAbsent; }

 private:
  struct Slot {
    Text name;
    size_t place = kAbsent;
  };

  __attribute__((noinline)) Slot& SlotOf(Text name) {
    // No file can foresee the address, and so choose names that collide.
    uint64_t hash = reinterpret_cast<uintptr_t>(slots_.data());
    for (size_t k = 0; k < name.size; ++k) {
      hash = (hash ^ hash >> 32 ^ static_cast<uint8_t>(name.data[k])) * 0x9e3779b97f4a7c15;
    }
    size_t at = static_cast<uint32_t>(hash >> 32) % slots_.size();
    while (slots_[at].place != kAbsent && !(slots_[at].name == name)) at = (at + 1) % slots_.size();
    return slots_[at];
  }

  Vector<Slot> slots_;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_BASE_NAME_INDEX_H_
