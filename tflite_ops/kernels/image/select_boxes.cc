// Non-max suppression of one class: greedy by score, with the earlier box first on a tie.
#include "kernels/image/kept_boxes.h"
#include "kernels/support/kernel.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// A heap of boxes. Each is one integer that orders by score, and then by index in reverse.
class Queue {
 public:
  bool Fill(const float* scores, size_t count, float threshold) {
    if (!keys_.Resize(count + 1)) return false;
    uint64_t* keys = keys_.data();
    size_t size = 0;
    for (size_t k = 0; k < count; ++k) {
      keys[size] = KeyOf(scores[k], k);
      size += scores[k] > threshold;
    }
    size_ = size;
    for (size_t root = size / 2; root-- > 0;) Sink(root, keys[root]);
    return true;
  }

  bool empty() const { return !size_; }
  uint32_t top() const { return ~uint32_t(keys_[0]); }
  void Pop() { Sink(0, keys_[--size_]); }
  void RescoreTop(float score) { Sink(0, KeyOf(score, top())); }

 private:
  static uint64_t KeyOf(float score, uint32_t index) {
    const uint32_t bits = BitCast<uint32_t>(score + 0.0f);
    return uint64_t{bits >> 31 ? ~bits : bits | 1u << 31} << 32 | ~index;
  }

  void Sink(size_t hole, uint64_t key) {
    uint64_t* keys = keys_.data();
    for (size_t child, size = size_; (child = 2 * hole + 1) < size; hole = child) {
      child += (child + 1 < size) & (keys[child + 1] > keys[child]);
      if (keys[child] < key) break;
      keys[hole] = keys[child];
    }
    keys[hole] = key;
  }

  Vector<uint64_t> keys_;
  size_t size_;
};

struct Selector {
  // Input 0 has the boxes, or their overlaps. What the op lacks of inputs 3 to 5 is preset.
  __attribute__((noinline)) bool Run(const Call& call) {
    const TfLiteTensor& boxes = call.input(0);
    const int count = Dim(call.input(1), 0), outputs = call.output_count();
    if (!Shape::Of(count, has_overlaps ? count : 4).Matches(boxes)) {
      return call.Fail("%s has shape %s, which does not go with %d scores",
                       has_overlaps ? "overlaps" : "boxes", ShapeText(boxes).text, count);
    }
    if (outputs > 1 && !call.Output(outputs - 1, Shape())) return false;
    if (pads ? call.Defers(2) : call.Defers()) return true;
    int64_t most;
    if (!call.ReadInteger(2, "max_output_size", &most) ||
        !call.CheckSize("max_output_size", most)) {
      return false;
    }
    if (!call.preparing() && !Select(call, count, Least<size_t>(most, count))) return false;
    const size_t length = pads ? most : selected.size();
    const bool gives_scores = outputs == 3;
    if (!call.Output(0, Shape::Of(length)) ||
        (gives_scores && !call.Output(1, Shape::Of(length)))) {
      return false;
    }
    if (call.preparing()) return true;
    Clear(call.output(0));
    call.Cast(kTfLiteInt32, selected.data(), kTfLiteInt32, Data(call.output(0)), selected.size());
    if (outputs > 1) *Data<int32_t>(call.output(outputs - 1)) = selected.size();
    if (!gives_scores) return true;
    const TfLiteTensor& kept_scores = call.output(1);
    Clear(kept_scores);
    Vector<float> values;
    for (const int32_t index : selected) {
      if (!values.Push(scores[index])) return call.error().OutOfMemory();
    }
    return call.Cast(kTfLiteFloat32, values.data(), kept_scores.type, kept_scores.data,
                     values.size());
  }

