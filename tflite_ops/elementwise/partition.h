// Prepare and Eval of a set of elementwise nodes: a delegated partition, or one single node.
#ifndef TFLITE_OPS_ELEMENTWISE_PARTITION_H_
#define TFLITE_OPS_ELEMENTWISE_PARTITION_H_

#include "base/abi.h"
#include "base/error_message.h"
#include "base/heap.h"
#include "elementwise/dataflow.h"
#include "elementwise/program.h"

namespace tflite_ops {

// Connected nodes of one shape fuse into a loop. A value that a loop of a larger shape broadcasts
// is computed once, at its own size, into a buffer.
class Partition {
 public:
  Partition(int isa, bool fuses) : isa_(isa), fuses_(fuses) {}

  // To fill before the first Prepare.
  Dataflow& dataflow() { return dataflow_; }

  bool Prepare(TfLiteContext* context, Error& error);
  bool Eval(const TfLiteContext& context, Error& error);

 private:
  struct Loop {
    Program program;
    // The dataflow's value behind each of the program's operands.
    Vector<int> values;
    Vector<Operand> operands;
    Vector<Axis> axes;
    // The instruction that gives the loop its shape, and its name in messages.
    const Dataflow::Instruction* first;
    size_t count;
  };

  // In a tensor, or else at `offset` in the buffer.
  struct Storage {
    size_t bytes;
    size_t offset;
  };

  bool Plan();
  bool AssignLoops(Vector<int>& loop_of) const;
  bool Compile();
  bool LayOut(Loop& loop);
  bool HasTensor(int value) const;

  const int isa_;
  const bool fuses_;
  bool is_planned_ = false;
  Dataflow dataflow_;
  // By instruction.
  Vector<int> loop_of_;
  Vector<Loop> loops_;
  // By value.
  Vector<Storage> storage_;
  size_t buffer_bytes_ = 0;
  Vector<char> buffer_;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_ELEMENTWISE_PARTITION_H_
