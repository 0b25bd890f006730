// The C interface of libtflite_ops. It needs no TFLite header, and works beside them.
// Every function may be called from any thread.
#ifndef TFLITE_OPS_INCLUDE_TFLITE_OPS_H_
#define TFLITE_OPS_INCLUDE_TFLITE_OPS_H_

#include <stddef.h>

#if !defined(_WIN32)
#define TFLITE_OPS_EXPORT __attribute__((visibility("default")))
#elif defined(TFLITE_OPS_BUILDING_DLL)
#define TFLITE_OPS_EXPORT __declspec(dllexport)
#else
#define TFLITE_OPS_EXPORT __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

struct TfLiteDelegate;
struct TfLiteRegistration;

// ---- The delegate ----

// The delegate with the default options, or null if TFLITE_OPS_ISA names no usable ISA. Apply it
// before other delegates. One delegate can serve any number of interpreters.
TFLITE_OPS_EXPORT struct TfLiteDelegate* tflite_ops_delegate_create(void);

// May come before or after the deletion of the interpreters that use the delegate.
TFLITE_OPS_EXPORT void tflite_ops_delegate_delete(struct TfLiteDelegate* delegate);

// The same, with options, under the names that TFLite's external delegate loader looks for:
//   isa               one of tflite_ops_isa_name(); by default TFLITE_OPS_ISA, or else the best
//   fusion            true (default) or false: evaluate runs of elementwise ops as one loop
//   replace_builtins  true (default) or false: run the builtins whose stock kernels are wrong
//   checkpoint_folder an existing folder, the only place where Save and Restore may touch files
// A bad option gives null, and a message to `report_error` unless that is null.
TFLITE_OPS_EXPORT struct TfLiteDelegate* tflite_plugin_create_delegate(
    const char* const* keys, const char* const* values, size_t count,
    void (*report_error)(const char* message));
TFLITE_OPS_EXPORT void tflite_plugin_destroy_delegate(struct TfLiteDelegate* delegate);

// ---- LiteRT's CompiledModel, on Linux and macOS ----

// Applies `delegate`, before XNNPACK, to each model that is compiled for the CPU in an environment
// created from now on. Returns 0, or else 1 with the cause in `error`, such as an unknown LiteRT.
TFLITE_OPS_EXPORT int tflite_ops_use_in_compiled_models(struct TfLiteDelegate* delegate,
                                                        char* error, size_t error_size);

// LiteRT only prints why such a model failed. `listener` gets each message too, on the thread of
// the call that fails. Null removes it.
TFLITE_OPS_EXPORT void tflite_ops_on_compiled_model_error(void (*listener)(const char* message));

// ---- Plain custom ops, for op resolvers ----

// The registration of "Erf" or "FlexErf", or null if this library lacks that op.
TFLITE_OPS_EXPORT struct TfLiteRegistration* tflite_ops_registration(const char* name);

// Calls `add` with every name of every op, with and without "Flex"; the names stay valid. `add` has
// the arguments of TfLiteInterpreterOptionsAddCustomOp and of MutableOpResolver::AddCustom.
// Returns 0, or 1 when out of memory.
typedef void (*TfLiteOpsAddCustom)(void* resolver, const char* name,
                                   const struct TfLiteRegistration* registration, int min_version,
                                   int max_version);
TFLITE_OPS_EXPORT int tflite_ops_register_all(void* resolver, TfLiteOpsAddCustom add);

// ---- What this library holds ----

// The ops, in alphabetical order; null past the last.
TFLITE_OPS_EXPORT const char* tflite_ops_op_name(size_t index);

// The instruction sets that this library has and this CPU runs, best first; null past the last.
TFLITE_OPS_EXPORT const char* tflite_ops_isa_name(size_t index);

// ---- The kernels on plain arrays ----

// An elementwise op with its types and attributes. It never changes, so threads can share it.
typedef struct TfLiteOpsFunction TfLiteOpsFunction;

// `types` holds the TfLiteType of each input, then the output's. `attributes` holds all the op's
// attributes in the order of its definition, or is null for the defaults. `isa` may be null.
// On failure, returns null and writes the cause to `error`.
TFLITE_OPS_EXPORT TfLiteOpsFunction* tflite_ops_function_create(const char* name, const int* types,
                                                                size_t input_count,
                                                                const double* attributes,
                                                                const char* isa, char* error,
                                                                size_t error_size);
TFLITE_OPS_EXPORT void tflite_ops_function_delete(TfLiteOpsFunction* function);

// Both forms return 0, or 1 when out of memory or past a limit. Data may have any alignment. The
// output may be exactly an input of the same element size, and must not otherwise overlap one.

// `count` contiguous elements, on this thread. One `const void*` per input follows `output`.
TFLITE_OPS_EXPORT int tflite_ops_function_run(const TfLiteOpsFunction* function, size_t count,
                                              void* output, ...);

// Operands of one `shape`, of rank 64 at most. `data` holds the inputs, then the output; `strides`
// holds `rank` byte strides for each of them. A stride of 0 broadcasts an input.
TFLITE_OPS_EXPORT int tflite_ops_function_run_strided(const TfLiteOpsFunction* function,
                                                      size_t rank, const size_t* shape,
                                                      void* const* data, const ptrdiff_t* strides,
                                                      int num_threads);

#ifdef __cplusplus
}
#endif

#endif  // TFLITE_OPS_INCLUDE_TFLITE_OPS_H_
