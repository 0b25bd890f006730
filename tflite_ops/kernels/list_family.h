// A tensor list and all the lists that are made from it by writing.
//
// Lists are values: the converter may give one list to two loops, and each must see only its own
// writes. So a list is an immutable tree of its elements, and a write copies the path to one leaf.
// A family only grows, and is cleared as a whole.
#ifndef TFLITE_OPS_KERNELS_LIST_FAMILY_H_
#define TFLITE_OPS_KERNELS_LIST_FAMILY_H_

#include "kernels/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// A shape in which a size, or the rank, may be -1 for unknown.
struct PartialShape {
  // Takes on what the other knows. Fails if the two disagree.
  TFLITE_OPS_SHARED bool Merge(const Call& call, const int* other, int other_rank) {
    if (other_rank < 0) return true;
    if (rank < 0) {
      for (rank = 0; rank < other_rank; ++rank) dims[rank] = -1;
    }
    bool agrees = rank == other_rank;
    for (int axis = 0; agrees && axis < rank; ++axis) {
      if (dims[axis] < 0) dims[axis] = other[axis];
      agrees = other[axis] < 0 || other[axis] == dims[axis];
    }
    return agrees || call.Fail("an element of shape %s does not go with shape %s",
                               ShapeText(other, other_rank).text, ShapeText(dims, rank).text);
  }

  int rank = -1;
  int dims[kMaxRank];
};

struct List {
  uint32_t root = 0;
  int levels = 1;
  int size = 0;
};

class ListFamily {
 public:
  struct Item {
    size_t data, dims;
    int rank;
    TfLiteType type;
  };

  // Forgets every list, and keeps the memory for the next ones.
  bool Clear() {
    lists_.Clear();
    items_.Clear();
    branches_.Clear();
    dims_.Clear();
    used_ = 0;
    first_draft_ = 1;
    // Number 0 is the element that was never set, and the branch that holds only those.
    return items_.Push({}) && branches_.Push({}) && dims_.Push(0);
  }

  const List* Find(uint32_t number) const {
    return number < lists_.size() ? &lists_[number] : nullptr;
  }

  // Makes a list permanent, under a number.
  bool Publish(const List& list, uint32_t* number) {
    *number = lists_.size();
    first_draft_ = branches_.size();
    return *number < UINT32_MAX && lists_.Push(list);
  }

  // Null for an element that was never set.
  TFLITE_OPS_SHARED const Item* Get(const List& list, int index) const {
    uint32_t at = Holds(list, index) ? list.root : 0;
    for (int level = list.levels - 1; level >= 0; --level) {
      at = branches_[at].children[Digit(index, level)];
    }
    return at ? &items_[at] : nullptr;
  }

  const int* Dims(const Item& item) const { return dims_.data() + item.dims; }
  const char* Bytes(const Item& item) const { return bytes_.data() + item.data; }

  // Copies a value in. The list grows if it must.
  TFLITE_OPS_SHARED bool Set(List& list, int index, TfLiteType type, const int* dims, int rank,
                             const char* data) {
    const size_t bytes = ElementCount(dims, rank) * TypeSize(type);
    if (bytes > SIZE_MAX / 2 - used_ || items_.size() == UINT32_MAX) return false;
    if (used_ + bytes > bytes_.size() && !bytes_.Resize(Greatest(used_ + bytes, 2 * used_))) {
      return false;
    }
    CopyBytes(bytes_.data() + used_, data, bytes);
    if (!items_.Push({used_, dims_.size(), rank, type})) return false;
    used_ += bytes;
    for (int axis = 0; axis < rank; ++axis) {
      if (!dims_.Push(dims[axis])) return false;
    }
    list.size = Greatest(list.size, index + 1);
    return Link(list, index, items_.size() - 1, false);
  }

  bool Resize(List& list, int size) {
    const bool shrinks = size < list.size;
    list.size = size;
    return !shrinks || Link(list, size, 0, true);
  }

  PartialShape element_shape;
  int max_size;

 private:
  static constexpr int kDigitBits = 2, kFanOut = 1 << kDigitBits;

  struct Branch {
    uint32_t children[kFanOut];
  };

  static int Digit(int index, int level) { return index >> kDigitBits * level & (kFanOut - 1); }

  static bool Holds(const List& list, int index) {
    return uint64_t(index) >> kDigitBits * list.levels == 0;
  }

  bool AddBranch(Branch branch, uint32_t* number) {
    *number = branches_.size();
    return *number < UINT32_MAX && branches_.Push(branch);
  }

  // A branch that no published list holds can be changed where it is.
  bool MakeDraft(uint32_t* number) {
    return *number >= first_draft_ || AddBranch(branches_[*number], number);
  }

  TFLITE_OPS_SHARED bool Link(List& list, int index, uint32_t item, bool drops_later) {
    for (; !Holds(list, index); ++list.levels) {
      if (!AddBranch({{list.root}}, &list.root)) return false;
    }
    if (!MakeDraft(&list.root)) return false;
    uint32_t at = list.root;
    for (int level = list.levels - 1; level >= 0; --level) {
      const int digit = Digit(index, level);
      uint32_t child = level ? branches_[at].children[digit] : item;
      if (level && !MakeDraft(&child)) return false;
      branches_[at].children[digit] = child;
      for (int later = digit + 1; drops_later && later < kFanOut; ++later) {
        branches_[at].children[later] = 0;
      }
      at = child;
    }
    return true;
  }

  Vector<List> lists_;
  Vector<Item> items_;
  Vector<Branch> branches_;
  Vector<int> dims_;
  Vector<char> bytes_;
  size_t used_, first_draft_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_LIST_FAMILY_H_
