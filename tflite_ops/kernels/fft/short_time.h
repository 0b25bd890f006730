// The short-time transform and its inverse. Only one group of frames exists at a time.
#ifndef TFLITE_OPS_KERNELS_FFT_SHORT_TIME_H_
#define TFLITE_OPS_KERNELS_FFT_SHORT_TIME_H_

#include "kernels/fft/filter_bank.h"
#include "kernels/fft/real_transform.h"
#include "kernels/fft/workers.h"

namespace tflite_ops::TFLITE_OPS_ISA::fft {

// No size is 0.
struct Framing {
  size_t rows() const { return signals * frames; }
  // The samples of a frame that its transform has.
  size_t used() const { return Least(frame_length, fft_length); }
  // Among the samples of all the signals.
  size_t StartOf(size_t row) const { return row / frames * samples + row % frames * step; }

  size_t signals, samples, frames, frame_length, step, fft_length;
};

// Writes the windowed frames from `first` on, each padded to the transform's length.
template <class T>
void CutFrames(const Framing& f, const T* signals, const T* window, size_t first, size_t count,
               Rows<T> frames) {
  const size_t used = f.used();
  for (size_t row = 0; row < count; ++row) {
    const T* x = signals + f.StartOf(first + row);
    T* frame = frames[row];
    ForOverlappingVectors<T>(used, [=](auto lanes, size_t j) TFLITE_OPS_INLINE_LAMBDA {
      using V = decltype(lanes);
      Store(frame + j, Load<V>(x + j) * Load<V>(window + j));
    });
    if (used < f.fft_length) memset(frame + used, 0, (f.fft_length - used) * sizeof(T));
  }
}

// `bank` may be null.
template <class T>
bool ShortTimeForward(const RealTransform<T>& plan, const Framing& f, const T* signals,
                      const T* window, Spectrum spectrum, const FilterBank<T>* bank, T* output,
                      Workers& workers) {
  const size_t width = (f.fft_length / 2 + 1) * (spectrum == Spectrum::kComplex ? 2 : 1);
  Workers::Work work = WorkOf(plan, f.rows(), bank ? bank->scratch_bytes() : 0);
  if (bank) work.group = kWidth<T>;
  return workers.ForGroups(work, [&](size_t first, size_t count, char* scratch) {
    const Rows<T> frames = plan.Staging(scratch);
    char* for_bank = scratch + plan.scratch_bytes();
    const Vec<T>* bins = nullptr;
    T* spectra = bank ? bank->Spectra(for_bank) : output + first * width;
    for (size_t done = 0; done < count; done += plan.group()) {
      const size_t rows = Least(plan.group(), count - done);
      CutFrames(f, signals, window, first + done, rows, frames);
      if (bank && plan.is_in_lanes()) {
        bins = plan.ForwardToLanes(frames, spectrum, rows, scratch);
      } else {
        plan.Forward(frames, spectrum, spectra + done * width, rows, scratch);
      }
    }
    if (!bank) return;
    if (!bins) bins = bank->SpectraToLanes(for_bank, count);
    bank->Apply(bins, count, output + first * bank->bands(), for_bank);
  });
}

// A range of frames owns the samples from its first frame's start to the next range's. It also
// transforms the earlier frames that reach those, so every sum has one order on any threads.
template <class T>
bool ShortTimeInverse(const RealTransform<T>& plan, const Framing& f,
                      Rows<const Complex<T>> spectra, const T* window, T* output,
                      Workers& workers) {
  using Z = Complex<T>;
  const size_t bins = f.fft_length / 2 + 1, group = plan.group();
  const size_t padding_bytes = spectra.pitch < bins ? group * bins * sizeof(Z) : 0;
  const auto on_range = [&](size_t first, size_t end, char* scratch) {
    const size_t low = f.StartOf(first), high = f.StartOf(end);
    const Rows<T> frames = plan.Staging(scratch);
    size_t cleared = low;
    const auto clear_to = [&](size_t stop) {
      if (stop > cleared) memset(output + cleared, 0, (stop - cleared) * sizeof(T));
      cleared = Greatest(cleared, stop);
    };
    for (first -= Least(first % f.frames, (f.used() - 1) / f.step); first < end; first += group) {
      const size_t count = Least(group, end - first);
      Rows<const Z> source = spectra.From(first);
      if (padding_bytes) {
        const Rows<Z> padded = {reinterpret_cast<Z*>(scratch + plan.scratch_bytes()), bins};
        memset(padded.data, 0, padding_bytes);
        for (size_t k = 0; k < count; ++k) memcpy(padded[k], source[k], source.pitch * sizeof(Z));
        source = padded;
      }
      plan.Inverse(source, frames, count, scratch);
      clear_to(Least(high, f.StartOf(first + count - 1) + f.used()));
      for (size_t row = 0; row < count; ++row) {
        const size_t start = f.StartOf(first + row), skipped = Greatest(low, start) - start;
        const T *frame = frames[row] + skipped, *weights = window + skipped;
        T* y = output + start + skipped;
        const size_t length = Least(f.used(), high - start) - skipped;
        ForVectors<T>(length, [=](auto lanes, size_t j) TFLITE_OPS_INLINE_LAMBDA {
          using V = decltype(lanes);
          Store(y + j, Fma(Load<V>(frame + j), Load<V>(weights + j), Load<V>(y + j)));
        });
      }
    }
    clear_to(high);
  };
  return workers.ForRanges(WorkOf(plan, f.rows(), padding_bytes), on_range);
}

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_SHORT_TIME_H_
