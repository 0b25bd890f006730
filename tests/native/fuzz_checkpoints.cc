// Restores from a file that has any bytes, and saves and restores a tensor that has any name.
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "base/tensor.h"
#include "host.h"
#include "tflite_ops.h"

namespace {

constexpr char kFile[] = "fuzzed.safetensors";

// The tensors of the seeds.
const std::map<std::string, TfLiteType> kTensors = {
    {"w", kTfLiteFloat32}, {"on", kTfLiteBool}, {"\xc3\xa9\n", kTfLiteInt64}};

struct Folder {
  Folder() { CHECK(mkdtemp(path.data())); }
  ~Folder() { unlink(file().c_str()), rmdir(path.c_str()); }
  std::string file() const { return path + "/" + kFile; }

  std::string path = std::string(getenv("TMPDIR") ?: "/tmp") + "/fuzz_checkpoints_XXXXXX";
} folder;

int AddString(Host& host, const std::string& text) {
  const int index = host.AddTensor(kTfLiteString);
  const uint32_t start[] = {1, 12, static_cast<uint32_t>(12 + text.size())};
  TfLiteTensor& tensor = host.tensor(index);
  char* bytes = static_cast<char*>(tensor.data = malloc(tensor.bytes = start[2]));
  memcpy(bytes, start, 12);
  memcpy(bytes + 12, text.data(), text.size());
  return index;
}

int AddRestore(Host& host, int path, const std::string& name, TfLiteType type) {
  const int names = AddString(host, name), output = host.AddTensor(type);
  host.AddCustom("Restore", {path, names}, {output});
  return output;
}

bool Run(Host& host) {
  const char *key = "checkpoint_folder", *value = folder.path.c_str();
  CHECK(host.Apply(tflite_plugin_create_delegate(&key, &value, 1, nullptr), {}));
  return host.Run();
}

void RestoreFrom(const std::string& content) {
  unlink(folder.file().c_str());
  std::ofstream(folder.file(), std::ios::binary) << content;
  Host host(1 << 16);
  const int path = AddString(host, kFile);
  Ints outputs;
  for (const auto& [name, type] : kTensors) outputs.push_back(AddRestore(host, path, name, type));
  if (!Run(host)) {
    CHECK(!getenv("EVERY_FILE_IS_GOOD"));
    return;
  }
  for (int output : outputs) {
    const std::string bytes = host.Bytes(output);
    if (host.tensor(output).type == kTfLiteBool) {
      for (char each : bytes) CHECK(each == 0 || each == 1);
    } else {
      CHECK(content.find(bytes) != std::string::npos);
    }
  }
}

void SaveAndRestore(const std::string& name) {
  Host host(1 << 16);
  const int path = AddString(host, kFile), value = host.AddTensor(kTfLiteUInt8);
  CHECK(host.Resize(value, {static_cast<int>(name.size())}));
  if (name.size()) memcpy(host.tensor(value).data, name.data(), name.size());
  host.AddCustom("Save", {path, AddString(host, name), value}, {});
  const int restored = AddRestore(host, path, name, kTfLiteUInt8);
  CHECK(Run(host) ? host.Bytes(restored) == name
                  : host.errors.find("Save: cannot write") != std::string::npos);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  if (!size) return 0;
  const std::string rest(data + 1, size - 1);
  if (*data == 'N') {
    SaveAndRestore(rest);
  } else if (*data == 'H') {
    // The header's size is filled in, or few changes to it would get as far as the parser.
    const uint64_t header_size = std::min(rest.find('\0'), rest.size());
    RestoreFrom(std::string(reinterpret_cast<const char*>(&header_size), 8) +
                std::string(rest).erase(header_size, 1));
  } else {
    RestoreFrom(rest);
  }
  return 0;
}
