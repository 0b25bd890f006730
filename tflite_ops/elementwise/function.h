// One elementwise op on plain arrays.
#ifndef TFLITE_OPS_ELEMENTWISE_FUNCTION_H_
#define TFLITE_OPS_ELEMENTWISE_FUNCTION_H_

#include <stddef.h>

#include "base/error_message.h"
#include "elementwise/program.h"

namespace tflite_ops {

class Function {
 public:
  // Once. `types` has the inputs' TfLiteType and then the output's; null `attributes` are defaults.
  bool Init(const char* op_name, const int* types, size_t input_count, const double* attributes,
            int isa, Error& error);

  size_t input_count() const { return input_count_; }

  // Both fail only when out of memory or past a limit. See tflite_ops.h for the arguments.
  [[nodiscard]] bool Run(size_t count, void* output, const void* const* inputs) const;
  [[nodiscard]] bool RunStrided(size_t rank, const size_t* shape, void* const* data,
                                const ptrdiff_t* strides, int threads) const;

 private:
  Program program_;
  size_t input_count_ = 0;
  size_t element_sizes_[kMaxInputs + 1];
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_ELEMENTWISE_FUNCTION_H_
