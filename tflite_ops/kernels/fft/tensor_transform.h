// The transform of a tensor's last axes, one axis after another.
#ifndef TFLITE_OPS_KERNELS_FFT_TENSOR_TRANSFORM_H_
#define TFLITE_OPS_KERNELS_FFT_TENSOR_TRANSFORM_H_

#include "kernels/fft/column_transform.h"
#include "kernels/fft/real_transform.h"

namespace tflite_ops::TFLITE_OPS_ISA::fft {

// No size is 0.
struct Axes {
  size_t batch;
  int rank;
  // The input's sizes, and the lengths of the transforms.
  size_t given[kMaxRank], lengths[kMaxRank];
};

// Copies what two arrays of `rank` axes have in common, from their starts.
TFLITE_OPS_SHARED void CopyCorner(const char* source, const size_t* from, char* target,
                                  const size_t* to, int rank, size_t item_bytes) {
  const size_t count = Least(*from, *to);
  if (rank == 1) return (void)memcpy(target, source, count * item_bytes);
  size_t from_step = item_bytes, to_step = item_bytes;
  for (int axis = 1; axis < rank; ++axis) from_step *= from[axis], to_step *= to[axis];
  for (size_t k = 0; k < count; ++k) {
    CopyCorner(source + k * from_step, from + 1, target + k * to_step, to + 1, rank - 1,
               item_bytes);
  }
}

// With real loads, since CPUs drop most prefetches of a long run.
TFLITE_OPS_SHARED void ReadLines(const void* a, size_t a_bytes, const void* b, size_t b_bytes) {
  for (size_t k = 0; k < Greatest(a_bytes, b_bytes); k += Aligned<char>::kLine) {
    if (k < a_bytes) (void)static_cast<const volatile char*>(a)[k];
    if (k < b_bytes) (void)static_cast<const volatile char*>(b)[k];
  }
}

template <class T, bool kIsReal>
class TensorTransform {
  using Z = Complex<T>;

 public:
  // These return false when out of memory. One object has one direction.
  __attribute__((noinline, minsize)) bool Plan(const Axes& axes, bool is_inverse) {
    const int last = axes.rank - 1;
    const size_t length = axes.lengths[last];
    bins_ = kIsReal ? length / 2 + 1 : length;
    rows_ = axes.batch;
    double points = length;
    for (int axis = 0; axis < last; ++axis)
      rows_ *= axes.lengths[axis], points *= axes.lengths[axis];
    if (!last_.Plan({length, rows_, is_inverse, is_inverse ? 1 / points : 1})) return false;
    size_t matrices = axes.batch;
    for (int axis = 0; axis < last; matrices *= axes.lengths[axis++]) {
      const size_t n = axes.lengths[axis];
      if (others_.size() <= static_cast<size_t>(axis) && !others_.Add()) return false;
      if (n > 1 && !others_[axis].Plan(matrices, n, rows_ / matrices / n * bins_, is_inverse)) {
        return false;
      }
    }
    return true;
  }

  bool OnComplex(const Axes& axes, const void* input, void* output, Workers& workers) {
    Rows<const Z> source;
    const Rows<Z> target = {static_cast<Z*>(output), bins_};
    const auto on_rows = [&](size_t first, size_t count, char* scratch) {
      Warm(source, target, first, count);
      last_.Run(source.From(first), target.From(first), count, scratch);
    };
    return Fit(axes, input, bins_, true, &source) &&
           workers.ForGroups(WorkOf(last_, rows_), on_rows) &&
           RunOthers(axes, target.data, target.data, workers);
  }

  bool FromReal(const Axes& axes, const void* input, void* output, Workers& workers) {
    Rows<const T> source;
    const Rows<Z> target = {static_cast<Z*>(output), bins_};
    const auto on_rows = [&](size_t first, size_t count, char* scratch) {
      Warm(source, target, first, count);
      T* bins = reinterpret_cast<T*>(target[first]);
      last_.Forward(source.From(first), Spectrum::kComplex, bins, count, scratch);
    };
    return Fit(axes, input, axes.lengths[axes.rank - 1], true, &source) &&
           workers.ForGroups(WorkOf(last_, rows_), on_rows) &&
           RunOthers(axes, target.data, target.data, workers);
  }

