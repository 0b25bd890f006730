// What the kernels that write whole images share.
#ifndef TFLITE_OPS_KERNELS_IMAGE_PIXELS_H_
#define TFLITE_OPS_KERNELS_IMAGE_PIXELS_H_

#include "kernels/support/kernel.h"
#include "simd/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// Shapes output 0 as `count` images with the channels of input 0, and the height and width that
// input `k` gives. A size that no real image has is refused before the runtime allocates for it.
TFLITE_OPS_SHARED bool OutputImages(const Call& call, int count, int k, const char* name,
                                    int least_side = 1) {
  Integers size;
  if (!call.ReadIntegers(k, name, 2, &size) || !call.CheckSize(name, size[0], least_side) ||
      !call.CheckSize(name, size[1], least_side)) {
    return false;
  }
  const int height = size[0], width = size[1], channels = Dim(call.input(0), 3);
  if (double(count) * height * width * channels > INT32_MAX) {
    return call.Fail("%s [%d, %d] would give more than %d values", name, height, width, INT32_MAX);
  }
  return call.Output(0, Shape::Of(count, height, width, channels));
}

// Whether input `k` has only coordinates that an image could have, so none is NaN or infinite.
TFLITE_OPS_SHARED bool CheckCoordinates(const Call& call, int k, const char* name) {
  const TfLiteTensor& tensor = call.input(k);
  for (const float each : List<float>{Data<float>(tensor), ElementCount(tensor)}) {
    if (!(__builtin_fabsf(each) <= 0x1p31f)) {
      return call.Fail("%s has %g, and must have numbers from -2^31 to 2^31", name, each);
    }
  }
  return true;
}

// Bytes and floats are read as they are. Other types are made floats first.
inline TfLiteType BlendedType(TfLiteType type, uint32_t types_in_build) {
  return IsAmong(type, types_in_build & TypeSet(kTfLiteUInt8)) ? kTfLiteUInt8 : kTfLiteFloat32;
}

template <class Values>
TFLITE_OPS_INLINE auto AsFloats(Values values) {
  using V = Vec<float, kLanes<Values>>;
  if constexpr (sizeof(Element<Values>) == 1) {
    return Convert<V>(Convert<Vec<int, kLanes<Values>>>(values));
  } else {
    return values;
  }
}

template <int kRun, class T>
TFLITE_OPS_INLINE Vec<float, kRun> LoadFloats(const T* from) {
  return AsFloats(Load<Vec<T, kRun>>(from));
}

// Copies `count` pixels of `size` bytes, each from `source(k)`.
template <class Source>
TFLITE_OPS_INLINE void CopyPixels(char* to, size_t count, size_t size, Source source) {
  const auto copy = [&](size_t bytes) __attribute__((always_inline)) {
#pragma clang loop vectorize(disable) unroll_count(2)
    for (size_t k = 0; k < count; ++k) __builtin_memcpy(to + k * bytes, source(k), bytes);
  };
  switch (size) {
    case 1:
      return copy(1);
    case 3:
      return copy(3);
    case 4:
      return copy(4);
    case 12:
      return copy(12);
    case 16:
      return copy(16);
    default:
      return copy(size);
  }
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_IMAGE_PIXELS_H_
