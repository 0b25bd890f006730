// Where an operand's elements lie, and how to move a run of them to and from a dense tile.
#ifndef TFLITE_OPS_ELEMENTWISE_LAYOUT_H_
#define TFLITE_OPS_ELEMENTWISE_LAYOUT_H_

#include <stddef.h>

#include "elementwise/support_kernels.h"

namespace tflite_ops {

struct Axis {
  size_t size;
  // In bytes; 0 for a broadcast.
  ptrdiff_t stride;
};

// An array seen in the shape of the loop that reads or writes it, in row-major order.
struct Operand {
  enum Layout { kContiguous, kRepeated, kStrided };

  char* data;
  size_t element_size;
  Layout layout;
  // Innermost first, with neighbours merged where one stride covers both.
  int rank;
  const Axis* axes;
};

// `axes` has the loop's non-empty shape, innermost first. It is simplified in place, and the
// operand points into it.
Operand MakeOperand(void* data, size_t element_size, Axis* axes, int rank);

// The number of elements after which a broadcast along the outermost axis repeats, or SIZE_MAX.
size_t Period(const Operand& operand);

// Where element `first` is, if the `count` from there on lie `stride` bytes apart; otherwise null.
char* FindRun(const Operand& operand, size_t first, size_t count, size_t stride);

void Gather(const Operand& operand, size_t first, size_t count, char* tile, FillFunction fill_long);
void Scatter(const Operand& operand, size_t first, size_t count, const char* tile);
void Fill(char* tile, const char* element, size_t element_size, size_t count);

}  // namespace tflite_ops

#endif  // TFLITE_OPS_ELEMENTWISE_LAYOUT_H_
