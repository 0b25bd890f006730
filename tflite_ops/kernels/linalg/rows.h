// Matrices in working memory, and the vector loops over their rows.
//
// A row is aligned, and padded with zeros to whole registers. The loops work on whole registers, so
// they may reach before `first` and past `end`. Callers keep zeros there, or values that are done
// with.
#ifndef TFLITE_OPS_KERNELS_LINALG_ROWS_H_
#define TFLITE_OPS_KERNELS_LINALG_ROWS_H_

#include "kernels/linalg/elements.h"

namespace tflite_ops::TFLITE_OPS_ISA::linalg {

// Elements with any steps, to be read one by one.
template <class E>
struct View {
  static View Dense(const E* data, size_t columns) { return {data, ptrdiff_t(columns), 1, false}; }

  E operator()(ptrdiff_t i, ptrdiff_t j) const {
    const E x = data[i * row_step + j * column_step];
    return conjugated ? Conjugate(x) : x;
  }
  View From(ptrdiff_t i, ptrdiff_t j) const {
    return {data + i * row_step + j * column_step, row_step, column_step, conjugated};
  }
  View Transposed() const { return {data, column_step, row_step, conjugated}; }
  View Adjoint() const { return {data, column_step, row_step, !conjugated}; }
  // Both axes of an n x n matrix backwards, which makes an upper triangle a lower one.
  View Reversed(size_t n) const {
    return {From(n - 1, n - 1).data, -row_step, -column_step, conjugated};
  }

  const E* data;
  ptrdiff_t row_step, column_step;
  bool conjugated;
};

template <class E>
struct Matrix {
  E* operator[](ptrdiff_t i) const { return data + i * step; }
  Matrix Rows(size_t first, size_t end) const {
    return {(*this)[first], end - first, columns, step};
  }
  Matrix Corner(size_t row_count, size_t column_count) const {
    return {data, row_count, column_count, step};
  }
  Matrix UpsideDown() const { return {(*this)[rows - 1], rows, columns, -step}; }
  View<E> view() const { return {data, step, 1, false}; }

