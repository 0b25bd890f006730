// The ops whose output is a strided view of their input.
#include "kernels/array/slices.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct StridedSlice : record::StridedSlice {
  struct BuiltinOptions {
    int begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask;
    bool end_is_offset;
  };

  static const BuiltinOptions* OptionsOf(const Node& node) {
    return static_cast<const BuiltinOptions*>(node.builtin_options());
  }

  static bool HasClaimingOption(const Node& node) {
    return OptionsOf(node) && OptionsOf(node)->ellipsis_mask;
  }

  bool Init(const Node& node) {
    if (const BuiltinOptions* options = OptionsOf(node)) {
      begin_mask = options->begin_mask;
      end_mask = options->end_mask;
      ellipsis_mask = options->ellipsis_mask;
      new_axis_mask = options->new_axis_mask;
      shrink_axis_mask = options->shrink_axis_mask;
      end_is_offset = options->end_is_offset;
    }
    return true;
  }

  bool Run(const Call& call) {
    if (call.Defers(1, 3)) return true;
    View view(call.input(0));
    return ReadSlice(call, SliceMasks::Of(*this, end_is_offset), view) && view.Write(call);
  }

  // The converter writes x[i:i + 3] with an end of 3, counted from the beginning.
  bool end_is_offset;
};

struct TensorStridedSliceUpdate : record::TensorStridedSliceUpdate {
  bool Run(const Call& call) {
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    if (!call.Output(0, Shape(x))) return false;
    if (call.preparing()) return true;
    CopyBytes(Data(y), Data(x), BytesFrom(x, 0));
    View view(y);
    return ReadSlice(call, SliceMasks::Of(*this), view) && view.Assign(call, call.input(4));
  }
};

struct Slice : record::Slice {
  bool Run(const Call& call) {
    if (call.Defers(1, 2)) return true;
    const TfLiteTensor& x = call.input(0);
    Integers begins, sizes;
    if (!call.ReadIntegers(1, "begin", Rank(x), &begins) ||
        !call.ReadIntegers(2, "size", Rank(x), &sizes)) {
      return false;
    }
    View view(x);
    for (int axis = 0; axis < Rank(x); ++axis) {
      if (!call.CheckIndex("begin", begins[axis], int64_t{Dim(x, axis)} + 1)) return false;
      const int64_t rest = Dim(x, axis) - begins[axis];
      const int64_t size = sizes[axis] == -1 ? rest : sizes[axis];
      if (!call.CheckIndex("size", size, rest + 1)) return false;
      view.Skip(axis, begins[axis]);
      view.Add(size, view.Step(axis));
    }
    return view.Write(call);
  }
};

// The axes that input 1 lists, in which none may repeat. Bit k of `seen` stands for axis k.
bool ReadDistinctAxes(const Call& call, const Integers& listed, int* axes, uint64_t* seen) {
  *seen = 0;
  for (size_t k = 0; k < listed.size; ++k) {
    int axis;
    if (!call.ToAxis(listed[k], Rank(call.input(0)), &axis)) return false;
    if (*seen >> axis & 1) return call.Fail("axis %d is listed twice", axis);
    *seen |= uint64_t{1} << axis;
    axes[k] = axis;
  }
  return true;
}

struct ReverseV2 : record::ReverseV2 {
  bool Run(const Call& call) {
    const TfLiteTensor& x = call.input(0);
    if (call.preparing()) return call.Output(0, Shape(x));
    Integers listed;
    int axes[kMaxRank];
    uint64_t reversed;
    if (!call.ReadIntegers(1, "axis", &listed) ||
        !ReadDistinctAxes(call, listed, axes, &reversed)) {
      return false;
    }
    View view(x);
    for (int axis = 0; axis < Rank(x); ++axis) {
      const bool reverses = reversed >> axis & 1;
      if (reverses) view.Skip(axis, Dim(x, axis) - 1);
      view.Add(Dim(x, axis), reverses ? -view.Step(axis) : view.Step(axis));
    }
    return view.Write(call);
  }
};

bool Permute(const Call& call) {
  if (call.Defers(1)) return true;
  const TfLiteTensor& x = call.input(0);
  Integers listed;
  int axes[kMaxRank];
  uint64_t seen;
  if (!call.ReadIntegers(1, "perm", Rank(x), &listed) ||
      !ReadDistinctAxes(call, listed, axes, &seen)) {
    return false;
  }
  View view(x);
  for (int k = 0; k < Rank(x); ++k) view.AddWhole(axes[k]);
  return view.Write(call);
}

struct Transpose : record::Transpose {
  bool Run(const Call& call) { return Permute(call); }
};

template <class T>
void Conjugate(const TfLiteTensor& tensor) {
  T* parts = Data<T>(tensor);
  for (size_t k = 0, count = ElementCount(tensor); k < count; ++k) {
    parts[2 * k + 1] = -parts[2 * k + 1];
  }
}

struct ConjugateTranspose : record::ConjugateTranspose {
  bool Run(const Call& call) {
    if (!Permute(call)) return false;
    if (call.preparing()) return true;
    if (call.output(0).type == kTfLiteComplex64) Conjugate<float>(call.output(0));
    if (call.output(0).type == kTfLiteComplex128) Conjugate<double>(call.output(0));
    return true;
  }
};

struct BroadcastTo : record::BroadcastTo {
  bool Run(const Call& call) {
    if (call.Defers(1)) return true;
    const TfLiteTensor& x = call.input(0);
    Shape shape;
    if (!call.ReadShape(1, "shape", &shape)) return false;
    bool fits = shape.rank >= Rank(x);
    View view(x);
    for (int k = 0; k < shape.rank; ++k) {
      const int axis = k - (shape.rank - Rank(x));
      const bool repeats = axis < 0 || Dim(x, axis) == 1;
      fits &= repeats || Dim(x, axis) == shape.dims[k];
      view.Add(shape.dims[k], repeats ? 0 : view.Step(axis));
    }
    if (!fits) return call.Fail("shape %s does not broadcast to the one given", ShapeText(x).text);
    return view.Write(call);
  }
};

struct Tile : record::Tile {
  bool Run(const Call& call) {
    if (call.Defers(1)) return true;
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    Integers multiples;
    if (!call.ReadIntegers(1, "multiples", Rank(x), &multiples)) return false;
    Shape shape;
    for (int axis = 0; axis < Rank(x); ++axis) {
      if (!call.CheckSize("a multiple", multiples[axis])) return false;
      shape.Push(multiples[axis] * Dim(x, axis));
    }
    if (!call.Output(0, shape)) return false;
    if (call.IsDone()) return true;
    StridedCopy copy;
    for (int axis = 0; axis < Rank(x); ++axis) {
      const size_t step = BytesFrom(y, axis + 1);
      copy.Add(multiples[axis], Dim(x, axis) * step, 0);
      copy.Add(Dim(x, axis), step, BytesFrom(x, axis + 1));
    }
    copy.Run(Data(y), Data(x), TypeSize(x.type));
    return true;
  }
};

}  // namespace

}  // namespace tflite_ops::TFLITE_OPS_ISA
