#include "stock/layer.h"

namespace tflite_ops::stock {
namespace {

constexpr int kSame = 1;

bool IsPool(builtin::Code code) {
  return code == builtin::kAveragePool2d || code == builtin::kMaxPool2d ||
         code == builtin::kL2Pool2d;
}

}  // namespace

Layer::Layer(const Node& node, builtin::Code code) {
  if (!node.builtin_options()) return;
  is_transposed = code == builtin::kTransposeConv || code == builtin::kConv3dTranspose;
  takes_largest = code == builtin::kMaxPool2d;
  const bool is_3d = code == builtin::kConv3d || code == builtin::kConv3dTranspose;
  axes = code == builtin::kFullyConnected ? 0 : is_3d ? 3 : 2;
  x = &node.input(is_transposed ? 2 : 0);
  if (!Rank(*x) || (axes && Rank(*x) != axes + 2)) return;
  ReadOptions(node, code);
  input_channels = output_channels = Dim(*x, Rank(*x) - 1);
  depth = 1;
  if (!IsPool(code)) {
    weights = &node.input(1);
    const int bias_position = is_transposed ? 3 : 2;
    if (node.input_count() > bias_position) bias = &node.input(bias_position);
    if (Rank(*weights) != axes + 2 || !ReadWeights(code)) return;
  }
  is_valid = !bias || ElementCount(*bias) == output_channels;
  for (int axis = 0; axis < axes; ++axis) {
    is_valid &= window[axis] > 0 && strides[axis] > 0 && dilations[axis] > 0;
  }
}

// Each TfLite...Params starts with ints, and gives a width before a height, and those before a
// depth.
void Layer::ReadOptions(const Node& node, builtin::Code code) {
  const int* fields = static_cast<const int*>(node.builtin_options());
  const auto read_sizes = [&](int* sizes) {
    for (int axis = axes - 1; axis >= 0; --axis) sizes[axis] = *fields++;
  };
  if (axes) pads = *fields++ == kSame;
  read_sizes(strides);
  if (IsPool(code)) read_sizes(window);
  if (axes == 3) read_sizes(dilations);
  if (code == builtin::kDepthwiseConv2d) ++fields;
  activation = *fields++;
  if (code == builtin::kConv2d || code == builtin::kDepthwiseConv2d) read_sizes(dilations);
}

bool Layer::ReadWeights(builtin::Code code) {
  const int last = axes + 1;
  for (int axis = 0; axis < axes; ++axis) window[axis] = Dim(*weights, axis + (axes < 3));
  const bool ends_in_outputs = code == builtin::kDepthwiseConv2d || code == builtin::kConv3d;
  output_channels = Dim(*weights, ends_in_outputs ? last : axes == 3 ? 3 : 0);
  depth = Dim(*weights, !ends_in_outputs ? last : axes == 3 ? 3 : 0);
  tap_step = Span(*weights, axes == 3 ? 3 : last, last + 1);
  input_step = ends_in_outputs ? output_channels : 1;
  output_step = ends_in_outputs ? 1 : axes == 3 ? depth : Span(*weights, 1, last + 1);
  // A dense layer cuts its input into rows, whatever the shape.
  if (!axes) input_channels = depth;
  if (!depth || !input_channels) return depth == input_channels;
  return input_channels % depth == 0 && output_channels % (input_channels / depth) == 0;
}

int64_t Layer::OutputSize(int axis) const {
  return (Dim(*x, axis + 1) - (pads ? 1 : Extent(axis)) + strides[axis]) / strides[axis];
}

double Layer::Element(const TfLiteTensor& y, size_t position) const {
  const size_t channel = position % output_channels;
  // TensorFlow's largest also starts from the lowest float, and not from an infinity.
  double total = takes_largest ? -__FLT_MAX__ : bias ? Data<float>(*bias)[channel] : 0;
  if (!ElementCount(*x)) return total;
  size_t image = position / output_channels, taps = 1, count = 0;
  int64_t starts[kMostAxes];
  for (int axis = axes - 1; axis >= 0; --axis) {
    const int64_t in = Dim(*x, axis + 1), out = Dim(y, axis + 1), at = image % out;
    const int64_t few = is_transposed ? in : out, many = is_transposed ? out : in;
    const int64_t padding = Greatest<int64_t>((few - 1) * strides[axis] + Extent(axis) - many, 0);
    starts[axis] = is_transposed ? at + padding / 2 : at * strides[axis] - padding / 2;
    image /= out;
    taps *= window[axis];
  }
  const size_t group = channel / (output_channels / (input_channels / depth));
  for (size_t tap = 0; tap < taps && total == total; ++tap) {
    size_t pixel = 0, pixels = 1, rest = tap;
    bool is_inside = true;
    for (int axis = axes - 1; axis >= 0; --axis) {
      const int64_t offset = int64_t(rest % window[axis]) * dilations[axis];
      const int64_t divisor = is_transposed ? strides[axis] : 1;
      const int64_t at = is_transposed ? starts[axis] - offset : starts[axis] + offset;
      is_inside &= at >= 0 && at % divisor == 0 && at / divisor < Dim(*x, axis + 1);
      pixel += at / divisor * pixels;
      pixels *= Dim(*x, axis + 1);
      rest /= window[axis];
    }
    if (!is_inside) continue;
    ++count;
    const float* values = Data<float>(*x) + (image * pixels + pixel) * input_channels;
    const size_t first_weight = tap * tap_step + channel * output_step;
    for (size_t k = 0; k < depth; ++k) {
      const double weight = weights ? Data<float>(*weights)[first_weight + k * input_step] : 1;
      const double term = weight * values[group * depth + k];
      total = takes_largest ? Greatest(total, term) : total + term;
    }
  }
  return weights || takes_largest ? total : total / count;
}

}  // namespace tflite_ops::stock
