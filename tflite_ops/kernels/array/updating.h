// Scatters that change a tensor where it lies, be it an output or a variable.
#ifndef TFLITE_OPS_KERNELS_ARRAY_UPDATING_H_
#define TFLITE_OPS_KERNELS_ARRAY_UPDATING_H_

#include "kernels/array/scatter.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// Null for Replace, which needs no type.
using CombinerFinder = Scatter::Combiner (*)(TfLiteType);

struct Replace {};

template <class Op, uint32_t kTypes>
constexpr CombinerFinder kFinder = CombinerOf<Op, kTypes>;

template <uint32_t kTypes>
constexpr CombinerFinder kFinder<Replace, kTypes> = nullptr;

class Updater {
 public:
  // Combines `updates` with the slices of `target` that its first `depth` axes pick. `run` gets
  // the scatter that does so.
  template <class Run>
  bool Update(const Call& call, const TfLiteTensor& target, int depth, const TfLiteTensor& updates,
              CombinerFinder find, Run run) {
    const TfLiteType type = find ? Computed(target.type) : target.type;
    const size_t bytes = Span(target, depth, Rank(target)) * TypeSize(type);
    void* to = const_cast<void*>(call.Widen(target, type, wide_target_));
    const char* from = static_cast<const char*>(call.Widen(updates, type, wide_updates_));
    return to && from &&
           run(Scatter{find ? find(type) : Replacer(bytes), to, Span(target, 0, depth), bytes,
                       from}) &&
           call.Cast(type, to, target.type, target.data, ElementCount(target));
  }

  // The last axis of `picks` holds the indices of one slice.
  TFLITE_OPS_SHARED bool UpdateNd(const Call& call, const TfLiteTensor& target, int picks_input,
                                  const TfLiteTensor& updates, CombinerFinder find, Text policy) {
    const TfLiteTensor& picks = call.input(picks_input);
    const int outer = Rank(picks) - 1, depth = Dim(picks, outer);
    const size_t count = Span(picks, 0, outer);
    if (depth > Rank(target) || !Shape::Joining(picks, outer, target, depth).Matches(updates)) {
      return Mismatch(call, target, picks, updates);
    }
    if (count && !(depth && ElementCount(target))) {
      return call.Fail("indices of shape %s pick nothing from shape %s", ShapeText(picks).text,
                       ShapeText(target).text);
    }
    Integers indices;
    if (!call.ReadIntegers(picks_input, "indices", &indices)) return false;
    const Refused refused = policy == "IGNORE" ? kNoIndices : kBadIndices;
    const auto locate = [&](size_t first, size_t size, int64_t* __restrict rows) {
      for (size_t at = first * depth; size--; at += depth) {
        uint64_t row = 0;
        for (int axis = 0; axis < depth; ++axis) {
          const uint64_t index = indices[at + axis], end = Dim(target, axis);
          row = row * end + index;
          if (index < end) continue;
          if (refused) return call.CheckIndex("index", index, end);
          row = -1;
          break;
        }
        *rows++ = row;
      }
      return true;
    };
    return Update(call, target, depth, updates, find, [&](Scatter scatter) {
      return depth == 1 ? scatter.Run(call, "index", indices, refused) : scatter.Run(count, locate);
    });
  }

  static bool Mismatch(const Call& call, const TfLiteTensor& target, const TfLiteTensor& picks,
                       const TfLiteTensor& updates) {
    return call.Fail("updates of shape %s do not fit indices of shape %s into shape %s",
                     ShapeText(updates).text, ShapeText(picks).text, ShapeText(target).text);
  }

 private:
  Scratch wide_target_, wide_updates_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_ARRAY_UPDATING_H_
