// A small stand-in for TFLite, so that the sanitizers see every access: the stock runtimes are not
// instrumented, and put all tensors in one arena. Here each has an allocation of its exact size.
#ifndef TFLITE_OPS_TESTS_NATIVE_HOST_H_
#define TFLITE_OPS_TESTS_NATIVE_HOST_H_

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "base/abi.h"

#define CHECK(condition) \
  ((condition) ? void() : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

using Ints = std::vector<int>;

class Host {
 public:
  explicit Host(size_t largest_tensor, int threads = 1);
  ~Host();

  int AddTensor(TfLiteType type, TfLiteAllocationType allocation = kTfLiteArenaRw);
  void Quantize(int tensor, float scale, int zero_point);
  // The tensor's bytes are zero afterwards.
  bool Resize(int tensor, const Ints& dims);
  TfLiteTensor& tensor(int index) { return tensors_[index]; }
  std::string Bytes(int tensor) const;

  // `options` are a custom op's bytes, or a builtin's parameters.
  void AddCustom(const char* name, const Ints& inputs, const Ints& outputs,
                 std::string options = "");
  void AddBuiltin(int code, const Ints& inputs, const Ints& outputs, std::string options);

  // Either way of resolving the ops. Runs of claimed nodes become partitions.
  bool Apply(TfLiteDelegate* delegate, const Ints& outputs);
  void UseRegistrations();

  // As when the runtime inlines a composite: the graph is made of copies of the first `count`
  // nodes.
  void CopyNodes(int count);

  // Invokes each node in turn, right after its Prepare. A failure leaves a message in `errors`.
  bool Run(bool prepares = true);

  std::string errors;

 private:
  struct Entry {
    TfLiteNode node;
    TfLiteRegistration registration;
    // A vector has no spare bytes after its end, unlike a string.
    std::vector<char> options;
  };

  static Host& Of(TfLiteContext* context) { return *static_cast<Host*>(context->impl_); }
  static void ReportError(TfLiteContext* context, const char* format, ...);
  Entry& AddNode(const Ints& inputs, const Ints& outputs, const std::string& options);
  TfLiteStatus ResizeTensor(TfLiteTensor& tensor, TfLiteIntArray* dims);
  void Replace(const TfLiteRegistration& kernel, const TfLiteIntArray& claimed,
               TfLiteDelegate* delegate);
  void AddPartition(const TfLiteRegistration& kernel, const Ints& members, const Ints& old_plan,
                    TfLiteDelegate* delegate);

  const size_t largest_tensor_;
  TfLiteContext context_{};
  std::vector<TfLiteTensor> tensors_;
  // By tensor. A kernel that makes its output dynamic just forgets this memory.
  std::map<int, void*> arena_;
  std::deque<Entry> nodes_;
  Ints plan_;
  Ints outputs_;
  TfLiteIntArray* plan_array_ = nullptr;
  TfLiteExternalContext* external_contexts_[4] = {};
};

TfLiteDelegate* NewDelegate(bool fusion);

#endif  // TFLITE_OPS_TESTS_NATIVE_HOST_H_
