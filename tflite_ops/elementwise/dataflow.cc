#include "elementwise/dataflow.h"

#include "base/tensor.h"

namespace tflite_ops {
namespace {

constexpr int kEmptyBucket = -1;

Shape ShapeOfTensor(const TfLiteTensor& tensor) { return {tensor.dims->size, tensor.dims->data}; }

bool CheckBroadcast(Shape a, Shape b, bool needs_equal_ranks, Error& error) {
  bool fits = !needs_equal_ranks || a.rank == b.rank || a.rank == 0;
  for (int axis = 0; axis < a.rank; ++axis) {
    const int first = a.FromEnd(axis), second = b.FromEnd(axis);
    fits &= first == second || first == 1 || second == 1;
  }
  return fits || error.Fail("shapes %s and %s do not broadcast", ShapeText(a.dims, a.rank).text,
                            ShapeText(b.dims, b.rank).text);
}

}  // namespace

int& Dataflow::ValueOfTensor(int tensor) {
  const size_t mask = buckets_.size() - 1;
  size_t bucket = (static_cast<uint64_t>(tensor) * 0x9e3779b97f4a7c15u >> 32) & mask;
  while (buckets_[bucket] != kEmptyBucket && values_[buckets_[bucket]].tensor != tensor) {
    bucket = (bucket + 1) & mask;
  }
  return buckets_[bucket];
}

bool Dataflow::MakeRoomForValues(size_t more) {
  size_t size = buckets_.size() ? buckets_.size() : 1;
  while (size < 2 * (values_.size() + more)) size *= 2;
  if (size == buckets_.size()) return true;
  if (!buckets_.Assign(size, kEmptyBucket)) return false;
  for (size_t k = 0; k < values_.size(); ++k)
    ValueOfTensor(values_[k].tensor) = static_cast<int>(k);
  return true;
}

bool Dataflow::Add(const Operation& operation, const TfLiteNode& node) {
  const int position = static_cast<int>(instructions_.size());
  Instruction* instruction = instructions_.Add();
  if (!instruction || !MakeRoomForValues(node.inputs->size + 1)) return false;
  instruction->operation = operation;
  const auto define = [&](int tensor, TfLiteType type, int producer) {
    if (!values_.Push({tensor, type, producer, false, 0})) return false;
    ValueOfTensor(tensor) = static_cast<int>(values_.size()) - 1;
    return true;
  };
  for (int k = 0; k < node.inputs->size; ++k) {
    const int tensor = node.inputs->data[k];
    const bool is_new = ValueOfTensor(tensor) == kEmptyBucket;
    if (is_new && !define(tensor, operation.inputs[k].type, kFromOutside)) return false;
    instruction->inputs[k] = ValueOfTensor(tensor);
  }
  instruction->output = static_cast<int>(values_.size());
  return define(node.outputs->data[0], operation.output.type, position);
}

void Dataflow::MarkOutputs(const TfLiteIntArray& tensors) {
  for (int k = 0; k < tensors.size; ++k) {
    const int value = ValueOfTensor(tensors.data[k]);
    if (value != kEmptyBucket) values_[value].is_output = true;
  }
}

bool Dataflow::IsCurrent(const TfLiteContext& context) const {
  if (!has_shapes_) return false;
  for (const Value& value : values_) {
    if (value.producer != kFromOutside) continue;
    const TfLiteTensor& tensor = context.tensors[value.tensor];
    if (tensor.type != value.type || !(ShapeOfTensor(tensor) == ShapeAt(value.shape))) return false;
  }
  return true;
}

bool Dataflow::StoreShape(Shape shape, Value& value, Error& error) {
  if (!CheckShape(shape.dims, shape.rank, value.type, error)) return false;
  value.shape = shapes_.size();
  bool stored = shapes_.Push(shape.rank);
  for (int axis = 0; axis < shape.rank; ++axis) stored &= shapes_.Push(shape.dims[axis]);
  return stored || error.OutOfMemory();
}

bool Dataflow::Broadcast(const Instruction& instruction, Error& error) {
  const Operation& operation = instruction.operation;
  int storage[kMaxRank];
  int* const end = storage + kMaxRank;
  int rank = 0;
  for (int k = 0; k < operation.op->input_count; ++k) {
    const Shape shape = ShapeOf(instruction.inputs[k]);
    for (int j = 0; j < k; ++j) {
      if (!CheckBroadcast(ShapeOf(instruction.inputs[j]), shape, operation.needs_equal_ranks,
                          error)) {
        return false;
      }
    }
    for (int axis = 0; axis < shape.rank; ++axis) {
      if (axis >= rank || end[-1 - axis] == 1) end[-1 - axis] = shape.FromEnd(axis);
    }
    if (shape.rank > rank) rank = shape.rank;
  }
  return StoreShape({rank, end - rank}, values_[instruction.output], error);
}

bool Dataflow::InferShapes(const TfLiteContext& context, Error& error) {
  has_shapes_ = false;
  shapes_.Clear();
  for (const Instruction& instruction : instructions_) {
    error.About(instruction.operation.op->names[0]);
    for (int k = 0; k < instruction.operation.op->input_count; ++k) {
      Value& input = values_[instruction.inputs[k]];
      if (input.producer != kFromOutside) continue;
      // A stock kernel's Prepare may give its output another type than the file does.
      const TfLiteTensor& tensor = context.tensors[input.tensor];
      if (tensor.type != input.type) {
        return error.Fail("input %d is %s, but the model declares it as %s", k,
                          TypeName(tensor.type), TypeName(input.type));
      }
      if (!StoreShape(ShapeOfTensor(tensor), input, error)) return false;
    }
    if (!Broadcast(instruction, error)) return false;
  }
  has_shapes_ = true;
  return true;
}

}  // namespace tflite_ops
