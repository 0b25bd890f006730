// Reads the attributes of a serialized tensorflow.NodeDef. The messages that can nest without limit
// are not opened: a function is skipped, and a tensor is kept as its bytes.
#include "attributes/attributes.h"
#include "attributes/protobuf.h"
#include "generated/parts.h"

namespace tflite_ops {
namespace {

using namespace protobuf;

constexpr uint64_t kNodeAttribute = Tag(5, kBytes);
constexpr uint64_t kEntryKey = Tag(1, kBytes), kEntryValue = Tag(2, kBytes);
// A list has the same fields as a value, and may pack its numbers.
constexpr uint64_t kValueList = Tag(1, kBytes), kValueString = Tag(2, kBytes),
                   kValueInt = Tag(3, kVarint), kValueFloat = Tag(4, kFixed32),
                   kValueBool = Tag(5, kVarint), kValueType = Tag(6, kVarint),
                   kValueShape = Tag(7, kBytes), kValueTensor = Tag(8, kBytes);
constexpr uint64_t kShapeAxis = Tag(2, kBytes), kShapeIsUnranked = Tag(3, kVarint);
constexpr uint64_t kAxisSize = Tag(1, kVarint);

// The TfLiteType of each of TensorFlow's DataType.
constexpr uint8_t kTypes[] = {0, 1, 11, 2, 3, 7,  9,  5,  8,  4,  6,  0,
                              0, 0, 19, 0, 0, 17, 12, 10, 14, 15, 16, 13};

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

bool ReadShape(Text message, AttributeValue& shape, Attributes& attributes) {
  shape.kind = AttributeValue::kList;
  return ForEachField(message, attributes, [&](const Field& field) {
    if (field.tag == kShapeIsUnranked && field.number) shape.kind = AttributeValue::kNull;
    if (field.tag != kShapeAxis) return true;
    AttributeValue size;
    size.kind = AttributeValue::kInt;
    const auto read_size = [&](const Field& each) {
      if (each.tag == kAxisSize) size.integer = each.number;
      return true;
    };
    return ForEachField(field.bytes, attributes, read_size) && attributes.AddItem(shape, size);
  });
}

// Anything but a list.
bool ReadItem(const Field& field, AttributeValue& value, Attributes& attributes) {
  switch (field.tag) {
    case kValueString:
    case kValueTensor:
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
      if (kHasNativeOps && field.number < sizeof kTypes) value.integer = kTypes[field.number];
      break;
    case kValueShape:
      return !kHasNativeOps || ReadShape(field.bytes, value, attributes);
  }
  return true;
}

bool ReadList(Text message, AttributeValue& list, Attributes& attributes) {
  list.kind = AttributeValue::kList;
  const auto add = [&](const Field& field) {
    AttributeValue item;
    item.depth = 1;
    return ReadItem(field, item, attributes) && attributes.AddItem(list, item);
  };
  return ForEachField(message, attributes, [&](Field field) {
    const uint64_t number = field.tag >> 3;
    const bool is_numeric = number >= kValueInt >> 3 && number <= kValueType >> 3;
    if (!is_numeric || (field.tag & 7) != kBytes) return add(field);
    const bool is_float = number == kValueFloat >> 3;
    Field each = {Tag(number, is_float ? kFixed32 : kVarint), 0, {}};
    for (Text& rest = field.bytes; rest.size > 0;) {
      const bool is_whole =
          is_float ? TakeBytes(rest, 4, &each.bytes) : TakeVarint(rest, &each.number);
      if (!(is_whole ? add(each) : Malformed(attributes))) return false;
    }
    return true;
  });
}

bool ReadValue(Text message, AttributeValue& value, Attributes& attributes) {
  return ForEachField(message, attributes, [&](const Field& field) {
    // The fields are a oneof, so the last one counts.
    value = {};
    if (field.tag != kValueList) return ReadItem(field, value, attributes);
    // Only native ops take lists.
    return !kHasNativeOps || ReadList(field.bytes, value, attributes);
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
  if (!ForEachField(message, attributes, split)) return false;
  if (!Attributes::IsNote(key) && !ReadValue(encoded, value, attributes)) return false;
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
