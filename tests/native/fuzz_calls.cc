// Runs small models of native ops. The corpus starts from the calls that their records draw, which
// seed_calls.py writes in the order in which this reads them.
#include <cstring>

#include "base/tensor.h"
#include "host.h"

namespace {

class Reader {
 public:
  Reader(const uint8_t* data, size_t size) : next_(data), end_(data + size) {}

  int Byte() { return next_ < end_ ? *next_++ : 0; }

  std::string Bytes() {
    const int low = Byte();
    const size_t size = std::min<size_t>(low + 256 * Byte(), end_ - next_);
    next_ += size;
    return std::string(next_ - size, next_);
  }

  Ints Numbers(int limit) {
    Ints numbers(Byte() % 16);
    for (int& each : numbers) each = Byte() % limit;
    return numbers;
  }

 private:
  const uint8_t *next_, *const end_;
};

void AddTensor(Reader& reader, Host& host) {
  const auto type = TfLiteType(reader.Byte() % 32);
  const int index = host.AddTensor(type, reader.Byte() % 2 ? kTfLiteMmapRo : kTfLiteArenaRw);
  if (!host.Resize(index, reader.Numbers(256))) host.Resize(index, {});
  std::string bytes = reader.Bytes();
  TfLiteTensor& tensor = host.tensor(index);
  if (type == kTfLiteBool) {
    for (char& each : bytes) each &= 1;
  }
  if (type == kTfLiteString && !bytes.empty()) tensor.data = malloc(tensor.bytes = bytes.size());
  if (tensor.data) memcpy(tensor.data, bytes.data(), std::min(bytes.size(), tensor.bytes));
}

// A list's length is work that no tensor's size bounds, and a good call may ask for billions.
void Shorten(const TfLiteTensor& tensor) {
  for (size_t k = 0; tensor.type == kTfLiteInt32 && k < tensor.bytes / 4; ++k) {
    static_cast<int32_t*>(tensor.data)[k] %= 1 << 16;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Reader reader(data, size);
  Host host(1 << 16);
  const int tensors = reader.Byte() % 32;
  if (!tensors) return 0;
  for (int k = 0; k < tensors; ++k) AddTensor(reader, host);
  std::deque<std::string> names;
  for (int count = reader.Byte() % 8; count > 0; --count) {
    const char* name = names.emplace_back(reader.Bytes()).c_str();
    const Ints inputs = reader.Numbers(tensors), outputs = reader.Numbers(tensors);
    if (strstr(name, "TensorList")) {
      for (int input : inputs) Shorten(host.tensor(input));
    }
    host.AddCustom(name, inputs, outputs, reader.Bytes());
  }
  host.UseRegistrations();
  const bool has_run = host.Run() && host.Run(false);
  if (!has_run && getenv("EVERY_CALL_IS_GOOD")) {
    fprintf(stderr, "%s\n", host.errors.c_str());
    abort();
  }
  return 0;
}
