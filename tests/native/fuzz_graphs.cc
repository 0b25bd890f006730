// Builds graphs of every op, mostly well formed, and runs them fused, unfused and as plain
// registrations, twice with different shapes. All must agree on every bit but a NaN's.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstring>

#include "base/catalog.h"
#include "host.h"
#include "kernels/support/native_node.h"

using namespace tflite_ops;

namespace {

constexpr size_t kLargestTensor = 1 << 16;

std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value > 127; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

std::string Field(int number, const std::string& payload) {
  return Varint(number << 3 | 2) + Varint(payload.size()) + payload;
}

std::string Entry(const std::string& name, const std::string& value) {
  return Field(5, Field(1, name) + Field(2, value));
}

std::string Word(uint32_t value) { return std::string(reinterpret_cast<char*>(&value), 4); }

// The FlexBuffer [node_def, node_def]; nothing reads the first, which would be the op's name.
std::string FlexOptions(const std::string& node_def) {
  const uint32_t size = node_def.size();
  return Word(size) + node_def + Word(2) + Word(size + 4) + Word(size + 8) + "\x16\x16\x0a\x2a\x01";
}

class Generator {
 public:
  Generator(const uint8_t* data, size_t size) : data_(data, size), host_(kLargestTensor) {
    // The native ops are harder to give good operands.
    const bool is_small = Below(3) != 2;
    for (int count = is_small ? 1 + Rarely() : Below(8) + 1; count > 0; --count) {
      std::vector<const Op*> choices;
      for (size_t k = 0; k < kOpCount; ++k) {
        if (!is_small || !IsElementwise(kOps[k])) choices.push_back(&kOps[k]);
      }
      const Op& op = *choices[Below(choices.size())];
      IsElementwise(op) ? AddElementwise(op) : AddNative(op);
    }
  }

  Host& host() { return host_; }
  const Ints& outputs() const { return outputs_; }
  // Whether an op draws new numbers at each call, so that no two runs agree.
  bool draws_anew() const { return draws_anew_; }

  void ResizeInputs() {
    for (int tensor : inputs_) Fill(tensor, Shape());
  }

 private:
  int Below(int limit) { return data_.ConsumeIntegralInRange(0, limit - 1); }
  bool Rarely() { return Below(32) == 31; }

  int64_t Integer() {
    constexpr int64_t kExtremes[] = {INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, 65536, 1LL << 32};
    return Rarely() ? data_.PickValueInArray(kExtremes) : (Below(8) + 3) % 8 - 2;
  }

  TfLiteType AnyType() {
    const int choice = Below(32);
    return choice < 6 ? kTfLiteFloat32 : choice < 10 ? kTfLiteInt32 : TfLiteType(choice - 10);
  }

  // From a short list, so that many shapes broadcast.
  int Size() {
    constexpr int kSizes[] = {1, 1, 1, 2, 2, 3, 4, 67, 0, 1000, INT32_MAX};
    return data_.PickValueInArray(kSizes);
  }

  Ints Shape() {
    constexpr int kRanks[] = {0, 0, 1, 1, 1, 2, 2, 3, 4, 5};
    Ints dims(Rarely() ? Below(70) : data_.PickValueInArray(kRanks));
    for (int& size : dims) size = Size();
    return dims;
  }

  std::string Text() {
    constexpr const char* kPieces[] = {"a", "B", " ", "\n", "7", ".", "\\1", "é", "Σ", "\xf0\x9f"};
    std::string text;
    for (int count = Below(6); count > 0; --count) text += data_.PickValueInArray(kPieces);
    return Rarely() ? text + data_.ConsumeRandomLengthString(8) : text;
  }

