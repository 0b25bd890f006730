// A tensor list and all the lists that are made from it by writing.
//
// Lists are values: the converter may give one list to two loops, and each must see only its own
// writes. So a list is an immutable tree of its elements, and a write copies the path to one leaf.
// Whenever a family has doubled, what its live lists do not use is squeezed out.
#ifndef TFLITE_OPS_KERNELS_LISTS_LIST_FAMILY_H_
#define TFLITE_OPS_KERNELS_LISTS_LIST_FAMILY_H_

#include "kernels/support/strided_copy.h"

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

// The type of an element that is a list, packed into a vector of bytes. No tensor is copied in
// under this type, so a model cannot forge one.
constexpr TfLiteType kPackedList = kTfLiteVariant;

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
    published_ = 0;
    kept_footprint_ = 0;
    // Number 0 is the element that was never set, and the branch that holds only those.
    return items_.Push({}) && branches_.Push({}) && dims_.Push(0);
  }

  // Whether its memory was grown for far larger lists than the latest.
  bool IsMostlyUnused() const { return peak_footprint_ / 4 > Footprint() + kSlack; }

  const List* Find(uint32_t number) const {
    // Numbers rise, and those since the last squeeze have no gaps.
    const size_t age = published_ - number;
    if (age - 1 < lists_.size() && lists_[lists_.size() - age].number == number) {
      return &lists_[lists_.size() - age].list;
    }
    for (const Published& each : lists_) {
      if (each.number >= number) return each.number == number ? &each.list : nullptr;
    }
    return nullptr;
  }

  // Makes a list immutable, under a number.
  bool Publish(const List& list, uint32_t* number) {
    *number = published_;
    first_draft_ = branches_.size();
    if (published_ == UINT32_MAX || !lists_.Push({published_, list})) return false;
    ++published_;
    peak_footprint_ = Greatest(peak_footprint_, Footprint());
    return true;
  }

  // Squeezing only then keeps the time linear in the number of writes.
  bool HasDoubled() const { return Footprint() / 2 > kept_footprint_ + kSlack; }

  void KeepAll() { kept_footprint_ = Footprint(); }

  // Forgets every list whose number is not among these. It changes nothing if memory runs out.
  TFLITE_OPS_SHARED bool KeepOnly(const Vector<uint32_t>& numbers) {
    // Each holds a mark, and later the new number.
    Vector<uint32_t> branches, items;
    if (!branches.Assign(branches_.size(), 0) || !items.Assign(items_.size(), 0)) return false;
    size_t count = 0;
    for (const Published& each : lists_) {
      bool is_live = false;
      for (uint32_t number : numbers) is_live |= number == each.number;
      if (!is_live) continue;
      Mark(each.list.root, each.list.levels, branches, items);
      lists_[count++] = each;
    }
    Shorten(lists_, count);
    SqueezeItems(items);
    SqueezeBranches(branches, items);
    for (Published& each : lists_) each.list.root = branches[each.list.root];
    first_draft_ = branches_.size();
    KeepAll();
    return true;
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

  size_t ByteCount(const Item& item) const { return ByteCount(item.type, Dims(item), item.rank); }

  // Copies a value in. The list grows if it must.
  TFLITE_OPS_SHARED bool Set(List& list, int index, TfLiteType type, const int* dims, int rank,
                             const char* data) {
    const size_t bytes = ByteCount(type, dims, rank);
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

  struct Published {
    uint32_t number;
    List list;
  };

  // Small families are not worth squeezing.
  static constexpr size_t kSlack = 1 << 16;

  static size_t ByteCount(TfLiteType type, const int* dims, int rank) {
    return ElementCount(dims, rank) * (type == kPackedList ? 1 : TypeSize(type));
  }

  template <class T>
  static void Shorten(Vector<T>& values, size_t size) {
    while (values.size() > size) values.Pop();
  }

  size_t Footprint() const {
    return used_ + lists_.size() * sizeof(Published) + items_.size() * sizeof(Item) +
           branches_.size() * sizeof(Branch) + dims_.size() * sizeof(int);
  }

  // A branch's mark is its height, which is 1 where its children are items.
  void Mark(uint32_t at, int height, Vector<uint32_t>& branches, Vector<uint32_t>& items) const {
    if (!at || branches[at]) return;
    branches[at] = height;
    for (uint32_t child : branches_[at].children) {
      if (height > 1) Mark(child, height - 1, branches, items);
      if (height == 1 && child) items[child] = 1;
    }
  }

  // Items lie in the order of their numbers, so each moves down or stays.
  void SqueezeItems(Vector<uint32_t>& numbers) {
    size_t count = 1, dims = 1;
    used_ = 0;
    for (size_t k = 1; k < items_.size(); ++k) {
      if (!numbers[k]) continue;
      const Item item = items_[k];
      const size_t bytes = ByteCount(item);
      if (bytes && item.data != used_) memmove(&bytes_[used_], Bytes(item), bytes);
      items_[numbers[k] = count++] = {used_, dims, item.rank, item.type};
      for (int axis = 0; axis < item.rank; ++axis) dims_[dims++] = Dims(item)[axis];
      used_ += bytes;
    }
    Shorten(items_, count);
    Shorten(dims_, dims);
  }

  void SqueezeBranches(Vector<uint32_t>& numbers, const Vector<uint32_t>& items) {
    // A child may come after its parent, so the sign bit keeps what the height told.
    constexpr uint32_t kHoldsItems = 1u << 31;
    uint32_t count = 1;
    for (uint32_t& number : numbers) {
      if (number) number = count++ | (number == 1 ? kHoldsItems : 0);
    }
    for (size_t k = 1; k < numbers.size(); ++k) {
      if (!numbers[k]) continue;
      Branch branch = branches_[k];
      for (uint32_t& child : branch.children) {
        child = numbers[k] & kHoldsItems ? items[child] : numbers[child] & ~kHoldsItems;
      }
      branches_[numbers[k] & ~kHoldsItems] = branch;
    }
    for (uint32_t& number : numbers) number &= ~kHoldsItems;
    Shorten(branches_, count);
  }

  static int Digit(int index, int level) { return index >> kDigitBits * level & (kFanOut - 1); }

  static bool Holds(const List& list, int index) {
    return uint64_t(index) >> kDigitBits * list.levels == 0;
  }

  bool AddBranch(Branch branch, uint32_t* number) {
    *number = branches_.size();
    return *number < INT32_MAX && branches_.Push(branch);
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

  Vector<Published> lists_;
  Vector<Item> items_;
  Vector<Branch> branches_;
  Vector<int> dims_;
  Vector<char> bytes_;
  size_t used_, first_draft_, kept_footprint_, peak_footprint_ = 0;
  uint32_t published_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_LISTS_LIST_FAMILY_H_
