// Ops for test_kernel_support.py, which use all that a kernel can rely on.
#include <stdio.h>

#include "kernels/support/interpreter_state.h"
#include "kernels/support/kernel.h"
#include "kernels/support/strings.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Gives its input's strings, and then each of its attributes as text.
struct Describe : record::Describe {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    Strings given;
    if (!given.Read(call, call.input(0))) return false;
    Vector<char> lines[12];
    Vector<char>* line = lines;
    [&](const auto&... each) { (Print(*line++, each), ...); }(i, f, b, s, type, shape, is, fs, bs,
                                                              ss, types, shapes);
    return WriteStrings(call, 0, Shape::Of(given.size + 12), [&](size_t k) {
      if (k < given.size) return given[k];
      return Text{lines[k - given.size].data(), lines[k - given.size].size()};
    });
  }

  static void Print(Vector<char>& line, Text text) {
    for (size_t k = 0; k < text.size; ++k) (void)line.Push(text.data[k]);
  }
  static void Print(Vector<char>& line, const char* text) { Print(line, Text{text, strlen(text)}); }
  static void Print(Vector<char>& line, TfLiteType type) { Print(line, TypeName(type)); }
  static void Print(Vector<char>& line, Dims dims) {
    dims.rank < 0 ? Print(line, "?") : Print(line, List<int64_t>{dims.sizes, size_t(dims.rank)});
  }
  template <class T>
  static void Print(Vector<char>& line, T number) {
    char text[32];
    snprintf(text, sizeof text, "%.15g", static_cast<double>(number));
    Print(line, static_cast<const char*>(text));
  }
  template <class T>
  static void Print(Vector<char>& line, List<T> list) {
    Print(line, "(");
    for (const T& each : list) Print(line, each), Print(line, " ");
    Print(line, ")");
  }
};

// Adds to each element how many times any Count of this interpreter has run.
struct Count : record::Count {
  bool Run(const Call& call) {
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    int32_t* runs = state.Join(call.context());
    if (!runs) return call.error().OutOfMemory();
    if (!call.Output(0, Shape(x))) return false;
    if (call.preparing()) return true;
    ++*runs;
    if (call.IsDone()) return true;
    memcpy(y.data, x.data, BytesFrom(x, 0));
    call.ParallelFor(ElementCount(x), 1e6, [&](size_t first, size_t end) {
      for (size_t k = first; k < end; ++k) __atomic_fetch_add(Data<int32_t>(y) + k, *runs, 0);
    });
    return true;
  }

  InterpreterState<int32_t> state;
};

// The bytes of each of its inputs, which may differ in type.
struct Bytes : record::Bytes {
  bool Run(const Call& call) {
    if (!call.Output(0, Shape::Of(Tin))) return false;
    for (int k = 0; k < Tin && !call.preparing(); ++k) {
      Data<int32_t>(call.output(0))[k] = BytesFrom(call.input(k), 0);
    }
    return true;
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
