// Writes the values of a sparse tensor among defaults.
#include "kernels/array/scatter.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct SparseToDense : record::SparseToDense {
  bool Init(const Node& node) {
    // The stock kernel takes indices in any order.
    if (node.is_builtin()) validate_indices = false;
    return true;
  }

  bool Run(const Call& call) {
    if (call.Defers(1)) return true;
    const TfLiteTensor &given = call.input(0), &values = call.input(2), &y = call.output(0);
    Shape shape;
    if (!call.ReadShape(1, "output_shape", &shape) || !call.Output(0, shape)) return false;
    if (call.preparing()) return true;
    const size_t count = Rank(given) ? Dim(given, 0) : 1, bytes = TypeSize(y.type);
    if ((Rank(given) == 2 ? Dim(given, 1) : 1) != shape.rank ||
        (Rank(values) && ElementCount(values) != count)) {
      return call.Fail("indices of shape %s do not fit %zu values of rank %d",
                       ShapeText(given).text, ElementCount(values), shape.rank);
    }
    Integers indices;
    if (!call.ReadIntegers(0, "sparse_indices", &indices)) return false;
    Repeat(Data(y), Data(call.input(3)), bytes, ElementCount(y));
    Scatter scatter = {Replacer(bytes), y.data,       ElementCount(y),
                       bytes,           Data(values), Rank(values) ? bytes : 0};
    int64_t previous = -1;
    return scatter.Run(count, [&](size_t first, size_t batch, int64_t* places) {
      for (size_t k = 0, at = first * shape.rank; k < batch; previous = places[k++]) {
        int64_t place = 0;
#pragma nounroll
        for (int axis = 0; axis < shape.rank; ++axis) {
          const int64_t index = indices[at++], size = shape.dims[axis];
          if (uint64_t(index) >= uint64_t(size))
            return call.CheckIndex("sparse index", index, size);
          place = place * size + index;
        }
        if (validate_indices && place <= previous) {
          return call.Fail("sparse index %zu is repeated or out of order", first + k);
        }
        places[k] = place;
      }
      return true;
    });
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
