// The ops that rest on the Schur form: the general eigenproblem, and functions of a matrix.
#include "kernels/linalg/schur.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace linalg {
namespace {

double Work(size_t n) { return 50.0 * (n + 4) * n * n; }

struct Eig : record::Eig, Batch {
  template <class E>
  struct Solver {
    using R = Real<E>;
    using C = Complex<R>;

    Solver(const Eig& op, Workspace& memory)
        : schur(memory, op.rows, op.compute_v),
          vectors(memory.Take<C>(op.rows, op.compute_v ? op.rows : 0)),
          y(memory.Take<C>(op.rows)) {}

    bool operator()(const E* const* inputs, E* const* outputs) {
      const size_t n = vectors.rows;
      if (!schur.Factor(inputs[0])) return false;
      SetDiagonal(vectors, 0);
      ForEach(0, vectors.columns, [&](size_t j) { FindVector(j); });
      C* values = schur.values;
      // TensorFlow sorts only those of a complex matrix.
      ForEach(0, kIsComplex<E> ? n : 0, [&](size_t k) {
        const R least = IndexOfLargest<R>(k, n, [&](size_t j) { return -SquaredAbs(values[j]); });
        ForChosen(least, k, n, [&](size_t j, bool) {
          SwapIf(true, values[j], values[k]), SwapRows(vectors, j, k, true);
        });
      });
      ForEach(0, n, [&](size_t k) {
        reinterpret_cast<C*>(outputs[0])[k] = Scaled(values[k], schur.scale);
      });
      CopyOut(vectors.view().Transposed(), vectors.columns, n, reinterpret_cast<C*>(outputs[1]));
      return true;
    }

    void FindVector(size_t j) {
      const size_t n = vectors.rows;
      const C value = schur.values[j];
      C* vector = vectors[j];
      if (!kIsComplex<E> && value.imag < 0) {
        return ForEach(0, n, [&](size_t i) { vector[i] = Conjugate(vectors[j - 1][i]); });
      }
      memcpy(y, schur.t[j], RoundedUp<C>(n) * sizeof(C));
      y[j] = Constant<C>(-1);
      SubstituteBack(schur.t, y, j, [&](size_t i) {
        // Equal eigenvalues are moved apart by a rounding, and the growth that follows scaled down.
        const R least = kEpsilon<R> * Larger(LargestPart(value), kEpsilon<R>);
        const C gap = schur.values[i] - value;
        const C solved = Quotient(y[i], LargestPart(gap) < least ? FromReal<C>(least) : gap);
        if (LargestPart(solved) < 1 / kEpsilon<R>) return solved;
        ScaleRow(y, 1 / LargestPart(solved), j + 1);
        return Scaled(solved, 1 / LargestPart(solved));
      });
      SubtractRows(vector, View<C>::Dense(y, 0), schur.z.Rows(0, j + 1), 0, n);
      if (!kIsComplex<E> && value.imag == 0) ForEach(0, n, [&](size_t i) { vector[i].imag = 0; });
      ScaleRow(vector, 1 / Sqrt(Dot(vector, vector, 0, n).real), n);
    }

    Schur<E> schur;
    Matrix<C> vectors;
    C* y;
  };

  bool Run(const Call& call) {
    const TfLiteType type = call.input(0).type;
    const bool is_single = type == kTfLiteFloat32 || type == kTfLiteComplex64;
    const uint32_t wanted = TypeSet(is_single ? kTfLiteComplex64 : kTfLiteComplex128);
    return call.ExpectType(call.output(0), "e", wanted) && Begin(call, kSquare) &&
           Gives(call, rows) && (compute_v ? Gives(call, rows, rows) : GivesNothing(call)) &&
           Solve<Solver, false>(call, *this, Work(rows),
                                "a matrix is not finite, or its eigenvalues did not converge");
  }
};

// Replaces a triangle, given as in `Schur`, by its principal square root.
template <class C>
TFLITE_OPS_SHARED void TakeRoot(const Matrix<C>& above, C* diagonal) {
  ForEach(0, above.rows, [&](size_t j) {
    diagonal[j] = Sqrt(diagonal[j]);
    SubstituteBack(above, above[j], j,
                   [&](size_t i) { return Quotient(above[j][i], diagonal[i] + diagonal[j]); });
  });
}

// f(a) = Z f(T) Z^H. `Function` has a method that replaces T by f(T), unless that does not exist.
template <class E, class Function>
struct FunctionSolver {
  using C = Complex<Real<E>>;

  FunctionSolver(const Batch& op, Workspace& memory)
      : schur(memory, op.rows, true), product(memory.Take<C>(op.rows, op.rows)) {}

