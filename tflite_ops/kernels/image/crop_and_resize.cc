// Each step rounds as in TensorFlow, since the last bit decides whether a sample is in the image.
#include "base/kernel_call.h"
#include "kernels/gradients/add_scaled.h"
#include "kernels/image/pixels.h"
#include "kernels/support/combiners.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr size_t kLookahead = 2048;

// Where one row or column of a crop lies: between two offsets into the image, in elements.
struct Sample {
  size_t low, high;
  float fraction;
  bool is_inside;
};

void PlaceSamples(float start, float end, int count, int size, size_t step, bool nearest,
                  Sample* samples) {
  const float last = size - 1, scale = count > 1 ? (end - start) * last / (count - 1) : 0;
#pragma nounroll
  for (int k = 0; k < count; ++k) {
    const float at = count > 1 ? start * last + k * scale : 0.5 * (start + end) * (size - 1);
    samples[k] = {};
    if (!(at >= 0 && at <= last)) continue;
    const size_t limit = size - 1, below = Least<size_t>(uint32_t(at), limit);
    const float fraction = at - int(below);
    const size_t above = Least(below + (fraction > 0), limit);
    const size_t low = nearest && fraction >= 0.5f ? above : below;
    samples[k] = {low * step, above * step, fraction, true};
  }
}

struct Row {
  const void* image;
  Sample place;
  const Sample* columns;
  size_t width, channels;
  float outside;
};

// With fewer channels than kRun, it reads and writes past each pixel.
template <class T, int kRun, bool kNearest>
void ResizeRow(const Row& given, float* to) {
  using V = Vec<float, kRun>;
  const Row row = given;
  const T* image = static_cast<const T*>(row.image);
  const T *top = image + row.place.low, *bottom = image + row.place.high;
  const auto load = [](const T* from) { return LoadFloats<kRun>(from); };
  const size_t channels = Greatest<size_t>(row.channels, kRun);
  for (size_t index = 0; index < row.width; ++index, to += row.channels) {
    const Sample column = row.columns[index];
    if (!row.place.is_inside || !column.is_inside) {
      Cover<kRun>(channels, [&](size_t k) { Store(to + k, Splat<V>(row.outside)); });
      continue;
    }
    Cover<kRun>(channels, [&](size_t k) {
      if constexpr (kRun > 4) __builtin_prefetch(to + k + kLookahead / sizeof(float));
      if (kNearest) return Store(to + k, load(top + column.low + k));
      const auto across = [&](const T* line) {
        const V left = load(line + column.low + k);
        return left + (load(line + column.high + k) - left) * column.fraction;
      };
      const V upper = across(top);
      Store(to + k, upper + (across(bottom) - upper) * row.place.fraction);
    });
  }
}

using RowResizer = void (*)(const Row&, float*);

template <class T, bool kNearest>
RowResizer ResizerFor(size_t channels, bool may_overrun) {
  constexpr int kVector = kLanes<Vec<float>>;
  if (channels >= kVector) return ResizeRow<T, kVector, kNearest>;
  if (channels >= 4 || (channels > 1 && may_overrun)) return ResizeRow<T, 4, kNearest>;
  return ResizeRow<T, 1, kNearest>;
}

bool HasFourColumns(const Call& call, const TfLiteTensor& boxes) {
  return ElementCount(boxes) == size_t(Dim(boxes, 0)) * 4 ||
         call.Fail("boxes has shape %s, and must have 4 columns", ShapeText(boxes).text);
}

// The boxes are input `first`, and the next says which image each is in.
__attribute__((noinline)) bool ReadBoxes(const Call& call, int first, const TfLiteTensor& image,
                                         Integers* sources) {
  const TfLiteTensor& boxes = call.input(first);
  if (!Span(image, 1, 3)) return call.Fail("image %s has no pixels", ShapeText(image).text);
  if (!call.ReadIntegers(first + 1, "box_ind", Dim(boxes, 0), sources)) return false;
  for (size_t k = 0; k < sources->size; ++k) {
    if (!call.CheckIndex("box_ind", (*sources)[k], Dim(image, 0))) return false;
  }
  for (size_t k = 0; k < ElementCount(boxes); ++k) {
    if (!__builtin_isfinite(Data<float>(boxes)[k]))
      return call.Fail("box %zu is not finite", k / 4);
  }
  return true;
}

