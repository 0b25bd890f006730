// An interpreter's native variables, and how a kernel finds one by its handle.
#ifndef TFLITE_OPS_KERNELS_ARRAY_VARIABLE_USER_H_
#define TFLITE_OPS_KERNELS_ARRAY_VARIABLE_USER_H_

#include "kernels/support/interpreter_state.h"
#include "kernels/support/kernel.h"
#include "simd/simd.h"

// Kernels of different ISAs share these.
namespace tflite_ops {

struct Variable {
  // Its container, a zero and its shared name.
  Vector<char> name;
  // Has no dims until it is assigned.
  TfLiteTensor value;
  Vector<char> dims, data;
};

// A handle is a place in `all`.
struct Variables {
  Vector<Variable> all;
};

}  // namespace tflite_ops

namespace tflite_ops::TFLITE_OPS_ISA {

class VariableUser {
 protected:
  Variables* Join(const Call& call) {
    Variables* variables = state_.Join(call.context());
    if (!variables) call.error().OutOfMemory();
    return variables;
  }

  // The variable of input 0, or null.
  Variable* Find(const Call& call) {
    Variables* variables = Join(call);
    if (!variables) return nullptr;
    const TfLiteTensor& handle = call.input(0);
    if (handle.data && handle.bytes == 8 && Load<uint64_t>(handle.data) < variables->all.size()) {
      return &variables->all[Load<uint64_t>(handle.data)];
    }
    return call.Fail("input 0 is not a variable that VarHandleOp made"), nullptr;
  }

  // Its value, which must have been assigned in this type, or null.
  const TfLiteTensor* Open(const Call& call, TfLiteType type) {
    const Variable* variable = Find(call);
    if (!variable) return nullptr;
    if (!variable->value.dims) return call.Fail("the variable has not been assigned"), nullptr;
    return call.ExpectType(variable->value, "the variable", TypeSet(type)) ? &variable->value
                                                                           : nullptr;
  }

 private:
  InterpreterState<Variables> state_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_ARRAY_VARIABLE_USER_H_
