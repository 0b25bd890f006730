// The parameters of a distribution, which broadcast to the last axes of its samples.
#ifndef TFLITE_OPS_KERNELS_RANDOM_PARAMETERS_H_
#define TFLITE_OPS_KERNELS_RANDOM_PARAMETERS_H_

#include "kernels/support/kernel.h"

namespace tflite_ops::TFLITE_OPS_ISA {

class Parameters {
 public:
  static constexpr int kMost = 4;

  // They are the inputs from `first` on. Input `shape_input` has the output's axes: all of them, or
  // only those before the parameters'.
  TFLITE_OPS_SHARED bool ShapeOutput(const Call& call, int shape_input, int first,
                                     bool has_all_axes) {
    count_ = call.input_count() - first;
    for (int k = 0; k < count_; ++k) tensors_[k] = &call.input(first + k);
    Shape shape;
    if (!Broadcast(call) || !call.ReadShape(shape_input, "shape", &shape)) return false;
    bool fits = !has_all_axes || shape.rank >= rank_;
    for (int back = rank_ - 1; fits && back >= 0; --back) {
      if (!has_all_axes) shape.Push(sizes_[back]);
      fits = !has_all_axes || shape.dims[shape.rank - 1 - back] == sizes_[back];
    }
    if (!fits) return call.Fail("shape must end with the shape that the parameters broadcast to");
    set_count_ = ElementCount(sizes_, rank_);
    return call.Output(0, shape);
  }

  TFLITE_OPS_SHARED bool Read(const Call& call) {
    for (int k = 0; k < count_; ++k) {
      values_[k] = static_cast<const double*>(call.Widen(*tensors_[k], kTfLiteFloat64, wide_[k]));
      steps_[k] = ElementCount(*tensors_[k]) == set_count_ ? 1 : Rank(*tensors_[k]) ? kUneven : 0;
      if (!values_[k]) return false;
    }
    return true;
  }

  int count() const { return count_; }
  // A set has one value of each parameter.
  size_t set_count() const { return set_count_; }

  double Value(int k, size_t set) const {
    return values_[k][steps_[k] == kUneven ? Place(*tensors_[k], set) : set * steps_[k]];
  }

 private:
  static constexpr size_t kUneven = 2;

  bool Broadcast(const Call& call) {
    rank_ = 0;
    for (int k = 0; k < count_; ++k) {
      const TfLiteTensor& tensor = *tensors_[k];
      for (int back = 0; back < Rank(tensor); ++back) {
        const int size = Dim(tensor, Rank(tensor) - 1 - back);
        if (back == rank_) sizes_[rank_++] = 1;
        if (sizes_[back] == 1) sizes_[back] = size;
        if (size != 1 && size != sizes_[back]) {
          return call.Fail("a parameter of shape %s does not broadcast with the others",
                           ShapeText(tensor).text);
        }
      }
    }
    return true;
  }

  TFLITE_OPS_SHARED size_t Place(const TfLiteTensor& tensor, size_t set) const {
    size_t place = 0, stride = 1;
    for (int back = 0; back < Rank(tensor); set /= sizes_[back++]) {
      const size_t size = Dim(tensor, Rank(tensor) - 1 - back);
      place += set % size * stride;
      stride *= size;
    }
    return place;
  }

  int count_, rank_;
  // From the last axis to the first.
  int sizes_[kMaxRank];
  size_t set_count_;
  const TfLiteTensor* tensors_[kMost];
  const double* values_[kMost];
  size_t steps_[kMost];
  Scratch wide_[kMost];
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_RANDOM_PARAMETERS_H_
