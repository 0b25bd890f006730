// ImageProjectiveTransform. A block of output pixels finds its sources in vectors, and then blends
// them. Each step rounds as in TensorFlow, since an integer result is truncated.
#include "kernels/image/pixels.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr int kVector = kLanes<Vec<float>>, kBlock = kVector < 8 ? 8 : kVector;
// The output is written in tiles, whose sources lie close together under any rotation.
constexpr int kTileWidth = 128, kTileHeight = 64;
using Floats = Vec<float, kBlock>;
using Offsets = Vec<int32_t, kBlock>;

TFLITE_OPS_INLINE Floats Trunc(Floats x) {
#if defined(__AVX2__) || defined(__aarch64__)
  return __builtin_elementwise_trunc(x);
#else
  return __builtin_elementwise_abs(x) < 0x1p23f ? Convert<Floats>(Convert<Offsets>(x)) : x;
#endif
}

TFLITE_OPS_INLINE Floats Floor(Floats x) {
#if defined(__AVX2__) || defined(__aarch64__)
  return __builtin_elementwise_floor(x);
#else
  const Floats whole = Trunc(x);
  return whole > x ? whole - 1 : whole;
#endif
}

enum Mode { kConstant, kNearest, kReflect, kWrap };

// Where a coordinate past an edge lands.
TFLITE_OPS_INLINE Floats BringInside(Floats at, float size, Mode mode) {
  const float last = size - 1;
  if (!Any((at < 0) | (at > last))) return at;
  if (mode == kReflect) {
    const Floats turned = at - 2 * size * Trunc(at / (2 * size));
    const Floats before = turned < -size ? turned + 2 * size : -turned - 1;
    at = at < 0 ? before : turned >= size ? 2 * size - turned - 1 : turned;
  } else if (mode == kWrap && last > 0) {
    const Floats turns = Trunc(at / last);
    at = at < 0 ? at + size * (1 - turns) : at > last ? at - size * turns : at;
  }
  return AtMost(AtLeast(at, Floats{}), Splat<Floats>(last));
}

// One image, and how to sample it.
struct Source {
  struct Places {
    Floats x, y;
    // TensorFlow fills a pixel whose projection divides by zero.
    Offsets is_lost;
  };

  // Of the block of pixels that starts at a column.
  __attribute__((always_inline)) Places Locate(int row, int column) const {
    Offsets lanes;
    for (int lane = 0; lane < kBlock; ++lane) lanes[lane] = lane;
    const Floats x = Convert<Floats>(lanes + column);
    const float y = row;
    Places at = {t[0] * x + t[1] * y + t[2], t[3] * x + t[4] * y + t[5], {}};
    if (t[6] != 0 || t[7] != 0) {
      const Floats scale = t[6] * x + t[7] * y + 1;
      at.is_lost = scale == 0;
      const Floats divisor = at.is_lost ? Splat<Floats>(1) : scale;
      at.x /= divisor;
      at.y /= divisor;
    }
    if (mode != kConstant) {
      at.x = BringInside(at.x, width, mode);
      at.y = BringInside(at.y, height, mode);
    }
    return at;
  }

  // In values from the image's start, or negative outside it. The coordinates are whole numbers.
  __attribute__((always_inline)) Offsets OffsetsOf(Floats x, Floats y, Offsets is_lost) const {
    const Offsets is_inside =
        (x >= 0) & (x < float(width)) & (y >= 0) & (y < float(height)) & ~is_lost;
    const Offsets column = Convert<Offsets>(is_inside ? x : Floats{});
    const Offsets row = Convert<Offsets>(is_inside ? y : Floats{});
    return (row * line + column * channels) | ~is_inside;
  }

  // The rows of a turned image cross those of its source, which no hardware prefetcher foresees.
  void SetTransform(const float* transform, size_t value_size) {
    memcpy(t, transform, sizeof t);
    const auto ahead = [](float step) {
      return ptrdiff_t(Least(Greatest(4 * step, -64.0f), 64.0f));
    };
    lookahead = (size_t(ahead(t[4])) * line + size_t(ahead(t[1])) * channels) * value_size;
  }

  void Prefetch(const void* place) const {
    __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(place) + lookahead), 0, 2);
  }

  const void* pixels;
  float t[8];
  Mode mode;
  int height, width, channels, line;
  // One pixel of the fill value, and that as a float.
  const char* fill_pixel;
  float fill;
  // The bytes from a sample to that of a few rows later, modulo the address space.
  size_t lookahead;
};

