// The wire format of protocol buffers, on bytes that may be anything.
#ifndef TFLITE_OPS_ATTRIBUTES_PROTOBUF_H_
#define TFLITE_OPS_ATTRIBUTES_PROTOBUF_H_

#include "attributes/attributes.h"

namespace tflite_ops::protobuf {

enum WireType { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

constexpr uint64_t Tag(uint64_t field, WireType type) { return field << 3 | type; }

struct Field {
  uint64_t tag;
  uint64_t number;
  Text bytes;
};

// Each Take removes what it reads from the front of `rest`, and fails if that is cut short.
inline bool TakeVarint(Text& rest, uint64_t* value) {
  *value = 0;
  for (int shift = 0; shift < 64 && rest.size > 0; shift += 7) {
    const uint8_t byte = *rest.data++;
    --rest.size;
    *value |= uint64_t{byte & 0x7fu} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

inline bool TakeBytes(Text& rest, uint64_t size, Text* bytes) {
  if (size > rest.size) return false;
  *bytes = {rest.data, static_cast<size_t>(size)};
  rest = {rest.data + bytes->size, rest.size - bytes->size};
  return true;
}

inline bool TakeField(Text& rest, Field* field) {
  if (!TakeVarint(rest, &field->tag) || field->tag >> 3 == 0) return false;
  switch (field->tag & 7) {
    case kVarint:
      return TakeVarint(rest, &field->number);
    case kFixed64:
      return TakeBytes(rest, 8, &field->bytes);
    case kBytes:
      return TakeVarint(rest, &field->number) && TakeBytes(rest, field->number, &field->bytes);
    case kFixed32:
      return TakeBytes(rest, 4, &field->bytes);
    default:
      return false;
  }
}

}  // namespace tflite_ops::protobuf

#endif  // TFLITE_OPS_ATTRIBUTES_PROTOBUF_H_
