// Gives any bytes to the parser of tf.train.Example, and reads each feature as each type.
#include "host.h"
#include "kernels/sparse/example_parser.h"

using namespace tflite_ops;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto check_inside = [&](Text text) {
    CHECK(!text.size || (text.data >= data && text.size <= size_t(data + size - text.data)));
  };
  for (TfLiteType type : {kTfLiteString, kTfLiteFloat32, kTfLiteInt64}) {
    example::Values values;
    values.Reset(type);
    example::ForEachFeature({data, size}, [&](Text key, Text feature) {
      check_inside(key), check_inside(feature);
      values.Append(feature);
    });
    // Each value takes a byte or more, so memory is linear in the input.
    CHECK(values.count() <= size);
    for (size_t k = 0; type == kTfLiteString && k < values.count(); ++k) {
      check_inside(reinterpret_cast<const Text*>(values.data())[k]);
    }
  }
  return 0;
}
