// The stock layers fail or crash on empty tensors. They also clamp their results, even with no
// activation, which turns an infinity or NaN into the largest float.
#include "stock/layer.h"

namespace tflite_ops::stock {
namespace {

bool IsAllFloat32(const Call& call, int first_input = 0) {
  bool is_plain = call.output(0).type == kTfLiteFloat32;
  for (int k = first_input; k < call.input_count(); ++k) {
    is_plain &= call.input(k).type == kTfLiteFloat32;
  }
  return is_plain;
}

// Replaces each result that may have been clamped by `element(position)`.
template <class Element>
void Unclamp(const TfLiteTensor& y, Element element) {
  const auto is_extreme = [](float value) { return __builtin_fabsf(value) >= __FLT_MAX__; };
  float* values = Data<float>(y);
  const size_t count = ElementCount(y);
  int has_extremes = 0;
  TFLITE_OPS_VECTORIZE
  for (size_t k = 0; k < count; ++k) has_extremes |= is_extreme(values[k]);
  for (size_t k = 0; has_extremes && k < count; ++k) {
    if (is_extreme(values[k])) values[k] = element(k);
  }
}

float Activated(float value, int activation) {
  if (activation == builtin::kNoActivation) return value;
  value = Greatest(value, activation == builtin::kFusedReluN1To1 ? -1.0f : 0.0f);
  if (activation == builtin::kFusedRelu) return value;
  return Least(value, activation == builtin::kFusedRelu6 ? 6.0f : 1.0f);
}

int64_t SmallestOutputSize(const Layer& layer) {
  int64_t smallest = 1;
  for (int axis = 0; axis < layer.axes && !layer.is_transposed; ++axis) {
    smallest = Least(smallest, layer.OutputSize(axis));
  }
  return smallest;
}

bool Check(const Call& call, const Layer& layer) {
  return !layer.is_valid || SmallestOutputSize(layer) >= 0 ||
         call.Fail("the window is too large for the input %s", ShapeText(*layer.x).text);
}

bool AvoidsStock(const Layer& layer) {
  return layer.is_valid &&
         (!ElementCount(*layer.x) || !layer.output_channels || SmallestOutputSize(layer) < 1);
}

// The stock kernel adds up whole pixels in a buffer, and never ends if that cannot hold one.
bool WouldHang(const Call& call, const Layer& depthwise) {
  return depthwise.is_valid && depthwise.output_channels > 4832 && IsAllFloat32(call);
}

bool OutputShape(const Call& call, const Layer& layer, Shape* shape) {
  const TfLiteTensor& x = *layer.x;
  if (layer.is_transposed) return call.ReadShape(0, "the output's shape", shape);
  if (layer.axes) {
    shape->Push(Dim(x, 0));
    for (int axis = 0; axis < layer.axes; ++axis) {
      shape->Push(Greatest<int64_t>(layer.OutputSize(axis), 0));
    }
  } else {
    struct DenseOptions {
      int activation, weights_format;
      bool keeps_rank;
    };
    if (OptionsOf<DenseOptions>(call).keeps_rank) {
      shape->Extend(x, 0, Rank(x) - 1);
    } else {
      shape->Push(layer.depth ? ElementCount(x) / layer.depth : Span(x, 0, Rank(x) - 1));
    }
  }
  shape->Push(layer.output_channels);
  return true;
}

// Slow, and mostly for an output that is empty, or whose sums are.
bool StandIn(const Call& call, const Layer& layer) {
  if (layer.is_transposed && call.Defers(0)) return true;
  const TfLiteTensor& y = call.output(0);
  Shape shape;
  if (!OutputShape(call, layer, &shape) || !call.Output(0, y.type, shape)) return false;
  if (call.IsDone()) return true;
  if (y.type != kTfLiteFloat32 || (layer.bias && layer.bias->type != kTfLiteFloat32) ||
      !layer.output_channels) {
    return call.Fail("the input %s is empty, and the output is not", ShapeText(*layer.x).text);
  }
  for (size_t k = 0, count = ElementCount(y); k < count; ++k) {
    Data<float>(y)[k] = Activated(layer.Element(y, k), layer.activation);
  }
  return true;
}

void Mend(const Call& call, const Layer& layer) {
  if (!layer.is_valid || !IsAllFloat32(call, layer.is_transposed)) return;
  Unclamp(call.output(0), [&](size_t k) { return layer.Element(call.output(0), k); });
}

bool Enlarge(const Layer& layer, TfLiteIntArray& dims) {
  if (layer.is_transposed || !layer.weights || !ElementCount(*layer.weights)) return false;
  for (int axis = 0; axis + 1 < dims.size; ++axis) {
    const int64_t least = axis > 0 && axis <= layer.axes ? layer.Extent(axis - 1) : 1;
    if (least > INT32_MAX) return false;
    dims.data[axis] = Greatest<int64_t>(dims.data[axis], least);
  }
  return true;
}

template <builtin::Code kCode>
constexpr Rule LayerRule(const char* name, int least_inputs, bool is_mended = true) {
  void (*const mend)(const Call&) = [](const Call& call) { Mend(call, Layer(call, kCode)); };
  const auto avoids_stock = [](const Call& call) {
    const Layer layer(call, kCode);
    return AvoidsStock(layer) || (kCode == builtin::kDepthwiseConv2d && WouldHang(call, layer));
  };
  return {kCode,
          name,
          least_inputs,
          [](const Call& call) { return Check(call, Layer(call, kCode)); },
          avoids_stock,
          [](const Call& call) { return StandIn(call, Layer(call, kCode)); },
          is_mended ? mend : nullptr,
          [](const Call& call, TfLiteIntArray& dims) { return Enlarge(Layer(call, kCode), dims); }};
}

double ProductElement(const Call& call, size_t position) {
  struct Options {
    bool transposes[2];
  };
  const Options options = OptionsOf<Options>(call);
  const TfLiteTensor &a = call.input(0), &y = call.output(0);
  const size_t rows = Dim(y, Rank(y) - 2), columns = Dim(y, Rank(y) - 1);
  const size_t depth = Dim(a, Rank(a) - 1 - options.transposes[0]);
  const size_t lines[] = {position / columns % rows, position % columns};
  const float* starts[2];
  size_t steps[2];
  for (int side = 0; side < 2; ++side) {
    const TfLiteTensor& x = call.input(side);
    const bool ends_in_depth = options.transposes[side] == side;
    starts[side] = Data<float>(x) + lines[side] * (ends_in_depth ? depth : 1);
    steps[side] = ends_in_depth ? 1 : Dim(x, Rank(x) - 1);
    size_t batch = position / (rows * columns);
    for (int back = 3; back <= Rank(x); batch /= Dim(y, Rank(y) - back), ++back) {
      const int axis = Rank(x) - back;
      starts[side] += batch % Dim(x, axis) * Span(x, axis + 1, Rank(x));
    }
  }
  double total = 0;
  for (size_t k = 0; k < depth; ++k) {
    total += double{starts[0][k * steps[0]]} * starts[1][k * steps[1]];
  }
  return total;
}

// Over an empty depth, 2.14 writes nothing.
void MendProduct(const Call& call) {
  const TfLiteTensor& y = call.output(0);
  if (!ElementCount(call.input(0))) {
    memset(y.data, TypeSize(y.type) == 1 ? y.params.zero_point : 0, y.bytes);
  } else if (IsAllFloat32(call)) {
    Unclamp(y, [&](size_t k) { return ProductElement(call, k); });
  }
}

void MendSum(const Call& call) {
  if (!IsAllFloat32(call)) return;
  Unclamp(call.output(0), [&](size_t position) {
    float total = 0;
    for (int k = 0; k < call.input_count(); ++k) total += Data<float>(call.input(k))[position];
    return total;
  });
}

constexpr Rule kRules[] = {
    LayerRule<builtin::kAveragePool2d>("AVERAGE_POOL_2D", 1),
    LayerRule<builtin::kMaxPool2d>("MAX_POOL_2D", 1),
    LayerRule<builtin::kL2Pool2d>("L2_POOL_2D", 1, false),
    LayerRule<builtin::kConv2d>("CONV_2D", 2),
    LayerRule<builtin::kDepthwiseConv2d>("DEPTHWISE_CONV_2D", 2),
    LayerRule<builtin::kConv3d>("CONV_3D", 2),
    LayerRule<builtin::kTransposeConv>("TRANSPOSE_CONV", 3),
    LayerRule<builtin::kConv3dTranspose>("CONV_3D_TRANSPOSE", 3),
    LayerRule<builtin::kFullyConnected>("FULLY_CONNECTED", 2),
    {builtin::kBatchMatMul, "BATCH_MATMUL", 2, nullptr, nullptr, nullptr, MendProduct},
    {builtin::kAddN, "ADD_N", 2, nullptr, nullptr, nullptr, MendSum},
};

}  // namespace

const Rule* FindLayerRule(int32_t code) { return FindIn(kRules, code); }

}  // namespace tflite_ops::stock
