// The ops whose output is a strided view of their input.
#include "kernels/support/strided_copy.h"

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

  // The stock kernel takes an ellipsis for one axis at least. The converter leaves one only where
  // the rank is unknown.
  static bool Claims(const Node& node) {
    return OptionsOf(node) && OptionsOf(node)->ellipsis_mask && !IsQuantized(node.input(0));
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
    Integers begins, ends, strides;
    if (!call.ReadIntegers(1, "begin", &begins) ||
        !call.ReadIntegers(2, "end", begins.size, &ends) ||
        !call.ReadIntegers(3, "strides", begins.size, &strides)) {
      return false;
    }
    if (begins.size > kMaxRank) return call.Fail("begin has more than %d values", kMaxRank);
    if (__builtin_popcountll(ellipsis_mask) > 1) return call.Fail("ellipsis_mask has several bits");
    const TfLiteTensor& x = call.input(0);
    const int count = begins.size;
    int indexed = 0;
    for (int k = 0; k < count; ++k) indexed += !((ellipsis_mask | new_axis_mask) >> k & 1);
    if (indexed > Rank(x)) {
      return call.Fail("%d indices are too many for shape %s", indexed, ShapeText(x).text);
    }
    View view(x);
    int axis = 0;
    for (int k = 0; k < count; ++k) {
      if (ellipsis_mask >> k & 1) {
        for (int left = Rank(x) - indexed; left > 0; --left) view.AddWhole(axis++);
        continue;
      }
      if (new_axis_mask >> k & 1) {
        view.Add(1, 0);
        continue;
      }
      const int64_t size = Dim(x, axis), stride = strides[k];
      if (stride == 0) return call.Fail("strides[%d] is 0", k);
      if (shrink_axis_mask >> k & 1) {
        const int64_t index = begins[k] < 0 && begins[k] >= -size ? begins[k] + size : begins[k];
        if (stride < 0) return call.Fail("strides[%d] is negative on a single index", k);
        if (!call.CheckIndex("slice index", index, size)) return false;
        view.Skip(axis++, index);
        continue;
      }
      const int64_t low = stride > 0 ? 0 : -1, high = low + size, direction = stride > 0 ? 1 : -1;
      const auto clamp = [&](int64_t at) {
        return Greatest(low, Least(at < 0 ? at + size : at, high));
      };
      const int64_t begin = begin_mask >> k & 1 ? (stride > 0 ? low : high) : clamp(begins[k]);
      const int64_t stop = __builtin_elementwise_add_sat(ends[k], end_is_offset ? begins[k] : 0);
      const int64_t end = end_mask >> k & 1 ? (stride > 0 ? high : low) : clamp(stop);
      const int64_t length =
          (end - begin) * direction > 0 ? (end - begin - direction) / stride + 1 : 0;
      view.Skip(axis, begin);
      view.Add(length, length > 1 ? stride * view.Step(axis) : 0);
      ++axis;
    }
    while (axis < Rank(x)) view.AddWhole(axis++);
    return view.Write(call);
  }

  // The converter writes x[i:i + 3] with an end of 3, counted from the beginning.
  bool end_is_offset;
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
