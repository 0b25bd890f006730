#include "kernels/support/strided_copy.h"
#include "kernels/support/window.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct ExtractImagePatches {
  static constexpr const char* kAttributes = "ksizes strides rates padding";

  bool Init(Node& node, const Attributes& attributes) {
    return ReadWindows(node, attributes, "ksizes", &Window::size, windows, 2) &&
           ReadWindows(node, attributes, "strides", &Window::stride, windows, 2) &&
           ReadWindows(node, attributes, "rates", &Window::rate, windows, 2) &&
           ReadPadding(node, attributes, &pads);
  }

  bool Run(const Call& call) {
    if (!call.Expect(1, 1) || !call.ExpectRank(call.input(0), "images", 4)) return false;
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    Window &down = windows[0], &across = windows[1];
    const int64_t taps = down.size * across.size;
    if (!down.Fit(call, Dim(x, 1), pads) || !across.Fit(call, Dim(x, 2), pads) ||
        !call.CheckSize("the area of a patch", taps) ||
        !call.Output(0, x.type, Shape::Of(Dim(x, 0), down.count, across.count, taps * Dim(x, 3)))) {
      return false;
    }
    if (call.IsDone()) return true;
    char* to = Data(y);
    for (int image = 0; image < Dim(x, 0); ++image) {
      for (int64_t row = 0; row < down.count; ++row, to += BytesFrom(y, 2)) {
        WriteRow(x, down.At(row), Data(x) + image * BytesFrom(x, 1), to);
      }
    }
    return true;
  }

  void WriteRow(const TfLiteTensor& x, Window::Taps rows, const char* image, char* to) const {
    const Window &down = windows[0], &across = windows[1];
    const size_t pixel = BytesFrom(x, 3), line = BytesFrom(x, 2);
    const size_t patch_line = across.size * pixel, patch = down.size * patch_line;
    // The patches that lie wholly inside the image's width are one strided copy.
    const int64_t room = across.length + across.before - (across.size - 1) * across.rate - 1;
    const int64_t first_whole = (across.before + across.stride - 1) / across.stride;
    const int64_t whole = room < 0 ? 0 : room / across.stride + 1 - first_whole;
    for (int64_t column = 0; column < across.count;) {
      const Window::Taps columns = across.At(column);
      const size_t count = column == first_whole && whole > 0 ? whole : 1;
      char* first = to + column * patch;
      if (rows.count * columns.count * pixel < patch) memset(first, 0, count * patch);
      StridedCopy copy;
      copy.Add(count, patch, across.stride * pixel)
          .Add(rows.count, patch_line, down.rate * line)
          .Add(columns.count, pixel, across.rate * pixel)
          .Run(first + rows.first * patch_line + columns.first * pixel,
               image + rows.position * line + columns.position * pixel, pixel);
      column += count;
    }
  }

  Window windows[2];
  bool pads;
};

}  // namespace

extern const NodeKernel kExtractImagePatches = KernelOf<ExtractImagePatches>();

}  // namespace tflite_ops::TFLITE_OPS_ISA
