// Matrices that are given by their diagonals. Their systems are solved in the output, row by row.
#include "kernels/linalg/batch.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace linalg {
namespace {

template <class E>
void SubtractDense(E* y, E factor, const E* x, size_t count) {
  for (size_t j = 0; j < count; ++j) y[j] = y[j] - factor * x[j];
}

template <class E>
void DivideDense(E* y, E divisor, size_t count) {
  for (size_t j = 0; j < count; ++j) y[j] = Quotient(y[j], divisor);
}

struct BandedTriangularSolve : record::BandedTriangularSolve, Batch {
  template <class E>
  struct Solver {
    Solver(const BandedTriangularSolve& op, Workspace&) : op(op) {}

    bool operator()(const E* const* inputs, E* const* outputs) const {
      const size_t bands = op.rows, n = op.columns, width = op.right_sides;
      // Element (i, j) is in column i of its band, and the bands run from the highest down.
      const auto at = [&](size_t i, size_t j) {
        SwapIf(op.adjoint, i, j);
        const E x = inputs[0][(i - j + (op.lower ? 0 : bands - 1)) * n + i];
        return op.adjoint ? Conjugate(x) : x;
      };
      const bool goes_down = op.lower != op.adjoint;
      E* x = outputs[0];
      memcpy(x, inputs[1], n * width * sizeof(E));
      for (size_t step = 0; step < n; ++step) {
        const size_t i = goes_down ? step : n - 1 - step;
        ForEach(1, Least(bands, step + 1), [&](size_t distance) {
          const size_t j = goes_down ? i - distance : i + distance;
          SubtractDense(x + i * width, at(i, j), x + j * width, width);
        });
        if (at(i, i) == E{}) return false;
        DivideDense(x + i * width, at(i, i), width);
      }
      return true;
    }

    const BandedTriangularSolve& op;
  };

  bool Run(const Call& call) {
    if (!Begin(call, kAnyShape) || !TakeRightSides(call, columns, kBroadcast) ||
        !Gives(call, columns, right_sides)) {
      return false;
    }
    if (!ElementCount(call.input(0)) || !ElementCount(call.input(1))) {
      return call.Fail("an operand is empty");
    }
    if (rows > columns) return call.Fail("%zu bands do not fit %zu rows", rows, columns);
    return Solve<Solver, false>(call, *this, 8.0 * rows * columns * right_sides,
                                "a matrix is not invertible");
  }
};

struct TridiagonalSolve : record::TridiagonalSolve, Batch {
  template <class E>
  struct Solver {
    using R = Real<E>;

    // A row of U, from its diagonal on. Exchanges give it a third element.
    struct Row {
      E pivot, next, far;
    };

    Solver(const TridiagonalSolve& op, Workspace& memory)
        : op(op), u(reinterpret_cast<Row*>(memory.Take<E>(3, op.columns).data)) {}

    bool operator()(const E* const* inputs, E* const* outputs) const {
      const size_t n = op.columns, width = op.right_sides;
      const E *above = inputs[0], *diagonal = above + n, *below = diagonal + n;
      E* x = outputs[0];
      memcpy(x, inputs[1], n * width * sizeof(E));
      R largest = {};
      Row row = {diagonal[0], above[0], {}};
      ForEach(1, n, [&](size_t i) {
        Row other = {below[i], diagonal[i], i + 1 < n ? above[i] : E{}};
        E *upper = x + (i - 1) * width, *lower = upper + width;
        if (op.partial_pivoting) {
          const Mask<E> exchanges = Abs(other.pivot) > Abs(row.pivot);
          SwapIf(exchanges, row.pivot, other.pivot), SwapIf(exchanges, row.next, other.next);
          SwapIf(exchanges, row.far, other.far);
          ForEach(0, width, [&](size_t j) { SwapIf(exchanges, upper[j], lower[j]); });
        }
        const E factor = row.pivot == E{} ? E{} : Quotient(other.pivot, row.pivot);
        SubtractDense(lower, factor, upper, width);
        largest = Larger(Larger(largest, LargestPart(row.pivot)), LargestPart(row.next));
        u[i - 1] = row;
        row = {other.next - factor * row.next, other.far - factor * row.far, {}};
      });
      u[n - 1] = row;
      const R nudge = Larger(Constant<R>(kLeastNormal<R>),
                             kEpsilon<R> * Larger(largest, LargestPart(row.pivot)));
      Mask<E> is_singular = {};
      for (size_t i = n; i--;) {
        E* y = x + i * width;
        if (i + 1 < n) SubtractDense(y, u[i].next, y + width, width);
        if (i + 2 < n) SubtractDense(y, u[i].far, y + 2 * width, width);
        const E pivot = op.perturb_singular ? Perturbed(u[i].pivot, nudge, y) : u[i].pivot;
        is_singular |= pivot == E{};
        DivideDense(y, pivot, width);
      }
      FillWithNanIf(is_singular, x, n * width);
      return true;
    }

