// The loops of the colour ops. The maths of each pixel is traced from `ops/colour.py`.
#include "kernels/support/kernel.h"
#include "simd/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <class V>
struct Triple {
  V a, b, c;
};

// In three vectors of pixels, each lane has each channel once. So two blends gather a channel, and
// one shuffle puts it in order.
constexpr int PixelInLane(int lane, int channel, int lanes) {
  while (lane % 3 != channel) lane += lanes;
  return lane / 3;
}

// Each lane from the vector of that number.
template <class V, int... kLane, int... kFrom>
TFLITE_OPS_INLINE V Choose(Triple<V> of, Sequence<int, kLane...>, Sequence<int, kFrom...>) {
  const V first_two = __builtin_shufflevector(of.a, of.b, (kLane + (kFrom == 1) * kLanes<V>)...);
  return __builtin_shufflevector(first_two, of.c, (kLane + (kFrom == 2) * kLanes<V>)...);
}

template <int kChannel, class V, int... kLane>
TFLITE_OPS_INLINE V ChannelOf(Triple<V> pixels, Sequence<int, kLane...> lanes) {
  constexpr int kAll = kLanes<V>;
  const V mixed =
      Choose(pixels, lanes,
             Sequence<int, (3 * PixelInLane(kLane, kChannel, kAll) + kChannel) / kAll...>{});
  return __builtin_shufflevector(mixed, mixed, ((3 * kLane + kChannel) % kAll)...);
}

template <class V, int... kLane>
TFLITE_OPS_INLINE Triple<V> PixelsOf(Triple<V> channels, Sequence<int, kLane...> lanes) {
  constexpr int kAll = kLanes<V>;
  const Triple<V> mixed = {
      __builtin_shufflevector(channels.a, channels.a, PixelInLane(kLane, 0, kAll)...),
      __builtin_shufflevector(channels.b, channels.b, PixelInLane(kLane, 1, kAll)...),
      __builtin_shufflevector(channels.c, channels.c, PixelInLane(kLane, 2, kAll)...)};
  return {Choose(mixed, lanes, Sequence<int, kLane % 3 ...>{}),
          Choose(mixed, lanes, Sequence<int, (kLane + kAll) % 3 ...>{}),
          Choose(mixed, lanes, Sequence<int, (kLane + 2 * kAll) % 3 ...>{})};
}

template <class T>
TFLITE_OPS_INLINE Triple<Vec<T>> LoadChannels(const T* from) {
  using V = Vec<T>;
#if defined(__aarch64__)
  if constexpr (sizeof(T) == 4) return BitCast<Triple<V>>(vld3q_f32(from));
#endif
  constexpr Indices<kLanes<V>> kAll;
  const Triple<V> pixels = {Load<V>(from), Load<V>(from + kLanes<V>),
                            Load<V>(from + 2 * kLanes<V>)};
  return {ChannelOf<0>(pixels, kAll), ChannelOf<1>(pixels, kAll), ChannelOf<2>(pixels, kAll)};
}

template <class T>
TFLITE_OPS_INLINE void StoreChannels(T* to, Triple<Vec<T>> channels) {
  constexpr int kAll = kLanes<Vec<T>>;
#if defined(__aarch64__)
  if constexpr (sizeof(T) == 4) return vst3q_f32(to, BitCast<float32x4x3_t>(channels));
#endif
  const auto pixels = PixelsOf(channels, Indices<kAll>{});
  Store(to, pixels.a);
  Store(to + kAll, pixels.b);
  Store(to + 2 * kAll, pixels.c);
}

// `count` pixels are a whole number of vectors.
template <class T, auto kFormula>
void MapVectors(const void* input, void* output, size_t count, float parameter) {
  const T* from = static_cast<const T*>(input);
  T* to = static_cast<T*>(output);
  for (size_t at = 0; at < 3 * count; at += 3 * kLanes<Vec<T>>) {
    const auto [x, y, z] = LoadChannels(from + at);
    const auto [a, b, c] = kFormula(x, y, z, Splat<Vec<T>>(parameter));
    StoreChannels(to + at, {a, b, c});
  }
}

using Mapper = void (*)(const void*, void*, size_t, float);

struct PixelMap {
  __attribute__((noinline)) bool Run(const Call& call, Mapper map) {
    const TfLiteTensor& x = call.input(0);
    if (Dim(x, Rank(x) - 1) != 3) {
      return call.Fail("images has shape %s, and must have 3 channels", ShapeText(x).text);
    }
    if (!call.Output(0, Shape(x))) return false;
    if (call.IsDone()) return true;
    const TfLiteType type = Computed(x.type);
    const char* from = static_cast<const char*>(call.Widen(x, type, wide_input));
    char* to = static_cast<char*>(call.WideOutput(type, wide_output));
    if (!from || !to) return false;
    const float parameter = call.input_count() > 1 ? *Data<float>(call.input(1)) : 0;
    constexpr size_t kBlockBytes = 3 * kVectorBytes;
    const size_t bytes = ElementCount(x) * TypeSize(type), lanes = kVectorBytes / TypeSize(type);
    call.ParallelFor(bytes / kBlockBytes, 50, [&](size_t first, size_t end) {
      map(from + first * kBlockBytes, to + first * kBlockBytes, (end - first) * lanes, parameter);
    });
    if (const size_t rest = bytes % kBlockBytes) {
      alignas(kVectorBytes) char block[kBlockBytes] = {};
      memcpy(block, from + bytes - rest, rest);
      map(block, block, lanes, parameter);
      memcpy(to + bytes - rest, block, rest);
    }
    return call.Narrow(type, to);
  }

