#include "base/isa.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/op_table.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace tflite_ops {
namespace {

#define TFLITE_OPS_QUOTE(name) #name,
constexpr const char* kNames[] = {TFLITE_OPS_ISAS(TFLITE_OPS_QUOTE)};
#undef TFLITE_OPS_QUOTE

#if defined(__x86_64__)
enum Level { kUnknown, kBaseline, kAvx2, kAvx512, kAvx512WithVbmi };

bool HasAll(uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; }

Level DetectLevel() {
  // The registers that the operating system saves, in XCR0.
  constexpr uint32_t kYmmState = 0x06, kZmmState = 0xe6;
  uint32_t a, b, c, d, saved;
  __cpuid(1, a, b, c, d);
  if (!HasAll(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return kBaseline;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return kBaseline;
  if (!HasAll(saved, kYmmState) || !HasAll(b, bit_AVX2)) return kBaseline;
  const bool has_avx512 = HasAll(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL);
  if (!has_avx512 || !HasAll(saved, kZmmState)) return kAvx2;
  return HasAll(c, bit_AVX512VBMI) ? kAvx512WithVbmi : kAvx512;
}

int CpuLevel() {
  // CPUID traps in a virtual machine, so ask only once.
  static int known = kUnknown;
  int level = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (level == kUnknown) __atomic_store_n(&known, level = DetectLevel(), __ATOMIC_RELAXED);
  return level;
}

bool CpuRuns(const char* name) {
  return CpuLevel() >= (!strcmp(name, "avx512") ? kAvx512
                        : !strcmp(name, "avx2") ? kAvx2
                                                : kBaseline);
}
#else
// Each ARM target has one ISA, which its ABI guarantees.
bool CpuRuns(const char*) { return true; }
#endif

}  // namespace

#if defined(__x86_64__)
bool CpuPermutesBytes() { return CpuLevel() == kAvx512WithVbmi; }
#endif

const char* UsableIsaName(size_t index) {
  for (const char* name : kNames) {
    if (CpuRuns(name) && index-- == 0) return name;
  }
  return nullptr;
}

bool ChooseIsa(const char* name, int* isa, Error& error) {
  const char* source = name ? "isa" : "TFLITE_OPS_ISA";
  if (!name) name = getenv("TFLITE_OPS_ISA");
  const bool any = !name || !*name;
  for (*isa = 0; *isa < kIsaCount; ++*isa) {
    if ((any || !strcmp(name, kNames[*isa])) && CpuRuns(kNames[*isa])) return true;
  }
  if (!UsableIsaName(0)) return error.Fail("this CPU runs none of this library's instruction sets");
  error.Fail("%s is '%.100s', but on this CPU the library can use", source, name);
  for (size_t k = 0; UsableIsaName(k); ++k) error.Append("%s %s", k ? "," : "", UsableIsaName(k));
  return false;
}

}  // namespace tflite_ops
