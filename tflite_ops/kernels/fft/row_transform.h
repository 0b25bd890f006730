// Complex transforms of any length, along rows.
#ifndef TFLITE_OPS_KERNELS_FFT_ROW_TRANSFORM_H_
#define TFLITE_OPS_KERNELS_FFT_ROW_TRANSFORM_H_

#include "kernels/fft/lane_transform.h"

namespace tflite_ops::TFLITE_OPS_ISA::fft {

template <class Value>
struct Rows {
  Value* operator[](size_t row) const { return data + row * pitch; }
  Rows From(size_t row) const { return {(*this)[row], pitch}; }
  operator Rows<const Value>() const { return {data, pitch}; }

  Value* data;
  size_t pitch;
};

// All that a plan depends on.
struct Task {
  bool operator==(const Task& other) const {
    return length == other.length && rows == other.rows && is_inverse == other.is_inverse &&
           scale == other.scale;
  }

  size_t length, rows;
  bool is_inverse;
  double scale;
};

// For a length whose primes are small. Short rows get a lane each. A long or a lone row of length
// a * b is split: as a matrix of a rows, its columns are transformed, turned and transposed, and
// the columns of that are transformed.
template <class T>
class DirectTransform {
  using Z = Complex<T>;

 public:
  __attribute__((noinline, minsize)) bool Plan(const Task& task, const Method& method) {
    scale_ = task.scale;
    is_split_ = method.kind == Method::kSplit;
    if (!is_split_) return first_.Plan(task.length, task.is_inverse, Layout::kRows, Layout::kRows);
    const size_t a = method.size, b = task.length / a;
    if (!first_.Plan(a, task.is_inverse, Layout::kColumns, Layout::kRows) ||
        !second_.Plan(b, task.is_inverse, Layout::kColumns, Layout::kColumns) ||
        !turns_.Resize(CeilDivide(b, kWidth<T>) * a)) {
      return false;
    }
    T* parts = reinterpret_cast<T*>(turns_.data());
    for (size_t next = 0; next < b; next += kWidth<T>) {
      for (size_t k = 0; k < a; ++k, parts += 2 * kWidth<T>) {
        for (size_t lane = 0; lane < kWidth<T>; ++lane) {
          const size_t column = Least(next, b - kWidth<T>) + MixedColumn<T>(lane);
          const Z turn = Root<T>(k * column, task.length, task.is_inverse, task.scale);
          parts[lane] = turn.real, parts[kWidth<T> + lane] = turn.imag;
        }
      }
    }
    for (size_t lane = 0; lane < kWidth<T>; ++lane) {
      starts_.offsets[lane] = MixedColumn<T>(lane) * PitchFor<T>(a);
    }
    return true;
  }

  const LaneTransform<T>* lanes() const { return is_split_ ? nullptr : &first_; }

  // The most rows that `Run` takes.
  size_t group() const { return is_split_ ? 1 : kWidth<T>; }

  size_t scratch_bytes() const {
    if (!is_split_) return first_.work_bytes();
    return work_bytes() + second_.length() * PitchFor<T>(first_.length()) * sizeof(Z);
  }

  // The target may be the source.
  __attribute__((noinline)) void Run(Rows<const Z> source, Rows<Z> target, size_t count,
                                     char* scratch) const {
    if (is_split_) return RunSplit(source.data, target.data, scratch);
    first_.ReadRows(source.data, Starts<T>(source.pitch, count), scratch);
    first_.Run({}, scratch, {});
    first_.WriteRows(scratch, scale_, target.data, Starts<T>(target.pitch, count));
  }

 private:
  size_t work_bytes() const { return Greatest(first_.work_bytes(), second_.work_bytes()); }

  // The last block of columns overlaps the one before.
  void RunSplit(const Z* source, Z* target, char* work) const {
    const ptrdiff_t a = first_.length(), b = second_.length(), pitch = PitchFor<T>(a);
    constexpr ptrdiff_t kBlock = kWidth<T>;
    Z* middle = reinterpret_cast<Z*>(work + work_bytes());
    const Point<T>* turns = turns_.data();
    for (ptrdiff_t next = 0; next < b; next += kBlock, turns += a) {
      const ptrdiff_t column = Least(next, b - kBlock);
      first_.Run({const_cast<Z*>(source) + column, b}, work, {});
      first_.WriteRows(work, turns, middle + column * pitch, starts_);
    }
    for (ptrdiff_t next = 0; next < a; next += kBlock) {
      const ptrdiff_t column = Least(next, a - kBlock);
      second_.Run({middle + column, pitch}, work, {target + column, a});
    }
  }