    // Moves a pivot away from zero, by growing steps, until dividing y by it cannot overflow.
    E Perturbed(E pivot, R nudge, const E* y) const {
      R least = {};
      ForEach(0, op.right_sides, [&](size_t j) { least = Larger(least, LargestPart(y[j])); });
      least *= kLeastNormal<R>;
      for (nudge = RealPart(pivot) < 0 ? -nudge : nudge;; nudge *= 2) {
        const Mask<E> is_small = LargestPart(pivot) <= least && LargestPart(pivot) < 1;
        if (!InAnyLane(is_small)) return pivot;
        pivot = is_small ? pivot + FromReal<E>(nudge) : pivot;
      }
    }

    const TridiagonalSolve& op;
    Row* u;
  };

  bool Run(const Call& call) {
    if (perturb_singular && !partial_pivoting) {
      return call.Fail("perturb_singular needs partial_pivoting");
    }
    if (!Begin(call, kAnyShape)) return false;
    if (rows != 3) return call.Fail("there are %zu diagonals, and must be 3", rows);
    return TakeRightSides(call, columns, kEqualBatches) && Gives(call, columns, right_sides) &&
           Solve<Solver>(call, *this, 20.0 * columns * right_sides);
  }
};

struct TridiagonalMatMul : record::TridiagonalMatMul {
  bool Run(const Call& call) {
    const TfLiteTensor& b = call.input(3);
    const size_t n = Dim(b, Rank(b) - 2), width = Dim(b, Rank(b) - 1);
    Shape band(b);
    band.dims[band.rank - 2] = 1, band.dims[band.rank - 1] = n;
    for (int k = 0; k < 3; ++k) {
      if (band.Matches(call.input(k))) continue;
      return call.Fail("a diagonal of shape %s does not fit a right-hand side of shape %s",
                       ShapeText(call.input(k)).text, ShapeText(b).text);
    }
    if (!call.Output(0, Shape(b))) return false;
    if (call.IsDone()) return true;
    return ForType<kT>(b.type, [&](auto zero) {
      using T = decltype(zero);
      const T* operands[4];
      for (int k = 0; k < 4; ++k) {
        operands[k] = static_cast<const T*>(call.Widen(call.input(k), b.type, aligned[k]));
        if (!operands[k]) return false;
      }
      const auto [above, diagonal, below, x] = operands;
      T* y = Data<T>(call.output(0));
      for (size_t first = 0, rows = ElementCount(b) / width; first < rows; first += n) {
        for (size_t i = first; i < first + n; ++i) {
          const T *own = x + i * width, factor = diagonal[i];
          for (size_t j = 0; j < width; ++j) y[i * width + j] = factor * own[j];
          if (i > first) SubtractDense(y + i * width, Negated(below[i]), own - width, width);
          if (i + 1 < first + n)
            SubtractDense(y + i * width, Negated(above[i]), own + width, width);
        }
      }
      return true;
    });
  }

  Scratch aligned[4];
};

}  // namespace
}  // namespace linalg

using linalg::BandedTriangularSolve;
using linalg::TridiagonalMatMul;
using linalg::TridiagonalSolve;

}  // namespace tflite_ops::TFLITE_OPS_ISA
