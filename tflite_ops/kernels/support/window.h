// A window that slides along one axis, with TensorFlow's two kinds of padding.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_WINDOW_H_
#define TFLITE_OPS_KERNELS_SUPPORT_WINDOW_H_

#include "kernels/support/kernel.h"

namespace tflite_ops::TFLITE_OPS_ISA {

struct Window {
  // The taps of the window that fall inside the input, and where the first of them lies.
  struct Taps {
    size_t first, count, position;
  };

  TFLITE_OPS_SHARED bool Fit(const Call& call, int input_size, bool pads) {
    length = input_size;
    const int64_t extent = (size - 1) * rate + 1, reach = length - (pads ? 1 : extent) + stride;
    // TensorFlow divides towards zero, so it takes a window that is somewhat too large.
    count = reach / stride;
    before = pads ? Greatest<int64_t>((count - 1) * stride + extent - length, 0) / 2 : 0;
    return count >= 0 || call.Fail("a window of %lld does not fit in a dimension of %d",
                                   static_cast<long long>(extent), input_size);
  }

  TFLITE_OPS_SHARED Taps At(int64_t index) const {
    const int64_t start = index * stride - before;
    if (start >= 0 && start + (size - 1) * rate < length) return {0, size_t(size), size_t(start)};
    const int64_t first = start < 0 ? (rate - 1 - start) / rate : 0;
    const int64_t end = Least(size, (length - start + rate - 1) / rate);
    if (first >= end) return {0, 0, 0};
    return {size_t(first), size_t(end - first), size_t(start + first * rate)};
  }

  int64_t size, stride, rate = 1;
  int64_t length, count, before;
};

// Sets one field of each window from an attribute. That lists a value for each axis of the input,
// which is 1 for the batch and the channels.
TFLITE_OPS_SHARED bool ReadWindows(const Node& node, const char* name, List<int64_t> values,
                                   int64_t Window::* field, Window* windows, int first_axis = 1) {
  const int count = values.size - 2;
  for (int axis = 0; axis < count + 2; ++axis) {
    if (!Call(node, true).CheckSize(name, values[axis], 1)) return false;
    if (axis >= first_axis && axis < first_axis + count) {
      windows[axis - first_axis].*field = values[axis];
    } else if (values[axis] != 1) {
      return node.Fail("%s must be 1 for the batch and the channels", name);
    }
  }
  return true;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_SUPPORT_WINDOW_H_
