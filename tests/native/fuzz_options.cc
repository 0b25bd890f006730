// Gives any bytes to both parsers, and reads back whatever they accept in every way.
#include "attributes/attributes.h"
#include "host.h"

using namespace tflite_ops;

namespace {

void ReadAll(Attributes& attributes) {
  std::vector<std::string> names;
  attributes.CheckNames([&](Text name) {
    names.emplace_back(name.data, name.size);
    return true;
  });
  for (const std::string& name : names) {
    int64_t integers[8];
    bool flag;
    double real;
    Text text;
    attributes.Get(name.c_str(), integers);
    attributes.Get(name.c_str(), &flag);
    attributes.Get(name.c_str(), &real);
    for (size_t length = 0; length <= 8; ++length) attributes.Get(name.c_str(), integers, length);
    if (attributes.Get(name.c_str(), &text)) CHECK(text == Text{text});
  }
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