// Of the four pixels around each place, and the weights of the left, right, upper and lower ones.
struct Corners {
  int32_t offsets[4][kBlock];
  float weights[4][kBlock];
  int32_t is_lost[kBlock];
};

// Each of the first kVector / kRun values, kRun times.
template <int kRun, class T, int... kLane>
TFLITE_OPS_INLINE Vec<T> Spread(const T* values, Sequence<int, kLane...>) {
  const auto few = Load<Vec<T, kVector / kRun>>(values);
  return __builtin_shufflevector(few, few, (kLane / kRun)...);
}

// kRun values at each of kCount offsets.
template <int kRun, int kCount, bool kMayBeOutside, class T>
TFLITE_OPS_INLINE auto Gather(const T* base, const int32_t* offsets) {
  if constexpr (kCount == 1) {
    return Load<Vec<T, kRun>>(base + uint32_t(kMayBeOutside ? Greatest(*offsets, 0) : *offsets));
  } else {
    return Join(Gather<kRun, kCount / 2, kMayBeOutside>(base, offsets),
                Gather<kRun, kCount / 2, kMayBeOutside>(base, offsets + kCount / 2));
  }
}

// A vector holds kRun channels of several pixels. With fewer channels than that, it reads and
// writes past each pixel. A block that is wholly inside has only its first corners' offsets.
template <class T, int kRun, bool kIsInside>
TFLITE_OPS_INLINE void Blend(const Source& source, const Corners& corners, int channel, T* to) {
  using V = Vec<float>;
  constexpr int kPixels = kVector / kRun;
  const size_t channels = source.channels;
  const T* base = static_cast<const T*>(source.pixels) + channel;
#pragma nounroll
  for (int first = 0; first < kBlock; first += kPixels) {
    const auto spread = [&](auto* values) {
      return Spread<kRun>(values + first, Indices<kVector>{});
    };
    const auto corner = [&](int k) __attribute__((always_inline)) -> V {
      if constexpr (kIsInside) {
        const T* shifted = base + k % 2 * channels + k / 2 * size_t(source.line);
        return AsFloats(Gather<kRun, kPixels, false>(shifted, corners.offsets[0] + first));
      } else {
        const V values = AsFloats(Gather<kRun, kPixels, true>(base, corners.offsets[k] + first));
        return spread(corners.offsets[k]) < 0 ? Splat<V>(source.fill) : values;
      }
    };
    if (first % 4 == 0) source.Prefetch(base + Greatest(corners.offsets[0][first], 0));
    const V left = spread(corners.weights[0]), right = spread(corners.weights[1]);
    V blended = spread(corners.weights[2]) * (left * corner(0) + right * corner(1)) +
                spread(corners.weights[3]) * (left * corner(2) + right * corner(3));
    if (!kIsInside) blended = spread(corners.is_lost) < 0 ? Splat<V>(source.fill) : blended;
    T results[kVector];
    if constexpr (sizeof(T) == 1) {
      Store(results, Convert<Vec<T, kVector>>(Convert<Vec<int32_t>>(blended)));
    } else {
      Store(results, blended);
    }
#pragma unroll
    for (int k = 0; k < kPixels; ++k) {
      Store(to + (first + k) * channels + channel, Load<Vec<T, kRun>>(results + k * kRun));
    }
  }
}

template <class T, int kRun, bool kIsInside>
TFLITE_OPS_INLINE void BlendChannels(const Source& source, const Corners& corners, T* to) {
  const int last = Greatest(source.channels - kRun, 0);
#pragma nounroll
  for (int channel = 0; channel < source.channels; channel += kRun) {
    Blend<T, kRun, kIsInside>(source, corners, Least(channel, last), to);
  }
}

