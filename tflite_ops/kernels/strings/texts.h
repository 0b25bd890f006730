// What the ops on strings share: pieces of a text, and the writing of a tensor of new strings.
#ifndef TFLITE_OPS_KERNELS_STRINGS_TEXTS_H_
#define TFLITE_OPS_KERNELS_STRINGS_TEXTS_H_

#include "kernels/support/kernel.h"
#include "kernels/support/strings.h"

namespace tflite_ops::TFLITE_OPS_ISA {

inline uint8_t ByteAt(Text text, size_t k) { return text.data[k]; }
inline Text Piece(Text text, size_t first, size_t end) { return {text.data + first, end - first}; }
inline Text From(Text text, size_t first) { return Piece(text, first, text.size); }

// These are ASCII's, whatever the app's locale.
inline bool IsSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
inline bool IsDigit(char c) { return c >= '0' && c <= '9'; }
inline bool IsLetter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

inline Text Stripped(Text text) {
  while (text.size && IsSpace(text.data[0])) text = From(text, 1);
  while (text.size && IsSpace(text.data[text.size - 1])) --text.size;
  return text;
}

// The first place from `first` on that has `wanted`, which is not empty, or else the text's size.
TFLITE_OPS_SHARED size_t Find(Text text, Text wanted, size_t first = 0) {
  for (; text.size - first >= wanted.size; ++first) {
    const void* found =
        memchr(text.data + first, *wanted.data, text.size - first - wanted.size + 1);
    if (!found) break;
    first = static_cast<const char*>(found) - text.data;
    if (wanted.size == 1 || !memcmp(found, wanted.data, wanted.size)) return first;
  }
  return text.size;
}

// Of an input whose rank the record has checked to be 0.
TFLITE_OPS_SHARED bool ReadText(const Call& call, int k, Text* text) {
  Strings strings;
  return strings.Read(call, call.input(k)) && (*text = strings[0], true);
}

// Input k divides `count` values into rows.
TFLITE_OPS_SHARED bool ReadRowSplits(const Call& call, int k, const char* name, size_t count,
                                     Integers* splits) {
  if (!call.ReadIntegers(k, name, splits)) return false;
  const Integers& ends = *splits;
  bool rises = ends.size && ends[0] == 0 && uint64_t(ends[ends.size - 1]) == count;
  for (size_t row = 1; rises && row < ends.size; ++row) rises = ends[row - 1] <= ends[row];
  return rises || call.Fail("%s must rise from 0 to the number of values, %zu", name, count);
}

// Into an int32 or int64 tensor.
inline void SetInteger(const TfLiteTensor& tensor, size_t k, int64_t value) {
  if (tensor.type == kTfLiteInt32) {
    Data<int32_t>(tensor)[k] = static_cast<int32_t>(value);
  } else {
    Data<int64_t>(tensor)[k] = value;
  }
}

// Collects strings, piece by piece. Once it is out of room it takes no more, and `End` says so.
class StringWriter {
 public:
  void Start(const Call& call) { call_ = &call, size_ = count_ = 0, is_full_ = false; }

  size_t count() const { return count_; }
  bool is_full() const { return is_full_; }

  // Adds that many bytes to the current string, for the caller to fill. Null if there is no room.
  char* Extend(uint64_t bytes) {
    if (bytes >= bytes_.size() - size_ && !Grow(bytes_, size_ + bytes)) return nullptr;
    size_ += bytes;
    return bytes_.data() + size_ - bytes;
  }

  // Takes back the last bytes of an `Extend` that succeeded.
  void Shorten(size_t bytes) { size_ -= bytes; }

  void Add(char byte) {
    if (char* to = Extend(1)) *to = byte;
  }

  TFLITE_OPS_SHARED void Add(Text text) {
    if (char* to = Extend(text.size)) memcpy(to, text.data, text.size);
  }

  TFLITE_OPS_SHARED void Fill(char byte, int64_t count) {
    if (char* to = count > 0 ? Extend(count) : nullptr) memset(to, byte, count);
  }

