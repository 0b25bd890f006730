// Strings that are made of several others.
#include "kernels/strings/texts.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct StringJoin : record::StringJoin {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    if (!parts.Resize(N)) return call.error().OutOfMemory();
    Shape shape;
    size_t count = 1;
    for (int k = 0; k < N; ++k) {
      const TfLiteTensor& input = call.input(k);
      if (!parts[k].Read(call, input)) return false;
      if (!shape.rank) shape = Shape(input), count = parts[k].size;
      if (Rank(input) && !shape.Matches(input)) {
        return call.Fail("input %d has shape %s, and must be a scalar or like those before it", k,
                         ShapeText(input).text);
      }
    }
    writer.Start(call);
    for (size_t at = 0; at < count; ++at) {
      for (const Strings& part : parts) {
        if (&part != parts.begin()) writer.Add(separator);
        writer.Add(part[part.size == 1 ? 0 : at]);
      }
      if (!writer.End()) return false;
    }
    return writer.Write(0, shape);
  }

  Vector<Strings> parts;
  StringWriter writer;
};

// Counts through the places along some axes of a tensor, the first axis fastest.
class Odometer {
 public:
  void Add(const TfLiteTensor& tensor, int axis) {
    axes_[rank_++] = {size_t(Dim(tensor, axis)), Span(tensor, axis + 1, Rank(tensor)), 0};
    count *= Dim(tensor, axis);
  }

  // After the last place it is at the first again.
  void Step() {
    for (Axis* axis = axes_; axis < axes_ + rank_; ++axis) {
      place += axis->stride;
      if (++axis->index < axis->size) return;
      place -= axis->stride * axis->size, axis->index = 0;
    }
  }

  size_t place = 0, count = 1;

 private:
  struct Axis {
    size_t size, stride, index;
  };

  Axis axes_[kMaxRank];
  int rank_ = 0;
};

struct ReduceJoin : record::ReduceJoin {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    const TfLiteTensor& input = call.input(0);
    Strings texts;
    Integers axes;
    if (!texts.Read(call, input) || !call.ReadIntegers(1, "reduction_indices", &axes)) return false;
    bool is_joined[kMaxRank] = {};
    Odometer joined, kept;
    for (size_t k = 0; k < axes.size; ++k) {
      int axis;
      if (!call.ToAxis(axes[k], Rank(input), &axis)) return false;
      if (is_joined[axis]) return call.Fail("axis %d is given twice", axis);
      is_joined[axis] = true;
      joined.Add(input, axis);
    }
    Shape shape;
    for (int axis = 0, last = Rank(input) - 1; axis <= last; ++axis) {
      if (keep_dims || !is_joined[axis]) shape.Push(is_joined[axis] ? 1 : Dim(input, axis));
      if (!is_joined[last - axis]) kept.Add(input, last - axis);
    }
    writer.Start(call);
    for (size_t k = 0; k < kept.count; ++k, kept.Step()) {
      for (size_t part = 0; part < joined.count; ++part, joined.Step()) {
        if (part) writer.Add(separator);
        writer.Add(texts[kept.place + joined.place]);
      }
      if (!writer.End()) return false;
    }
    return writer.Write(0, shape);
  }

  StringWriter writer;
};

struct UnsortedSegmentJoin : record::UnsortedSegmentJoin {
  // TensorFlow reads it as a C string.
  bool Init(const Node&) { return separator.size = Find(separator, {"", 1}), true; }

