// Random crops that cover part of a box. Each step rounds in the type that TensorFlow's does.
#include "kernels/random/seeds.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct Box {
  float Area() const { return static_cast<float>((bottom - top) * (right - left)); }

  float AreaWithin(const Box& other) const {
    const Box both = {Greatest(top, other.top), Greatest(left, other.left),
                      Least(bottom, other.bottom), Least(right, other.right)};
    return both.top > both.bottom || both.left > both.right ? 0 : both.Area();
  }

  int64_t top, left, bottom, right;
};

// Of a number that is not negative. NaN, and anything too large for a side, gives 2^31.
int64_t Truncated(double x) {
  return x < 0x1p31 ? static_cast<int64_t>(Greatest(x, 0.0)) : 1ll << 31;
}

// With ties to even.
int64_t Nearest(float x) { return Truncated((x + 0x1p52) - 0x1p52); }

struct Wishes {
  template <class Op>
  explicit Wishes(const Op& op)
      : aspects(op.aspect_ratio_range.data),
        areas(op.area_range.data),
        attempts(op.max_attempts),
        may_lack_boxes(op.use_image_if_no_bounding_boxes) {}

  const float *aspects, *areas;
  int64_t attempts;
  bool may_lack_boxes;
};

class Cropper {
 protected:
  TFLITE_OPS_SHARED static bool ShapeOutputs(const Call& call, const Wishes& wishes) {
    const TfLiteTensor &size = call.input(0), &boxes = call.input(1);
    if (Dim(size, 0) != 3 || Dim(boxes, 2) != 4) {
      return call.Fail(
          "image_size and bounding_boxes have shapes %s and %s, and must end in 3 and 4",
          ShapeText(size).text, ShapeText(boxes).text);
    }
    for (int k = 0; k < 2; ++k) {
      if (wishes.aspects[k] > 0 && wishes.areas[k] > 0 && wishes.areas[k] <= 1) continue;
      return call.Fail("aspect_ratio_range must be positive, and area_range within (0, 1]");
    }
    return call.Output(0, Shape::Of(3)) && call.Output(1, Shape::Of(3)) &&
           call.Output(2, Shape::Of(1, 1, 4));
  }

  TFLITE_OPS_SHARED bool Crop(const Call& call, const Wishes& wishes, const Stream& stream) {
    const float least_covered = Load<float>(call.input(2).data);
    if (!(least_covered >= 0)) return call.Fail("min_object_covered is %g", least_covered);
    if (!ReadBoxes(call, wishes)) return false;
    WordReader reader(stream);
    for (int64_t attempt = 0; attempt < wishes.attempts; ++attempt) {
      Box crop;
      if (!Propose(wishes, reader, &crop)) continue;
      for (const Box& box : boxes_) {
        const bool is_covered =
            box.Area() >= 1 && crop.AreaWithin(box) / box.Area() >= least_covered;
        if (is_covered) return Write(call, crop);
      }
    }
    return Write(call, {0, 0, height_, width_});
  }

 private:
  bool ReadBoxes(const Call& call, const Wishes& wishes) {
    double size[3];
    if (!call.Cast(call.input(0).type, call.input(0).data, kTfLiteFloat64, size, 3)) return false;
    if (Least(size[0], size[1]) < 0 || Greatest(size[0], size[1]) >= INT32_MAX) {
      return call.Fail("an image cannot be %.0f by %.0f", size[0], size[1]);
    }
    height_ = size[0], width_ = size[1];
    const size_t count = ElementCount(call.input(1)) / 4;
    if (!count && !wishes.may_lack_boxes) {
      return call.Fail("there are no boxes, and use_image_if_no_bounding_boxes is false");
    }
    if (!boxes_.Assign(Greatest<size_t>(count, 1), {0, 0, height_, width_})) {
      return call.error().OutOfMemory();
    }
    for (size_t k = 0; k < count; ++k) {
      int64_t sides[4];
      for (int side = 0; side < 4; ++side) {
        const float part = Load<float>(Data<float>(call.input(1)) + 4 * k + side);
        if (!(part >= 0 && part <= 1)) return call.Fail("a box's side %g is outside [0, 1]", part);
        sides[side] = Truncated(part * static_cast<float>(size[side % 2]));
      }
      boxes_[k] = {sides[0], sides[1], sides[2], sides[3]};
    }
    return true;
  }

