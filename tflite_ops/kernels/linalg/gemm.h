// The product of two matrices, on panels that are packed for one real micro-kernel.
//
// A complex product is a real one: with A and C as rows of interleaved parts, each element x + iy
// of B becomes the block [[x, y], [-y, x]].
#ifndef TFLITE_OPS_KERNELS_LINALG_GEMM_H_
#define TFLITE_OPS_KERNELS_LINALG_GEMM_H_

#include "kernels/support/kernel.h"
#include "simd/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// One side of a product. Its `free` axis is A's rows or B's columns, and `depth` is summed over.
struct Factor {
  const void* data;
  // In real numbers.
  size_t free_step, depth_step;
  bool conjugated;
};

struct Product {
  Factor a, b;
  size_t rows, columns, depth;
  // 2 for complex numbers.
  size_t parts;
};

template <class T>
class Gemm {
  using V = Vec<T>;
  static constexpr size_t kVector = kLanes<V>;
  static constexpr size_t kRows = kVectorBytes >= 32 ? 6 : 4, kColumns = 2 * kVector;
  static constexpr size_t kDepthBlock = 256, kRowBlock = 16 * kRows, kColumnBlock = 512;

 public:
  static constexpr size_t kPanelBytes = kDepthBlock * (kRowBlock + kColumnBlock) * sizeof(T);

  // No size may be 0. `panels` has kPanelBytes.
  static void Multiply(const Product& product, void* panels, void* result) {
    T* c = static_cast<T*>(result);
    if (product.parts == 1 && product.a.depth_step == 1 && product.b.depth_step == 1 &&
        Least(product.rows, product.columns) <= 2) {
      return DotProducts(product, c);
    }
    T *a_panels = static_cast<T*>(panels), *b_panels = a_panels + kDepthBlock * kRowBlock;
    const size_t width = product.columns * product.parts, depth = product.depth * product.parts;
    for (size_t j0 = 0; j0 < width; j0 += kColumnBlock) {
      const size_t columns = Least(kColumnBlock, width - j0);
      for (size_t k0 = 0; k0 < depth; k0 += kDepthBlock) {
        const size_t count = Least(kDepthBlock, depth - k0);
        PackB(product, j0, columns, k0, count, b_panels);
        for (size_t i0 = 0; i0 < product.rows; i0 += kRowBlock) {
          const size_t rows = Least(kRowBlock, product.rows - i0);
          // Real numbers are read where they lie, as the micro-kernel loads them one by one.
          const T* a = At(product.a, i0, k0 / product.parts);
          size_t row_step = product.a.free_step, depth_step = product.a.depth_step / product.parts;
          if (product.parts == 2 && (depth_step != 1 || product.a.conjugated)) {
            PackComplexA(product.a, a, rows, count, a_panels);
            a = a_panels, row_step = count, depth_step = 1;
          }
          for (size_t j = 0; j < columns; j += kColumns) {
            for (size_t i = 0; i < rows; i += kRows) {
              MultiplyTile(a + i * row_step, row_step, depth_step, b_panels + j * count, count,
                           Least(kRows, rows - i), Least(kColumns, columns - j), k0 > 0,
                           c + (i0 + i) * width + j0 + j, width);
            }
          }
        }
      }
    }
  }

 private:
  template <class Lanes>
  TFLITE_OPS_INLINE Lanes MultiplyAdd(Lanes a, Lanes b, Lanes c) {
    if constexpr (__is_integral(T)) {
      return a * b + c;
    } else {
      return Fma(a, b, c);
    }
  }

  static const T* At(const Factor& factor, size_t free, size_t depth) {
    return static_cast<const T*>(factor.data) + free * factor.free_step + depth * factor.depth_step;
  }

  // For a matrix times a vector, where a tile would be mostly padding.
  static void DotProducts(const Product& product, T* c) {
    for (size_t i = 0; i < product.rows; ++i) {
      for (size_t j = 0; j < product.columns; ++j) {
        const T *a = At(product.a, i, 0), *b = At(product.b, j, 0);
        Vec<T, 4 * kVector> wide = {};
        size_t k = 0;
        T total = 0;
        if (product.depth >= kVector) {
          for (; k + 4 * kVector <= product.depth; k += 4 * kVector) {
            wide = MultiplyAdd(Load<decltype(wide)>(a + k), Load<decltype(wide)>(b + k), wide);
          }
          V sums[4];
          Store(sums, wide);
          V sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
          for (; k + kVector <= product.depth; k += kVector) {
            sum = MultiplyAdd(Load<V>(a + k), Load<V>(b + k), sum);
          }
          for (size_t lane = 0; lane < kVector; ++lane) total += sum[lane];
        }
#pragma nounroll
        for (; k < product.depth; ++k) total += a[k] * b[k];
        *c++ = total;
      }
    }
  }

