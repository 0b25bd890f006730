// Weighted sums of neighbouring bins, such as mel bands, with one frame in each lane.
#ifndef TFLITE_OPS_KERNELS_FFT_FILTER_BANK_H_
#define TFLITE_OPS_KERNELS_FFT_FILTER_BANK_H_

#include "kernels/fft/points.h"

namespace tflite_ops::TFLITE_OPS_ISA::fft {

template <class T>
class FilterBank {
  using V = Vec<T>;

 public:
  // Keeps each column of a [bins, bands] matrix from its first to its last weight that is not 0.
  __attribute__((noinline, minsize)) bool Plan(const T* matrix, size_t bins, size_t bands) {
    bands_ = 0, bins_ = bins;
    weights_.Clear();
    if (!spans_.Resize(bands)) return false;
    for (size_t band = 0; band < bands; ++band) {
      // A band of zeros keeps one, so that a NaN frame is NaN in every band.
      size_t first = 0, end = bins;
      while (end > 1 && matrix[(end - 1) * bands + band] == 0) --end;
      while (first + 1 < end && matrix[first * bands + band] == 0) ++first;
      spans_[band] = {first, end};
      for (size_t bin = first; bin < end; ++bin) {
        if (!weights_.Push(matrix[bin * bands + band])) return false;
      }
    }
    bands_ = bands;
    return true;
  }

  size_t bands() const { return bands_; }
  size_t scratch_bytes() const { return (2 * RoundUp(bins_, kWidth<T>) + 1) * sizeof(V); }

  // Where `Apply` finds its dense rows of bins, one for each lane.
  T* Spectra(char* scratch) const {
    return reinterpret_cast<T*>(scratch) + RoundUp(bins_, kWidth<T>) * kWidth<T>;
  }

  TFLITE_OPS_ALIGNED_STACK __attribute__((noinline)) void Apply(char* scratch, size_t count,
                                                                T* output) const {
    const size_t bins = bins_, bands = bands_;
    T* spectra = Spectra(scratch);
    V* lanes = reinterpret_cast<V*>(scratch);
    // The last vector of a row runs into what follows it.
    memset(spectra + count * bins, 0, ((kWidth<T> - count) * bins + kWidth<T>)*sizeof(T));
    V block[kWidth<T>];
    for (size_t bin = 0; bin < bins; bin += kWidth<T>) {
#pragma unroll
      for (size_t k = 0; k < kWidth<T>; ++k) block[k] = Load<V>(spectra + k * bins + bin);
      Transpose(block);
#pragma unroll
      for (size_t k = 0; k < kWidth<T>; ++k) lanes[bin + k] = block[k];
    }
    const T* weight = weights_.data();
    for (size_t band = 0; band < bands; band += kWidth<T>) {
      const size_t width = Least(kWidth<T>, bands - band);
      V sums[kWidth<T>] = {};
#pragma nounroll
      for (size_t k = 0; k < width; ++k) {
        V sum = {};
#pragma nounroll
        for (size_t bin = spans_[band + k].first; bin < spans_[band + k].end; ++bin) {
          sum = Fma(lanes[bin], Splat<V>(*weight++), sum);
        }
        sums[k] = sum;
      }
      Transpose(sums);
#pragma nounroll
      for (size_t row = 0; row < count; ++row) {
        T* y = output + row * bands + band;
        width == kWidth<T> ? Store(y, sums[row]) : (void)memcpy(y, sums + row, width * sizeof(T));
      }
    }
  }

 private:
  struct Bins {
    size_t first, end;
  };

  size_t bins_, bands_ = 0;
  Vector<Bins> spans_;
  Vector<T> weights_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_FILTER_BANK_H_
