// Building a program. tile_runner.cc runs it.
#include "program.h"

#include "catalog.h"
#include "generated/links.h"
#include "quantized.h"
#include "support_kernels.h"
#include "tensor.h"

namespace tflite_ops {
namespace {

constexpr int kNone = -1;
// Vector instructions per vector, as Kernel::cost counts them.
constexpr int kLoadAndStoreCost = 2, kConversionCost = 8, kLookUpCost = 40, kClampCost = 2;
constexpr int kLongStepCost = 12;
// Costs only decide how many threads to use, so one width serves for every ISA.
constexpr double kTypicalVectorBytes = 32;

}  // namespace

int Program::AddValue(size_t element_size) {
  has_memory_ &= value_sizes_.Push(element_size);
  return static_cast<int>(value_sizes_.size()) - 1;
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
  step.stores = true;
  step.is_long = cost >= kLongStepCost;
  memcpy(step.inputs, inputs, input_count * sizeof(int));
  for (size_t at = 0; at < attribute_bytes; at += sizeof(double)) {
    double* added = attributes_.Add();
    has_memory_ &= added != nullptr;
    if (added) memcpy(added, static_cast<const char*>(attributes) + at, sizeof(double));
  }
  has_memory_ &= steps_.Push(step);
  if (!has_memory_) return step.output;
  if (block > block_) block_ = block;
  const size_t input_size = value_sizes_[inputs[input_count - 1]], output_size = TypeSize(output);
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
  step.link = kernel.link;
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

// Neighbours that can be links form a chain, if any of them hands a value to the next.
void Program::FormChains(const Vector<int>& reader_counts, const Vector<int>& place_of) {
  for (Step *first = steps_.begin(), *end; first != steps_.end(); first = end) {
    end = first + 1;
    while (first->link != kNone && end != steps_.end() && end - first < kMaxLinks &&
           end->link != kNone && end->element_size == first->element_size) {
      ++end;
    }
    bool saves_a_load = false;
    for (Step* step = first + 1; step != end; ++step) {
      const int value = step[-1].output;
      for (int k = step->input_count - 1; k >= 0; --k) {
        if (step->inputs[k] == value) step->held = k;
      }
      step[-1].stores = step->held == kNone || reader_counts[value] > 1 || place_of[value] != kNone;
      saves_a_load |= step->held != kNone;
    }
    if (!saves_a_load) continue;
    block_ = kMaxBlock;
    for (Step* step = first; step != end; ++step) step->links_left = end - step;
  }
}

// Gives each value a place. A scratch tile is free again after its value's last reader, so a chain
// of any length needs two.
bool Program::Finish() {
  const int port_count = static_cast<int>(ports_.size());
  Vector<int> place_of, readers_left, free_places, free_after_chain;
  if (!has_memory_ || !place_of.Assign(value_sizes_.size(), kNone) ||
      !readers_left.Assign(value_sizes_.size(), 0)) {
    return false;
  }
  for (int k = 0; k < port_count; ++k) place_of[ports_[k].value] = k;
  for (const Step& step : steps_) {
    for (int k = 0; k < step.input_count; ++k) ++readers_left[step.inputs[k]];
  }
  if (TFLITE_OPS_HAS_LINKS) FormChains(readers_left, place_of);
  const auto release = [&](int value, const Step& step) {
    if (readers_left[value] > 0 || place_of[value] < port_count) return;
    // A chain goes block by block, so wider values would overwrite the later blocks of a half.
    const bool must_wait = step.links_left && value_sizes_[value] != step.element_size;
    has_memory_ &= (must_wait ? free_after_chain : free_places).Push(place_of[value]);
  };
  const auto occupy = [&](const Step& step) {
    const int value = step.output;
    if (place_of[value] != kNone || !step.stores) return;
    place_of[value] = free_places.size() ? free_places.Pop() : port_count + scratch_tiles_++;
    if (value_sizes_[value] > scratch_element_size_) scratch_element_size_ = value_sizes_[value];
  };
  for (Step& step : steps_) {
    bool can_overwrite = true;
    for (int k = 0; k < step.input_count; ++k) {
      can_overwrite &= value_sizes_[step.inputs[k]] == value_sizes_[step.output];
    }
    if (!can_overwrite) occupy(step);
    for (int k = 0; k < step.input_count; ++k) {
      const int value = step.inputs[k];
      step.inputs[k] = place_of[value];
      if (step.input_count == 1 && place_of[value] != kNone && place_of[value] < port_count) {
        ports_[place_of[value]].feeds_unary_step = true;
      }
      --readers_left[value];
      release(value, step);
    }
    occupy(step);
    release(step.output, step);
    step.output = place_of[step.output];
    while (step.links_left == 1 && free_after_chain.size()) {
      has_memory_ &= free_places.Push(free_after_chain.Pop());
    }
  }
  return has_memory_;
}

}  // namespace tflite_ops
