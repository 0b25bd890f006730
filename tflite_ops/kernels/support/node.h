// What the hand-written kernel of an op that is not elementwise is made of:
//
//   struct Roll {
//     static constexpr const char* kAttributes = "first second";  // Any other is refused.
//     bool Init(Node& node, const Attributes& attributes);        // Once.
//     bool Prepare(Node& node);                                   // After each change of shapes.
//     bool Eval(Node& node);
//   };
//   extern const NodeKernel kRoll = NodeKernelOf<Roll>();
//
// One value-initialised object lives as long as each node. A function that returns false has set
// the error. Before any of them runs, every operand is known to be present and dense, and every
// input's shape has passed CheckShape. Before Eval, every input and every output that is not
// dynamic has the memory for its shape. Eval runs in the default floating-point mode.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_NODE_H_
#define TFLITE_OPS_KERNELS_SUPPORT_NODE_H_

#include <stddef.h>

#include "attributes/attributes.h"
#include "base/abi.h"
#include "base/error_message.h"
#include "base/heap.h"
#include "base/tensor.h"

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
  TfLiteContext* context() const { return context_; }
  TfLiteNode* raw() const { return node_; }
  int isa() const { return isa_; }
  Error& error() const { return error_; }

  // Returns false. The message gets the op's name in front, and a full stop.
  __attribute__((cold, format(printf, 2, 3))) bool Fail(const char* format, ...) const;

  // Done before any call of a kernel.
  bool CheckOperands() const;

  bool ExpectCounts(int inputs, int outputs) const;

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
};

struct NodeKernel {
  // Separated by spaces. Attributes that only give a type need no mention.
  const char* attributes;
  void* (*create)();
  void (*destroy)(void* state);
  bool (*init)(void* state, Node& node, const Attributes& attributes);
  bool (*prepare)(void* state, Node& node);
  bool (*eval)(void* state, Node& node);
  // Null, or whether to run this node of the op's builtin, in place of the stock kernel.
  bool (*claims_builtin)(const Node& node);
};

template <typename State>
constexpr NodeKernel NodeKernelOf(bool (*claims_builtin)(const Node&) = nullptr) {
  return {
      State::kAttributes,
      []() -> void* { return New<State>(); },
      [](void* state) { Delete(static_cast<State*>(state)); },
      [](void* state, Node& node, const Attributes& attributes) {
        return static_cast<State*>(state)->Init(node, attributes);
      },
      [](void* state, Node& node) { return static_cast<State*>(state)->Prepare(node); },
      [](void* state, Node& node) { return static_cast<State*>(state)->Eval(node); },
      claims_builtin,
  };
}

}  // namespace tflite_ops

#endif  // TFLITE_OPS_KERNELS_SUPPORT_NODE_H_
