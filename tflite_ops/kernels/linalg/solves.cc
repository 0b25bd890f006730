// The ops that rest on elimination: inverses, determinants, and square systems.
#include "kernels/linalg/batch.h"
#include "kernels/linalg/elimination.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace linalg {
namespace {

constexpr char kSingular[] = "a matrix is not invertible";

double Cube(size_t n) { return double(n) * n * n; }

template <class E>
View<E> Oriented(const E* matrix, size_t n, bool adjoint) {
  const View<E> a = View<E>::Dense(matrix, n);
  return adjoint ? a.Adjoint() : a;
}

// Without right-hand sides, it inverts.
template <class E>
struct SquareSolver {
  template <class Op>
  SquareSolver(const Op& op, Workspace& memory)
      : a(memory.Take<E>(op.rows, op.rows)),
        x(memory.Take<E>(op.rows, op.right_sides ? op.right_sides : op.rows)),
        adjoint(op.adjoint) {}

  __attribute__((noinline)) bool operator()(const E* const* inputs, E* const* outputs) const {
    CopyIn(Oriented(inputs[0], a.rows, adjoint), a);
    inputs[1] ? CopyIn(View<E>::Dense(inputs[1], x.columns), x) : SetDiagonal(x, 1);
    if (InAnyLane(PivotedLu<E>(a, x).is_singular)) return false;
    SolveLower(a.view(), kUnitDiagonal, x, 0, x.columns);
    SolveUpper(a.view(), x);
    CopyOut(x.view(), x.rows, x.columns, outputs[0]);
    return true;
  }

  Matrix<E> a, x;
  bool adjoint;
};

struct MatrixInverse : record::MatrixInverse, Batch {
  bool Run(const Call& call) {
    return Begin(call, kSquare) && Gives(call, rows, rows) &&
           Solve<SquareSolver>(call, *this, 2 * Cube(rows), kSingular);
  }
};

struct MatrixSolve : record::MatrixSolve, Batch {
  bool Run(const Call& call) {
    return Begin(call, kSquare) && TakeRightSides(call, rows, kEqualBatches) &&
           Gives(call, rows, right_sides) &&
           Solve<SquareSolver>(call, *this, double(rows + right_sides) * rows * rows, kSingular);
  }
};

struct MatrixTriangularSolve : record::MatrixTriangularSolve, Batch {
  template <class E>
  struct Solver {
    Solver(const MatrixTriangularSolve& op, Workspace& memory)
        : op(op), x(memory.Take<E>(op.rows, op.right_sides)) {}

    bool operator()(const E* const* inputs, E* const* outputs) const {
      const View<E> a = Oriented(inputs[0], x.rows, op.adjoint);
      CopyIn(View<E>::Dense(inputs[1], x.columns), x);
      op.lower != op.adjoint ? SolveLower(a, x) : SolveUpper(a, x);
      CopyOut(x.view(), x.rows, x.columns, outputs[0]);
      return true;
    }

    const MatrixTriangularSolve& op;
    Matrix<E> x;
  };

  bool Run(const Call& call) {
    return Begin(call, kSquare) && TakeRightSides(call, rows, kBroadcast) &&
           Gives(call, rows, right_sides) &&
           Solve<Solver>(call, *this, double(right_sides + 1) * rows * rows);
  }
};

struct Cholesky : record::Cholesky, Batch {
  template <class E>
  struct Solver {
    Solver(const Batch& op, Workspace& memory) : a(memory.Take<E>(op.rows, op.rows)) {}

    // The transpose of the input is its conjugate, whose factor U is the transpose of L.
    bool operator()(const E* const* inputs, E* const* outputs) const {
      const size_t n = a.rows;
      CopyIn(View<E>::Dense(inputs[0], n).Transposed(), a);
      const Mask<E> is_indefinite = FactorCholesky(a);
      const E failed = kIsComplex<E> ? E{} : NotANumber<E>();  // As in TensorFlow.
      ForEach(0, n, [&](size_t i) {
        E* row = outputs[0] + i * n;
        ForEach(0, i + 1, [&](size_t j) { row[j] = is_indefinite ? failed : a[j][i]; });
        ForEach(i + 1, n, [&](size_t j) { row[j] = E{}; });
      });
      return true;
    }

