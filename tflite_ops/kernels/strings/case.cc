// Lower and upper case: ASCII's, or Unicode's full mappings for no language in particular.
#include "generated/unicode.h"
#include "kernels/strings/code_tables.h"
#include "kernels/strings/utf8.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

enum Case { kLower, kUpper };
// The values of `unicode::kCasing`.
enum Casing { kUncased, kCased, kIgnorable };

constexpr int32_t kCapitalSigma = 0x3a3, kFinalSigma = 0x3c2;

template <Case kCase>
char InAscii(char c) {
  return uint8_t(c - (kCase == kLower ? 'A' : 'a')) < 26 ? c ^ 0x20 : c;
}

int32_t NextOrReplacement(Text text, size_t* at) {
  const int32_t code = NextInUtf8(text, at);
  return code == kInvalid ? kReplacement : code;
}

// Whether the last character that is not ignorable has a case. `otherwise` is for none.
bool EndsCased(Text text, bool otherwise) {
  for (size_t at = 0; at < text.size;) {
    const int casing = ValueAt(unicode::kCasing, NextOrReplacement(text, &at));
    if (casing != kIgnorable) otherwise = casing == kCased;
  }
  return otherwise;
}

bool StartsCased(Text text) {
  int casing = kIgnorable;
  for (size_t at = 0; at < text.size && casing == kIgnorable;) {
    casing = ValueAt(unicode::kCasing, NextOrReplacement(text, &at));
  }
  return casing == kCased;
}

template <size_t kShifts, size_t kExpansions>
void AddMapped(StringWriter& writer, int32_t code, const int32_t (&shifts)[kShifts][4],
               const uint16_t (&expansions)[kExpansions][4]) {
  const auto& [first, last, step, shift] =
      LastUpTo(shifts, code, [](const int32_t* row) { return row[0]; });
  if (code >= first && code <= last && (code - first) % step == 0) {
    return AddUtf8(writer, code + shift);
  }
  const uint16_t* longer = LastUpTo(expansions, code, [](const uint16_t* row) { return row[0]; });
  if (longer[0] != code) return AddUtf8(writer, code);
  for (int k = 1; k < 4 && longer[k]; ++k) AddUtf8(writer, longer[k]);
}

template <Case kCase>
void AddInUnicode(StringWriter& writer, Text text) {
  // TensorFlow reads it as a C string.
  text.size = Find(text, {"", 1});
  size_t last_sigma = 0;
  for (size_t at = 0; at < text.size;) {
    const size_t start = at;
    int32_t code = NextOrReplacement(text, &at);
    if (code < 0x80) {
      writer.Add(InAscii<kCase>(static_cast<char>(code)));
    } else if constexpr (kCase == kUpper) {
      AddMapped(writer, code, unicode::kUpperShifts, unicode::kUpperExpansions);
    } else {
      // A sigma has another form at the end of a word.
      if (code == kCapitalSigma) {
        const bool follows_letter = EndsCased(Piece(text, last_sigma, start), last_sigma > 0);
        if (follows_letter && !StartsCased(From(text, at))) code = kFinalSigma;
        last_sigma = at;
      }
      AddMapped(writer, code, unicode::kLowerShifts, unicode::kLowerExpansions);
    }
  }
}

template <class Record, Case kCase>
struct CaseChange : Record {
  bool Run(const Call& call) {
    return MapStrings(call, writer, [&](Text text) {
      if (this->encoding.size) return AddInUnicode<kCase>(writer, text), true;
      char* const to = writer.Extend(text.size);
      if (!to) return false;
      for (size_t k = 0; k < text.size; ++k) to[k] = InAscii<kCase>(text.data[k]);
      return true;
    });
  }

  StringWriter writer;
};

using StringLower = CaseChange<record::StringLower, kLower>;
using StringUpper = CaseChange<record::StringUpper, kUpper>;

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
