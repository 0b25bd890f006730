// Variables, for the models that assign to part of one or hold a type that TFLite's cannot. The
// stock converter then leaves all variable ops under TensorFlow's names. A scatter works in place.
#include "kernels/array/slices.h"
#include "kernels/array/updating.h"
#include "kernels/array/variable_user.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// No divisor may be 0.
struct Over {
  template <class V>
  TFLITE_OPS_INLINE V Combine(V a, V b) {
    if constexpr (__is_integral(Element<V>) && __is_signed(Element<V>)) {
      // Dividing the least integer by -1 would trap.
      return b == -1 ? -a : a / (b == -1 ? -b : b);
    } else {
      return a / b;
    }
  }
};

struct ComplexOver {
  // Scaling the divisor keeps its squared size in range.
  template <class V>
  TFLITE_OPS_INLINE V Combine(V a, V b) {
    V divisors;
    for (int k = 0; k < kLanes<V>; k += 2) {
      const auto scale =
          Greatest(__builtin_elementwise_abs(b[k]), __builtin_elementwise_abs(b[k + 1]));
      b[k] /= scale, b[k + 1] /= -scale;
      divisors[k] = divisors[k + 1] = (b[k] * b[k] + b[k + 1] * b[k + 1]) * scale;
    }
    return ComplexTimes::Combine(a, b) / divisors;
  }
};

template <class T>
struct Typed<Over, Complex<T>> : Typed<ComplexOver, T> {};

namespace {

struct VarHandleOp : record::VarHandleOp, VariableUser {
  bool Run(const Call& call) {
    Variables* variables = Join(call);
    if (!variables || (variables != owner && !TakePlace(call, variables->all))) return false;
    owner = variables;
    if (!call.OutputHandle(0)) return false;
    if (!call.preparing()) Store(call.output(0).data, place);
    return true;
  }

  bool TakePlace(const Call& call, Vector<Variable>& all) {
    const size_t split = container.size, size = split + 1 + shared_name.size;
    for (place = 0; place < all.size(); ++place) {
      const Vector<char>& name = all[place].name;
      const bool is_same = name.size() == size && !name[split] &&
                           container == Text{name.data(), split} &&
                           shared_name == Text{name.data() + split + 1, shared_name.size};
      // With no name, a variable is shared with no other node.
      if (is_same && shared_name.size) return true;
    }
    Variable* added = all.Add();
    if (!added || !added->name.Assign(size, 0)) return call.error().OutOfMemory();
    CopyBytes(added->name.data(), container.data, split);
    CopyBytes(added->name.data() + split + 1, shared_name.data, shared_name.size);
    return true;
  }

  const Variables* owner;
  uint64_t place;
};

struct ReadVariableOp : record::ReadVariableOp, VariableUser {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    const TfLiteTensor* value = Open(call, call.output(0).type);
    if (!value || !call.Output(0, Shape(*value))) return false;
    CopyBytes(Data(call.output(0)), Data(*value), BytesFrom(*value, 0));
    return true;
  }
};

struct AssignVariableOp : record::AssignVariableOp, VariableUser {
  bool Run(const Call& call) {
    if (call.preparing()) return true;
    const TfLiteTensor& x = call.input(1);
    Variable* variable = Find(call);
    if (!variable) return false;
    TfLiteTensor& value = variable->value;
    if (value.dims && !call.ExpectType(x, "the value", TypeSet(value.type))) return false;
    if (value.dims && validate_shape && !Shape(x).Matches(value)) {
      return call.Fail("shape %s is not the variable's, %s", ShapeText(x).text,
                       ShapeText(value).text);
    }
    value = {};
    int* dims = call.Reserve<int>(variable->dims, 1 + Rank(x));
    char* data = call.Reserve(variable->data, BytesFrom(x, 0), 1);
    if (!dims || !data) return false;
    memcpy(dims, x.dims, (1 + Rank(x)) * sizeof(int));
    CopyBytes(data, Data(x), BytesFrom(x, 0));
    value.type = x.type, value.data = data, value.dims = reinterpret_cast<TfLiteIntArray*>(dims);
    return true;
  }
};

