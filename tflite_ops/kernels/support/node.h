// A node of the graph, as a native op's kernel and its checks see it.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_NODE_H_
#define TFLITE_OPS_KERNELS_SUPPORT_NODE_H_

#include <stddef.h>

#include "base/abi.h"
#include "base/error_message.h"
#include "base/heap.h"
#include "base/tensor.h"
#include "kernels/support/types.h"

namespace tflite_ops {

class Node {
 public:
  Node(TfLiteContext* context, TfLiteNode* node, int isa, Error& error)
      : context_(context), node_(node), isa_(isa), error_(error) {}

  // Optional inputs that are left out at the end do not count.
  int input_count() const {
    int count = node_->inputs->size;
    while (count > 0 && node_->inputs->data[count - 1] == kTfLiteOptionalTensor) --count;
    return count;
  }
  int output_count() const { return node_->outputs->size; }
  TfLiteTensor& input(int k) const { return context_->tensors[node_->inputs->data[k]]; }
  TfLiteTensor& output(int k) const { return context_->tensors[node_->outputs->data[k]]; }

  // The TfLite...Params of a builtin that the kernel has claimed. Null for a custom op.
  const void* builtin_options() const { return node_->builtin_data; }
  // Known only in a kernel's `Init`. It is for a builtin that has no options.
  bool is_builtin() const { return is_builtin_; }
  Node AsBuiltin() const {
    Node copy = *this;
    return copy.is_builtin_ = true, copy;
  }
  TfLiteContext* context() const { return context_; }
  TfLiteNode* raw() const { return node_; }
  int isa() const { return isa_; }
  Error& error() const { return error_; }

  // Returns false. The message gets the op's name in front, and a full stop.
  __attribute__((cold, format(printf, 2, 3))) bool Fail(const char* format, ...) const;

  // Done before any call of a kernel.
  bool CheckOperands() const;

  bool ExpectCounts(int inputs, int outputs) const {
    return CheckCounts(input_count(), output_count(), inputs, outputs, error_);
  }
  bool ExpectType(const TfLiteTensor& tensor, const char* name, uint32_t types) const;
  bool ExpectRank(const TfLiteTensor& tensor, const char* name, int least, int most) const;
  bool ExpectRank(const TfLiteTensor& tensor, const char* name, int rank) const {
    return ExpectRank(tensor, name, rank, rank);
  }

  // In Prepare, or in Eval for a dynamic output, which then has its memory.
  bool Resize(TfLiteTensor& output, const int* dims, int rank) const;

  // In Prepare: the output's shape depends on data, so Eval will resize it.
  void MakeDynamic(TfLiteTensor& output) const;

  // Runs a unary elementwise op, such as "Cast". To run one many times, keep a Function instead.
  bool Apply(const char* op_name, TfLiteType from, const void* input, TfLiteType to, void* output,
             size_t count) const;

 private:
  TfLiteContext* context_;
  TfLiteNode* node_;
  int isa_;
  Error& error_;
  bool is_builtin_ = false;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_KERNELS_SUPPORT_NODE_H_
