// Gives any bytes to both parsers, and reads back whatever they accept in every way.
#include "attributes/attributes.h"
#include "host.h"

using namespace tflite_ops;

namespace {

void ReadValue(const Attributes& attributes, const AttributeValue& value) {
  bool flag;
  double real;
  attributes.Read("x", value, &flag);
  attributes.Read("x", value, &real);
  CHECK(std::string(value.text.data, value.text.size).size() == value.text.size);
  if (value.kind != AttributeValue::kList) return;
  for (size_t k = 0; k < value.length; ++k) ReadValue(attributes, attributes.Item(value, k));
}

void ReadAll(Attributes& attributes) {
  attributes.CheckNames([&](const AttributeValue& value) {
    ReadValue(attributes, value);
    return true;
  });
}

template <typename Parse>
void Try(Parse parse) {
  Error error;
  Attributes attributes(error);
  if (parse(attributes)) {
    ReadAll(attributes);
  } else {
    CHECK(*error.text());
  }
  for (const char* c = error.text(); *c; ++c) CHECK(*c >= ' ' && *c <= '~');
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  Try([&](Attributes& attributes) { return attributes.Parse(data, size); });
  Try([&](Attributes& attributes) { return ParseNodeDef({data, size}, attributes); });
  return 0;
}
