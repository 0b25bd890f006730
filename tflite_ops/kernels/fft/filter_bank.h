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
  size_t scratch_bytes() const { return (2 * RoundUp(bins_, kWidth<T>) + 1 + bands_) * sizeof(V); }

  // Room for dense rows of bins, one for each lane.
  T* Spectra(char* scratch) const {
    return reinterpret_cast<T*>(Lanes(scratch) + RoundUp(bins_, kWidth<T>));
  }

  // Turns the first `count` of those rows into vectors, one for each bin.
  TFLITE_OPS_ALIGNED_STACK __attribute__((noinline)) const V* SpectraToLanes(char* scratch,
                                                                             size_t count) const {
    const size_t bins = bins_;
    T* spectra = Spectra(scratch);
    V* lanes = Lanes(scratch);
    // The last vector of a row runs into what follows it.
    memset(spectra + count * bins, 0, ((kWidth<T> - count) * bins + kWidth<T>)*sizeof(T));
    for (size_t bin = 0; bin < bins; bin += kWidth<T>) {
      V block[kWidth<T>];
#pragma unroll
      for (size_t k = 0; k < kWidth<T>; ++k) block[k] = Load<V>(spectra + k * bins + bin);
      Transpose(block);
#pragma unroll
      for (size_t k = 0; k < kWidth<T>; ++k) lanes[bin + k] = block[k];
    }
    return lanes;
  }

  // Writes the bands of the first `count` lanes as rows.
  __attribute__((noinline)) void Apply(const V* bins, size_t count, T* output,
                                       char* scratch) const {
    V* sums = reinterpret_cast<V*>(scratch);
    const T* weight = weights_.data();
    for (const Bins span : spans_) {
      V sum = {};
#pragma nounroll
      for (size_t bin = span.first; bin < span.end; ++bin)
        sum = Fma(bins[bin], Splat<V>(*weight++), sum);
      *sums++ = sum;
    }
    LanesToRows(sums - bands_, bands_, count, output);
  }

 private:
  struct Bins {
    size_t first, end;
  };

  V* Lanes(char* scratch) const { return reinterpret_cast<V*>(scratch) + bands_; }

  size_t bins_, bands_ = 0;
  Vector<Bins> spans_;
  Vector<T> weights_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_FILTER_BANK_H_
