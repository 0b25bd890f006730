// The decoders of connectionist temporal classification. Their input is [time, batch, classes].
#include "kernels/support/combiners.h"
#include "kernels/support/kernel.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr double kImpossible = -__builtin_inf();

// A NaN is passed over, unless it comes first.
template <class T>
__attribute__((noinline)) T Largest(const T* values, size_t count) {
  using V = Vec<T, 64 / sizeof(T)>;
  T largest = values[0];
  if (count >= kLanes<V>) {
    V lanes = Splat<V>(largest);
    Cover<kLanes<V>>(count,
                     [&](size_t k) { lanes = IfLarger::Combine(lanes, Load<V>(values + k)); });
    T each[kLanes<V>];
    Store(each, lanes);
    for (T value : each) largest = Greatest(largest, value);
    return largest;
  }
#pragma nounroll
  for (size_t k = 1; k < count; ++k) largest = Greatest(largest, values[k]);
  return largest;
}

// What both decoders read and write. Each of `paths` results is a sparse tensor.
class Decoder {
 protected:
  bool Start(const Call& call, int64_t paths) {
    const TfLiteTensor& x = call.input(0);
    batch_ = Dim(x, 1), classes_ = Dim(x, 2);
    if (!Dim(x, 0) || !classes_) return call.Fail("the input %s is empty", ShapeText(x).text);
    if (!call.ReadIntegers(1, "sequence_length", batch_, &lengths_)) return false;
    for (size_t k = 0; k < batch_; ++k) {
      if (lengths_[k] > Dim(x, 0)) {
        return call.Fail("sequence_length is %lld, and the input has %d steps",
                         static_cast<long long>(lengths_[k]), Dim(x, 0));
      }
    }
    labels_.Clear();
    return call.Output(3 * paths, Shape::Of(batch_, paths)) &&
           (ends_.Assign(batch_ * paths + 1, 0) || call.error().OutOfMemory());
  }

  bool Write(const Call& call, size_t paths) const {
    for (size_t path = 0; path < paths; ++path) {
      size_t total = 0, longest = 0;
      for (size_t k = path; k < batch_ * paths; k += paths) {
        total += ends_[k + 1] - ends_[k];
        longest = Greatest(longest, ends_[k + 1] - ends_[k]);
      }
      if (!call.Output(path, Shape::Of(total, 2)) || !call.Output(paths + path, Shape::Of(total)) ||
          !call.Output(2 * paths + path, Shape::Of(2))) {
        return false;
      }
      int64_t* indices = Data<int64_t>(call.output(path));
      int64_t* values = Data<int64_t>(call.output(paths + path));
      for (size_t row = 0, k = path; row < batch_; ++row, k += paths) {
#pragma clang loop vectorize(disable) unroll(disable)
        for (size_t at = ends_[k]; at < ends_[k + 1]; ++at) {
          *indices++ = row, *indices++ = at - ends_[k], *values++ = labels_[at];
        }
      }
      int64_t* shape = Data<int64_t>(call.output(2 * paths + path));
      shape[0] = batch_, shape[1] = longest;
    }
    return true;
  }

  size_t batch_, classes_;
  Integers lengths_;
  // Of each path of each sequence, in turn. The first end is 0.
  Vector<int32_t> labels_;
  Vector<size_t> ends_;
};

