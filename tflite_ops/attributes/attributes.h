// A node's attributes, read alike from a custom op's FlexBuffer map and a Flex op's NodeDef.
#ifndef TFLITE_OPS_ATTRIBUTES_ATTRIBUTES_H_
#define TFLITE_OPS_ATTRIBUTES_ATTRIBUTES_H_

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error_message.h"
#include "base/heap.h"

namespace tflite_ops {

constexpr size_t kMaxOptionBytes = 1 << 20;
constexpr size_t kMaxOptionEntries = 64;
constexpr size_t kMaxListLength = 1024;

// Bytes inside the model, with no terminator.
struct Text {
  const char* data = "";
  size_t size = 0;

  bool operator==(Text other) const {
    return size == other.size && !memcmp(data, other.data, size);
  }
  bool operator==(const char* other) const { return *this == Text{other, strlen(other)}; }
  // `words` are separated by spaces.
  bool IsAmong(const char* words) const;
  // The length to print with "%.*s".
  int shown() const { return size < 100 ? static_cast<int>(size) : 100; }
};

struct AttributeValue {
  enum Kind { kOther, kInt, kFloat, kBool, kText, kType, kInts };

  Text name;
  Kind kind = kOther;
  // An int, a bool, or where the list starts among all the lists' items.
  int64_t integer = 0;
  double real = 0;
  Text text;
  size_t length = 0;
};

class Attributes {
 public:
  explicit Attributes(Error& error) : error_(error) {}

  // The bytes must outlive this object. No bytes means no attributes.
  bool Parse(const void* options, size_t size);

  bool Require(const char* name) const;

  // Each leaves `value` alone if the attribute is absent, and fails if it is of another kind.
  bool Get(const char* name, int64_t* value) const;
  bool Get(const char* name, bool* value) const;
  bool Get(const char* name, double* value) const;
  bool Get(const char* name, Text* value) const;
  // A list of exactly `length` integers.
  bool Get(const char* name, int64_t* values, size_t length) const;

  // Fails on an attribute that `is_known` refuses. Those that start with "_" are TensorFlow's notes
  // to itself, and those that give types repeat what the tensors say.
  template <typename Predicate>
  bool CheckNames(Predicate is_known) const {
    for (const AttributeValue& each : values_) {
      if (!IsIgnored(each) && !is_known(each.name)) {
        return error_.Fail("unknown attribute '%.*s'", each.name.shown(), each.name.data);
      }
    }
    return true;
  }

  // For the two parsers.
  bool Add(const AttributeValue& value);
  bool AddItem(AttributeValue& list, int64_t item);
  Error& error() const { return error_; }

 private:
  static bool IsIgnored(const AttributeValue& value);
  const AttributeValue* Find(const char* name) const;
  bool WrongKind(const char* name, const char* expected) const;

  Error& error_;
  Vector<AttributeValue> values_;
  Vector<int64_t> items_;
};

bool ParseFlexBuffer(Text bytes, Attributes& attributes);
bool ParseNodeDef(Text bytes, Attributes& attributes);

}  // namespace tflite_ops

#endif  // TFLITE_OPS_ATTRIBUTES_ATTRIBUTES_H_
