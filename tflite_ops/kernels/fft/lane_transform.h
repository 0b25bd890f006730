// As many complex transforms as a register has lanes, one in each. All else is made of these.
#ifndef TFLITE_OPS_KERNELS_FFT_LANE_TRANSFORM_H_
#define TFLITE_OPS_KERNELS_FFT_LANE_TRANSFORM_H_

#include "kernels/fft/planning.h"
#include "kernels/fft/roots.h"

namespace tflite_ops::TFLITE_OPS_ISA::fft {

// Columns are read by the first pass and written by the last. Rows are transposed into the work
// area before `Run`, and out of it afterwards.
enum class Layout { kRows, kColumns };

// Where each lane's row starts.
template <class T>
struct Starts {
  Starts() = default;
  // Spare lanes repeat the last row.
  Starts(size_t pitch, size_t count) {
    for (size_t lane = 0; lane < kWidth<T>; ++lane) offsets[lane] = Least(lane, count - 1) * pitch;
  }

  size_t operator[](size_t lane) const { return offsets[lane]; }

  size_t offsets[kWidth<T>];
};

template <class T>
class LaneTransform {
  using V = Vec<T>;
  using Z = Complex<T>;
  // The numbers of a row that fill a register.
  static constexpr size_t kChunk = kWidth<T> / 2;

 public:
  // False when out of memory. `FactorsOf` must take the length, and only columns can become
  // columns.
  __attribute__((noinline, minsize)) bool Plan(size_t length, bool is_inverse, Layout source,
                                               Layout target) {
    length_ = length;
    ListPasses(target);
    size_t twiddle_count = 0;
    for (const Pass<T>& pass : passes()) twiddle_count += TwiddleCount(pass);
    if (!places_.Resize(length) || !entries_.Resize(length) || !twiddles_.Resize(twiddle_count)) {
      return false;
    }
    places_[0] = entries_[0] = 0;
    work_bytes_ = sizeof(Point<T>);
    Z* twiddles = twiddles_.data();
    for (int k = 0; k < pass_count_; ++k) {
      Pass<T>& pass = passes_[k];
      const bool writes_columns = k == pass_count_ - 1 && target == Layout::kColumns;
      pass.run =
          FindPass<T>(pass.radix, k == 0, source == Layout::kColumns, writes_columns, Radices{});
      pass.length = length, pass.is_inverse = is_inverse;
      pass.places = places_.data(), pass.entries = entries_.data(), pass.twiddles = twiddles;
      Place(pass);
      WriteTwiddles(pass, twiddles);
      twiddles += TwiddleCount(pass);
    }
    for (size_t j = 1; is_inverse && j < length - j; ++j) {
      const uint32_t entry = entries_[j];
      entries_[j] = entries_[length - j], entries_[length - j] = entry;
    }
    work_bytes_ = RoundUp(work_bytes_, Aligned<T>::kLine);
    return true;
  }

  size_t length() const { return length_; }
  size_t work_bytes() const { return work_bytes_; }
  // The offset in the work area of each input before `Run`, and of each result after it.
  const uint32_t* entries() const { return entries_.data(); }
  const uint32_t* places() const { return places_.data(); }

  void Run(Columns<T> source, char* work, Columns<T> target) const {
    for (const Pass<T>& pass : passes()) pass.run(pass, work, source, target);
  }

  TFLITE_OPS_ALIGNED_STACK __attribute__((noinline)) void ReadRows(const Z* rows,
                                                                   const Starts<T>& starts,
                                                                   char* work) const {
    const size_t length = length_;
    const uint32_t* entries = entries_.data();
    if (length < kChunk) {
      return ForEachValue([&](size_t lane, size_t j) {
        T* parts = reinterpret_cast<T*>(work + entries[j]) + lane;
        parts[0] = rows[starts[lane] + j].real, parts[kWidth<T>] = rows[starts[lane] + j].imag;
      });
    }
#pragma nounroll
    for (size_t next = 0; next < length; next += kChunk) {
      const size_t j = Least(next, length - kChunk);
      V block[kWidth<T>];
#pragma unroll
      for (size_t lane = 0; lane < kWidth<T>; ++lane)
        block[lane] = Load<V>(rows + j + starts[lane]);
      Transpose(block);
#pragma unroll
      for (size_t i = 0; i < kChunk; ++i) {
        PointAt<T>(work, entries[j + i]) = {block[2 * i], block[2 * i + 1]};
      }
    }
  }