  // Now and then with a bad count or offset, or cut short.
  void FillStrings(TfLiteTensor& tensor) {
    double count = 1;
    for (int size : *tensor.dims) count *= size;
    if (!(count <= 1000)) return;
    const std::string texts[] = {Text(), Text(), Text()};
    std::string words = Word(count), bytes;
    for (int k = 0; k <= count; ++k) {
      words += Word(4 * (count + 2) + bytes.size());
      if (k < count) bytes += texts[k % 3];
    }
    if (Below(8) == 7)
      words.replace(4 * Below(count + 2), 4, Word(Below(2) ? Integer() : Below(99)));
    bytes = words + bytes;
    tensor.bytes = Rarely() ? Below(bytes.size()) : bytes.size();
    free(tensor.data);
    tensor.data = memcpy(malloc(tensor.bytes), bytes.data(), tensor.bytes);
  }

  // A compiled pattern of any instructions, with loops that no compiler would write.
  std::string Program() {
    const int count = 1 + Below(12), sets = 1 + Below(2);
    const int operand_ends[] = {1, sets, count, 1 << 16, 20};
    std::string bytes;
    const auto add = [&](int value) { bytes += Word(value).substr(0, 2); };
    for (int each : {1, count, sets, Below(count)}) add(each);
    for (int k = 0; k < count; ++k) {
      const int kind = Below(5);
      for (int each : {kind, Below(count), Below(operand_ends[kind])}) add(each);
    }
    for (int k = 0; k < sets; ++k) bytes += std::string(32, ~Below(256));
    if (Below(8) == 7) bytes[Below(bytes.size())] = Below(256);
    return bytes;
  }

  void Fill(int index, const Ints& dims) {
    if (!host_.Resize(index, dims)) host_.Resize(index, {});
    TfLiteTensor& tensor = host_.tensor(index);
    if (tensor.type == kTfLiteString) return FillStrings(tensor);
    const size_t size = TypeSize(tensor.type);
    const bool is_index = tensor.type == kTfLiteInt32 || tensor.type == kTfLiteInt64;
    if (!size) return;
    uint64_t state = Below(256);
    const bool is_tame = tensor.type == kTfLiteFloat32 && state % 2 == 0;
    for (size_t at = 0; at < tensor.bytes; at += size) {
      state = state * 6364136223846793005u + 1442695040888963407u;
      uint64_t bits[2] = {is_index && at < 8 * size ? Integer() : state >> 7 ^ state << 25, state};
      if (is_tame) bits[0] = __builtin_bit_cast(uint32_t, (state >> 60) / 10.0f - 0.2f);
      if (tensor.type == kTfLiteBool) bits[0] &= 1;
      memcpy(static_cast<char*>(tensor.data) + at, bits, size);
    }
  }

  int NewTensor(TfLiteType type, TfLiteAllocationType allocation) {
    constexpr TfLiteType kQuantized[] = {kTfLiteInt8, kTfLiteUInt8, kTfLiteInt16};
    const bool quantizes = type == kTfLiteFloat32 && Below(16) == 15;
    if (quantizes) type = data_.PickValueInArray(kQuantized);
    const int tensor = host_.AddTensor(Rarely() ? AnyType() : type, allocation);
    if (quantizes) {
      host_.Quantize(tensor, Rarely() ? data_.ConsumeFloatingPoint<float>() : 0.03f, Integer());
    }
    ++tensor_count_;
    return tensor;
  }

  int Input(TfLiteType type) {
    if (Rarely()) return Below(tensor_count_ + 1) - 1;
    for (int tensor = tensor_count_ - 1; tensor >= 0; --tensor) {
      if (host_.tensor(tensor).type == type && Below(2)) return tensor;
    }
    const bool is_constant = Below(4) == 3;
    const int tensor = NewTensor(type, is_constant ? kTfLiteMmapRo : kTfLiteArenaRw);
    is_constant ? Fill(tensor, Shape()) : inputs_.push_back(tensor);
    return tensor;
  }

  int Output(TfLiteType type) {
    if (Rarely()) return Below(tensor_count_ + 1) - 1;
    const int tensor = NewTensor(type, kTfLiteArenaRw);
    if (Below(3) != 2) outputs_.push_back(tensor);
    return tensor;
  }

