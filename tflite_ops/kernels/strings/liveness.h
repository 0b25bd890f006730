// An instruction is live at a place in the text if a match can be finished from there. The set of
// those is a state of an automaton that reads the text backwards, and is built as it is needed.
#ifndef TFLITE_OPS_KERNELS_STRINGS_LIVENESS_H_
#define TFLITE_OPS_KERNELS_STRINGS_LIVENESS_H_

#include "kernels/strings/hashes.h"
#include "kernels/strings/program.h"

namespace tflite_ops::TFLITE_OPS_ISA {

class Liveness {
 public:
  using State = uint16_t;
  // With so many, there is no room for another until `Forget`.
  static constexpr State kMostStates = 2048;

  bool Init(const Program& program) {
    program_ = &program;
    set_bytes_ = (program.code.size() + 7) / 8;
    ClassifyBytes();
    // Only the pages that states come to use take memory.
    if (!sets_.Resize((kMostStates + 1) * set_bytes_) || !pending_.Resize(program.code.size()) ||
        !moves_.Resize(size_t{kMostStates} << row_bits_) || !LinkSources()) {
      return false;
    }
    return Forget(), true;
  }

  bool is_full() const { return count_ == kMostStates; }
  bool IsLive(State state, size_t k) const { return SetOf(state).data[k / 8] >> k % 8 & 1; }
  bool StartsMatch(State state) const { return starts_match_[state]; }
  Text SetOf(State state) const { return {sets_.data() + state * set_bytes_, set_bytes_}; }

  // All states but `kept`, which gets a new number.
  State Forget(State kept = 0) { return Resume(count_ ? SetOf(kept) : Text{}); }

  // Likewise, and keeps the state with a set that `SetOf` gave. No set stands for the empty one.
  TFLITE_OPS_SHARED State Resume(Text set) {
    count_ = 0;
    memset(by_hash_, 0xff, sizeof by_hash_);
    memset(Draft(), 0, set_bytes_);
    Intern();
    if (set.size) memmove(Draft(), set.data, set.size);
    return set.size ? Intern() : 0;
  }

  // State 0 is the one past the end of the text. From `state`, at the place after `at`, this goes
  // back to `stop`, or until there is no room. It notes each state, and returns where it got to.
  template <class Note>
  size_t Scan(Text text, size_t at, size_t stop, State* state, Note note) {
    size_t current = *state;
    while (at > stop) {
      const size_t place = at - 1;
      const size_t column = (place < text.size ? classes_[ByteAt(text, place)] : class_count_) +
                            (place ? sides_[ByteAt(text, place - 1)] : 0);
      State& move = moves_[current << row_bits_ | column];
      if (__builtin_expect(move == kUnknown, 0)) {
        if (is_full()) break;
        move = Before(current, text, place);
      }
      note(--at, current = move);
    }
    *state = current;
    return at;
  }

 private:
  static constexpr State kUnknown = 0xffff;

  // Neighbouring bytes share a column if no instruction tells them apart.
  void ClassifyBytes() {
    const bool has_sides = program_->has_assertions;
    for (int byte = 0; byte < 256; ++byte) {
      bool differs = !byte || (has_sides && SideOf(byte) != SideOf(byte - 1));
      for (size_t set = 0; !differs && set < program_->set_count; ++set) {
        differs = program_->Has(set, byte) != program_->Has(set, byte - 1);
      }
      classes_[byte] = (class_count_ += differs) - 1;
    }
    for (int byte = 0; byte < 256; ++byte)
      sides_[byte] = has_sides * SideOf(byte) * (class_count_ + 1);
    while (1 << row_bits_ < (has_sides ? kSides : 1) * (class_count_ + 1)) ++row_bits_;
  }

  // Chains the edges that lead to each instruction without reading a byte. The edges of instruction
  // k are 2k + 1 and 2k + 2, and 0 ends a chain.
  bool LinkSources() {
    const size_t count = program_->code.size();
    if (!first_edge_.Assign(count, 0) || !next_edge_.Resize(2 * count + 1)) return false;
    const auto link = [&](uint32_t edge, size_t target) {
      next_edge_[edge] = first_edge_[target], first_edge_[target] = edge;
    };
    for (size_t k = 0; k < count; ++k) {
      const Instruction& each = program_->code[k];
      if (each.kind >= Instruction::kSplit) link(2 * k + 1, each.next);
      if (each.kind == Instruction::kSplit) link(2 * k + 2, each.operand);
    }
    return true;
  }

  // The state at a place, from the one at the next.
  TFLITE_OPS_SHARED State Before(State after, Text text, size_t place) {
    const Instruction* const code = program_->code.data();
    const bool has_byte = place < text.size;
    const uint16_t here = PlaceBetween(place ? SideOf(text.data[place - 1]) : kEdge,
                                       has_byte ? SideOf(text.data[place]) : kEdge);
    char* const set = static_cast<char*>(memset(Draft(), 0, set_bytes_));
    size_t waiting = 0;
    const auto add = [&](size_t k) { set[k / 8] |= 1 << k % 8, pending_[waiting++] = k; };
    for (size_t k = 0; k < program_->code.size(); ++k) {
      const bool reads = code[k].kind == Instruction::kByte && has_byte &&
                         IsLive(after, code[k].next) &&
                         program_->Has(code[k].operand, text.data[place]);
      if (reads || code[k].kind == Instruction::kMatch) add(k);
    }
    while (waiting) {
      for (uint32_t edge = first_edge_[pending_[--waiting]]; edge; edge = next_edge_[edge]) {
        const size_t k = (edge - 1) / 2;
        const bool holds = code[k].kind != Instruction::kAssert || code[k].operand & here;
        if (holds && !IsLive(count_, k)) add(k);
      }
    }
    return Intern();
  }

  // Where the set of the next state is made.
  char* Draft() { return sets_.data() + count_ * set_bytes_; }

  TFLITE_OPS_SHARED State Intern() {
    size_t slot = Murmur64(SetOf(count_)) % kSlots;
    for (; by_hash_[slot] != kUnknown; slot = (slot + 1) % kSlots) {
      if (SetOf(by_hash_[slot]) == SetOf(count_)) return by_hash_[slot];
    }
    memset(&moves_[size_t{count_} << row_bits_], 0xff, sizeof(State) << row_bits_);
    starts_match_[count_] = IsLive(count_, program_->start);
    return by_hash_[slot] = count_++;
  }

  static constexpr size_t kSlots = 2 * kMostStates;

  const Program* program_ = nullptr;
  size_t set_bytes_ = 0;
  int class_count_ = 0, row_bits_ = 0;
  // A column is the class of the byte at a place, plus the side of the byte before it.
  uint8_t classes_[256];
  uint16_t sides_[256];
  Vector<uint32_t> first_edge_, next_edge_;
  Vector<uint16_t> pending_;

  State count_ = 0;
  Scratch sets_;
  Vector<State> moves_;
  State by_hash_[kSlots];
  bool starts_match_[kMostStates];
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_STRINGS_LIVENESS_H_
