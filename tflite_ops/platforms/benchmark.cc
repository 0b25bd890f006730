// Times the float32 and float64 kernels of a build on the CPU at hand, on one thread.
//   tflite-ops-benchmark [OP...]
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/op_table.h"
#include "tflite_ops.h"

namespace tflite_ops {
namespace {

constexpr size_t kElements = 65536;
constexpr double kSecondsPerKernel = 0.1;
constexpr int kFloat32 = 1, kFloat64 = 11;

struct TypicalInputs {
  const char* op;
  struct {
    double low, high;
  } ranges[kMaxInputs];
};

const TypicalInputs kTypicalInputs[] = {
#include "generated/typical_ranges.h"
};

alignas(64) char inputs[kMaxInputs][kElements * sizeof(double)];
alignas(64) char output[kElements * sizeof(double)];

double Now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

const Op* Find(const char* name) {
  for (size_t i = 0; i < kOpCount; ++i) {
    if (strcmp(kOps[i].names[0], name) == 0) return &kOps[i];
  }
  return nullptr;
}

// Negative if the op does not take and give T.
template <class T, int kType>
double NanosecondsPerElement(const TypicalInputs& typical) {
  const int input_count = Find(typical.op)->input_count;
  int types[kMaxInputs + 1];
  for (int& type : types) type = kType;
  char error[256];
  TfLiteOpsFunction* function = tflite_ops_function_create(typical.op, types, input_count, nullptr,
                                                           nullptr, error, sizeof(error));
  if (function == nullptr) return -1;
  for (int k = 0; k < input_count; ++k) {
    const auto [low, high] = typical.ranges[k];
    for (size_t i = 0; i < kElements; ++i) {
      const T value = low + (high - low) * drand48();
      memcpy(inputs[k] + i * sizeof(T), &value, sizeof(T));
    }
  }
  // The fastest call is the one that other work disturbed least.
  double fastest = 1e9;
  for (double start = Now(), end = start + kSecondsPerKernel; start < end; start = Now()) {
    tflite_ops_function_run(function, kElements, output, inputs[0], inputs[1], inputs[2], inputs[3],
                            inputs[4], inputs[5], inputs[6], inputs[7]);
    const double seconds = Now() - start;
    if (seconds < fastest) fastest = seconds;
  }
  tflite_ops_function_delete(function);
  return 1e9 * fastest / kElements;
}

void Report(const TypicalInputs& typical) {
  const double times[] = {NanosecondsPerElement<float, kFloat32>(typical),
                          NanosecondsPerElement<double, kFloat64>(typical)};
  if (times[0] < 0 && times[1] < 0) return;
  printf("%-20s", typical.op);
  for (double time : times) time < 0 ? printf("%10s", "-") : printf("%10.3f", time);
  printf("\n");
  fflush(stdout);
}

int Main(int count, char** names) {
  for (int i = 0; i < count; ++i) {
    if (Find(names[i])) continue;
    fprintf(stderr, "there is no op %s in this build; name ops as a model does: Erf\n", names[i]);
    return EXIT_FAILURE;
  }
  TfLiteDelegate* delegate = tflite_ops_delegate_create();
  if (delegate == nullptr) {
    fprintf(stderr, "TFLITE_OPS_ISA names an ISA that this build or this CPU lacks\n");
    return EXIT_FAILURE;
  }
  tflite_ops_delegate_delete(delegate);
  const char* forced = getenv("TFLITE_OPS_ISA");
  printf("ns per element, %zu elements, one thread, %s\n", kElements,
         forced && *forced ? forced : tflite_ops_isa_name(0));
  printf("%-20s%10s%10s\n", "op", "float32", "float64");
  for (const TypicalInputs& typical : kTypicalInputs) {
    bool is_wanted = count == 0;
    for (int i = 0; i < count; ++i) is_wanted |= strcmp(names[i], typical.op) == 0;
    if (is_wanted) Report(typical);
  }
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace tflite_ops

int main(int argc, char** argv) { return tflite_ops::Main(argc - 1, argv + 1); }
