// Runs a program's steps on one tile: its chains as links, and the rest as kernels.
#ifndef TFLITE_OPS_ELEMENTWISE_STEP_RUNNER_H_
#define TFLITE_OPS_ELEMENTWISE_STEP_RUNNER_H_

#include "elementwise/program.h"

namespace tflite_ops {

constexpr size_t kCacheLine = 64;

// Where an operand or a scratch value is for the current tile.
struct TilePlace {
  // The current tile: in the operand itself where that can be, or else in `buffer`. A scratch
  // value has its own tile, and the buffer holds a block of one that is local to a chain.
  char* tile;
  char* buffer;
  // The current tile is one block of one value.
  bool is_repeated;
  // If not 0, the input repeats after this many elements, and the buffer holds it from its start
  // for a period and a tile.
  size_t period;
};

class StepRunner {
 public:
  StepRunner(const Program& program, const TilePlace* places, bool is_one_chain,
             bool bypasses_cache)
      : program_(program),
        places_(places),
        is_one_chain_(is_one_chain),
        bypasses_cache_(bypasses_cache) {}

  void Run(size_t count) const {
    // On any other count, the steps of a chain run as kernels.
    const bool fits_chains =
        program_.chains() && (is_one_chain_ || count % program_.chains()->block == 0);
    for (const Program::Step* step = program_.steps_.begin(); step != program_.steps_.end();) {
      if (fits_chains && step->links_left) {
        RunChain(step, count);
        step += step->links_left;
      } else {
        RunKernel(*step++, count);
      }
    }
  }

 private:
  void RunKernel(const Program::Step& step, size_t count) const {
    KernelCall call;
    uint32_t repeated = 0;
#pragma nounroll
    for (int k = 0; k < step.input_count; ++k) {
      const TilePlace& input = places_[step.inputs[k]];
      call.inputs[k] = input.tile;
      repeated |= uint32_t{input.is_repeated} << k;
    }
    call.output = places_[step.output].tile;
    call.attributes = program_.attributes_.data() + step.attributes;
    call.repeated = repeated;
    call.bypasses_cache =
        bypasses_cache_ && reinterpret_cast<uintptr_t>(call.output) % kCacheLine == 0;
    step.run(call, count);
  }

  Stream StreamAt(int number, bool is_local) const {
    const TilePlace& place = places_[number];
    return {is_local ? place.buffer : place.tile, is_local || place.is_repeated ? 0 : SIZE_MAX};
  }

  void RunChain(const Program::Step* steps, size_t count) const {
    const Chains& chains = *program_.chains();
    const int length = steps->links_left;
    Link links[kMaxLinks + 1];
    for (int k = 0; k < length; ++k) {
      const Program::Step& step = steps[k];
      const auto input = [&](int n) {
        return StreamAt(step.inputs[n], step.local_inputs >> n & 1);
      };
      Link& link = links[k];
      int form = step.held * kReversed;
      if (step.held < 0) form = input(0).moving ? kLoadsStream : kLoadsBlock;
      if (step.stores) form += step.has_local_output ? kStoresBlock : kStoresStream;
      link.source = step.held < 0 ? input(0) : Stream{};
      link.target = step.stores ? StreamAt(step.output, step.has_local_output) : Stream{};
      if (step.input_count == 1) {
        link.operand = program_.attributes_.data() + step.attributes;
        link.kernel = step.run;
      } else {
        const int other = step.held != 1;
        const Stream operand = input(other);
        if (!operand.moving)
          form += places_[step.inputs[other]].is_repeated ? kRepeats : kReadsBlock;
        link.operand = operand.data;
      }
      link.code = chains.codes[step.link + form];
    }
    chains.run(links, links + length, count, steps->element_size);
  }

  const Program& program_;
  const TilePlace* const places_;
  const bool is_one_chain_;
  const bool bypasses_cache_;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_ELEMENTWISE_STEP_RUNNER_H_
