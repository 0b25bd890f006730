// What only a native caller can try: many threads, other floating-point modes, and memory that runs
// out. Link with --wrap=malloc and --wrap=realloc.
#include <atomic>
#include <cfenv>
#include <cstring>
#include <thread>

#include "host.h"
#include "tflite_ops.h"

extern "C" void* __real_malloc(size_t);
extern "C" void* __real_realloc(void*, size_t);

namespace {

// The library's allocation with this number fails.
std::atomic<long> allocations_until_failure{-1};

bool Fails() { return allocations_until_failure.fetch_sub(1, std::memory_order_relaxed) == 0; }

// A broadcast from a smaller loop, a value with two readers, half precision and a table.
class Model {
 public:
  explicit Model(int threads) : host_(1 << 24, threads) {
    const int widened = Add("Cast", {column_}, kTfLiteFloat32);
    const int product =
        Add("Mul", {Add("Sinh", {widened}, kTfLiteFloat32), matrix_}, kTfLiteFloat32);
    const int steps = Add("Atan", {product}, kTfLiteInt8),
              looked_up = Add("Acos", {steps}, kTfLiteInt8);
    host_.Quantize(steps, 0.01f, 3);
    host_.Quantize(looked_up, 0.02f, -100);
    outputs_ = {Add("Asinh", {product}, kTfLiteFloat32), looked_up};
  }

  Host& host() { return host_; }
  bool Apply(TfLiteDelegate* delegate) { return host_.Apply(delegate, outputs_); }

  // Empty if it fails.
  std::string Run(int rows) {
    CHECK(host_.Resize(column_, {rows, 1}) && host_.Resize(matrix_, {rows, kColumns}));
    auto* halves = static_cast<uint16_t*>(host_.tensor(column_).data);
    auto* floats = static_cast<uint32_t*>(host_.tensor(matrix_).data);
    for (int k = 0; k < rows; ++k) halves[k] = 0x3000 + k;
    // From subnormals up to about 2.
    for (int k = 0; k < rows * kColumns; ++k) floats[k] = k * 2654435761u >> 2;
    return host_.Run() ? host_.Bytes(outputs_[0]) + host_.Bytes(outputs_[1]) : "";
  }

 private:
  static constexpr int kColumns = 333;

  int Add(const char* name, const Ints& inputs, TfLiteType type) {
    const int output = host_.AddTensor(type);
    host_.AddCustom(name, inputs, {output});
    return output;
  }

  Host host_;
  const int column_ = host_.AddTensor(kTfLiteFloat16), matrix_ = host_.AddTensor(kTfLiteFloat32);
  Ints outputs_;
};

std::string Expected(int rows) {
  Model model(1);
  model.host().UseRegistrations();
  const std::string bytes = model.Run(rows);
  CHECK(!bytes.empty());
  return bytes;
}

void InterpretersOnManyThreads() {
  constexpr int kRows[] = {1, 400, 701};
  const std::string expected[] = {Expected(kRows[0]), Expected(kRows[1]), Expected(kRows[2])};
  std::vector<std::thread> threads;
  for (int number = 0; number < 4; ++number) {
    threads.emplace_back([&, number] {
      CHECK(tflite_ops_register_all(
                nullptr, [](void*, const char* name, const TfLiteRegistration* registration, int,
                            int) { CHECK(tflite_ops_registration(name) == registration); }) == 0);
      for (int round = 0; round < 12; ++round) {
        TfLiteDelegate* delegate = tflite_ops_delegate_create();
        Model model(1 + (number + round) % 5);
        CHECK(model.Apply(delegate));
        tflite_ops_delegate_delete(delegate);
        CHECK(model.Run(kRows[round % 3]) == expected[round % 3]);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// The first workers start here, and inherit this thread's mode.
void AnyFloatingPointMode() {
  const std::string expected = Expected(701);
  std::fenv_t original;
  std::fegetenv(&original);
  std::fesetround(FE_UPWARD);
#if defined(__x86_64__)
  constexpr unsigned kFlushSubnormals = 0x8040;
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | kFlushSubnormals);
#else
  constexpr unsigned long kFlushSubnormals = 1 << 24;
  __builtin_arm_wsr64("fpcr", __builtin_arm_rsr64("fpcr") | kFlushSubnormals);
#endif
  Model model(3);
  CHECK(model.Apply(NewDelegate(true)) && model.Run(701) == expected);
  volatile float one = 1, tiny = 1e-30f;
  CHECK(one + tiny > 1 && tiny * 1e-10f == 0);
  std::fesetenv(&original);
}

void NodesAreCopiedFromAComposite() {
  Model model(1);
  CHECK(model.Apply(NewDelegate(true)));
  model.host().CopyNodes(6);
  CHECK(model.Apply(NewDelegate(true)) && model.Run(20) == Expected(20));
}

// Each allocation fails in turn. The result is right or an error, and nothing leaks.
void MemoryRunsOut(bool uses_delegate) {
  const std::string expected = Expected(20);
  long failures = 0;
  for (bool has_failed = true; has_failed; ++failures) {
    Model model(1);
    allocations_until_failure = failures;
    if (!uses_delegate) model.host().UseRegistrations();
    const bool is_resolved = !uses_delegate || model.Apply(NewDelegate(true));
    const std::string first = is_resolved ? model.Run(20) : "";
    has_failed = allocations_until_failure.exchange(-1) < 0;
    if (first != expected) {
      CHECK(has_failed && first.empty());
      CHECK(model.host().errors.find("out of memory") != std::string::npos);
    }
    const std::string second = model.Run(20);
    CHECK(second.empty() || second == expected);
  }
  CHECK(failures > 20);
}

}  // namespace

extern "C" void* __wrap_malloc(size_t size) { return Fails() ? nullptr : __real_malloc(size); }

extern "C" void* __wrap_realloc(void* old, size_t size) {
  return Fails() ? nullptr : __real_realloc(old, size);
}

int main() {
  AnyFloatingPointMode();
  InterpretersOnManyThreads();
  NodesAreCopiedFromAComposite();
  MemoryRunsOut(true);
  MemoryRunsOut(false);
  puts("passed");
}
