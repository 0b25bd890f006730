// Orders a program's steps, and groups them into the chains of chain.h.
#include "base/op_table.h"
#include "elementwise/program.h"

namespace tflite_ops {

bool Program::Step::Reads(int value) const {
  for (int k = 0; k < input_count; ++k) {
    if (inputs[k] == value) return true;
  }
  return false;
}

// From `first` on, the links that read nothing made between `division` and there.
Program::Step* Program::EndOfIndependent(const Step* division, Step* first, const Step* limit) {
  Step* end = first;
  for (; end != limit && end->link != kNone; ++end) {
    for (const Step* passed = division; passed != first; ++passed) {
      if (end->Reads(passed->output)) return end;
    }
  }
  return end;
}

// A link stalls on the quotients of a division just before it. So later, independent links come
// between the two, if one of them is long enough to cover the wait.
void Program::HideDivisions() {
  for (Step* division = steps_.begin(); steps_.end() - division > 1; ++division) {
    Step* const reader = division + 1;
    if (!division->waits_for_divider || !reader->Reads(division->output)) continue;
    const Step* const limit = steps_.end() - reader > kMaxLinks ? reader + kMaxLinks : steps_.end();
    for (Step* first = reader; first != limit && first->link != kNone; ++first) {
      const Step* const end = EndOfIndependent(division, first, limit);
      bool is_long = false;
      for (const Step* step = first; step != end; ++step) is_long |= step->is_long;
      if (!is_long) continue;
      Step before[kMaxLinks];
      const int count = end - reader;
      memcpy(before, reader, count * sizeof(Step));
      for (int k = 0; k < count; ++k) reader[k] = before[(k + (first - reader)) % count];
      break;
    }
  }
}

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
