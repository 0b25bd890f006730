// Numbers from text, in the syntax that TensorFlow takes, whatever the app's locale.
#ifndef TFLITE_OPS_KERNELS_STRINGS_PARSING_H_
#define TFLITE_OPS_KERNELS_STRINGS_PARSING_H_

#include <stdlib.h>

#include "kernels/strings/texts.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// Removes a sign, and says whether it was a minus.
inline bool TakeSign(Text* text) {
  const char first = text->size ? *text->data : 0;
  if (first == '-' || first == '+') *text = From(*text, 1);
  return first == '-';
}

// Removes a word in either case, if the text starts with it.
TFLITE_OPS_SHARED bool TakeWord(Text* text, const char* word) {
  size_t k = 0;
  for (; word[k]; ++k) {
    if (k == text->size || (text->data[k] | IsLetter(word[k]) << 5) != word[k]) return false;
  }
  return *text = From(*text, k), true;
}

template <class T>
bool ParseInteger(Text text, T* value) {
  text = Stripped(text);
  const bool is_negative = TakeSign(&text), is_signed = T(-1) < 0;
  const uint64_t most = (~uint64_t{0} >> (64 - 8 * sizeof(T) + is_signed)) + is_negative;
  uint64_t size = 0;
  for (size_t k = 0; k < text.size; ++k) {
    if (!IsDigit(text.data[k]) || size > ~uint64_t{0} / 10 ||
        __builtin_add_overflow(size * 10, uint64_t(text.data[k] - '0'), &size)) {
      return false;
    }
  }
  *value = static_cast<T>(is_negative ? -size : size);
  return text.size && size <= most && (is_signed || !is_negative);
}

// A finite number with no sign, as digits with no point and an exponent.
class Numeral {
 public:
  TFLITE_OPS_SHARED bool Read(Text text) {
    if ((is_hex_ = TakeWord(&text, "0x"))) memcpy(digits_, "0x", 2), first_ = end_ = 2;
    const int step = is_hex_ ? 4 : 1;
    bool has_digit = false, has_point = false;
    for (; text.size; text = From(text, 1)) {
      const char c = *text.data;
      if (c == '.' && !has_point) {
        has_point = true;
        continue;
      }
      if (!IsDigit(c) && !(is_hex_ && IsLetter(c) && (c | 0x20) <= 'f')) break;
      has_digit = true;
      exponent_ -= has_point * step;
      if (end_ < kMostDigits) {
        if (c != '0' || end_ > first_) digits_[end_++] = c;
      } else {
        exponent_ += step;
        if (c != '0') digits_[end_ - 1] = '1';
      }
    }
    if (!TakeWord(&text, is_hex_ ? "p" : "e")) return has_digit && !text.size;
    const bool is_negative = TakeSign(&text);
    int64_t written = 0;
    for (size_t k = 0; k < text.size; ++k) {
      if (!IsDigit(text.data[k])) return false;
      written = Least<int64_t>(10 * written + text.data[k] - '0', int64_t{1} << 40);
    }
    exponent_ += is_negative ? -written : written;
    return has_digit && text.size;
  }

  // Correctly rounded.
  template <class T>
  T Value() {
    if (end_ == first_) return 0;
    // Where the digits and the power of ten are both exact, one operation rounds them.
    constexpr int kExactDigits = sizeof(T) == 4 ? 7 : 15, kExactPower = sizeof(T) == 4 ? 10 : 22;
    if (!is_hex_ && end_ <= kExactDigits && exponent_ >= -kExactPower && exponent_ <= kExactPower) {
      T whole = 0, power = 1;
      for (int k = 0; k < end_; ++k) whole = 10 * whole + (digits_[k] - '0');
      for (int64_t k = Greatest(exponent_, -exponent_); k > 0; --k) power *= 10;
      return exponent_ < 0 ? whole / power : whole * power;
    }
    const int exponent =
        static_cast<int>(Greatest<int64_t>(-9999, Least<int64_t>(exponent_, 9999)));
    char* to = digits_ + end_;
    *to++ = is_hex_ ? 'p' : 'e', *to++ = exponent < 0 ? '-' : '+';
    for (int unit = 1000; unit; unit /= 10) *to++ = '0' + Greatest(exponent, -exponent) / unit % 10;
    *to = 0;
    return sizeof(T) == 4 ? strtof(digits_, nullptr) : strtod(digits_, nullptr);
  }

 private:
  // No tie between two doubles has so many, so the last need only say whether any is left.
  static constexpr int kMostDigits = 800;

  char digits_[kMostDigits + sizeof "e+9999"];
  int first_ = 0, end_ = 0;
  int64_t exponent_ = 0;
  bool is_hex_ = false;
};

// "nan", and perhaps a name in brackets.
inline bool IsNan(Text text) {
  if (!TakeWord(&text, "nan")) return false;
  if (!TakeWord(&text, "(")) return !text.size;
  while (text.size && (IsLetter(*text.data) || IsDigit(*text.data) || *text.data == '_')) {
    text = From(text, 1);
  }
  return text == ")";
}

template <class T>
bool ParseReal(Text text, T* value) {
  text = Stripped(text);
  const bool is_negative = TakeSign(&text);
  Numeral numeral;
  if (numeral.Read(text)) {
    *value = numeral.Value<T>();
  } else if (IsNan(text)) {
    *value = __builtin_nanf("");
  } else if (TakeWord(&text, "inf") && (TakeWord(&text, "inity"), !text.size)) {
    *value = __builtin_inff();
  } else {
    return false;
  }
  if (is_negative) *value = -*value;
  return true;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_STRINGS_PARSING_H_
