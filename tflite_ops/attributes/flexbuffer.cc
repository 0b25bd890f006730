// Reads a node's options from a FlexBuffer. A value nested deeper than a list of shapes is of a
// kind that no op takes, and is passed over.
#include "attributes/attributes.h"
#include "generated/parts.h"

namespace tflite_ops {
namespace {

enum Type {
  kNull = 0,
  kInt = 1,
  kUInt = 2,
  kFloat = 3,
  kKey = 4,
  kString = 5,
  kIndirectInt = 6,
  kIndirectUInt = 7,
  kIndirectFloat = 8,
  kMap = 9,
  kVector = 10,
  kVectorInt = 11,
  kVectorKey = 14,
  kVectorString = 15,
  kVectorInt2 = 16,
  kVectorFloat4 = 24,
  kBlob = 25,
  kBool = 26,
  kVectorBool = 36,
};

struct Value {
  // Where its scalar or its offset is, and in how many bytes.
  size_t at;
  size_t width;
  int type;
  // The width of what an offset leads to.
  size_t target_width;
};

struct Sequence {
  size_t at;
  size_t length;
  size_t width;
};

bool IsWidth(uint64_t width) { return width == 1 || width == 2 || width == 4 || width == 8; }

// A read outside the buffer gives 0 and marks the buffer as malformed.
class Reader {
 public:
  Reader(Text bytes, Attributes& attributes) : bytes_(bytes), attributes_(attributes) {}

  bool Read() {
    const size_t width = Unsigned(bytes_.size - 1, 1);
    if (!Expect(IsWidth(width) && width + 2 <= bytes_.size)) return Malformed();
    const Value root = Typed(bytes_.size - 2 - width, width, bytes_.size - 2);
    if (root.type == kMap) return ReadMap(root);
    if (root.type == kVector) return ReadFlexPair(root);
    return root.type == kNull ||
           attributes_.error().Fail("the options are neither a FlexBuffer map nor a Flex NodeDef");
  }

 private:
  bool Expect(bool condition) { return sound_ = sound_ && condition; }
  bool Holds(size_t at, uint64_t size) {
    return Expect(at <= bytes_.size && size <= bytes_.size - at);
  }
  bool Malformed() { return attributes_.error().Fail("the options are a malformed FlexBuffer"); }

  uint64_t Unsigned(size_t at, size_t width) {
    uint64_t value = 0;
    if (Holds(at, width)) memcpy(&value, bytes_.data + at, width);
    return value;
  }

  int64_t Integer(size_t at, size_t width, bool is_signed) {
    const uint64_t bits = Unsigned(at, width);
    if (!is_signed) return Expect(bits <= INT64_MAX) ? bits : 0;
    const int unused = 64 - 8 * static_cast<int>(width);
    return static_cast<int64_t>(bits << unused) >> unused;
  }

  double Real(size_t at, size_t width) {
    const uint64_t bits = Unsigned(at, width);
    if (width == 8) return __builtin_bit_cast(double, bits);
    Expect(width == 4);
    return __builtin_bit_cast(float, static_cast<uint32_t>(bits));
  }

  Value Typed(size_t at, size_t width, size_t type_at) {
    const int packed = static_cast<int>(Unsigned(type_at, 1));
    return {at, width, packed >> 2, size_t{1} << (packed & 3)};
  }

  size_t Follow(size_t at, size_t width) {
    const uint64_t offset = Unsigned(at, width);
    return Expect(offset <= at) ? at - offset : 0;
  }

  // What has its length just before it. Empty if it does not fit in the buffer.
  Sequence Sized(size_t at, size_t width, size_t bytes_per_item) {
    const uint64_t length = Unsigned(at - width, width);
    const bool fits = Expect(length <= bytes_.size) && Holds(at, length * bytes_per_item);
    return {fits ? at : 0, fits ? static_cast<size_t>(length) : 0, width};
  }

  // A vector or a map: the items, then a type byte for each.
  Sequence Untyped(Value value) {
    return Sized(Follow(value.at, value.width), value.target_width, value.target_width + 1);
  }

  Value Item(Sequence items, size_t index) {
    const size_t types_at = items.at + items.length * items.width;
    return Typed(items.at + index * items.width, items.width, types_at + index);
  }

  Text String(Value value) {
    const Sequence characters = Sized(Follow(value.at, value.width), value.target_width, 1);
    return {bytes_.data + characters.at, characters.length};
  }

