// What a guard knows about one builtin, beyond what holds for all of them.
#ifndef TFLITE_OPS_STOCK_RULE_H_
#define TFLITE_OPS_STOCK_RULE_H_

// The rules use the kernels' helpers, but are compiled once for all ISAs.
#define TFLITE_OPS_ISA stock
#include "base/builtins.h"
#include "kernels/support/call.h"

// For a scan of a whole tensor. On arm64 this code is optimised for size, which would not do that.
#if defined(__aarch64__) && defined(__clang__)
#define TFLITE_OPS_VECTORIZE _Pragma("clang loop vectorize_width(4) interleave_count(2)")
#else
#define TFLITE_OPS_VECTORIZE
#endif

namespace tflite_ops::stock {

// A rule passes over operands of a rank or type that it does not expect: the stock kernel names
// those. Any of its functions may be null.
struct Rule {
  builtin::Code code;
  const char* name;
  int least_inputs;
  // Fails where TensorFlow raises. It runs at Eval, since callers often prepare a model at the
  // sizes in the file, which are 1 for a dynamic axis, before they resize it.
  bool (*check)(const Call& call) = nullptr;
  // Whether the stock kernel must not see these operands, as it would fail or crash.
  bool (*avoids_stock)(const Call& call) = nullptr;
  // Then this takes its place, in Prepare and in Eval.
  bool (*stand_in)(const Call& call) = nullptr;
  // Corrects what the stock kernel wrote.
  void (*mend)(const Call& call) = nullptr;
  // For a kernel with persistent temporaries: makes `dims`, a copy of those of the first input, a
  // shape that the stock Prepare takes. False if there is none.
  bool (*enlarge)(const Call& call, TfLiteIntArray& dims) = nullptr;
};

// Null if the builtin has none.
const Rule* FindIndexRule(int32_t code);
const Rule* FindLayerRule(int32_t code);

template <size_t kCount>
const Rule* FindIn(const Rule (&rules)[kCount], int32_t code) {
  for (const Rule& rule : rules) {
    if (rule.code == code) return &rule;
  }
  return nullptr;
}

// The runtime may leave a node's options out.
template <class Options>
Options OptionsOf(const Node& node) {
  return node.builtin_options() ? *static_cast<const Options*>(node.builtin_options()) : Options{};
}

}  // namespace tflite_ops::stock

#endif  // TFLITE_OPS_STOCK_RULE_H_
