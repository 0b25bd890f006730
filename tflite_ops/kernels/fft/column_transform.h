// Complex transforms along any axis but the last.
#ifndef TFLITE_OPS_KERNELS_FFT_COLUMN_TRANSFORM_H_
#define TFLITE_OPS_KERNELS_FFT_COLUMN_TRANSFORM_H_

#include "kernels/fft/row_transform.h"
#include "kernels/fft/workers.h"

namespace tflite_ops::TFLITE_OPS_ISA::fft {

// Neighbouring columns fill the lanes as they lie. Those left over, and all those of a length that
// suits lanes badly, are copied to rows and back.
template <class T>
class ColumnTransform {
  using Z = Complex<T>;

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
    if ((blocks_ && !lanes_.Plan(length, is_inverse, Layout::kColumns, Layout::kColumns)) ||
        (left_ && !rows_.Plan({length, matrices * left_, is_inverse, 1}))) {
      return false;
    }
    matrices_ = matrices, length_ = length, width_ = width;
    return true;
  }

  // The target may be the source.
  __attribute__((noinline)) bool Run(const Z* source, Z* target, Workers& workers) const {
    const ptrdiff_t pitch = width_;
    const auto in_lanes = [&](size_t block, size_t, char* work) {
      const size_t start = block / blocks_ * length_ * width_ + block % blocks_ * kWidth<T>;
      lanes_.Run({const_cast<Z*>(source) + start, pitch}, work, {target + start, pitch});
    };
    const auto as_rows = [&](size_t first, size_t count, char* scratch) {
      const Rows<Z> rows = {reinterpret_cast<Z*>(scratch + rows_.scratch_bytes()),
                            PitchFor<T>(length_)};
      size_t starts[kWidth<T>];
#pragma nounroll
      for (size_t row = 0; row < count; ++row) {
        const size_t column = first + row;
        starts[row] = column / left_ * length_ * width_ + width_ - left_ + column % left_;
        Copy(source + starts[row], width_, rows[row], 1);
      }
      rows_.Run(rows, rows, count, scratch);
#pragma nounroll
      for (size_t row = 0; row < count; ++row) Copy(rows[row], 1, target + starts[row], width_);
    };
    if (blocks_ && !workers.ForGroups({matrices_ * blocks_, 1, block_cycles_, lanes_.work_bytes()},
                                      in_lanes)) {
      return false;
    }
    if (!left_) return true;
    const size_t staging = rows_.group() * PitchFor<T>(length_) * sizeof(Z);
    return workers.ForGroups(WorkOf(rows_, matrices_ * left_, staging), as_rows);
  }

 private:
  void Copy(const Z* from, size_t from_step, Z* to, size_t to_step) const {
#pragma clang loop unroll_count(4) vectorize(disable)
    for (size_t k = 0, count = length_; k < count; ++k) to[k * to_step] = from[k * from_step];
  }

  size_t matrices_ = 0, length_, width_, blocks_, left_;
  float block_cycles_;
  LaneTransform<T> lanes_;
  RowTransform<T> rows_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_COLUMN_TRANSFORM_H_
