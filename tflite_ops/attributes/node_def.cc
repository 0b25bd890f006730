// Reads the attributes of a serialized tensorflow.NodeDef. Nothing recurses: the messages that can
// nest (functions, tensors) are skipped by their length.
#include "attributes/attributes.h"

namespace tflite_ops {
namespace {

enum WireType { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

constexpr uint64_t Tag(uint64_t field, WireType type) { return field << 3 | type; }

constexpr uint64_t kNodeAttribute = Tag(5, kBytes);
constexpr uint64_t kEntryKey = Tag(1, kBytes), kEntryValue = Tag(2, kBytes);
constexpr uint64_t kValueList = Tag(1, kBytes), kValueString = Tag(2, kBytes),
                   kValueInt = Tag(3, kVarint), kValueFloat = Tag(4, kFixed32),
                   kValueBool = Tag(5, kVarint), kValueType = Tag(6, kVarint);
constexpr uint64_t kListInt = Tag(3, kVarint), kListPackedInts = Tag(3, kBytes);

struct Field {
  uint64_t tag;
  uint64_t number;
  Text bytes;
};

// Each Take removes what it reads from the front of `rest`, and fails if that is cut short.
bool TakeVarint(Text& rest, uint64_t* value) {
  *value = 0;
  for (int shift = 0; shift < 64 && rest.size > 0; shift += 7) {
    const uint8_t byte = *rest.data++;
    --rest.size;
    *value |= uint64_t{byte & 0x7fu} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

bool TakeBytes(Text& rest, uint64_t size, Text* bytes) {
  if (size > rest.size) return false;
  *bytes = {rest.data, static_cast<size_t>(size)};
  rest = {rest.data + bytes->size, rest.size - bytes->size};
  return true;
}

bool TakeField(Text& rest, Field* field) {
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

bool Malformed(Attributes& attributes) {
  return attributes.error().Fail("the options hold a malformed NodeDef");
}

template <typename Visit>
bool ForEachField(Text message, Attributes& attributes, Visit visit) {
  while (message.size > 0) {
    Field field{};
    if (!TakeField(message, &field)) return Malformed(attributes);
    if (!visit(field)) return false;
  }
  return true;
}

bool ReadList(Text message, AttributeValue& list, Attributes& attributes) {
  list.kind = AttributeValue::kInts;
  return ForEachField(message, attributes, [&](Field field) {
    if (field.tag == kListInt) return attributes.AddItem(list, field.number);
    if (field.tag != kListPackedInts) list.kind = AttributeValue::kOther;
    while (field.tag == kListPackedInts && field.bytes.size > 0) {
      if (!TakeVarint(field.bytes, &field.number)) return Malformed(attributes);
      if (!attributes.AddItem(list, field.number)) return false;
    }
    return true;
  });
}

bool ReadValue(Text message, AttributeValue& value, Attributes& attributes) {
  return ForEachField(message, attributes, [&](const Field& field) {
    // The fields are a oneof, so the last one counts.
    value = {};
    switch (field.tag) {
      case kValueList:
        return ReadList(field.bytes, value, attributes);
      case kValueString:
        value.kind = AttributeValue::kText;
        value.text = field.bytes;
        break;
      case kValueInt:
      case kValueBool:
        value.kind = field.tag == kValueInt ? AttributeValue::kInt : AttributeValue::kBool;
        value.integer = field.number;
        break;
      case kValueFloat: {
        float real;
        memcpy(&real, field.bytes.data, sizeof real);
        value.kind = AttributeValue::kFloat;
        value.real = real;
        break;
      }
      case kValueType:
        value.kind = AttributeValue::kType;
        break;
    }
    return true;
  });
}

bool ReadEntry(Text message, Attributes& attributes) {
  Text key, encoded;
  AttributeValue value;
  const auto split = [&](const Field& field) {
    if (field.tag == kEntryKey) key = field.bytes;
    if (field.tag == kEntryValue) encoded = field.bytes;
    return true;
  };
  if (!ForEachField(message, attributes, split) || !ReadValue(encoded, value, attributes)) {
    return false;
  }
  value.name = key;
  return attributes.Add(value);
}

}  // namespace

bool ParseNodeDef(Text bytes, Attributes& attributes) {
  return ForEachField(bytes, attributes, [&](const Field& field) {
    if (field.tag == kNodeAttribute) return ReadEntry(field.bytes, attributes);
    return field.tag >> 3 != kNodeAttribute >> 3 || Malformed(attributes);
  });
}

}  // namespace tflite_ops
