// Plane rotations, and the iterations that make a symmetric tridiagonal, an upper bidiagonal or a
// small square matrix diagonal. Each takes a normalised matrix, and gives whether it converged.
//
// The rotations are gathered in the columns of further matrices, which may be of length 0.
#ifndef TFLITE_OPS_KERNELS_LINALG_ROTATIONS_H_
#define TFLITE_OPS_KERNELS_LINALG_ROTATIONS_H_

#include "kernels/linalg/rows.h"

namespace tflite_ops::TFLITE_OPS_ISA::linalg {

template <class R>
struct Rotation {
  // The one that takes (x, y) to (length, 0). Neither may be so large that its square overflows.
  TFLITE_OPS_INLINE Rotation Onto(R x, R y, R* length) {
    constexpr Scalar<R> kSmall = kLeastNormal<R> / kEpsilon<R>;
    R square = x * x + y * y;
    *length = Sqrt(square);
    if (__builtin_expect(!InAnyLane(square < kSmall), true)) return {x / *length, y / *length};
    const R scale = Constant<R>(1), lift = square < kSmall ? scale / kSmall : scale;
    x *= lift, y *= lift;
    const R lifted = Sqrt(x * x + y * y);
    *length = lifted / lift;
    return {lifted == 0 ? scale : x / lifted, lifted == 0 ? R{} : y / lifted};
  }

  template <class V>
  void Turn(V& x, V& y) const {
    const V old = x;
    x = c * old + s * y;
    y = c * y - s * old;
  }

  template <class E>
  void TurnColumns(const Matrix<E>& a, size_t p, size_t q) const {
    const Register<E> cosine = c - Register<E>{}, sine = s - Register<E>{};
    E *x = a[p], *y = a[q];
    ForRegisters<E>(0, a.columns, [&](size_t i) {
      const Register<E> left = At(x + i), right = At(y + i);
      Store(x + i, Fma(cosine, left, sine * right));
      Store(y + i, Fma(cosine, right, -(sine * left)));
    });
  }

  R c, s;
};

// The trailing block that has no negligible element off its diagonal. It may differ between lanes.
template <class R>
struct Block {
  // Zeroes the element of `off` that bounds it.
  template <class IsNegligible>
  __attribute__((always_inline)) Block(R* off, size_t last, IsNegligible is_negligible)
      : first(last), start(Index<R>(last)) {
    for (Mask<R> is_open = start == start; first > 0; --first) {
      const Mask<R> ends = is_open && is_negligible(first - 1);
      off[first - 1] = ends ? R{} : off[first - 1];
      is_open ^= ends;
      if (!InAnyLane(is_open)) break;
      start = is_open ? Index<R>(first - 1) : start;
    }
  }

  Mask<R> StartsAt(size_t k) const { return Is(k == first, start == Index<R>(k)); }
  Mask<R> Has(size_t k) const { return Is(true, start <= Index<R>(k)); }

  // The rotation at k, which does nothing in a lane whose block starts later.
  __attribute__((always_inline)) Rotation<R> Onto(size_t k, R x, R y, R* length) const {
    return Rotation<R>::Onto(Has(k) ? x : Constant<R>(1), Has(k) ? y : R{}, length);
  }

  // The earliest start of any lane.
  size_t first;
  R start;