  bool operator()(const E* const* inputs, E* const* outputs) {
    const size_t n = product.rows;
    const Matrix<C>& t = schur.t;
    const bool has_form = schur.Factor(inputs[0]);
    ForEach(0, has_form ? n : 0, [&](size_t j) {
      ScaleRow(t[j], schur.scale, n);
      schur.values[j] = Scaled(schur.values[j], schur.scale);
    });
    if (!has_form || !static_cast<Function*>(this)->Apply(t, schur.values)) {
      return FillWithNanIf(true, outputs[0], n * n), true;
    }
    ForEach(0, n, [&](size_t j) { t[j][j] = schur.values[j]; });
    SetDiagonal(product, 0);
    SubtractProduct(product, t.view(), schur.z, 0, n);
    SetDiagonal(t, 0);
    SubtractProduct(t, schur.z.view().Adjoint(), product, 0, n);
    ForEach(0, n, [&](size_t i) {
      ForEach(0, n, [&](size_t j) { memcpy(outputs[0] + i * n + j, t[j] + i, sizeof(E)); });
    });
    return true;
  }

  Schur<E> schur;
  Matrix<C> product;
};

struct MatrixSquareRoot : record::MatrixSquareRoot, Batch {
  template <class E>
  struct Solver : FunctionSolver<E, Solver<E>> {
    using C = Complex<Real<E>>;
    using FunctionSolver<E, Solver>::FunctionSolver;

    bool Apply(const Matrix<C>& above, C* diagonal) const {
      for (size_t j = 0; !kIsComplex<E> && j < above.rows; ++j) {
        if (diagonal[j].imag == 0 && diagonal[j].real < 0) return false;
      }
      return TakeRoot(above, diagonal), true;
    }
  };

  bool Run(const Call& call) {
    return Begin(call, kSquare) && Gives(call, rows, rows) &&
           Solve<Solver, false>(call, *this, Work(rows));
  }
};

struct MatrixLogarithm : record::MatrixLogarithm, Batch {
  // Takes roots until T = I + X with a small X. Then log(I + X), the integral of (X + I / u)^-1 X /
  // u for u from 0 to 1, is exact to double precision by Gauss's rule of eight points.
  template <class C>
  struct Solver : FunctionSolver<C, Solver<C>> {
    using R = Real<C>;
    static constexpr R kSmallNorm = 0.3;
    // Enough to halve the largest number down to that.
    static constexpr int kMostRoots = kIsSingle<C> ? 140 : 1040;

    Solver(const Batch& op, Workspace& memory)
        : FunctionSolver<C, Solver>(op, memory),
          excess(memory.Take<C>(op.rows)),
          y(memory.Take<C>(op.rows)),
          sum(memory.Take<C>(op.rows)) {}

    bool Apply(const Matrix<C>& above, C* diagonal) const {
      const size_t n = above.rows;
      const C one = Constant<C>(1);
      for (size_t j = 0; j < n; ++j) {
        if (diagonal[j] == C{}) return false;
        excess[j] = diagonal[j] - one;
      }
      R power = 1;
      for (int roots = 0; !IsNearIdentity(above); ++roots, power *= 2) {
        if (roots == kMostRoots) return false;
        TakeRoot(above, diagonal);
        // sqrt(x) - 1 = (x - 1) / (sqrt(x) + 1), which does not cancel.
        ForEach(0, n, [&](size_t j) { excess[j] = Quotient(excess[j], diagonal[j] + one); });
      }
      // A column needs only those before it.
      for (size_t j = n; j--;) {
        Integrate(above, j);
        ScaleRow(sum, power, j + 1);
        diagonal[j] = sum[j];
        memcpy(above[j], sum, j * sizeof(C));
      }
      return true;
    }

    // A NaN ends the search too.
    bool IsNearIdentity(const Matrix<C>& above) const {
      for (size_t j = 0; j < above.rows; ++j) {
        R norm = Abs(excess[j]);
        ForEach(0, j, [&](size_t i) { norm += Abs(above[j][i].real) + Abs(above[j][i].imag); });
        if (norm > kSmallNorm) return false;
      }
      return true;
    }

    void Integrate(const Matrix<C>& above, size_t j) const {
      constexpr double kNodes[] = {0.18343464249564980, 0.52553240991632899, 0.79666647741362674,
                                   0.96028985649753623};
      constexpr double kWeights[] = {0.36268378337836198, 0.31370664587788729, 0.22238103445337447,
                                     0.10122853629037626};
      ClearRow(sum, j + 1);
      ForEach(0, 8, [&](size_t point) {
        const double twice_u = point % 2 ? 1 + kNodes[point / 2] : 1 - kNodes[point / 2];
        const C shift = Constant<C>(2 / twice_u);
        memcpy(y, above[j], RoundedUp<C>(j + 1) * sizeof(C));
        y[j] = excess[j];
        SubstituteBack(above, y, j + 1,
                       [&](size_t i) { return Quotient(y[i], excess[i] + shift); });
        SubtractMultiple(sum, Constant<C>(-kWeights[point / 2] / twice_u), y, 0, j + 1);
      });
    }

    // The diagonal of X, and two columns.
    C *excess, *y, *sum;
  };

  bool Run(const Call& call) {
    return Begin(call, kSquare) && Gives(call, rows, rows) &&
           Solve<Solver, false>(call, *this, Work(rows));
  }
};

}  // namespace
}  // namespace linalg

using linalg::Eig;
using linalg::MatrixLogarithm;
using linalg::MatrixSquareRoot;

}  // namespace tflite_ops::TFLITE_OPS_ISA