// This and PickRow write one tile's part of a row of `count` pixels. `spare` has room for a block
// of pixels and four values.
template <class T>
void BlendRow(const Source& given, int row, int start, int count, char* output, char* spare) {
  const Source source = given;
  const size_t channels = source.channels;
  // The last offset from which four values can be read.
  const int last_roomy = source.height * source.line - 4;
  const bool fills_with_zero = source.fill == 0 && source.mode == kConstant;
  T* row_start = reinterpret_cast<T*>(output);
  for (int column = start; column < Least(count, start + kTileWidth); column += kBlock) {
    const bool has_room = (count - column) * channels >= kBlock * channels + 4;
    T* to = has_room ? row_start + column * channels : reinterpret_cast<T*>(spare);
    const Source::Places at = source.Locate(row, column);
    const Floats left = Floor(at.x), top = Floor(at.y), right = left + 1, bottom = top + 1;
    Corners corners;
    Store(corners.weights[0], right - at.x);
    Store(corners.weights[1], at.x - left);
    Store(corners.weights[2], bottom - at.y);
    Store(corners.weights[3], at.y - top);
    const float width = source.width, height = source.height;
    // One more row below leaves room to read past a pixel.
    const Offsets is_near_edge =
        (left < 0) | (right >= width) | (top < 0) | (bottom + 1 >= height) | at.is_lost;
    if (!Any(is_near_edge)) {
      Store(corners.offsets[0],
            Convert<Offsets>(top) * source.line + Convert<Offsets>(left) * source.channels);
      // Otherwise the compiler takes each offset out of its vector, which is slower than a load.
      __asm__("" : "+m"(corners));
      channels == 1 ? Blend<T, 1, true>(source, corners, 0, to)
                    : BlendChannels<T, 4, true>(source, corners, to);
    } else if (fills_with_zero &&
               !Any((right >= 0) & (left < width) & (bottom >= 0) & (top < height))) {
      memset(to, 0, kBlock * channels * sizeof(T));
    } else {
      Offsets is_near_end = {};
      for (int k = 0; k < 4; ++k) {
        const Offsets offsets =
            source.OffsetsOf(k % 2 ? right : left, k / 2 ? bottom : top, at.is_lost);
        Store(corners.offsets[k], offsets);
        is_near_end |= offsets > last_roomy;
      }
      Store(corners.is_lost, at.is_lost);
      __asm__("" : "+m"(corners));
      channels == 1 || last_roomy < 0 || Any(is_near_end)
          ? BlendChannels<T, 1, false>(source, corners, to)
          : BlendChannels<T, 4, false>(source, corners, to);
    }
    if (!has_room) {
      memcpy(row_start + column * channels, to,
             Least(kBlock, count - column) * channels * sizeof(T));
    }
  }
}

void PickRow(const Source& given, int row, int first, int count, char* to, size_t value_size) {
  const Source source = given;
  const auto round = [](Floats x) {
    constexpr float kUnderHalf = 0x1.fffffep-2f;
    return Trunc(x + __builtin_elementwise_copysign(Splat<Floats>(kUnderHalf), x));
  };
  const size_t pixel = source.channels * value_size;
  const int length = Least(kTileWidth, count - first);
  uintptr_t addresses[kTileWidth];
  for (int k = 0; k < length; k += kBlock) {
    using Addresses = Vec<uintptr_t, kBlock>;
    const Source::Places at = source.Locate(row, first + k);
    const Offsets offsets = source.OffsetsOf(round(at.x), round(at.y), at.is_lost);
    const Addresses inside =
        uintptr_t(source.pixels) + (Convert<Addresses>(offsets) << __builtin_ctz(value_size));
    Store(addresses + k, Select(offsets, Splat<Addresses>(uintptr_t(source.fill_pixel)), inside));
  }
#pragma nounroll
  for (int k = 0; k < length; k += 4) source.Prefetch(reinterpret_cast<void*>(addresses[k]));
  CopyPixels(to + first * pixel, length, pixel,
             [&](size_t k) { return reinterpret_cast<const char*>(addresses[k]); });
}

struct Warper {
  void Init(Text interpolation, Text fill_mode) {
    blends = interpolation == "BILINEAR";
    mode = fill_mode == "NEAREST"   ? kNearest
           : fill_mode == "REFLECT" ? kReflect
           : fill_mode == "WRAP"    ? kWrap
                                    : kConstant;
  }

