#include "kernels/support/record.h"

namespace tflite_ops {
namespace {

using Rule = AttributeRule;
using Value = AttributeValue;

template <class T>
T& FieldOf(Fields* fields, const Rule& rule) {
  return *reinterpret_cast<T*>(reinterpret_cast<char*>(fields) + rule.offset);
}

// A FlexBuffer has the schema's number for a type.
TfLiteType TypeInSchema(int64_t number) {
  if (number == 0 || number == 1) return number ? kTfLiteFloat16 : kTfLiteFloat32;
  if (number < 0 || number >= kTfLiteBFloat16) return kTfLiteNoType;
  return static_cast<TfLiteType>(number < kTfLiteFloat16 ? number : number + 1);
}

class FieldReader {
 public:
  FieldReader(const Attributes& given, const Rule& rule, FieldMemory& memory)
      : given_(given), rule_(rule), memory_(memory), error_(given.error()) {}

  bool Read(const Value& value, Fields* fields) {
    switch (rule_.kind) {
      case Rule::kInt:
        return ReadField<int64_t>(value, fields);
      case Rule::kFloat:
        return ReadField<float>(value, fields);
      case Rule::kBool:
        return ReadField<bool>(value, fields);
      case Rule::kString:
        return ReadField<Text>(value, fields);
      case Rule::kType:
        return ReadField<TfLiteType>(value, fields);
      case Rule::kShape:
        return ReadField<Dims>(value, fields);
      case Rule::kCount: {
        int64_t& count = FieldOf<int64_t>(fields, rule_) = value.length;
        List<TfLiteType> types;
        return (rule_.is_list ? ReadList(value, &types) : ReadItem(value, &count)) &&
               IsAllowed(count);
      }
      case Rule::kImplied:
        return true;
    }
  }

 private:
  template <class T>
  bool ReadField(const Value& value, Fields* fields) {
    if (!rule_.is_list) {
      T& field = FieldOf<T>(fields, rule_);
      return ReadItem(value, &field) && IsAllowed(field);
    }
    List<T>& field = FieldOf<List<T>>(fields, rule_);
    return ReadList(value, &field) && IsAllowed(static_cast<int64_t>(field.size));
  }

  bool IsList(const Value& value) {
    return value.kind == Value::kList || given_.WrongKind(rule_.name, "a list");
  }

  template <class T>
  bool ReadList(const Value& value, List<T>* list) {
    if (!IsList(value)) return false;
    Vector<char>* bytes = memory_.Add();
    if (!bytes || !bytes->Resize(value.length * sizeof(T))) return error_.OutOfMemory();
    T* items = reinterpret_cast<T*>(bytes->data());
    for (size_t k = 0; k < value.length; ++k) {
      if (!ReadItem(given_.Item(value, k), items + k)) return false;
    }
    *list = {items, value.length};
    return true;
  }

  bool ReadItem(const Value& value, int64_t* item) {
    *item = value.integer;
    return value.kind == Value::kInt || given_.WrongKind(rule_.name, "an integer");
  }

  bool ReadItem(const Value& value, bool* item) { return given_.Read(rule_.name, value, item); }

  bool ReadItem(const Value& value, float* item) {
    double real = 0;
    return given_.Read(rule_.name, value, &real) && (*item = static_cast<float>(real), true);
  }

  bool ReadItem(const Value& value, Text* item) {
    *item = value.text;
    return value.kind == Value::kText || given_.WrongKind(rule_.name, "a string");
  }

  bool ReadItem(const Value& value, TfLiteType* item) {
    const bool is_type = value.kind == Value::kType;
    *item = is_type ? static_cast<TfLiteType>(value.integer) : TypeInSchema(value.integer);
    return is_type || value.kind == Value::kInt || given_.WrongKind(rule_.name, "a type");
  }

  bool ReadItem(const Value& value, Dims* item) {
    List<int64_t> sizes = {};
    const bool has_rank = value.kind != Value::kNull;
    if (has_rank && !ReadList(value, &sizes)) return false;
    *item = {sizes.data, has_rank ? static_cast<int64_t>(sizes.size) : -1};
    return true;
  }

  template <class T>
  bool IsAllowed(const T&) {
    return true;
  }

  bool IsAllowed(int64_t number) {
    if (number >= rule_.least && number <= rule_.most) return true;
    const bool is_low = number < rule_.least;
    return error_.Fail("%s%s is %lld, and must be at %s %lld",
                       rule_.is_list ? "the length of " : "", rule_.name,
                       static_cast<long long>(number), is_low ? "least" : "most",
                       static_cast<long long>(is_low ? rule_.least : rule_.most));
  }

  bool IsAllowed(Text text) {
    const List<const char*> choices = rule_.choices;
    for (const char* choice : choices) {
      if (text == choice) return true;
    }
    if (!choices.size) return true;
    error_.Fail("%s is '%.*s', and must be", rule_.name, text.shown(), text.data);
    for (size_t k = 0; k < choices.size; ++k) {
      error_.Append("%s'%s'", !k ? " " : k + 1 == choices.size ? " or " : ", ", choices[k]);
    }
    return false;
  }

