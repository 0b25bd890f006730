#include "kernels/support/string_handles.h"

#include "kernels/support/strings.h"

namespace tflite_ops {
namespace {

// A copy of a node, in a context of its own, whose strings are handles.
class StandIn {
 public:
  explicit StandIn(const Node& real) : real_(real), context_(*real.context()), node_(*real.raw()) {
    node_.inputs = node_.outputs = nullptr;
    context_.ResizeTensor = Resize;
  }

  ~StandIn() {
    for (TfLiteTensor& output : outputs()) free(output.data), free(output.dims);
    free(node_.inputs);
    free(node_.outputs);
  }

  bool ReadInputs() {
    size_t total = 1;
    const int inputs = real_.input_count();
    Strings strings;
    if (!texts_.Push({})) return real_.error().OutOfMemory();
    for (int k = 0; k < inputs; ++k) {
      if (real_.input(k).type != kTfLiteString) continue;
      if (!strings.Read(real_, real_.input(k))) return false;
      if (!texts_.Resize(total + strings.size)) return real_.error().OutOfMemory();
      for (size_t at = 0; at < strings.size; ++at) texts_[total++] = strings[at];
    }
    if (!handles_.Resize(total)) return real_.error().OutOfMemory();
    for (size_t k = 0; k < total; ++k) handles_[k] = k;
    return true;
  }

  // Makes each handle the rank of its string.
  bool Order() {
    const size_t count = texts_.size();
    Vector<Ranked> sorted, spare;
    if (!sorted.Resize(count) || !spare.Resize(count)) return real_.error().OutOfMemory();
    for (size_t k = 0; k < count; ++k) sorted[k] = {texts_[k], k};
    Sort(sorted.data(), spare.data(), count);
    size_t rank = 0;
    for (const Ranked& each : sorted) {
      if (!(each.text == texts_[rank])) texts_[++rank] = each.text;
      handles_[each.place] = rank;
    }
    return true;
  }

  bool Run(RunFunction run, Fields* state) {
    if (!Build()) return real_.error().OutOfMemory();
    if (!run(state, Node(&context_, &node_, real_.isa(), real_.error()), false)) return false;
    int k = 0;
    for (const TfLiteTensor& result : outputs()) {
      if (!Write(result, real_.output(k++))) return false;
    }
    return true;
  }

 private:
  struct Ranked {
    Text text;
    size_t place;
  };

  struct Outputs {
    TfLiteTensor* begin() const { return first; }
    TfLiteTensor* end() const { return last; }
    TfLiteTensor *first, *last;
  };

  Outputs outputs() {
    const size_t inputs = real_.input_count();
    return {tensors_.size() > inputs ? &tensors_[inputs] : tensors_.end(), tensors_.end()};
  }

  static bool IsBefore(Text a, Text b) {
    const int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order ? order < 0 : a.size < b.size;
  }

  static void Sort(Ranked* items, Ranked* spare, size_t count) {
    if (count < 2) return;
    const size_t half = count / 2;
    Sort(items, spare, half);
    Sort(items + half, spare, count - half);
    memcpy(static_cast<void*>(spare), items, half * sizeof(Ranked));
    for (size_t left = 0, right = half, to = 0; left < half; ++to) {
      const bool takes_right = right < count && IsBefore(items[right].text, spare[left].text);
      items[to] = takes_right ? items[right++] : spare[left++];
    }
  }

  static TfLiteStatus Resize(TfLiteContext*, TfLiteTensor* tensor, TfLiteIntArray* dims) {
    free(tensor->dims);
    free(tensor->data);
    tensor->dims = dims;
    tensor->bytes = ElementCount(*tensor) * TypeSize(tensor->type);
    tensor->data = malloc(tensor->bytes | 1);
    return tensor->data ? kTfLiteOk : kTfLiteError;
  }

  bool Build() {
    const int inputs = real_.input_count(), count = inputs + real_.output_count();
    Vector<int> indices;
    int64_t* next = handles_.data() + 1;
    for (int k = 0; k < count; ++k) {
      TfLiteTensor tensor = k < inputs ? real_.input(k) : real_.output(k - inputs);
      const bool has_strings = tensor.type == kTfLiteString;
      if (has_strings) tensor.type = kTfLiteInt64;
      if (k >= inputs) {
        tensor.data = nullptr;
        tensor.dims = NewIntArray(nullptr, 0);
      } else if (has_strings) {
        tensor.data = next;
        tensor.bytes = ElementCount(tensor) * sizeof(int64_t);
        next += ElementCount(tensor);
      }
      if (!tensors_.Push(tensor)) return free(k < inputs ? nullptr : tensor.dims), false;
      if (!tensor.dims || !indices.Push(k)) return false;
    }
    context_.tensors = tensors_.data();
    context_.tensors_size = count;
    node_.inputs = NewIntArray(indices.data(), inputs);
    node_.outputs = NewIntArray(indices.data() + inputs, count - inputs);
    return node_.inputs && node_.outputs;
  }

  bool Write(const TfLiteTensor& result, TfLiteTensor& output) {
    const TfLiteIntArray& dims = *result.dims;
    if (output.type == kTfLiteString) {
      written_ = static_cast<const int64_t*>(result.data);
      const auto source = [](void* context, size_t k) {
        const auto& self = *static_cast<const StandIn*>(context);
        return self.texts_[self.written_[k]];
      };
      return WriteStrings(real_, output, dims.data, dims.size, source, this);
    }
    if (!real_.Resize(output, dims.data, dims.size)) return false;
    if (result.bytes) memcpy(output.data, result.data, result.bytes);
    return true;
  }

  const Node& real_;
  TfLiteContext context_;
  TfLiteNode node_;
  Vector<TfLiteTensor> tensors_;
  // By handle.
  Vector<Text> texts_;
  // Those of the inputs, one after another from place 1.
  Vector<int64_t> handles_;
  const int64_t* written_ = nullptr;
};

}  // namespace

bool RunOnHandles(RunFunction run, Fields* state, const Node& node) {
  StandIn stand_in(node);
  return stand_in.ReadInputs() && stand_in.Run(run, state);
}

bool RunOnOrderedHandles(RunFunction run, Fields* state, const Node& node) {
  StandIn stand_in(node);
  return stand_in.ReadInputs() && stand_in.Order() && stand_in.Run(run, state);
}

}  // namespace tflite_ops