  E* data;
  size_t rows, columns;
  ptrdiff_t step;
};

template <class E>
using Register = Vec<Scalar<E>>;

// The elements in a register.
template <class E>
constexpr size_t kWidth = kVectorBytes / sizeof(E);

template <class E>
constexpr size_t RoundedDown(size_t i) {
  return i / kWidth<E> * kWidth<E>;
}

template <class E>
constexpr size_t RoundedUp(size_t i) {
  return RoundedDown<E>(i + kWidth<E> - 1);
}

template <class E>
TFLITE_OPS_INLINE Register<E> At(const E* place) {
  return Load<Register<E>>(place);
}

template <class V, int... kIndex>
TFLITE_OPS_INLINE V SwapParts(V x, Sequence<int, kIndex...>) {
  return __builtin_shufflevector(x, x, (kIndex ^ 1)...);
}

template <class V, int... kIndex>
TFLITE_OPS_INLINE V LaneNumbers(int divisor, Sequence<int, kIndex...>) {
  return V{Element<V>(kIndex / divisor)...};
}

// One element, ready to multiply registers.
template <class E>
struct Multiplier {
  using V = Register<E>;
  explicit Multiplier(E x) : factor(x - V{}) {}
  V Times(V x) const { return factor * x; }
  V AddedTo(V sum, V x) const { return Fma(factor, x, sum); }
  V TakenFrom(V sum, V x) const { return Fma(-factor, x, sum); }
  V factor;
};

template <class T>
struct Multiplier<Complex<T>> {
  using V = Vec<T>;
  static constexpr Indices<kLanes<V>> kAll = {};
  explicit Multiplier(Complex<T> z) : real(Splat<V>(z.real)), imag(Splat<V>(z.imag)) {}
  static V TimesI(V x) {
    const V signs = 2 * (LaneNumbers<V>(1, kAll) - 2 * LaneNumbers<V>(2, kAll)) - 1;
    return SwapParts(x, kAll) * signs;
  }
  V Times(V x) const { return Fma(imag, TimesI(x), real * x); }
  V AddedTo(V sum, V x) const { return Fma(imag, TimesI(x), Fma(real, x, sum)); }
  V TakenFrom(V sum, V x) const { return Fma(-imag, TimesI(x), Fma(-real, x, sum)); }
  V real, imag;
};

template <class E, class Body>
TFLITE_OPS_INLINE void ForRegisters(size_t first, size_t end, Body body) {
#pragma nounroll
  for (size_t j = RoundedDown<E>(first); j < end; j += kWidth<E>) body(j);
}

// For a loop over elements that is too short or too strided to gain from more code.
template <class Body>
TFLITE_OPS_INLINE void ForEach(size_t first, size_t end, Body body) {
#pragma clang loop vectorize(disable) unroll(disable)
  for (size_t i = first; i < end; ++i) [[clang::always_inline]]
    body(i);
}

template <class E>
TFLITE_OPS_INLINE void ClearRow(E* row, size_t columns) {
  memset(static_cast<void*>(row), 0, RoundedUp<E>(columns) * sizeof(E));
}

template <class E>
TFLITE_OPS_SHARED void SetDiagonal(const Matrix<E>& a, int value) {
  memset(static_cast<void*>(a.data), 0, a.rows * a.step * sizeof(E));
  ForEach(0, Least(a.rows, a.columns), [&](size_t i) { a[i][i] = Constant<E>(value); });
}

// To a dense array, or any other with these steps.
template <class E>
TFLITE_OPS_SHARED void Copy(View<E> from, size_t rows, size_t columns, E* to, size_t step) {
  const bool is_plain = from.column_step == 1 && !(kIsComplex<E> && from.conjugated);
  if (kWidth<E> > 1 && is_plain && columns > 8) {
    return ForEach(0, rows, [&](size_t i) {
      memcpy(to + i * step, from.From(i, 0).data, columns * sizeof(E));
    });
  }
  if (kWidth<E> == 1 && is_plain && from.row_step == ptrdiff_t(columns) && step == columns) {
    return ForEach(0, rows * columns, [&](size_t i) { to[i] = from.data[i]; });
  }
  // In strips, so that a transposed source stays in the cache.
  constexpr size_t kStrip = 8;
  for (size_t first = 0; first < columns; first += kStrip) {
    const size_t end = Least(first + kStrip, columns);
    ForEach(0, rows, [&](size_t i) {
      ForEach(first, end, [&](size_t j) { to[i * step + j] = from(i, j); });
    });
  }
}

template <class E>
TFLITE_OPS_INLINE void CopyOut(View<E> from, size_t rows, size_t columns, E* to) {
  Copy(from, rows, columns, to, columns);
}

template <class E>
TFLITE_OPS_INLINE void CopyIn(View<E> from, const Matrix<E>& to) {
  if (const size_t last = RoundedDown<E>(to.columns); last < to.columns) {
    ForEach(0, to.rows, [&](size_t i) { Store(to[i] + last, Register<E>{}); });
  }
  Copy(from, to.rows, to.columns, to.data, to.step);
}

// y -= factor * x. It alone leaves all before `first` as it is.
template <class E>
TFLITE_OPS_INLINE void SubtractMultiple(E* y, E factor, const E* x, size_t first, size_t end) {
  using V = Register<E>;
  const Multiplier<E> by(factor);
  if (const size_t j = RoundedDown<E>(first); j < first) {
    const V places = LaneNumbers<V>(1 + kIsComplex<E>, Indices<kLanes<V>>{});
    Store(y + j, places < Index<V>(first - j) ? At(y + j) : by.TakenFrom(At(y + j), At(x + j)));
    first = j + kWidth<E>;
  }
  ForRegisters<E>(first, end, [&](size_t j) { Store(y + j, by.TakenFrom(At(y + j), At(x + j))); });
}

template <class E>
TFLITE_OPS_INLINE void MultiplyRow(E* x, E factor, size_t first, size_t end) {
  const Multiplier<E> by(factor);
  ForRegisters<E>(first, end, [&](size_t j) { Store(x + j, by.Times(At(x + j))); });
}

// Part by part, so an infinite part leaves the other alone.
template <class E>
TFLITE_OPS_INLINE void ScaleRow(E* x, Real<E> factor, size_t end) {
  ForRegisters<E>(0, end, [&](size_t j) { Store(x + j, At(x + j) * factor); });
}

template <class E>
TFLITE_OPS_INLINE void DivideRow(E* x, E divisor, size_t first, size_t end) {
  if constexpr (kIsComplex<E>) {
    MultiplyRow(x, Quotient(Constant<E>(1), divisor), first, end);
  } else {
    ForRegisters<E>(first, end, [&](size_t j) { Store(x + j, At(x + j) / divisor); });
  }
}

template <class E, class M>
TFLITE_OPS_INLINE void SwapRows(const Matrix<E>& a, size_t i, size_t k, M mask) {
  E *x = a[i], *y = a[k];
  ForRegisters<E>(0, a.columns, [&](size_t j) {
    Register<E> left = At(x + j), right = At(y + j);
    SwapIf(mask, left, right);
    Store(x + j, left), Store(y + j, right);
  });
}

// Folds a register down to kKept lanes.
template <int kKept, class V, class Combine>
TFLITE_OPS_INLINE auto Folded(V x, Combine combine) {
  if constexpr (kLanes<V> == kKept) {
    return x;
  } else {
    constexpr Indices<kLanes<V> / 2> kHalf = {};
    const auto folded = combine(Stride<0, 1>(x, x, kHalf), Stride<kLanes<V> / 2, 1>(x, x, kHalf));
    return Folded<kKept>(folded, combine);
  }
}

// The sum of conj(x) * y.
template <class E>
TFLITE_OPS_INLINE E Dot(const E* x, const E* y, size_t first, size_t end) {
  using V = Register<E>;
  const auto add = [](auto a, auto b) { return a + b; };
  V sum = {};
  if constexpr (kIsComplex<E>) {
    V crossed = {};
    ForRegisters<E>(first, end, [&](size_t j) {
      sum = Fma(At(x + j), At(y + j), sum);
      crossed = Fma(At(x + j), SwapParts(At(y + j), Indices<kLanes<V>>{}), crossed);
    });
    const auto pair = Folded<2>(crossed, add);
    return {Folded<1>(sum, add)[0], pair[0] - pair[1]};
  } else {
    ForRegisters<E>(first, end, [&](size_t j) { sum = Fma(At(x + j), At(y + j), sum); });
    return BitCast<E>(Folded<kMatrices<E>>(sum, add));
  }
}

// Scales a matrix exactly, so that its largest part is from 1 to 4 and its squares cannot overflow.
// One that is not finite becomes zero, on which every iteration ends at once.
template <class E>
struct Normalised {
  __attribute__((noinline)) explicit Normalised(const Matrix<E>& a) {
    using V = Register<E>;
    using R = Real<E>;
    V most = {}, zeros = {};
    ForEach(0, a.rows, [&](size_t i) {
      ForRegisters<E>(0, a.columns, [&](size_t j) {
        most = Larger(most, Abs(At(a[i] + j)));
        zeros += At(a[i] + j) * 0;
      });
    });
    largest = BitCast<R>(Folded<kMatrices<E>>(most, [](auto x, auto y) { return Larger(x, y); }));
    is_finite = BitCast<R>(Folded<kMatrices<E>>(zeros, [](auto x, auto y) { return x + y; })) == 0;
    const auto power = PowerOfTwo<R>::Below(largest);
    scale = power.value();
    largest = is_finite ? largest * power.inverse() : R{};
    ForEach(0, a.rows, [&](size_t i) {
      ForRegisters<E>(0, a.columns, [&](size_t j) {
        Store(a[i] + j, is_finite ? At(a[i] + j) * power.inverse() : V{});
      });
    });
  }