  // Draws an aspect, then a height among those that give a wished area, then a place.
  bool Propose(const Wishes& wishes, WordReader& reader, Box* crop) const {
    const float aspect =
        reader.UnitFloat() * (wishes.aspects[1] - wishes.aspects[0]) + wishes.aspects[0];
    if (!(aspect > 0) || !height_ || !width_ || wishes.areas[0] > wishes.areas[1]) return false;
    const float least_area = wishes.areas[0] * float(width_) * float(height_);
    const float most_area = wishes.areas[1] * float(width_) * float(height_);
    const auto width_at = [&](int64_t height) { return Nearest(float(height) * aspect); };
    const auto area_at = [&](int64_t height) { return float(width_at(height) * height); };

    int64_t tallest = Nearest(__builtin_sqrtf(most_area / aspect));
    if (width_at(tallest) > width_) {
      tallest = Truncated((width_ + 0.5 - 1e-7f) / aspect);
      tallest -= width_at(tallest) > width_;
    }
    tallest = Least(tallest, height_);
    int64_t height = Least(Nearest(__builtin_sqrtf(least_area / aspect)), tallest);
    if (height < tallest) height += reader.Below<uint32_t>(tallest - height + 1);
    // Rounding may have left the area just outside its range.
    height += area_at(height) < least_area;
    height -= area_at(height) > most_area;

    const int64_t width = width_at(height);
    const bool fits = height > 0 && height <= height_ && width > 0 && width <= width_;
    if (!fits || area_at(height) < least_area || area_at(height) > most_area) return false;
    const int64_t top = height < height_ ? reader.Below<uint32_t>(height_ - height) : 0;
    const int64_t left = width < width_ ? reader.Below<uint32_t>(width_ - width) : 0;
    *crop = {top, left, top + height, left + width};
    return true;
  }

  // As the arguments of a slice that keeps all channels, and as a box.
  TFLITE_OPS_SHARED bool Write(const Call& call, const Box& crop) const {
    // With 255 for -1, since a cast to uint8 would not wrap.
    const double begin[] = {double(crop.top), double(crop.left), 0};
    const double size[] = {double(crop.bottom - crop.top), double(crop.right - crop.left),
                           call.output(1).type == kTfLiteUInt8 ? 255.0 : -1.0};
    const float height = height_, width = width_;
    Store(call.output(2).data, Vec<float, 4>{crop.top / height, crop.left / width,
                                             crop.bottom / height, crop.right / width});
    return call.Narrow(kTfLiteFloat64, begin, 0) && call.Narrow(kTfLiteFloat64, size, 1);
  }

  int64_t height_, width_;
  Vector<Box> boxes_;
};

struct StatelessSampleDistortedBoundingBox : record::StatelessSampleDistortedBoundingBox, Cropper {
  bool Run(const Call& call) {
    const Wishes wishes(*this);
    Stream stream;
    return ShapeOutputs(call, wishes) &&
           (call.preparing() || (ReadSeed(call, 3, &stream) && Crop(call, wishes, stream)));
  }
};

struct SampleDistortedBoundingBoxV2 : record::SampleDistortedBoundingBoxV2, Cropper {
  bool Run(const Call& call) {
    const Wishes wishes(*this);
    return ShapeOutputs(call, wishes) &&
           (call.preparing() || Crop(call, wishes, state.Take(call, seed, seed2, max_attempts)));
  }

  NodeStream state;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
