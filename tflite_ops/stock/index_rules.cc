// Indices and sizes that some stock kernel takes on trust, and so reads or writes past a tensor.
#include "stock/rule.h"

namespace tflite_ops::stock {
namespace {

// False if the values are not there yet, or not integers.
bool Read(const Call& call, int k, Integers* values) {
  return (!call.preparing() || IsConstant(call.input(k))) && call.ReadIntegers(k, "", values);
}

// Each run of `depth` indices picks along the first `depth` sizes.
template <class Sizes>
bool CheckTuples(const Call& call, const Integers& indices, size_t depth, const Sizes& sizes) {
  for (size_t first = 0; depth && first + depth <= indices.size; first += depth) {
    for (size_t axis = 0; axis < depth; ++axis) {
      const int64_t index = indices[first + axis];
      if (index < 0 || index >= sizes[axis]) return call.CheckIndex("index", index, sizes[axis]);
    }
  }
  return true;
}

int LastDim(const TfLiteTensor& tensor) { return Rank(tensor) ? Dim(tensor, Rank(tensor) - 1) : 0; }

bool CheckGather(const Call& call) {
  const TfLiteTensor& x = call.input(0);
  const int given = OptionsOf<int>(call), axis = given < 0 ? given + Rank(x) : given;
  Integers indices;
  return axis < 0 || axis >= Rank(x) || !ElementCount(call.output(0)) || !Read(call, 1, &indices) ||
         CheckTuples(call, indices, 1, x.dims->data + axis);
}

bool CheckGatherNd(const Call& call) {
  const TfLiteTensor& x = call.input(0);
  const int depth = LastDim(call.input(1));
  Integers indices;
  return depth > Rank(x) || !Read(call, 1, &indices) ||
         CheckTuples(call, indices, depth, x.dims->data);
}

bool CheckScatterNd(const Call& call) {
  const size_t depth = LastDim(call.input(0));
  Integers indices, sizes;
  return !Read(call, 0, &indices) || !Read(call, 2, &sizes) || depth > sizes.size ||
         CheckTuples(call, indices, depth, sizes);
}

bool CheckSparseToDense(const Call& call) {
  Integers indices, sizes;
  return !Read(call, 0, &indices) || !Read(call, 1, &sizes) ||
         CheckTuples(call, indices, sizes.size, sizes);
}

bool CheckSlice(const Call& call) {
  const TfLiteTensor& x = call.input(0);
  Integers begins, sizes;
  if (!Read(call, 1, &begins) || !Read(call, 2, &sizes)) return true;
  for (size_t axis = 0; axis < Least<size_t>(Rank(x), Least(begins.size, sizes.size)); ++axis) {
    if (!call.CheckIndex("begin", begins[axis], int64_t{Dim(x, axis)} + 1)) return false;
    const int64_t rest = Dim(x, axis) - begins[axis];
    if (sizes[axis] != -1 && !call.CheckIndex("size", sizes[axis], rest + 1)) return false;
  }
  return true;
}

// A range is clipped to the axis, but a single index is not.
bool CheckStridedSlice(const Call& call) {
  struct Options {
    uint32_t begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask;
  };
  const auto options = OptionsOf<Options>(call);
  const TfLiteTensor& x = call.input(0);
  Integers begins;
  if (!options.shrink_axis_mask || !Read(call, 1, &begins) || begins.size > 32) return true;
  int unnamed = Rank(x), axis = 0;
  for (size_t k = 0; k < begins.size; ++k) {
    unnamed -= !((options.ellipsis_mask | options.new_axis_mask) >> k & 1);
  }
  for (size_t k = 0; k < begins.size && unnamed >= 0 && axis < Rank(x); ++k) {
    if (options.ellipsis_mask >> k & 1) {
      axis += unnamed;
    } else if (!(options.new_axis_mask >> k & 1)) {
      const int64_t size = Dim(x, axis++), index = options.begin_mask >> k & 1 ? 0 : begins[k];
      if (options.shrink_axis_mask >> k & 1 && (index < -size || index >= size)) {
        return call.CheckIndex("slice index", index, size);
      }
    }
  }
  return true;
}

bool CheckMirrorPad(const Call& call) {
  constexpr int kReflect = 1;
  const TfLiteTensor& x = call.input(0);
  Integers paddings;
  if (!Read(call, 1, &paddings) || paddings.size != 2u * Rank(x)) return true;
  for (size_t k = 0; k < paddings.size; ++k) {
    const int64_t end = int64_t{Dim(x, k / 2)} + (OptionsOf<int>(call) != kReflect);
    if (!call.CheckIndex("the padding", paddings[k], end)) return false;
  }
  return true;
}

bool CheckSplit(const Call& call) {
  const TfLiteTensor& x = call.input(0);
  Integers sizes, given;
  int axis;
  if (!Read(call, 1, &sizes) || !Read(call, 2, &given) || given.size != 1) return true;
  if (!call.ToAxis(given[0], Rank(x), &axis)) return false;
  int64_t rest = Dim(x, axis);
  for (size_t k = 0; k < sizes.size; ++k) {
    if (sizes[k] == -1) continue;
    if (!call.CheckIndex("the size of a piece", sizes[k], rest + 1)) return false;
    rest -= sizes[k];
  }
  return true;
}

// The stock kernels count values in an int, and would first allocate gigabytes.
bool CheckCount(const Call& call, double count) {
  return count <= INT32_MAX || call.Fail("the output would have more than %d values", INT32_MAX);
}

bool CheckTile(const Call& call) {
  Integers multiples;
  if (!Read(call, 1, &multiples)) return true;
  double count = ElementCount(call.input(0));
  for (size_t k = 0; k < multiples.size; ++k) {
    if (!call.CheckSize("a multiple", multiples[k])) return false;
    count *= multiples[k];
  }
  return CheckCount(call, count);
}

bool CheckPad(const Call& call) {
  const TfLiteTensor& x = call.input(0);
  Integers paddings;
  if (!Read(call, 1, &paddings) || paddings.size != 2u * Rank(x)) return true;
  double count = 1;
  for (int axis = 0; axis < Rank(x); ++axis) {
    count *= double(Dim(x, axis)) + paddings[2 * axis] + paddings[2 * axis + 1];
  }
  return CheckCount(call, count);
}

template <int kInput>
bool CheckGivenShape(const Call& call) {
  Integers sizes;
  if (!Read(call, kInput, &sizes)) return true;
  double count = 1;
  for (size_t axis = 0; axis < sizes.size; ++axis) count *= sizes[axis];
  return CheckCount(call, count);
}

bool CheckLengths(const Call& call) {
  const TfLiteTensor& x = call.input(0);
  const int axis = OptionsOf<int>(call);
  Integers lengths;
  if (axis < 0 || axis >= Rank(x) || !Read(call, 1, &lengths)) return true;
  for (size_t k = 0; k < lengths.size; ++k) {
    if (!call.CheckIndex("the length", lengths[k], int64_t{Dim(x, axis)} + 1)) return false;
  }
  return true;
}

bool CheckArgAxis(const Call& call) {
  const TfLiteTensor& x = call.input(0);
  Integers given;
  int axis;
  if (ElementCount(x) || !Read(call, 1, &given) || given.size != 1) return true;
  return call.ToAxis(given[0], Rank(x), &axis) &&
         (Dim(x, axis) || call.Fail("axis %d of shape %s is empty", axis, ShapeText(x).text));
}

bool CheckDiagonal(const Call& call) {
  const TfLiteTensor &x = call.input(0), &diagonal = call.input(1);
  if (Rank(x) < 2) return true;
  Shape wanted;
  wanted.Extend(x, 0, Rank(x) - 2);
  wanted.Push(Least(Dim(x, Rank(x) - 2), LastDim(x)));
  return wanted.Matches(diagonal) || call.Fail("shape %s is not that of the diagonal of %s",
                                               ShapeText(diagonal).text, ShapeText(x).text);
}

bool CheckImage(const Call& call) {
  const TfLiteTensor& x = call.input(0);
  return Rank(x) != 4 || Span(x, 1, 3) || call.Fail("the image %s is empty", ShapeText(x).text);
}

bool CheckBroadcast(const Call& call) {
  Integers a, b;
  if (!Read(call, 0, &a) || !Read(call, 1, &b)) return true;
  for (size_t back = 1; back <= Least(a.size, b.size); ++back) {
    const long long left = a[a.size - back], right = b[b.size - back];
    if (left != right && left != 1 && right != 1) {
      return call.Fail("the sizes %lld and %lld do not broadcast", left, right);
    }
  }
  return true;
}

// The stock kernel would abort the process, and on constants it runs in Prepare.
bool DoesNotBroadcast(const Call& call) { return !CheckBroadcast(call); }

bool BroadcastsToNothing(const Call& call) {
  Integers sizes;
  if (!Read(call, 1, &sizes)) return false;
  for (size_t axis = 0; axis < sizes.size; ++axis) {
    if (sizes[axis] == 0) return true;
  }
  return false;
}

bool TakeGivenShape(const Call& call) {
  Shape shape;
  return call.ReadShape(1, "shape", &shape) && call.Output(0, call.output(0).type, shape);
}

// The stock kernel reads only the low half of a 64-bit index.
void MendOneHot(const Call& call) {
  const TfLiteTensor& y = call.output(0);
  const int given = OptionsOf<int>(call), axis = given < 0 ? Rank(y) - 1 : given;
  Integers indices;
  if (call.input(0).type != kTfLiteInt64 || axis >= Rank(y) || !Read(call, 0, &indices)) return;
  const size_t depth = Dim(y, axis), inner = Span(y, axis + 1, Rank(y)), size = TypeSize(y.type);
  for (size_t k = 0; k < indices.size; ++k) {
    const uint32_t low = indices[k];
    if (low >= depth || low == indices[k]) continue;
    memcpy(Data(y) + ((k / inner * depth + low) * inner + k % inner) * size, call.input(3).data,
           size);
  }
}

// TensorFlow then does not read the ids.
bool HasEmptySegments(const Call& call) {
  const TfLiteTensor& x = call.input(0);
  return Rank(call.input(1)) <= Rank(x) && !Span(x, Rank(call.input(1)), Rank(x));
}

bool ShapeSegments(const Call& call) {
  // As the stock kernel does: 2.14 fails if a resize makes a static graph dynamic.
  if (call.Defers(1, 2)) return true;
  const TfLiteTensor& x = call.input(0);
  int64_t count;
  if (!call.ReadInteger(2, "num_segments", &count)) return false;
  Shape shape = Shape::Of(count);
  shape.Extend(x, Rank(call.input(1)), Rank(x));
  return call.Output(0, x.type, shape);
}

constexpr Rule SegmentRule(builtin::Code code, const char* name) {
  return {code, name, 3, nullptr, HasEmptySegments, ShapeSegments};
}

bool HasEmptyInput(const Call& call) { return !ElementCount(call.input(0)); }

bool UnpackNothing(const Call& call) {
  struct Options {
    int count, axis;
  };
  const TfLiteTensor& x = call.input(0);
  int axis;
  if (!call.ToAxis(OptionsOf<Options>(call).axis, Rank(x), &axis)) return false;
  if (Dim(x, axis) != call.output_count()) {
    return call.Fail("shape %s does not have %d pieces", ShapeText(x).text, call.output_count());
  }
  Shape shape;
  shape.Extend(x, 0, axis);
  shape.Extend(x, axis + 1, Rank(x));
  for (int k = 0; k < call.output_count(); ++k) {
    if (!call.Output(k, x.type, shape)) return false;
  }
  return true;
}

// 2.14 copies a row of the input, even if it has none.
bool PadNothing(const Call& call) {
  if (call.Defers(1)) return true;
  const TfLiteTensor &x = call.input(0), &y = call.output(0);
  Integers paddings;
  if (!call.ReadIntegers(1, "paddings", 2 * Rank(x), &paddings)) return false;
  Shape shape(x);
  for (size_t k = 0; k < paddings.size; ++k) {
    if (!call.CheckSize("a padding", paddings[k])) return false;
    shape.dims[k / 2] += paddings[k];
  }
  if (!call.Output(0, x.type, shape)) return false;
  if (call.IsDone()) return true;
  const int64_t zero = y.params.zero_point;
  const size_t size = TypeSize(y.type);
  const bool has_value = call.input_count() > 2;
  if (has_value ? call.input(2).bytes != size : size > sizeof(zero)) {
    return call.Fail("it cannot pad %s with this value", TypeName(y.type));
  }
  for (size_t k = 0, count = ElementCount(y); k < count; ++k) {
    memcpy(Data(y) + k * size, has_value ? call.input(2).data : &zero, size);
  }
  return true;
}

int HighestRank(const Call& call) {
  return Greatest(Rank(call.input(0)), Greatest(Rank(call.input(1)), Rank(call.input(2))));
}

// Of single values, the stock kernel keeps the output's shape in the file, which may have no rank.
bool SelectsInAnotherRank(const Call& call) {
  for (int k = 0; k < 3; ++k) {
    if (ElementCount(call.input(k)) != 1 || !TypeSize(call.input(k).type)) return false;
  }
  return ElementCount(call.output(0)) == 1 && Rank(call.output(0)) != HighestRank(call);
}

bool SelectOne(const Call& call) {
  const TfLiteTensor &x = call.input(1), &y = call.input(2);
  Shape shape;
  for (int axis = HighestRank(call); axis > 0; --axis) shape.Push(1);
  if (!call.ExpectType(call.input(0), "the condition", TypeSet(kTfLiteBool)) ||
      !call.ExpectType(y, "the input", TypeSet(x.type)) || !call.Output(0, x.type, shape)) {
    return false;
  }
  if (call.IsDone()) return true;
  memcpy(call.output(0).data, *Data(call.input(0)) ? x.data : y.data, TypeSize(x.type));
  return true;
}

bool PicksNothing(const Call& call) {
  Integers count;
  return Rank(call.input(0)) && Read(call, 1, &count) && count.size == 1 && count[0] == 0;
}

bool TopZero(const Call& call) {
  Shape shape(call.input(0));
  shape.dims[shape.rank - 1] = 0;
  return call.ExpectCounts(2, 2) && call.Output(0, call.output(0).type, shape) &&
         call.Output(1, call.output(1).type, shape);
}

constexpr Rule kRules[] = {
    {builtin::kArgMax, "ARG_MAX", 2, CheckArgAxis},
    {builtin::kArgMin, "ARG_MIN", 2, CheckArgAxis},
    {builtin::kBroadcastArgs, "BROADCAST_ARGS", 2, nullptr, DoesNotBroadcast, CheckBroadcast},
    {builtin::kBroadcastTo, "BROADCAST_TO", 2, CheckGivenShape<1>, BroadcastsToNothing,
     TakeGivenShape},
    {builtin::kFill, "FILL", 2, CheckGivenShape<0>},
    {builtin::kGather, "GATHER", 2, CheckGather},
    {builtin::kGatherNd, "GATHER_ND", 2, CheckGatherNd},
    {builtin::kMatrixSetDiag, "MATRIX_SET_DIAG", 2, CheckDiagonal},
    {builtin::kMirrorPad, "MIRROR_PAD", 2, CheckMirrorPad},
    {builtin::kOneHot, "ONE_HOT", 4, nullptr, nullptr, nullptr, MendOneHot},
    {builtin::kPad, "PAD", 2, CheckPad, HasEmptyInput, PadNothing},
    {builtin::kPadV2, "PADV2", 2, CheckPad, HasEmptyInput, PadNothing},
    {builtin::kResizeBilinear, "RESIZE_BILINEAR", 2, CheckImage},
    {builtin::kResizeNearestNeighbor, "RESIZE_NEAREST_NEIGHBOR", 2, CheckImage},
    {builtin::kReverseSequence, "REVERSE_SEQUENCE", 2, CheckLengths},
    {builtin::kScatterNd, "SCATTER_ND", 3, CheckScatterNd},
    {builtin::kSelectV2, "SELECT_V2", 3, nullptr, SelectsInAnotherRank, SelectOne},
    {builtin::kSlice, "SLICE", 3, CheckSlice},
    {builtin::kSparseToDense, "SPARSE_TO_DENSE", 4, CheckSparseToDense},
    {builtin::kSplitV, "SPLIT_V", 3, CheckSplit},
    {builtin::kStridedSlice, "STRIDED_SLICE", 4, CheckStridedSlice},
    {builtin::kTile, "TILE", 2, CheckTile},
    {builtin::kTopKV2, "TOPK_V2", 2, nullptr, PicksNothing, TopZero},
    {builtin::kUnpack, "UNPACK", 1, nullptr, HasEmptyInput, UnpackNothing},
    SegmentRule(builtin::kUnsortedSegmentMax, "UNSORTED_SEGMENT_MAX"),
    SegmentRule(builtin::kUnsortedSegmentMin, "UNSORTED_SEGMENT_MIN"),
    SegmentRule(builtin::kUnsortedSegmentProd, "UNSORTED_SEGMENT_PROD"),
    SegmentRule(builtin::kUnsortedSegmentSum, "UNSORTED_SEGMENT_SUM"),
};

}  // namespace

const Rule* FindIndexRule(int32_t code) { return FindIn(kRules, code); }

}  // namespace tflite_ops::stock
