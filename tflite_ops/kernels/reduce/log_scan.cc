// The running logarithm of a sum of exponentials, in float64.
//
// Each result is m + log1p(t), where m is the largest value so far and t is the sum of exp(x - m)
// over the others. A step needs only e = exp(-|x - m|): t becomes (t + 1) e if x is the new
// largest, and t + e if not. No exponential or logarithm waits for another, so they run on whole
// arrays.
#include "elementwise/function.h"
#include "kernels/support/kernel.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct CumulativeLogsumexp : record::CumulativeLogsumexp {
  bool Init(const Node& node) {
    const int types[] = {kTfLiteFloat64, kTfLiteFloat64};
    return exp.Init("Exp", types, 1, nullptr, node.isa(), node.error()) &&
           log1p.Init("Log1p", types, 1, nullptr, node.isa(), node.error());
  }

  bool Run(const Call& call) {
    const TfLiteTensor& input = call.input(0);
    if (!call.Output(0, Shape(input))) return false;
    if (call.preparing()) return true;
    int axis;
    if (!call.ReadAxis(1, Rank(input), &axis)) return false;
    if (call.IsDone()) return true;
    const size_t count = ElementCount(input), block = Span(input, axis, Rank(input));
    const size_t inner = Span(input, axis + 1, Rank(input));
    const auto* x = static_cast<const double*>(call.Widen(input, kTfLiteFloat64, wide_input));
    auto* m = static_cast<double*>(call.WideOutput(kTfLiteFloat64, wide_output));
    double* t = call.Reserve<double>(sums, count);
    if (!x || !m || !t) return false;

    const ptrdiff_t direction = reverse ? -1 : 1, back = direction * inner;
    const ptrdiff_t lag = exclusive ? back : 0;
    const auto scan = [&](auto begin, auto step) {
      for (size_t start = 0; start < count; start += block) {
        ptrdiff_t at = reverse ? start + block - 1 : start;
        for (size_t k = 0; k < inner; ++k, at += direction) begin(at);
        for (size_t k = inner; k < block; ++k, at += direction) step(at);
      }
    };
    constexpr double kLowest = -__builtin_inf();
    scan([&](ptrdiff_t at) { m[at] = exclusive ? kLowest : Greatest(kLowest, x[at]), t[at] = 0; },
         [&](ptrdiff_t at) {
           m[at] = Greatest(m[at - back], x[at - lag]);
           // The difference of two equal infinities is NaN, for which 0 does as well as any.
           t[at] = Least(0.0, -__builtin_fabs(x[at - lag] - m[at - back]));
         });
    const void* operand = t;
    if (!exp.Run(count, t, &operand)) return call.error().OutOfMemory();
    scan([&](ptrdiff_t at) { t[at] = 0; },
         [&](ptrdiff_t at) {
           const double before = t[at - back], value = x[at - lag];
           // TensorFlow takes a NaN for the result so far.
           t[at] = value != value         ? 2 * before + 1
                   : value > m[at - back] ? (before + 1) * t[at]
                                          : before + t[at];
         });
    if (!log1p.Run(count, t, &operand)) return call.error().OutOfMemory();
    for (size_t k = 0; k < count; ++k) m[k] += t[k];
    return call.Narrow(kTfLiteFloat64, m);
  }

  Function exp, log1p;
  Scratch wide_input, wide_output, sums;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
