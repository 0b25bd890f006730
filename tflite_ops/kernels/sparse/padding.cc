// Pads or cuts the rows of a ragged tensor to make a dense one.
#include "kernels/sparse/splits.h"
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// One ragged axis, given by row splits or by the row of each item.
class Partition {
 public:
  struct Row {
    size_t number, first, length;
  };

  bool Read(const Call& call, int k, bool has_ids, size_t rows, size_t items) {
    has_ids_ = has_ids, items_ = items;
    if (!has_ids) {
      return given_.Read(call, k, items) &&
             (given_.rows() == rows ||
              call.Fail("row splits make %zu rows, and there must be %zu", given_.rows(), rows));
    }
    if (!call.ReadIntegers(k, "value_rowids", items, &given_)) return false;
    for (size_t item = 0, last = 0; item < items; last = given_[item++]) {
      const int64_t id = given_[item];
      if (uint64_t(id) >= rows) return call.CheckIndex("row id", id, rows);
      if (size_t(id) < last) return call.Fail("row id %zu is out of order", size_t(id));
    }
    return true;
  }

  // Steps from a row of zeros through all that are not empty.
  bool Next(Row& row) const {
    size_t end = row.first += row.length;
    if (end == items_) return false;
    if (has_ids_) {
      row.number = given_[end];
      while (++end < items_ && size_t(given_[end]) == row.number) continue;
    } else {
      while ((end = given_.Start(row.number + 1)) == row.first) ++row.number;
    }
    row.length = end - row.first;
    return true;
  }

  size_t Longest() const {
    size_t longest = 0;
    for (Row row = {}; Next(row);) longest = Greatest(longest, row.length);
    return longest;
  }

  size_t items() const { return items_; }

 private:
  Splits given_;
  size_t items_;
  bool has_ids_;
};

struct RaggedTensorToTensor : record::RaggedTensorToTensor {
  static constexpr int kFirstPartition = 3;
  static constexpr size_t kCutOff = SIZE_MAX;

  bool Init(const Node& node) {
    const List<Text> kinds = row_partition_types;
    has_row_count = kinds.size && kinds[0] == "FIRST_DIM_SIZE";
    levels = static_cast<int>(kinds.size) - has_row_count;
    bool is_known = levels > 0 && int64_t(kinds.size) == num_row_partition_tensors;
    for (size_t k = has_row_count; k < kinds.size; ++k) {
      is_known &= kinds[k] == "ROW_SPLITS" || (k && kinds[k] == "VALUE_ROWIDS");
    }
    return is_known || node.Fail("row_partition_types does not describe the partitions");
  }

  bool Run(const Call& call) {
    if (call.Defers()) return true;
    Partition partitions[kMaxRank];
    Shape shape;
    if (!ReadPartitions(call, partitions, &shape) || !FitShape(call, partitions, shape) ||
        !call.Output(0, shape) || !FillWithDefault(call)) {
      return false;
    }
    return call.IsDone() || Place(call, partitions, shape);
  }

  bool HasIds(int level) const {
    return row_partition_types[has_row_count + level] == "VALUE_ROWIDS";
  }

  // Gives the shape of the ragged tensor, with -1 for each ragged axis.
  bool ReadPartitions(const Call& call, Partition* partitions, Shape* shape) const {
    const TfLiteTensor& values = call.input(1);
    const int first = kFirstPartition + has_row_count;
    if (levels + Rank(values) > kMaxRank) return call.Fail("it has more than %d axes", kMaxRank);
    int64_t rows = int64_t(ElementCount(call.input(first))) - 1;
    if (has_row_count && !(call.ExpectRank(call.input(kFirstPartition), "the number of rows", 0) &&
                           call.ReadInteger(kFirstPartition, "the number of rows", &rows) &&
                           call.CheckSize("the number of rows", rows))) {
      return false;
    }
    shape->Push(rows);
    for (int level = 0; level < levels; ++level) {
      size_t items = Dim(values, 0);
      if (level + 1 < levels) {
        items = ElementCount(call.input(first + level + 1));
        items -= items && !HasIds(level + 1);
        // Row ids do not say how many rows there are, so the partition around them does.
        if (HasIds(level + 1) && !CountItems(call, first + level, HasIds(level), &items)) {
          return false;
        }
      }
      if (!call.ExpectRank(call.input(first + level), "a row partition", 1) ||
          !partitions[level].Read(call, first + level, HasIds(level), rows, items)) {
        return false;
      }
      rows = items;
      shape->Push(-1);
    }
    shape->Extend(values, 1, Rank(values));
    return true;
  }