  std::string Attribute(const std::string& name, int kind) {
    constexpr const char* kWords[] = {"VALID", "SAME", ""};
    std::string value;
    if (kind == 0) value = "\x18" + Varint(Integer());
    if (kind == 1) value = "\x25" + Word(data_.ConsumeIntegral<uint32_t>());
    if (kind == 2) value = "\x28" + Varint(Below(2));
    if (kind == 3) value = Field(2, data_.PickValueInArray(kWords));
    if (kind == 4) {
      for (int count = Below(7); count > 0; --count) value += Varint(Integer());
      value = Field(1, Field(3, value));
    }
    return value.empty() ? "" : Entry(name, value);
  }

  void AddElementwise(const Op& op) {
    const Types& types = op.kernels[Below(op.kernel_count)].tensor_types;
    Ints inputs;
    for (int k = 0; k < op.input_count; ++k) inputs.push_back(Input(TfLiteType(types.inputs[k])));
    if (Rarely()) inputs.resize(Below(10), inputs[0]);
    const Ints outputs{Output(TfLiteType(types.output))};
    if (op.builtin_code >= 0 && Below(4) == 3) {
      return host_.AddBuiltin(op.builtin_code, inputs, outputs, Word(Below(6)));
    }
    std::string node_def;
    for (int k = 0; k < op.attribute_count; ++k) {
      node_def +=
          Attribute(op.attributes[k].name, Rarely() ? Below(6) : 1 + op.attributes[k].is_bool);
    }
    host_.AddCustom(op.names[0], inputs, outputs, FlexOptions(node_def));
  }

  TfLiteType TypeAmong(uint32_t types) {
    for (int skipped = Below(__builtin_popcount(types)); skipped > 0; --skipped) types &= types - 1;
    return TfLiteType(__builtin_ctz(types));
  }

  std::string Attribute(const AttributeRule& rule) {
    if (rule.kind == AttributeRule::kCount || rule.kind == AttributeRule::kImplied || Rarely()) {
      return Rarely() ? Attribute(rule.name, Below(6)) : "";
    }
    if (!strcmp(rule.name, "program")) return Entry(rule.name, Field(2, Program()));
    if (!strcmp(rule.name, "input_encoding")) {
      return Entry(rule.name, Field(2, data_.PickValueInArray({"UTF-8", "UTF16LE", "UTF32BE"})));
    }
    if (rule.choices.size)
      return Entry(rule.name, Field(2, rule.choices[Below(rule.choices.size)]));
    return Attribute(rule.name, rule.is_list ? 4 : rule.kind);
  }

  // The value of an attribute that must fit lists of `listed` operands, or nothing.
  std::string Describing(const AttributeRule& rule, int listed) {
    const std::string name = rule.name;
    if (rule.kind == AttributeRule::kCount) {
      return rule.is_list ? Field(1, Field(6, std::string(listed, 1))) : "\x18" + Varint(listed);
    }
    if (name == "input_order") {
      return Field(2,
                   std::string(listed, 'D') + std::string(listed, 'R') + std::string(listed, 'S'));
    }
    constexpr const char* kPartitions[] = {"ROW_SPLITS", "FIRST_DIM_SIZE", "VALUE_ROWIDS"};
    std::string items;
    for (int k = 0; k < listed; ++k) {
      if (name == "row_partition_types") items += Field(2, data_.PickValueInArray(kPartitions));
      if (name == "dense_shapes") items += Field(7, Field(2, "\x08" + Varint(Integer())));
      if (name == "sparse_keys" || name == "dense_keys") items += Field(2, name + Varint(k));
    }
    return items.empty() ? "" : Field(1, items);
  }

