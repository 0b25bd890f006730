// The boxes that a suppression has kept, as five arrays, to test a vector of them at a time.
#ifndef TFLITE_OPS_KERNELS_IMAGE_KEPT_BOXES_H_
#define TFLITE_OPS_KERNELS_IMAGE_KEPT_BOXES_H_

#include "kernels/support/shapes.h"
#include "simd/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {

struct Box {
  // From two opposite corners, in either order.
  explicit Box(const float* corners)
      : top(Least(corners[0], corners[2])),
        left(Least(corners[1], corners[3])),
        bottom(Greatest(corners[0], corners[2])),
        right(Greatest(corners[1], corners[3])),
        area((bottom - top) * (right - left)) {}

  // A box with no area, or a NaN, overlaps nothing.
  bool CanOverlap() const { return area > 0; }

  float top, left, bottom, right, area;
};

class KeptBoxes {
 public:
  static size_t FloatsFor(size_t capacity) { return 5 * (capacity + kVector); }

  KeptBoxes(float* memory, size_t capacity) : memory_(memory), step_(capacity + kVector) {}

  // Of those that can overlap.
  size_t count() const { return count_; }

  // Keeps the box, unless it overlaps a kept one by more than `threshold`.
  bool Offer(const float* corners, float threshold) {
    const Box box(corners);
    for (size_t k = 0; box.CanOverlap() && k < count_; k += kVector) {
      if (Any(Overlaps(box, k) > threshold)) return false;
    }
    Keep(box);
    return true;
  }

  void Keep(const Box& box) {
    if (!box.CanOverlap()) return;
    const float fields[] = {box.top, box.left, box.bottom, box.right, box.area};
    for (int field = 0; field < 5; ++field) {
      // The lanes past the last box hold empty ones.
      if (count_ % kVector == 0) Store(Field(field) + count_, V{});
      Field(field)[count_] = fields[field];
    }
    ++count_;
  }

  // The sum of the squares of its overlaps with the kept boxes from `first` on.
  float SquaredOverlaps(const Box& box, size_t first) const {
    Vec<int32_t> lanes;
    for (size_t lane = 0; lane < kVector; ++lane) lanes[lane] = lane;
    V sums = {};
    for (size_t k = first / kVector * kVector; box.CanOverlap() && k < count_; k += kVector) {
      const V overlaps = Overlaps(box, k);
      sums += lanes + int32_t(k) >= int32_t(first) ? overlaps * overlaps : V{};
    }
    float total = 0;
    for (size_t lane = 0; lane < kVector; ++lane) total += sums[lane];
    return total;
  }

 private:
  using V = Vec<float>;
  static constexpr size_t kVector = kLanes<V>;

  float* Field(int field) const { return memory_ + field * step_; }

  // Intersection over union, with a vector of the kept boxes.
  V Overlaps(const Box& box, size_t first) const {
    const auto along = [&](float low, float high, int axis) {
      const V start = AtLeast(Splat<V>(low), Load<V>(Field(axis) + first));
      return AtLeast(AtMost(Splat<V>(high), Load<V>(Field(axis + 2) + first)) - start, V{});
    };
    const V shared = along(box.top, box.bottom, 0) * along(box.left, box.right, 1);
    return shared / (box.area + Load<V>(Field(4) + first) - shared);
  }

  float* memory_;
  size_t step_, count_ = 0;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_IMAGE_KEPT_BOXES_H_