struct CTCGreedyDecoder : record::CTCGreedyDecoder, Decoder {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    const TfLiteTensor& x = call.input(0);
    const int64_t blank = blank_index + (blank_index < 0 ? Dim(x, 2) : 0);
    if (!Start(call, 1) || !call.CheckIndex("blank_index", blank, classes_)) return false;
    const void* logits = call.Widen(x, x.type, aligned);
    const auto typed = [&](auto zero) {
      using T = decltype(zero);
      for (size_t row = 0; row < batch_; ++row) {
        T cost = 0;
        for (int64_t time = 0, before = -1; time < lengths_[row]; ++time) {
          const T* step = static_cast<const T*>(logits) + (time * batch_ + row) * classes_;
          const T best = Largest(step, classes_);
          const int64_t label = PlaceOf(best, step);
          const bool is_kept = label != blank && !(merge_repeated && label == before);
          if (is_kept && !labels_.Push(label)) return call.error().OutOfMemory();
          cost -= best, before = label;
        }
        Data<T>(call.output(3))[row] = cost;
        ends_[row + 1] = labels_.size();
      }
      return true;
    };
    return logits && ForType<kT>(x.type, typed) && Write(call, 1);
  }

  // The first that it has.
  template <class T>
  size_t PlaceOf(T largest, const T* values) const {
    using V = Vec<T, 32 / sizeof(T)>;
    size_t k = 0;
    if (largest != largest) return 0;
    while (k + kLanes<V> < classes_ && !Any(Load<V>(values + k) == largest)) k += kLanes<V>;
    while (k + 1 < classes_ && values[k] != largest) ++k;
    return k;
  }

  Scratch aligned;
};

// A prefix search, in the logarithms of probabilities and in float64. It prunes in TensorFlow's
// order, which decides some results. But it visits only the labels that could enter the beam, and
// stores only the prefixes that stay in it.
class BeamSearch {
 public:
  // These two, and Append, fail only when out of memory.
  bool Restart(size_t classes, int64_t width) {
    width_ = Least<int64_t>(width, INT32_MAX), log_of_sums_ = 0, sums_ = 1;
    prefixes_.Clear(), beams_.Clear();
    return beam_of_child_.Assign(classes, kNone) && likely_.Resize(classes) &&
           prefixes_.Push({kNone, kNone, kNone, kNone, 0}) &&
           beams_.Push({0, 0, kImpossible, 0, kNone});
  }

  // Overwrites the logits, whose last is the blank's, and one vector after them.
  bool Step(double* logits) { return Shift(logits), Continue(logits) && Extend(logits); }

