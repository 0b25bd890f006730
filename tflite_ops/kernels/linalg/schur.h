// The Schur form a = Z T Z^H of any square matrix, with T triangular and complex.
//
// A real matrix stays real until its 2 x 2 blocks are split, so its eigenvalues are exactly real or
// exactly conjugate. They come in the order of Francis's steps, as TensorFlow's do.
#ifndef TFLITE_OPS_KERNELS_LINALG_SCHUR_H_
#define TFLITE_OPS_KERNELS_LINALG_SCHUR_H_

#include "kernels/linalg/reflections.h"

namespace tflite_ops::TFLITE_OPS_ISA::linalg {

// The pair that a similarity changes. The columns of z may be of length 0, and then only the
// eigenvalues of t are kept right.
template <class E>
struct Similar {
  // Applies the reflection that takes x to a multiple of its first axis, at k of the block that
  // runs from `first` to `last`.
  template <size_t kSize>
  __attribute__((noinline)) void Reflect(const E* x, size_t k, size_t first, size_t last) const {
    alignas(kVectorBytes) E given[kSize], v[RoundedUp<E>(kSize)];
    for (size_t i = 0; i < kSize; ++i) given[i] = x[i];
    const E tau = MakeReflection(given, 0, kSize, v);
    if (k > first) {
      for (size_t i = 0; i < kSize; ++i) t[k - 1][k + i] = given[i];
    }
    const Matrix<E> a = t;
    E weights[kSize], units[kSize];
    for (size_t i = 0; i < kSize; ++i) weights[i] = Conjugate(tau * v[i]), units[i] = v[i];
    ForEach(k, z.columns ? a.rows : last + 1, [&](size_t j) {
      E* column = a[j] + k;
      E sum = weights[0] * column[0];
      for (size_t i = 1; i < kSize; ++i) sum = sum + weights[i] * column[i];
      column[0] = column[0] - sum;
      for (size_t i = 1; i < kSize; ++i) column[i] = column[i] - sum * units[i];
    });
    const auto from_right = [&](const Matrix<E> b, size_t top, size_t end) {
      ForRegisters<E>(top, end, [&](size_t at) {
        Register<E> sum = At(b[k] + at);
        for (size_t i = 1; i < kSize; ++i) {
          sum = Multiplier<E>(units[i]).AddedTo(sum, At(b[k + i] + at));
        }
        for (size_t i = 0; i < kSize; ++i) {
          Store(b[k + i] + at,
                Multiplier<E>(tau * Conjugate(units[i])).TakenFrom(At(b[k + i] + at), sum));
        }
      });
    };
    const size_t end = Least(k + kSize, last) + 1;
    from_right(a, z.columns ? 0 : first, end);
    from_right(z, 0, z.columns);
  }

  // Of the 2 x 2 block at k, whose eigenvalues are its mean, plus or minus a root of this.
  E HalfGap(size_t k) const { return Scaled(t[k][k] - t[k + 1][k + 1], Real<E>(0.5)); }
  E Discriminant(size_t k) const { return HalfGap(k) * HalfGap(k) + t[k][k + 1] * t[k + 1][k]; }

  // From its last diagonal element to the farther eigenvalue.
  E FartherOffset(size_t k) const {
    const E half = HalfGap(k), root = Sqrt(Discriminant(k));
    return RealPart(Conjugate(half) * root) < 0 ? half - root : half + root;
  }

  // Makes that block triangular, by way of an eigenvector.
  void Split(size_t k) const {
    const E vector[] = {FartherOffset(k), t[k][k + 1]};
    Reflect<2>(vector, k, k, k + 1);
    t[k][k + 1] = E{};
  }

  Matrix<E> t, z;
};

template <class E>
class Schur {
  using R = Real<E>;
  using C = Complex<R>;

 public:
  Schur(Workspace& memory, size_t n, bool has_vectors)
      : own_{memory.Take<E>(n, n), memory.Take<E>(n, has_vectors ? n : 0)},
        q_(memory, n - 1, n, 1),
        spare_(memory.Take<E>(n)) {
    if constexpr (kIsComplex<E>) {
      t = own_.t, z = own_.z;
    } else {
      t = memory.Take<C>(n, n), z = memory.Take<C>(n, own_.z.columns);
    }
    values = memory.Take<C>(n);
  }