  Text Key(size_t at) {
    size_t end = at;
    while (Unsigned(end, 1) != 0) ++end;
    return {bytes_.data + at, end - at};
  }

  // [op name, serialized NodeDef]
  bool ReadFlexPair(Value root) {
    const Sequence pair = Untyped(root);
    if (!Expect(pair.length == 2)) return Malformed();
    const Value second = Item(pair, 1);
    Expect(Item(pair, 0).type == kString && (second.type == kString || second.type == kBlob));
    const Text node_def = String(second);
    return sound_ ? ParseNodeDef(node_def, attributes_) : Malformed();
  }

  bool ReadMap(Value root) {
    const Sequence values = Untyped(root);
    const uint64_t key_width = Unsigned(values.at - 2 * values.width, values.width);
    if (!Expect(IsWidth(key_width))) return Malformed();
    const size_t keys_at = Follow(values.at - 3 * values.width, values.width);
    const Sequence keys = Sized(keys_at, key_width, key_width);
    if (!Expect(keys.length == values.length)) return Malformed();
    for (size_t k = 0; k < values.length; ++k) {
      AttributeValue attribute;
      attribute.name = Key(Follow(keys.at + k * keys.width, keys.width));
      if (!Attributes::IsNote(attribute.name) && !ReadValue(Item(values, k), attribute)) {
        return false;
      }
      if (!sound_) return Malformed();
      if (!attributes_.Add(attribute)) return false;
    }
    return true;
  }

  bool ReadValue(Value value, AttributeValue& attribute) {
    if (value.type >= kIndirectInt && value.type <= kIndirectFloat) {
      value = {Follow(value.at, value.width), value.target_width, value.type - kIndirectInt + kInt,
               0};
    }
    switch (value.type) {
      case kNull:
        attribute.kind = AttributeValue::kNull;
        return true;
      case kInt:
      case kUInt:
      case kBool:
        attribute.kind = value.type == kBool ? AttributeValue::kBool : AttributeValue::kInt;
        attribute.integer = Integer(value.at, value.width, value.type == kInt);
        return true;
      case kFloat:
        attribute.kind = AttributeValue::kFloat;
        attribute.real = Real(value.at, value.width);
        return true;
      case kString:
      case kBlob:
        attribute.kind = AttributeValue::kText;
        attribute.text = String(value);
        return true;
      default:
        // Only native ops take lists.
        return !kHasNativeOps || attribute.depth == kMaxListDepth || ReadList(value, attribute);
    }
  }

  bool ReadList(Value value, AttributeValue& list) {
    // The vectors of fixed length 2, 3 and 4 each come as int, uint and float.
    const bool is_fixed = value.type >= kVectorInt2 && value.type <= kVectorFloat4;
    const bool is_of_numbers = value.type >= kVectorInt && value.type < kVectorKey;
    const int item_type = is_fixed                      ? kInt + (value.type - kVectorInt2) % 3
                          : is_of_numbers               ? kInt + value.type - kVectorInt
                          : value.type == kVectorBool   ? kBool
                          : value.type == kVectorString ? kKey
                                                        : kNull;
    if (item_type == kNull && value.type != kVector) return true;
    const size_t at = Follow(value.at, value.width), width = value.target_width;
    const size_t fixed_length = 2 + (value.type - kVectorInt2) / 3;
    const Sequence items = is_fixed             ? Sequence{at, fixed_length, width}
                           : item_type == kNull ? Untyped(value)
                                                : Sized(at, width, width);
    list.kind = AttributeValue::kList;
    for (size_t k = 0; k < items.length; ++k) {
      const Value typed = {items.at + k * width, width, item_type, 0};
      AttributeValue item;
      item.depth = list.depth + 1;
      if (item_type == kKey) {
        item.kind = AttributeValue::kText;
        item.text = Key(Follow(typed.at, width));
      } else if (!ReadValue(item_type == kNull ? Item(items, k) : typed, item)) {
        return false;
      }
      if (!attributes_.AddItem(list, item)) return false;
    }
    return true;
  }

  const Text bytes_;
  Attributes& attributes_;
  bool sound_ = true;
};

}  // namespace

bool ParseFlexBuffer(Text bytes, Attributes& attributes) {
  return Reader(bytes, attributes).Read();
}

}  // namespace tflite_ops
