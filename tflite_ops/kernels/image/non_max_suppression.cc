// CombinedNonMaxSuppression: greedy suppression within each class, then the best of all classes.
//
// Only the highest scores of a class are ever looked at. In a heap, where those lie depends on how
// many lower ones came before them, and not on their values. So one vector pass over the scores
// notes those above a cutoff, with their places, and the rest of the heap is placeholders. Should
// suppression use up what was noted, that class is done again in full.
#include "kernels/image/kept_boxes.h"
#include "kernels/image/ranking.h"
#include "kernels/support/combiners.h"
#include "kernels/support/kernel.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr size_t kVector = kLanes<Vec<float>>;
constexpr float kInfinity = __builtin_inff();
// No candidate has this score, since each is above a threshold.
constexpr Scored kPlaceholder = {-kInfinity, 0};

// A score above its class's cutoff. `place` counts the class's earlier candidates.
struct Note {
  Scored candidate;
  uint32_t place, next;
};

struct Chain {
  uint32_t first, last;
};

struct CombinedNonMaxSuppression : record::CombinedNonMaxSuppression {
  bool Run(const Call& call) {
    const TfLiteTensor &boxes = call.input(0), &scores = call.input(1);
    const int images = Dim(scores, 0), variants = Dim(boxes, 2) == 1 ? 1 : Dim(scores, 2);
    box_count = Dim(scores, 1);
    classes = Dim(scores, 2);
    if (!Shape::Of(images, box_count, variants, 4).Matches(boxes)) {
      return call.Fail("boxes has shape %s, which does not go with scores of shape %s",
                       ShapeText(boxes).text, ShapeText(scores).text);
    }
    if (call.Defers(2, 2)) return true;
    int64_t per_class, total;
    if (!call.ReadInteger(2, "max_output_size_per_class", &per_class) ||
        !call.CheckSize("max_output_size_per_class", per_class, 1) ||
        !call.ReadInteger(3, "max_total_size", &total) ||
        !call.CheckSize("max_total_size", total, 1) ||
        !call.CheckSize("the number of scores in an image", Span(scores, 1, 3))) {
      return false;
    }
    if (pad_per_class) total = Least(total, per_class * int64_t(classes));
    if (!call.Output(0, Shape::Of(images, total, 4)) || !call.Output(1, Shape::Of(images, total)) ||
        !call.Output(2, Shape::Of(images, total)) || !call.Output(3, Shape::Of(images))) {
      return false;
    }
    if (call.preparing()) return true;
    iou_threshold = *Data<float>(call.input(4));
    score_threshold = *Data<float>(call.input(5));
    if (!(iou_threshold >= 0 && iou_threshold <= 1)) {
      return call.Fail("iou_threshold is %g, and must be from 0 to 1", iou_threshold);
    }
    for (int k = 0; k < 4; ++k) {
      const size_t bytes = BytesFrom(call.output(k), 0);
      if (bytes) memset(call.output(k).data, 0, bytes);
    }
    if (!ElementCount(scores)) return true;
    class_limit = Least<size_t>(per_class, box_count);
    shares_boxes = variants == 1;
    for (int image = 0; image < images; ++image) {
      image_boxes = Data<float>(boxes) + image * Span(boxes, 1, 4);
      image_scores = Data<float>(scores) + image * Span(scores, 1, 3);
      if (!Detect(call, image, total)) return false;
    }
    return true;
  }

  // `index` is that of a score in its image.
  const float* BoxOf(uint32_t index) const {
    return image_boxes + size_t{4} * (shares_boxes ? index / uint32_t(classes) : index);
  }

  bool Detect(const Call& call, size_t image, size_t total) {
    const size_t slots = classes * class_limit;
    notes.Clear();
    // Note 0 ends each chain.
    if (!(notes.Push({}) && chains.Assign(classes, {}) && counts.Assign(classes + kVector, 0) &&
          cutoffs.Assign(classes + kVector, kInfinity) && heap.Resize(box_count) &&
          kept.Resize(KeptBoxes::FloatsFor(class_limit)) && results.Assign(slots, kPlaceholder) &&
          (classes >= kVector ? NoteScores<kVector>()
           : classes >= 4     ? NoteScores<4>()
                              : NoteScores<1>()))) {
      return call.error().OutOfMemory();
    }
    size_t found = 0;
    for (size_t label = 0; label < classes; ++label) found += SuppressClass(label);
    found = Least(found, total);
    SortDescending(results.data(), slots, found);
    Data<int32_t>(call.output(3))[image] = found;
    for (size_t k = 0, at = image * total; k < found; ++k, ++at) {
      const float* box = BoxOf(results[k].index);
      for (int side = 0; side < 4; ++side) {
        Data<float>(call.output(0))[4 * at + side] =
            clip_boxes ? Greatest(Least(box[side], 1.0f), 0.0f) : box[side];
      }
      Data<float>(call.output(1))[at] = results[k].score;
      Data<float>(call.output(2))[at] = results[k].index % classes;
    }
    return true;
  }

