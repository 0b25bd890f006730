// The copy behind every op that only moves data. It knows sizes in bytes, and no types.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_STRIDED_COPY_H_
#define TFLITE_OPS_KERNELS_SUPPORT_STRIDED_COPY_H_

#include "kernels/support/combiners.h"
#include "kernels/support/kernel.h"
#include "simd/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {

template <size_t kBytes>
TFLITE_OPS_INLINE void CopyBothEnds(char* to, const char* from, size_t bytes) {
  __builtin_memcpy(to, from, kBytes);
  __builtin_memcpy(to + bytes - kBytes, from + bytes - kBytes, kBytes);
}

// On x86-64, memcpy may use `rep movsb`, which some CPUs run ten times slower at some alignments.
TFLITE_OPS_SHARED void CopyLong(char* to, const char* from, size_t bytes) {
  constexpr size_t kLine = 64;
  __builtin_memcpy(to, from, kLine);
#pragma clang loop unroll(disable)
  for (size_t k = kLine - reinterpret_cast<uintptr_t>(to) % kLine; k + kLine < bytes; k += kLine) {
    // Past the cache, a store waits for its line to be read first.
    __builtin_prefetch(to + k + 2048, 1);
    Store(to + k, Load<Vec<char, kLine>>(from + k));
    // Keeps the compiler from making this loop a call of memcpy again.
    asm("");
  }
  __builtin_memcpy(to + bytes - kLine, from + bytes - kLine, kLine);
}

// memcpy, without the call where that would cost as much as the copy.
TFLITE_OPS_INLINE void CopyBytes(char* to, const char* from, size_t bytes) {
  if (bytes > 128) return CopyLong(to, from, bytes);
  if (bytes > 64) return CopyBothEnds<64>(to, from, bytes);
  if (bytes > 32) return CopyBothEnds<32>(to, from, bytes);
  if (bytes >= 16) return CopyBothEnds<16>(to, from, bytes);
  if (bytes >= 8) return CopyBothEnds<8>(to, from, bytes);
  if (bytes >= 4) return CopyBothEnds<4>(to, from, bytes);
  if (bytes >= 2) return CopyBothEnds<2>(to, from, bytes);
  if (bytes) *to = *from;
}

// Writes `count` copies of a value, by doubling what is written up to a size that stays in L1.
TFLITE_OPS_SHARED void Repeat(char* to, const char* value, size_t bytes, size_t count) {
  const size_t total = bytes * count;
  if (!total) return;
  CopyBytes(to, value, bytes);
  for (size_t done = bytes, block = bytes; done < total;) {
    if (done <= 8192) block = done;
    const size_t more = Least(block, total - done);
    CopyBytes(to + done, to, more);
    done += more;
  }
}

class StridedCopy {
 public:
  // Adds the next axis inwards, with its steps in bytes. All the axes together must lie within a
  // checked shape, which bounds how many are longer than 1.
  TFLITE_OPS_SHARED StridedCopy& Add(size_t size, ptrdiff_t to_step, ptrdiff_t from_step) {
    is_empty_ |= size == 0;
    if (size <= 1) return *this;
    Axis& last = axes_[rank_ - 1];
    // Unsigned, because a product that wraps only has to differ.
    if (size_t(last.to) == size * size_t(to_step) &&
        size_t(last.from) == size * size_t(from_step)) {
      last = {last.size * size, to_step, from_step};
    } else {
      axes_[rank_++] = {size, to_step, from_step};
    }
    return *this;
  }

  // Copies items of `bytes` each. Call it once.
  TFLITE_OPS_SHARED void Run(char* to, const char* from, size_t bytes) {
    if (is_empty_ || !bytes) return;
    const Axis last = axes_[rank_ - 1];
    if (size_t(last.to) == bytes && size_t(last.from) == bytes) {
      bytes *= last.size;
      --rank_;
    }
    // In a transposition, the axis that is contiguous in the source joins the innermost one.
    for (int axis = kPlaceholders; axis < rank_ - 2; ++axis) {
      if (size_t(axes_[axis].from) != bytes) continue;
      const Axis contiguous = axes_[axis];
      axes_[axis] = axes_[rank_ - 2];
      axes_[rank_ - 2] = contiguous;
    }
    Walk(Least(kPlaceholders, rank_ - 2), to, from, bytes);
  }

 private:
  struct Axis {
    size_t size;
    ptrdiff_t to, from;
  };

  // Axes of size 1 come first, so that there is always a plane to copy.
  static constexpr int kPlaceholders = 2;

  // Each row has at least four items of four bytes.
  static void ReverseRows(Axis rows, size_t count, char* to, const char* from) {
    for (ptrdiff_t row = 0; row < ptrdiff_t(rows.size); ++row) {
      Cover<4>(count, [&](size_t k) {
        const auto run = Load<Vec<uint32_t, 4>>(from + row * rows.from - 4 * (k + 3));
        Store(to + row * rows.to + 4 * k, __builtin_shufflevector(run, run, 3, 2, 1, 0));
      });
    }
  }