    Matrix<E> a;
  };

  bool Run(const Call& call) {
    return Begin(call, kSquare) && Gives(call, rows, rows) &&
           Solve<Solver>(call, *this, Cube(rows) / 3);
  }
};

// Its second result is the order of the rows or, with kGivesExchanges, how that came about.
template <class Record, bool kGivesExchanges>
struct Factoring : Record, Batch {
  template <class E>
  struct Solver {
    Solver(const Batch& op, Workspace& memory)
        : a(memory.Take<E>(op.rows, op.rows)), order(memory.Take<E>(op.rows, !kGivesExchanges)) {}

    bool operator()(const E* const* inputs, E* const* outputs) const {
      const size_t n = a.rows;
      CopyIn(View<E>::Dense(inputs[0], n), a);
      if constexpr (kGivesExchanges) {
        PivotedLu<E>{a, order, outputs[1]};
      } else {
        ForEach(0, n, [&](size_t i) { order[i][0] = FromReal<E>(Index<E>(i)); });
        if (InAnyLane(PivotedLu<E>(a, order).is_singular)) return false;
        CopyOut(order.view(), n, 1, outputs[1]);
      }
      CopyOut(a.view(), n, n, outputs[0]);
      return true;
    }

    Matrix<E> a, order;
  };

  bool Run(const Call& call) {
    if (!Begin(call, kSquare) || !Gives(call, rows, rows) || !Gives(call, rows)) return false;
    KeepsResults(1, rows);
    if (!Solve<Solver>(call, *this, Cube(rows), kSingular)) return false;
    if (call.IsDone()) return true;
    return ForType<Computed(Record::kT)>(Computed(call.input(0).type), [&](auto zero) {
      const auto* indices = reinterpret_cast<const decltype(zero)*>(Results(1));
      const TfLiteTensor& p = call.output(1);
      ForEach(0, count() * rows, [&](size_t i) {
        const int32_t row = RealPart(indices[i]);
        p.type == kTfLiteInt32 ? Store(Data(p) + 4 * i, row) : Store(Data(p) + 8 * i, int64_t{row});
      });
      return true;
    });
  }
};

using Lu = Factoring<record::Lu, false>;
using LuWithExchanges = Factoring<record::LuWithExchanges, true>;

// A determinant as fraction * 2^exponent, so that no partial product overflows.
template <class E>
struct Determinant {
  using Power = PowerOfTwo<Real<E>>;

  __attribute__((always_inline)) Determinant(const E* matrix, const Matrix<E>& a) {
    if constexpr (kMatrices<E> > 1) {
      if (a.rows == 2 || a.rows == 3) {
        a.rows == 2 ? InRegisters<2>(matrix) : InRegisters<3>(matrix);
        return;
      }
    }
    CopyIn(View<E>::Dense(matrix, a.rows), a);
    fraction = FromReal<E>(PivotedLu<E>(a, a.Corner(a.rows, 0)).parity);
    ForEach(0, a.rows, [&](size_t k) { fraction = Fraction(fraction * Fraction(a[k][k])); });
  }

  // At these sizes, the loops of `PivotedLu` would take twice as long as its arithmetic.
  template <size_t kSize>
  __attribute__((always_inline)) void InRegisters(const E* matrix) {
    E a[kSize][kSize];
    __builtin_memcpy(a, matrix, sizeof a);
    fraction = Constant<E>(1);
#pragma unroll
    for (size_t k = 0; k < kSize; ++k) {
      for (size_t i = k + 1; i < kSize; ++i) {
        const Mask<E> exchanges = Abs(a[i][k]) > Abs(a[k][k]);
        for (size_t j = k; j < kSize; ++j) SwapIf(exchanges, a[i][j], a[k][j]);
        fraction = exchanges ? -fraction : fraction;
      }
      for (size_t i = k + 1; i < kSize; ++i) {
        const E factor = a[i][k] / (a[k][k] == 0 ? Constant<E>(1) : a[k][k]);
        for (size_t j = k + 1; j < kSize; ++j) a[i][j] = Fma(-factor, a[k][j], a[i][j]);
      }
      fraction *= Fraction(a[k][k]);
    }
  }

