// Strings as bytes: base64 in the alphabet for URLs, and the numbers that the bytes store.
#include "kernels/strings/texts.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr char kAlphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

struct Sextets {
  constexpr Sextets() {
    for (int8_t& each : of) each = -1;
    for (int8_t k = 0; k < 64; ++k) of[uint8_t(kAlphabet[k])] = k;
  }

  int8_t of[256] = {};
};

struct EncodeBase64 : record::EncodeBase64 {
  bool Run(const Call& call) {
    return MapStrings(call, writer, [&](Text text) {
      const size_t groups = (text.size + 2) / 3, missing = 3 * groups - text.size;
      char* to = writer.Extend(4 * uint64_t{groups});
      if (!to) return false;
      for (size_t at = 0; at < text.size; at += 3) {
        uint32_t bits = 0;
        for (size_t k = at; k < at + 3; ++k)
          bits = bits << 8 | (k < text.size ? ByteAt(text, k) : 0);
        for (int shift = 18; shift >= 0; shift -= 6) *to++ = kAlphabet[bits >> shift & 63];
      }
      writer.Shorten(missing);
      if (pad) writer.Fill('=', missing);
      return true;
    });
  }

  StringWriter writer;
};

struct DecodeBase64 : record::DecodeBase64 {
  bool Run(const Call& call) {
    static constexpr Sextets kSextets;
    return MapStrings(call, writer, [&](Text text) {
      if (text.size && text.size % 4 == 0 && text.data[text.size - 1] == '=') {
        text.size -= 1 + (text.data[text.size - 2] == '=');
      }
      const size_t groups = (text.size + 3) / 4, missing = 4 * groups - text.size;
      if (missing == 3)
        return call.Fail("string %zu has a length that no base64 has", writer.count());
      char* to = writer.Extend(3 * groups);
      if (!to) return false;
      for (size_t at = 0; at < text.size; at += 4) {
        uint32_t bits = 0;
        for (size_t k = at; k < at + 4; ++k) {
          bits = bits << 6 | (k < text.size ? kSextets.of[ByteAt(text, k)] : 0);
        }
        if (bits >> 24) {
          return call.Fail("string %zu has a character outside A-Z, a-z, 0-9, - and _",
                           writer.count());
        }
        for (int shift = 16; shift >= 0; shift -= 8) *to++ = static_cast<char>(bits >> shift);
      }
      return writer.Shorten(missing), true;
    });
  }

  StringWriter writer;
};

// Each string, cut or padded with zeros to `length` bytes, is a row of the output.
bool DecodeRows(const Call& call, size_t length, bool little_endian) {
  TfLiteTensor& output = call.output(0);
  const size_t size = TypeSize(output.type);
  if (length % size) {
    return call.Fail("%zu bytes are no whole number of %s values", length, TypeName(output.type));
  }
  Shape shape(call.input(0));
  shape.Push(length / size);
  if (!call.Output(0, shape)) return false;
  if (call.IsDone()) return true;
  Strings texts;
  if (!texts.Read(call, call.input(0))) return false;
  char *const first = Data(output), *end = first;
  for (size_t k = 0; k < texts.size; ++k, end += length) {
    const size_t given = Least(length, texts[k].size);
    memcpy(end, texts[k].data, given);
    if (given < length) memset(end + given, 0, length - given);
  }
  for (char* flag = first; output.type == kTfLiteBool && flag < end; ++flag) *flag = *flag != 0;
  const size_t part = IsComplex(output.type) ? size / 2 : size;
  for (char* number = first; !little_endian && number < end; number += part) {
    for (char *low = number, *high = number + part - 1; low < high; ++low, --high) {
      const char byte = *low;
      *low = *high, *high = byte;
    }
  }
  return true;
}

struct DecodeRaw : record::DecodeRaw {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    Strings texts;
    if (!texts.Read(call, call.input(0))) return false;
    const size_t length = texts.size ? texts[0].size : 0;
    for (size_t k = 0; k < texts.size; ++k) {
      if (texts[k].size == length) continue;
      return call.Fail("string %zu has %zu bytes, and the first has %zu", k, texts[k].size, length);
    }
    return DecodeRows(call, length, little_endian);
  }
};

struct DecodePaddedRaw : record::DecodePaddedRaw {
  bool Run(const Call& call) {
    if (call.Defers(1)) return true;
    int64_t length;
    return call.ReadInteger(1, "fixed_length", &length) &&
           call.CheckSize("fixed_length", length, 1) && DecodeRows(call, length, little_endian);
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
