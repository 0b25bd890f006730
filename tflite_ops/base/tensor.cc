#include "base/tensor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

namespace tflite_ops {
namespace {

struct TypeFacts {
  char name[11];
  uint8_t size;
};

// By TfLiteType.
constexpr TypeFacts kTypes[] = {
    {"no type", 0}, {"float32", 4}, {"int32", 4},       {"uint8", 1},     {"int64", 8},
    {"string", 0},  {"bool", 1},    {"int16", 2},       {"complex64", 8}, {"int8", 1},
    {"float16", 2}, {"float64", 8}, {"complex128", 16}, {"uint64", 8},    {"resource", 0},
    {"variant", 0}, {"uint32", 4},  {"uint16", 2},      {"int4", 0},      {"bfloat16", 2},
};

constexpr int kManyOperands = 64;

bool IsKnown(TfLiteType type) { return type >= 0 && type <= kTfLiteBFloat16; }

bool CheckPresentAndDense(const TfLiteContext& context, const int* indices, int count,
                          const char* role, Error& error) {
  for (int k = 0; k < count; ++k) {
    const int index = indices[k];
    if (index < 0 || static_cast<size_t>(index) >= context.tensors_size ||
        !context.tensors[index].dims) {
      return error.Fail("%s %d is missing", role, k);
    }
    if (context.tensors[index].sparsity) {
      return error.Fail("%s %d is a sparse tensor, and must be dense", role, k);
    }
  }
  return true;
}

}  // namespace

size_t TypeSize(TfLiteType type) { return IsKnown(type) ? kTypes[type].size : 0; }

const char* TypeName(TfLiteType type) {
  return IsKnown(type) ? kTypes[type].name : "an unknown type";
}

ShapeText::ShapeText(const int* dims, int rank) {
  constexpr size_t kRoomForLast = sizeof ", -2147483648, ...]";
  size_t length = 0;
  text[length++] = '[';
  int axis = 0;
  for (; axis < rank && length + kRoomForLast <= sizeof text; ++axis) {
    length += snprintf(text + length, sizeof text - length, axis ? ", %d" : "%d", dims[axis]);
  }
  snprintf(text + length, sizeof text - length, "%s]", axis < rank ? ", ..." : "");
}

bool CheckShape(const int* dims, int rank, TfLiteType type, Error& error) {
  if (rank > kMaxRank) return error.Fail("rank %d is past the limit of %d", rank, kMaxRank);
  ptrdiff_t bytes = TypeSize(type) ? TypeSize(type) : 1;
  for (int axis = 0; axis < rank; ++axis) {
    if (dims[axis] < 0) {
      return error.Fail("shape %s has a negative dimension", ShapeText(dims, rank).text);
    }
    if (dims[axis] && __builtin_mul_overflow(bytes, dims[axis], &bytes)) {
      return error.Fail("shape %s is too large for memory", ShapeText(dims, rank).text);
    }
  }
  return true;
}

bool CheckCounts(int inputs, int outputs, int wanted_inputs, int wanted_outputs, Error& error) {
  if (inputs != wanted_inputs)
    return error.Fail("takes %d input(s), but got %d", wanted_inputs, inputs);
  return outputs == wanted_outputs ||
         error.Fail("gives %d output(s), but the node has %d", wanted_outputs, outputs);
}

bool CheckOperands(const TfLiteContext& context, const TfLiteNode& node, int input_count,
                   Error& error) {
  if (!CheckPresentAndDense(context, node.inputs->data, input_count, "input", error) ||
      !CheckPresentAndDense(context, node.outputs->data, node.outputs->size, "output", error)) {
    return false;
  }
  // No op has many of both, and comparing each with each would take long.
  if (node.inputs->size > kManyOperands && node.outputs->size > kManyOperands) {
    return error.Fail("cannot have %d inputs and %d outputs", node.inputs->size,
                      node.outputs->size);
  }
  for (int k = 0; k < node.outputs->size; ++k) {
    const int index = node.outputs->data[k];
    if (context.tensors[index].allocation_type == kTfLiteMmapRo) {
      return error.Fail("output %d is a constant", k);
    }
    for (int j = 0; j < node.inputs->size; ++j) {
      if (node.inputs->data[j] == index) return error.Fail("output %d is also input %d", k, j);
    }
  }
  return true;
}

bool CheckData(const TfLiteTensor& tensor, size_t bytes, Error& error) {
  if (bytes == 0 || (tensor.data && tensor.bytes >= bytes)) return true;
  return error.Fail("tensor '%.100s' needs %zu bytes and has %zu", NameOf(tensor), bytes,
                    tensor.data ? tensor.bytes : 0);
}

bool Resize(TfLiteContext* context, TfLiteTensor& tensor, const int* dims, int rank, Error& error) {
  if (!CheckShape(dims, rank, tensor.type, error)) return false;
  TfLiteIntArray* owned = NewIntArray(dims, rank);
  if (!owned) return error.OutOfMemory();
  if (context->ResizeTensor(context, &tensor, owned) == kTfLiteOk) return true;
  return error.Fail("the runtime cannot resize tensor '%.100s'", NameOf(tensor));
}

TfLiteIntArray* NewIntArray(const int* values, int size) {
  auto* array = static_cast<TfLiteIntArray*>(malloc(sizeof(TfLiteIntArray) + size * sizeof(int)));
  if (!array) return nullptr;
  array->size = size;
  if (size) memcpy(array->data, values, size * sizeof(int));
  return array;
}

}  // namespace tflite_ops
