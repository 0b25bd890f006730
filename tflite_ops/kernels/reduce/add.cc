// The ops that are the elementwise Add with their operands arranged differently.
#include "elementwise/function.h"
#include "kernels/support/kernel.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

class Adder {
 protected:
  // Gives the output the first input's shape, and finds the kernel for its type.
  bool Begin(const Call& call) {
    const TfLiteType type = call.input(0).type;
    if (type_ == kTfLiteNoType) {
      const int types[] = {type, type, type};
      Error cause;
      if (!add_.Init("Add", types, 2, nullptr, call.isa(), cause)) {
        return call.Fail("%s", cause.text());
      }
      type_ = type;
    }
    return call.Output(0, Shape(call.input(0)));
  }

  TfLiteType type_;
  Function add_;
};

struct AddN : record::AddN, Adder {
  bool Run(const Call& call) {
    if (!Begin(call)) return false;
    const TfLiteTensor &first = call.input(0), &y = call.output(0);
    for (int k = 1; k < N; ++k) {
      if (!Shape(first).Matches(call.input(k))) {
        return call.Fail("shapes %s and %s differ", ShapeText(first).text,
                         ShapeText(call.input(k)).text);
      }
    }
    if (call.IsDone()) return true;
    if (N == 1) return call.Narrow(type_, first.data);
    for (int k = 1; k < N; ++k) {
      const void* terms[] = {k == 1 ? first.data : y.data, call.input(k).data};
      if (!add_.Run(ElementCount(y), y.data, terms)) return call.error().OutOfMemory();
    }
    return true;
  }
};

struct BiasAdd : record::BiasAdd, Adder {
  bool Run(const Call& call) {
    if (!Begin(call)) return false;
    const TfLiteTensor &x = call.input(0), &bias = call.input(1);
    const int axis = data_format == "NCHW" ? 1 : Rank(x) - 1;
    if (!Shape::Of(Dim(x, axis)).Matches(bias)) {
      return call.Fail("a bias of shape %s does not go with shape %s", ShapeText(bias).text,
                       ShapeText(x).text);
    }
    if (call.IsDone()) return true;
    const size_t shape[] = {Span(x, 0, axis), ElementCount(bias), Span(x, axis + 1, Rank(x))};
    const ptrdiff_t item = TypeSize(type_), channel = item * shape[2], row = channel * shape[1];
    const ptrdiff_t strides[] = {row, channel, item, 0, item, 0, row, channel, item};
    void* const data[] = {x.data, bias.data, call.output(0).data};
    return add_.RunStrided(3, shape, data, strides, call.context()->recommended_num_threads) ||
           call.error().OutOfMemory();
  }
};

}  // namespace

}  // namespace tflite_ops::TFLITE_OPS_ISA
