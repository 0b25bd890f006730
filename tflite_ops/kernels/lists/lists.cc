// The TensorList ops, behind recurrent layers, tf.TensorArray, tf.map_fn and tf.scan.
#include "kernels/lists/list_call.h"
#include "kernels/lists/list_sums.h"
#include "kernels/lists/nested_lists.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// What each op does in Eval. Where output 0 is a list, that is `call.list` afterwards.

bool Empty(ListCall& call) {
  return call.Start(0) && call.ReadSize(1, "max_num_elements", INT32_MIN, &call.family->max_size);
}

bool Reserve(ListCall& call) {
  return call.Start(0) && call.ReadSize(1, "num_elements", 0, &call.list.size);
}

bool FromTensor(ListCall& call) {
  const TfLiteTensor& rows = call.input(0);
  if (!call.Start(1)) return false;
  PartialShape shape = call.family->element_shape;
  return shape.Merge(call, rows.dims->data + 1, Rank(rows) - 1) && call.SetRows(rows, -1);
}

bool Scatter(ListCall& call) {
  int size;
  if (!call.Start(2) || !call.ReadSize(3, "num_elements", -1, &size) ||
      !call.SetRows(call.input(0), 1)) {
    return false;
  }
  return size < 0 || ((call.list.size == 0 || call.CheckIndex("index", call.list.size - 1, size)) &&
                      call.Resize(size));
}

bool Split(ListCall& call) {
  const TfLiteTensor& rows = call.input(0);
  Integers lengths;
  if (!call.Start(1) || !call.ReadIntegers(2, "lengths", &lengths)) {
    return false;
  }
  int dims[kMaxRank], used = 0;
  memcpy(dims, rows.dims->data, Rank(rows) * sizeof(int));
  for (size_t k = 0; k < lengths.size; ++k, used += dims[0]) {
    if (!call.CheckIndex("length", lengths[k], int64_t{Dim(rows, 0)} - used + 1)) return false;
    dims[0] = lengths[k];
    const char* data = Data(rows) + used * BytesFrom(rows, 1);
    if (!call.Set(k, rows.type, dims, Rank(rows), data)) return false;
  }
  return used == Dim(rows, 0) || call.Fail("lengths cover %d of %d rows", used, Dim(rows, 0));
}

bool SetItem(ListCall& call, bool grows) {
  int64_t index;
  return call.Open() && call.ReadInteger(1, "index", &index) &&
         (grows || call.CheckIndex("index", index, call.list.size)) &&
         call.Set(index, call.input(2));
}

bool ScatterInto(ListCall& call) { return call.Open() && call.SetRows(call.input(1), 2); }

bool PushBack(ListCall& call, Scratch* packed) {
  if (!call.Open()) return false;
  const int limit = call.family->max_size;
  if (limit != -1 && call.list.size >= limit) return call.Fail("the list of %d is full", limit);
  if (call.input(1).type == kTfLiteVariant) return PushList(call, *packed);
  return call.Set(call.list.size, call.input(1));
}

bool PopBack(ListCall& call, ListStore* inner) {
  if (!call.Open()) return false;
  if (call.list.size == 0) return call.Fail("the list is empty");
  const int last = call.list.size - 1;
  const bool is_nested = call.output(1).type == kTfLiteVariant;
  return (is_nested ? ReadList(call, last, *inner) : call.Read(last, 1, 1)) && call.Resize(last);
}

bool Resize(ListCall& call) {
  int size;
  return call.Open() && call.ReadSize(1, "size", 0, &size) && call.Resize(size);
}

bool GetItem(ListCall& call) {
  int64_t index;
  return call.Open() && call.ReadInteger(1, "index", &index) && call.Read(index, 2, 0);
}

bool Stack(ListCall& call, int64_t expected_size) {
  if (!call.Open()) return false;
  if (expected_size != -1 && expected_size != call.list.size) {
    return call.Fail("num_elements is %lld, but the list has %d",
                     static_cast<long long>(expected_size), call.list.size);
  }
  return call.Stack(nullptr, 1);
}

bool Gather(ListCall& call) {
  Integers indices;
  return call.Open() && call.ReadIntegers(1, "indices", &indices) && call.Stack(&indices, 2);
}

