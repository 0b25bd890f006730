#include "kernels/support/strided_copy.h"
#include "kernels/support/window.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct ExtractImagePatches : record::ExtractImagePatches {
  bool Init(const Node& node) {
    pads = padding == "SAME";
    return ReadWindows(node, "ksizes", ksizes, &Window::size, windows) &&
           ReadWindows(node, "strides", strides, &Window::stride, windows) &&
           ReadWindows(node, "rates", rates, &Window::rate, windows);
  }

  bool Run(const Call& call) {
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    Window &down = windows[0], &across = windows[1];
    const int64_t taps = down.size * across.size;
    if (!down.Fit(call, Dim(x, 1), pads) || !across.Fit(call, Dim(x, 2), pads) ||
        !call.CheckSize("the area of a patch", taps) ||
        !call.Output(0, Shape::Of(Dim(x, 0), down.count, across.count, taps * Dim(x, 3)))) {
      return false;
    }
    if (call.IsDone()) return true;
    const size_t row_bytes = BytesFrom(y, 2), rows = down.count;
    call.ParallelFor(Span(y, 0, 2), row_bytes / 8.0, [&](size_t first, size_t end) {
      for (size_t row = first; row < end; ++row) {
        const char* image = Data(x) + row / rows * BytesFrom(x, 1);
        WriteRow(x, down.At(row % rows), image, Data(y) + row * row_bytes);
      }
    });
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

}  // namespace tflite_ops::TFLITE_OPS_ISA