  E Fraction(E x) {
    const Power power = Power::Below(LargestPart(x));
    exponent += power.exponent();
    return Scaled(x, power.inverse());
  }

  E fraction;
  Real<E> exponent = {};
};

struct MatrixDeterminant : record::MatrixDeterminant, Batch {
  template <class E>
  struct Solver {
    using Power = PowerOfTwo<Real<E>>;
    Solver(const Batch& op, Workspace& memory) : a(memory.Take<E>(op.rows, op.rows)) {}

    bool operator()(const E* const* inputs, E* const* outputs) const {
      const Determinant<E> parts(inputs[0], a);
      // Two factors reach from the least subnormal number to infinity.
      const Power most = Power::Of(parts.exponent),
                  rest = Power::Of(parts.exponent - most.exponent());
      *outputs[0] = Scaled(Scaled(parts.fraction, rest.value()), most.value());
      return true;
    }

    Matrix<E> a;
  };

  bool Run(const Call& call) {
    return Begin(call, kSquare) && Gives(call) && Solve<Solver>(call, *this, Cube(rows));
  }
};

struct LogMatrixDeterminant : record::LogMatrixDeterminant, Batch {
  // Gives the sign, the fraction's magnitude, and the logarithm of the power of two.
  template <class E>
  struct Solver {
    Solver(const Batch& op, Workspace& memory) : a(memory.Take<E>(op.rows, op.rows)) {}

    bool operator()(const E* const* inputs, E* const* outputs) const {
      const Determinant<E> parts(inputs[0], a);
      const Real<E> size = Abs(parts.fraction);
      if constexpr (kIsComplex<E>) {
        *outputs[0] = size == 0 ? E{} : Quotient(parts.fraction, FromReal<E>(size));
      } else {
        *outputs[0] = size > 0 ? (parts.fraction < 0 ? Constant<E>(-1) : Constant<E>(1)) : size;
      }
      *outputs[1] = FromReal<E>(size);
      *outputs[2] = FromReal<E>(parts.exponent * Scalar<E>(0.6931471805599453));
      return true;
    }

    Matrix<E> a;
  };

  bool Run(const Call& call) {
    if (!Begin(call, kSquare) || !Gives(call) || !Gives(call)) return false;
    KeepsResults(1, 1), KeepsResults(2, 1);
    if (!Solve<Solver>(call, *this, Cube(rows))) return false;
    if (call.IsDone()) return true;
    const TfLiteType type = Computed(call.input(0).type);
    void* logs = call.WideOutput(type, wide_logs, 1);
    if (!logs || !call.Apply("Log", type, Results(1), type, logs, count())) return false;
    ForType<Computed(kT)>(type, [&](auto zero) {
      using T = decltype(zero);
      T* sums = static_cast<T*>(logs);
      const T* powers = reinterpret_cast<const T*>(Results(2));
      return ForEach(0, count(), [&](size_t i) { sums[i] = sums[i] + powers[i]; }), true;
    });
    return call.Narrow(type, logs, 1);
  }

  Scratch wide_logs;
};

}  // namespace
}  // namespace linalg

using linalg::Cholesky;
using linalg::LogMatrixDeterminant;
using linalg::Lu;
using linalg::LuWithExchanges;
using linalg::MatrixDeterminant;
using linalg::MatrixInverse;
using linalg::MatrixSolve;
using linalg::MatrixTriangularSolve;

}  // namespace tflite_ops::TFLITE_OPS_ISA
