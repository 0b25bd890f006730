#include "elementwise/operation.h"

#include <string.h>

#include "attributes/attributes.h"
#include "base/builtins.h"
#include "base/catalog.h"
#include "base/tensor.h"
#include "elementwise/quantized.h"

namespace tflite_ops {
namespace {

using namespace builtin;

// What the converter makes of a clip to [-1, 1] or [0, 1], as before acos or asin.
bool IsClip(int32_t code) { return code == kReluN1To1 || code == kRelu0To1; }

void Start(const Op& op, Operation* operation, Error& error) {
  error.About(op.names[0]);
  *operation = {};
  operation->op = &op;
  for (int k = 0; k < op.attribute_count; ++k) {
    operation->attributes[k] = op.attributes[k].default_value;
  }
}

uint8_t LoopType(const Format& format) {
  if (format.is_quantized()) return kTfLiteFloat32;
  return TypeSize(format.type) ? format.type : kTfLiteNoType;
}

bool RefuseTypes(const Operation& operation, Error& error) {
  const Op& op = *operation.op;
  const int last = op.input_count - 1;
  error.Fail("got");
  for (int k = 0; k <= last; ++k) {
    const Format& input = operation.inputs[k];
    error.Append("%s %s%s", k ? "," : "", input.is_quantized() ? "quantized " : "",
                 TypeName(input.type));
  }
  uint32_t taken = 0;
  for (int k = 0; k < op.kernel_count; ++k) taken |= 1u << op.kernels[k].tensor_types.inputs[last];
  const bool takes_last = taken >> LoopType(operation.inputs[last]) & 1;
  if (takes_last) error.Append(" with an output of %s", TypeName(operation.output.type));
  error.Append(takes_last ? ", which do not go together; it takes" : ", but takes");
  for (int type = 0; taken >> type; ++type) {
    if (taken >> type & 1) {
      error.Append(" %s%s", TypeName(static_cast<TfLiteType>(type)), taken >> type > 1 ? "," : "");
    }
  }
  return false;
}

// A kernel converts them to the tensors' type, and a double holds every integer only up to 2^53.
bool CheckIntegerAttributes(const Operation& operation, Error& error) {
  const uint8_t type = operation.kernel->loop_types.inputs[0];
  if (type != kTfLiteInt32 && type != kTfLiteInt64) return true;
  const int bits = type == kTfLiteInt32 ? 31 : 53;
  for (int k = 0; k < operation.op->attribute_count; ++k) {
    if (!(__builtin_fabs(operation.attributes[k]) < static_cast<double>(int64_t{1} << bits))) {
      return error.Fail("on these integers, attribute '%s' must be smaller than 2^%d",
                        operation.op->attributes[k].name, bits);
    }
  }
  return true;
}

bool ChooseKernel(Operation& operation, Error& error) {
  Types types{};
  for (int k = 0; k < operation.op->input_count; ++k)
    types.inputs[k] = LoopType(operation.inputs[k]);
  types.output = LoopType(operation.output);
  operation.kernel = FindKernel(*operation.op, types, operation.attributes);
  return operation.kernel ? CheckIntegerAttributes(operation, error)
                          : RefuseTypes(operation, error);
}

bool ReadAttributes(const TfLiteNode& node, Operation& operation, Error& error) {
  const Op& op = *operation.op;
  Attributes attributes(error);
  if (!attributes.Parse(node.custom_initial_data, node.custom_initial_data_size)) return false;
  for (int k = 0; k < op.attribute_count; ++k) {
    const char* name = op.attributes[k].name;
    double& value = operation.attributes[k];
    bool flag = value != 0;
    if (!(op.attributes[k].is_bool ? attributes.Get(name, &flag) : attributes.Get(name, &value))) {
      return false;
    }
    if (op.attributes[k].is_bool) value = flag;
  }
  bool truncates = false;
  if (!attributes.Get("Truncate", &truncates)) return false;
  if (truncates) return error.Fail("attribute 'Truncate' must be false");
  return attributes.CheckNames([&](const AttributeValue& given) {
    const Text name = given.name;
    // These repeat what the tensors say. In a FlexBuffer, only the name tells a type from a number.
    if (given.kind == AttributeValue::kType || name.IsAmong("T Tin Tout SrcT DstT dtype"))
      return true;
    for (int k = 0; k < op.attribute_count; ++k) {
      if (name == op.attributes[k].name) return true;
    }
    // Shapes that do not broadcast are an error here, whatever the second one says.
    return name.IsAmong("Truncate incompatible_shape_error");
  });
}

// The first field of the node's TfLite...Params. The runtime may leave absent options out.
template <typename Field>
Field FirstOption(const TfLiteNode& node) {
  Field field{};
  if (node.builtin_data) memcpy(&field, node.builtin_data, sizeof field);
  return field;
}

bool SetClamp(Interval bounds, Operation& operation, Error& error) {
  operation.is_clamped = true;
  operation.clamp = bounds;
  const TfLiteType type = operation.output.type;
  return type == kTfLiteFloat32 || type == kTfLiteFloat16 || type == kTfLiteBFloat16 ||
         error.Fail("a fused activation is not supported on %s", TypeName(type));
}

bool ReadActivation(const TfLiteNode& node, Operation& operation, Error& error) {
  const auto activation = FirstOption<Activation>(node);
  switch (activation) {
    case kNoActivation:
      return true;
    case kFusedRelu:
      return SetClamp({0}, operation, error);
    case kFusedReluN1To1:
      return SetClamp({-1, 1}, operation, error);
    case kFusedRelu6:
      return SetClamp({0, 6}, operation, error);
  }
  return error.Fail("fused activation %d is not supported", activation);
}

bool ReadBuiltinOptions(const TfLiteNode& node, int32_t code, Operation& operation, Error& error) {
  if (code == kGelu) operation.attributes[0] = FirstOption<uint8_t>(node) != 0;
  if (code == kLeakyRelu) operation.attributes[0] = FirstOption<float>(node);
  operation.needs_equal_ranks = code == kSelect;
  operation.only_clamps = IsClip(code);
  if (IsClip(code)) return SetClamp({code == kRelu0To1 ? 0.0f : -1.0f, 1}, operation, error);
  const bool has_activation = code == kAdd || code == kSub || code == kMul || code == kDiv;
  return !has_activation || ReadActivation(node, operation, error);
}

// Casts and integer-only ops work on the stored values, whatever those stand for.
bool WorksOnRealValues(const Op& op) {
  if (op.builtin_code == kCast) return false;
  for (int k = 0; k < op.kernel_count; ++k) {
    if (op.kernels[k].tensor_types.inputs[op.input_count - 1] == kTfLiteFloat32) return true;
  }
  return false;
}

}  // namespace

bool DescribeOperation(const char* name, const int* types, size_t input_count,
                       const double* attributes, Operation* operation, Error& error) {
  const Op* op = FindOp(name);
  if (!op || !IsElementwise(*op)) {
    return error.Fail("this library has no elementwise op '%.100s'", name);
  }
  Start(*op, operation, error);
  if (input_count != op->input_count) {
    return error.Fail("takes %d input(s), but got %zu", op->input_count, input_count);
  }
  for (size_t k = 0; k < input_count; ++k) {
    operation->inputs[k].type = static_cast<TfLiteType>(types[k]);
  }
  operation->output.type = static_cast<TfLiteType>(types[input_count]);
  for (int k = 0; attributes && k < op->attribute_count; ++k) {
    operation->attributes[k] = op->attributes[k].is_bool ? attributes[k] != 0 : attributes[k];
  }
  return ChooseKernel(*operation, error);
}

const Op* ElementwiseOpOf(const TfLiteRegistration& registration) {
  const int32_t code = registration.builtin_code;
  const int32_t alike = code == kSelect ? kSelectV2 : IsClip(code) ? kRelu : code;
  const Op* op = code != kTfLiteBuiltinCustom ? FindBuiltin(alike)
                 : registration.custom_name   ? FindOp(registration.custom_name)
                                              : nullptr;
  return op && IsElementwise(*op) ? op : nullptr;
}

bool ReadOperation(const TfLiteContext& context, const TfLiteNode& node, const Op& op,
                   int32_t builtin_code, Operation* operation, Error& error) {
  Start(op, operation, error);
  if (!CheckCounts(node.inputs->size, node.outputs->size, op.input_count, 1, error) ||
      !CheckOperands(context, node, op.input_count, error)) {
    return false;
  }
  const bool real_values = WorksOnRealValues(op);
  for (int k = 0; k <= op.input_count; ++k) {
    const bool is_input = k < op.input_count;
    const TfLiteTensor& tensor =
        context.tensors[is_input ? node.inputs->data[k] : node.outputs->data[0]];
    Format& format = is_input ? operation->inputs[k] : operation->output;
    format.type = tensor.type;
    if (real_values && !ReadQuantization(tensor, &format, error)) return false;
  }
  const bool has_options = builtin_code == kTfLiteBuiltinCustom
                               ? ReadAttributes(node, *operation, error)
                               : ReadBuiltinOptions(node, builtin_code, *operation, error);
  return has_options && ChooseKernel(*operation, error);
}

}  // namespace tflite_ops
