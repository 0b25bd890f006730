// A table's keys or values as rows of bytes, read from a tensor and written to one.
#ifndef TFLITE_OPS_KERNELS_TABLES_ROWS_H_
#define TFLITE_OPS_KERNELS_TABLES_ROWS_H_

#include "kernels/support/kernel.h"
#include "kernels/support/strings.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// What one key or one value is: a scalar or a vector.
struct RowFormat {
  bool operator==(const RowFormat& other) const {
    return type == other.type && rank == other.rank && width == other.width;
  }

  TfLiteType type;
  int rank;
  size_t width;
};

// A row of numbers is their bytes. In a row of strings, each but the last follows its length.
class RowReader {
 public:
  // The tensor must have `count` rows.
  TFLITE_OPS_SHARED bool Open(const Call& call, const TfLiteTensor& tensor, size_t width,
                              size_t count) {
    data_ = tensor.data ? Data(tensor) : "", width_ = width;
    row_bytes_ = width * TypeSize(tensor.type);
    has_strings_ = tensor.type == kTfLiteString && width;
    if (!has_strings_) return true;
    if (!strings_.Read(call, tensor)) return false;
    // The texts fit into the tensor's size, and so do their lengths.
    return width == 1 || !count || (joined_ = call.Reserve(memory_, tensor.bytes, 2));
  }

  Text operator[](size_t k) {
    if (!has_strings_) return {data_ + k * row_bytes_, row_bytes_};
    return width_ == 1 ? strings_[k] : Joined(k);
  }

 private:
  TFLITE_OPS_SHARED Text Joined(size_t row) {
    // Each row has a place of its own, so it lasts as long as the tensor does.
    const size_t first = row * width_;
    char* const start = joined_ + (strings_[first].data - strings_[0].data) + 4 * first;
    char* end = start;
    for (size_t k = 0; k < width_; ++k) {
      const Text text = strings_[first + k];
      const uint32_t size = text.size;
      if (k + 1 < width_) memcpy(end, &size, 4), end += 4;
      memcpy(end, text.data, size), end += size;
    }
    return {start, static_cast<size_t>(end - start)};
  }

  const char* data_;
  char* joined_;
  size_t width_, row_bytes_;
  bool has_strings_;
  Strings strings_;
  Scratch memory_;
};

// Takes one row after another, each of which must last until `Close`.
class RowWriter {
 public:
  TFLITE_OPS_SHARED bool Open(const Call& call, int output, const Shape& shape, size_t width) {
    if (!call.Output(output, shape)) return false;
    const TfLiteTensor& tensor = call.output(output);
    output_ = output, width_ = width, next_number_ = Data(tensor);
    has_strings_ = tensor.type == kTfLiteString;
    return !has_strings_ ||
           (texts_ = next_text_ = call.Reserve<Text>(memory_, ElementCount(tensor)));
  }

  void Add(Text row) {
    if (has_strings_) return AddStrings(row);
    if (row.size == 8) {
      memcpy(next_number_, row.data, 8);
    } else if (row.size) {
      memcpy(next_number_, row.data, row.size);
    }
    next_number_ += row.size;
  }

  TFLITE_OPS_SHARED bool Close(const Call& call) {
    return !has_strings_ || WriteStrings(call, output_, Shape(call.output(output_)),
                                         [&](size_t k) { return texts_[k]; });
  }

 private:
  TFLITE_OPS_SHARED void AddStrings(Text row) {
    for (size_t k = 1; k < width_; ++k) {
      uint32_t size;
      memcpy(&size, row.data, 4);
      *next_text_++ = {row.data + 4, size};
      row = {row.data + 4 + size, row.size - 4 - size};
    }
    if (width_) *next_text_++ = row;
  }

  int output_;
  size_t width_;
  bool has_strings_;
  char* next_number_;
  Text *texts_, *next_text_;
  Scratch memory_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_TABLES_ROWS_H_
