// String tensors: a count, an offset for each string and one for the end, and then the bytes.
#ifndef TFLITE_OPS_KERNELS_SUPPORT_STRINGS_H_
#define TFLITE_OPS_KERNELS_SUPPORT_STRINGS_H_

#include "attributes/attributes.h"
#include "kernels/support/node.h"

namespace tflite_ops {

class Strings {
 public:
  // In Eval. It checks every offset.
  bool Read(const Node& node, const TfLiteTensor& tensor);

  Text operator[](size_t k) const { return {bytes_ + Word(k + 1), Word(k + 2) - Word(k + 1)}; }

  size_t size = 0;

 private:
  size_t Word(size_t k) const {
    uint32_t word;
    return memcpy(&word, bytes_ + 4 * k, 4), word;
  }

  const char* bytes_ = nullptr;
};

// Gives a dynamic output a checked shape, and `total` bytes for its count, offsets and strings.
bool AllocateStrings(const Node& node, TfLiteTensor& output, const int* dims, int rank,
                     uint64_t total);

using StringSource = Text (*)(void* context, size_t k);

bool WriteStrings(const Node& node, TfLiteTensor& output, const int* dims, int rank,
                  StringSource source, void* context);

// In Eval, gives the dynamic output k its shape and its strings. `text_of` is asked twice for each.
template <class Call, class Shape, class TextOf>
bool WriteStrings(const Call& call, int k, const Shape& shape, TextOf text_of) {
  TfLiteTensor& output = call.output(k);
  const auto source = [](void* self, size_t at) -> Text {
    return (*static_cast<TextOf*>(self))(at);
  };
  return call.Output(k, shape) &&
         WriteStrings(call, output, output.dims->data, output.dims->size, source, &text_of);
}

}  // namespace tflite_ops

#endif  // TFLITE_OPS_KERNELS_SUPPORT_STRINGS_H_