  // What the matrix was divided by, and its largest part now.
  Real<E> scale, largest;
  Mask<E> is_finite;
};

template <class M, class E>
TFLITE_OPS_INLINE void FillWithNanIf(M mask, E* values, size_t count) {
  if (!InAnyLane(mask)) return;
  ForEach(0, count, [&](size_t i) { values[i] = mask ? NotANumber<E>() : values[i]; });
}

template <size_t kRows, size_t kRegisters, class E>
TFLITE_OPS_INLINE void SubtractTile(E* c, ptrdiff_t c_step, View<E> a, const E* b, ptrdiff_t b_step,
                                    size_t depth) {
  Register<E> sums[kRows][kRegisters];
  const auto for_tile = [](auto visit) __attribute__((always_inline)) {
#pragma unroll
    for (size_t i = 0; i < kRows; ++i) {
#pragma unroll
      for (size_t j = 0; j < kRegisters; ++j) visit(ptrdiff_t(i), j, j * kWidth<E>);
    }
  };
  for_tile([&](auto i, auto j, auto at) { sums[i][j] = At(c + i * c_step + at); });
#pragma nounroll
  for (ptrdiff_t k = 0; k < ptrdiff_t(depth); ++k) {
    for_tile([&](auto i, auto j, auto at) {
      sums[i][j] = Multiplier<E>(a(i, k)).TakenFrom(sums[i][j], At(b + k * b_step + at));
    });
  }
  for_tile([&](auto i, auto j, auto at) { Store(c + i * c_step + at, sums[i][j]); });
}

// y -= the first row of a, times b.
template <class E>
TFLITE_OPS_SHARED TFLITE_OPS_ALIGNED_STACK void SubtractRows(E* y, const View<E>& a,
                                                             const Matrix<E>& b, size_t first,
                                                             size_t end) {
  size_t j = RoundedDown<E>(first);
  for (; j + 3 * kWidth<E> < end; j += 4 * kWidth<E>) {
    SubtractTile<1, 4>(y + j, 0, a, b.data + j, b.step, b.rows);
  }
  ForRegisters<E>(
      j, end, [&](size_t at) { SubtractTile<1, 1>(y + at, 0, a, b.data + at, b.step, b.rows); });
}

// c -= a b. Unlike `Gemm`, it works in place, and takes the terms off one by one: equal rows of a
// matrix then cancel exactly, however its elimination is split into blocks.
template <class E>
TFLITE_OPS_SHARED TFLITE_OPS_ALIGNED_STACK void SubtractProduct(const Matrix<E>& c, View<E> a,
                                                                const Matrix<E>& b, size_t first,
                                                                size_t end) {
  constexpr size_t kRows = 4, kDepth = 128, kRegisters = kVectorBytes == 64 ? 4 : 2;
  const size_t tiled = kMatrices<E> == 1 ? c.rows / kRows * kRows : 0;
  for (size_t k = 0; tiled && k < b.rows; k += kDepth) {
    const size_t depth = Least(kDepth, b.rows - k);
    for (size_t j = RoundedDown<E>(first); j < end;) {
      const bool is_wide = j + (kRegisters - 1) * kWidth<E> < end;
      for (size_t i = 0; i < tiled; i += kRows) {
        if (is_wide) {
          SubtractTile<kRows, kRegisters>(c[i] + j, c.step, a.From(i, k), b[k] + j, b.step, depth);
        } else {
          SubtractTile<kRows, 1>(c[i] + j, c.step, a.From(i, k), b[k] + j, b.step, depth);
        }
      }
      j += (is_wide ? kRegisters : 1) * kWidth<E>;
    }
  }
  ForEach(tiled, c.rows, [&](size_t i) { SubtractRows(c[i], a.From(i, 0), b, first, end); });
}

}  // namespace tflite_ops::TFLITE_OPS_ISA::linalg

#endif  // TFLITE_OPS_KERNELS_LINALG_ROWS_H_
