// The ops that join tensors along an axis, or cut one into pieces.
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Copies between a tensor and its `count` pieces along `axis`, which are the inputs if it `joins`.
void CopyPieces(const Call& call, const TfLiteTensor& whole, int axis, int count, bool joins) {
  if (call.preparing() || !ElementCount(whole)) return;
  const size_t rows = Span(whole, 0, axis), row_bytes = BytesFrom(whole, axis);
  char* place = Data(whole);
  for (int k = 0; k < count; ++k) {
    const TfLiteTensor& piece = joins ? call.input(k) : call.output(k);
    const size_t bytes = BytesFrom(piece, axis);
    StridedCopy copy;
    if (joins) {
      copy.Add(rows, row_bytes, bytes).Run(place, Data(piece), bytes);
    } else {
      copy.Add(rows, bytes, row_bytes).Run(Data(piece), place, bytes);
    }
    place += bytes;
  }
}

// Input k has the first input's shape but along `free_axis`.
bool CheckJoinable(const Call& call, int k, int free_axis) {
  const TfLiteTensor &first = call.input(0), &other = call.input(k);
  Shape shape(first);
  if (free_axis >= 0 && free_axis < Rank(other)) shape.dims[free_axis] = Dim(other, free_axis);
  return shape.Matches(other) || call.Fail("shapes %s and %s cannot be joined",
                                           ShapeText(first).text, ShapeText(other).text);
}

struct Pack : record::Pack {
  struct BuiltinOptions {
    int count, axis;
  };

  bool Init(const Node& node) {
    if (const void* options = node.builtin_options()) {
      axis = static_cast<const BuiltinOptions*>(options)->axis;
    }
    return true;
  }

  bool Run(const Call& call) {
    const TfLiteTensor& first = call.input(0);
    int along;
    if (!call.ToAxis(axis, Rank(first) + 1, &along)) return false;
    for (int k = 1; k < N; ++k) {
      if (!CheckJoinable(call, k, -1)) return false;
    }
    Shape shape;
    shape.Extend(first, 0, along);
    shape.Push(N);
    shape.Extend(first, along, Rank(first));
    if (!call.Output(0, shape)) return false;
    CopyPieces(call, call.output(0), along, N, true);
    return true;
  }
};

struct ConcatV2 : record::ConcatV2 {
  bool Run(const Call& call) {
    if (call.Defers(N)) return true;
    const TfLiteTensor& first = call.input(0);
    int axis;
    if (!call.ReadAxis(N, Rank(first), &axis)) return false;
    Shape shape(first);
    for (int k = 1; k < N; ++k) {
      if (!CheckJoinable(call, k, axis)) return false;
      shape.dims[axis] += Dim(call.input(k), axis);
    }
    if (!call.Output(0, shape)) return false;
    CopyPieces(call, call.output(0), axis, N, true);
    return true;
  }
};

struct Unpack : record::Unpack {
  bool Run(const Call& call) {
    const TfLiteTensor& x = call.input(0);
    int along;
    if (!call.ToAxis(axis, Rank(x), &along)) return false;
    if (Dim(x, along) != num) {
      return call.Fail("shape %s does not have %d pieces along axis %d", ShapeText(x).text,
                       call.output_count(), along);
    }
    Shape shape;
    shape.Extend(x, 0, along);
    shape.Extend(x, along + 1, Rank(x));
    for (int k = 0; k < num; ++k) {
      if (!call.Output(k, shape)) return false;
    }
    CopyPieces(call, x, along, num, false);
    return true;
  }
};

// `sizes` may be null, or hold one -1. The pieces without a size share the rest equally.
bool Cut(const Call& call, const TfLiteTensor& x, int axis, const Integers* sizes) {
  const int count = call.output_count();
  int64_t rest = Dim(x, axis), shares = 0;
  for (int k = 0; k < count; ++k) {
    if (!sizes || ((*sizes)[k] == -1 && !shares)) {
      ++shares;
    } else {
      if (!call.CheckIndex("the size of a piece", (*sizes)[k], rest + 1)) return false;
      rest -= (*sizes)[k];
    }
  }
  if (shares ? rest % shares : rest) {
    return call.Fail("the pieces do not add up to axis %d of shape %s", axis, ShapeText(x).text);
  }
  Shape shape(x);
  for (int k = 0; k < count; ++k) {
    shape.dims[axis] = !sizes || (*sizes)[k] == -1 ? rest / shares : (*sizes)[k];
    if (!call.Output(k, shape)) return false;
  }
  CopyPieces(call, x, axis, count, false);
  return true;
}

struct Split : record::Split {
  bool Run(const Call& call) {
    const TfLiteTensor& x = call.input(1);
    int axis;
    return call.Defers(0) || (call.ReadAxis(0, Rank(x), &axis) && Cut(call, x, axis, nullptr));
  }
};

struct SplitV : record::SplitV {
  bool Run(const Call& call) {
    if (call.Defers(1, 2)) return true;
    Integers sizes;
    int axis;
    return call.ReadIntegers(1, "size_splits", num_split, &sizes) &&
           call.ReadAxis(2, Rank(call.input(0)), &axis) && Cut(call, call.input(0), axis, &sizes);
  }
};

}  // namespace

}  // namespace tflite_ops::TFLITE_OPS_ISA