  bool Run(const Call& call) {
    if (call.Defers()) return true;
    const TfLiteTensor& input = call.input(0);
    const int id_rank = Rank(call.input(1));
    Strings texts;
    Integers ids;
    int64_t segments;
    if (!texts.Read(call, input) || !call.ReadIntegers(1, "segment_ids", &ids) ||
        !call.ReadInteger(2, "num_segments", &segments) ||
        !call.CheckSize("num_segments", segments)) {
      return false;
    }
    Shape leading, shape = Shape::Of(segments);
    leading.Extend(input, 0, Least(id_rank, Rank(input)));
    if (!leading.Matches(call.input(1))) {
      return call.Fail("the shape of segment_ids, %s, does not start that of inputs, %s",
                       ShapeText(call.input(1)).text, ShapeText(input).text);
    }
    shape.Extend(input, id_rank, Rank(input));
    // The rows of a segment are a chain, which ends in `ids.size`.
    size_t* const first = call.Reserve<size_t>(first_rows, segments);
    size_t* const next = call.Reserve<size_t>(next_rows, ids.size);
    if (!first || !next) return false;
    for (int64_t k = 0; k < segments; ++k) first[k] = ids.size;
    for (size_t row = ids.size; row--;) {
      if (!call.CheckIndex("the segment id", ids[row], segments)) return false;
      next[row] = first[ids[row]], first[ids[row]] = row;
    }
    const size_t columns = Span(input, id_rank, Rank(input));
    writer.Start(call);
    for (int64_t k = 0; k < segments; ++k) {
      for (size_t column = 0; column < columns; ++column) {
        // As in TensorFlow, empty strings at the start get no separator.
        bool has_text = false;
        for (size_t row = first[k]; row < ids.size; row = next[row]) {
          const Text text = texts[row * columns + column];
          if (has_text) writer.Add(separator);
          writer.Add(text);
          has_text |= text.size > 0;
        }
        if (!writer.End()) return false;
      }
    }
    return writer.Write(0, shape);
  }

  Scratch first_rows, next_rows;
  StringWriter writer;
};

struct StringNGrams : record::StringNGrams {
  bool Init(const Node& node) {
    for (int64_t width : ngram_widths) {
      if (width < 1 || width > INT32_MAX) {
        return node.Fail("each of ngram_widths must be from 1 to %d", INT32_MAX);
      }
    }
    return true;
  }

  bool Run(const Call& call) {
    if (call.Defers()) return true;
    Integers splits = {};
    if (!words.Read(call, call.input(0)) || !call.Output(1, Shape(call.input(1)))) return false;
    const bool has_splits = Dim(call.input(1), 0);
    if (has_splits && !ReadRowSplits(call, 1, "data_splits", words.size, &splits)) return false;
    writer.Start(call);
    for (size_t row = 0; row < splits.size; ++row) {
      // With no words at all, TensorFlow makes no n-grams of padding either.
      if (row && words.size && !AddRow(call, splits[row - 1], splits[row])) return false;
      SetInteger(call.output(1), row, writer.count());
    }
    if (!has_splits && words.size) return call.Fail("data_splits is empty, and data is not");
    return writer.Write(0, Shape::Of(writer.count()));
  }

  bool AddRow(const Call& call, int64_t first, int64_t end) {
    const size_t before = writer.count();
    for (int64_t width : ngram_widths) {
      const int64_t padding = pad_width < 0 ? width - 1 : Least(pad_width, width - 1);
      for (int64_t start = first - padding; start + width <= end + padding; ++start) {
        if (!AddGram(first, end, start, start + width)) return false;
      }
    }
    if (!preserve_short_sequences || writer.count() > before || first == end) return true;
    if (pad_width < 0) return call.Fail("a short row needs ngram_widths or a pad_width from 0 up");
    return AddGram(first, end, first - pad_width, end + pad_width);
  }

  // Of the places from `start` to `stop`. Those outside the row are padding.
  bool AddGram(int64_t first, int64_t end, int64_t start, int64_t stop) {
    for (int64_t at = start; at < stop && !writer.is_full(); ++at) {
      // Padding that adds nothing must take no time either.
      if (!separator.size && at < first && !left_pad.size) at = first;
      if (!separator.size && at >= end && !right_pad.size) break;
      if (at > start) writer.Add(separator);
      writer.Add(at < first ? left_pad : at < end ? words[at] : right_pad);
    }
    return writer.End();
  }

  Strings words;
  StringWriter writer;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
