#include "elementwise/partition.h"

#include "base/disjoint_sets.h"
#include "base/tensor.h"

namespace tflite_ops {
namespace {

constexpr int kNone = -1;

// A broadcast that stretches a 1 raises this. One that only adds axes of 1 moves no element.
int Height(Shape shape) {
  int height = 0;
  for (int axis = 0; axis < shape.rank; ++axis) height += shape.dims[axis] != 1;
  return height;
}

}  // namespace

bool Partition::HasTensor(int value) const {
  const Dataflow::Value& facts = dataflow_.values()[value];
  return facts.is_output || facts.producer == Dataflow::kFromOutside;
}

// Numbers the loops so that each comes after those that it reads from.
bool Partition::AssignLoops(Vector<int>& loop_of) const {
  const auto& instructions = dataflow_.instructions();
  const int count = static_cast<int>(instructions.size());
  DisjointSets connected;
  if (!loop_of.Resize(count) || !connected.Reset(count)) return false;
  if (!fuses_) {
    for (int k = 0; k < count; ++k) loop_of[k] = k;
    return true;
  }
  const auto height_of = [&](int k) { return Height(dataflow_.ShapeOf(instructions[k].output)); };
  for (int k = 0; k < count; ++k) {
    for (int input = 0; input < instructions[k].operation.op->input_count; ++input) {
      const int producer = dataflow_.values()[instructions[k].inputs[input]].producer;
      if (producer != Dataflow::kFromOutside && height_of(producer) == height_of(k)) {
        connected.Join(producer, k);
      }
    }
  }
  // A counting sort by height.
  int next_at_height[kMaxRank + 2] = {};
  for (int k = 0; k < count; ++k) {
    if (connected.Root(k) == k) ++next_at_height[height_of(k) + 1];
  }
  for (int height = 1; height <= kMaxRank; ++height) {
    next_at_height[height] += next_at_height[height - 1];
  }
  for (int k = 0; k < count; ++k) {
    const int root = connected.Root(k);
    loop_of[k] = root == k ? next_at_height[height_of(k)]++ : loop_of[root];
  }
  return true;
}

bool Partition::Compile() {
  const auto& instructions = dataflow_.instructions();
  const auto& values = dataflow_.values();
  const int count = static_cast<int>(instructions.size());
  struct Use {
    bool crosses_loops;
    // The last loop to have met the value, and what its program calls it.
    int loop;
    int name;
  };
  Vector<Use> uses;
  Vector<int> first_in_loop, next_in_loop;
  if (!uses.Assign(values.size(), {false, kNone, 0}) || !first_in_loop.Assign(count, kNone) ||
      !next_in_loop.Resize(count)) {
    return false;
  }
  for (int k = count - 1; k >= 0; --k) {
    next_in_loop[k] = first_in_loop[loop_of_[k]];
    first_in_loop[loop_of_[k]] = k;
    for (int input = 0; input < instructions[k].operation.op->input_count; ++input) {
      const int value = instructions[k].inputs[input], producer = values[value].producer;
      uses[value].crosses_loops |=
          producer != Dataflow::kFromOutside && loop_of_[producer] != loop_of_[k];
    }
  }

  loops_.Clear();
  for (int number = 0; number < count && first_in_loop[number] != kNone; ++number) {
    Loop* loop = loops_.Add();
    if (!loop) return false;
    loop->first = &instructions[first_in_loop[number]];
    Program& program = loop->program;
    program.Start(isa_);
    for (int k = first_in_loop[number]; k != kNone; k = next_in_loop[k]) {
      const Dataflow::Instruction& instruction = instructions[k];
      int names[kMaxInputs];
      for (int input = 0; input < instruction.operation.op->input_count; ++input) {
        const int value = instruction.inputs[input];
        if (uses[value].loop != number) {
          uses[value].loop = number;
          uses[value].name = program.AddInput(values[value].type);
          if (!loop->values.Push(value)) return false;
        }
        names[input] = uses[value].name;
      }
      Use& result = uses[instruction.output];
      result.loop = number;
      result.name = program.Add(instruction.operation, names);
      if (result.crosses_loops || values[instruction.output].is_output) {
        program.AddOutput(result.name);
        if (!loop->values.Push(instruction.output)) return false;
      }
    }
    if (!program.Finish()) return false;
  }
  return true;
}

bool Partition::LayOut(Loop& loop) {
  constexpr size_t kAlignment = 64;
  const Shape space = dataflow_.ShapeOf(loop.first->output);
  loop.count = ElementCount(space.dims, space.rank);
  if (!loop.operands.Resize(loop.values.size()) ||
      !loop.axes.Resize(loop.values.size() * space.rank)) {
    return false;
  }
  for (size_t k = 0; k < loop.values.size(); ++k) {
    const int value = loop.values[k];
    const Shape shape = dataflow_.ShapeOf(value);
    const size_t element_size = TypeSize(dataflow_.values()[value].type);
    Axis* axes = loop.axes.data() + k * space.rank;
    ptrdiff_t bytes = element_size;
    for (int axis = 0; axis < space.rank; ++axis) {
      const int size = shape.FromEnd(axis);
      axes[axis] = {static_cast<size_t>(space.FromEnd(axis)), size == 1 ? 0 : bytes};
      bytes *= size;
    }
    loop.operands[k] = MakeOperand(nullptr, element_size, axes, loop.count ? space.rank : 0);

    Storage& storage = storage_[value];
    if (storage.bytes == 0 && !HasTensor(value)) {
      storage.offset = buffer_bytes_;
      const size_t padded = (bytes + kAlignment - 1) / kAlignment * kAlignment;
      if (__builtin_add_overflow(buffer_bytes_, padded, &buffer_bytes_)) return false;
    }
    storage.bytes = bytes;
  }
  return true;
}

bool Partition::Plan() {
  // Most resizes leave the loops as they are, and then their programs and tables still hold.
  Vector<int> loop_of;
  if (!AssignLoops(loop_of)) return false;
  const size_t bytes = loop_of.size() * sizeof(int);
  if (loop_of_.size() != loop_of.size() || memcmp(loop_of_.data(), loop_of.data(), bytes)) {
    if (!loop_of_.Resize(loop_of.size())) return false;
    memcpy(loop_of_.data(), loop_of.data(), bytes);
    if (!Compile()) {
      loop_of_.Clear();
      return false;
    }
  }
  buffer_bytes_ = 0;
  if (!storage_.Assign(dataflow_.values().size(), {0, 0})) return false;
  for (Loop& loop : loops_) {
    if (!LayOut(loop)) return false;
  }
  return buffer_.Resize(buffer_bytes_);
}

bool Partition::Prepare(TfLiteContext* context, Error& error) {
  // A loop with dynamic tensors prepares its body again at every step.
  if (!is_planned_ || !dataflow_.IsCurrent(*context)) {
    is_planned_ = false;
    if (!dataflow_.InferShapes(*context, error)) return false;
    if (!Plan()) return error.OutOfMemory();
    is_planned_ = true;
  }
  for (const Dataflow::Instruction& instruction : dataflow_.instructions()) {
    const Dataflow::Value& value = dataflow_.values()[instruction.output];
    if (!value.is_output) continue;
    error.About(instruction.operation.op->names[0]);
    const Shape shape = dataflow_.ShapeOf(instruction.output);
    if (!Resize(context, context->tensors[value.tensor], shape.dims, shape.rank, error))
      return false;
  }
  return true;
}

bool Partition::Eval(const TfLiteContext& context, Error& error) {
  if (!is_planned_) return error.Fail("cannot run after a failed resize");
  for (Loop& loop : loops_) {
    if (loop.count == 0) continue;
    error.About(loop.first->operation.op->names[0]);
    for (size_t k = 0; k < loop.values.size(); ++k) {
      const int value = loop.values[k];
      if (HasTensor(value)) {
        const TfLiteTensor& tensor = context.tensors[dataflow_.values()[value].tensor];
        if (!CheckData(tensor, storage_[value].bytes, error)) return false;
        loop.operands[k].data = static_cast<char*>(tensor.data);
      } else {
        loop.operands[k].data = buffer_.data() + storage_[value].offset;
      }
    }
    if (!loop.program.Run(loop.operands.data(), loop.count, context.recommended_num_threads)) {
      return error.OutOfMemory();
    }
  }
  return true;
}

}  // namespace tflite_ops
