#include "attributes/attributes.h"

namespace tflite_ops {

bool Text::IsAmong(const char* words) const {
  while (*words) {
    Text word{words, 0};
    while (words[word.size] && words[word.size] != ' ') ++word.size;
    if (*this == word) return true;
    words += word.size + (words[word.size] == ' ');
  }
  return false;
}

bool Attributes::Parse(const void* options, size_t size) {
  if (!options || size == 0) return true;
  if (size > kMaxOptionBytes) {
    return error_.Fail("options of %zu bytes are past the limit of %zu", size, kMaxOptionBytes);
  }
  return ParseFlexBuffer({static_cast<const char*>(options), size}, *this);
}

bool Attributes::Add(const AttributeValue& value) {
  if (values_.size() == kMaxOptionEntries) {
    return error_.Fail("more attributes than the limit of %zu", kMaxOptionEntries);
  }
  for (const AttributeValue& each : values_) {
    if (each.name == value.name) {
      return error_.Fail("attribute '%.*s' is given twice", value.name.shown(), value.name.data);
    }
  }
  return values_.Push(value) || error_.OutOfMemory();
}

bool Attributes::AddItem(AttributeValue& list, const AttributeValue& item) {
  Vector<AttributeValue>& items = items_[list.depth];
  const bool may_be_long = item.kind == AttributeValue::kFloat && !list.depth;
  const size_t most = may_be_long ? kMaxFloatListLength : kMaxListLength;
  if (list.length >= most || items.size() >= kMaxOptionEntries * kMaxListLength + most) {
    return error_.Fail("a list attribute is longer than the limit of %zu", most);
  }
  if (list.length++ == 0) list.integer = items.size();
  return items.Push(item) || error_.OutOfMemory();
}

const AttributeValue* Attributes::Find(const char* name) const {
  for (const AttributeValue& each : values_) {
    if (each.name == name) return &each;
  }
  return nullptr;
}

bool Attributes::WrongKind(const char* name, const char* expected) const {
  return error_.Fail("attribute '%s' must be %s", name, expected);
}

bool Attributes::Read(const char* name, const AttributeValue& given, bool* value) const {
  const bool is_bit = given.kind == AttributeValue::kInt && (given.integer & ~int64_t{1}) == 0;
  if (given.kind != AttributeValue::kBool && !is_bit) return WrongKind(name, "true or false");
  *value = given.integer != 0;
  return true;
}

bool Attributes::Read(const char* name, const AttributeValue& given, double* value) const {
  const bool is_int = given.kind == AttributeValue::kInt;
  if (given.kind != AttributeValue::kFloat && !is_int) return WrongKind(name, "a number");
  *value = is_int ? static_cast<double>(given.integer) : given.real;
  return true;
}

}  // namespace tflite_ops
