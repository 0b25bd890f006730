// The part of JSON that a safetensors header has: objects, lists, strings and whole numbers.
#ifndef TFLITE_OPS_KERNELS_CHECKPOINTS_JSON_H_
#define TFLITE_OPS_KERNELS_CHECKPOINTS_JSON_H_

#include <stdio.h>

#include "attributes/attributes.h"

namespace tflite_ops {

// The caller says what must come next, so nesting is only as deep as its own code.
class JsonReader {
 public:
  // It decodes strings in place.
  JsonReader(char* text, size_t size) : next_(text), end_(text + size) {}

  // Takes `token` if that comes next.
  __attribute__((noinline)) bool Take(const char* token) {
    SkipSpace();
    const size_t size = strlen(token);
    return left() >= size && !memcmp(next_, token, size) && (next_ += size, true);
  }

  bool IsAtEnd() { return SkipSpace(), !left(); }
  size_t left() const { return end_ - next_; }

  template <class ReadValue>
  bool ReadObject(ReadValue read_value) {
    return ReadItems("{", "}", [&] {
      Text key;
      return ReadString(&key) && Take(":") && read_value(key);
    });
  }

  template <class ReadItem>
  bool ReadList(ReadItem read_item) {
    return ReadItems("[", "]", read_item);
  }

  __attribute__((noinline)) bool ReadNumber(uint64_t* number) {
    SkipSpace();
    const char* const first = next_;
    for (*number = 0; left() && *next_ >= '0' && *next_ <= '9'; ++next_) {
      if (*number >= INT64_MAX / 10) return false;
      *number = *number * 10 + (*next_ - '0');
    }
    return next_ != first;
  }

  __attribute__((noinline)) bool ReadString(Text* text) {
    if (!Take("\"")) return false;
    char *const first = next_, *to = first;
    while (left() && static_cast<uint8_t>(*next_) >= ' ') {
      const char byte = *next_++;
      if (byte == '"') return *text = {first, static_cast<size_t>(to - first)}, true;
      uint32_t point;
      if (byte != '\\') {
        *to++ = byte;
      } else if (ReadEscape(&point)) {
        to = PutUtf8(point, to);
      } else {
        break;
      }
    }
    return false;
  }

 private:
  template <class ReadItem>
  bool ReadItems(const char* open, const char* close, ReadItem read_item) {
    if (!Take(open)) return false;
    if (Take(close)) return true;
    do {
      if (!read_item()) return false;
    } while (Take(","));
    return Take(close);
  }

  void SkipSpace() {
    while (left() && (*next_ == ' ' || *next_ == '\n' || *next_ == '\r' || *next_ == '\t')) ++next_;
  }

  // After its backslash.
  bool ReadEscape(uint32_t* point) {
    static constexpr char kLetters[] = "\"\\/bfnrt", kMeanings[] = "\"\\/\b\f\n\r\t";
    if (const char* letter = left() && *next_ ? strchr(kLetters, *next_) : nullptr) {
      return ++next_, *point = kMeanings[letter - kLetters], true;
    }
    if (!ReadUtf16(point)) return false;
    if (*point < 0xd800 || *point > 0xdfff) return true;
    uint32_t low;
    if (*point > 0xdbff || !left() || *next_++ != '\\' || !ReadUtf16(&low) || low >> 10 != 0x37) {
      return false;
    }
    return *point = 0x10000 + ((*point & 0x3ff) << 10 | (low & 0x3ff)), true;
  }

  __attribute__((noinline)) bool ReadUtf16(uint32_t* unit) {
    if (left() < 5 || *next_++ != 'u') return false;
    *unit = 0;
    for (int k = 0; k < 4; ++k, ++next_) {
      const uint32_t digit = *next_ - '0', letter = (*next_ | 32) - 'a';
      if (digit > 9 && letter > 5) return false;
      *unit = *unit << 4 | (digit > 9 ? letter + 10 : digit);
    }
    return true;
  }

  static char* PutUtf8(uint32_t point, char* to) {
    const int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *to++ = static_cast<char>(more ? 0xff80 >> more | point >> 6 * more : point);
    for (int k = more; k--;) *to++ = static_cast<char>(0x80 | (point >> 6 * k & 63));
    return to;
  }

  char* next_;
  char* const end_;
};

class JsonWriter {
 public:
  __attribute__((noinline)) void Put(const char* text) {
    for (; *text; ++text) has_memory_ &= bytes_.Push(*text);
  }

  __attribute__((noinline)) void PutNumber(uint64_t number) {
    char digits[24];
    snprintf(digits, sizeof digits, "%llu", static_cast<unsigned long long>(number));
    Put(digits);
  }

  // False if it is not UTF-8, as JSON must be.
  bool PutString(Text text) {
    Put("\"");
    for (size_t k = 0; k < text.size; ++k) {
      const uint8_t byte = text.data[k];
      char spelled[8] = {text.data[k]};
      if (byte < ' ' || byte == '"' || byte == '\\') snprintf(spelled, 8, "\\u%04x", byte);
      Put(spelled);
    }
    Put("\"");
    return IsUtf8(text);
  }

  bool has_memory() const { return has_memory_; }
  const Vector<char>& bytes() const { return bytes_; }

 private:
  static bool IsUtf8(Text text) {
    static constexpr uint32_t kLeast[] = {0, 0x80, 0x800, 0x10000};
    for (size_t k = 0; k < text.size;) {
      const uint8_t lead = text.data[k++];
      if (lead < 0x80) continue;
      const int more = (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
      uint32_t point = lead & 0x7f >> more;
      for (int left = more; left; --left, ++k) {
        if (k == text.size || (text.data[k] & 0xc0) != 0x80) return false;
        point = point << 6 | (text.data[k] & 63);
      }
      if (!more || point < kLeast[more] || point > 0x10ffff || point >> 11 == 0x1b) return false;
    }
    return true;
  }

  Vector<char> bytes_;
  bool has_memory_ = true;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_KERNELS_CHECKPOINTS_JSON_H_