  // As its record says. fuzz_calls.cc starts from calls whose sizes fit too.
  void AddNative(const Op& op) {
    const Record& record = *op.native_kernels[0]->record;
    std::map<int, TfLiteType> bound;
    const int listed = Below(4);
    const auto operands = [&](List<OperandRule> rules, auto add) {
      Ints tensors;
      for (const OperandRule& rule : rules) {
        TfLiteType type = TypeAmong(rule.types);
        if (rule.variable >= 0) type = bound.emplace(rule.variable, type).first->second;
        for (int k = rule.count < 0 ? 1 : listed; k > 0; --k) tensors.push_back(add(rule, type));
      }
      return tensors;
    };
    const Ints inputs = operands(record.inputs, [&](const OperandRule& rule, TfLiteType type) {
      if (rule.most_rank == kMaxRank || Rarely()) return Input(type);
      const int tensor = NewTensor(type, Below(2) ? kTfLiteMmapRo : kTfLiteArenaRw);
      Ints dims(data_.ConsumeIntegralInRange(rule.least_rank, rule.most_rank));
      for (int& size : dims) size = Size();
      return Fill(tensor, dims), tensor;
    });
    const Ints outputs =
        operands(record.outputs, [&](const OperandRule&, TfLiteType type) { return Output(type); });
    std::string node_def;
    for (const AttributeRule& rule : record.attributes) {
      const std::string fitting = Describing(rule, listed);
      node_def += fitting.empty() || Rarely() ? Attribute(rule) : Entry(rule.name, fitting);
      draws_anew_ |= !strcmp(rule.name, "seed2") || !strcmp(rule.name, "noise");
    }
    host_.AddCustom(op.names[0], inputs, outputs, FlexOptions(node_def));
  }

  FuzzedDataProvider data_;
  Host host_;
  int tensor_count_ = 0;
  bool draws_anew_ = false;
  Ints inputs_, outputs_;
};

template <class Bits>
void MakeNaNsAlike(std::string& bytes, Bits infinity) {
  for (size_t at = 0; at + sizeof(Bits) <= bytes.size(); at += sizeof(Bits)) {
    Bits bits;
    memcpy(&bits, &bytes[at], sizeof bits);
    if (Bits(bits << 1) > Bits(infinity << 1)) memset(&bytes[at], 0xff, sizeof bits);
  }
}

std::string Values(Host& host, int tensor) {
  std::string bytes = host.Bytes(tensor);
  const TfLiteType type = host.tensor(tensor).type;
  if (type == kTfLiteFloat16) MakeNaNsAlike<uint16_t>(bytes, 0x7c00);
  if (type == kTfLiteBFloat16) MakeNaNsAlike<uint16_t>(bytes, 0x7f80);
  if (type == kTfLiteFloat32 || type == kTfLiteComplex64) MakeNaNsAlike(bytes, 0xffu << 23);
  if (type == kTfLiteFloat64 || type == kTfLiteComplex128) MakeNaNsAlike(bytes, 0x7ffull << 52);
  return bytes;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Generator fused(data, size), unfused(data, size), plain(data, size);
  CHECK(fused.host().Apply(NewDelegate(true), fused.outputs()));
  CHECK(unfused.host().Apply(NewDelegate(false), unfused.outputs()));
  plain.host().UseRegistrations();
  for (int round = 0; round < 2; ++round) {
    for (Generator* each : {&fused, &unfused, &plain}) each->ResizeInputs();
    const bool has_run = fused.host().Run();
    for (Generator* other : {&unfused, &plain}) {
      // This host has no builtins of its own, and refuses large tensors that fusion does without.
      if (!other->host().Run()) continue;
      if (fused.draws_anew()) continue;
      CHECK(has_run);
      for (int tensor : fused.outputs()) {
        const TfLiteType type = fused.host().tensor(tensor).type;
        const bool has_values = TypeSize(type) > 0 || type == kTfLiteString;
        CHECK(!has_values || Values(fused.host(), tensor) == Values(other->host(), tensor));
      }
    }
    // In a bad graph, later nodes have resized the operands of earlier ones by now.
    fused.host().Run(false);
  }
  return 0;
}
