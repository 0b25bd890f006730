// The ops that rest on reflections and rotations: QR, least squares, the SVD, and the symmetric
// eigenproblem.
#include "kernels/linalg/elimination.h"
#include "kernels/linalg/reflections.h"
#include "kernels/linalg/rotations.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace linalg {
namespace {

double Work(size_t m, size_t n) { return double(m) * n * Least(m, n); }

// Each row of `a` is a column of the result.
template <class E>
void CopyColumnsOut(const Matrix<E>& a, E* to) {
  CopyOut(a.view().Transposed(), a.columns, a.rows, to);
}

struct Qr : record::Qr, Batch {
  template <class E>
  struct Solver {
    Solver(const Qr& op, Workspace& memory)
        : a(memory.Take<E>(op.columns, op.rows)),
          q(memory.Take<E>(op.inner(), op.rows)),
          reflections(memory, Least(op.rows, op.columns), op.rows) {}

    bool operator()(const E* const* inputs, E* const* outputs) {
      CopyIn(View<E>::Dense(inputs[0], a.rows).Transposed(), a);
      FactorQr(a, reflections);
      reflections.Form(q);
      CopyColumnsOut(q, outputs[0]);
      CopyColumnsOut(a.Corner(a.rows, q.rows), outputs[1]);
      return true;
    }

    Matrix<E> a, q;
    Reflections<E> reflections;
  };

  size_t inner() const { return full_matrices ? rows : Least(rows, columns); }

  bool Run(const Call& call) {
    return Begin(call, kAnyShape) && Gives(call, rows, inner()) && Gives(call, inner(), columns) &&
           Solve<Solver>(call, *this, 2 * Work(rows, columns));
  }
};

struct SelfAdjointEigV2 : record::SelfAdjointEigV2, Batch {
  template <class E>
  struct Solver {
    using R = Real<E>;

    Solver(const SelfAdjointEigV2& op, Workspace& memory)
        : a(memory.Take<E>(op.rows, op.rows)),
          vectors(a.Corner(op.rows, op.compute_v ? op.rows : 0)),
          q(memory, op.rows - 1, op.rows, 1),
          w(memory.Take<E>(op.rows)),
          d(memory.Take<R>(op.rows)),
          e(memory.Take<R>(op.rows)) {}

    bool operator()(const E* const* inputs, E* const* outputs) {
      const size_t n = a.rows;
      const View<E> lower = View<E>::Dense(inputs[0], n);
      CopyIn(lower.Transposed(), a);
      ForEach(0, n, [&](size_t j) {
        ForEach(0, j, [&](size_t i) { a[j][i] = Conjugate(lower(j, i)); });
        a[j][j] = FromReal<E>(RealPart(lower(j, j)));
      });
      const Normalised<E> normalised(a);
      if (n > 1 && InAnyLane(!normalised.is_finite)) return false;
      ForEach(0, n - 1, [&](size_t k) { Reduce(k); });
      d[n - 1] = RealPart(a[n - 1][n - 1]);
      if (vectors.columns) q.Form(vectors);
      if (!DiagonaliseTridiagonal(d, e, n, normalised.largest, vectors)) return false;
      SortColumns(d, n, -1, vectors, a.Corner(n, 0));
      ForEach(0, n, [&](size_t k) { outputs[0][k] = FromReal<E>(d[k] * normalised.scale); });
      if (n == 1) outputs[0][0] = FromReal<E>(RealPart(lower(0, 0)));
      CopyColumnsOut(vectors, outputs[1]);
      return true;
    }

    // H^H a H = a - v w^H - w v^H, with p = tau a v and w = p - (tau p^H v / 2) v.
    void Reduce(size_t k) {
      const size_t n = a.rows, next = k + 1;
      q.Make(k, a[k]);
      d[k] = RealPart(a[k][k]), e[k] = RealPart(a[k][next]);
      E* v = q.vectors[k];
      const Matrix<E> rest = a.Rows(next, n);
      ClearRow(w, n);
      SubtractRows(w, View<E>::Dense(v + next, 0), rest, next, n);
      MultiplyRow(w, Negated(q.taus[k]), next, n);
      const E half = Scaled(q.taus[k] * Dot(w, v, next, n), Constant<R>(0.5));
      SubtractMultiple(w, half, v, next, n);
      SubtractProduct(rest, View<E>{w + next, 1, v - w, true}, Matrix<E>{v, 2, n, w - v}, next, n);
    }

