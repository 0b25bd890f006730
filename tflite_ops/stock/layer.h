// One description for the convolutions, the pools and the dense layer.
#ifndef TFLITE_OPS_STOCK_LAYER_H_
#define TFLITE_OPS_STOCK_LAYER_H_

#include "stock/rule.h"

namespace tflite_ops::stock {

struct Layer {
  static constexpr int kMostAxes = 3;

  // `is_valid` is false if the node's operands or options make no sense.
  Layer(const Node& node, builtin::Code code);

  int64_t Extent(int axis) const { return int64_t{window[axis] - 1} * dilations[axis] + 1; }

  // Along a spatial axis of a layer that is not transposed. TensorFlow refuses a negative one.
  int64_t OutputSize(int axis) const;

  // The element of a float32 output at this position, before the activation.
  double Element(const TfLiteTensor& y, size_t position) const;

  bool is_valid = false, is_transposed = false, pads = false, takes_largest = false;
  int activation = builtin::kNoActivation;
  // A pool has no weights.
  const TfLiteTensor *x = nullptr, *weights = nullptr, *bias = nullptr;
  int axes = 0;
  int window[kMostAxes] = {1, 1, 1}, strides[kMostAxes] = {1, 1, 1};
  int dilations[kMostAxes] = {1, 1, 1};
  // Each output channel reads `depth` consecutive ones of the input.
  size_t input_channels = 0, output_channels = 0, depth = 0;
  // From one weight to the next: along the window's taps, its inputs, and its outputs.
  size_t tap_step = 0, input_step = 0, output_step = 0;

 private:
  void ReadOptions(const Node& node, builtin::Code code);
  bool ReadWeights(builtin::Code code);
};

}  // namespace tflite_ops::stock

#endif  // TFLITE_OPS_STOCK_LAYER_H_