  __attribute__((noinline)) bool Run(const Call& call, uint32_t types) {
    const TfLiteTensor &x = call.input(0), &transforms = call.input(1);
    if ((Dim(transforms, 0) != 1 && Dim(transforms, 0) != Dim(x, 0)) || Dim(transforms, 1) != 8) {
      return call.Fail("transforms has shape %s, and must have 8 values for each image or for all",
                       ShapeText(transforms).text);
    }
    // Past these, floats and offsets would not count every pixel.
    if (Greatest(Dim(x, 1), Dim(x, 2)) > 1 << 24 || Span(x, 1, 4) > INT32_MAX) {
      return call.Fail("the image %s is too large", ShapeText(x).text);
    }
    if (call.Defers(2)) return true;
    if (!call.preparing() && !CheckCoordinates(call, 1, "transforms")) return false;
    if (!OutputImages(call, Dim(x, 0), 2, "output_shape")) return false;
    if (Dim(call.output(0), 2) > 1 << 24) return call.Fail("output_shape is too wide");
    return call.IsDone() ||
           Warp(call, blends && Span(x, 1, 3) ? BlendedType(x.type, types) : x.type);
  }

  bool Warp(const Call& call, TfLiteType type) {
    const TfLiteTensor &x = call.input(0), &transforms = call.input(1), &y = call.output(0);
    const size_t size = TypeSize(type), pixel = Dim(x, 3) * size;
    const char* images = static_cast<const char*>(call.Widen(x, type, wide_images));
    char* output = static_cast<char*>(call.WideOutput(type, wide_output));
    Source all = {images, {}, mode, Dim(x, 1), Dim(x, 2), Dim(x, 3), int(Span(x, 2, 4)),
                  {},     {}, {}};
    if (!images || !output || !SetFill(call, type, all)) return false;
    const size_t height = Dim(y, 1), width = Dim(y, 2), image_bytes = Span(x, 1, 4) * size;
    const bool may_blend = blends && image_bytes;
    bool has_memory = true;
    call.ParallelFor(Span(y, 0, 2), width * (8.0 + Dim(x, 3)), [&](size_t first, size_t end) {
      Scratch spare;
      if (double(pixel) * kBlock > double(SIZE_MAX / 2) ||
          !spare.Resize(kBlock * pixel + 4 * size)) {
        return __atomic_store_n(&has_memory, false, __ATOMIC_RELAXED);
      }
      Source source = all;
      while (first < end) {
        const size_t image = first / height, top = first % height;
        const size_t rows = Least<size_t>(Least(end - first, height - top), kTileHeight);
        source.pixels = images + image * image_bytes;
        source.SetTransform(Data<float>(transforms) + (Dim(transforms, 0) > 1) * 8 * image, size);
        for (size_t left = 0; left < width; left += kTileWidth) {
          for (size_t row = 0; row < rows; ++row) {
            char* to = output + (first + row) * width * pixel;
            if (may_blend) {
              (size == 1 ? BlendRow<uint8_t> : BlendRow<float>)(source, top + row, left, width, to,
                                                                spare.data());
            } else {
              PickRow(source, top + row, left, width, to, size);
            }
          }
        }
        first += rows;
      }
    });
    return has_memory ? call.Narrow(type, output) : call.error().OutOfMemory();
  }

  // The value is first made one of the image's own type.
  bool SetFill(const Call& call, TfLiteType type, Source& source) {
    const TfLiteType own_type = call.input(0).type;
    const size_t size = TypeSize(type);
    char* pixel = call.Reserve(fill_pixel, source.channels, size);
    source.fill = call.input_count() > 3 ? *Data<float>(call.input(3)) : 0;
    source.fill_pixel = pixel;
    if (!pixel) return false;
    if (BitCast<uint32_t>(source.fill) == 0) return memset(pixel, 0, source.channels * size), true;
    uint64_t own;
    if (!call.Cast(kTfLiteFloat32, &source.fill, own_type, &own, 1) ||
        !call.Cast(own_type, &own, kTfLiteFloat32, &source.fill, 1)) {
      return false;
    }
    const void* value = type == own_type ? static_cast<void*>(&own) : &source.fill;
    for (int k = 0; k < source.channels; ++k) memcpy(pixel + k * size, value, size);
    return true;
  }

  bool blends;
  Mode mode;
  Scratch wide_images, wide_output, fill_pixel;
};

template <class Record>
struct ProjectiveTransform : Record {
  bool Init(const Node&) { return warper.Init(this->interpolation, this->fill_mode), true; }
  bool Run(const Call& call) { return warper.Run(call, Record::kDtype); }

  Warper warper;
};

struct ImageProjectiveTransformV2 : ProjectiveTransform<record::ImageProjectiveTransformV2> {};
struct ImageProjectiveTransformV3 : ProjectiveTransform<record::ImageProjectiveTransformV3> {};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