    // The vectors take the place of the matrix.
    Matrix<E> a, vectors;
    Reflections<E> q;
    E* w;
    R *d, *e;
  };

  bool Run(const Call& call) {
    return Begin(call, kSquare) && Gives(call, rows) &&
           (compute_v ? Gives(call, rows, rows) : GivesNothing(call)) &&
           Solve<Solver>(call, *this, 4 * Work(rows + 4, rows),
                         "a matrix is not finite, or its eigenvalues did not converge");
  }
};

struct Svd : record::Svd, Batch {
  // It works on the matrix or its adjoint, whichever is m x n with m >= n. Where the choice of a
  // method decides signs, or the columns that complete u, it is TensorFlow's.
  template <class E>
  struct Solver {
    using R = Real<E>;
    static constexpr size_t kSmall = 16;

    Solver(const Svd& op, Workspace& memory)
        : m(Greatest(op.rows, op.columns)),
          n(Least(op.rows, op.columns)),
          is_wide(op.rows < op.columns),
          is_small(op.compute_uv && op.columns < kSmall),
          starts_with_qr(is_small ? m > n : m / 4 > n),
          a(memory.Take<E>(n, m)),
          u(memory.Take<E>(op.full_matrices ? m : n, op.compute_uv ? m : 0)),
          v(memory.Take<E>(n, op.compute_uv ? n : 0)),
          q(memory, starts_with_qr ? n : 0, m),
          left(memory, UsesJacobi() ? 0 : n, starts_with_qr ? n : m),
          right(memory, UsesJacobi() || !n ? 0 : n - 1, n, 1),
          spare(memory.Take<E>(m)),
          d(memory.Take<R>(n)),
          e(memory.Take<R>(n)),
          pivots(memory.Take<R>(n)) {}

    bool UsesJacobi() const { return is_small && !kIsComplex<E>; }

    bool operator()(const E* const* inputs, E* const* outputs) {
      const View<E> given = View<E>::Dense(inputs[0], is_wide ? m : n);
      CopyIn((is_wide ? given.Adjoint() : given).Transposed(), a);
      const Normalised<E> normalised(a);
      if (starts_with_qr) FactorQr(a, q, is_small ? pivots : nullptr);
      SetDiagonal(u, 1), SetDiagonal(v, 1);
      const Matrix<E> core = starts_with_qr ? a.Corner(n, n) : a;
      const Matrix<E> core_u = starts_with_qr ? u.Corner(n, v.columns) : u;
      if (n && !(UsesJacobi() ? ByJacobi(core, core_u, normalised.largest) : ByQr(core, core_u))) {
        return false;
      }
      if (u.columns) q.Multiply(u);
      if (starts_with_qr && is_small) Unpivot(v, pivots, n);
      ForEach(0, n, [&](size_t k) { outputs[0][k] = FromReal<E>(d[k] * normalised.scale); });
      FillWithNanIf(!normalised.is_finite, outputs[0], n);
      ForEach(1, u.columns ? 3 : 0, [&](size_t k) {
        const Matrix<E>& vectors = is_wide == (k == 1) ? v : u;
        CopyColumnsOut(vectors, outputs[k]);
        FillWithNanIf(!normalised.is_finite, outputs[k], vectors.rows * vectors.columns);
      });
      return true;
    }

    bool ByJacobi(const Matrix<E>& core, const Matrix<E>& core_u, R largest) {
      if constexpr (!kIsComplex<E>) {
        ForEach(0, is_wide ? n : 0, [&](size_t j) {
          ForEach(0, j, [&](size_t i) { SwapIf(true, core[j][i], core[i][j]); });
        });
        const Matrix<E>&from_left = is_wide ? v : core_u, &from_right = is_wide ? core_u : v;
        if (!DiagonaliseSquare(core, largest, from_left, from_right)) return false;
        // Rounded rotations change the vectors' lengths, and the diagonal with them.
        ForEach(0, n, [&](size_t k) { d[k] = core[k][k] * ToUnit(core_u, k) * ToUnit(v, k); });
        Order(from_left, from_right);
      }
      return true;
    }

