// Householder reflections, and the QR factorisation.
//
// They act on columns, so from here on each row of a `Matrix` holds one column. The signs are
// LAPACK's, which are also TensorFlow's.
#ifndef TFLITE_OPS_KERNELS_LINALG_REFLECTIONS_H_
#define TFLITE_OPS_KERNELS_LINALG_REFLECTIONS_H_

#include "kernels/linalg/batch.h"

namespace tflite_ops::TFLITE_OPS_ISA::linalg {

// Makes H = I - tau v v^H, where H^H leaves x[k] real and all after it zero, and applies that to x.
// v is zero before k. Gives tau.
template <class E>
TFLITE_OPS_SHARED E MakeReflection(E* x, size_t k, size_t end, E* v) {
  using R = Real<E>;
  R largest = {};
  ForEach(k, end, [&](size_t i) { largest = Larger(largest, LargestPart(x[i])); });
  const auto scale = PowerOfTwo<R>::Below(largest);
  const E head = Scaled(x[k], scale.inverse());
  if (kMatrices<E> == 1) ClearRow(v, end);
  R rest = SquaredAbs(head - FromReal<E>(RealPart(head)));
  ForEach(k + 1, end, [&](size_t i) {
    v[i] = Scaled(x[i], scale.inverse());
    rest += SquaredAbs(v[i]);
    x[i] = E{};
  });
  const Mask<E> is_done = rest <= kLeastNormal<E>;
  const R length = Sqrt(SquaredAbs(RealPart(head)) + rest);
  const R beta = RealPart(head) >= 0 ? -length : length;
  const E gap = is_done ? Constant<E>(1) : head - FromReal<E>(beta);
  const E factor = Quotient(Constant<E>(1), gap);
  ForEach(k + 1, end, [&](size_t i) { v[i] = v[i] * factor; });
  v[k] = Constant<E>(1);
  x[k] = FromReal<E>(is_done ? RealPart(x[k]) : beta * scale.value());
  return is_done ? E{} : Quotient(gap, FromReal<E>(-beta));
}

// a = (I - tau v v^H) a, where v is zero before `first`.
template <class E>
TFLITE_OPS_SHARED void ReflectFromLeft(Matrix<E> a, E tau, const E* v, size_t first) {
  first = RoundedDown<E>(first);
  // Each sum is under way while the column before it is changed.
  E next = a.rows ? Dot(v, a[0], first, a.columns) : E{};
  ForEach(0, a.rows, [&](size_t j) {
    const E factor = tau * next;
    if (j + 1 < a.rows) next = Dot(v, a[j + 1], first, a.columns);
    SubtractMultiple(a[j], factor, v, first, a.columns);
  });
}

// a = a (I - tau v v^H), on the elements of its columns from `first` on.
template <class E>
TFLITE_OPS_SHARED void ReflectFromRight(Matrix<E> a, E tau, const E* v, size_t first, E* spare) {
  first = RoundedDown<E>(first);
  ClearRow(spare, a.columns);
  SubtractRows(spare, View<E>::Dense(v, 0), a, first, a.columns);
  ForEach(0, a.rows, [&](size_t j) {
    SubtractMultiple(a[j], Negated(tau * Conjugate(v[j])), spare, first, a.columns);
  });
}

// The product Q of reflections, of which the kth starts at element k + offset.
template <class E>
struct Reflections {
  Reflections(Workspace& memory, size_t count, size_t length, size_t offset = 0)
      : vectors(memory.Take<E>(count, length)), taus(memory.Take<E>(count)), offset(offset) {}

  void Make(size_t k, E* x) {
    taus[k] = MakeReflection(x, k + offset, vectors.columns, vectors[k]);
  }

  // a = H_k^H a.
  void Undo(size_t k, const Matrix<E>& a) const {
    ReflectFromLeft(a, Conjugate(taus[k]), vectors[k], k + offset);
  }

  // a = Q a. Less is done if `a` is the identity.
  __attribute__((noinline)) void Multiply(const Matrix<E>& a, bool is_identity = false) const {
    for (size_t k = vectors.rows; k--;) {
      const size_t first = is_identity ? k + offset : 0;
      ReflectFromLeft(a.Rows(first, a.rows), taus[k], vectors[k], k + offset);
    }
  }

  // The first columns of Q.
  void Form(const Matrix<E>& q) const {
    SetDiagonal(q, 1);
    Multiply(q, true);
  }

  Matrix<E> vectors;
  E* taus;
  size_t offset;
};

// a P = Q R, which leaves R in `a`. With `pivots`, the longest column goes first at each step, and
// `a` must be normalised.
template <class E>
TFLITE_OPS_SHARED void FactorQr(const Matrix<E>& a, Reflections<E>& q, Real<E>* pivots = nullptr) {
  ForEach(0, q.vectors.rows, [&](size_t k) {
    if (pivots) {
      const size_t whole = Least(RoundedUp<E>(k), a.columns);
      pivots[k] = IndexOfLargest<Real<E>>(k, a.rows, [&](size_t j) {
        Real<E> sum = whole < a.columns ? RealPart(Dot(a[j], a[j], whole, a.columns)) : Real<E>{};
        ForEach(k, whole, [&](size_t i) { sum += SquaredAbs(a[j][i]); });
        return sum;
      });
      ForChosen(pivots[k], k, a.rows, [&](size_t j, auto mask) { SwapRows(a, j, k, mask); });
    }
    q.Make(k, a[k]);
    q.Undo(k, a.Rows(k + 1, a.rows));
  });
}

// x = P x, for the P of `FactorQr`.
template <class E>
void Unpivot(const Matrix<E>& x, const Real<E>* pivots, size_t count) {
  for (size_t k = count; k--;) {
    ForChosen(pivots[k], k, x.columns, [&](size_t i, auto mask) {
      ForEach(0, x.rows, [&](size_t j) { SwapIf(mask, x[j][i], x[j][k]); });
    });
  }
}

}  // namespace tflite_ops::TFLITE_OPS_ISA::linalg

#endif  // TFLITE_OPS_KERNELS_LINALG_REFLECTIONS_H_
