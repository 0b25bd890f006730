// A compiled regular expression, as `ops/strings/regex/compiler.py` writes it and the model
// contract describes it. Nothing in it is trusted before `Read`.
#ifndef TFLITE_OPS_KERNELS_STRINGS_PROGRAM_H_
#define TFLITE_OPS_KERNELS_STRINGS_PROGRAM_H_

#include "kernels/strings/texts.h"

namespace tflite_ops::TFLITE_OPS_ISA {

struct Instruction {
  enum Kind : uint16_t { kMatch, kByte, kSplit, kAssert, kSave };

  uint16_t kind, next;
  // A set of bytes, the second choice, a set of places or a slot.
  uint16_t operand;
};

// What lies on one side of a place in the text.
enum Side { kEdge, kNewline, kWord, kOther, kSides };

inline Side SideOf(char c) {
  return c == '\n' ? kNewline : IsLetter(c) || IsDigit(c) || c == '_' ? kWord : kOther;
}

// Its bit in the operand of an assertion.
inline uint16_t PlaceBetween(int before, int after) { return 1 << (kSides * before + after); }

class Program {
 public:
  // The start and the end of the whole match, and of nine groups.
  static constexpr int kSlots = 20;

  bool Read(const Node& node, Text bytes) {
    struct {
      uint16_t version, instructions, sets, start;
    } header;
    if (bytes.size < sizeof header) return node.Fail("program is cut short");
    memcpy(&header, bytes.data, sizeof header);
    if (header.version != 1) return node.Fail("program has version %d, not 1", header.version);
    const size_t code_bytes = header.instructions * sizeof(Instruction);
    if (bytes.size != sizeof header + code_bytes + header.sets * kSetBytes) {
      return node.Fail("program does not have the size that its header gives");
    }
    if (header.start >= header.instructions) return node.Fail("program starts past its end");
    if (!code.Resize(header.instructions)) return node.error().OutOfMemory();
    memcpy(code.data(), bytes.data + sizeof header, code_bytes);
    start = header.start, set_count = header.sets;
    sets_ = bytes.data + sizeof header + code_bytes;
    const size_t operand_ends[] = {1, set_count, code.size(), 1 << 16, kSlots};
    for (const Instruction& each : code) {
      if (each.kind > Instruction::kSave || each.next >= code.size() ||
          each.operand >= operand_ends[each.kind]) {
        return node.Fail("instruction %d of program is out of range", int(&each - code.begin()));
      }
      has_assertions |= each.kind == Instruction::kAssert;
    }
    return true;
  }

  bool Has(size_t set, uint8_t byte) const {
    return sets_[set * kSetBytes + byte / 8] >> byte % 8 & 1;
  }

  Vector<Instruction> code;
  size_t start = 0, set_count = 0;
  bool has_assertions = false;

 private:
  static constexpr size_t kSetBytes = 32;

  const char* sets_ = nullptr;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_STRINGS_PROGRAM_H_
