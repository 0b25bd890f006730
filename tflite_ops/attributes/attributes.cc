#include "attributes/attributes.h"

namespace tflite_ops {
namespace {

// A FlexBuffer map stores a type as a plain integer, so only the name tells.
constexpr const char* kTypeAttributes =
    "T Tin Tout SrcT DstT Ta Tb Taxis Tidx Tlen Tperm Tshift Index dtype element_dtype out_type "
    "shape_type Tindices Tmultiples Tpaddings Tparams Tshape index_type output_type";

}  // namespace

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

bool Attributes::AddItem(AttributeValue& list, int64_t item) {
  if (list.length == kMaxListLength) {
    return error_.Fail("a list attribute is longer than the limit of %zu", kMaxListLength);
  }
  if (list.length++ == 0) list.integer = items_.size();
  return items_.Push(item) || error_.OutOfMemory();
}

bool Attributes::IsIgnored(const AttributeValue& value) {
  if (value.name.size > 0 && value.name.data[0] == '_') return true;
  return value.kind == AttributeValue::kType || value.name.IsAmong(kTypeAttributes);
}

const AttributeValue* Attributes::Find(const char* name) const {
  for (const AttributeValue& each : values_) {
    if (each.name == name) return &each;
  }
  return nullptr;
}

bool Attributes::Require(const char* name) const {
  return Find(name) || error_.Fail("attribute '%s' is missing", name);
}

bool Attributes::WrongKind(const char* name, const char* expected) const {
  return error_.Fail("attribute '%s' must be %s", name, expected);
}

bool Attributes::Get(const char* name, int64_t* value) const {
  const AttributeValue* found = Find(name);
  if (!found) return true;
  if (found->kind != AttributeValue::kInt) return WrongKind(name, "an integer");
  *value = found->integer;
  return true;
}

bool Attributes::Get(const char* name, bool* value) const {
  const AttributeValue* found = Find(name);
  if (!found) return true;
  const bool is_bit = found->kind == AttributeValue::kInt && (found->integer & ~int64_t{1}) == 0;
  if (found->kind != AttributeValue::kBool && !is_bit) return WrongKind(name, "true or false");
  *value = found->integer != 0;
  return true;
}

bool Attributes::Get(const char* name, double* value) const {
  const AttributeValue* found = Find(name);
  if (!found) return true;
  const bool is_int = found->kind == AttributeValue::kInt;
  if (found->kind != AttributeValue::kFloat && !is_int) return WrongKind(name, "a number");
  *value = is_int ? static_cast<double>(found->integer) : found->real;
  return true;
}

bool Attributes::Get(const char* name, Text* value) const {
  const AttributeValue* found = Find(name);
  if (!found) return true;
  if (found->kind != AttributeValue::kText) return WrongKind(name, "a string");
  *value = found->text;
  return true;
}

bool Attributes::Get(const char* name, int64_t* values, size_t length) const {
  const AttributeValue* found = Find(name);
  if (!found) return true;
  if (found->kind != AttributeValue::kInts || found->length != length) {
    return error_.Fail("attribute '%s' must be a list of %zu integers", name, length);
  }
  for (size_t k = 0; k < length; ++k) values[k] = items_[found->integer + k];
  return true;
}

}  // namespace tflite_ops
