// A run of kernels over arrays of one shape: one op, an op with its casts, or a fused group.
#ifndef TFLITE_OPS_ELEMENTWISE_PROGRAM_H_
#define TFLITE_OPS_ELEMENTWISE_PROGRAM_H_

#include <stddef.h>
#include <stdint.h>

#include "base/heap.h"
#include "elementwise/layout.h"
#include "elementwise/operation.h"
#include "generated/links.h"

namespace tflite_ops {

// Built with AddInput, Add and AddOutput, which name values by number, and then Finish. The
// operands of Run are in the order of the calls to AddInput and AddOutput.
class Program {
 public:
  struct Step {
    KernelFunction run;
    // Where its attributes start among all the steps'.
    uint32_t attributes;
    int input_count;
    // Values while building. After Finish, places: first the operands, then the scratch tiles.
    int inputs[kMaxInputs];
    int output;
    // As Kernel::link.
    int16_t link;
    // Of the floats that it would compute in as a link.
    uint8_t element_size;
    // From here to the end of its chain, or 0 outside one.
    uint8_t links_left;
    // The input that the step before leaves in registers, or -1.
    int8_t held;
    // As a link, its result goes to memory, unless only the next link reads it.
    bool stores;
    // Bit k says that input k lives and dies within the chain, so that one block can hold it.
    uint8_t local_inputs;
    bool has_local_output;
  };

  struct Port {
    int value;
    bool is_output;
    // A kernel with one input cannot take a repeated block, and needs a whole tile of it.
    bool feeds_unary_step;
  };

  void Start(int isa) { isa_ = isa; }
  int AddInput(TfLiteType type);
  int Add(const Operation& operation, const int* inputs);
  void AddOutput(int value);
  // False if memory ran out at any point of the building.
  [[nodiscard]] bool Finish();

  // Evaluates `count` elements, tile by tile, on up to `threads`. False when out of memory.
  [[nodiscard]] bool Run(const Operand* operands, size_t count, int threads) const;

 private:
  friend class StepRunner;
  friend class TileRunner;

  static constexpr int kNone = -1;

  struct Value {
    size_t element_size;
    int place;
    int readers;
    const Step* last_reader;
  };

  int AddValue(size_t element_size);
  int AddStep(KernelFunction run, size_t block, int cost, const void* attributes,
              size_t attribute_bytes, const int* inputs, int input_count, TfLiteType output);
  int AddKernel(const Kernel& kernel, const double* attributes, int attribute_count,
                const int* inputs, int input_count);
  bool OverwritesAnInput(const Operand* operands) const;
  bool BypassesCache(const Operand* operands, size_t count) const;
  bool RunDirectly(const Operand* operands, size_t count) const;
  void RunTail(const Operand* operands, KernelCall& call, size_t first, size_t count) const;
  // A small build then leaves out the code for chains.
  const Chains* chains() const { return TFLITE_OPS_HAS_LINKS ? chains_ : nullptr; }
  size_t ShortestTile() const;
  void FormChains();
  void FormChain(Step* first, Step* end);
  int Cast(int value, uint8_t from, uint8_t to);
  int Widen(const Operation& operation, int input, int value);
  int Narrow(const Operation& operation, int value);

  int isa_ = 0;
  bool has_memory_ = true;
  Vector<Value> values_;
  Vector<Step> steps_;
  Vector<double> attributes_;
  Vector<Port> ports_;
  // Of the kernels.
  size_t block_ = 1;
  // Null if it has none.
  const Chains* chains_ = nullptr;
  size_t scratch_tiles_ = 0;
  size_t scratch_element_size_ = 0;
  double instructions_per_element_ = 0;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_ELEMENTWISE_PROGRAM_H_
