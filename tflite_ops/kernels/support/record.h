// An op's record as tables, which the generator fills in, and the checks that follow from them.
// `ops/record.py` makes the same checks in Python.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_RECORD_H_
#define TFLITE_OPS_KERNELS_SUPPORT_RECORD_H_

#include "attributes/attributes.h"
#include "kernels/support/node.h"

namespace tflite_ops {

template <class T>
struct List {
  const T& operator[](size_t k) const { return data[k]; }
  const T* begin() const { return data; }
  const T* end() const { return data + size; }

  const T* data;
  size_t size;
};

// An attribute that is a shape. An unknown size is -1, and so is an unknown rank.
struct Dims {
  const int64_t* sizes;
  int64_t rank;
};

struct OperandRule {
  const char* name;
  // One bit for each TfLiteType.
  uint32_t types;
  // The operands with one variable have one type. -1 for none.
  int8_t variable;
  // The attribute that says how many tensors this stands for, or -1 for one.
  int8_t count;
  uint8_t least_rank, most_rank;
};

struct AttributeRule {
  // A kCount is an integer, or a list whose length counts. A kImplied repeats an operand's type.
  enum Kind : uint8_t { kInt, kFloat, kBool, kString, kType, kShape, kCount, kImplied };

  const char* name;
  Kind kind;
  bool is_list, is_required;
  // Of its field in the op's struct.
  uint16_t offset;
  // Of an integer, or of a list's length.
  int64_t least, most;
  List<const char*> choices;
};

struct Record {
  List<OperandRule> inputs, outputs;
  List<AttributeRule> attributes;
  bool keeps_quantization;
  // The types of input 0 on which it takes over its builtin.
  uint32_t claimed_types;
  // And on every other, if the node is one that TensorFlow could have.
  bool outdoes_builtin;
};

constexpr int kMaxTypeVariables = 16;
// A count that the node's operands have yet to settle.
constexpr int64_t kUnknownCount = -1;

// The base of each op's generated struct, which has a field for each attribute.
struct Fields {
  // Once, when the attributes are in their fields.
  bool Init(const Node&) { return true; }
  // Whether a node of the op's builtin sets the record's `claiming_option`.
  static bool HasClaimingOption(const Node&) { return false; }
};

// What the fields that are lists point into.
using FieldMemory = Vector<Vector<char>>;

bool ReadFields(const Record& record, const Node& node, Fields* fields, FieldMemory& memory);

// Checks the numbers of operands, their types and their quantization, and fills in the counts.
bool CheckAgainst(const Record& record, const Node& node, Fields* fields, bool checks_ranks);

}  // namespace tflite_ops

#endif  // TFLITE_OPS_KERNELS_SUPPORT_RECORD_H_
