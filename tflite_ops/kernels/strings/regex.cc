// Regular expressions. One pass from the end of the text finds the live instructions at each place.
// A match then takes the first live choice at every step, so it never reads a byte twice. That
// keeps even a replacement of all matches linear in the text.
#include "kernels/strings/liveness.h"
#include "kernels/strings/utf8.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

using State = Liveness::State;

template <class Record>
struct Compiled : Record {
  bool Init(const Node& node) {
    return compiled.Read(node, this->program) &&
           (liveness.Init(compiled) || node.error().OutOfMemory());
  }

  Program compiled;
  Liveness liveness;
};

struct CompiledRegexMatch : Compiled<record::CompiledRegexMatch> {
  bool Run(const Call& call) {
    return MeasureStrings(call, [&](size_t k, Text text) {
      State state = 0;
      for (size_t at = text.size + 1;
           (at = liveness.Scan(text, at, 0, &state, [](size_t, State) {}));) {
        state = liveness.Forget(state);
      }
      return Data<bool>(call.output(0))[k] = liveness.StartsMatch(state), true;
    });
  }
};

// The state at each place of one text, for a reader that only goes forwards. Where the states were
// too many to keep, a stretch of the text is scanned again when the reader gets to it.
class Trail {
 public:
  bool Lay(Liveness& liveness, Text text) {
    liveness_ = &liveness, text_ = text;
    stretch_ends_.Clear(), stretch_sets_.Clear();
    if (!states_.Resize(text.size + 1)) return false;
    State state = 0;
    end_ = text.size + 1;
    if (!Scan(0, &state)) return true;
    // Each stretch starts with no other states, so that its second scan goes just as the first.
    for (state = 0;;) {
      state = liveness.Forget(state);
      if (!stretch_ends_.Push(end_) || !Keep(liveness.SetOf(state))) return false;
      const size_t first = Scan(0, &state);
      if (!first) return stretch_ends_.Pop(), true;
      end_ = first;
    }
  }

  State At(size_t place) {
    while (__builtin_expect(place >= end_, 0)) ScanNextStretch();
    return states_[place];
  }

 private:
  bool Keep(Text set) {
    const size_t stored = stretch_sets_.size();
    return stretch_sets_.Resize(stored + set.size) &&
           memcpy(stretch_sets_.data() + stored, set.data, set.size);
  }

  TFLITE_OPS_SHARED size_t Scan(size_t stop, State* state) {
    State* const states = states_.data();
    return liveness_->Scan(text_, end_, stop, state,
                           [=](size_t place, State each) { states[place] = each; });
  }

  TFLITE_OPS_SHARED void ScanNextStretch() {
    const size_t first = end_, set_bytes = liveness_->SetOf(0).size;
    end_ = stretch_ends_.Pop();
    State state = liveness_->Resume({&stretch_sets_[stretch_ends_.size() * set_bytes], set_bytes});
    Scan(first, &state);
  }

  Liveness* liveness_;
  Text text_;
  Vector<State> states_;
  // The states are good for the places before this.
  size_t end_;
  // Of each stretch that is still ahead, the nearest last: its end, and the set of the state there.
  Vector<size_t> stretch_ends_;
  Scratch stretch_sets_;
};

struct CompiledRegexReplace : Compiled<record::CompiledRegexReplace> {
  static constexpr size_t kNowhere = ~size_t{0};

  bool Init(const Node& node) {
    if (!Compiled::Init(node)) return false;
    const Instruction& start = compiled.code[compiled.start];
    matches_one_byte =
        start.kind == Instruction::kByte && compiled.code[start.next].kind == Instruction::kMatch;
    for (int byte = 0; matches_one_byte && byte < 256; ++byte) {
      stays[byte] = !compiled.Has(start.operand, byte);
    }
    const size_t count = compiled.code.size();
    return (visits.Assign(count, 0) && path.Resize(count)) || node.error().OutOfMemory();
  }