  void WriteRows(char* work, T scale, Z* rows, const Starts<T>& starts) const {
    if (length_ < kChunk) {
      return ForEachValue([&](size_t lane, size_t k) {
        const T* parts = reinterpret_cast<T*>(work + places_[k]) + lane;
        rows[starts[lane] + k] = {parts[0] * scale, parts[kWidth<T>] * scale};
      });
    }
    WriteChunks(work, rows, starts, [scale](size_t, Point<T> z) TFLITE_OPS_INLINE_LAMBDA {
      return Point<T>{z.real * scale, z.imag * scale};
    });
  }

  // With a factor for each point, of which there are at least kChunk.
  void WriteRows(char* work, const Point<T>* factors, Z* rows, const Starts<T>& starts) const {
    WriteChunks(work, rows, starts, [factors](size_t k, Point<T> z) TFLITE_OPS_INLINE_LAMBDA {
      return Times(z, factors[k]);
    });
  }

 private:
  List<Pass<T>> passes() const { return {passes_, static_cast<size_t>(pass_count_)}; }

  // A prime's pass can be neither the first nor one that writes columns.
  void ListPasses(Layout target) {
    const Factors factors = FactorsOf(length_);
    int smooth = 0;
    while (smooth < factors.count && HasButterfly(factors.radices[smooth])) ++smooth;
    pass_count_ = 0;
    size_t span = 1;
    const auto add = [&](size_t radix) {
      passes_[pass_count_].radix = radix, passes_[pass_count_++].span = span;
      span *= radix;
    };
    add(smooth ? factors.radices[0] : 1);
    for (int k = smooth; k < factors.count; ++k) add(factors.radices[k]);
    for (int k = 1; k < smooth; ++k) add(factors.radices[k]);
    if (target == Layout::kColumns && !HasButterfly(passes_[pass_count_ - 1].radix)) add(1);
  }

  // Extends the tables to the points that a pass joins. Inputs go in with their digits reversed.
  void Place(const Pass<T>& pass) {
    // Legs that are a multiple of this apart would fall in few of the cache's sets.
    constexpr size_t kAliasing = 1024;
    const size_t leg = work_bytes_ + (work_bytes_ % kAliasing ? 0 : sizeof(Point<T>));
    for (size_t k = pass.span; k--;) {
      for (size_t q = pass.radix; q--;) {
        places_[q * pass.span + k] = places_[k] + q * leg;
        entries_[k * pass.radix + q] = entries_[k] + q * leg;
      }
    }
    work_bytes_ = leg * pass.radix;
  }

  static size_t TwiddleCount(const Pass<T>& pass) {
    const size_t half = HasButterfly(pass.radix) ? 0 : pass.radix / 2;
    return pass.span * (pass.radix - 1) + half * RoundUp(half, kPrimeBlock);
  }

  static void WriteTwiddles(const Pass<T>& pass, Z* next) {
    const size_t radix = pass.radix;
    for (size_t k = 0; k < pass.span; ++k) {
      for (size_t q = 1; q < radix; ++q) *next++ = Root<T>(k * q, pass.span * radix);
    }
    for (size_t q = 1; !HasButterfly(radix) && q <= radix / 2; q += kPrimeBlock) {
      for (size_t j = 1; j <= radix / 2; ++j) {
        for (size_t i = 0; i < kPrimeBlock; ++i) *next++ = Root<T>(j * (q + i) % radix, radix);
      }
    }
  }

  template <class Move>
  void ForEachValue(Move move) const {
#pragma nounroll
    for (size_t lane = 0; lane < kWidth<T>; ++lane) {
#pragma clang loop unroll(disable) vectorize(disable)
      for (size_t k = 0; k < length_; ++k) move(lane, k);
    }
  }

  template <class Finish>
  TFLITE_OPS_ALIGNED_STACK __attribute__((noinline)) void WriteChunks(char* work, Z* rows,
                                                                      const Starts<T>& starts,
                                                                      Finish finish) const {
    const size_t length = length_;
    const uint32_t* places = places_.data();
#pragma nounroll
    for (size_t next = 0; next < length; next += kChunk) {
      const size_t k = Least(next, length - kChunk);
      V block[kWidth<T>];
#pragma unroll
      for (size_t i = 0; i < kChunk; ++i) {
        const Point<T> z = finish(k + i, PointAt<T>(work, places[k + i]));
        block[2 * i] = z.real, block[2 * i + 1] = z.imag;
      }
      Transpose(block);
#pragma unroll
      for (size_t lane = 0; lane < kWidth<T>; ++lane) Store(rows + k + starts[lane], block[lane]);
    }
  }

  size_t length_, work_bytes_;
  int pass_count_;
  // No length up to kMostLaneLength has more.
  Pass<T> passes_[12];
  Vector<uint32_t> places_, entries_;
  Vector<Z> twiddles_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA::fft

#endif  // TFLITE_OPS_KERNELS_FFT_LANE_TRANSFORM_H_
