// The choice of instruction set. An ISA is its position in TFLITE_OPS_ISAS.
#ifndef TFLITE_OPS_BASE_ISA_H_
#define TFLITE_OPS_BASE_ISA_H_

#include <stddef.h>

#include "base/error_message.h"

namespace tflite_ops {

// The ISAs of this build that the CPU runs, best first; null past the last.
const char* UsableIsaName(size_t index);

// The one named; for a null name the one in TFLITE_OPS_ISA, or else the best.
bool ChooseIsa(const char* name, int* isa, Error& error);

// Whether an x86 CPU has AVX-512's VBMI, which the earliest with AVX-512 lack.
bool CpuPermutesBytes();

}  // namespace tflite_ops

#endif  // TFLITE_OPS_BASE_ISA_H_
