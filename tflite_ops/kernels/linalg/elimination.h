// Triangular solves, and the LU and Cholesky factorisations. Most of their work is in products.
#ifndef TFLITE_OPS_KERNELS_LINALG_ELIMINATION_H_
#define TFLITE_OPS_KERNELS_LINALG_ELIMINATION_H_

#include "kernels/linalg/rows.h"

namespace tflite_ops::TFLITE_OPS_ISA::linalg {

// The rows or columns that are done one by one, between products. It is a multiple of every width.
template <class E>
constexpr size_t kBlock = kMatrices<E> == 1 ? 16 : SIZE_MAX / 2;

enum Diagonal { kStoredDiagonal, kUnitDiagonal };

// Replaces these columns of x by the solution of l y = x.
template <class E>
TFLITE_OPS_SHARED void SolveLower(View<E> l, Diagonal diagonal, const Matrix<E>& x, size_t first,
                                  size_t end) {
  for (size_t top = 0; top < x.rows; top += kBlock<E>) {
    const size_t bottom = Least(top + kBlock<E>, x.rows);
    if (top) SubtractProduct(x.Rows(top, bottom), l.From(top, 0), x.Rows(0, top), first, end);
    ForEach(top, bottom, [&](size_t i) {
      if (i > top) SubtractRows(x[i], l.From(i, top), x.Rows(top, i), first, end);
      if (diagonal == kStoredDiagonal) DivideRow(x[i], l(i, i), first, end);
    });
  }
}

template <class E>
void SolveLower(View<E> l, const Matrix<E>& x) {
  SolveLower(l, kStoredDiagonal, x, 0, x.columns);
}

template <class E>
void SolveUpper(View<E> u, const Matrix<E>& x) {
  if (x.rows) SolveLower(u.Reversed(x.rows), x.UpsideDown());
}

// P a = L U in place, with the largest element of each column as its pivot.
template <class E>
class PivotedLu {
 public:
  // The rows of `companion` are exchanged with those of `a`. `exchanges` gets each step's row.
  PivotedLu(const Matrix<E>& a, const Matrix<E>& companion, E* exchanges = nullptr)
      : a_(a), companion_(companion), exchanges_(exchanges) {
    Factor(0, a.rows);
  }

  // The determinant of P.
  Real<E> parity = Constant<Real<E>>(1);
  Mask<E> is_singular = {};

 private:
  __attribute__((noinline)) void Factor(size_t first, size_t end) {
    if (kMatrices<E> > 1 || end - first <= kBlock<E>) {
      return ForEach(first, end, [&](size_t k) { Eliminate(k, end); });
    }
    const size_t middle = first + ((end - first) / kBlock<E> + 1) / 2 * kBlock<E>;
    const Matrix<E> upper = a_.Rows(first, middle);
    Factor(first, middle);
    SolveLower(a_.view().From(first, first), kUnitDiagonal, upper, middle, end);
    SubtractProduct(a_.Rows(middle, a_.rows), a_.view().From(middle, first), upper, middle, end);
    Factor(middle, end);
  }

  void Eliminate(size_t k, size_t end) {
    const Matrix<E> a = a_, companion = companion_;
    const auto best = IndexOfLargest<Real<E>>(k, a.rows, [&](size_t i) { return Abs(a[i][k]); });
    ForChosen(best, k, a.rows, [&](size_t i, auto mask) {
      SwapRows(a, i, k, mask);
      SwapRows(companion, i, k, mask);
    });
    if (exchanges_) exchanges_[k] = FromReal<E>(best);
    parity = best == Index<E>(k) ? parity : -parity;
    const Mask<E> is_zero = a[k][k] == E{};
    is_singular |= is_zero;
    const E pivot = is_zero ? Constant<E>(1) : a[k][k];
    ForEach(k + 1, a.rows, [&](size_t i) {
      const E factor = Quotient(a[i][k], pivot);
      SubtractMultiple(a[i], factor, a[k], k + 1, end);
      a[i][k] = factor;
    });
  }

  const Matrix<E> a_, companion_;
  E* const exchanges_;
};

// a = U^H U, in the upper triangle of `a`. The rest is spoilt. Gives whether a pivot is not
// positive.
template <class E>
TFLITE_OPS_SHARED Mask<E> FactorCholesky(const Matrix<E>& a) {
  const size_t n = a.rows;
  const View<E> lower = a.view().Adjoint();
  Mask<E> is_indefinite = {};
  for (size_t top = 0; top < n; top += kBlock<E>) {
    const size_t bottom = Least(top + kBlock<E>, n);
    if (top) SubtractProduct(a.Rows(top, bottom), lower.From(top, 0), a.Rows(0, top), top, n);
    ForEach(top, bottom, [&](size_t i) {
      if (i > top) SubtractRows(a[i], lower.From(i, top), a.Rows(top, i), i, n);
      is_indefinite |= RealPart(a[i][i]) <= 0;
      const E root = FromReal<E>(Sqrt(RealPart(a[i][i])));
      DivideRow(a[i], root, i + 1, n);
      a[i][i] = root;
    });
  }
  return is_indefinite;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA::linalg

#endif  // TFLITE_OPS_KERNELS_LINALG_ELIMINATION_H_
