// Elementwise nodes with the values between them, and the shapes of those values.
#ifndef TFLITE_OPS_ELEMENTWISE_DATAFLOW_H_
#define TFLITE_OPS_ELEMENTWISE_DATAFLOW_H_

#include <stddef.h>

#include "base/abi.h"
#include "base/error_message.h"
#include "base/heap.h"
#include "elementwise/operation.h"

namespace tflite_ops {

struct Shape {
  int rank;
  const int* dims;

  // Axes past the rank count as 1, as in broadcasting.
  int FromEnd(int axis) const { return axis < rank ? dims[rank - 1 - axis] : 1; }

  bool operator==(Shape other) const {
    return rank == other.rank && !memcmp(dims, other.dims, rank * sizeof(int));
  }
};

class Dataflow {
 public:
  static constexpr int kFromOutside = -1;

  struct Value {
    int tensor;
    TfLiteType type;
    // An instruction's position, or kFromOutside.
    int producer;
    // Something outside reads it. Only then does a computed value's tensor have memory.
    bool is_output;
    // Where its rank and dimensions start among all the shapes.
    size_t shape;
  };

  struct Instruction {
    Operation operation;
    int inputs[kMaxInputs];
    int output;
  };

  // Nodes come in the order in which they run, and then the outputs. False when out of memory.
  [[nodiscard]] bool Add(const Operation& operation, const TfLiteNode& node);
  void MarkOutputs(const TfLiteIntArray& tensors);

  // Whether the inputs have the types and shapes that InferShapes last succeeded on.
  bool IsCurrent(const TfLiteContext& context) const;
  bool InferShapes(const TfLiteContext& context, Error& error);

  const Vector<Value>& values() const { return values_; }
  const Vector<Instruction>& instructions() const { return instructions_; }
  Shape ShapeOf(int value) const { return ShapeAt(values_[value].shape); }

 private:
  Shape ShapeAt(size_t start) const { return {shapes_[start], shapes_.data() + start + 1}; }
  int& ValueOfTensor(int tensor);
  bool MakeRoomForValues(size_t more);
  bool StoreShape(Shape shape, Value& value, Error& error);
  bool Broadcast(const Instruction& instruction, Error& error);

  Vector<Value> values_;
  Vector<Instruction> instructions_;
  // A hash table of positions in `values_`, by tensor. A table as long as the subgraph's tensors
  // would make loading quadratic, as each partition has its own.
  Vector<int> buckets_;
  Vector<int> shapes_;
  bool has_shapes_ = false;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_ELEMENTWISE_DATAFLOW_H_
