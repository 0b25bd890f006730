#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Rolls each of `rows` consecutive rows by `shift` bytes.
void RollRows(char* to, const char* from, size_t rows, size_t row_bytes, size_t shift) {
  const size_t rest = row_bytes - shift;
  if (row_bytes >= 64) {
    for (size_t row = 0; row < rows; ++row, to += row_bytes, from += row_bytes) {
      CopyBytes(to, from + rest, shift);
      CopyBytes(to + shift, from, rest);
    }
    return;
  }
  // Most of every short row moves by the same distance. So one long copy moves a block of rows,
  // and a strided one then mends the parts that wrap, while the block is still in L1.
  const size_t block_rows = 8192 / row_bytes;
  for (size_t row = 0; row < rows; row += block_rows) {
    const size_t count = Least(block_rows, rows - row), bytes = count * row_bytes;
    StridedCopy wrapped;
    wrapped.Add(count, row_bytes, row_bytes);
    if (shift <= rest) {
      CopyBytes(to + shift, from, bytes - shift);
      wrapped.Run(to, from + rest, shift);
    } else {
      CopyBytes(to, from + rest, bytes - rest);
      wrapped.Run(to + shift, from, rest);
    }
    to += bytes;
    from += bytes;
  }
}

// Rolls the axes from `axis` to `last`, in `count` consecutive slices. No later axis has a shift.
void RollAxes(const TfLiteTensor& x, const size_t* shifts, int axis, int last, size_t count,
              char* to, const char* from) {
  const size_t size = Dim(x, axis), step = BytesFrom(x, axis + 1), shift = shifts[axis];
  if (axis == last) return RollRows(to, from, count, size * step, shift * step);
  if (!shift) return RollAxes(x, shifts, axis + 1, last, count * size, to, from);
  for (; count > 0; --count, to += size * step, from += size * step) {
    RollAxes(x, shifts, axis + 1, last, size - shift, to + shift * step, from);
    RollAxes(x, shifts, axis + 1, last, shift, to, from + (size - shift) * step);
  }
}

struct Roll : record::Roll {
  bool Run(const Call& call) {
    const TfLiteTensor& x = call.input(0);
    if (Rank(call.input(1)) != Rank(call.input(2)))
      return call.Fail("shift and axis differ in rank");
    if (!call.Output(0, Shape(x))) return false;
    if (call.preparing()) return true;
    Integers given, axes;
    if (!call.ReadIntegers(1, "shift", &given) ||
        !call.ReadIntegers(2, "axis", given.size, &axes)) {
      return false;
    }
    size_t shifts[kMaxRank] = {};
    for (size_t k = 0; k < axes.size; ++k) {
      int axis;
      if (!call.ToAxis(axes[k], Rank(x), &axis)) return false;
      const int64_t size = Greatest(Dim(x, axis), 1);
      shifts[axis] = (int64_t(shifts[axis]) + given[k] % size + size) % size;
    }
    int last = Rank(x) - 1;
    while (last > 0 && !shifts[last]) --last;
    if (!call.IsDone()) RollAxes(x, shifts, 0, last, 1, Data(call.output(0)), Data(x));
    return true;
  }
};

}  // namespace

}  // namespace tflite_ops::TFLITE_OPS_ISA
