#include "host.h"

#include <algorithm>
#include <cstdarg>
#include <cstring>

#include "base/tensor.h"
#include "tflite_ops.h"

namespace {

// The host allocates with calloc alone, which the out-of-memory test leaves working.
template <typename Array, typename Element>
Array* NewArray(const std::vector<Element>& values) {
  auto* array = static_cast<Array*>(calloc(1, sizeof(Array) + values.size() * sizeof(Element)));
  array->size = values.size();
  std::copy(values.begin(), values.end(), array->data);
  return array;
}

TfLiteIntArray* NewInts(const Ints& values) { return NewArray<TfLiteIntArray>(values); }

template <typename Range>
bool Contains(const Range& range, int value) {
  using std::begin, std::end;
  return std::find(begin(range), end(range), value) != end(range);
}

}  // namespace

void Host::ReportError(TfLiteContext* context, const char* format, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  Of(context).errors += text;
}

Host::Host(size_t largest_tensor, int threads) : largest_tensor_(largest_tensor) {
  context_.impl_ = this;
  context_.recommended_num_threads = threads;
  context_.ReportError = ReportError;
  context_.ResizeTensor = [](TfLiteContext* context, TfLiteTensor* tensor, TfLiteIntArray* dims) {
    return Of(context).ResizeTensor(*tensor, dims);
  };
  context_.GetExecutionPlan = [](TfLiteContext* context, TfLiteIntArray** plan) {
    Host& host = Of(context);
    free(host.plan_array_);
    *plan = host.plan_array_ = NewInts(host.plan_);
    return kTfLiteOk;
  };
  context_.GetNodeAndRegistration = [](TfLiteContext* context, int index, TfLiteNode** node,
                                       TfLiteRegistration** registration) {
    Entry& entry = Of(context).nodes_.at(index);
    *node = &entry.node;
    *registration = &entry.registration;
    return kTfLiteOk;
  };
  context_.ReplaceNodeSubsetsWithDelegateKernels =
      [](TfLiteContext* context, TfLiteRegistration kernel, const TfLiteIntArray* claimed,
         TfLiteDelegate* delegate) {
        Of(context).Replace(kernel, *claimed, delegate);
        return kTfLiteOk;
      };
  context_.GetExternalContext = [](TfLiteContext* context, int type) {
    return Of(context).external_contexts_[type];
  };
  context_.SetExternalContext = [](TfLiteContext* context, int type, TfLiteExternalContext* value) {
    Of(context).external_contexts_[type] = value;
  };
}

Host::~Host() {
  for (Entry& each : nodes_) {
    for (TfLiteIntArray* array : {each.node.inputs, each.node.outputs, each.node.intermediates})
      free(array);
    if (each.node.user_data) each.registration.free(&context_, each.node.user_data);
  }
  for (TfLiteTensor& each : tensors_) {
    if (auto* affine = static_cast<struct TfLiteAffineQuantization*>(each.quantization.params)) {
      free(affine->scale);
      free(affine->zero_point);
      delete affine;
    }
    if (each.allocation_type == kTfLiteDynamic) free(each.data);
    free(each.dims);
  }
  for (const auto& [tensor, data] : arena_) free(data);
  free(plan_array_);
}

int Host::AddTensor(TfLiteType type, TfLiteAllocationType allocation) {
  TfLiteTensor& tensor = tensors_.emplace_back();
  tensor.type = type;
  tensor.allocation_type = tflite_ops::TypeSize(type) ? allocation : kTfLiteDynamic;
  tensor.dims = NewInts({});
  context_.tensors = tensors_.data();
  context_.tensors_size = tensors_.size();
  return tensors_.size() - 1;
}

void Host::Quantize(int tensor, float scale, int zero_point) {
  tensors_[tensor].quantization = {
      kTfLiteAffineQuantization,
      new (struct TfLiteAffineQuantization){NewArray<TfLiteFloatArray>(std::vector{scale}),
                                            NewInts({zero_point}), 0}};
}

bool Host::Resize(int tensor, const Ints& dims) {
  return ResizeTensor(tensors_[tensor], NewInts(dims)) == kTfLiteOk;
}

TfLiteStatus Host::ResizeTensor(TfLiteTensor& tensor, TfLiteIntArray* dims) {
  const size_t element_size = tflite_ops::TypeSize(tensor.type);
  double bytes = element_size;
  for (int size : *dims) bytes *= size;
  if (!(bytes >= 0 && bytes <= largest_tensor_)) {
    free(dims);
    return kTfLiteError;
  }
  free(tensor.dims);
  tensor.dims = dims;
  if (element_size == 0) return kTfLiteOk;
  void*& owner =
      tensor.allocation_type == kTfLiteDynamic ? tensor.data : arena_[&tensor - context_.tensors];
  free(owner);
  tensor.bytes = bytes;
  tensor.data = owner = bytes ? calloc(1, tensor.bytes) : nullptr;
  return kTfLiteOk;
}

