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

// Input k has the first input's type, and its shape but along `free_axis`.
bool CheckJoinable(const Call& call, int k, int free_axis) {
  const TfLiteTensor &first = call.input(0), &other = call.input(k);
  if (!call.ExpectType(other, "an input", TypeSet(first.type))) return false;
  Shape shape(first);
  if (free_axis >= 0 && free_axis < Rank(other)) shape.dims[free_axis] = Dim(other, free_axis);
  return shape.Matches(other) || call.Fail("shapes %s and %s cannot be joined",
                                           ShapeText(first).text, ShapeText(other).text);
}

struct Pack {
  static constexpr const char* kAttributes = "N axis";

  struct BuiltinOptions {
    int count, axis;
  };

  bool Init(Node& node, const Attributes& attributes) {
    count = node.input_count();
    if (const auto* options = static_cast<const BuiltinOptions*>(node.builtin_options())) {
      given_axis = options->axis;
    }
    return attributes.Get("N", &count) && attributes.Get("axis", &given_axis);
  }

  bool Run(const Call& call) {
    if (!call.CheckSize("N", count, 1) || !call.Expect(count, 1)) return false;
    const TfLiteTensor& first = call.input(0);
    int axis;
    if (!call.ToAxis(given_axis, Rank(first) + 1, &axis)) return false;
    for (int k = 1; k < count; ++k) {
      if (!CheckJoinable(call, k, -1)) return false;
    }
    Shape shape;
    shape.Extend(first, 0, axis);
    shape.Push(count);
    shape.Extend(first, axis, Rank(first));
    if (!call.Output(0, first.type, shape)) return false;
    CopyPieces(call, call.output(0), axis, count, true);
    return true;
  }

  int64_t count, given_axis;
};

struct Concat {
  static constexpr const char* kAttributes = "N";

  bool Init(Node& node, const Attributes& attributes) {
    count = node.input_count() - 1;
    return attributes.Get("N", &count);
  }

  bool Run(const Call& call) {
    if (!call.CheckIndex("N", count, call.input_count()) || !call.CheckSize("N", count, 1) ||
        !call.Expect(count + 1, 1)) {
      return false;
    }
    if (call.Defers(count)) return true;
    const TfLiteTensor& first = call.input(0);
    int axis;
    if (!call.ReadAxis(count, Rank(first), &axis)) return false;
    Shape shape(first);
    for (int k = 1; k < count; ++k) {
      if (!CheckJoinable(call, k, axis)) return false;
      shape.dims[axis] += Dim(call.input(k), axis);
    }
    if (!call.Output(0, first.type, shape)) return false;
    CopyPieces(call, call.output(0), axis, count, true);
    return true;
  }

  int64_t count;
};

struct Unpack {
  static constexpr const char* kAttributes = "num axis";

  bool Init(Node& node, const Attributes& attributes) {
    count = node.output_count();
    return attributes.Get("num", &count) && attributes.Get("axis", &given_axis);
  }

  bool Run(const Call& call) {
    if (!call.CheckSize("num", count) || !call.Expect(1, count)) return false;
    const TfLiteTensor& x = call.input(0);
    int axis;
    if (!call.ToAxis(given_axis, Rank(x), &axis)) return false;
    if (Dim(x, axis) != count) {
      return call.Fail("shape %s does not have %d pieces along axis %d", ShapeText(x).text,
                       call.output_count(), axis);
    }
    Shape shape;
    shape.Extend(x, 0, axis);
    shape.Extend(x, axis + 1, Rank(x));
    for (int k = 0; k < count; ++k) {
      if (!call.Output(k, x.type, shape)) return false;
    }
    CopyPieces(call, x, axis, count, false);
    return true;
  }

  int64_t count, given_axis;
};

struct Splitter {
  static constexpr const char* kAttributes = "num_split";

  bool Init(Node& node, const Attributes& attributes) {
    count = node.output_count();
    return attributes.Get("num_split", &count);
  }

  // `sizes` may be null, or hold one -1. The pieces without a size share the rest equally.
  bool Cut(const Call& call, const TfLiteTensor& x, int axis, const Integers* sizes) const {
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
      if (!call.Output(k, x.type, shape)) return false;
    }
    CopyPieces(call, x, axis, count, false);
    return true;
  }

  int64_t count;
};

struct Split : Splitter {
  bool Run(const Call& call) {
    if (!call.CheckSize("num_split", count, 1) || !call.ExpectCounts(2, count)) return false;
    const TfLiteTensor& x = call.input(1);
    if (!call.ExpectType(x, "the input", kPlainTypes)) return false;
    int axis;
    return call.Defers(0) || (call.ReadAxis(0, Rank(x), &axis) && Cut(call, x, axis, nullptr));
  }
};

struct SplitV : Splitter {
  bool Run(const Call& call) {
    if (!call.CheckSize("num_split", count, 1) || !call.Expect(3, count)) return false;
    if (call.Defers(1, 2)) return true;
    Integers sizes;
    int axis;
    return call.ReadIntegers(1, "size_splits", count, &sizes) &&
           call.ReadAxis(2, Rank(call.input(0)), &axis) && Cut(call, call.input(0), axis, &sizes);
  }
};

}  // namespace

extern const NodeKernel kPack = MoverOf<Pack>(HasHalfInput);
extern const NodeKernel kConcatV2 = MoverOf<Concat>();
extern const NodeKernel kUnpack = MoverOf<Unpack>();
extern const NodeKernel kSplit = MoverOf<Split>();
extern const NodeKernel kSplitV = MoverOf<SplitV>();

}  // namespace tflite_ops::TFLITE_OPS_ISA
