// The arithmetic on shapes in the gradients of broadcasts and concatenations, and that of slices.
#include "kernels/array/slices.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Like SHAPE, these ops give their results in Prepare if they can. Then the ops that follow know
// their own shapes there too, and no tensor is dynamic. Returns whether to compute now.
__attribute__((noinline)) bool ComputesNow(const Call& call, bool reads_values = true) {
  if (!call.preparing()) return true;
  bool is_known = true;
  for (int k = 0; reads_values && k < call.input_count(); ++k)
    is_known &= IsConstant(call.input(k));
  for (int k = 0; k < call.output_count(); ++k) {
    const auto kind = call.output(k).allocation_type;
    is_known &= kind == kTfLiteArenaRw || kind == kTfLitePersistentRo;
  }
  for (int k = 0; k < call.output_count(); ++k) {
    TfLiteTensor& output = call.output(k);
    if (is_known && output.allocation_type == kTfLiteArenaRw) {
      output.data = nullptr;
      output.allocation_type = kTfLitePersistentRo;
    } else if (!is_known && output.allocation_type == kTfLitePersistentRo) {
      call.MakeDynamic(output);
    }
  }
  return is_known;
}

// Makes output k a vector of these values.
__attribute__((noinline)) bool WriteVector(const Call& call, int k, const Shape& values) {
  const TfLiteTensor& output = call.output(k);
  const size_t size = TypeSize(output.type);
  if (!call.Output(k, Shape::Of(values.rank)) ||
      !CheckData(output, values.rank * size, call.error())) {
    return false;
  }
  for (int at = 0; at < values.rank; ++at) memcpy(Data(output) + at * size, &values.dims[at], size);
  return true;
}

bool ReadSizes(const Call& call, int k, Shape* shape) {
  return call.ReadShape(k, "a shape", shape) &&
         call.CheckIndex("the rank", ElementCount(call.input(k)), kMaxRank + 1);
}

struct BroadcastGradientArgs : record::BroadcastGradientArgs {
  bool Run(const Call& call) {
    if (!ComputesNow(call)) return call.Defers();
    Shape shapes[2], axes[2];
    if (!ReadSizes(call, 0, &shapes[0]) || !ReadSizes(call, 1, &shapes[1])) return false;
    const int rank = Greatest(shapes[0].rank, shapes[1].rank);
    bool is_same = shapes[0].rank == shapes[1].rank;
    for (int axis = 0; axis < rank; ++axis) {
      int64_t sizes[2];
      for (int side = 0; side < 2; ++side) {
        const int own = axis - (rank - shapes[side].rank);
        sizes[side] = own < 0 ? 1 : shapes[side].dims[own];
        if (sizes[side] == 1) axes[side].Push(axis);
      }
      is_same &= sizes[0] == sizes[1];
      if (sizes[0] != sizes[1] && sizes[0] != 1 && sizes[1] != 1) {
        return call.Fail("sizes %lld and %lld do not broadcast", static_cast<long long>(sizes[0]),
                         static_cast<long long>(sizes[1]));
      }
    }
    if (is_same) axes[0].rank = axes[1].rank = 0;
    return WriteVector(call, 0, axes[0]) && WriteVector(call, 1, axes[1]);
  }
};

struct ConcatOffset : record::ConcatOffset {
  bool Run(const Call& call) {
    const bool computes = ComputesNow(call);
    for (int k = 0; k < N; ++k) {
      if (!Shape(call.input(1)).Matches(call.input(1 + k))) return call.Fail("the ranks differ");
      if (!call.Output(k, Shape(call.input(1)))) return false;
    }
    if (!computes) return true;
    Shape first;
    int axis;
    if (!ReadSizes(call, 1, &first) || !call.ReadAxis(0, first.rank, &axis)) return false;
    Shape offset;
    while (offset.rank < first.rank) offset.Push(0);
    for (int k = 0; k < N; ++k) {
      Shape shape;
      if (!ReadSizes(call, 1 + k, &shape) || !WriteVector(call, k, offset)) return false;
      for (int other = 0; other < shape.rank; ++other) {
        if (other != axis && shape.dims[other] != first.dims[other]) {
          return call.Fail("piece %d differs from the first along axis %d", k, other);
        }
      }
      offset.dims[axis] = uint64_t(offset.dims[axis]) + shape.dims[axis];
    }
    return true;
  }
};

struct ShapeN : record::ShapeN {
  bool Run(const Call& call) {
    const bool computes = ComputesNow(call, false);
    for (int k = 0; k < N; ++k) {
      const Shape shape(call.input(k));
      if (!(computes ? WriteVector(call, k, shape) : call.Output(k, Shape::Of(shape.rank)))) {
        return false;
      }
    }
    return true;
  }
};

struct MeasuredView : View {
  using View::View;

  void Add(int64_t size, ptrdiff_t step) { shape.Push(size), View::Add(size, step); }
  void AddWhole(int axis) { Add(Dim(source(), axis), Step(axis)); }

  Shape shape;
};

struct StridedSliceGrad : record::StridedSliceGrad {
  bool Run(const Call& call) {
    if (call.Defers(0)) return true;
    Shape shape;
    if (!ReadSizes(call, 0, &shape) || !call.Output(0, shape)) return false;
    if (call.preparing()) return true;
    const TfLiteTensor &dy = call.input(4), &dx = call.output(0);
    MeasuredView view(dx);
    if (!ReadSlice(call, SliceMasks::Of(*this), view)) return false;
    if (!view.shape.Matches(dy)) {
      return call.Fail("the gradient has shape %s, which is not the slice's", ShapeText(dy).text);
    }
    Clear(dx);
    return view.Assign(call, dy);
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
