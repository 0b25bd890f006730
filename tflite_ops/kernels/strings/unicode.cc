// Between strings and code points, and the script of a code point.
#include "generated/unicode.h"

#include "kernels/strings/code_tables.h"
#include "kernels/strings/utf8.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct Encoding {
  // A name is compared in lower case and without punctuation. `text_unicode.py` has them too.
  bool Read(const Node& node, Text name) {
    char plain[12];
    Text key = {plain, 0};
    for (size_t k = 0; k < name.size && key.size < sizeof plain; ++k) {
      if (IsLetter(name.data[k]) || IsDigit(name.data[k])) plain[key.size++] = name.data[k] | 0x20;
    }
    last_byte = key.IsAmong("ascii usascii") ? 0x7f : key.IsAmong("latin1 iso88591") ? 0xff : 0;
    unit = key.IsAmong("utf16be utf16le") ? 2 : key.IsAmong("utf32be utf32le") ? 4 : 1;
    is_little_endian = key.IsAmong("utf16le utf32le");
    return last_byte || unit > 1 || key == "utf8" ||
           node.Fail(
               "input_encoding must be UTF-8, UTF-16 or -32 with -BE or -LE, latin1 or ascii");
  }

  // The bytes in a code unit.
  size_t unit;
  // For an encoding with one byte to a character, and else 0.
  uint8_t last_byte;
  bool is_little_endian;
};

// The characters of one string.
class Decoder {
 public:
  Decoder(Text text, const Encoding& encoding) : text_(text), encoding_(encoding) {}

  bool has_more() const { return at < text_.size; }

  int32_t Next() {
    if (encoding_.unit > 1) return NextInWideUnits();
    if (!encoding_.last_byte) return NextInUtf8(text_, &at);
    const uint8_t byte = ByteAt(text_, at++);
    return byte <= encoding_.last_byte ? byte : kInvalid;
  }

  size_t at = 0;

 private:
  // One that is cut short is past every code point.
  uint32_t Unit() {
    if (text_.size - at < encoding_.unit) return at = text_.size, ~0u;
    uint32_t unit = 0;
    for (size_t k = 0; k < encoding_.unit; ++k) {
      unit =
          unit << 8 | ByteAt(text_, at + (encoding_.is_little_endian ? encoding_.unit - 1 - k : k));
    }
    return at += encoding_.unit, unit;
  }

  TFLITE_OPS_SHARED int32_t NextInWideUnits() {
    const uint32_t lead = Unit();
    if (IsScalarValue(lead)) return lead;
    if (encoding_.unit == 4 || lead >= 0xdc00) return kInvalid;
    const uint32_t trail = Unit();
    if (trail >> 10 == 0xdc00 >> 10) return 0x10000 + ((lead & 0x3ff) << 10 | (trail & 0x3ff));
    if (trail != ~0u) at -= 2;
    return kInvalid;
  }

  Text text_;
  Encoding encoding_;
};

void AddEncoded(StringWriter& writer, uint32_t code, size_t unit) {
  if (unit == 1) return AddUtf8(writer, code);
  if (unit == 2 && code > 0xffff) {
    code = (0xd800 + ((code - 0x10000) >> 10)) << 16 | 0xdc00 | (code & 0x3ff), unit = 4;
  }
  while (unit--) writer.Add(static_cast<char>(code >> 8 * unit));
}

// The base of the ops that read text, whose records have the same attributes for it.
template <class Record>
struct Decoding : Record {
  bool Init(const Node& node) {
    is_strict = this->errors == "strict", skips = this->errors == "ignore";
    return encoding.Read(node, this->input_encoding);
  }

  // Calls `take(code, its first byte)`. Some ops take a control character for an error.
  template <class Take>
  bool Decode(const Call& call, Text text, bool refuses_controls, Take take) {
    Decoder decoder(text, encoding);
    for (size_t first = 0; decoder.has_more(); first = decoder.at) {
      const int32_t code = decoder.Next();
      if (code >= (this->replace_control_characters ? ' ' : 0)) {
        take(code, first);
      } else if (is_strict && (code == kInvalid || refuses_controls)) {
        return call.Fail("a string has %s at byte %zu, and errors is 'strict'",
                         code == kInvalid ? "an invalid sequence" : "a control character", first);
      } else if (!skips) {
        take(static_cast<int32_t>(this->replacement_char), first);
      }
    }
    return true;
  }