  bool Select(const Call& call, size_t count, size_t most) {
    float* limits[] = {&most_overlap, &least_score, &sigma};
    for (int k = 3; k < call.input_count(); ++k) {
      const TfLiteTensor& limit = call.input(k);
      if (!call.Cast(limit.type, limit.data, kTfLiteFloat32, limits[k - 3], 1)) return false;
    }
    if (!has_overlaps && !(most_overlap >= 0 && most_overlap <= 1)) {
      return call.Fail("iou_threshold is %g, and must be from 0 to 1", most_overlap);
    }
    if (suppresses_at_threshold) {
      most_overlap = most_overlap > 0 ? BitCast<float>(BitCast<uint32_t>(most_overlap) - 1) : -1;
    }
    if (!(sigma >= 0)) return call.Fail("soft_nms_sigma is %g, and must be 0 or more", sigma);
    const float* boxes =
        static_cast<const float*>(call.Widen(call.input(0), kTfLiteFloat32, wide_boxes));
    const TfLiteTensor& given = call.input(1);
    if (!boxes) return false;
    if (!scores.Resize(count) || !kept_memory.Resize(KeptBoxes::FloatsFor(most)) ||
        !compared.Assign(sigma > 0 ? count : 0, 0)) {
      return call.error().OutOfMemory();
    }
    if (!call.Cast(given.type, given.data, kTfLiteFloat32, scores.data(), count)) return false;
    if (!queue.Fill(scores.data(), count, least_score)) return call.error().OutOfMemory();
    KeptBoxes kept(kept_memory.data(), most);
    selected.Clear();
    while (selected.size() < most && !queue.empty()) {
      const size_t index = queue.top();
      if (sigma > 0 && Decays(Box(boxes + 4 * index), index, kept)) continue;
      queue.Pop();
      const bool is_selected = has_overlaps ? IsApart(boxes + index * count)
                               : sigma > 0  ? (kept.Keep(Box(boxes + 4 * index)), true)
                                            : kept.Offer(boxes + 4 * index, most_overlap);
      if (is_selected && !selected.Push(index)) return call.error().OutOfMemory();
    }
    return true;
  }

  bool IsApart(const float* overlaps) const {
    for (const int32_t other : selected) {
      if (overlaps[other] > most_overlap) return false;
    }
    return true;
  }

  // Lowers the top box's score by the boxes kept since it was last there. If that changes it, the
  // box takes its new place in the queue.
  bool Decays(const Box& box, size_t index, const KeptBoxes& kept) {
    const float squares = kept.SquaredOverlaps(box, compared[index]);
    compared[index] = kept.count();
    if (!(squares > 0)) return false;
    const float score = scores[index] * traced::Decay(Splat<Vec<float>>(squares / sigma))[0];
    if (score == scores[index]) return false;
    scores[index] = score;
    score > least_score ? queue.RescoreTop(score) : queue.Pop();
    return true;
  }

  // The builtin always does the last two.
  bool has_overlaps, pads, suppresses_at_threshold;
  float most_overlap, least_score = -__builtin_inff(), sigma;
  Queue queue;
  Scratch wide_boxes;
  Vector<float> scores, kept_memory;
  Vector<uint32_t> compared;
  Vector<int32_t> selected;
};

template <class Record>
struct Selecting : Record {
  bool Run(const Call& call) { return selector.Run(call); }

  Selector selector;
};

struct NonMaxSuppression : Selecting<record::NonMaxSuppression> {
  bool Init(const Node&) { return selector.most_overlap = iou_threshold, true; }
};

struct NonMaxSuppressionV2 : Selecting<record::NonMaxSuppressionV2> {};
struct NonMaxSuppressionV3 : Selecting<record::NonMaxSuppressionV3> {};

struct NonMaxSuppressionV4 : Selecting<record::NonMaxSuppressionV4> {
  bool Init(const Node& node) {
    selector.pads = pad_to_max_output_size || node.is_builtin();
    selector.suppresses_at_threshold = node.is_builtin();
    return true;
  }
};

struct NonMaxSuppressionV5 : Selecting<record::NonMaxSuppressionV5> {
  bool Init(const Node&) { return selector.pads = pad_to_max_output_size, true; }
};

struct NonMaxSuppressionWithOverlaps : Selecting<record::NonMaxSuppressionWithOverlaps> {
  bool Init(const Node&) { return selector.has_overlaps = true; }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