  Scratch wide_input, wide_output;
};

template <class V>
TFLITE_OPS_INLINE auto ToHsv(V red, V green, V blue, V) {
  return traced::RgbToHsv(red, green, blue);
}

template <class V>
TFLITE_OPS_INLINE auto ToRgb(V hue, V saturation, V value, V) {
  return traced::HsvToRgb(hue, saturation, value);
}

struct RGBToHSV : record::RGBToHSV, PixelMap {
  bool Run(const Call& call) {
    return ForType<Computed(kT)>(Computed(call.input(0).type), [&](auto zero) {
      return PixelMap::Run(call, MapVectors<decltype(zero), ToHsv<Vec<decltype(zero)>>>);
    });
  }
};

struct HSVToRGB : record::HSVToRGB, PixelMap {
  bool Run(const Call& call) {
    return ForType<Computed(kT)>(Computed(call.input(0).type), [&](auto zero) {
      return PixelMap::Run(call, MapVectors<decltype(zero), ToRgb<Vec<decltype(zero)>>>);
    });
  }
};

struct AdjustHue : record::AdjustHue, PixelMap {
  bool Run(const Call& call) { return PixelMap::Run(call, MapVectors<float, traced::AdjustHue>); }
};

struct AdjustSaturation : record::AdjustSaturation, PixelMap {
  bool Run(const Call& call) {
    return PixelMap::Run(call, MapVectors<float, traced::AdjustSaturation>);
  }
};

// An image is taken as rows of whole pixels and whole vectors, in which a lane keeps its channel.
// Those are summed in tiles of a fixed size, so that the number of threads changes no result.
struct AdjustContrastv2 : record::AdjustContrastv2 {
  using V = Vec<float>;
  static constexpr size_t kVector = kLanes<V>, kTileRows = 32;

  bool Run(const Call& call) {
    const TfLiteTensor& x = call.input(0);
    if (!call.Output(0, Shape(x))) return false;
    if (call.IsDone()) return true;
    const size_t images = Span(x, 0, Rank(x) - 3), channels = Dim(x, Rank(x) - 1);
    const size_t length = Span(x, Rank(x) - 3, Rank(x));
    const size_t row = Least(length, channels * (channels < 16 ? 64 : 16)), tile = kTileRows * row;
    const size_t tiles = (length - 1) / tile + 1;
    const float* from = static_cast<const float*>(call.Widen(x, kTfLiteFloat32, wide_input));
    float* to = static_cast<float*>(call.WideOutput(kTfLiteFloat32, wide_output));
    float* sums = call.Reserve<float>(tile_sums, tiles * row);
    double* totals = call.Reserve<double>(row_totals, row);
    if (!from || !to || !sums || !totals) return false;
    const float factor = *Data<float>(call.input(1));
    for (size_t image = 0; image < images; ++image, from += length, to += length) {
      call.ParallelFor(tiles, 2.0 * tile / kVector, [&](size_t first, size_t end) {
        for (size_t k = first; k < end; ++k) {
          SumRows(from + k * tile, Least(tile, length - k * tile), row, sums + k * row);
        }
      });
      memset(totals, 0, row * sizeof(double));
      for (size_t k = 0; k < tiles; ++k) {
        for (size_t at = 0; at < row; ++at) totals[at] += sums[k * row + at];
      }
      float* means = sums;
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t at = row; at-- > channels;) totals[at - channels] += totals[at];
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t at = 0; at < row; ++at) {
        means[at] = at < channels ? totals[at] / (length / channels) : means[at - channels];
      }
      const size_t rows = (length - 1) / row + 1;
      call.ParallelFor(rows, 5.0 * row / kVector, [&](size_t first, size_t end) {
        for (size_t at = first * row; at < end * row; at += row) {
          Stretch(from + at, means, factor, Least(row, length - at), to + at);
        }
      });
    }
    return call.Narrow(kTfLiteFloat32, to - images * length);
  }

  static void SumRows(const float* from, size_t count, size_t row, float* __restrict sums) {
    memset(sums, 0, row * sizeof(float));
    for (; count >= 4 * row; count -= 4 * row, from += 4 * row) {
      for (size_t k = 0; k < row; ++k) {
        sums[k] += (from[k] + from[row + k]) + (from[2 * row + k] + from[3 * row + k]);
      }
    }
    for (size_t first = 0; first < count; first += row) {
      for (size_t k = 0, end = Least(row, count - first); k < end; ++k) sums[k] += from[first + k];
    }
  }

  static void Stretch(const float* from, const float* means, float factor, size_t count,
                      float* __restrict to) {
    for (size_t k = 0; k < count; ++k) to[k] = (from[k] - means[k]) * factor + means[k];
  }

  Scratch wide_input, wide_output, tile_sums, row_totals;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
