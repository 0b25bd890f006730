// A list as an element of another. The element is a copy in bytes, so the inner list may die.
#ifndef TFLITE_OPS_KERNELS_LISTS_NESTED_LISTS_H_
#define TFLITE_OPS_KERNELS_LISTS_NESTED_LISTS_H_

#include "kernels/lists/list_call.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// The bytes are this head, and then for each element that is set its own head, sizes and values.
struct PackedHead {
  int size, max_size, rank;
};

struct PackedElement {
  int index, rank;
  TfLiteType type;
};

// Appends input 1.
inline bool PushList(ListCall& call, Scratch& packed) {
  ListCall inner = call.Another();
  if (!inner.Open(1)) return false;
  size_t used = 0;
  const auto append = [&](const void* from, size_t bytes) __attribute__((noinline)) {
    if (bytes > INT32_MAX - used) return call.Fail("an inner list has more than 2 GB");
    if (used + bytes > packed.size() && !packed.Resize(Greatest(used + bytes, 2 * used))) {
      return call.error().OutOfMemory();
    }
    if (bytes) memcpy(packed.data() + used, from, bytes);
    used += bytes;
    return true;
  };
  const ListFamily& family = *inner.family;
  const PackedHead head = {inner.list.size, family.max_size, family.element_shape.rank};
  if (!append(&head, sizeof head) ||
      !append(family.element_shape.dims, Greatest(head.rank, 0) * sizeof(int))) {
    return false;
  }
  for (int k = 0; k < head.size; ++k) {
    const ListCall::Item* item = family.Get(inner.list, k);
    if (!item) continue;
    const PackedElement element = {k, item->rank, item->type};
    if (!append(&element, sizeof element) ||
        !append(family.Dims(*item), item->rank * sizeof(int)) ||
        !append(family.Bytes(*item), family.ByteCount(*item))) {
      return false;
    }
  }
  const int size = used;
  return call.family->Set(call.list, call.list.size, kPackedList, &size, 1, packed.data()) ||
         call.error().OutOfMemory();
}

// Makes an element output 1. `store` owns the lists that this node has given.
inline bool ReadList(const ListCall& call, int index, ListStore& store) {
  const ListCall::Item* item = call.family->Get(call.list, index);
  if (!item || item->type != kPackedList) return call.Fail("element %d is not a list", index);
  ListCall inner(call, store);
  if (!store.Join(call.context())) return call.error().OutOfMemory();
  if (!inner.StartFor(1)) return false;
  if (inner.family == call.family) return call.Fail("a list cannot hold itself");
  const char *at = call.family->Bytes(*item), *end = at + call.family->ByteCount(*item);
  const auto take = [&](void* to, size_t bytes) { memcpy(to, at, bytes), at += bytes; };
  ListFamily& family = *inner.family;
  PackedHead head;
  take(&head, sizeof head);
  take(family.element_shape.dims, Greatest(head.rank, 0) * sizeof(int));
  inner.list.size = head.size, family.max_size = head.max_size,
  family.element_shape.rank = head.rank;
  while (at < end) {
    PackedElement element;
    int dims[kMaxRank];
    take(&element, sizeof element);
    take(dims, element.rank * sizeof(int));
    if (!family.Set(inner.list, element.index, element.type, dims, element.rank, at)) {
      return call.error().OutOfMemory();
    }
    at += family.ByteCount(*family.Get(inner.list, element.index));
  }
  return inner.Publish(1);
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_LISTS_NESTED_LISTS_H_
