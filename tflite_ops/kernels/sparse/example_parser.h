// Reads a serialized tf.train.Example, which may be any bytes:
//
//   Example {1: Features}        Features {1: repeated Entry}        Entry {1: key, 2: Feature}
//   Feature {1: bytes List, or 2: float List, or 3: int64 List}      List {1: repeated value}
#ifndef TFLITE_OPS_KERNELS_SPARSE_EXAMPLE_PARSER_H_
#define TFLITE_OPS_KERNELS_SPARSE_EXAMPLE_PARSER_H_

#include "attributes/protobuf.h"
#include "base/abi.h"

namespace tflite_ops::example {

using namespace protobuf;

// Visits the key and the message of each entry of a map, in order. False if it is malformed.
template <class Visit>
bool ForEachEntry(Text map, Visit visit) {
  for (Field entry, part; map.size;) {
    if (!TakeField(map, &entry) || entry.tag != Tag(1, kBytes)) return false;
    Text key, message;
    while (entry.bytes.size) {
      if (!TakeField(entry.bytes, &part)) return false;
      if (part.tag != Tag(1, kBytes) && part.tag != Tag(2, kBytes)) return false;
      (part.tag == Tag(1, kBytes) ? key : message) = part.bytes;
    }
    visit(key, message);
  }
  return true;
}

// Examples that are joined end to end are one, with the features of all.
template <class Visit>
bool ForEachFeature(Text example, Visit visit) {
  for (Field field; example.size;) {
    if (!TakeField(example, &field)) return false;
    if (field.tag == Tag(1, kBytes) && !ForEachEntry(field.bytes, visit)) return false;
  }
  return true;
}

// Whether a feature's message is empty, or starts with the tag of a list.
inline bool StartsSoundly(Text feature) {
  const uint64_t tag = feature.size ? *feature.data : Tag(1, kBytes);
  return tag == Tag(1, kBytes) || tag == Tag(2, kBytes) || tag == Tag(3, kBytes);
}

// The values of features of one type: floats, int64s, or Texts that point into the examples.
class Values {
 public:
  enum Outcome { kRead, kMalformed, kOtherType, kOutOfMemory };

  void Reset(TfLiteType type) {
    type_ = type, count_ = 0;
    item_size_ = type == kTfLiteString ? sizeof(Text) : type == kTfLiteInt64 ? 8 : 4;
  }

  // An empty message has no type, and no values.
  __attribute__((noinline)) Outcome Append(Text feature) {
    if (!feature.size) return kRead;
    Field list;
    if (!StartsSoundly(feature) || !TakeField(feature, &list) || feature.size) return kMalformed;
    const bool has_texts = type_ == kTfLiteString, has_floats = type_ == kTfLiteFloat32;
    if (list.tag >> 3 != (has_texts ? 1u : has_floats ? 2u : 3u)) return kOtherType;
    const size_t before = count_;
    for (Field field; list.bytes.size;) {
      if (!TakeField(list.bytes, &field)) return kMalformed;
      const bool is_packed = field.tag == Tag(1, kBytes);
      if (!is_packed && (has_texts || field.tag != Tag(1, has_floats ? kFixed32 : kVarint))) {
        return kMalformed;
      }
      // No writer puts more beside packed numbers. TensorFlow would drop it, and protobuf keep it.
      if (is_packed && !has_texts && (list.bytes.size || count_ > before)) return kMalformed;
      if (has_texts) {
        if (!Add(&field.bytes, 1)) return kOutOfMemory;
      } else if (has_floats) {
        if (field.bytes.size % 4) return kMalformed;
        if (!Add(field.bytes.data, field.bytes.size / 4)) return kOutOfMemory;
      } else if (!is_packed) {
        if (!Add(&field.number, 1)) return kOutOfMemory;
      } else {
        if (!MakeRoom(field.bytes.size)) return kOutOfMemory;
        for (uint64_t* to = reinterpret_cast<uint64_t*>(memory_.data()); field.bytes.size;) {
          if (!TakeVarint(field.bytes, to + count_++)) return kMalformed;
        }
      }
    }
    return kRead;
  }

  __attribute__((noinline)) bool Add(const void* items, size_t count) {
    if (!MakeRoom(count)) return false;
    if (count) memcpy(&memory_[count_ * item_size_], items, count * item_size_);
    return count_ += count, true;
  }

  TfLiteType type() const { return type_; }
  size_t count() const { return count_; }
  size_t item_size() const { return item_size_; }
  const char* data() const { return memory_.data(); }

 private:
  bool MakeRoom(size_t more) {
    const uint64_t bytes = (uint64_t{count_} + more) * item_size_;
    return bytes <= memory_.size() || (bytes <= SIZE_MAX / 2 && memory_.Resize(bytes + bytes / 2));
  }

  TfLiteType type_;
  size_t count_, item_size_;
  Vector<char> memory_;
};

}  // namespace tflite_ops::example

#endif  // TFLITE_OPS_KERNELS_SPARSE_EXAMPLE_PARSER_H_