  // False if the matrix is not finite, or the steps do not converge.
  __attribute__((noinline)) bool Factor(const E* matrix) {
    const size_t n = t.rows;
    CopyIn(View<E>::Dense(matrix, n).Transposed(), own_.t);
    const Normalised<E> normalised(own_.t);
    scale = normalised.scale;
    ForEach(0, n - 1, [&](size_t k) {
      const Matrix<E> rest = own_.t.Rows(k + 1, n);
      q_.Make(k, own_.t[k]);
      q_.Undo(k, rest);
      ReflectFromRight(rest, q_.taus[k], q_.vectors[k] + k + 1, 0, spare_);
    });
    if (z.columns) q_.Form(own_.z);
    if (!normalised.is_finite || !Iterate()) return false;
    if constexpr (!kIsComplex<E>) Widen(own_.t, t), Widen(own_.z, z);
    for (size_t k = 0; k < n; ++k) {
      values[k] = t[k][k];
      if constexpr (!kIsComplex<E>) {
        if (k + 1 == n || own_.t[k][k + 1] == 0) continue;
        values[k] = {own_.t[k + 1][k + 1] + own_.HalfGap(k), Sqrt(-own_.Discriminant(k))};
        values[k + 1] = Conjugate(values[k]);
        Similar<C>{t, z}.Split(k++);
      }
    }
    ForEach(0, n, [&](size_t k) { t[k][k] = C{}; });
    return true;
  }

  // T is `scale` times the sum of t, which is strictly upper triangular, and the diagonal `values`.
  Matrix<C> t, z;
  C* values;
  R scale;

 private:
  static void Widen(const Matrix<R>& from, const Matrix<C>& to) {
    SetDiagonal(to, 0);
    ForEach(0, to.rows, [&](size_t j) {
      ForEach(0, to.columns, [&](size_t i) { to[j][i].real = from[j][i]; });
    });
  }

  bool Iterate() const {
    const Matrix<E> h = own_.t;
    size_t steps = 0, all_steps = 0;
    for (size_t end = h.rows; end > 1;) {
      const size_t last = end - 1;
      size_t first = last;
      for (; first > 0; --first) {
        const R beside = LargestPart(h[first - 1][first - 1]) + LargestPart(h[first][first]);
        if (LargestPart(h[first - 1][first]) <= kEpsilon<E> * Larger(beside, kEpsilon<E>)) break;
      }
      if (first) h[first - 1][first] = E{};
      if (last - first < 2) {
        const bool splits =
            first < last && (kIsComplex<E> || RealPart(own_.Discriminant(first)) >= 0);
        if (splits) own_.Split(first);
        end = first, steps = 0;
        continue;
      }
      if (++all_steps > 40 * Greatest<size_t>(h.rows, 10)) return false;
      Step(first, last, ++steps % 16 == 0);
    }
    return true;
  }

  // One implicit QR step: with one shift if complex, and with a pair of them if real. A matrix such
  // as a cyclic permutation is left as it is by the usual shifts, so now and then it gets others.
  void Step(size_t first, size_t last, bool is_stuck) const {
    const Matrix<E> h = own_.t;
    E x = h[last][last], y = h[last - 1][last - 1], cross = h[last][last - 1] * h[last - 1][last];
    if (is_stuck) {
      const R size = LargestPart(h[last - 1][last]) + LargestPart(h[last - 2][last - 1]);
      x = y = x + FromReal<E>(R(0.75) * size), cross = FromReal<E>(R(-0.4375) * size * size);
    }
    const E top = h[first][first], below = h[first][first + 1];
    if constexpr (kIsComplex<E>) {
      const E offset = is_stuck ? Sqrt(cross) : own_.FartherOffset(last - 1);
      const E start[] = {top - (offset == E{} ? x : x - Quotient(cross, offset)), below};
      own_.template Reflect<2>(start, first, first, last);
      ForEach(first + 1, last, [&](size_t k) { Chase<2>(k, first, last); });
    } else {
      const E start[] = {((x - top) * (y - top) - cross) / below + h[first + 1][first],
                         h[first + 1][first + 1] - top - (x - top) - (y - top),
                         h[first + 1][first + 2]};
      own_.template Reflect<3>(start, first, first, last);
      ForEach(first + 1, last - 1, [&](size_t k) { Chase<3>(k, first, last); });
      Chase<2>(last - 1, first, last);
    }
  }

  template <size_t kSize>
  void Chase(size_t k, size_t first, size_t last) const {
    own_.template Reflect<kSize>(own_.t[k - 1] + k, k, first, last);
  }

  Similar<E> own_;
  Reflections<E> q_;
  E* spare_;
};

// Solves for x in place, with the first `count` rows of a strictly upper triangle and a diagonal.
// `divide(i)` gives x[i] over the diagonal.
template <class C, class Divide>
void SubstituteBack(const Matrix<C>& above, C* x, size_t count, Divide divide) {
  for (size_t i = count; i--;) {
    const C solved = divide(i);
    SubtractMultiple(x, solved, above[i], 0, i);
    x[i] = solved;
  }
}

}  // namespace tflite_ops::TFLITE_OPS_ISA::linalg

#endif  // TFLITE_OPS_KERNELS_LINALG_SCHUR_H_