std::string Host::Bytes(int index) const {
  const TfLiteTensor& tensor = tensors_[index];
  return tensor.data ? std::string(static_cast<const char*>(tensor.data), tensor.bytes) : "";
}

Host::Entry& Host::AddNode(const Ints& inputs, const Ints& outputs, const std::string& options) {
  plan_.push_back(nodes_.size());
  Entry& entry = nodes_.emplace_back();
  entry.node.inputs = NewInts(inputs);
  entry.node.outputs = NewInts(outputs);
  entry.node.intermediates = NewInts({});
  entry.options.assign(options.begin(), options.end());
  return entry;
}

void Host::AddCustom(const char* name, const Ints& inputs, const Ints& outputs,
                     std::string options) {
  Entry& entry = AddNode(inputs, outputs, options);
  entry.registration.builtin_code = kTfLiteBuiltinCustom;
  entry.registration.custom_name = name;
  entry.node.custom_initial_data = entry.options.data();
  entry.node.custom_initial_data_size = entry.options.size();
}

void Host::AddBuiltin(int code, const Ints& inputs, const Ints& outputs, std::string options) {
  Entry& entry = AddNode(inputs, outputs, options);
  entry.registration.builtin_code = code;
  entry.node.builtin_data = entry.options.data();
}

void Host::AddPartition(const TfLiteRegistration& kernel, const Ints& members, const Ints& old_plan,
                        TfLiteDelegate* delegate) {
  Ints outputs;
  for (int member : members) {
    const int tensor = nodes_[member].node.outputs->data[0];
    bool is_needed = Contains(outputs_, tensor);
    for (int other : old_plan) {
      is_needed |= !Contains(members, other) && Contains(*nodes_[other].node.inputs, tensor);
    }
    if (is_needed) outputs.push_back(tensor);
  }
  Entry& entry = AddNode({}, outputs, "");
  entry.registration = kernel;
  TfLiteDelegateParams parameters{delegate, NewInts(members), entry.node.inputs,
                                  entry.node.outputs};
  entry.node.user_data = kernel.init(&context_, reinterpret_cast<char*>(&parameters), 0);
  free(parameters.nodes_to_replace);
}

void Host::Replace(const TfLiteRegistration& kernel, const TfLiteIntArray& claimed,
                   TfLiteDelegate* delegate) {
  Ints old_plan, members;
  old_plan.swap(plan_);
  for (size_t k = 0; k < old_plan.size(); ++k) {
    (Contains(claimed, old_plan[k]) ? members : plan_).push_back(old_plan[k]);
    const bool ends_run = k + 1 == old_plan.size() || !Contains(claimed, old_plan[k + 1]);
    if (ends_run && !members.empty()) {
      AddPartition(kernel, members, old_plan, delegate);
      members.clear();
    }
  }
}

bool Host::Apply(TfLiteDelegate* delegate, const Ints& outputs) {
  outputs_ = outputs;
  return delegate->Prepare(&context_, delegate) == kTfLiteOk;
}

void Host::UseRegistrations() {
  for (Entry& each : nodes_) {
    if (const TfLiteRegistration* found = tflite_ops_registration(each.registration.custom_name)) {
      each.registration = *found;
      each.node.user_data = found->init(&context_, each.options.data(), each.options.size());
    }
  }
}

void Host::CopyNodes(int count) {
  plan_.clear();
  for (int k = 0; k < count; ++k) {
    const auto& [node, registration, options] = nodes_[k];
    Entry& copy = AddNode({begin(*node.inputs), end(*node.inputs)},
                          {begin(*node.outputs), end(*node.outputs)}, "");
    copy.registration = registration;
    if (registration.init) copy.node.user_data = registration.init(&context_, nullptr, 0);
  }
}

bool Host::Run(bool prepares) {
  for (int index : plan_) {
    auto& [node, registration, options] = nodes_[index];
    if (!registration.prepare) errors += "no kernel";
    if (!registration.prepare ||
        (prepares && registration.prepare(&context_, &node) != kTfLiteOk) ||
        registration.invoke(&context_, &node) != kTfLiteOk) {
      CHECK(!errors.empty());
      return false;
    }
  }
  return true;
}

TfLiteDelegate* NewDelegate(bool fusion) {
  const char *key = "fusion", *value = fusion ? "true" : "false";
  return tflite_plugin_create_delegate(&key, &value, 1, nullptr);
}
