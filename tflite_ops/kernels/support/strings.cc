#include "kernels/support/strings.h"

namespace tflite_ops {

bool Strings::Read(const Node& node, const TfLiteTensor& tensor) {
  size = ElementCount(tensor);
  bytes_ = static_cast<const char*>(tensor.data);
  if (!size) return true;
  bool is_sound = bytes_ && tensor.bytes / 4 >= size + 2 && Word(0) == size;
  for (size_t k = 1; is_sound && k <= size; ++k) is_sound = Word(k) <= Word(k + 1);
  return (is_sound && Word(size + 1) <= tensor.bytes) ||
         node.Fail("tensor '%.100s' does not hold %zu strings", NameOf(tensor), size);
}

bool AllocateStrings(const Node& node, TfLiteTensor& output, const int* dims, int rank,
                     uint64_t total) {
  if (total > INT32_MAX) return node.Fail("the strings are past TFLite's limit of 2 GB a tensor");

  // The runtime frees the memory, perhaps with the app's allocator, but allocates only for plain
  // types, and only if the shape changes.
  int shape[kMaxRank];
  memcpy(shape, dims, rank * sizeof(int));
  const int as_bytes[] = {static_cast<int>(total), 1};
  output.type = kTfLiteUInt8;
  const bool has_memory = node.Resize(output, as_bytes, output.dims->size == 1 ? 2 : 1);
  output.type = kTfLiteString;
  return has_memory && node.Resize(output, shape, rank);
}

bool WriteStrings(const Node& node, TfLiteTensor& output, const int* dims, int rank,
                  StringSource source, void* context) {
  if (!CheckShape(dims, rank, kTfLiteInt32, node.error())) return false;
  const size_t count = ElementCount(dims, rank);
  uint64_t total = 4 * (uint64_t{count} + 2);
  for (size_t k = 0; k < count && total <= INT32_MAX; ++k) total += source(context, k).size;
  if (!AllocateStrings(node, output, dims, rank, total)) return false;

  char* const bytes = static_cast<char*>(output.data);
  const auto put = [&](size_t k, uint32_t word) { memcpy(bytes + 4 * k, &word, 4); };
  size_t offset = 4 * (count + 2);
  put(0, count);
  for (size_t k = 0; k < count; ++k) {
    const Text text = source(context, k);
    put(k + 1, offset);
    memcpy(bytes + offset, text.data, text.size);
    offset += text.size;
  }
  put(count + 1, offset);
  return true;
}

}  // namespace tflite_ops
