// Save and Restore. Input 0 is the path, input 1 has the names, and in a V2 op input 2 has slices.
#include "delegate/checkpoint_plan.h"
#include "kernels/checkpoints/safetensors.h"
#include "kernels/support/kernel.h"
#include "kernels/support/strings.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

bool ReadTexts(const Call& call, int k, size_t count, const char* what, Strings* texts) {
  return texts->Read(call, call.input(k)) &&
         (texts->size == count ||
          call.Fail("it has %zu %s, and needs %zu", texts->size, what, count));
}

struct Request {
  __attribute__((noinline)) bool Read(const Call& call, size_t count, bool has_slices) {
    Strings paths, slices;
    if (!ReadTexts(call, 0, 1, "paths", &paths) || !ReadTexts(call, 1, count, "names", &names) ||
        (has_slices && !ReadTexts(call, 2, count, "slices", &slices))) {
      return false;
    }
    for (size_t k = 0; k < slices.size; ++k) {
      if (!slices[k].size) continue;
      return call.Fail("the tensor '%.*s' has a slice, and must be whole", names[k].shown(),
                       names[k].data);
    }
    path = paths[0];
    const CheckpointPlan* plan = CheckpointPlanOf(*call.raw());
    folder = plan ? plan->folder : nullptr;
    return true;
  }

  Text path;
  Strings names;
  const CheckpointFolder* folder;
};

bool SaveAll(const Call& call, bool has_slices) {
  if (call.preparing()) return true;
  Request request;
  if (!request.Read(call, call.input_count() - 2 - has_slices, has_slices)) return false;
  CheckpointWriter writer(call, request.names);
  ConfinedPath place;
  Error cause;
  return (writer.MakeHeader(cause) && place.Find(request.folder, request.path, true, cause) &&
          writer.Write(place, cause)) ||
         call.Fail("cannot write '%.*s': %s", request.path.shown(), request.path.data,
                   cause.text());
}

struct Save : record::Save {
  bool Run(const Call& call) { return SaveAll(call, false); }
};

struct SaveV2 : record::SaveV2 {
  bool Run(const Call& call) { return SaveAll(call, true); }
};

class Restorer {
 protected:
  bool RestoreAll(const Call& call, bool has_slices) {
    CheckpointPlan* const plan = CheckpointPlanOf(*call.raw());
    if (call.preparing()) return ShapeOutputs(call, plan);
    CheckpointReader* reader = plan ? plan->handed_on : nullptr;
    const bool is_first = !reader || !reader->is_open();
    if (is_first) reader = &own_reader_;
    Request request;
    const bool succeeded = request.Read(call, call.output_count(), has_slices) &&
                           (!is_first || OpenForRun(call, request, plan)) &&
                           ReadOutputs(call, request, *reader, *plan);
    if (succeeded && plan->next_in_run) {
      plan->next_in_run->handed_on = reader;
    } else {
      reader->Close();
    }
    return succeeded;
  }

 private:
  static bool ShapeOutputs(const Call& call, const CheckpointPlan* plan) {
    for (int k = 0; k < call.output_count(); ++k) {
      const ExpectedShape* expected = plan ? ExpectedOf(*plan, k) : nullptr;
      bool is_fixed = expected && expected->has_rank;
      Shape shape;
      for (size_t axis = 0; is_fixed && axis < expected->dims.size(); ++axis) {
        is_fixed = expected->dims[axis] >= 0;
        shape.Push(expected->dims[axis]);
      }
      if (!is_fixed) {
        call.MakeDynamic(call.output(k));
      } else if (!call.Output(k, shape)) {
        return false;
      }
    }
    return true;
  }

  static const ExpectedShape* ExpectedOf(const CheckpointPlan& plan, size_t k) {
    return k < plan.shapes.size() ? &plan.shapes[k] : nullptr;
  }

