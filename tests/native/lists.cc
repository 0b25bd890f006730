// Lists in a loop: whose memory their handles are in, and what survives when the rest is freed.
// Link with --wrap=malloc and --wrap=realloc. The host allocates with calloc.
#include <cstring>
#include <random>
#include <set>

#include "host.h"
#include "kernels/lists/list_roots.h"

extern "C" void* __real_malloc(size_t);
extern "C" void* __real_realloc(void*, size_t);

namespace {

// The sanitizer does not hand out a freed address again for a long while.
std::set<const void*> from_the_library;
size_t largest_allocation = 0;

void* Note(void* memory, size_t size) {
  largest_allocation = std::max(largest_allocation, size);
  from_the_library.insert(memory);
  return memory;
}

TfLiteContext* ContextOf(Host& host) {
  TfLiteDelegate spy{};
  spy.Prepare = [](TfLiteContext* context, TfLiteDelegate* self) {
    self->data_ = context;
    return kTfLiteOk;
  };
  CHECK(host.Apply(&spy, {}));
  return static_cast<TfLiteContext*>(spy.data_);
}

void Fill(Host& host, int tensor, const Ints& dims, int32_t value) {
  CHECK(host.Resize(tensor, dims));
  std::fill_n(static_cast<int32_t*>(host.tensor(tensor).data), host.tensor(tensor).bytes / 4,
              value);
}

// An app's allocator gets back whatever is in a variant tensor.
void VariantsAreInTheRuntimesMemory() {
  Host host(1 << 16);
  const int shape = host.AddTensor(kTfLiteInt32), size = host.AddTensor(kTfLiteInt32);
  const int empty = host.AddTensor(kTfLiteVariant), written = host.AddTensor(kTfLiteVariant);
  Fill(host, shape, {}, -1);
  Fill(host, size, {}, 3);
  host.AddCustom("TensorListReserve", {shape, size}, {empty});
  host.AddCustom("TensorListPushBack", {empty, size}, {written});
  host.UseRegistrations();
  CHECK(host.Run());
  for (int tensor : {empty, written}) {
    CHECK(host.tensor(tensor).type == kTfLiteVariant && host.tensor(tensor).data);
    CHECK(!from_the_library.count(host.tensor(tensor).data));
  }
}

// Each step writes to one of a loop's lists at random, and keeps the result in place of another.
void RandomWritesAgreeWithCopies() {
  constexpr int kSlots = 70, kCarried = 3, kSteps = 20000;
  Host body(1 << 16), start(1 << 16);
  TfLiteExternalContext* interpreter = reinterpret_cast<TfLiteExternalContext*>(&body);
  for (Host* each : {&body, &start}) {
    ContextOf(*each)->SetExternalContext(ContextOf(*each), 3, interpreter);
  }
  const int unknown = start.AddTensor(kTfLiteInt32), size = start.AddTensor(kTfLiteInt32);
  const int empty = start.AddTensor(kTfLiteInt64);
  Fill(start, unknown, {}, -1);
  Fill(start, size, {}, kSlots);
  start.AddCustom("TensorListReserve", {unknown, size}, {empty});
  start.UseRegistrations();
  CHECK(start.Run());

  int carried[1 + kCarried] = {kCarried};  // As a TfLiteIntArray.
  const auto tensor = [&](TfLiteType type) { return body.AddTensor(type); };
  for (int k = 1; k <= kCarried; ++k) carried[k] = tensor(kTfLiteInt64);
  const int list = tensor(kTfLiteInt64), index = tensor(kTfLiteInt32), item = tensor(kTfLiteInt32);
  const int probe = tensor(kTfLiteInt32), shape = tensor(kTfLiteInt32);
  const int written = tensor(kTfLiteInt64), read = tensor(kTfLiteInt32);
  const auto copy = [&](const TfLiteTensor& from, int to) {
    CHECK(body.Resize(to, {}));
    memcpy(body.tensor(to).data, from.data, from.bytes);
  };
  for (int k = 1; k <= kCarried; ++k) copy(start.tensor(empty), carried[k]);
  Fill(body, shape, {}, -1);
  body.AddCustom("TensorListSetItem", {list, index, item}, {written});
  body.AddCustom("TensorListGetItem", {written, probe, shape}, {read});
  body.UseRegistrations();
  TfLiteNode loop{};
  loop.outputs = reinterpret_cast<TfLiteIntArray*>(carried);
  tflite_ops::ListRoots roots;
  roots.Enter(ContextOf(body), loop);

  std::mt19937 random(1);
  std::map<int, std::string> expected[1 + kCarried];
  for (int step = 0; step < kSteps; ++step) {
    // The last list is seldom replaced, and so grows old.
    const int from = 1 + random() % kCarried, slot = random() % kSlots;
    const int to = step % 997 ? 1 + random() % (kCarried - 1) : kCarried;
    copy(body.tensor(carried[from]), list);
    Fill(body, index, {}, slot);
    Fill(body, item, Ints(random() % 3, random() % 40), step);
    auto elements = expected[from];
    elements[slot] = body.Bytes(item);
    const auto probed = std::next(elements.begin(), random() % elements.size());
    Fill(body, probe, {}, probed->first);
    CHECK(body.Run() && body.Bytes(read) == probed->second);
    copy(body.tensor(written), carried[to]);
    expected[to] = elements;
  }
  CHECK(roots.Exit());
  // The steps wrote about 10 MB.
  CHECK(largest_allocation < 2 << 20);
}

// Memory that was put aside would leak once the app fills the input again.
void ARefusedNodeLeavesItsInputsMemory() {
  Host host(1 << 16);
  const int list = host.AddTensor(kTfLiteVariant), item = host.AddTensor(kTfLiteInt32);
  Fill(host, item, {}, 3);
  const void* empty = host.tensor(list).data = calloc(1, 1);
  host.AddCustom("TensorListPushBack", {list, item}, {list});
  host.UseRegistrations();
  CHECK(!host.Run() && host.tensor(list).data == empty);
}

}  // namespace

extern "C" void* __wrap_malloc(size_t size) { return Note(__real_malloc(size), size); }

extern "C" void* __wrap_realloc(void* old, size_t size) {
  return Note(__real_realloc(old, size), size);
}

int main() {
  VariantsAreInTheRuntimesMemory();
  RandomWritesAgreeWithCopies();
  ARefusedNodeLeavesItsInputsMemory();
  puts("passed");
}