  bool ToReal(const Axes& axes, const void* input, void* output, Workers& workers) {
    const bool has_others = rows_ > axes.batch;
    Rows<const Z> source;
    if (!Fit(axes, input, bins_, !has_others, &source)) return false;
    if (has_others) {
      // If `Fit` has copied the input, the copy has this size, and stays where it is.
      if (!copy_.Resize(rows_ * bins_ * sizeof(Z))) return false;
      Z* spectra = reinterpret_cast<Z*>(copy_.data());
      if (!RunOthers(axes, source.data, spectra, workers)) return false;
      source.data = spectra;
    }
    const Rows<T> target = {static_cast<T*>(output), axes.lengths[axes.rank - 1]};
    return workers.ForGroups(WorkOf(last_, rows_), [&](size_t first, size_t count, char* scratch) {
      Warm(source, target, first, count);
      last_.Inverse(source.From(first), target.From(first), count, scratch);
    });
  }

 private:
  // The passes stride through their rows, which from main memory takes over twice as long as
  // reading them in order first. In a tensor that the caches hold, this would only cost time.
  template <class From, class To>
  void Warm(Rows<From> source, Rows<To> target, size_t first, size_t count) const {
    constexpr size_t kLargeTensor = 3 << 20, kLongGroup = 1 << 20;
    const size_t read = source.pitch * sizeof(From), written = target.pitch * sizeof(To);
    const bool is_mostly_cropped = read / 2 > written;
    if (rows_ * written < kLargeTensor || count * written > kLongGroup || is_mostly_cropped) return;
    ReadLines(source[first], count * read, target[first], count * written);
  }

  // The input, cropped or padded to the lengths and to rows of `width`.
  template <class Value>
  __attribute__((noinline, minsize)) bool Fit(const Axes& axes, const void* input, size_t width,
                                              bool may_skip, Rows<const Value>* rows) {
    const int last = axes.rank - 1;
    *rows = {static_cast<const Value*>(input), axes.given[last]};
    bool fits = may_skip ? rows->pitch >= width : rows->pitch == width;
    for (int axis = 0; axis < last; ++axis) fits &= axes.given[axis] == axes.lengths[axis];
    if (fits) return true;
    size_t from[kMaxRank + 1], to[kMaxRank + 1], bytes;
    from[0] = to[0] = axes.batch;
    memcpy(from + 1, axes.given, axes.rank * sizeof(size_t));
    memcpy(to + 1, axes.lengths, last * sizeof(size_t));
    to[axes.rank] = width;
    if (__builtin_mul_overflow(rows_ * width, sizeof(Value), &bytes) || !copy_.Resize(bytes)) {
      return false;
    }
    memset(copy_.data(), 0, bytes);
    CopyCorner(static_cast<const char*>(input), from, copy_.data(), to, axes.rank + 1,
               sizeof(Value));
    *rows = {reinterpret_cast<const Value*>(copy_.data()), width};
    return true;
  }

  bool RunOthers(const Axes& axes, const Z* source, Z* target, Workers& workers) const {
    for (int axis = axes.rank - 2; axis >= 0; --axis) {
      if (axes.lengths[axis] == 1) continue;
      if (!others_[axis].Run(source, target, workers)) return false;
      source = target;
    }
    return true;
  }

  template <bool, class A, class>
  struct Either {
    using Type = A;
  };
  template <class A, class B>
  struct Either<false, A, B> {
    using Type = B;
  };

  size_t rows_, bins_;
  typename Either<kIsReal, RealTransform<T>, RowTransform<T>>::Type last_;
  Vector<ColumnTransform<T>> others_;
  Aligned<char> copy_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_TENSOR_TRANSFORM_H_