struct CropAndResize : record::CropAndResize {
  bool Run(const Call& call) {
    const TfLiteTensor& boxes = call.input(1);
    if (!HasFourColumns(call, boxes)) return false;
    if (call.Defers(3)) return true;
    if (!OutputImages(call, Dim(boxes, 0), 3, "crop_size")) return false;
    if (call.preparing()) return true;
    Integers sources;
    return ReadBoxes(call, 1, call.input(0), &sources) && (call.IsDone() || Crop(call, sources));
  }

  bool Crop(const Call& call, const Integers& sources) {
    const TfLiteTensor &image = call.input(0), &crops = call.output(0);
    const int height = Dim(crops, 1), width = Dim(crops, 2);
    const bool is_bytes = IsAmong(image.type, kT & TypeSet(kTfLiteUInt8));
    const bool nearest = method == "nearest";
    const void* pixels = call.Widen(image, is_bytes ? kTfLiteUInt8 : kTfLiteFloat32, wide_image);
    Sample* rows = call.Reserve<Sample>(samples, size_t(height) + width);
    if (!pixels || !rows) return false;
    Sample* columns = rows + height;
    const auto resizer_for =
        is_bytes ? (nearest ? ResizerFor<uint8_t, true> : ResizerFor<uint8_t, false>)
                 : (nearest ? ResizerFor<float, true> : ResizerFor<float, false>);
    const size_t channels = Dim(image, 3), line = Span(image, 2, 4), crop_line = width * channels;
    const RowResizer resizers[] = {resizer_for(channels, false), resizer_for(channels, true)};
    const size_t image_size = ElementCount(image), per_image = Span(image, 1, 4);
    size_t unwritten = ElementCount(crops);
    float* to = Data<float>(crops);
    for (size_t k = 0; k < sources.size; ++k) {
      const float* box = Data<float>(call.input(1)) + 4 * k;
      PlaceSamples(box[0], box[2], height, Dim(image, 1), line, nearest, rows);
      PlaceSamples(box[1], box[3], width, Dim(image, 2), channels, nearest, columns);
      for (int row = 0; row < height; ++row, to += crop_line) {
        Sample place = rows[row];
        place.low += sources[k] * per_image;
        place.high += sources[k] * per_image;
        unwritten -= crop_line;
        const bool may_overrun = unwritten >= 4 && place.high + line + 4 <= image_size;
        resizers[may_overrun](
            {pixels, place, columns, size_t(width), channels, extrapolation_value}, to);
      }
    }
    return true;
  }

  Scratch wide_image, samples;
};

// Walks over the gradient of some crops, which is input 0.
struct CropWalk {
  // A pixel of a crop that lies inside its image. The samples' offsets are into all the images.
  struct Pixel {
    size_t box;
    int row, column;
    Sample down, across;
    const float* gradient;
  };

  template <class Visit>
  bool Run(const Call& call, int boxes_input, const TfLiteTensor& image, bool nearest,
           Visit visit) {
    const TfLiteTensor &dy = call.input(0), &boxes = call.input(boxes_input);
    Integers sources;
    if (!HasFourColumns(call, boxes) || !ReadBoxes(call, boxes_input, image, &sources))
      return false;
    const int height = Dim(dy, 1), width = Dim(dy, 2), channels = Dim(image, 3);
    if (Dim(dy, 0) != Dim(boxes, 0) || Dim(dy, 3) != channels || !height || !width) {
      return call.Fail("a gradient of shape %s does not go with %d boxes of images %s",
                       ShapeText(dy).text, Dim(boxes, 0), ShapeText(image).text);
    }
    Sample* rows = call.Reserve<Sample>(samples, size_t(height) + width);
    if (!rows) return false;
    Sample* columns = rows + height;
    const float* gradient = Data<float>(dy);
    for (size_t k = 0; k < sources.size; ++k) {
      const float* box = Data<float>(boxes) + 4 * k;
      PlaceSamples(box[0], box[2], height, Dim(image, 1), Span(image, 2, 4), nearest, rows);
      PlaceSamples(box[1], box[3], width, Dim(image, 2), channels, nearest, columns);
      const size_t start = sources[k] * Span(image, 1, 4);
      for (int row = 0; row < height; ++row) {
        Sample down = rows[row];
        down.low += start, down.high += start;
        for (int column = 0; column < width; ++column, gradient += channels) {
          if (!down.is_inside || !columns[column].is_inside) continue;
          visit(Pixel{k, row, column, down, columns[column], gradient});
        }
      }
    }
    return true;
  }

