// The TensorList ops, behind recurrent layers, tf.TensorArray, tf.map_fn and tf.scan.
#include "kernels/lists/list_call.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct ListAttributes {
  bool grows = false;
  int64_t expected_size = -1;
};

// What each op does in Eval. Where output 0 is a list, that is `call.list` afterwards.

bool Empty(ListCall& call, const ListAttributes&) {
  return call.Start(0) && call.ReadSize(1, "max_num_elements", -1, &call.family->max_size);
}

bool Reserve(ListCall& call, const ListAttributes&) {
  return call.Start(0) && call.ReadSize(1, "num_elements", 0, &call.list.size);
}

bool FromTensor(ListCall& call, const ListAttributes&) {
  return call.Start(1) && call.SetRows(call.input(0), -1);
}

bool Scatter(ListCall& call, const ListAttributes&) {
  int size;
  if (!call.Start(2) || !call.ReadSize(3, "num_elements", -1, &size) ||
      !call.SetRows(call.input(0), 1)) {
    return false;
  }
  return size < 0 || ((call.list.size == 0 || call.CheckIndex("index", call.list.size - 1, size)) &&
                      call.Resize(size));
}

bool Split(ListCall& call, const ListAttributes&) {
  const TfLiteTensor& rows = call.input(0);
  Integers lengths;
  if (!call.Start(1) || !call.ExpectRows(rows) || !call.ReadIntegers(2, "lengths", &lengths)) {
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

bool SetItem(ListCall& call, const ListAttributes& attributes) {
  int64_t index;
  return call.Open() && call.ReadInteger(1, "index", &index) &&
         (attributes.grows || call.CheckIndex("index", index, call.list.size)) &&
         call.Set(index, call.input(2));
}

bool ScatterInto(ListCall& call, const ListAttributes&) {
  return call.Open() && call.SetRows(call.input(1), 2);
}

bool PushBack(ListCall& call, const ListAttributes&) {
  if (!call.Open()) return false;
  const int limit = call.family->max_size;
  if (limit >= 0 && call.list.size >= limit) return call.Fail("the list of %d is full", limit);
  return call.Set(call.list.size, call.input(1));
}

bool PopBack(ListCall& call, const ListAttributes&) {
  if (!call.Open()) return false;
  if (call.list.size == 0) return call.Fail("the list is empty");
  return call.Read(call.list.size - 1, 1, 1) && call.Resize(call.list.size - 1);
}

bool Resize(ListCall& call, const ListAttributes&) {
  int size;
  return call.Open() && call.ReadSize(1, "size", 0, &size) && call.Resize(size);
}

bool GetItem(ListCall& call, const ListAttributes&) {
  int64_t index;
  return call.Open() && call.ReadInteger(1, "index", &index) && call.Read(index, 2, 0);
}

bool Stack(ListCall& call, const ListAttributes& attributes) {
  if (!call.Open()) return false;
  if (attributes.expected_size != -1 && attributes.expected_size != call.list.size) {
    return call.Fail("num_elements is %lld, but the list has %d",
                     static_cast<long long>(attributes.expected_size), call.list.size);
  }
  return call.Stack(nullptr, 1);
}

bool Gather(ListCall& call, const ListAttributes&) {
  Integers indices;
  return call.Open() && call.ReadIntegers(1, "indices", &indices) && call.Stack(&indices, 2);
}

bool Concat(ListCall& call, const ListAttributes&) {
  PartialShape element;
  Integers given;
  if (!call.Open() || !call.DeclaredShape(1, &element) ||
      !call.ReadIntegers(2, "leading_dims", &given) ||
      !call.Output(1, kTfLiteInt64, Shape::Of(call.list.size))) {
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
  if (!call.Extend(&shape, element, 1) || !call.OutputOfItsType(0, shape)) return false;
  const size_t row = BytesFrom(call.output(0), 1);
  size_t offset = 0;
  for (int k = 0; k < call.list.size; offset += lengths[k++] * row) {
    const ListCall::Item* item = call.family->Get(call.list, k);
    if (!call.Copy(item, call.output(0), offset, lengths[k] * row)) return false;
  }
  return true;
}

bool Length(ListCall& call, const ListAttributes&) {
  if (!call.Open() || !call.Output(0, kTfLiteInt32, Shape())) return false;
  *Data<int32_t>(call.output(0)) = call.list.size;
  return true;
}

bool ElementShape(ListCall& call, const ListAttributes&) {
  if (!call.Open() || !call.ExpectType(call.output(0), "the output", kWideIntegers)) return false;
  const PartialShape& shape = call.family->element_shape;
  if (!call.OutputOfItsType(0, shape.rank < 0 ? Shape() : Shape::Of(shape.rank))) return false;
  const size_t bytes = TypeSize(call.output(0).type);
  for (size_t k = 0; k < ElementCount(call.output(0)); ++k) {
    const int64_t size = shape.rank < 0 ? -1 : shape.dims[k];
    memcpy(Data(call.output(0)) + k * bytes, &size, bytes);
  }
  return true;
}

using Step = bool (*)(ListCall&, const ListAttributes&);

enum Gives { kList, kScalar, kTensor };

// All the ops are this one kernel, and differ in their step and in what their first output is.
struct ListOp {
  static constexpr const char* kAttributes = "resize_if_index_out_of_bounds num_elements";

  bool Init(Node& node, const Attributes& given) {
    return given.Get("resize_if_index_out_of_bounds", &attributes.grows) &&
           given.Get("num_elements", &attributes.expected_size) &&
           (store.Join(node.context()) || node.error().OutOfMemory());
  }

  __attribute__((noinline)) bool Run(const Call& given, Step step, int inputs, int outputs,
                                     Gives gives) {
    ListCall call(given, store);
    if (!call.ExpectCounts(inputs, outputs)) return false;
    if (!store.Join(call.context())) return call.error().OutOfMemory();
    if (call.preparing()) {
      for (int k = gives != kTensor; k < outputs; ++k) call.MakeDynamic(call.output(k));
      if (gives == kScalar) return call.Output(0, kTfLiteInt32, Shape());
    } else if (!step(call, attributes)) {
      return false;
    }
    return gives != kList || call.Publish();
  }

  ListAttributes attributes;
  ListStore store;
};

template <Step kStep, int kInputs, Gives kGives, int kOutputs = 1>
struct ListOpOf : ListOp {
  bool Run(const Call& call) { return ListOp::Run(call, kStep, kInputs, kOutputs, kGives); }
};

}  // namespace

extern const NodeKernel kEmptyTensorList = KernelOf<ListOpOf<Empty, 2, kList>>();
extern const NodeKernel kTensorListReserve = KernelOf<ListOpOf<Reserve, 2, kList>>();
extern const NodeKernel kTensorListFromTensor = KernelOf<ListOpOf<FromTensor, 2, kList>>();
extern const NodeKernel kTensorListScatterV2 = KernelOf<ListOpOf<Scatter, 4, kList>>();
extern const NodeKernel kTensorListSplit = KernelOf<ListOpOf<Split, 3, kList>>();
extern const NodeKernel kTensorListSetItem = KernelOf<ListOpOf<SetItem, 3, kList>>();
extern const NodeKernel kTensorListScatterIntoExistingList =
    KernelOf<ListOpOf<ScatterInto, 3, kList>>();
extern const NodeKernel kTensorListPushBack = KernelOf<ListOpOf<PushBack, 2, kList>>();
extern const NodeKernel kTensorListPopBack = KernelOf<ListOpOf<PopBack, 2, kList, 2>>();
extern const NodeKernel kTensorListResize = KernelOf<ListOpOf<Resize, 2, kList>>();
extern const NodeKernel kTensorListGetItem = KernelOf<ListOpOf<GetItem, 3, kTensor>>();
extern const NodeKernel kTensorListStack = KernelOf<ListOpOf<Stack, 2, kTensor>>();
extern const NodeKernel kTensorListGather = KernelOf<ListOpOf<Gather, 3, kTensor>>();
extern const NodeKernel kTensorListConcatV2 = KernelOf<ListOpOf<Concat, 3, kTensor, 2>>();
extern const NodeKernel kTensorListLength = KernelOf<ListOpOf<Length, 1, kScalar>>();
extern const NodeKernel kTensorListElementShape = KernelOf<ListOpOf<ElementShape, 1, kTensor>>();

}  // namespace tflite_ops::TFLITE_OPS_ISA
