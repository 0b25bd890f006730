// Types, shapes and the checks that every tensor passes before a kernel sees it.
#ifndef TFLITE_OPS_BASE_TENSOR_H_
#define TFLITE_OPS_BASE_TENSOR_H_

#include <stddef.h>

#include "base/abi.h"
#include "base/error_message.h"

namespace tflite_ops {

// As in NumPy.
constexpr int kMaxRank = 64;

// 0 for a type with no fixed size in bytes, and for one that we do not know.
size_t TypeSize(TfLiteType type);
const char* TypeName(TfLiteType type);

inline const char* NameOf(const TfLiteTensor& tensor) { return tensor.name ? tensor.name : ""; }

inline bool IsConstant(const TfLiteTensor& tensor) {
  return tensor.allocation_type == kTfLiteMmapRo || tensor.allocation_type == kTfLitePersistentRo;
}

// For dimensions that passed CheckShape.
inline size_t ElementCount(const int* dims, int rank) {
  size_t count = 1;
  for (int axis = 0; axis < rank; ++axis) count *= static_cast<size_t>(dims[axis]);
  return count;
}

inline size_t ElementCount(const TfLiteTensor& tensor) {
  return ElementCount(tensor.dims->data, tensor.dims->size);
}

// Prints as [2, 3].
struct ShapeText {
  ShapeText(const int* dims, int rank);
  explicit ShapeText(const TfLiteTensor& tensor)
      : ShapeText(tensor.dims->data, tensor.dims->size) {}
  char text[160];
};

// The rank is within the limit, no dimension is negative, and the bytes of all the non-zero
// dimensions together fit in a ptrdiff_t.
bool CheckShape(const int* dims, int rank, TfLiteType type, Error& error);

bool CheckCounts(int inputs, int outputs, int wanted_inputs, int wanted_outputs, Error& error);

// The first `input_count` inputs and all outputs are present and dense, and every output is a
// writable tensor that is not an input.
bool CheckOperands(const TfLiteContext& context, const TfLiteNode& node, int input_count,
                   Error& error);

// The tensor has memory for `bytes`.
bool CheckData(const TfLiteTensor& tensor, size_t bytes, Error& error);

bool Resize(TfLiteContext* context, TfLiteTensor& tensor, const int* dims, int rank, Error& error);

// For the runtime to own. Null when out of memory.
TfLiteIntArray* NewIntArray(const int* values, int size);

}  // namespace tflite_ops

#endif  // TFLITE_OPS_BASE_TENSOR_H_
