// Complex transforms along any axis but the last.
#ifndef TFLITE_OPS_KERNELS_FFT_COLUMN_TRANSFORM_H_
#define TFLITE_OPS_KERNELS_FFT_COLUMN_TRANSFORM_H_

#include "kernels/fft/row_transform.h"
#include "kernels/fft/workers.h"

namespace tflite_ops::TFLITE_OPS_ISA::fft {

// Neighbouring columns fill the lanes as they lie. Those left over are packed side by side with
// those of other matrices. If they are few, or their length suits lanes badly, they become rows.
template <class T>
class ColumnTransform {
  using Z = Complex<T>;
  // The numbers that packing copies at once.
  static constexpr size_t kPiece = 4;

 public:
  // For a tensor of shape [matrices, length, width].
  __attribute__((noinline, minsize)) bool Plan(size_t matrices, size_t length, size_t width,
                                               bool is_inverse) {
    if (matrices == matrices_ && length == length_ && width == width_) return true;
    matrices_ = 0;
    constexpr float kCopyCycles = 3;
    block_cycles_ = LaneCycles(length, 2);
    const bool suits_lanes = block_cycles_ < BestMethod(length, kWidth<T>, kWidth<T>).cycles +
                                                 kCopyCycles * kWidth<T> * length;
    blocks_ = suits_lanes ? width / kWidth<T> : 0;
    left_ = width - blocks_ * kWidth<T>;
    packs_ = suits_lanes && left_ >= kPiece;
    if (((blocks_ || packs_) &&
         !lanes_.Plan(length, is_inverse, Layout::kColumns, Layout::kColumns)) ||
        (left_ && !packs_ && !rows_.Plan({length, matrices * left_, is_inverse, 1}))) {
      return false;
    }
    matrices_ = matrices, length_ = length, width_ = width;
    return true;
  }

  // The target may be the source.
  __attribute__((noinline)) bool Run(const Z* source, Z* target, Workers& workers) const {
    if (blocks_ && !RunBlocks(source, target, workers)) return false;
    source += width_ - left_, target += width_ - left_;
    if constexpr (kWidth<T> > kPiece) {
      if (packs_) return RunPacked(source, target, workers);
    }
    return !left_ || RunAsRows(source, target, workers);
  }

 private:
  bool RunBlocks(const Z* source, Z* target, Workers& workers) const {
    const ptrdiff_t pitch = width_;
    const Workers::Work work = {matrices_ * blocks_, 1, block_cycles_, lanes_.work_bytes()};
    return workers.ForGroups(work, [&](size_t block, size_t, char* scratch) {
      const size_t start = block / blocks_ * length_ * width_ + block % blocks_ * kWidth<T>;
      lanes_.Run({const_cast<Z*>(source) + start, pitch}, scratch, {target + start, pitch});
    });
  }

  bool RunPacked(const Z* source, Z* target, Workers& workers) const {
    const size_t length = length_, width = width_, left = left_, group = kWidth<T> / left;
    const size_t bytes = length * sizeof(Point<T>);
    const Workers::Work work = {matrices_, group, block_cycles_, lanes_.work_bytes() + bytes};
    return workers.ForGroups(work, [&](size_t first, size_t count, char* scratch) {
      Z* packed = reinterpret_cast<Z*>(scratch + lanes_.work_bytes());
      const auto for_pieces = [=](auto copy) TFLITE_OPS_INLINE_LAMBDA {
        for (size_t matrix = 0; matrix < count; ++matrix) {
          for (size_t next = 0; next < left; next += kPiece) {
            const size_t column = Least(next, left - kPiece);
            const size_t start = (first + matrix) * length * width + column;
            Z* lanes = packed + matrix * left + column;
#pragma nounroll
            for (size_t k = 0; k < length; ++k) copy(start + k * width, lanes + k * kWidth<T>);
          }
        }
      };
      if (count * left < kWidth<T>) memset(packed, 0, bytes);
      for_pieces([=](size_t at, Z* lanes) { memcpy(lanes, source + at, kPiece * sizeof(Z)); });
      lanes_.Run({packed, kWidth<T>}, scratch, {packed, kWidth<T>});
      for_pieces([=](size_t at, Z* lanes) { memcpy(target + at, lanes, kPiece * sizeof(Z)); });
    });
  }

  bool RunAsRows(const Z* source, Z* target, Workers& workers) const {
    const size_t length = length_, width = width_, left = left_, pitch = PitchFor<T>(length);
    const Workers::Work work = WorkOf(rows_, matrices_ * left, rows_.group() * pitch * sizeof(Z));
    return workers.ForGroups(work, [&](size_t first, size_t count, char* scratch) {
      const Rows<Z> rows = {reinterpret_cast<Z*>(scratch + rows_.scratch_bytes()), pitch};
      const auto for_values = [=](auto copy) TFLITE_OPS_INLINE_LAMBDA {
#pragma nounroll
        for (size_t row = 0; row < count; ++row) {
          const size_t start = (first + row) / left * length * width + (first + row) % left;
#pragma clang loop unroll_count(4) vectorize(disable)
          for (size_t k = 0; k < length; ++k) copy(start + k * width, rows[row][k]);
        }
      };
      for_values([=](size_t at, Z& value) { value = source[at]; });
      rows_.Run(rows, rows, count, scratch);
      for_values([=](size_t at, Z& value) { target[at] = value; });
    });
  }

  size_t matrices_ = 0, length_, width_, blocks_, left_;
  bool packs_;
  float block_cycles_;
  LaneTransform<T> lanes_;
  RowTransform<T> rows_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_COLUMN_TRANSFORM_H_
