// Lists as gradients, in which an element that is not set stands for zeros.
#ifndef TFLITE_OPS_KERNELS_LISTS_LIST_SUMS_H_
#define TFLITE_OPS_KERNELS_LISTS_LIST_SUMS_H_

#include "kernels/lists/list_call.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// A copy of what describes an element, since a write may move its family's memory.
struct ElementKind {
  ElementKind(const ListFamily& family, const ListFamily::Item& item)
      : type(item.type), rank(item.rank) {
    memcpy(dims, family.Dims(item), rank * sizeof(int));
  }

  size_t count() const { return ElementCount(dims, rank); }

  TfLiteType type;
  int rank, dims[kMaxRank];
};

inline bool ZeroElements(ListCall& call, Scratch* scratch) {
  if (!call.Open()) return false;
  for (int k = 0; k < call.list.size; ++k) {
    const ListCall::Item* item = call.family->Get(call.list, k);
    if (!item) continue;
    const ElementKind kind(*call.family, *item);
    char* zeros = call.Reserve(*scratch, kind.count(), TypeSize(kind.type));
    if (!zeros) return false;
    memset(zeros, 0, kind.count() * TypeSize(kind.type));
    if (!call.Set(k, kind.type, kind.dims, kind.rank, zeros)) return false;
  }
  return true;
}

template <class T>
void AddParts(char* to, const char* from, size_t bytes) {
#pragma clang loop unroll(disable)
  for (size_t k = 0; k < bytes / sizeof(T); ++k) {
    reinterpret_cast<T*>(to)[k] += reinterpret_cast<const T*>(from)[k];
  }
}

// Adds an element of another list to element `index`.
inline bool AddElement(ListCall& call, int index, const ListFamily& family,
                       const ListFamily::Item& item, Scratch& scratch) {
  const ElementKind kind(family, item);
  const TfLiteType wide = Computed(kind.type);
  const size_t count = kind.count(), bytes = count * TypeSize(wide);
  // The elements lie at any alignment, so each is copied before it is widened.
  char* stored = call.Reserve(scratch, 3, bytes);
  if (!stored) return false;
  char *sum = stored + bytes, *term = sum + bytes;
  CopyBytes(stored, family.Bytes(item), count * TypeSize(kind.type));
  if (const ListCall::Item* own = call.family->Get(call.list, index)) {
    PartialShape shape;
    if (!shape.Merge(call, kind.dims, kind.rank) ||
        !shape.Merge(call, call.family->Dims(*own), own->rank)) {
      return false;
    }
    if (own->type != kind.type || !IsAmong(kind.type, kFloats | kComplexTypes)) {
      return call.Fail("elements of %s and %s cannot be added", TypeName(own->type),
                       TypeName(kind.type));
    }
    if (!call.Cast(kind.type, stored, wide, term, count)) return false;
    CopyBytes(stored, call.family->Bytes(*own), count * TypeSize(kind.type));
    if (!call.Cast(kind.type, stored, wide, sum, count)) return false;
    const bool is_double = wide == kTfLiteFloat64 || wide == kTfLiteComplex128;
    (is_double ? AddParts<double> : AddParts<float>)(sum, term, bytes);
    if (!call.Cast(wide, sum, kind.type, stored, count)) return false;
  }
  return call.Set(index, kind.type, kind.dims, kind.rank, stored);
}

inline bool AddLists(ListCall& call, Scratch* scratch) {
  if (!call.Open()) return false;
  for (int input = 1; input < call.input_count(); ++input) {
    ListCall other = call.Another();
    if (!other.Open(input)) return false;
    if (other.list.size != call.list.size) {
      return call.Fail("lists of %d and %d elements cannot be added", call.list.size,
                       other.list.size);
    }
    for (int k = 0; k < other.list.size; ++k) {
      const ListCall::Item* item = other.family->Get(other.list, k);
      if (item && !AddElement(call, k, *other.family, *item, *scratch)) return false;
    }
  }
  return true;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_LISTS_LIST_SUMS_H_
