// Numbers from strings, and strings from numbers and from whole tensors.
#include <stdio.h>

#include "kernels/strings/parsing.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// With the escapes of C, but for the bytes past ASCII.
void AddEscaped(StringWriter& writer, Text text) {
  constexpr char kSpecial[] = "\n\r\t\"'\\", kNames[] = "nrt\"'\\";
  for (size_t k = 0; k < text.size; ++k) {
    const uint8_t byte = ByteAt(text, k);
    if (const char* found = byte ? strchr(kSpecial, byte) : nullptr) {
      writer.Add('\\'), writer.Add(kNames[found - kSpecial]);
    } else if (byte >= ' ' && byte != 0x7f) {
      writer.Add(text.data[k]);
    } else {
      writer.Add('\\');
      for (int shift = 6; shift >= 0; shift -= 3) writer.Add('0' + (byte >> shift & 7));
    }
  }
}

struct StringToNumber : record::StringToNumber {
  bool Run(const Call& call) {
    const TfLiteTensor& output = call.output(0);
    return MeasureStrings(call, [&](size_t k, Text text) {
      return ForType<kOutType>(output.type,
                               [&](auto zero) {
                                 using T = decltype(zero);
                                 if constexpr (T(0.5) > 0) {
                                   return ParseReal(text, Data<T>(output) + k);
                                 } else {
                                   return ParseInteger(text, Data<T>(output) + k);
                                 }
                               }) ||
             Refuse(call, text);
    });
  }

  // The runtimes' Python takes only UTF-8 for a message.
  static bool Refuse(const Call& call, Text text) {
    char shown[41] = {};
    for (size_t k = 0; k < Least(text.size, sizeof shown - 1); ++k) {
      shown[k] = text.data[k] >= ' ' && text.data[k] <= '~' ? text.data[k] : '?';
    }
    return call.Fail("'%s' is not a number of type %s", shown, TypeName(call.output(0).type));
  }
};

// What follows the % of printf.
struct Format {
  char flag = 0, notation = 'f';
  int width = 0, precision = 6;
};

constexpr int kMostPrecision = 2000;

// Prints the elements of a tensor of any type but string.
class Printer {
 public:
  explicit Printer(StringWriter& writer) : writer_(writer) {}

  bool Read(const Call& call, const TfLiteTensor& tensor, Scratch& scratch) {
    type_ = Computed(tensor.type);
    data_ = static_cast<const char*>(call.Widen(tensor, type_, scratch));
    return data_;
  }

  bool is_single() const { return type_ == kTfLiteFloat32 || type_ == kTfLiteComplex64; }

  // The parts of complex numbers count as two.
  double Real(size_t k) const {
    const double value = is_single() ? reinterpret_cast<const float*>(data_)[k]
                                     : reinterpret_cast<const double*>(data_)[k];
    // TensorFlow prints a subnormal as zero.
    return __builtin_fabs(value) < (is_single() ? __FLT_MIN__ : __DBL_MIN__) ? value * 0 : value;
  }

  void AddInteger(size_t k, const Format& format) {
    const size_t size = TypeSize(type_);
    const bool is_signed = IsAmong(type_, kWideIntegers | TypeSet(kTfLiteInt8, kTfLiteInt16));
    uint64_t bits = 0;
    memcpy(&bits, data_ + k * size, size);
    const bool is_negative = is_signed && bits >> (8 * size - 1);
    if (is_negative) bits = -bits & ~uint64_t{0} >> (64 - 8 * size);
    AddPadded(is_signed ? Sign(is_negative, format) : 0, Digits(bits, 0), format);
  }

  void AddReal(double value, Format format) {
    const char sign = Sign(__builtin_signbit(value), format);
    if (format.flag == '0' && !__builtin_isfinite(value)) format.flag = 0;
    AddPadded(sign, Magnitude(__builtin_fabs(value), format), format);
  }