  // A cutoff is the least of the maxima of many groups of boxes, so about as many scores as there
  // are groups, times its logarithm, lie above it.
  template <int kRun>
  void ChooseCutoffs() {
    using Run = Vec<float, kRun>;
    const size_t groups = class_limit + 8, per_group = box_count / groups;
    bool matters = true;
    for (size_t group = 0; group < groups && matters; ++group) {
      matters = false;
      Cover<kRun>(classes, [&](size_t label) {
        Run largest = Splat<Run>(score_threshold);
#pragma nounroll
        for (size_t k = 0; k < per_group; ++k) {
          const Run scores = Load<Run>(image_scores + (k * groups + group) * classes + label);
          largest = scores > largest ? scores : largest;
        }
        const Run cutoff = AtMost(largest, Load<Run>(&cutoffs[label]));
        Store(&cutoffs[label], cutoff);
        matters |= Any(cutoff > score_threshold);
      });
    }
  }

  template <int kRun>
  bool NoteScores() {
    using Run = Vec<float, kRun>;
    using Counts = Vec<int32_t, kRun>;
    ChooseCutoffs<kRun>();
    const size_t width = classes, last = width - kRun;
    const float* cutoff = cutoffs.data();
    int32_t* count = counts.data();
    const Run threshold = Splat<Run>(score_threshold);
    // The last run overlaps the one before it, and counts only its own lanes.
    Counts own_lanes;
    for (int lane = 0; lane < kRun; ++lane) own_lanes[lane] = lane < int(-width % kRun) ? 0 : -1;
    for (size_t first = 0, end = box_count * width; first < end; first += width) {
      const float* row = image_scores + first;
      Counts passes = {};
      Cover<kRun>(width, [&](size_t label) { passes |= Load<Run>(row + label) > threshold; });
      if (!Any(passes)) continue;
      for (size_t next = 0; next < width; next += kRun) {
        const size_t label = Least(next, last);
        const Run scores = Load<Run>(row + label);
        const Counts lanes = next > last ? own_lanes : ~Counts{};
        const Counts is_noted = (scores > Load<Run>(cutoff + label)) & lanes;
        for (uint32_t bits = LaneBits(is_noted); bits; bits &= bits - 1) {
          const size_t noted = label + __builtin_ctz(bits);
          if (!AddNote(noted, {row[noted], uint32_t(first + noted)})) return false;
        }
        Store(count + label, Load<Counts>(count + label) - ((scores > threshold) & lanes));
      }
    }
    return true;
  }

  template <class Mask>
  static uint32_t LaneBits(Mask mask) {
    if (!Any(mask)) return 0;
    Mask bits;
    for (int lane = 0; lane < kLanes<Mask>; ++lane) bits[lane] = 1 << lane;
    return __builtin_reduce_or(mask & bits);
  }

  bool AddNote(size_t label, Scored candidate) {
    Chain& chain = chains[label];
    (chain.first ? notes[chain.last].next : chain.first) = notes.size();
    chain.last = notes.size();
    return notes.Push({candidate, uint32_t(counts[label]), 0});
  }

  // Returns how many boxes the class keeps.
  size_t SuppressClass(size_t label) {
    for (int32_t k = 0; k < counts[label]; ++k) heap[k] = kPlaceholder;
    for (uint32_t k = chains[label].first; k; k = notes[k].next) {
      SiftUp(heap.data(), notes[k].place, notes[k].candidate);
    }
    size_t found;
    if (DrainHeap(label, &found)) return found;
    for (size_t index = label, place = 0; index < box_count * classes; index += classes) {
      const float score = image_scores[index];
      if (score > score_threshold) SiftUp(heap.data(), place++, {score, uint32_t(index)});
    }
    DrainHeap(label, &found);
    return found;
  }

  // Fails on reaching a placeholder.
  __attribute__((noinline)) bool DrainHeap(size_t label, size_t* found) {
    KeptBoxes boxes(kept.data(), class_limit);
    *found = 0;
    for (size_t size = counts[label]; size > 0 && *found < class_limit; --size) {
      const Scored best = PopHeap(heap.data(), size);
      if (best.score == kPlaceholder.score) return false;
      if (boxes.Offer(BoxOf(best.index), iou_threshold)) {
        results[label * class_limit + (*found)++] = best;
      }
    }
    return true;
  }

  bool shares_boxes;
  size_t box_count, classes, class_limit;
  float iou_threshold, score_threshold;
  const float *image_boxes, *image_scores;
  Vector<float> cutoffs, kept;
  Vector<int32_t> counts;
  Vector<Note> notes;
  Vector<Chain> chains;
  Vector<Scored> heap, results;
};

}  // namespace

}  // namespace tflite_ops::TFLITE_OPS_ISA