  // kBytes is the size of an item, or 0 for any.
  template <size_t kBytes>
  static void CopyPlane(Axis rows, Axis columns, char* to, const char* from, size_t bytes) {
    if (kBytes == 4 && columns.to == 4 && columns.from == -4 && columns.size >= 4) {
      return ReverseRows(rows, columns.size, to, from);
    }
    // A strip of this many columns uses each line of the source fully before it is evicted.
    const size_t strip = size_t(rows.from) == bytes ? 32 : columns.size;
    for (size_t first = 0; first < columns.size; first += strip) {
      const ptrdiff_t end = Least(first + strip, columns.size);
      for (ptrdiff_t row = 0; row < ptrdiff_t(rows.size); ++row) {
        char* to_row = to + row * rows.to;
        const char* from_row = from + row * rows.from;
#pragma clang loop vectorize(disable) unroll_count(kBytes ? 4 : 1)
        for (ptrdiff_t k = first; k < end; ++k) {
          CopyBytes(to_row + k * columns.to, from_row + k * columns.from, kBytes ? kBytes : bytes);
        }
      }
    }
  }

  void Walk(int axis, char* to, const char* from, size_t bytes) const {
    const Axis rows = axes_[axis], columns = axes_[axis + 1];
    const bool repeats = !columns.from && size_t(columns.to) == bytes && columns.size >= 32;
    if (axis < rank_ - 2 || repeats) {
      for (ptrdiff_t k = 0; k < ptrdiff_t(rows.size); ++k) {
        if (axis < rank_ - 2) {
          Walk(axis + 1, to + k * rows.to, from + k * rows.from, bytes);
        } else {
          Repeat(to + k * rows.to, from + k * rows.from, bytes, columns.size);
        }
      }
      return;
    }
    const auto copy = bytes == 2    ? CopyPlane<2>
                      : bytes == 4  ? CopyPlane<4>
                      : bytes == 8  ? CopyPlane<8>
                      : bytes == 16 ? CopyPlane<16>
                                    : CopyPlane<0>;
    copy(rows, columns, to, from, bytes);
  }

  struct Axes {
    // The placeholders' steps are ones that no axis can continue.
    Axes() { items[0] = items[1] = {1, PTRDIFF_MIN + 1, 0}; }
    Axis& operator[](int axis) { return items[axis]; }
    const Axis& operator[](int axis) const { return items[axis]; }
    Axis items[kPlaceholders + kMaxRank];
  } axes_;
  int rank_ = kPlaceholders;
  bool is_empty_ = false;
};

// A selection of a tensor's elements, in any order and with any repeats.
class View {
 public:
  explicit View(const TfLiteTensor& source) : source_(source) {}

  const TfLiteTensor& source() const { return source_; }
  ptrdiff_t Step(int axis) const { return BytesFrom(source_, axis + 1); }

  // Moves the start of the selection along an axis of the source.
  void Skip(int axis, int64_t count) { offset_ += count * Step(axis); }

  void Add(int64_t size, ptrdiff_t step) {
    if (shape_.rank <= kMaxRank) steps_[shape_.rank] = step;
    shape_.Push(size);
  }

  void AddWhole(int axis) { Add(Dim(source_, axis), Step(axis)); }

  // Makes it output 0.
  TFLITE_OPS_SHARED bool Write(const Call& call) const {
    if (!call.Output(0, shape_)) return false;
    if (call.IsDone()) return true;
    StridedCopy copy;
    for (int axis = 0; axis < shape_.rank; ++axis) {
      copy.Add(shape_.dims[axis], BytesFrom(call.output(0), axis + 1), steps_[axis]);
    }
    copy.Run(Data(call.output(0)), Data(source_) + offset_, TypeSize(source_.type));
    return true;
  }

  // Writes over it a value of the source's type, which broadcasts. No element may be selected
  // twice.
  TFLITE_OPS_SHARED bool Assign(const Call& call, const TfLiteTensor& value) const {
    if (shape_.rank > kMaxRank) return call.Fail("the slice has more than %d axes", kMaxRank);
    const int extra = Rank(value) - shape_.rank;
    bool fits = extra <= 0 || Span(value, 0, extra) == 1;
    StridedCopy copy;
    for (int axis = 0; axis < shape_.rank; ++axis) {
      // TensorFlow takes any value for an empty slice.
      if (!shape_.dims[axis]) return true;
      const int own = axis + extra;
      const bool repeats = own < 0 || Dim(value, own) == 1;
      fits &= repeats || Dim(value, own) == shape_.dims[axis];
      copy.Add(shape_.dims[axis], steps_[axis], repeats ? 0 : BytesFrom(value, own + 1));
    }
    if (!fits) return call.Fail("shape %s does not broadcast to the slice", ShapeText(value).text);
    copy.Run(Data(source_) + offset_, Data(value), TypeSize(source_.type));
    return true;
  }

 private:
  const TfLiteTensor& source_;
  // Unsigned, because in an empty selection it may lie past the end.
  size_t offset_ = 0;
  Shape shape_;
  ptrdiff_t steps_[kMaxRank + 1];
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_SUPPORT_STRIDED_COPY_H_
