// Lengths and parts of strings. A character here is a byte and the continuation bytes after it.
#include "kernels/strings/utf8.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct StringStrip : record::StringStrip {
  bool Run(const Call& call) {
    return MapStrings(call, writer, [&](Text text) { return writer.Add(Stripped(text)), true; });
  }

  StringWriter writer;
};

struct StringLength : record::StringLength {
  bool Run(const Call& call) {
    const bool counts_bytes = unit == "BYTE";
    return MeasureStrings(call, [&](size_t k, Text text) {
      uint32_t length = text.size;
      for (size_t at = 0; !counts_bytes && at < text.size; ++at) {
        length -= IsContinuation(text.data[at]);
      }
      return Data<int32_t>(call.output(0))[k] = length, true;
    });
  }
};

// Each moves `at` by up to `count` characters, and says whether there were so many.
bool Advance(Text text, int64_t count, size_t* at) {
  for (; count > 0 && *at < text.size; --count) {
    while (++*at < text.size && IsContinuation(text.data[*at])) continue;
  }
  return count <= 0;
}

bool Retreat(Text text, int64_t count, size_t* at) {
  for (; count > 0 && *at > 0; --count) {
    while (--*at > 0 && IsContinuation(text.data[*at])) continue;
  }
  return count <= 0;
}

// Each is false for a position outside the text.
bool CutBytes(int64_t position, int64_t length, Text* text) {
  const uint64_t first = position < 0 ? position + int64_t(text->size) : position;
  if (first > text->size) return false;
  // A negative length takes all the rest.
  *text = {text->data + first, size_t(Least<uint64_t>(length, text->size - first))};
  return true;
}

bool CutCharacters(int64_t position, int64_t length, Text* text) {
  size_t first = 0, end = text->size;
  if (position >= 0) {
    if (!Advance(*text, position, &first)) return false;
    Advance(*text, length, &(end = first));
  } else {
    if (length < 0 || position < -int64_t(end)) return false;
    const int64_t taken = Least(length, -position);
    if (!Retreat(*text, -position - taken, &end)) return false;
    if (!Retreat(*text, taken, &(first = end))) return false;
  }
  *text = Piece(*text, first, end);
  return true;
}

// An operand as a matrix that broadcasts.
struct Grid {
  explicit Grid(const TfLiteTensor& tensor)
      : rows(Rank(tensor) > 1 ? Dim(tensor, 0) : 1),
        columns(Rank(tensor) ? Span(tensor, Rank(tensor) > 1, Rank(tensor)) : 1) {}

  size_t Place(size_t row, size_t column) const {
    return (rows == 1 ? 0 : row * columns) + (columns == 1 ? 0 : column);
  }

  size_t rows, columns;
};

struct Substr : record::Substr {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    const TfLiteTensor &input = call.input(0), &pos = call.input(1);
    Strings texts;
    Integers positions, lengths;
    if (!texts.Read(call, input) || !call.ReadIntegers(1, "pos", &positions) ||
        !call.ReadIntegers(2, "len", &lengths)) {
      return false;
    }
    if (!Shape(pos).Matches(call.input(2))) return call.Fail("pos and len differ in shape");
    const Grid of_texts(input), of_cuts(pos);
    const size_t rows = of_texts.rows == 1 ? of_cuts.rows : of_texts.rows;
    const size_t columns = of_texts.columns == 1 ? of_cuts.columns : of_texts.columns;
    Shape shape(input);
    if (Rank(pos) && !shape.Matches(pos)) {
      const int rank = Greatest(Rank(input), Rank(pos));
      if (rank > 2 || (of_cuts.rows != 1 && of_cuts.rows != rows) ||
          (of_cuts.columns != 1 && of_cuts.columns != columns)) {
        return call.Fail("shapes %s and %s do not broadcast within two axes", ShapeText(input).text,
                         ShapeText(pos).text);
      }
      shape = rank == 1 ? Shape::Of(columns) : Shape::Of(rows, columns);
    }
    const auto cut = unit == "BYTE" ? CutBytes : CutCharacters;
    writer.Start(call);
    for (size_t row = 0; columns && row < rows; ++row) {
      for (size_t column = 0; column < columns; ++column) {
        const size_t k = of_cuts.Place(row, column);
        Text text = texts[of_texts.Place(row, column)];
        if (!cut(positions[k], lengths[k], &text)) {
          return call.Fail("pos %lld is outside string %zu, which has %zu bytes",
                           static_cast<long long>(positions[k]), writer.count(), text.size);
        }
        if (writer.Add(text), !writer.End()) return false;
      }
    }
    return writer.Write(0, shape);
  }

  StringWriter writer;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
