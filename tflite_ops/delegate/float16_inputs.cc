#include "delegate/float16_inputs.h"

#include <stdlib.h>

namespace tflite_ops {

// The copy must outlive the undoing and die with the interpreter, so it takes the place of the
// node's empty list of intermediates, which only the integer LSTMs read. A final -1 marks it.
bool KeepFloat16Inputs(const TfLiteContext& context, TfLiteNode& node) {
  TfLiteIntArray& inputs = *node.inputs;
  TfLiteIntArray*& copy = node.intermediates;
  if (node.delegate || !copy) return true;
  if (copy->size == inputs.size + 1 && copy->data[inputs.size] == kTfLiteOptionalTensor) {
    for (int k = 0; k < inputs.size; ++k) {
      // The model may have such a list of its own, whose indices the runtime has not checked.
      const bool is_tensor = static_cast<size_t>(copy->data[k]) < context.tensors_size;
      if (is_tensor && context.tensors[copy->data[k]].type == kTfLiteFloat16) {
        inputs.data[k] = copy->data[k];
      }
    }
    return true;
  }
  bool has_float16 = false;
  for (int tensor : inputs) {
    has_float16 |=
        tensor != kTfLiteOptionalTensor && context.tensors[tensor].type == kTfLiteFloat16;
  }
  if (!has_float16 || copy->size != 0) return true;
  void* grown = realloc(copy, sizeof(TfLiteIntArray) + (inputs.size + 1) * sizeof(int));
  if (!grown) return false;
  copy = static_cast<TfLiteIntArray*>(grown);
  copy->size = inputs.size + 1;
  for (int k = 0; k < inputs.size; ++k) copy->data[k] = inputs.data[k];
  copy->data[inputs.size] = kTfLiteOptionalTensor;
  return true;
}

}  // namespace tflite_ops