  bool is_split_;
  T scale_;
  LaneTransform<T> first_, second_;
  Aligned<Point<T>> turns_;
  Starts<T> starts_;
};

// Any other length is a convolution with a chirp (Bluestein), since 2jk = j^2 + k^2 - (k - j)^2.
template <class T>
class RowTransform {
  using Z = Complex<T>;

 public:
  // False when out of memory. It keeps the last plan if that fits.
  __attribute__((noinline, minsize)) bool Plan(Task task, float lane_saving = 0) {
    // Past a few groups, the number of rows no longer matters.
    task.rows = Least(task.rows, 8 * kWidth<T>);
    if (task == task_) return true;
    task_ = {};
    const Method method = BestMethod(task.length, task.rows, kWidth<T>, lane_saving);
    cycles_ = method.cycles / task.rows;
    padded_ = method.kind == Method::kChirp ? method.size : 0;
    if (!(padded_ ? PlanChirp(task) : direct_.Plan(task, method))) return false;
    task_ = task;
    return true;
  }

  // The whole transform, if it has one row in each lane. It leaves out the scale.
  const LaneTransform<T>* lanes() const { return padded_ ? nullptr : direct_.lanes(); }
  size_t group() const { return direct_.group(); }
  float cycles_per_row() const { return cycles_; }

  size_t scratch_bytes() const {
    return direct_.scratch_bytes() + (padded_ ? group() * PitchFor<T>(padded_) * sizeof(Z) : 0);
  }

  // On up to `group()` rows. The target may be the source.
  __attribute__((noinline)) void Run(Rows<const Z> source, Rows<Z> target, size_t count,
                                     char* scratch) const {
    if (!padded_) return direct_.Run(source, target, count, scratch);
    const size_t n = task_.length;
    const Rows<Z> rows = {reinterpret_cast<Z*>(scratch + direct_.scratch_bytes()),
                          PitchFor<T>(padded_)};
    for (size_t row = 0; row < count; ++row) {
      Multiply(source[row], chirp_.data(), 1, rows[row], n);
      memset(rows[row] + n, 0, (padded_ - n) * sizeof(Z));
    }
    // The way back is the forward transform between two conjugations.
    direct_.Run(rows, rows, count, scratch);
    for (size_t row = 0; row < count; ++row) {
      Multiply(rows[row], filter_.data(), -1, rows[row], padded_);
    }
    direct_.Run(rows, rows, count, scratch);
    for (size_t row = 0; row < count; ++row) Multiply(rows[row], chirp_.data(), -1, target[row], n);
  }

 private:
  bool PlanChirp(const Task& task) {
    const size_t n = task.length;
    Aligned<char> scratch;
    if (!direct_.Plan({padded_, task.rows, false, 1},
                      DirectMethod(padded_, task.rows, kWidth<T>)) ||
        !chirp_.Resize(n) || !filter_.Resize(padded_) || !scratch.Resize(direct_.scratch_bytes())) {
      return false;
    }
    memset(filter_.data(), 0, padded_ * sizeof(Z));
    for (size_t j = 0, square = 0; j < n; square = (square + 2 * j++ + 1) % (2 * n)) {
      chirp_[j] = Root<T>(square, 2 * n, task.is_inverse);
      filter_[j] = Root<T>(square, 2 * n, task.is_inverse, task.scale / padded_);
      if (j) filter_[padded_ - j] = filter_[j];
    }
    direct_.Run({filter_.data(), 0}, {filter_.data(), 0}, 1, scratch.data());
    // The exact result is even too, so the mean of two bins has less error than either.
    for (size_t k = 1; k < padded_ - k; ++k) {
      const Z sum = filter_[k] + filter_[padded_ - k];
      filter_[k] = filter_[padded_ - k] = {sum.real / 2, sum.imag / 2};
    }
    return true;
  }

  // A `sign` of -1 conjugates x.
  __attribute__((noinline)) static void Multiply(const Z* x, const Z* factors, T sign, Z* y,
                                                 size_t count) {
    ForVectors<T>(count, [=](auto lanes, size_t k) TFLITE_OPS_INLINE_LAMBDA {
      using V = decltype(lanes);
      constexpr int kMixing = Least(kLanes<V>, kRun<T>);
      const Complex<V> z = LoadComplex<V, kMixing>(x + k), w = LoadComplex<V, kMixing>(factors + k);
      StoreComplex<V, kMixing>(y + k, Times<V>({z.real, z.imag * sign}, w));
    });
  }

  Task task_ = {};
  float cycles_;
  size_t padded_;
  DirectTransform<T> direct_;
  Aligned<Z> chirp_, filter_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_ROW_TRANSFORM_H_