  static bool CountItems(const Call& call, int k, bool has_ids, size_t* items) {
    Integers given;
    if (!call.ReadIntegers(k, "a row partition", &given)) return false;
    const int64_t count = has_ids || !given.size ? int64_t(given.size) : given[given.size - 1];
    *items = count;
    return call.CheckSize("the last of the row splits", count);
  }

  // The given shape is -1, or has -1 for each size that is to be just large enough.
  bool FitShape(const Call& call, const Partition* partitions, Shape& shape) const {
    const bool has_rank = Rank(call.input(0));
    Integers given;
    if (!call.ReadIntegers(0, "shape", has_rank ? shape.rank : 1, &given)) return false;
    for (int axis = 0; axis < shape.rank; ++axis) {
      const int64_t size = given[has_rank ? axis : 0];
      int64_t& own = shape.dims[axis];
      if (size == -1) {
        if (own < 0) own = partitions[axis - 1].Longest();
      } else if (has_rank && (axis <= levels || size == own)) {
        own = size;
      } else {
        return call.Fail("size %lld of the shape does not fit values of shape %s",
                         static_cast<long long>(size), ShapeText(call.input(1)).text);
      }
    }
    return true;
  }

  static bool FillWithDefault(const Call& call) {
    const TfLiteTensor &values = call.input(1), &filler = call.input(2), &y = call.output(0);
    const int skipped = Rank(values) - Rank(filler);
    bool fits = skipped > 0;
    StridedCopy copy;
    for (int axis = 1; fits && axis < Rank(values); ++axis) {
      const int own = axis - skipped;
      const bool repeats = own < 0 || Dim(filler, own) == 1;
      fits = repeats || Dim(filler, own) == Dim(values, axis);
      copy.Add(Dim(values, axis), BytesFrom(values, axis + 1),
               repeats ? 0 : BytesFrom(filler, own + 1));
    }
    if (!fits) {
      return call.Fail("a default of shape %s does not fit values of shape %s",
                       ShapeText(filler).text, ShapeText(values).text);
    }
    if (call.IsDone()) return true;
    const size_t bytes = BytesFrom(values, 1);
    copy.Run(Data(y), Data(filler), TypeSize(y.type));
    Repeat(Data(y) + bytes, Data(y), bytes, BytesFrom(y, 0) / bytes - 1);
    return true;
  }

  // Follows each item inwards. Its place is its number among the output's items of that level.
  bool Place(const Call& call, const Partition* partitions, const Shape& shape) {
    const size_t bytes = BytesFrom(call.input(1), 1), rows = shape.dims[0];
    const char* from = Data(call.input(1));
    char* to = Data(call.output(0));
    const size_t* outer = nullptr;
    for (int level = 0; level < levels; ++level) {
      const size_t width = shape.dims[level + 1];
      size_t* inner = nullptr;
      if (level + 1 < levels &&
          !(inner = call.Reserve<size_t>(places[level % 2], partitions[level].items()))) {
        return false;
      }
      for (Partition::Row row = {}; partitions[level].Next(row);) {
        const size_t place = outer ? outer[row.number] : row.number < rows ? row.number : kCutOff;
        const size_t kept = place == kCutOff ? 0 : Least(row.length, width);
        if (inner) {
#pragma clang loop vectorize(disable) unroll(disable)
          for (size_t k = 0; k < row.length; ++k) {
            inner[row.first + k] = k < kept ? place * width + k : kCutOff;
          }
        } else if (kept) {
          CopyBytes(to + place * width * bytes, from + row.first * bytes, kept * bytes);
        }
      }
      outer = inner;
    }
    return true;
  }

  bool has_row_count;
  int levels;
  Scratch places[2];
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
