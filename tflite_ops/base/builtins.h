// The schema's numbers for the builtins that hand-written code names.
#ifndef TFLITE_OPS_BASE_BUILTINS_H_
#define TFLITE_OPS_BASE_BUILTINS_H_

#include <stdint.h>

namespace tflite_ops::builtin {

enum Code : int32_t {
  kAdd = 0,
  kAveragePool2d = 1,
  kConv2d = 3,
  kDepthwiseConv2d = 4,
  kDequantize = 6,
  kFullyConnected = 9,
  kL2Pool2d = 12,
  kMaxPool2d = 17,
  kMul = 18,
  kRelu = 19,
  kReluN1To1 = 20,
  kResizeBilinear = 23,
  kPad = 34,
  kGather = 36,
  kMean = 40,
  kSub = 41,
  kDiv = 42,
  kStridedSlice = 45,
  kTopKV2 = 48,
  kDelegate = 51,
  kCast = 53,
  kPrelu = 54,
  kArgMax = 56,
  kNeg = 59,
  kPadV2 = 60,
  kSelect = 64,
  kSlice = 65,
  kTransposeConv = 67,
  kSparseToDense = 68,
  kTile = 69,
  kSum = 74,
  kArgMin = 79,
  kReduceMax = 82,
  kOneHot = 85,
  kUnpack = 88,
  kReduceMin = 89,
  kFill = 94,
  kResizeNearestNeighbor = 97,
  kLeakyRelu = 98,
  kMirrorPad = 100,
  kSplitV = 102,
  kAddN = 106,
  kGatherNd = 107,
  kReverseSequence = 112,
  kMatrixSetDiag = 115,
  kIf = 118,
  kWhile = 119,
  kScatterNd = 122,
  kSelectV2 = 123,
  kDensify = 124,
  kBatchMatMul = 126,
  kBroadcastTo = 130,
  kConv3d = 132,
  kConv3dTranspose = 141,
  kVarHandle = 142,
  kAssignVariable = 144,
  kBroadcastArgs = 145,
  kGelu = 150,
  kRelu0To1 = 152,
  kUnsortedSegmentProd = 153,
  kUnsortedSegmentMax = 154,
  kUnsortedSegmentSum = 155,
  kUnsortedSegmentMin = 157,
  kLastIn2_14 = 161,
};

enum Activation : int { kNoActivation, kFusedRelu, kFusedReluN1To1, kFusedRelu6 };

}  // namespace tflite_ops::builtin

#endif  // TFLITE_OPS_BASE_BUILTINS_H_
