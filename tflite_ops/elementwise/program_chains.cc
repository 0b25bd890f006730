// Groups a program's steps into the chains of chain.h.
#include "base/op_table.h"
#include "elementwise/program.h"

namespace tflite_ops {

void Program::FormChains() {
  for (Step *first = steps_.begin(), *end; first != steps_.end(); first = end) {
    end = first + 1;
    while (first->link != kNone && end != steps_.end() && end - first < kMaxLinks &&
           end->link != kNone && end->element_size == first->element_size) {
      ++end;
    }
    FormChain(first, end);
  }
}

// Neighbours that can be links form a chain, if any of them hands a value to the next.
void Program::FormChain(Step* first, Step* end) {
  bool saves_a_load = false;
  for (Step* step = first + 1; step != end; ++step) {
    for (int k = step->input_count - 1; k >= 0; --k) {
      if (step->inputs[k] == step[-1].output) step->held = k;
    }
    saves_a_load |= step->held != kNone;
  }
  if (!saves_a_load) return;
  chains_ = kChains[isa_];
  for (Step* step = first; step != end; ++step) {
    const Value& result = values_[step->output];
    step->links_left = end - step;
    step->has_local_output = result.place == kNone && result.last_reader < end;
    step->stores = !step->has_local_output || result.readers > 1 || result.last_reader != step + 1;
    for (Step* reader = step + 1; step->has_local_output && reader != end; ++reader) {
      for (int k = 0; k < reader->input_count; ++k) {
        reader->local_inputs |= (reader->inputs[k] == step->output) << k;
      }
    }
  }
}

}  // namespace tflite_ops
