// Building a program. tile_runner.cc runs it.
#include "elementwise/program.h"

#include "base/catalog.h"
#include "base/tensor.h"
#include "elementwise/quantized.h"
#include "elementwise/support_kernels.h"

namespace tflite_ops {
namespace {

// Vector instructions per vector, as Kernel::cost counts them.
constexpr int kLoadAndStoreCost = 2, kConversionCost = 8, kLookUpCost = 40, kClampCost = 2;
// Costs only decide how many threads to use, so one width serves for every ISA.
constexpr double kTypicalVectorBytes = 32;

}  // namespace

int Program::AddValue(size_t element_size) {
  has_memory_ &= values_.Push({element_size, kNone, 0, nullptr});
  return static_cast<int>(values_.size()) - 1;
}

int Program::AddInput(TfLiteType type) {
  const int value = AddValue(TypeSize(type));
  has_memory_ &= ports_.Push({value, false, false});
  return value;
}

void Program::AddOutput(int value) { has_memory_ &= ports_.Push({value, true, false}); }

int Program::AddStep(KernelFunction run, size_t block, int cost, const void* attributes,
                     size_t attribute_bytes, const int* inputs, int input_count,
                     TfLiteType output) {
  Step step{};
  step.run = run;
  step.attributes = attributes_.size();
  step.input_count = input_count;
  step.output = AddValue(TypeSize(output));
  step.link = step.held = kNone;
  memcpy(step.inputs, inputs, input_count * sizeof(int));
  for (size_t at = 0; at < attribute_bytes; at += sizeof(double)) {
    double* added = attributes_.Add();
    has_memory_ &= added != nullptr;
    if (added) memcpy(added, static_cast<const char*>(attributes) + at, sizeof(double));
  }
  has_memory_ &= steps_.Push(step);
  if (!has_memory_) return step.output;
  if (block > block_) block_ = block;
  const size_t input_size = values_[inputs[input_count - 1]].element_size,
               output_size = TypeSize(output);
  const size_t widest = input_size > output_size ? input_size : output_size;
  instructions_per_element_ += (cost + kLoadAndStoreCost) * widest / kTypicalVectorBytes;
  return step.output;
}

int Program::AddKernel(const Kernel& kernel, const double* attributes, int attribute_count,
                       const int* inputs, int input_count) {
  const auto output = static_cast<TfLiteType>(kernel.loop_types.output);
  const int value = AddStep(kernel.run[isa_], kernel.block[isa_], kernel.cost, attributes,
                            attribute_count * sizeof(double), inputs, input_count, output);
  if (!has_memory_) return value;
  Step& step = steps_[steps_.size() - 1];
  if (TFLITE_OPS_HAS_LINKS && kernel.link != kNone && kChains[isa_]->codes[kernel.link]) {
    step.link = kernel.link;
  }
  step.element_size = output == kTfLiteFloat64 ? sizeof(double) : sizeof(float);
  return value;
}

int Program::Cast(int value, uint8_t from, uint8_t to) {
  if (from == to) return value;
  // The generator keeps every cast that a kernel of the build needs.
  return AddKernel(*FindKernel(*FindOp("Cast"), {{from}, to}, nullptr), nullptr, 0, &value, 1);
}

int Program::Widen(const Operation& operation, int input, int value) {
  const Format& format = operation.inputs[input];
  if (!format.is_quantized()) {
    return Cast(value, format.type, operation.kernel->loop_types.inputs[input]);
  }
  const ConversionAttributes attributes(format, DomainOf(operation, isa_));
  return AddStep(SupportKernelsFor(isa_).dequantize[QuantizedTypeOf(format)], kMaxBlock,
                 kConversionCost, &attributes, sizeof attributes, &value, 1, kTfLiteFloat32);
}

int Program::Narrow(const Operation& operation, int value) {
  const SupportKernels& support = SupportKernelsFor(isa_);
  if (operation.is_clamped) {
    const double bounds[] = {operation.clamp.low, operation.clamp.high};
    value = AddStep(support.clamp, kMaxBlock, kClampCost, bounds, sizeof bounds, &value, 1,
                    kTfLiteFloat32);
  }
  const Format& format = operation.output;
  if (!format.is_quantized()) return Cast(value, operation.kernel->loop_types.output, format.type);
  const ConversionAttributes attributes(format);
  return AddStep(support.quantize[QuantizedTypeOf(format)], kMaxBlock, kConversionCost, &attributes,
                 sizeof attributes, &value, 1, format.type);
}

int Program::Add(const Operation& operation, const int* inputs) {
  if (HasTable(operation)) {
    uint8_t table[kTableSize];
    FillTable(operation, isa_, table);
    return AddStep(SupportKernelsFor(isa_).look_up, kMaxBlock, kLookUpCost, table, sizeof table,
                   inputs, 1, operation.output.type);
  }
  const Op& op = *operation.op;
  int widened[kMaxInputs];
  for (int k = 0; k < op.input_count; ++k) widened[k] = Widen(operation, k, inputs[k]);
  if (operation.only_clamps) return Narrow(operation, widened[0]);
  return Narrow(operation, AddKernel(*operation.kernel, operation.attributes, op.attribute_count,
                                     widened, op.input_count));
}

// Gives each value a place. A scratch tile is free again after its value's last reader, so a
// sequence of unary steps needs two at most.
bool Program::Finish() {
  if (!has_memory_) return false;
  const int port_count = static_cast<int>(ports_.size());
  for (int k = 0; k < port_count; ++k) values_[ports_[k].value].place = k;
  for (const Step& step : steps_) {
    values_[step.output].last_reader = &step;
    for (int k = 0; k < step.input_count; ++k) {
      ++values_[step.inputs[k]].readers;
      values_[step.inputs[k]].last_reader = &step;
    }
  }
  if (TFLITE_OPS_HAS_LINKS) FormChains();
  Vector<int> free_places, free_after_chain;
  const auto release = [&](const Value& value, const Step& step) {
    if (value.readers > 0 || value.place < port_count) return;
    // A chain goes block by block, so wider values would overwrite the later blocks of a half.
    const bool must_wait = step.links_left && value.element_size != step.element_size;
    has_memory_ &= (must_wait ? free_after_chain : free_places).Push(value.place);
  };
  const auto occupy = [&](Value& value) {
    if (value.place != kNone) return;
    value.place = free_places.size() ? free_places.Pop() : port_count + scratch_tiles_++;
    if (value.element_size > scratch_element_size_) scratch_element_size_ = value.element_size;
  };
  for (Step& step : steps_) {
    Value& result = values_[step.output];
    for (int k = 0; k < step.input_count; ++k) {
      const bool can_overwrite = values_[step.inputs[k]].element_size == result.element_size;
      if (!can_overwrite) occupy(result);
    }
    for (int k = 0; k < step.input_count; ++k) {
      Value& input = values_[step.inputs[k]];
      step.inputs[k] = input.place;
      if (step.input_count == 1 && input.place < port_count) {
        ports_[input.place].feeds_unary_step = true;
      }
      --input.readers;
      release(input, step);
    }
    occupy(result);
    release(result, step);
    step.output = result.place;
    while (step.links_left == 1 && free_after_chain.size()) {
      has_memory_ &= free_places.Push(free_after_chain.Pop());
    }
  }
  return has_memory_;
}

}  // namespace tflite_ops