  // Ends the current string.
  bool End() {
    if (4 * count_ + 4 >= ends_.size() && !Grow(ends_, 4 * count_ + 4)) return false;
    const uint32_t end = size_;
    memcpy(ends_.data() + 4 * count_++, &end, 4);
    return !is_full_;
  }

  // Adds each run of bytes that are not `divides[byte]` as a string. No branch depends on the
  // text, since the length of a word cannot be predicted.
  TFLITE_OPS_SHARED void AddRuns(Text text, const bool (&divides)[256]) {
    constexpr size_t kChunk = 4096;
    bool is_inside = false;
    for (size_t first = 0; first < text.size; first += kChunk) {
      const size_t length = Least(text.size - first, kChunk), room = 4 * (count_ + length + 1);
      if ((room >= ends_.size() && !Grow(ends_, room)) || !Extend(length)) return;
      char *const bytes = bytes_.data(), *const ends = ends_.data();
      uint32_t size = size_ - length;
      size_t count = count_;
      for (size_t at = first; at < first + length; ++at) {
        const uint8_t byte = ByteAt(text, at);
        const bool stays = !divides[byte];
        bytes[size] = byte, size += stays;
        memcpy(ends + 4 * count, &size, 4);
        count += is_inside > stays, is_inside = stays;
      }
      size_ = size, count_ = count;
    }
    if (is_inside) End();
  }

  // Makes them output k. The shape has as many elements as there are strings.
  TFLITE_OPS_SHARED bool Write(int k, const Shape& shape) const {
    if (is_full_ || !call_->Output(k, shape)) return false;
    TfLiteTensor& output = call_->output(k);
    const uint64_t header = 4 * (uint64_t{count_} + 2);
    if (!AllocateStrings(*call_, output, output.dims->data, Rank(output), header + size_)) {
      return false;
    }
    uint32_t* const words = Data<uint32_t>(output);
    const uint32_t* const ends = reinterpret_cast<const uint32_t*>(ends_.data());
    words[0] = count_, words[1] = header;
    for (size_t at = 0, count = count_; at < count; ++at) words[at + 2] = ends[at] + header;
    if (size_) memcpy(Data(output) + header, bytes_.data(), size_);
    return true;
  }

 private:
  TFLITE_OPS_SHARED bool Grow(Scratch& buffer, uint64_t least) {
    if (is_full_) return false;
    is_full_ = true;
    if (least >= INT32_MAX) return call_->Fail("the strings are past TFLite's limit of 2 GB");
    if (!buffer.Resize(Least<uint64_t>(least + least / 2 + 64, INT32_MAX))) {
      return call_->error().OutOfMemory();
    }
    return is_full_ = false, true;
  }

  const Call* call_ = nullptr;
  // They keep their memory for the next call.
  Scratch bytes_, ends_;
  size_t size_ = 0, count_ = 0;
  bool is_full_ = false;
};

// The whole `Run` of an op that makes one string of each in input 0. `add(text)` gives it to the
// writer, or sets the error and returns false.
template <class Add>
bool MapStrings(const Call& call, StringWriter& writer, Add add) {
  if (call.Defers()) return true;
  Strings texts;
  if (!texts.Read(call, call.input(0))) return false;
  writer.Start(call);
  for (size_t k = 0; k < texts.size; ++k) {
    if (!add(texts[k]) || !writer.End()) return false;
  }
  return writer.Write(0, Shape(call.input(0)));
}

// Likewise for one that makes a number of each, with `set(k, text)`.
template <class Set>
bool MeasureStrings(const Call& call, Set set) {
  if (!call.Output(0, Shape(call.input(0)))) return false;
  if (call.preparing()) return true;
  Strings texts;
  if (!texts.Read(call, call.input(0))) return false;
  for (size_t k = 0; k < texts.size; ++k) {
    if (!set(k, texts[k])) return false;
  }
  return true;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_STRINGS_TEXTS_H_