    // Gives the factor.
    __attribute__((noinline)) static R ToUnit(const Matrix<E>& vectors, size_t k) {
      const R factor = 1 / Sqrt(RealPart(Dot(vectors[k], vectors[k], 0, vectors.columns)));
      return ScaleRow(vectors[k], factor, vectors.columns), factor;
    }

    bool ByQr(const Matrix<E>& core, const Matrix<E>& core_u) {
      ForEach(0, n, [&](size_t k) { Reduce(core, k); });
      const bool is_halved = v.columns >= kSmall;
      if (v.columns) left.Multiply(core_u, true), right.Multiply(v, true);
      if (is_halved) memcpy(spare, core_u[n / 2], RoundedUp<E>(core.columns) * sizeof(E));
      if (!DiagonaliseBidiagonal(d, e, n, core_u, v)) return false;
      ForEach(0, v.columns, [&](size_t k) { ToUnit(core_u, k), ToUnit(v, k); });
      Order(core_u, v);
      // TensorFlow's last merge of two halves leaves this element of the bidiagonal's vectors
      // negative.
      ForEach(0, is_halved ? n : 0, [&](size_t k) {
        const R middle = RealPart(Dot(spare, core_u[k], 0, core.columns));
        const R sign = middle > 0 ? Constant<R>(-1) : Constant<R>(1);
        ScaleRow(core_u[k], sign, core.columns), ScaleRow(v[k], sign, n);
      });
      return true;
    }

    // Clears column k below the diagonal, and row k past the element beside it.
    void Reduce(const Matrix<E>& core, size_t k) {
      const Matrix<E> rest = core.Rows(k + 1, n);
      left.Make(k, core[k]);
      d[k] = RealPart(core[k][k]);
      if (!rest.rows) return;
      left.Undo(k, rest);
      ForEach(k + 1, n, [&](size_t j) { spare[j] = Conjugate(core[j][k]); });
      right.Make(k, spare);
      e[k] = RealPart(spare[k + 1]);
      ReflectFromRight(rest, right.taus[k], right.vectors[k] + k + 1, k + 1, spare);
    }

    __attribute__((noinline)) void Order(const Matrix<E>& takes_signs, const Matrix<E>& other) {
      ForEach(0, n, [&](size_t k) {
        ScaleRow(takes_signs[k], d[k] < 0 ? Constant<R>(-1) : Constant<R>(1), takes_signs.columns);
        d[k] = Abs(d[k]);
      });
      SortColumns(d, n, 1, takes_signs, other);
    }

    size_t m, n;
    bool is_wide, is_small, starts_with_qr;
    Matrix<E> a, u, v;
    Reflections<E> q, left, right;
    E* spare;
    R *d, *e, *pivots;
  };

  bool GivesVectors(const Call& call, size_t length) {
    if (!compute_uv) return GivesNothing(call);
    return Gives(call, length, full_matrices ? length : Least(rows, columns));
  }

  bool Run(const Call& call) {
    return Begin(call, kAnyShape) && Gives(call, Least(rows, columns)) &&
           GivesVectors(call, rows) && GivesVectors(call, columns) &&
           Solve<Solver>(call, *this, 10 * Work(rows + 4, columns),
                         "the singular values of a matrix did not converge");
  }
};

struct MatrixSolveLs : record::MatrixSolveLs, Batch {
  // By the Cholesky factor of g^H g + l2 I, where g is the matrix or its adjoint, whichever is
  // tall.
  template <class E>
  struct ByNormalEquations {
    ByNormalEquations(const MatrixSolveLs& op, Workspace& memory)
        : l2(op.l2),
          is_wide(op.rows < op.columns),
          tall(memory.Take<E>(Greatest(op.rows, op.columns), Least(op.rows, op.columns))),
          gram(memory.Take<E>(tall.columns, tall.columns)),
          b(memory.Take<E>(op.rows, op.right_sides)),
          x(memory.Take<E>(op.columns, op.right_sides)) {}

