// Reading and writing one character of UTF-8.
#ifndef TFLITE_OPS_KERNELS_STRINGS_UTF8_H_
#define TFLITE_OPS_KERNELS_STRINGS_UTF8_H_

#include "kernels/strings/texts.h"

namespace tflite_ops::TFLITE_OPS_ISA {

constexpr int32_t kInvalid = -1, kReplacement = 0xfffd, kLastCodePoint = 0x10ffff;

inline bool IsContinuation(uint8_t byte) { return (byte & 0xc0) == 0x80; }
inline bool IsSurrogate(uint32_t code) { return code >> 11 == 0xd800 >> 11; }
inline bool IsScalarValue(uint32_t code) { return code <= kLastCodePoint && !IsSurrogate(code); }

// Moves `at`, which is inside the text, past one character. Where there is none, it gives kInvalid
// and moves past the longest run of bytes that could start one, as Unicode recommends.
inline int32_t NextInUtf8(Text text, size_t* at, bool takes_surrogates = false) {
  const uint8_t lead = ByteAt(text, (*at)++);
  if (lead < 0x80) return lead;
  if (lead < 0xc2 || lead > 0xf4) return kInvalid;
  int left = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
  int32_t code = lead & 0x3f >> left;
  uint8_t least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  uint8_t most = lead == 0xed && !takes_surrogates ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  for (; left; --left, ++*at, least = 0x80, most = 0xbf) {
    if (*at == text.size || ByteAt(text, *at) < least || ByteAt(text, *at) > most) return kInvalid;
    code = code << 6 | (ByteAt(text, *at) & 0x3f);
  }
  return code;
}

inline void AddUtf8(StringWriter& writer, uint32_t code) {
  if (code < 0x80) return writer.Add(static_cast<char>(code));
  if (!IsScalarValue(code)) code = kReplacement;
  const int size = code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
  char* const to = writer.Extend(size);
  if (!to) return;
  for (int k = size - 1; k > 0; --k, code >>= 6) to[k] = static_cast<char>(0x80 | (code & 0x3f));
  to[0] = static_cast<char>(0xff00 >> size | code);
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_STRINGS_UTF8_H_