  Encoding encoding;
  bool is_strict, skips;
};

template <class Record>
struct ToCodePoints : Decoding<Record> {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    Strings texts;
    if (!texts.Read(call, call.input(0)) || !call.Output(0, Shape::Of(texts.size + 1)))
      return false;
    // No character takes less than a byte.
    size_t most = 0, count = 0;
    for (size_t k = 0; k < texts.size; ++k) most += texts[k].size;
    const bool has_offsets = call.output_count() > 2;
    int32_t* const codes = call.Reserve<int32_t>(all_codes, most);
    int64_t* const offsets = call.Reserve<int64_t>(all_offsets, has_offsets ? most : 0);
    if (!codes || !offsets) return false;
    const auto take = [&](int32_t code, size_t first) {
      if (has_offsets) offsets[count] = first;
      codes[count++] = code;
    };
    for (size_t k = 0; k <= texts.size; ++k) {
      if (k && !this->Decode(call, texts[k - 1], false, take)) return false;
      SetInteger(call.output(0), k, count);
    }
    return call.Output(1, Shape::Of(count)) && Copy(codes, call.output(1)) &&
           (!has_offsets || (call.Output(2, Shape::Of(count)) && Copy(offsets, call.output(2))));
  }

  static bool Copy(const void* values, const TfLiteTensor& output) {
    if (ElementCount(output)) memcpy(output.data, values, BytesFrom(output, 0));
    return true;
  }

  Scratch all_codes, all_offsets;
};

using UnicodeDecode = ToCodePoints<record::UnicodeDecode>;
using UnicodeDecodeWithOffsets = ToCodePoints<record::UnicodeDecodeWithOffsets>;

struct UnicodeTranscode : Decoding<record::UnicodeTranscode> {
  bool Init(const Node& node) { return Decoding::Init(node) && target.Read(node, output_encoding); }

  bool Run(const Call& call) {
    return MapStrings(call, writer, [&](Text text) {
      return Decode(call, text, true,
                    [&](int32_t code, size_t) { AddEncoded(writer, code, target.unit); });
    });
  }

  Encoding target;
  StringWriter writer;
};

struct UnicodeEncode : record::UnicodeEncode {
  bool Init(const Node& node) { return target.Read(node, output_encoding); }

  bool Run(const Call& call) {
    if (call.Defers()) return true;
    Integers codes, splits;
    if (!call.ReadIntegers(0, "input_values", &codes) ||
        !ReadRowSplits(call, 1, "input_splits", codes.size, &splits)) {
      return false;
    }
    const bool is_strict = errors == "strict", skips = errors == "ignore";
    writer.Start(call);
    for (size_t row = 1, k = 0; row < splits.size; ++row) {
      for (const size_t end = splits[row]; k < end; ++k) {
        const uint32_t code = codes[k];
        if (is_strict && !IsScalarValue(code)) {
          return call.Fail("%d is not a character, and errors is 'strict'", int(code));
        }
        if (IsScalarValue(code) || !skips) {
          AddEncoded(writer, IsScalarValue(code) ? code : replacement_char, target.unit);
        }
      }
      if (!writer.End()) return false;
    }
    return writer.Write(0, Shape::Of(splits.size - 1));
  }

  Encoding target;
  StringWriter writer;
};

struct UnicodeScript : record::UnicodeScript {
  bool Run(const Call& call) {
    if (!call.Output(0, Shape(call.input(0)))) return false;
    if (call.IsDone()) return true;
    Integers codes;
    if (!call.ReadIntegers(0, "input", &codes)) return false;
    for (size_t k = 0; k < codes.size; ++k) {
      const uint32_t code = codes[k];
      Data<int32_t>(call.output(0))[k] =
          code > kLastCodePoint ? -1 : ValueAt(unicode::kScripts, code);
    }
    return true;
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