  // With the digits that every number of its type has, or else those that tell it from all others.
  void AddShortReal(size_t k) {
    const double value = Real(k), size = __builtin_fabs(value);
    Format format = {0, 'g', 0, is_single() ? 6 : 15};
    const Text brief = Magnitude(size, format);
    float as_float;
    double as_double;
    const bool is_enough = is_single() ? ParseReal(brief, &as_float) && as_float == size
                                       : ParseReal(brief, &as_double) && as_double == size;
    if (!is_enough) format.precision = is_single() ? 9 : 17;
    AddReal(value, format);
  }

  void AddPadded(char sign, Text text, const Format& format) {
    const int64_t spare = format.width - int64_t(text.size) - (sign != 0);
    if (spare > 0 && format.flag != '-' && format.flag != '0') writer_.Fill(' ', spare);
    if (sign) writer_.Add(sign);
    if (format.flag == '0') writer_.Fill('0', spare);
    writer_.Add(text);
    if (format.flag == '-') writer_.Fill(' ', spare);
  }

 private:
  static char Sign(bool is_negative, const Format& format) {
    return is_negative ? '-' : format.flag == '+' || format.flag == ' ' ? format.flag : 0;
  }

  // The last `decimals` of them come after a point.
  Text Digits(uint64_t number, int decimals) {
    char *const end = buffer_ + sizeof buffer_, *first = end;
    for (int k = 0; number || k <= decimals; ++k, number /= 10) {
      if (k && k == decimals) *--first = '.';
      *--first = '0' + number % 10;
    }
    return {first, size_t(end - first)};
  }

  Text Magnitude(double size, const Format& format) {
    if (!__builtin_isfinite(size)) return {size == size ? "inf" : "nan", 3};
    // A float times 10^12 or less is exact in a double, and adding 2^52 rounds that to an integer.
    if (is_single() && format.notation == 'f' && format.precision <= 12 && format.flag != '#') {
      double scaled = size;
      for (int k = 0; k < format.precision; ++k) scaled *= 10;
      if (scaled < 0x1p52) return Digits(int64_t(scaled + 0x1p52 - 0x1p52), format.precision);
    }
    const char plain[] = {'%', '.', '*', format.notation, 0};
    const char with_point[] = {'%', '#', '.', '*', format.notation, 0};
    snprintf(buffer_, sizeof buffer_, format.flag == '#' ? with_point : plain, format.precision,
             size);
    // The point is the locale's, and may have several bytes.
    char* to = buffer_;
    for (const char* from = buffer_; *from; ++from) {
      if (IsDigit(*from) || *from == 'e' || *from == '+' || *from == '-') {
        *to++ = *from;
      } else if (to == buffer_ || to[-1] != '.') {
        *to++ = '.';
      }
    }
    return {buffer_, size_t(to - buffer_)};
  }

  StringWriter& writer_;
  TfLiteType type_ = kTfLiteNoType;
  const char* data_ = nullptr;
  char buffer_[__DBL_MAX_10_EXP__ + kMostPrecision + 16];
};

struct AsString : record::AsString {
  bool Init(const Node& node) {
    if (scientific && shortest) return node.Fail("scientific and shortest exclude each other");
    const bool is_whole = IsAmong(node.input(0).type, kIntegers | TypeSet(kTfLiteBool));
    if (is_whole && (scientific || shortest || precision >= 0)) {
      return node.Fail("precision, scientific and shortest are only for floats");
    }
    format.flag = fill.size ? *fill.data : 0;
    format.notation = shortest ? 'g' : scientific ? 'e' : 'f';
    format.width = static_cast<int>(Greatest<int64_t>(width, 0));
    if (precision >= 0)
      format.precision = static_cast<int>(Least<int64_t>(precision, kMostPrecision));
    return true;
  }