 private:
  static Mask<R> Is(bool alone, Mask<R> in_lanes) {
    if constexpr (kMatrices<R> == 1) {
      return alone;
    } else {
      return in_lanes;
    }
  }
};

// Two or three are usual.
constexpr size_t kMostSweepsPerValue = 30;

// Implicit QR steps with Wilkinson's shift. Each step turns signs, so the steps and the test for
// their end are TensorFlow's, which gives its eigenvectors unless rounding adds or saves a step.
template <class E, class R>
TFLITE_OPS_SHARED bool DiagonaliseTridiagonal(R* d, R* e, size_t n, R largest, Matrix<E> vectors) {
  size_t sweeps = 0, earlier_sweeps = 0;
  for (size_t last = n - 1; last > 0;) {
    const Block<R> block(e, last, [&](size_t k) {
      // No shift can tell apart values within a rounding, so a slow block gets a wider test.
      const R beside = Abs(d[k]) + Abs(d[k + 1]);
      const R norm = sweeps - earlier_sweeps > 4 ? Larger(largest, beside) : largest;
      return e[k] * e[k] <= kEpsilon<R> * kEpsilon<R> * norm * beside + kLeastNormal<R>;
    });
    if (block.first == last) {
      --last, earlier_sweeps = sweeps;
      continue;
    }
    if (++sweeps > kMostSweepsPerValue * n) return false;
    const R half = (d[last - 1] - d[last]) / 2, square = e[last - 1] * e[last - 1];
    const R root = Sqrt(half * half + square);
    const R shift = d[last] - square / (half < 0 ? half - root : half + root);
    R x = {}, bulge = {};
    ForEach(block.first, last, [&](size_t k) {
      const Mask<R> starts = block.StartsAt(k);
      R length;
      const auto turn = block.Onto(k, starts ? d[k] - shift : x, starts ? e[k] : bulge, &length);
      if (k > block.first) e[k - 1] = block.Has(k - 1) ? length : e[k - 1];
      // The 2 x 2 block keeps its trace, and passes `moved` from one end to the other.
      const R mixed = turn.s * (d[k + 1] - d[k]) + 2 * turn.c * e[k], moved = turn.s * mixed;
      d[k] += moved, d[k + 1] -= moved;
      x = e[k] = turn.c * mixed - e[k];
      if (k + 1 < last) bulge = turn.s * e[k + 1], e[k + 1] *= turn.c;
      turn.TurnColumns(vectors, k, k + 1);
    });
    // The shift of a 2 x 2 block is exact.
    e[last - 1] = block.StartsAt(last - 1) ? R{} : e[last - 1];
  }
  return true;
}

// Golub and Kahan's steps. The diagonal may end with any signs.
template <class E, class R>
TFLITE_OPS_SHARED bool DiagonaliseBidiagonal(R* d, R* e, size_t n, Matrix<E> u, Matrix<E> v) {
  constexpr Scalar<R> kNegligible = kEpsilon<R> / 2;
  size_t sweeps = 0;
  for (size_t last = n - 1; last > 0;) {
    const Block<R> block(e, last, [&](size_t k) {
      return Abs(e[k]) <= kNegligible + kEpsilon<R> * (Abs(d[k]) + Abs(d[k + 1]));
    });
    if (block.first == last) {
      --last;
      continue;
    }
    if (++sweeps > kMostSweepsPerValue * n) return false;
    // The lesser singular value of the last 2 x 2 block. A zero on the diagonal would stop the
    // shift on its way down, and steps without one move that zero to the end.
    const R a = Abs(d[last - 1]), b = SquaredAbs(e[last - 1]), c = Abs(d[last]);
    R shift = 2 * a * c / (Sqrt(SquaredAbs(a + c) + b) + Sqrt(SquaredAbs(a - c) + b));
    R top = d[block.first];
    ForEach(block.first, last, [&](size_t k) {
      shift = block.Has(k) && Abs(d[k]) <= kNegligible ? R{} : shift;
      top = block.StartsAt(k) ? d[k] : top;
    });
    const R shifted = shift == 0 ? top : (top - shift) * (1 + shift / top);
    R x = {}, bulge = {};
    ForEach(block.first, last, [&](size_t k) {
      const Mask<R> starts = block.StartsAt(k);
      R length, diagonal = d[k], above = e[k], below = {}, next = d[k + 1];
      const auto right = block.Onto(k, starts ? shifted : x, starts ? above : bulge, &length);
      if (k > block.first) e[k - 1] = block.Has(k - 1) ? length : e[k - 1];
      right.Turn(diagonal, above);
      below = right.s * next, next *= right.c;
      const auto left = block.Onto(k, diagonal, below, &length);
      left.Turn(above, next);
      d[k] = block.Has(k) ? length : diagonal, x = e[k] = above, d[k + 1] = next;
      if (k + 1 < last) bulge = left.s * e[k + 1], e[k + 1] *= left.c;
      right.TurnColumns(v, k, k + 1);
      left.TurnColumns(u, k, k + 1);
    });
  }
  return true;
}

// Two-sided Jacobi sweeps on a real matrix. TensorFlow takes the pairs in this order, and turns v
// by the least angle too, which settles the signs.
template <class R>
TFLITE_OPS_SHARED bool DiagonaliseSquare(Matrix<R> a, R largest, Matrix<R> u, Matrix<R> v) {
  const R one = Constant<R>(1);
  for (size_t sweep = 0; sweep < kMostSweepsPerValue; ++sweep) {
    bool is_diagonal = true;
    for (size_t p = 1; p < a.rows; ++p) {
      ForEach(0, p, [&](size_t q) {
        R pp = a[p][p], pq = a[q][p], qp = a[p][q], qq = a[q][q], length;
        const Mask<R> turns = Larger(Abs(pq), Abs(qp)) > 2 * kEpsilon<R> * largest;
        if (!InAnyLane(turns)) return;
        is_diagonal = false;
        const R skew = turns ? qp - pq : R{}, trace = skew < 0 ? -(pp + qq) : pp + qq;
        const auto symmetric = Rotation<R>::Onto(skew == 0 ? one : trace, Abs(skew), &length);
        symmetric.Turn(pp, qp), symmetric.Turn(pq, qq);
        const R gap = pp - qq, root = Sqrt(gap * gap + 4 * pq * pq);
        const R tangent = turns && root > 0 ? 2 * pq / (gap > 0 ? gap + root : gap - root) : R{};
        const R cosine = 1 / Sqrt(1 + tangent * tangent);
        const Rotation<R> right = {cosine, cosine * tangent};
        const Rotation<R> left = {symmetric.c * right.c - symmetric.s * right.s,
                                  symmetric.s * right.c + symmetric.c * right.s};
        right.TurnColumns(a, p, q);
        ForEach(0, a.rows, [&](size_t j) { left.Turn(a[j][p], a[j][q]); });
        a[p][q] = turns ? R{} : a[p][q], a[q][p] = turns ? R{} : a[q][p];
        largest = turns ? Larger(largest, Larger(Abs(a[p][p]), Abs(a[q][q]))) : largest;
        right.TurnColumns(v, p, q);
        left.TurnColumns(u, p, q);
      });
    }
    if (is_diagonal) return true;
  }
  return false;
}

// Puts the largest `sign * values` first, and moves the columns of u and v with them.
template <class E, class R>
TFLITE_OPS_SHARED void SortColumns(R* values, size_t n, Scalar<R> sign, Matrix<E> u, Matrix<E> v) {
  ForEach(0, n - 1, [&](size_t k) {
    const R best = IndexOfLargest<R>(k, n, [&](size_t j) { return sign * values[j]; });
    ForChosen(best, k, n, [&](size_t j, auto mask) {
      SwapIf(mask, values[j], values[k]);
      SwapRows(u, j, k, mask), SwapRows(v, j, k, mask);
    });
  });
}

}  // namespace tflite_ops::TFLITE_OPS_ISA::linalg

#endif  // TFLITE_OPS_KERNELS_LINALG_ROTATIONS_H_
