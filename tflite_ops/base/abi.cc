// Checks the declarations of abi.h against the layout of the stock runtimes.
#include "base/abi.h"

#define EXPECT(value, on_64_bits, on_armv7) \
  static_assert(value == (sizeof(void*) == 8 ? on_64_bits : on_armv7))

EXPECT(offsetof(TfLiteQuantization, type), 0, 0);
EXPECT(offsetof(TfLiteQuantization, params), 8, 4);
EXPECT(sizeof(TfLiteQuantization), 16, 8);

EXPECT(offsetof(TfLiteAffineQuantization, scale), 0, 0);
EXPECT(offsetof(TfLiteAffineQuantization, zero_point), 8, 4);
EXPECT(offsetof(TfLiteAffineQuantization, quantized_dimension), 16, 8);
EXPECT(sizeof(TfLiteAffineQuantization), 24, 12);

EXPECT(offsetof(TfLiteDelegateParams, delegate), 0, 0);
EXPECT(offsetof(TfLiteDelegateParams, nodes_to_replace), 8, 4);
EXPECT(offsetof(TfLiteDelegateParams, input_tensors), 16, 8);
EXPECT(offsetof(TfLiteDelegateParams, output_tensors), 24, 12);
EXPECT(sizeof(TfLiteDelegateParams), 32, 16);

EXPECT(offsetof(TfLiteDelegate, data_), 0, 0);
EXPECT(offsetof(TfLiteDelegate, Prepare), 8, 4);
EXPECT(offsetof(TfLiteDelegate, CopyFromBufferHandle), 16, 8);
EXPECT(offsetof(TfLiteDelegate, CopyToBufferHandle), 24, 12);
EXPECT(offsetof(TfLiteDelegate, FreeBufferHandle), 32, 16);
EXPECT(offsetof(TfLiteDelegate, flags), 40, 24);
EXPECT(offsetof(TfLiteDelegate, opaque_delegate_builder), 48, 32);
EXPECT(sizeof(TfLiteDelegate), 56, 40);

EXPECT(offsetof(TfLiteRegistration, init), 0, 0);
EXPECT(offsetof(TfLiteRegistration, free), 8, 4);
EXPECT(offsetof(TfLiteRegistration, prepare), 16, 8);
EXPECT(offsetof(TfLiteRegistration, invoke), 24, 12);
EXPECT(offsetof(TfLiteRegistration, profiling_string), 32, 16);
EXPECT(offsetof(TfLiteRegistration, builtin_code), 40, 20);
EXPECT(offsetof(TfLiteRegistration, custom_name), 48, 24);
EXPECT(offsetof(TfLiteRegistration, version), 56, 28);
EXPECT(offsetof(TfLiteRegistration, registration_external), 64, 32);
EXPECT(offsetof(TfLiteRegistration, async_kernel), 72, 36);
EXPECT(offsetof(TfLiteRegistration, inplace_operator), 80, 40);
EXPECT(sizeof(TfLiteRegistration), 88, 48);

EXPECT(offsetof(TfLiteQuantizationParams, scale), 0, 0);
EXPECT(offsetof(TfLiteQuantizationParams, zero_point), 4, 4);
EXPECT(sizeof(TfLiteQuantizationParams), 8, 8);

EXPECT(offsetof(TfLiteTensor, type), 0, 0);
EXPECT(offsetof(TfLiteTensor, data), 8, 4);
EXPECT(offsetof(TfLiteTensor, dims), 16, 8);
EXPECT(offsetof(TfLiteTensor, params), 24, 12);
EXPECT(offsetof(TfLiteTensor, allocation_type), 32, 20);
EXPECT(offsetof(TfLiteTensor, bytes), 40, 24);
EXPECT(offsetof(TfLiteTensor, allocation), 48, 28);
EXPECT(offsetof(TfLiteTensor, name), 56, 32);
EXPECT(offsetof(TfLiteTensor, delegate), 64, 36);
EXPECT(offsetof(TfLiteTensor, buffer_handle), 72, 40);
EXPECT(offsetof(TfLiteTensor, data_is_stale), 76, 44);
EXPECT(offsetof(TfLiteTensor, is_variable), 77, 45);
EXPECT(offsetof(TfLiteTensor, quantization), 80, 48);
EXPECT(offsetof(TfLiteTensor, sparsity), 96, 56);
EXPECT(offsetof(TfLiteTensor, dims_signature), 104, 60);
EXPECT(sizeof(TfLiteTensor), 112, 64);

EXPECT(offsetof(TfLiteNode, inputs), 0, 0);
EXPECT(offsetof(TfLiteNode, outputs), 8, 4);
EXPECT(offsetof(TfLiteNode, intermediates), 16, 8);
EXPECT(offsetof(TfLiteNode, temporaries), 24, 12);
EXPECT(offsetof(TfLiteNode, user_data), 32, 16);
EXPECT(offsetof(TfLiteNode, builtin_data), 40, 20);
EXPECT(offsetof(TfLiteNode, custom_initial_data), 48, 24);
EXPECT(offsetof(TfLiteNode, custom_initial_data_size), 56, 28);
EXPECT(offsetof(TfLiteNode, delegate), 64, 32);
EXPECT(offsetof(TfLiteNode, might_have_side_effect), 72, 36);
EXPECT(sizeof(TfLiteNode), 80, 40);

EXPECT(offsetof(TfLiteContext, tensors_size), 0, 0);
EXPECT(offsetof(TfLiteContext, GetExecutionPlan), 8, 4);
EXPECT(offsetof(TfLiteContext, tensors), 16, 8);
EXPECT(offsetof(TfLiteContext, impl_), 24, 12);
EXPECT(offsetof(TfLiteContext, ResizeTensor), 32, 16);
EXPECT(offsetof(TfLiteContext, ReportError), 40, 20);
EXPECT(offsetof(TfLiteContext, AddTensors), 48, 24);
EXPECT(offsetof(TfLiteContext, GetNodeAndRegistration), 56, 28);
EXPECT(offsetof(TfLiteContext, ReplaceNodeSubsetsWithDelegateKernels), 64, 32);
EXPECT(offsetof(TfLiteContext, recommended_num_threads), 72, 36);
EXPECT(offsetof(TfLiteContext, GetExternalContext), 80, 40);
EXPECT(offsetof(TfLiteContext, SetExternalContext), 88, 44);
EXPECT(offsetof(TfLiteContext, AcquireSubgraphContext), 184, 92);
EXPECT(offsetof(TfLiteContext, ReleaseSubgraphContext), 192, 96);
