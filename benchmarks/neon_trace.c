// Runs one float32 function after another between two marks, for neon_estimates.py to trace.
// Each line of the input is: LIBRARY FUNCTION INPUT_COUNT, then LOW HIGH for each input.
#include <arm_neon.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "tflite_ops.h"

enum { kFloat32 = 1, kMostInputs = 3 };

static float inputs[kMostInputs][ELEMENTS], output[ELEMENTS];

// An instruction that does nothing, and that no other code has.
__attribute__((noinline)) static void mark(void) { __asm__ volatile("hint #127" ::: "memory"); }

static void run_ours(const char* name, int input_count) {
  const int types[] = {kFloat32, kFloat32, kFloat32, kFloat32};
  char error[256];
  TfLiteOpsFunction* function =
      tflite_ops_function_create(name, types, input_count, NULL, NULL, error, sizeof(error));
  if (function == NULL) exit(EXIT_FAILURE);
  mark();
  tflite_ops_function_run(function, ELEMENTS, output, inputs[0], inputs[1], inputs[2]);
  mark();
}

static void run_peer(void* symbol, int input_count) {
  if (symbol == NULL) exit(EXIT_FAILURE);
  float32x4_t (*unary)(float32x4_t) = symbol;
  float32x4_t (*binary)(float32x4_t, float32x4_t) = symbol;
  mark();
  for (int i = 0; input_count == 1 && i < ELEMENTS; i += 4) {
    vst1q_f32(output + i, unary(vld1q_f32(inputs[0] + i)));
  }
  for (int i = 0; input_count == 2 && i < ELEMENTS; i += 4) {
    vst1q_f32(output + i, binary(vld1q_f32(inputs[0] + i), vld1q_f32(inputs[1] + i)));
  }
  __asm__ volatile("" : : "r"(output) : "memory");
  mark();
}

int main(void) {
  char library[64], name[64];
  int input_count;
  while (scanf("%63s %63s %d", library, name, &input_count) == 3) {
    srand48(0);
    for (int k = 0; k < input_count; ++k) {
      double low, high;
      if (scanf("%lf %lf", &low, &high) != 2) return EXIT_FAILURE;
      for (int i = 0; i < ELEMENTS; ++i) inputs[k][i] = low + (high - low) * drand48();
    }
    if (library[0] == '-') {
      run_ours(name, input_count);
    } else {
      run_peer(dlsym(dlopen(library, RTLD_NOW), name), input_count);
    }
  }
}