  bool Run(const Call& call) {
    if (call.Defers()) return true;
    if (!ReadText(call, 1, &rewrite)) return false;
    // As in RE2, a rewrite with a group that the pattern lacks changes nothing. A bad escape ends
    // the rewrite, and changes nothing if only the first match is to be replaced.
    bool applies = true;
    for (size_t at = 0, whole = rewrite.size; at < whole; ++at) {
      if (rewrite.data[at] != '\\') continue;
      const char escaped = at + 1 < whole ? rewrite.data[at + 1] : 0;
      if (IsDigit(escaped)) {
        applies &= escaped - '0' <= groups;
      } else if (escaped != '\\') {
        applies &= replace_global, rewrite.size = Least(rewrite.size, at);
      }
      ++at;
    }
    return MapStrings(call, writer, [&](Text text) {
      if (!applies) return writer.Add(text), true;
      if (matches_one_byte && replace_global && !rewrite.size) return RemoveBytes(text);
      return trail.Lay(liveness, text) ? (Replace(text), true) : call.error().OutOfMemory();
    });
  }

  // Keras's TextVectorization strips punctuation so. It takes no automaton, and no branch.
  bool RemoveBytes(Text text) {
    char* const to = writer.Extend(text.size);
    if (!to) return false;
    size_t kept = 0;
    for (size_t at = 0; at < text.size; ++at) {
      const uint8_t byte = ByteAt(text, at);
      to[kept] = byte, kept += stays[byte];
    }
    return writer.Shorten(text.size - kept), true;
  }

  void Replace(Text text) {
    size_t copied = 0, last_end = kNowhere;
    for (size_t at = 0; at <= text.size && !writer.is_full();) {
      if (!liveness.StartsMatch(trail.At(at))) {
        ++at;
        continue;
      }
      const size_t end = Match(at);
      // An empty match does not count right after another. The search goes on a character later.
      if (end == last_end) {
        size_t next = at;
        at = at < text.size && NextInUtf8(text, &next, true) != kInvalid ? next : at + 1;
        continue;
      }
      writer.Add(Piece(text, copied, at));
      AddRewrite(text);
      at = copied = last_end = end;
      if (!replace_global) break;
    }
    writer.Add(From(text, copied));
  }

  // From a place where one starts. It fills the slots, and returns the end.
  size_t Match(size_t first) {
    for (int slot = 2; slot < Least<int64_t>(2 * groups + 2, Program::kSlots); ++slot) {
      slots[slot] = kNowhere;
    }
    size_t at = first;
    for (size_t k = compiled.start;; k = compiled.code[k].next, ++at) {
      const State state = trail.At(at);
      if (compiled.code[k].kind >= Instruction::kSplit) k = Choose(k, state, at);
      if (compiled.code[k].kind == Instruction::kMatch) return slots[0] = first, slots[1] = at;
    }
  }

  // The first instruction after the live one `from` that reads a byte or ends the match. Only a
  // loop that may read nothing makes this search turn back.
  size_t Choose(size_t from, State state, size_t place) {
    size_t depth = 0;
    visits[path[0] = from] = ++visit;
    const auto is_open = [&](size_t k) { return visits[k] != visit && liveness.IsLive(state, k); };
    while (compiled.code[path[depth]].kind >= Instruction::kSplit) {
      const Instruction& last = compiled.code[path[depth]];
      if (is_open(last.next)) {
        visits[path[++depth] = last.next] = visit;
      } else if (last.kind == Instruction::kSplit && is_open(last.operand)) {
        visits[path[++depth] = last.operand] = visit;
      } else {
        --depth;
      }
    }
    for (size_t k = 0; groups && k < depth; ++k) {
      const Instruction& each = compiled.code[path[k]];
      if (each.kind == Instruction::kSave) slots[each.operand] = place;
    }
    return path[depth];
  }

  void AddRewrite(Text text) {
    for (size_t at = 0; at < rewrite.size; ++at) {
      const bool is_escaped = rewrite.data[at] == '\\';
      const char c = rewrite.data[at += is_escaped];
      if (!is_escaped || !IsDigit(c)) {
        writer.Add(c);
        continue;
      }
      const size_t first = slots[2 * (c - '0')], end = slots[2 * (c - '0') + 1];
      if (first < end && end != kNowhere) writer.Add(Piece(text, first, end));
    }
  }

  bool matches_one_byte, stays[256];
  Text rewrite;
  Trail trail;
  size_t slots[Program::kSlots];
  // The number of the last search that came to each instruction.
  Vector<uint64_t> visits;
  uint64_t visit;
  Vector<uint16_t> path;
  StringWriter writer;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
