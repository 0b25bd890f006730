// Splitting each string of a vector into a row of a sparse matrix.
#include "kernels/strings/texts.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

class Splitter {
 protected:
  // `split(text)` adds the pieces.
  template <class Split>
  bool SplitEach(const Call& call, Split split) {
    Strings texts;
    if (!texts.Read(call, call.input(0))) return false;
    uint32_t* const lengths = call.Reserve<uint32_t>(lengths_, texts.size);
    if (!lengths) return false;
    writer_.Start(call);
    for (size_t row = 0; row < texts.size; ++row) {
      const size_t before = writer_.count();
      split(texts[row]);
      lengths[row] = writer_.count() - before;
    }
    return Write(call, {lengths, texts.size});
  }

  void Add(Text piece) { writer_.Add(piece), writer_.End(); }
  void AddRuns(Text text, const bool (&divides)[256]) { writer_.AddRuns(text, divides); }

 private:
  bool Write(const Call& call, List<uint32_t> lengths) const {
    const size_t count = writer_.count();
    if (!writer_.Write(1, Shape::Of(count)) || !call.Output(0, Shape::Of(count, 2)) ||
        !call.Output(2, Shape::Of(2))) {
      return false;
    }
    int64_t *index = Data<int64_t>(call.output(0)), *const shape = Data<int64_t>(call.output(2));
    shape[0] = lengths.size, shape[1] = 0;
    for (size_t row = 0; row < lengths.size; ++row) {
      for (uint32_t column = 0; column < lengths[row]; ++column) *index++ = row, *index++ = column;
      shape[1] = Greatest<int64_t>(shape[1], lengths[row]);
    }
    return true;
  }

  Scratch lengths_;
  StringWriter writer_;
};

// At any of the delimiter's bytes, or with none into single bytes.
struct StringSplit : record::StringSplit, Splitter {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    Text delimiter;
    if (!ReadText(call, 1, &delimiter)) return false;
    bool divides[256] = {};
    for (size_t k = 0; k < delimiter.size; ++k) divides[ByteAt(delimiter, k)] = true;
    return SplitEach(call, [&](Text text) {
      if (delimiter.size && skip_empty) return AddRuns(text, divides);
      for (size_t at = 0; !delimiter.size && at < text.size; ++at) Add(Piece(text, at, at + 1));
      for (size_t first = 0, at = 0; delimiter.size && text.size && at <= text.size; ++at) {
        if (at < text.size && !divides[ByteAt(text, at)]) continue;
        Add(Piece(text, first, at));
        first = at + 1;
      }
    });
  }
};

// At a whole separator, or with none at runs of white space.
struct StringSplitV2 : record::StringSplitV2, Splitter {
  bool Init(const Node&) {
    for (int byte = 0; byte < 256; ++byte) spaces[byte] = IsSpace(byte);
    return true;
  }

  bool Run(const Call& call) {
    if (call.Defers()) return true;
    Text separator;
    return ReadText(call, 1, &separator) && SplitEach(call, [&](Text text) {
             separator.size || !maxsplit ? SplitAt(separator, text) : SplitAtSpaces(text);
           });
  }

  void SplitAt(Text separator, Text text) {
    for (int64_t splits = 0; splits != maxsplit; ++splits) {
      const size_t end = Find(text, separator);
      if (end == text.size) break;
      Add(Piece(text, 0, end));
      text = From(text, end + separator.size);
    }
    Add(text);
  }

  void SplitAtSpaces(Text text) {
    if (maxsplit < 0) return AddRuns(text, spaces);
    size_t at = 0;
    for (int64_t splits = 0;; ++splits) {
      while (at < text.size && IsSpace(text.data[at])) ++at;
      if (splits == maxsplit) return Add(From(text, at));
      if (at == text.size) return;
      const size_t first = at;
      while (at < text.size && !IsSpace(text.data[at])) ++at;
      Add(Piece(text, first, at));
    }
  }

  bool spaces[256];
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