  bool Append(size_t rank, bool merges, Vector<int32_t>& labels) const {
    const size_t start = labels.size();
    int32_t after = kNone;
    for (int32_t at = beams_[rank].prefix; at; at = prefixes_[at].parent) {
      const int32_t label = prefixes_[at].label;
      if (!(merges && label == after) && !labels.Push(label)) return false;
      after = label;
    }
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t a = start, b = labels.size(); a + 1 < b; ++a) {
      const int32_t label = labels[a];
      labels[a] = labels[--b], labels[b] = label;
    }
    return true;
  }

  size_t size() const { return beams_.size(); }
  double Score(size_t rank) const { return beams_[rank].total - LogOfSums(); }

 private:
  using V = Vec<double>;
  static constexpr int32_t kNone = -1;

  // A node of the tree of all that have been in the beam. `beam` is its rank, if it is there now.
  struct Prefix {
    int32_t parent, label, first_child, sibling, beam;
  };

  // A prefix, or its extension by a label. `blank` and `label` part the total by how paths end.
  struct Beam {
    double total, blank, label;
    int32_t prefix, extension;
  };

  // What a step knows of a beam that it began with. The links are among those beams.
  struct Old {
    double total, blank;
    int32_t prefix, first_child, sibling;
    bool is_in_beam;
  };

  __attribute__((noinline)) double LogOfSums() const {
    return log_of_sums_ + traced::LogOfSum(Splat<V>(sums_))[0];
  }

  // The sum of a step's exponentials divides every beam alike, so that can wait until the end.
  TFLITE_OPS_ALIGNED_STACK void Shift(double* logits) {
    const size_t count = beam_of_child_.size();
    const double largest = Largest(logits, count);
    Store(logits + count, Splat<V>(kImpossible));
    V terms = {};
#pragma nounroll
    for (size_t k = 0; k < count; k += kLanes<V>) {
      const V shifted = Load<V>(logits + k) - largest;
      Store(logits + k, shifted);
      terms += traced::Term(shifted);
    }
    double sum = 0;
    for (int lane = 0; lane < kLanes<V>; ++lane) sum += terms[lane];
    if ((sums_ *= sum) > 1e200) log_of_sums_ = LogOfSums(), sums_ = 1;
  }

  double Before(const Old& parent, int32_t label) const {
    return label == prefixes_[parent.prefix].label ? parent.blank : parent.total;
  }

  // The paths that stay within the prefixes of the beam.
  TFLITE_OPS_ALIGNED_STACK bool Continue(const double* scores) {
    const size_t count = size(), room = count + kLanes<V>;
    if (!old_.Resize(count) || !work_.Assign(3 * room, 0)) return false;
    for (size_t k = 0; k < count; ++k) {
      old_[k] = {beams_[k].total, beams_[k].blank, beams_[k].prefix, kNone, kNone, true};
    }
    double *label = work_.data(), *extended = label + room, *total = extended + room;
    for (size_t k = 0; k < count; ++k) {
      const Prefix& prefix = prefixes_[old_[k].prefix];
      const int32_t parent = prefix.parent == kNone ? kNone : prefixes_[prefix.parent].beam;
      const double score = prefix.label == kNone ? 0 : scores[prefix.label];
      label[k] = beams_[k].label + score;
      extended[k] = parent == kNone ? kImpossible : Before(old_[parent], prefix.label) + score;
      total[k] = beams_[k].blank = old_[k].total + scores[beam_of_child_.size() - 1];
      if (parent != kNone) old_[k].sibling = old_[parent].first_child, old_[parent].first_child = k;
    }
#pragma nounroll
    for (size_t k = 0; k < count; k += kLanes<V>) {
      const auto [by_label, in_all] =
          traced::Ending(Load<V>(label + k), Load<V>(extended + k), Load<V>(total + k));
      Store(label + k, by_label), Store(total + k, in_all);
    }
    for (size_t k = 0; k < count; ++k) beams_[k].label = label[k], beams_[k].total = total[k];
    return true;
  }

  // `beams_` is a heap with the worst first. Puts `beam` in the place of the one at `at`.
  __attribute__((noinline)) void Sink(size_t at, Beam beam, size_t count) {
    Beam* heap = beams_.data();
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
      if (child + 1 < count) child += heap[child + 1].total < heap[child].total;
      if (!(heap[child].total < beam.total)) break;
      heap[at] = heap[child];
    }
    heap[at] = beam;
  }

  void MakeHeap() {
    for (size_t at = size() / 2; at-- > 0;) Sink(at, beams_[at], size());
  }

  double Bar() const { return size() < width_ ? kImpossible : beams_[0].total; }

  bool Admit(const Beam& beam) {
    if (size() < width_) {
      if (!beams_.Push(beam)) return false;
      if (size() == width_) MakeHeap();
      return true;
    }
    if (beams_[0].extension == kNone) old_[prefixes_[beams_[0].prefix].beam].is_in_beam = false;
    return Sink(0, beam, size()), true;
  }

  bool Extend(const double* scores) {
    if (size() == width_) MakeHeap();
    const size_t labels = beam_of_child_.size() - 1;
    const double best = labels ? Largest(scores, labels) : kImpossible;
    // The bar only rises, and the beams only get worse, so this list only shrinks.
    size_t count = 0;
    const double first_bar = Bar(), first_total = old_[0].total;
    for (size_t label = 0; label < labels; ++label) {
      likely_[count] = label;
      count += scores[label] + first_total > first_bar;
    }
    for (Old& parent : old_) {
      if (!(parent.total > Bar())) continue;
      for (int32_t k = parent.first_child; k != kNone; k = old_[k].sibling) {
        beam_of_child_[prefixes_[old_[k].prefix].label] = k;
      }
      // A child that has left the beam by the time of its label is not extended in its turn.
      const auto drop_children_before = [&](int32_t end) {
        for (int32_t k = parent.first_child; k != kNone; k = old_[k].sibling) {
          int32_t& pending = beam_of_child_[prefixes_[old_[k].prefix].label];
          if (prefixes_[old_[k].prefix].label >= end || pending == kNone) continue;
          if (!old_[k].is_in_beam) old_[k].total = kImpossible;
          pending = kNone;
        }
      };
      if (best + parent.total > Bar()) {
        size_t kept = 0;
        for (size_t k = 0; k < count; ++k) {
          const int32_t label = likely_[k];
          if (!(scores[label] + parent.total > Bar())) continue;
          likely_[kept++] = label;
          const double total = scores[label] + Before(parent, label);
          if (beam_of_child_[label] != kNone || !(total > Bar())) continue;
          drop_children_before(label);
          if (!Admit({total, kImpossible, total, parent.prefix, label})) return false;
        }
        count = kept;
      }
      drop_children_before(INT32_MAX);
    }
    return Settle();
  }

  // Sorts the beam, best first, and gives each extension its own prefix.
  bool Settle() {
    if (size() < width_) MakeHeap();
    for (size_t left = size(); --left;) {
      const Beam last = beams_[left];
      beams_[left] = beams_[0];
      Sink(0, last, left);
    }
    for (const Old& each : old_) prefixes_[each.prefix].beam = kNone;
    for (size_t rank = 0; rank < size(); ++rank) {
      Beam& beam = beams_[rank];
      if (beam.extension != kNone) {
        const int32_t first = prefixes_[beam.prefix].first_child;
        int32_t child = first;
        while (child != kNone && prefixes_[child].label != beam.extension) {
          child = prefixes_[child].sibling;
        }
        if (child == kNone) {
          if (prefixes_.size() == INT32_MAX) return false;
          child = prefixes_[beam.prefix].first_child = prefixes_.size();
          if (!prefixes_.Push({beam.prefix, beam.extension, kNone, first, kNone})) return false;
        }
        beam.prefix = child, beam.extension = kNone;
      }
      prefixes_[beam.prefix].beam = rank;
    }
    return true;
  }

  size_t width_;
  double log_of_sums_, sums_;
  Vector<Prefix> prefixes_;
  Vector<Beam> beams_;
  Vector<Old> old_;
  Vector<double> work_;
  // By label, for the parent that is being extended.
  Vector<int32_t> beam_of_child_;
  Vector<int32_t> likely_;
};