    bool operator()(const E* const* inputs, E* const* outputs) const {
      const View<E> a = View<E>::Dense(inputs[0], x.rows);
      CopyIn(is_wide ? a.Adjoint() : a, tall);
      CopyIn(View<E>::Dense(inputs[1], b.columns), b);
      SetDiagonal(gram, 0), SetDiagonal(x, 0);
      SubtractProduct(gram, tall.view().Adjoint(), tall, 0, gram.columns);
      ForEach(0, gram.rows, [&](size_t i) {
        ScaleRow(gram[i], Constant<Real<E>>(-1), gram.columns);
        gram[i][i] = gram[i][i] + Constant<E>(l2);
      });
      if (InAnyLane(FactorCholesky(gram))) return false;
      ForEach(0, b.rows, [&](size_t i) { ScaleRow(b[i], Constant<Real<E>>(-1), b.columns); });
      if (is_wide) Divide(b);
      SubtractProduct(x, a.Adjoint(), b, 0, b.columns);
      if (!is_wide) Divide(x);
      CopyOut(x.view(), x.rows, x.columns, outputs[0]);
      return true;
    }

    void Divide(const Matrix<E>& y) const {
      SolveLower(gram.view().Adjoint(), y);
      SolveUpper(gram.view(), y);
    }

    double l2;
    bool is_wide;
    Matrix<E> tall, gram, b, x;
  };

  // The solution of least norm. With a P = Q R, the rows of R that count are (Z S)^H.
  template <class E>
  struct ByOrthogonalFactors {
    ByOrthogonalFactors(const Batch& op, Workspace& memory)
        : steps(Least(op.rows, op.columns)),
          a(memory.Take<E>(op.columns, op.rows)),
          s(memory.Take<E>(steps, op.columns)),
          b(memory.Take<E>(op.right_sides, op.rows)),
          y(memory.Take<E>(steps, op.right_sides)),
          x(memory.Take<E>(op.right_sides, op.columns)),
          q(memory, steps, op.rows),
          z(memory, steps, op.columns),
          pivots(memory.Take<Real<E>>(steps)) {}

    bool operator()(const E* const* inputs, E* const* outputs) {
      const size_t n = a.rows;
      CopyIn(View<E>::Dense(inputs[0], n).Transposed(), a);
      CopyIn(View<E>::Dense(inputs[1], b.rows).Transposed(), b);
      const Normalised<E> normalised(a);
      FactorQr(a, q, pivots);
      size_t rank = 0;
      while (rank < steps && Abs(a[rank][rank]) > steps * kEpsilon<E> * Abs(a[0][0])) ++rank;
      ForEach(0, rank, [&](size_t k) { q.Undo(k, b); });
      y.rows = s.rows = z.vectors.rows = rank;
      CopyIn(b.view().Transposed(), y);
      if (rank == n) {
        SolveUpper(a.view().Transposed(), y);
      } else {
        CopyIn(a.view().Adjoint(), s);
        FactorQr(s, z);
        SolveLower(s.view().Transposed().Adjoint(), y);
      }
      SetDiagonal(x, 0);
      CopyIn(y.view().Transposed(), x.Corner(x.rows, rank));
      if (rank < n) z.Multiply(x);
      Unpivot(x, pivots, steps);
      ForEach(0, x.rows, [&](size_t j) { ScaleRow(x[j], 1 / normalised.scale, n); });
      CopyColumnsOut(x, outputs[0]);
      FillWithNanIf(!normalised.is_finite, outputs[0], n * x.rows);
      return true;
    }

    size_t steps;
    Matrix<E> a, s, b, y, x;
    Reflections<E> q, z;
    Real<E>* pivots;
  };

  bool Run(const Call& call) {
    if (!Begin(call, kAnyShape) || !TakeRightSides(call, rows, kEqualBatches) ||
        !Gives(call, columns, right_sides)) {
      return false;
    }
    if (call.preparing() || !Span(call.input(0), 0, Rank(call.input(0)) - 2)) return true;
    l2 = Load<double>(call.input(2).data);
    if (!(l2 >= 0)) return call.Fail("l2_regularizer is %g, and must be at least 0", l2);
    if (!rows) return Clear(call.output(0)), true;
    const double work = 2 * Work(rows, columns) + double(right_sides) * rows * columns;
    if (!fast) return Solve<ByOrthogonalFactors, false>(call, *this, work);
    return Solve<ByNormalEquations>(
        call, *this, work,
        "a matrix is rank deficient or ill-conditioned; set fast=False, or raise l2_regularizer");
  }

  double l2;
};

}  // namespace
}  // namespace linalg

using linalg::MatrixSolveLs;
using linalg::Qr;
using linalg::SelfAdjointEigV2;
using linalg::Svd;

}  // namespace tflite_ops::TFLITE_OPS_ISA
