// A native op's kernel is a type with the op's name, made from the struct of its record:
//
//   struct Roll : record::Roll {
//     bool Run(const Call& call);
//   };
//
// `Run` shapes the outputs in both Prepare and Eval, and computes in Eval alone. So no size that it
// relies on is left over from an earlier call. If it returns false, it has set the error.
//
// One value-initialised object lives as long as each node. Before `Run`, the attributes are in its
// fields, and the operands have the numbers, types and ranks that the record allows. In Eval, every
// input has the memory for its shape, and the floating-point mode is the default one.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_KERNEL_H_
#define TFLITE_OPS_KERNELS_SUPPORT_KERNEL_H_

#include "kernels/support/call.h"
#include "kernels/support/for_type.h"
#include "kernels/support/native_node.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// For the generated file that includes the kernel's source.
template <class Op>
constexpr NativeKernel KernelOf(const Record& record,
                                decltype(NativeKernel::run_on_strings) run_on_strings) {
  return {
      &record,
      []() -> Fields* { return New<Op>(); },
      [](Fields* state) { Delete(static_cast<Op*>(state)); },
      [](Fields* state, const Node& node) { return static_cast<Op*>(state)->Init(node); },
      Op::HasClaimingOption,
      [](Fields* state, const Node& node, bool preparing) {
        return static_cast<Op*>(state)->Run(Call(node, preparing));
      },
      run_on_strings,
  };
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_SUPPORT_KERNEL_H_
