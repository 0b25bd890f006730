// Pads a tensor with its own reflection.
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct MirrorPad : record::MirrorPad {
  bool Run(const Call& call) {
    if (call.Defers(1)) return true;
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    // The mode is the only field of the builtin's options.
    constexpr int kReflect = 1;
    const int* builtin_mode = static_cast<const int*>(call.builtin_options());
    const int rank = Rank(x), edge = builtin_mode ? *builtin_mode == kReflect : mode == "REFLECT";
    Integers pads;
    if (!Shape::Of(rank, 2).Matches(call.input(1))) {
      return call.Fail("paddings has shape %s, for rank %d", ShapeText(call.input(1)).text, rank);
    }
    if (!call.ReadIntegers(1, "paddings", &pads)) return false;
    Shape shape(x);
    for (size_t k = 0; k < pads.size; ++k) {
      // The stock kernel has a static output at any size, and a dynamic one would keep XNNPACK out.
      const int64_t size = call.preparing() ? INT32_MAX : Dim(x, k / 2);
      if (!call.CheckIndex("padding", pads[k], size + 1 - edge)) return false;
      shape.dims[k / 2] += pads[k];
    }
    if (!call.Output(0, shape)) return false;
    if (call.IsDone()) return true;

    char* corner = Data(y);
    StridedCopy middle;
    for (int axis = 0; axis < rank; ++axis) {
      corner += pads[2 * axis] * BytesFrom(y, axis + 1);
      middle.Add(Dim(x, axis), BytesFrom(y, axis + 1), BytesFrom(x, axis + 1));
    }
    middle.Run(corner, Data(x), TypeSize(x.type));
    // From the inside out, so that each axis reflects slices that are complete.
    for (int axis = rank - 1; axis >= 0; --axis) {
      const ptrdiff_t step = BytesFrom(y, axis + 1);
      const auto reflect = [&](size_t count, char* border, ptrdiff_t outwards) {
        if (!count) return;
        StridedCopy copy;
        for (int k = 0; k < axis; ++k)
          copy.Add(Dim(x, k), BytesFrom(y, k + 1), BytesFrom(y, k + 1));
        copy.Add(count, outwards, -outwards).Run(border + outwards, border - edge * outwards, step);
      };
      reflect(pads[2 * axis], corner, -step);
      reflect(pads[2 * axis + 1], corner + (Dim(x, axis) - 1) * step, step);
      corner -= pads[2 * axis] * step;
    }
    return true;
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