  Scratch samples;
};

struct CropAndResizeGradImage : record::CropAndResizeGradImage {
  bool Run(const Call& call) {
    if (call.Defers(3)) return true;
    Integers size;
    if (!call.ReadIntegers(3, "image_size", 4, &size) ||
        !call.Output(0, Shape::Of(size[0], size[1], size[2], size[3]))) {
      return false;
    }
    if (call.preparing()) return true;
    float* dx = ZeroedOutput<float>(call, kTfLiteFloat32, wide);
    const bool nearest = method == "nearest";
    const size_t channels = size[3];
    const auto spread = [&](const CropWalk::Pixel& at) {
      if (nearest) return AddScaled(dx + at.down.low + at.across.low, at.gradient, 1, channels);
#pragma nounroll
      for (int corner = 0; corner < 4; ++corner) {
        const bool is_low = corner < 2, is_left = corner % 2;
        const size_t offset =
            (is_low ? at.down.low : at.down.high) + (is_left ? at.across.low : at.across.high);
        const float share = (is_low ? 1 - at.down.fraction : at.down.fraction) *
                            (is_left ? 1 - at.across.fraction : at.across.fraction);
        AddScaled(dx + offset, at.gradient, share, channels);
      }
    };
    return dx && walk.Run(call, 1, call.output(0), nearest, spread) &&
           call.Narrow(kTfLiteFloat32, dx);
  }

  CropWalk walk;
  Scratch wide;
};

struct CropAndResizeGradBoxes : record::CropAndResizeGradBoxes {
  bool Run(const Call& call) {
    const TfLiteTensor &dy = call.input(0), &image = call.input(1);
    if (!call.Output(0, Shape::Of(Dim(call.input(2), 0), 4))) return false;
    if (call.preparing()) return true;
    const float* x = static_cast<const float*>(call.Widen(image, kTfLiteFloat32, wide));
    Clear(call.output(0));
    return x && walk.Run(call, 2, image, false, [&](const CropWalk::Pixel& at) {
      const float *top = x + at.down.low, *bottom = x + at.down.high;
      float slopes[2] = {};
#pragma clang loop vectorize(disable) unroll(disable)
      for (int k = 0; k < Dim(image, 3); ++k) {
        const size_t left = at.across.low + k, right = at.across.high + k;
        const float twist = (bottom[right] - bottom[left]) - (top[right] - top[left]);
        slopes[0] += at.gradient[k] * (bottom[left] - top[left] + twist * at.across.fraction);
        slopes[1] += at.gradient[k] * (top[right] - top[left] + twist * at.down.fraction);
      }
      // A sample moves with each end of its box, by how near it is to that end.
      float* box = Data<float>(call.output(0)) + 4 * at.box;
      for (int side = 0; side < 2; ++side) {
        const int last = Dim(dy, 1 + side) - 1;
        const float along = last ? float(side ? at.column : at.row) / last : 0.5f;
        const float slope = slopes[side] * (Dim(image, 1 + side) - 1);
        box[side] += slope * (1 - along);
        box[2 + side] += slope * along;
      }
    });
  }

  CropWalk walk;
  Scratch wide;
};

}  // namespace

}  // namespace tflite_ops::TFLITE_OPS_ISA
