#include "kernels/image/pixels.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// TensorFlow's, in RGBA. A grey image gets only the first value, which is white.
constexpr float kUsualColours[][4] = {
    {1, 1, 0, 1},     {0, 0, 1, 1},   {1, 0, 0, 1},   {0, 1, 0, 1}, {0.5, 0, 0.5, 1},
    {0.5, 0.5, 0, 1}, {0.5, 0, 0, 1}, {0, 0, 0.5, 1}, {0, 1, 1, 1}, {1, 0, 1, 1},
};

struct Canvas {
  // Only the sides that lie in the image, and nothing for a box that is upside down.
  void Outline(const float* box, const char* colour) const {
    const auto place = [](float share, int size) -> int64_t {
      return int32_t(Least(Greatest(share * (size - 1), -0x1p31f), 0x1.fffffep30f));
    };
    const int64_t top = place(box[0], height), bottom = place(box[2], height);
    const int64_t left = place(box[1], width), right = place(box[3], width);
    if (top > bottom || left > right) return;
    Paint(top, top, left, right, colour);
    Paint(bottom, bottom, left, right, colour);
    Paint(top, bottom, left, left, colour);
    Paint(top, bottom, right, right, colour);
  }

  // The ends are included.
  __attribute__((noinline)) void Paint(int64_t top, int64_t bottom, int64_t left, int64_t right,
                                       const char* colour) const {
    left = Greatest<int64_t>(left, 0);
    const int64_t count = Least<int64_t>(right + 1, width) - left;
    for (int64_t y = Greatest<int64_t>(top, 0); count > 0 && y <= bottom && y < height; ++y) {
      CopyPixels(pixels + (y * width + left) * pixel, count, pixel, [=](size_t) { return colour; });
    }
  }

  char* pixels;
  int height, width;
  size_t pixel;
};

__attribute__((noinline)) bool Draw(const Call& call, Scratch& scratch) {
  const TfLiteTensor &x = call.input(0), &boxes = call.input(1), &y = call.output(0);
  const int images = Dim(x, 0), channels = Dim(x, 3), count = Dim(boxes, 1);
  if (channels != 1 && channels != 3 && channels != 4) {
    return call.Fail("images has shape %s, and must have 1, 3 or 4 channels", ShapeText(x).text);
  }
  if (!Shape::Of(images, count, 4).Matches(boxes)) {
    return call.Fail("boxes has shape %s, and must be [%d, any, 4]", ShapeText(boxes).text, images);
  }
  const float* colours = *kUsualColours;
  size_t colour_count = channels == 1 ? 1 : sizeof kUsualColours / sizeof *kUsualColours, step = 4;
  if (call.input_count() > 2) {
    const TfLiteTensor& given = call.input(2);
    if (Dim(given, 1) < channels) {
      return call.Fail("colors has shape %s, for %d channels", ShapeText(given).text, channels);
    }
    if (Dim(given, 0))
      colours = Data<float>(given), colour_count = Dim(given, 0), step = Dim(given, 1);
  }
  if (!call.Output(0, Shape(x))) return false;
  if (call.IsDone()) return true;
  const size_t size = TypeSize(x.type), line = BytesFrom(x, 2);
  char* palette = call.Reserve(scratch, colour_count * step, size);
  if (!CheckCoordinates(call, 1, "boxes") || !palette ||
      !call.Cast(kTfLiteFloat32, colours, x.type, palette, colour_count * step)) {
    return false;
  }
  call.ParallelFor(Span(x, 0, 2), line / 8.0, [&](size_t first, size_t end) {
    memcpy(Data(y) + first * line, Data(x) + first * line, (end - first) * line);
  });
  const float* box = Data<float>(boxes);
  for (int image = 0; image < images; ++image) {
    const Canvas canvas = {Data(y) + image * BytesFrom(x, 1), Dim(x, 1), Dim(x, 2),
                           channels * size};
    for (int k = 0; k < count; ++k, box += 4) {
      canvas.Outline(box, palette + k % colour_count * step * size);
    }
  }
  return true;
}

template <class Record>
struct Drawing : Record {
  bool Run(const Call& call) { return Draw(call, palette); }

  Scratch palette;
};

struct DrawBoundingBoxes : Drawing<record::DrawBoundingBoxes> {};
struct DrawBoundingBoxesV2 : Drawing<record::DrawBoundingBoxesV2> {};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