bool Concat(ListCall& call) {
  PartialShape element;
  Integers given;
  if (!call.Open() || !call.DeclaredShape(1, &element) ||
      !call.ReadIntegers(2, "leading_dims", &given) || !call.Output(1, Shape::Of(call.list.size))) {
    return false;
  }
  // An element that was never set has the length given for it, or the one that all others have.
  int common = element.rank > 0 ? element.dims[0] : -1;
  bool differ = false;
  for (int k = 0; k < call.list.size && element.rank != 0; ++k) {
    const ListCall::Item* item = call.family->Get(call.list, k);
    if (!item) continue;
    if (element.rank > 0) element.dims[0] = -1;
    if (!element.Merge(call, call.family->Dims(*item), item->rank)) return false;
    if (element.rank == 0) break;
    differ |= common >= 0 && common != element.dims[0];
    common = element.dims[0];
  }
  if (element.rank == 0) return call.Fail("the elements are scalars, which cannot be joined");
  int64_t *lengths = Data<int64_t>(call.output(1)), total = 0;
  for (int k = 0; k < call.list.size; total += lengths[k++]) {
    const ListCall::Item* item = call.family->Get(call.list, k);
    lengths[k] = item                     ? call.family->Dims(*item)[0]
                 : size_t(k) < given.size ? given[k]
                 : differ                 ? -1
                                          : common;
    if (!call.CheckSize("the length of an element that is not set", lengths[k])) return false;
  }
  Shape shape = Shape::Of(total);
  if (!call.Extend(&shape, element, 1) || !call.Output(0, shape)) return false;
  const size_t row = BytesFrom(call.output(0), 1);
  size_t offset = 0;
  for (int k = 0; k < call.list.size; offset += lengths[k++] * row) {
    const ListCall::Item* item = call.family->Get(call.list, k);
    if (!call.Copy(item, call.output(0), offset, lengths[k] * row)) return false;
  }
  return true;
}

bool Length(ListCall& call) {
  if (!call.Open() || !call.Output(0, Shape())) return false;
  *Data<int32_t>(call.output(0)) = call.list.size;
  return true;
}

bool ElementShape(ListCall& call) {
  if (!call.Open()) return false;
  const PartialShape& shape = call.family->element_shape;
  if (!call.Output(0, shape.rank < 0 ? Shape() : Shape::Of(shape.rank))) return false;
  const size_t bytes = TypeSize(call.output(0).type);
  for (size_t k = 0; k < ElementCount(call.output(0)); ++k) {
    const int64_t size = shape.rank < 0 ? -1 : shape.dims[k];
    memcpy(Data(call.output(0)) + k * bytes, &size, bytes);
  }
  return true;
}

// What an op's first output is.
enum Gives { kList, kScalar, kTensor };

// All the ops are this one kernel around their step.
struct ListOp {
  __attribute__((noinline)) bool Begin(ListCall& call, Gives gives) {
    if (!store.Join(call.context())) return call.error().OutOfMemory();
    if (!call.preparing()) return true;
    for (int k = gives != kTensor; k < call.output_count(); ++k) call.MakeDynamic(call.output(k));
    return gives != kScalar || call.Output(0, Shape());
  }

  template <class Step, class... Attributes>
  bool RunStep(const Call& given, Gives gives, Step step, Attributes... attributes) {
    ListCall call(given, store);
    return Begin(call, gives) && (call.preparing() || step(call, attributes...)) &&
           (gives != kList || call.Publish());
  }

  ListStore store;
};

template <class Record, bool (*kStep)(ListCall&), Gives kGives>
struct ListOpOf : Record, ListOp {
  bool Run(const Call& call) { return RunStep(call, kGives, kStep); }
};

struct TensorListSetItem : record::TensorListSetItem, ListOp {
  bool Run(const Call& call) {
    return RunStep(call, kList, SetItem, resize_if_index_out_of_bounds);
  }
};

struct TensorListStack : record::TensorListStack, ListOp {
  bool Run(const Call& call) { return RunStep(call, kTensor, Stack, num_elements); }
};

template <class Record, class State, bool (*kStep)(ListCall&, State*)>
struct ListOpWith : Record, ListOp {
  bool Run(const Call& call) { return RunStep(call, kList, kStep, &state); }

  State state;
};

using TensorListPushBack = ListOpWith<record::TensorListPushBack, Scratch, PushBack>;
using TensorListPopBack = ListOpWith<record::TensorListPopBack, ListStore, PopBack>;
using TensorListZerosLike = ListOpWith<record::TensorListZerosLike, Scratch, ZeroElements>;
using TensorListAddN = ListOpWith<record::TensorListAddN, Scratch, AddLists>;
using EmptyTensorList = ListOpOf<record::EmptyTensorList, Empty, kList>;
using TensorListReserve = ListOpOf<record::TensorListReserve, Reserve, kList>;
using TensorListFromTensor = ListOpOf<record::TensorListFromTensor, FromTensor, kList>;
using TensorListScatterV2 = ListOpOf<record::TensorListScatterV2, Scatter, kList>;
using TensorListSplit = ListOpOf<record::TensorListSplit, Split, kList>;
using TensorListScatterIntoExistingList =
    ListOpOf<record::TensorListScatterIntoExistingList, ScatterInto, kList>;
using TensorListResize = ListOpOf<record::TensorListResize, Resize, kList>;
using TensorListGetItem = ListOpOf<record::TensorListGetItem, GetItem, kTensor>;
using TensorListGather = ListOpOf<record::TensorListGather, Gather, kTensor>;
using TensorListConcatV2 = ListOpOf<record::TensorListConcatV2, Concat, kTensor>;
using TensorListLength = ListOpOf<record::TensorListLength, Length, kScalar>;
using TensorListElementShape = ListOpOf<record::TensorListElementShape, ElementShape, kTensor>;

}  // namespace

}  // namespace tflite_ops::TFLITE_OPS_ISA