  __attribute__((noinline)) static bool Refuse(const Call& call, Text path, Text name,
                                               const Error& cause) {
    return call.Fail("cannot read the tensor '%.*s' from '%.*s': %s", name.shown(), name.data,
                     path.shown(), path.data, cause.text());
  }

  // Checks what the later nodes of the run will read too, as far as their names are constants.
  bool OpenForRun(const Call& call, const Request& request, const CheckpointPlan* plan) {
    ConfinedPath place;
    Error cause;
    if (!place.Find(request.folder, request.path, false, cause) ||
        !own_reader_.Open(place, cause)) {
      return Refuse(call, request.path, request.names[0], cause);
    }
    const TfLiteTensor* const tensors = call.context()->tensors;
    while ((plan = plan->next_in_run)) {
      const TfLiteTensor& given = tensors[plan->inputs->data[1]];
      if (given.type != kTfLiteString || !IsConstant(given)) continue;
      Strings names;
      if (!CheckShape(given.dims->data, Rank(given), kTfLiteInt32, call.error()) ||
          !names.Read(call, given)) {
        return false;
      }
      for (size_t k = 0; k < Least(names.size, plan->shapes.size()); ++k) {
        const TfLiteType type = tensors[plan->outputs->data[k]].type;
        if (!FindFitting(own_reader_, names[k], type, ExpectedOf(*plan, k), cause)) {
          return Refuse(call, request.path, names[k], cause);
        }
      }
    }
    return true;
  }

  __attribute__((noinline)) static const StoredTensor* FindFitting(CheckpointReader& reader,
                                                                   Text name, TfLiteType type,
                                                                   const ExpectedShape* expected,
                                                                   Error& error) {
    const StoredTensor* found = reader.Find(name, type, error);
    if (!found || !expected) return found;
    const int* dims = reader.DimsOf(*found);
    const Vector<int>& wanted = expected->dims;
    bool fits = wanted.size() == found->rank;
    for (size_t axis = 0; fits && axis < found->rank; ++axis) {
      fits = wanted[axis] < 0 || wanted[axis] == dims[axis];
    }
    const ShapeText shape(dims, found->rank);
    if (expected->has_rank && !fits) {
      error.Fail("it has the shape %s, where the model needs %s", shape.text,
                 ShapeText(wanted.data(), wanted.size()).text);
      return nullptr;
    }
    const auto count = static_cast<int64_t>(ElementCount(dims, found->rank));
    if (expected->count < 0 || expected->count == count) return found;
    error.Fail("it has the shape %s, where the model needs %lld values", shape.text,
               static_cast<long long>(expected->count));
    return nullptr;
  }

  static bool ReadOutputs(const Call& call, const Request& request, CheckpointReader& reader,
                          const CheckpointPlan& plan) {
    Error cause;
    for (int k = 0; k < call.output_count(); ++k) {
      const TfLiteTensor& output = call.output(k);
      const Text name = request.names[k];
      const StoredTensor* found =
          FindFitting(reader, name, output.type, ExpectedOf(plan, k), cause);
      if (!found) return Refuse(call, request.path, name, cause);
      Shape shape;
      for (size_t axis = 0; axis < found->rank; ++axis) shape.Push(reader.DimsOf(*found)[axis]);
      if (!call.Output(k, shape)) return false;
      if (!reader.Read(*found, output.data, cause)) return Refuse(call, request.path, name, cause);
      // Kernels count on a bool being 0 or 1.
      const size_t flags = output.type == kTfLiteBool ? ElementCount(output) : 0;
      for (size_t at = 0; at < flags; ++at) Data(output)[at] = Data(output)[at] != 0;
    }
    return true;
  }

  CheckpointReader own_reader_;
};

struct Restore : record::Restore, Restorer {
  bool Run(const Call& call) { return RestoreAll(call, false); }
};

struct RestoreV2 : record::RestoreV2, Restorer {
  bool Run(const Call& call) { return RestoreAll(call, true); }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
