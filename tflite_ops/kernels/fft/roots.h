// Roots of unity, with no libm.
#ifndef TFLITE_OPS_KERNELS_FFT_ROOTS_H_
#define TFLITE_OPS_KERNELS_FFT_ROOTS_H_

#include "kernels/support/kernel.h"

namespace tflite_ops::TFLITE_OPS_ISA::fft {

// exp(-2 pi i k / n) for k < n, within about an ULP. The angle is reduced in integers, exactly.
TFLITE_OPS_SHARED Complex<double> UnitRoot(uint32_t k, uint32_t n) {
  // The nearest quarter turn, and the rest in units of a quarter turn / n.
  int quarters = 0;
  int64_t rest = int64_t{4} * k;
  for (; 2 * rest > n; rest -= n) ++quarters;
  const double x = static_cast<int32_t>(rest) * 1.57079632679489661923 / n, square = x * x;
  // Taylor's series, from their second terms on.
  double sine = 1, cosine = 1;
#pragma unroll
  for (int power = 18; power > 2; power -= 2) {
    cosine = 1 - square * (1.0 / (power * (power - 1))) * cosine;
    sine = 1 - square * (1.0 / (power * (power + 1))) * sine;
  }
  Complex<double> z = {1 - square / 2 * cosine, x * square / 6 * sine - x};
  for (; quarters; --quarters) z = {z.imag, -z.real};
  return z;
}

// The same or, for an inverse transform, its conjugate. It is scaled before it is rounded.
template <class T>
Complex<T> Root(size_t k, size_t n, bool is_inverse = false, double scale = 1) {
  const Complex<double> z = UnitRoot(k, n);
  return {static_cast<T>(z.real * scale), static_cast<T>(z.imag * (is_inverse ? -scale : scale))};
}

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_ROOTS_H_
