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
// A list of floats may have one for each word of a vocabulary. So many fit into the options.
constexpr size_t kMaxFloatListLength = 200000;
constexpr int kMaxListDepth = 2;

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
  // A shape is a kList of kInt, or kNull if its rank is unknown.
  enum Kind : uint8_t { kOther, kNull, kInt, kFloat, kBool, kText, kType, kList };

  Text name;
  Kind kind = kOther;
  // It is an item of this many lists. Only a list of shapes has lists in it.
  uint8_t depth = 0;
  // An int, a bool, a TfLiteType, or where the list starts among the items of its depth.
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

  // Null if it is absent.
  const AttributeValue* Find(const char* name) const;
  const AttributeValue& Item(const AttributeValue& list, size_t k) const {
    return items_[list.depth][list.integer + k];
  }

  // Each fails on a value of another kind.
  bool Read(const char* name, const AttributeValue& given, bool* value) const;
  bool Read(const char* name, const AttributeValue& given, double* value) const;
  bool WrongKind(const char* name, const char* expected) const;

  // Leaves `value` alone if the attribute is absent.
  template <typename T>
  bool Get(const char* name, T* value) const {
    const AttributeValue* found = Find(name);
    return !found || Read(name, *found, value);
  }

  // Fails on an attribute that `is_known` refuses, unless it is a note.
  template <typename Predicate>
  bool CheckNames(Predicate is_known) const {
    for (const AttributeValue& each : values_) {
      if (!IsNote(each.name) && !is_known(each)) {
        return error_.Fail("unknown attribute '%.*s'", each.name.shown(), each.name.data);
      }
    }
    return true;
  }

  // TensorFlow's notes to itself, which no op reads.
  static bool IsNote(Text name) { return name.size > 0 && name.data[0] == '_'; }

  // For the two parsers.
  bool Add(const AttributeValue& value);
  bool AddItem(AttributeValue& list, const AttributeValue& item);
  Error& error() const { return error_; }

 private:
  Error& error_;
  Vector<AttributeValue> values_;
  Vector<AttributeValue> items_[kMaxListDepth];
};

bool ParseFlexBuffer(Text bytes, Attributes& attributes);
bool ParseNodeDef(Text bytes, Attributes& attributes);

}  // namespace tflite_ops

#endif  // TFLITE_OPS_ATTRIBUTES_ATTRIBUTES_H_