  bool Run(const Call& call) {
    const TfLiteTensor& input = call.input(0);
    Printer printer(writer);
    if (input.type == kTfLiteString) {
      const Format with_spaces = {format.flag == '-' ? '-' : '\0', 0, format.width};
      return MapStrings(call, writer, [&](Text text) {
        if (format.width) text.size = Least<uint64_t>(text.size, precision);
        return printer.AddPadded(0, text, with_spaces), true;
      });
    }
    if (call.Defers()) return true;
    if (!printer.Read(call, input, widened)) return false;
    writer.Start(call);
    for (size_t k = 0, count = ElementCount(input); k < count; ++k) {
      if (input.type == kTfLiteBool) {
        writer.Add(Data(input)[k] ? Text{"true", 4} : Text{"false", 5});
      } else if (IsAmong(input.type, kIntegers)) {
        printer.AddInteger(k, format);
      } else if (IsComplex(input.type)) {
        writer.Add('('), printer.AddReal(printer.Real(2 * k), format);
        writer.Add(','), printer.AddReal(printer.Real(2 * k + 1), format), writer.Add(')');
      } else {
        printer.AddReal(printer.Real(k), format);
      }
      if (!writer.End()) return false;
    }
    return writer.Write(0, Shape(input));
  }

  Format format;
  Scratch widened;
  StringWriter writer;
};

// A tensor as tf.print shows it, with `shown` elements at each end of a long axis.
class Summary {
 public:
  Summary(StringWriter& writer, const TfLiteTensor& tensor, int64_t shown)
      : writer_(writer), printer_(writer), tensor_(tensor), shown_(shown) {}

  bool Add(const Call& call, Scratch& scratch) {
    const bool is_text = tensor_.type == kTfLiteString;
    if (!(is_text ? texts_.Read(call, tensor_) : printer_.Read(call, tensor_, scratch)))
      return false;
    shown_ = Least<uint64_t>(shown_, ElementCount(tensor_));
    return AddBlock(0, 0), true;
  }

 private:
  void AddBlock(int axis, size_t block) {
    if (axis == Rank(tensor_)) return AddElement(block);
    const int64_t size = Dim(tensor_, axis);
    writer_.Add('[');
    for (int64_t k = 0; k < size && !writer_.is_full(); ++k) {
      const bool is_gap = k == shown_ && size > 2 * shown_;
      if (k || is_gap) {
        const int inner_axes = Rank(tensor_) - axis - 1;
        writer_.Fill('\n', inner_axes), writer_.Fill(' ', inner_axes ? axis + 1 : 1);
      }
      if (is_gap) {
        writer_.Add({"...", 3});
        k = size - shown_ - 1;
      } else {
        AddBlock(axis + 1, block * size + k);
      }
    }
    writer_.Add(']');
  }

  void AddElement(size_t k) {
    if (tensor_.type == kTfLiteString) {
      writer_.Add('"'), AddEscaped(writer_, texts_[k]), writer_.Add('"');
    } else if (IsAmong(tensor_.type, kFloats)) {
      printer_.AddShortReal(k);
    } else {
      printer_.AddInteger(k, {});
    }
  }

  StringWriter& writer_;
  Printer printer_;
  Strings texts_;
  const TfLiteTensor& tensor_;
  int64_t shown_;
};

struct StringFormat : record::StringFormat {
  bool Init(const Node& node) { return summarize || node.Fail("summarize must not be 0"); }

  bool Run(const Call& call) {
    if (call.Defers()) return true;
    writer.Start(call);
    Text rest = template_;
    for (int k = 0;; ++k) {
      const size_t end = placeholder.size ? Find(rest, placeholder) : rest.size;
      if ((end == rest.size) != (k == T)) {
        return call.Fail("the template must have one placeholder for each of the %d inputs",
                         int(T));
      }
      writer.Add(Piece(rest, 0, end));
      if (k == T) return writer.End() && writer.Write(0, Shape());
      if (!Summary(writer, call.input(k), summarize).Add(call, widened)) return false;
      rest = From(rest, end + placeholder.size);
    }
  }

  Scratch widened;
  StringWriter writer;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