struct CTCBeamSearchDecoder : record::CTCBeamSearchDecoder, Decoder {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    const size_t paths = top_paths;
    if (!Start(call, paths)) return false;
    if (!batch_) return Write(call, paths);
    const TfLiteTensor& x = call.input(0);
    double* logits = call.Reserve<double>(step, classes_ + kLanes<Vec<double>>);
    double* scores = static_cast<double*>(call.WideOutput(kTfLiteFloat64, wide_scores, 3 * paths));
    if (!logits || !scores) return false;
    for (size_t row = 0; row < batch_; ++row) {
      if (!search.Restart(classes_, beam_width)) return call.error().OutOfMemory();
      for (int64_t time = 0; time < lengths_[row]; ++time) {
        const char* given = Data(x) + (time * batch_ + row) * BytesFrom(x, 2);
        if (x.type == kTfLiteFloat64) {
          memcpy(logits, given, classes_ * sizeof(double));
        } else {
          for (size_t k = 0; k < classes_; ++k) logits[k] = Load<float>(given + k * sizeof(float));
        }
        if (!search.Step(logits)) return call.error().OutOfMemory();
      }
      if (search.size() < paths) {
        return call.Fail("top_paths is %zu, and the beam holds %zu", paths, search.size());
      }
      for (size_t path = 0; path < paths; ++path) {
        if (!search.Append(path, merge_repeated, labels_)) return call.error().OutOfMemory();
        ends_[row * paths + path + 1] = labels_.size();
        scores[row * paths + path] = search.Score(path);
      }
    }
    return call.Narrow(kTfLiteFloat64, scores, 3 * paths) && Write(call, paths);
  }

  BeamSearch search;
  Scratch step, wide_scores;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
