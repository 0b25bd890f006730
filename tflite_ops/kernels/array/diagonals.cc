// Writes bands of diagonals into matrices, whose axes are the last two.
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// The diagonals from `low` to `high`. Packed, each is a row, and the highest comes first.
struct Band {
  bool Read(const Call& call, int k) {
    if (k >= call.input_count()) return true;
    Integers ends;
    if (!call.ReadIntegers(k, "k", &ends)) return false;
    if (ends.size < 1 || ends.size > 2) return call.Fail("k must have one or two values");
    low = ends[0];
    high = ends[ends.size - 1];
    return low <= high || call.Fail("the first value of k is above the second");
  }

  int64_t Longest(int64_t first, int64_t last) const {
    return Least(rows + Least<int64_t>(last, 0), columns - Greatest<int64_t>(first, 0));
  }

  // The first axes of `x`, and then those of the packed band.
  Shape Packed(const TfLiteTensor& x, int batch_rank) const {
    Shape shape;
    shape.Extend(x, 0, batch_rank);
    if (low < high) shape.Push(high - low + 1);
    shape.Push(Longest(low, high));
    return shape;
  }

  void Unpack(const TfLiteTensor& packed, const TfLiteTensor& matrices) const {
    const int64_t bytes = TypeSize(packed.type), length = Longest(low, high);
    const int64_t last = Least(high, columns - 1), packed_bytes = (high - low + 1) * length * bytes;
    for (int64_t d = Greatest(low, 1 - rows); d <= last; ++d) {
      const int64_t count = Longest(d, d);
      const bool is_right = (d < 0 || right_above) && (d > 0 || right_below);
      const int64_t from = (high - d) * length + (is_right ? length - count : 0);
      StridedCopy()
          .Add(Span(matrices, 0, Rank(matrices) - 2), rows * columns * bytes, packed_bytes)
          .Add(count, (columns + 1) * bytes, bytes)
          .Run(Data(matrices) + (d < 0 ? -d * columns : d) * bytes, Data(packed) + from * bytes,
               bytes);
    }
  }

  // Whether a short diagonal ends its row, if it is above the main one and if it is below.
  bool right_above = false, right_below = false;
  int64_t low = 0, high = 0, rows = 0, columns = 0;
};

bool FromDiagonals(const Call& call, Band band) {
  const bool has_sizes = call.input_count() > 1;
  if (has_sizes && call.Defers(1, 3)) return true;
  const TfLiteTensor &packed = call.input(0), &y = call.output(0);
  int64_t rows = -1, columns = -1;
  if (!band.Read(call, 1) || (has_sizes && !(call.ReadInteger(2, "num_rows", &rows) &&
                                             call.ReadInteger(3, "num_cols", &columns)))) {
    return false;
  }
  const int64_t length = Dim(packed, Rank(packed) - 1);
  const int64_t least_rows = length - Least<int64_t>(band.high, 0);
  const int64_t least_columns = length + Greatest<int64_t>(band.low, 0);
  if (rows == -1 && columns == -1) rows = columns = Greatest(least_rows, least_columns);
  band.rows = rows == -1 ? least_rows : rows;
  band.columns = columns == -1 ? least_columns : columns;
  const int batch_rank = Greatest(Rank(packed) - 1 - (band.low < band.high), 0);
  Shape shape;
  shape.Extend(packed, 0, batch_rank);
  shape.Push(band.rows);
  shape.Push(band.columns);
  if (!call.Output(0, shape)) return false;
  // Apps prepare a model at sizes that may not fit, before they resize it.
  if (call.preparing()) return true;
  if (!band.Packed(packed, batch_rank).Matches(packed)) {
    return call.Fail("the diagonals do not fit k, num_rows and num_cols");
  }
  if (call.IsDone()) return true;
  constexpr char kZero[16] = {};
  Repeat(Data(y), has_sizes ? Data(call.input(4)) : kZero, TypeSize(y.type), ElementCount(y));
  band.Unpack(packed, y);
  return true;
}

bool WithDiagonals(const Call& call, Band band) {
  const TfLiteTensor &x = call.input(0), &packed = call.input(1);
  if (!call.Output(0, Shape(x))) return false;
  if (call.preparing()) return true;
  if (!band.Read(call, 2)) return false;
  band.rows = Dim(x, Rank(x) - 2);
  band.columns = Dim(x, Rank(x) - 1);
  const auto is_inside = [&](int64_t d) { return !d || (-band.rows < d && d < band.columns); };
  if (!is_inside(band.low) || !is_inside(band.high)) return call.Fail("k is outside the matrices");
  if (!band.Packed(x, Rank(x) - 2).Matches(packed)) {
    return call.Fail("the diagonals do not fit k and the matrices");
  }
  if (call.IsDone()) return true;
  CopyBytes(Data(call.output(0)), Data(x), BytesFrom(x, 0));
  band.Unpack(packed, call.output(0));
  return true;
}

template <class Record, bool (*kRun)(const Call&, Band)>
struct Unaligned : Record {
  bool Run(const Call& call) { return kRun(call, {}); }
};

template <class Record, bool (*kRun)(const Call&, Band)>
struct Aligned : Record {
  bool Run(const Call& call) {
    const bool are_both_right = this->align == "RIGHT_RIGHT";
    return kRun(call, {are_both_right || this->align == "RIGHT_LEFT",
                       are_both_right || this->align == "LEFT_RIGHT"});
  }
};

using MatrixDiag = Unaligned<record::MatrixDiag, FromDiagonals>;
using MatrixDiagV2 = Unaligned<record::MatrixDiagV2, FromDiagonals>;
using MatrixDiagV3 = Aligned<record::MatrixDiagV3, FromDiagonals>;
using MatrixSetDiag = Unaligned<record::MatrixSetDiag, WithDiagonals>;
using MatrixSetDiagV2 = Unaligned<record::MatrixSetDiagV2, WithDiagonals>;
using MatrixSetDiagV3 = Aligned<record::MatrixSetDiagV3, WithDiagonals>;

struct MatrixBandPart : record::MatrixBandPart {
  bool Run(const Call& call) {
    const TfLiteTensor& x = call.input(0);
    if (!call.Output(0, Shape(x))) return false;
    if (call.preparing()) return true;
    const int64_t rows = Dim(x, Rank(x) - 2), columns = Dim(x, Rank(x) - 1);
    int64_t below, above;
    if (!call.ReadInteger(1, "num_lower", &below) || !call.ReadInteger(2, "num_upper", &above)) {
      return false;
    }
    if (below > rows || above > columns) return call.Fail("the band is wider than the matrices");
    if (call.IsDone()) return true;
    char* y = Data(call.output(0));
    memset(y, 0, BytesFrom(x, 0));
    const size_t bytes = TypeSize(x.type), matrix_bytes = BytesFrom(x, Rank(x) - 2);
    const size_t count = Span(x, 0, Rank(x) - 2);
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t first = below < 0 ? 0 : Greatest<int64_t>(row - below, 0);
      const int64_t end = above < 0 ? columns : Least(row + above + 1, columns);
      for (size_t k = 0, at = (row * columns + first) * bytes; first < end && k < count; ++k) {
        CopyBytes(y + at, Data(x) + at, (end - first) * bytes);
        at += matrix_bytes;
      }
    }
    return true;
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