template <class Record, class Op>
struct IntoRows : Record, VariableUser, Updater {
  bool Run(const Call& call) {
    if (call.preparing()) return true;
    const TfLiteTensor &picks = call.input(1), &updates = call.input(2);
    const TfLiteTensor* value = Open(call, updates.type);
    Integers indices;
    if (!value || !call.ReadIntegers(1, "indices", &indices)) return false;
    if (!Rank(*value) ||
        (Rank(updates) && !Shape::Joining(picks, Rank(picks), *value, 1).Matches(updates))) {
      return Mismatch(call, *value, picks, updates);
    }
    const auto run = [&](Scatter scatter) {
      const size_t size = TypeSize(__is_same(Op, Replace) ? updates.type : Computed(updates.type));
      if (__is_same(Op, Over) &&
          HasZero(Computed(updates.type), scatter.from, ElementCount(updates))) {
        return call.Fail("an update is 0");
      }
      if (!Rank(updates)) {
        char* repeated = call.Reserve(row, scatter.bytes, 1);
        if (!repeated) return false;
        Repeat(repeated, scatter.from, size, scatter.bytes / size);
        scatter.from = repeated, scatter.from_step = 0;
      }
      return scatter.Run(call, "index", indices, kBadIndices);
    };
    return Update(call, *value, 1, updates, kFinder<Op, Record::kDtype>, run);
  }

  static bool HasZero(TfLiteType type, const char* values, size_t count) {
    return ForType<Computed(Record::kDtype)>(type, [&](auto zero) {
      bool found = false;
      for (size_t k = 0; k < count; ++k)
        found |= Load<decltype(zero)>(values + k * sizeof zero) == zero;
      return found;
    });
  }

  Scratch row;
};

using ResourceScatterUpdate = IntoRows<record::ResourceScatterUpdate, Replace>;
using ResourceScatterAdd = IntoRows<record::ResourceScatterAdd, Plus>;
using ResourceScatterSub = IntoRows<record::ResourceScatterSub, Minus>;
using ResourceScatterMul = IntoRows<record::ResourceScatterMul, Times>;
using ResourceScatterDiv = IntoRows<record::ResourceScatterDiv, Over>;
using ResourceScatterMin = IntoRows<record::ResourceScatterMin, IfSmaller>;
using ResourceScatterMax = IntoRows<record::ResourceScatterMax, IfLarger>;

template <class Record, class Op>
struct IntoSlices : Record, VariableUser, Updater {
  bool Run(const Call& call) {
    if (call.preparing()) return true;
    const TfLiteTensor* value = Open(call, call.input(2).type);
    return value && UpdateNd(call, *value, 1, call.input(2), kFinder<Op, Record::kT>,
                             this->bad_indices_policy);
  }
};

using ResourceScatterNdUpdate = IntoSlices<record::ResourceScatterNdUpdate, Replace>;
using ResourceScatterNdAdd = IntoSlices<record::ResourceScatterNdAdd, Plus>;
using ResourceScatterNdSub = IntoSlices<record::ResourceScatterNdSub, Minus>;
using ResourceScatterNdMin = IntoSlices<record::ResourceScatterNdMin, IfSmaller>;
using ResourceScatterNdMax = IntoSlices<record::ResourceScatterNdMax, IfLarger>;

struct ResourceStridedSliceAssign : record::ResourceStridedSliceAssign, VariableUser {
  bool Run(const Call& call) {
    if (call.preparing()) return true;
    const TfLiteTensor* value = Open(call, call.input(4).type);
    if (!value) return false;
    View view(*value);
    return ReadSlice(call, SliceMasks::Of(*this), view) && view.Assign(call, call.input(4));
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
