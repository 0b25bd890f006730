// The steps that the TensorList ops are made of, on the one list that a call reads or writes.
#ifndef TFLITE_OPS_KERNELS_LISTS_LIST_CALL_H_
#define TFLITE_OPS_KERNELS_LISTS_LIST_CALL_H_

#include "kernels/lists/list_store.h"

namespace tflite_ops::TFLITE_OPS_ISA {

class ListCall : public Call {
 public:
  using Item = ListFamily::Item;

  ListCall(const Call& call, ListStore& store) : Call(call), store_(store) {}

  // A scalar is an unknown rank.
  TFLITE_OPS_SHARED bool MergeShapeInput(int k, PartialShape* shape) const {
    Integers sizes;
    if (!ReadIntegers(k, "element_shape", &sizes)) return false;
    if (Rank(input(k)) == 0) return sizes[0] == -1 || Fail("a scalar element_shape must be -1");
    if (!CheckIndex("the rank of element_shape", sizes.size, kMaxRank + 1)) return false;
    int dims[kMaxRank];
    for (size_t axis = 0; axis < sizes.size; ++axis) {
      if (!CheckSize("a dimension of element_shape", sizes[axis], -1)) return false;
      dims[axis] = sizes[axis];
    }
    return shape->Merge(*this, dims, sizes.size);
  }

  TFLITE_OPS_SHARED bool ReadSize(int k, const char* name, int least, int* size) const {
    int64_t value;
    if (!ReadInteger(k, name, &value) || !CheckSize(name, value, least)) return false;
    *size = value;
    return true;
  }

  // Begins an empty list for output k, whose elements may have any shape.
  TFLITE_OPS_SHARED bool StartFor(int k) {
    family = store_.Start(output(k).type == kTfLiteVariant, &handle_.family);
    if (!family) return error().OutOfMemory();
    family->element_shape.rank = -1;
    family->max_size = -1;
    return true;
  }

  bool Start(int shape_input) {
    return StartFor(0) && MergeShapeInput(shape_input, &family->element_shape);
  }

  // For a second list.
  ListCall Another() const { return ListCall(*this, store_); }

  // Begins with the list in input k.
  TFLITE_OPS_SHARED bool Open(int k = 0) {
    if (ReadHandle(input(k), &handle_)) family = store_.Find(handle_.family);
    const List* found = family ? family->Find(handle_.list) : nullptr;
    if (found) list = *found;
    return found || Fail("input %d is not a list that this model made", k);
  }

  // Makes the list output k.
  TFLITE_OPS_SHARED bool Publish(int k = 0) {
    TfLiteTensor& tensor = output(k);
    if (!OutputHandle(k)) return false;
    if (preparing()) return true;
    if (!family->Publish(list, &handle_.list)) return error().OutOfMemory();
    memcpy(tensor.data, &handle_, sizeof handle_);
    return store_.Hold(handle_, *family) || error().OutOfMemory();
  }

  bool Resize(int size) { return family->Resize(list, size) || error().OutOfMemory(); }

  TFLITE_OPS_SHARED bool Set(int64_t index, TfLiteType type, const int* dims, int rank,
                             const char* data) {
    if (type == kPackedList) return Fail("this op does not take lists of lists");
    PartialShape shape = family->element_shape;
    return CheckIndex("index", index, INT32_MAX) && shape.Merge(*this, dims, rank) &&
           (family->Set(list, index, type, dims, rank, data) || error().OutOfMemory());
  }

  bool Set(int64_t index, const TfLiteTensor& value) {
    return Set(index, value.type, value.dims->data, Rank(value), Data(value));
  }

  // Sets the elements that input `index_input` lists, or with -1 the first ones, to a tensor's
  // rows.
  TFLITE_OPS_SHARED bool SetRows(const TfLiteTensor& rows, int index_input) {
    Integers indices;
    if (index_input >= 0 && !ReadIntegers(index_input, "indices", Dim(rows, 0), &indices)) {
      return false;
    }
    for (int k = 0; k < Dim(rows, 0); ++k) {
      if (!Set(index_input >= 0 ? indices[k] : k, rows.type, rows.dims->data + 1, Rank(rows) - 1,
               Data(rows) + k * BytesFrom(rows, 1))) {
        return false;
      }
    }
    return true;
  }

  // What the list and input k say about the elements' shape.
  bool DeclaredShape(int k, PartialShape* shape) const {
    *shape = family->element_shape;
    return MergeShapeInput(k, shape);
  }

  // Appends the shape of an element, which must be fully known by now.
  TFLITE_OPS_SHARED bool Extend(Shape* shape, const PartialShape& element, int first = 0) const {
    bool is_known = element.rank >= 0;
    for (int axis = first; axis < element.rank; ++axis) {
      is_known &= element.dims[axis] >= 0;
      shape->Push(element.dims[axis]);
    }
    return is_known || Fail("element_shape is not fully defined, and no element is set to tell it");
  }

  // Copies an element, or zeros for null, to a place in an output.
  TFLITE_OPS_SHARED bool Copy(const Item* item, const TfLiteTensor& to, size_t offset,
                              size_t bytes) const {
    if (item && !ExpectType(to, "the output", TypeSet(item->type))) return false;
    if (item) CopyBytes(Data(to) + offset, family->Bytes(*item), bytes);
    if (bytes && !item) memset(Data(to) + offset, 0, bytes);
    return true;
  }

  // Makes one element output k. One that was never set is zeros, shaped like the others.
  TFLITE_OPS_SHARED bool Read(int64_t index, int shape_input, int k) const {
    if (!CheckIndex("index", index, list.size)) return false;
    const Item* item = family->Get(list, index);
    PartialShape element;
    if (!item && !DeclaredShape(shape_input, &element)) return false;
    const Item* model = item;
    bool is_known = element.rank >= 0;
    for (int axis = 0; axis < element.rank; ++axis) is_known &= element.dims[axis] >= 0;
    for (int other = 0; !is_known && !model && other < list.size; ++other) {
      model = family->Get(list, other);
    }
    Shape shape;
    return (!model || element.Merge(*this, family->Dims(*model), model->rank)) &&
           Extend(&shape, element) && Output(k, shape) &&
           Copy(item, output(k), 0, BytesFrom(output(k), 0));
  }

  // Stacks the listed elements, or with null all of them, as output 0.
  TFLITE_OPS_SHARED bool Stack(const Integers* indices, int shape_input) const {
    const size_t count = indices ? indices->size : list.size;
    const auto index = [&](size_t k) { return indices ? (*indices)[k] : int64_t(k); };
    PartialShape element;
    if (!DeclaredShape(shape_input, &element)) return false;
    for (size_t k = 0; k < count; ++k) {
      if (!CheckIndex("index", index(k), list.size)) return false;
      const Item* item = family->Get(list, index(k));
      if (item && !element.Merge(*this, family->Dims(*item), item->rank)) return false;
    }
    Shape shape = Shape::Of(count);
    if (!Extend(&shape, element) || !Output(0, shape)) return false;
    const size_t bytes = BytesFrom(output(0), 1);
    for (size_t k = 0; k < count; ++k) {
      if (!Copy(family->Get(list, index(k)), output(0), k * bytes, bytes)) return false;
    }
    return true;
  }

  ListFamily* family = nullptr;
  List list;

 private:
  ListStore& store_;
  ListHandle handle_ = {};
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_LISTS_LIST_CALL_H_