  const Attributes& given_;
  const Rule& rule_;
  FieldMemory& memory_;
  Error& error_;
};

class OperandChecker {
 public:
  OperandChecker(const Record& record, const Node& node, Fields* fields, bool checks_ranks)
      : record_(record), node_(node), fields_(fields), checks_ranks_(checks_ranks) {}

  bool Check() {
    const int inputs = Total(record_.inputs, node_.input_count());
    const int outputs = Total(record_.outputs, node_.output_count());
    if (inputs < 0 || outputs < 0) {
      return node_.Fail(
          "its options do not say how long its lists of operands are; convert the model's source "
          "with tflite-ops");
    }
    return node_.ExpectCounts(inputs, outputs) && CheckEach(record_.inputs, 0) &&
           CheckEach(record_.outputs, inputs) && CheckQuantization(inputs + outputs);
  }

 private:
  const TfLiteTensor& Operand(int k) const {
    const int inputs = node_.input_count();
    return k < inputs ? node_.input(k) : node_.output(k - inputs);
  }

  int64_t Count(const OperandRule& rule) const {
    return rule.count < 0 ? 1 : FieldOf<int64_t>(fields_, record_.attributes[rule.count]);
  }

  // How many tensors the rules ask for. A count that was left out is the one that fits best.
  int Total(List<OperandRule> rules, int given) const {
    int64_t known = 0, unknown = 0;
    const Rule* counter = nullptr;
    for (const OperandRule& rule : rules) {
      if (Count(rule) != kUnknownCount) {
        known += Count(rule) < INT32_MAX ? Count(rule) : INT32_MAX;
      } else if (!unknown++) {
        counter = &record_.attributes[rule.count];
      } else if (counter != &record_.attributes[rule.count]) {
        return -1;
      }
    }
    if (counter) {
      int64_t count = (given - known) / unknown;
      count = count < counter->least  ? counter->least
              : count > counter->most ? counter->most
                                      : count;
      FieldOf<int64_t>(fields_, *counter) = count;
      known += count * unknown;
    }
    return known < INT32_MAX ? known : INT32_MAX;
  }

  bool CheckEach(List<OperandRule> rules, int next) {
    for (const OperandRule& rule : rules) {
      for (int64_t left = Count(rule); left > 0; --left) {
        const TfLiteTensor& tensor = Operand(next++);
        const uint32_t bound = rule.variable < 0 ? 0 : bound_[rule.variable];
        if (!node_.ExpectType(tensor, rule.name, bound ? bound : rule.types)) return false;
        if (rule.variable >= 0) bound_[rule.variable] = TypeSet(tensor.type);
        // A builtin takes any one value for a scalar.
        const bool is_scalar =
            !rule.most_rank && node_.builtin_options() && ElementCount(tensor) == 1;
        if (checks_ranks_ && !is_scalar &&
            !node_.ExpectRank(tensor, rule.name, rule.least_rank, rule.most_rank)) {
          return false;
        }
      }
    }
    return true;
  }

  // An op that only moves values can keep their steps, if its data has one scale and zero point.
  bool CheckQuantization(int count) const {
    int first = 0;
    while (first < count && !IsQuantized(Operand(first))) ++first;
    if (first == count) return true;
    if (!record_.keeps_quantization) {
      return node_.Fail("it takes no quantized tensors; put DEQUANTIZE before it");
    }
    const TfLiteTensor& quantized = Operand(first);
    for (int k = 0; k < count; ++k) {
      // With a scale for each channel, `params` has a scale of 0.
      const bool is_alike = quantized.params.scale > 0 &&
                            !memcmp(&Operand(k).params, &quantized.params, sizeof quantized.params);
      if (Operand(k).type == quantized.type && !is_alike) {
        return node_.Fail("its quantized tensors must all have one scale and one zero point");
      }
    }
    return true;
  }

  const Record& record_;
  const Node& node_;
  Fields* const fields_;
  const bool checks_ranks_;
  uint32_t bound_[kMaxTypeVariables] = {};
};

}  // namespace

bool ReadFields(const Record& record, const Node& node, Fields* fields, FieldMemory& memory) {
  Attributes given(node.error());
  const auto is_known = [&](const Value& value) {
    for (const Rule& rule : record.attributes) {
      if (value.name == rule.name) return true;
    }
    return false;
  };
  if (!given.Parse(node.raw()->custom_initial_data, node.raw()->custom_initial_data_size) ||
      !given.CheckNames(is_known)) {
    return false;
  }
  for (const Rule& rule : record.attributes) {
    const Value* value = given.Find(rule.name);
    if (!value && rule.is_required && !node.builtin_options()) {
      return node.Fail("attribute '%s' is missing", rule.name);
    }
    if (value && !FieldReader(given, rule, memory).Read(*value, fields)) return false;
  }
  return true;
}

bool CheckAgainst(const Record& record, const Node& node, Fields* fields, bool checks_ranks) {
  return OperandChecker(record, node, fields, checks_ranks).Check();
}

}  // namespace tflite_ops
