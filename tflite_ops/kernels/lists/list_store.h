// Where one interpreter's tensor lists live, and when they die.
//
// The tensor that stands for a list holds a handle of 8 bytes. When a node is about to start a
// family of lists, it first drops those of its earlier ones that no variant tensor still names. The
// converter retypes handles to int64, which is faster, only where no list outlives that moment.
// Within a family, what was overwritten goes once no root leads to it.
#ifndef TFLITE_OPS_KERNELS_LISTS_LIST_STORE_H_
#define TFLITE_OPS_KERNELS_LISTS_LIST_STORE_H_

#include "kernels/lists/list_family.h"
#include "kernels/lists/list_roots.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// One node's share in the store of its interpreter.
class ListStore {
 public:
  ListStore() = default;
  ListStore(const ListStore&) = delete;
  ~ListStore() { Leave(); }

  // Does nothing if this node is already in the store of the context's interpreter.
  TFLITE_OPS_SHARED bool Join(TfLiteContext* context) {
    if (shared_.IsIn(context)) return true;
    Leave();
    if (!shared_.Join(context)) return false;
    const ChainLock lock;
    context_ = context;
    next_ = shared_->members;
    if (next_) next_->previous_ = this;
    previous_ = nullptr;
    shared_->members = this;
    return true;
  }

  // Null if there is no such family, or no longer.
  ListFamily* Find(uint32_t number) const {
    const size_t slot = number % kMaxFamilies;
    const bool exists = slot < shared_->slots.size() && shared_->slots[slot].owner;
    return exists && shared_->slots[slot].number == number ? shared_->slots[slot].family : nullptr;
  }

  // An empty family that this node owns, or null. `is_variant` tells the type of its handles.
  TFLITE_OPS_SHARED ListFamily* Start(bool is_variant, uint32_t* number) {
    Vector<Slot>& slots = shared_->slots;
    Slot* chosen = nullptr;
    for (size_t k = 0; k < owned_.size() && !chosen; ++k) {
      Slot& slot = slots[owned_[k]];
      if (!is_variant || !IsNamed(slot.number)) chosen = &slot;
    }
    if (!chosen) {
      size_t free = 0;
      while (free < slots.size() && slots[free].owner) ++free;
      if (free == kMaxFamilies || (free == slots.size() && !slots.Push({uint32_t(free), {}, {}}))) {
        return nullptr;
      }
      chosen = &slots[free];
      if (!owned_.Push(free)) return nullptr;
      chosen->owner = this;
    }
    if (chosen->family && chosen->family->IsMostlyUnused()) {
      Delete(chosen->family);
      chosen->family = nullptr;
    }
    if (!chosen->family) chosen->family = New<ListFamily>();
    *number = chosen->number += kMaxFamilies;
    return chosen->family && chosen->family->Clear() ? chosen->family : nullptr;
  }

  // Notes what this node now outputs, and frees what that family no longer needs.
  TFLITE_OPS_SHARED bool Hold(ListHandle handle, ListFamily& family) {
    latest_ = handle;
    if (!family.HasDoubled()) return true;
    Vector<uint32_t> live;
    bool has_memory = true;
    const auto keep = [&](ListHandle each) {
      if (each.family == handle.family) has_memory &= live.Push(each.list);
    };
    if (!ListRoots::VisitAll(shared_.key(), keep)) return family.KeepAll(), true;
    for (const ListStore* member = shared_->members; member; member = member->next_) {
      keep(member->latest_);
    }
    return has_memory && family.KeepOnly(live);
  }

 private:
  // A family's number is its slot, plus this many for each time that the slot was used.
  static constexpr uint32_t kMaxFamilies = 1 << 16;

  struct Slot {
    uint32_t number;
    const ListStore* owner;
    ListFamily* family;
  };

  struct Shared {
    ListStore* members;
    Vector<Slot> slots;
  };

  bool IsNamed(uint32_t family) const {
    const TfLiteContext* seen = nullptr;
    for (const ListStore* member = shared_->members; member; member = member->next_) {
      // The nodes of a subgraph join one after another.
      if (member->context_ == seen) continue;
      seen = member->context_;
      for (size_t k = 0; k < seen->tensors_size; ++k) {
        const TfLiteTensor& tensor = seen->tensors[k];
        ListHandle handle;
        if (tensor.type == kTfLiteVariant && tensor.allocation_type == kTfLiteDynamic &&
            ReadHandle(tensor, &handle) && handle.family == family) {
          return true;
        }
      }
    }
    // A subgraph with no list op can still hold a list.
    bool is_named = false;
    ListRoots::VisitAll(shared_.key(), [&](ListHandle each) { is_named |= each.family == family; });
    return is_named;
  }

  TFLITE_OPS_SHARED void Leave() {
    if (!shared_.get()) return;
    const ChainLock lock;
    for (uint32_t index : owned_) {
      Slot& slot = shared_->slots[index];
      Delete(slot.family);
      slot = {slot.number, nullptr, nullptr};
    }
    owned_.Clear();
    (previous_ ? previous_->next_ : shared_->members) = next_;
    if (next_) next_->previous_ = previous_;
  }

  InterpreterState<Shared> shared_;
  const TfLiteContext* context_ = nullptr;
  ListStore *next_ = nullptr, *previous_ = nullptr;
  Vector<uint32_t> owned_;
  ListHandle latest_ = {};
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_LISTS_LIST_STORE_H_
