// A kernel is one function, `Run`, which checks its operands and shapes its outputs in both Prepare
// and Eval, and computes in Eval alone. So no size that it relies on is left over from an earlier
// call.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_KERNEL_H_
#define TFLITE_OPS_KERNELS_SUPPORT_KERNEL_H_

#include "kernels/support/call.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// The stock converter emits some builtins on halves that stock kernels then refuse.
inline bool HasHalfInput(const Node& node) {
  return node.input_count() > 0 && IsHalf(node.input(0).type);
}

// On float32, the stock reductions lose NaN, infinities or the accuracy of a long sum.
inline bool HasNarrowFloatInput(const Node& node) {
  return HasHalfInput(node) || (node.input_count() > 0 && node.input(0).type == kTfLiteFloat32);
}

inline bool IsQuantized(const TfLiteTensor& tensor) {
  return tensor.quantization.type != kTfLiteNoQuantization && !(kFloats >> (tensor.type & 31) & 1);
}

// An op that only moves values can keep their steps, if all of its data has one scale and zero
// point.
TFLITE_OPS_SHARED bool CheckQuantization(const Node& node, bool only_moves) {
  const int inputs = node.input_count(), count = inputs + node.output_count();
  const auto operand = [&](int k) -> const TfLiteTensor& {
    return k < inputs ? node.input(k) : node.output(k - inputs);
  };
  for (int k = 0; k < count; ++k) {
    const TfLiteTensor& quantized = operand(k);
    if (!IsQuantized(quantized)) continue;
    if (!only_moves) return node.Fail("it takes no quantized tensors; put DEQUANTIZE before it");
    for (int j = 0; j < count; ++j) {
      // With a scale for each channel, `params` has a scale of 0.
      const bool is_alike = quantized.params.scale > 0 &&
                            !memcmp(&operand(j).params, &quantized.params, sizeof quantized.params);
      if (operand(j).type == quantized.type && !is_alike) {
        return node.Fail("its quantized tensors must all have one scale and one zero point");
      }
    }
    break;
  }
  return true;
}

struct NoAttributes {
  static constexpr const char* kAttributes = "";
  bool Init(Node&, const Attributes&) { return true; }
};

template <class Op, bool kOnlyMoves>
struct InTwoPasses : Op {
  bool Prepare(Node& node) { return CheckQuantization(node, kOnlyMoves) && Pass(node, true); }
  bool Eval(Node& node) { return Pass(node, false); }

  __attribute__((noinline)) bool Pass(Node& node, bool preparing) {
    return Op::Run(Call(node, preparing));
  }
};

template <class Op>
constexpr NodeKernel KernelOf(bool (*claims_builtin)(const Node&) = nullptr) {
  return NodeKernelOf<InTwoPasses<Op, false>>(claims_builtin);
}

// For an op whose every output value is one of its inputs'.
template <class Op>
constexpr NodeKernel MoverOf(bool (*claims_builtin)(const Node&) = nullptr) {
  return NodeKernelOf<InTwoPasses<Op, true>>(claims_builtin);
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_SUPPORT_KERNEL_H_
