// Searching the tables of `generated/unicode.h`, which are sorted by code point.
#ifndef TFLITE_OPS_KERNELS_STRINGS_CODE_TABLES_H_
#define TFLITE_OPS_KERNELS_STRINGS_CODE_TABLES_H_

#include <stddef.h>
#include <stdint.h>

namespace tflite_ops::TFLITE_OPS_ISA {

// The last row whose code point is at most `code`, or else the first row.
template <class Row, size_t kRows, class CodeOf>
const Row& LastUpTo(const Row (&rows)[kRows], int32_t code, CodeOf code_of) {
  const Row* found = rows;
  for (size_t left = kRows; left > 1; left -= left / 2) {
    if (code_of(found[left / 2]) <= code) found += left / 2;
  }
  return *found;
}

// A run has its first code point above a byte, which is the value up to the next run.
template <size_t kRuns>
int ValueAt(const int32_t (&runs)[kRuns], int32_t code) {
  return LastUpTo(runs, code, [](int32_t run) { return run >> 8; }) & 0xff;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_STRINGS_CODE_TABLES_H_