  static void PackComplexA(const Factor& factor, const T* a, size_t rows, size_t count, T* to) {
    for (size_t i = 0; i < rows; ++i) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t k = 0; k < count / 2; ++k, to += 2) {
        const T* number = a + i * factor.free_step + k * factor.depth_step;
        to[0] = number[0];
        to[1] = factor.conjugated ? -number[1] : number[1];
      }
    }
  }

  // Panels of kColumns, each `count` rows long. The last is padded with zeros.
  static void PackB(const Product& product, size_t j0, size_t columns, size_t k0, size_t count,
                    T* to) {
    const Factor& b = product.b;
    const size_t parts = product.parts;
    for (size_t j = 0; j < columns; j += kColumns) {
      const size_t used = Least(kColumns, columns - j);
      if (used < kColumns) memset(to, 0, count * kColumns * sizeof(T));
      const T* from = At(b, (j0 + j) / parts, k0 / parts);
      for (size_t k = 0; k < count; k += parts, to += parts * kColumns, from += b.depth_step) {
        if (parts == 1 && b.free_step == 1 && used == kColumns) {
          __builtin_memcpy(to, from, kColumns * sizeof(T));
          continue;
        }
        const T* number = from;
#pragma clang loop vectorize(disable) unroll(disable)
        for (size_t at = 0; at < used; at += parts, number += b.free_step) {
          to[at] = number[0];
          if (parts == 1) continue;
          to[at + 1] = b.conjugated ? -number[1] : number[1];
          to[kColumns + at] = -to[at + 1];
          to[kColumns + at + 1] = number[0];
        }
      }
    }
  }

  __attribute__((noinline)) static TFLITE_OPS_ALIGNED_STACK void MultiplyTile(
      const T* a, size_t row_step, size_t depth_step, const T* b, size_t count, size_t rows,
      size_t columns, bool adds, T* c, size_t c_step) {
    // Rows past the edge repeat the last one, and are not stored.
    const T* a_rows[kRows];
    for (size_t i = 0; i < kRows; ++i) a_rows[i] = a + Least(i, rows - 1) * row_step;
    V left[kRows] = {}, right[kRows] = {};
    size_t k = 0;
    if (kVectorBytes >= 32 && columns <= kVector) {
      // The right half of the tile is padding, so its registers take every other step instead.
#pragma nounroll
      for (; k + 2 <= count; k += 2, b += 2 * kColumns) {
        const V even = Load<V>(b), odd = Load<V>(b + kColumns);
#pragma unroll
        for (size_t i = 0; i < kRows; ++i) {
          left[i] = MultiplyAdd(Splat<V>(a_rows[i][k * depth_step]), even, left[i]);
          right[i] = MultiplyAdd(Splat<V>(a_rows[i][(k + 1) * depth_step]), odd, right[i]);
        }
      }
#pragma unroll
      for (size_t i = 0; i < kRows; ++i) left[i] += right[i];
    }
#pragma nounroll
    for (; k < count; ++k, b += kColumns) {
      const V b_left = Load<V>(b), b_right = Load<V>(b + kVector);
#pragma unroll
      for (size_t i = 0; i < kRows; ++i) {
        const V factor = Splat<V>(a_rows[i][k * depth_step]);
        left[i] = MultiplyAdd(factor, b_left, left[i]);
        right[i] = MultiplyAdd(factor, b_right, right[i]);
      }
    }
    T tile[kRows][kColumns];
#pragma unroll
    for (size_t i = 0; i < kRows; ++i) {
      Store(tile[i], left[i]);
      Store(tile[i] + kVector, right[i]);
    }
#pragma nounroll
    for (size_t i = 0; i < rows; ++i, c += c_step) {
      using Row = Vec<T, kColumns>;
      if (columns == kColumns) {
        Store(c, adds ? Load<Row>(c) + Load<Row>(tile[i]) : Load<Row>(tile[i]));
        continue;
      }
      const size_t whole = columns < kVector ? 0 : kVector;
      if (whole) Store(c, adds ? Load<V>(c) + Load<V>(tile[i]) : Load<V>(tile[i]));
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t j = whole; j < columns; ++j) c[j] = adds ? c[j] + tile[i][j] : tile[i][j];
    }
  }
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_LINALG_GEMM_H_
