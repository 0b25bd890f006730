#include "elementwise/function.h"

#include "base/tensor.h"

namespace tflite_ops {

bool Function::Init(const char* op_name, const int* types, size_t input_count,
                    const double* attributes, int isa, Error& error) {
  Operation operation;
  if (!DescribeOperation(op_name, types, input_count, attributes, &operation, error)) return false;
  input_count_ = input_count;
  for (size_t k = 0; k <= input_count; ++k) {
    element_sizes_[k] = TypeSize(static_cast<TfLiteType>(types[k]));
  }
  program_.Start(isa);
  int inputs[kMaxInputs];
  for (size_t k = 0; k < input_count; ++k) inputs[k] = program_.AddInput(operation.inputs[k].type);
  program_.AddOutput(program_.Add(operation, inputs));
  return program_.Finish() || error.OutOfMemory();
}

bool Function::Run(size_t count, void* output, const void* const* inputs) const {
  Operand operands[kMaxInputs + 1];
  for (size_t k = 0; k <= input_count_; ++k) {
    void* data = k < input_count_ ? const_cast<void*>(inputs[k]) : output;
    operands[k] = MakeOperand(data, element_sizes_[k], nullptr, 0);
  }
  return program_.Run(operands, count, 1);
}

bool Function::RunStrided(size_t rank, const size_t* shape, void* const* data,
                          const ptrdiff_t* strides, int threads) const {
  if (rank > kMaxRank) return false;
  size_t count = 1;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (__builtin_mul_overflow(count, shape[axis], &count) || count > PTRDIFF_MAX) return false;
  }
  if (count == 0) return true;
  Operand operands[kMaxInputs + 1];
  Axis axes[kMaxInputs + 1][kMaxRank];
  for (size_t k = 0; k <= input_count_; ++k) {
    for (size_t axis = 0; axis < rank; ++axis) {
      axes[k][rank - 1 - axis] = {shape[axis], strides[k * rank + axis]};
    }
    operands[k] = MakeOperand(data[k], element_sizes_[k], axes[k], static_cast<int>(rank));
  }
  return program_.Run(operands, count, threads);
}

}  // namespace tflite_ops
