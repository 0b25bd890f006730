// The candidate samplers. Each draws classes from a distribution of its own, and says how often
// those and the true ones are expected.
#include "elementwise/function.h"
#include "kernels/random/seeds.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

TFLITE_OPS_SHARED bool Map(const Call& call, const char* op, double* values, size_t count) {
  return !count || call.Apply(op, kTfLiteFloat64, values, kTfLiteFloat64, values, count);
}

// Uniform, unless a sampler overrides that.
class CandidateSampler {
 protected:
  template <class Op>
  bool Sample(const Call& call, const Op& op) {
    end_ = op.range_max;
    if (!ShapeOutputs(call, op.num_true, op.num_sampled, op.unique)) return false;
    constexpr uint64_t kBlocksPerCandidate = 512;
    return call.preparing() ||
           Sample(call, op.unique,
                  state_.Take(call, op.seed, op.seed2, op.num_sampled * kBlocksPerCandidate));
  }

  static constexpr size_t kBatch = 64;

  // Before each call's draws.
  virtual bool Start(const Call&) { return true; }

  // Writes the next kBatch classes.
  virtual bool Draw(const Call&, WordReader& reader, int64_t* classes) {
    for (size_t k = 0; k < kBatch; ++k) classes[k] = reader.Below<uint64_t>(end_);
    return true;
  }

  virtual bool FindProbabilities(const Call&, List<int64_t> classes, double* found) {
    for (size_t k = 0; k < classes.size; ++k) found[k] = 1.0 / end_;
    return true;
  }

  // After the draws.
  virtual void Learn(List<int64_t>) {}

  int64_t end_;

 private:
  TFLITE_OPS_SHARED bool ShapeOutputs(const Call& call, int64_t columns, int64_t count,
                                      bool is_unique) const {
    if (Dim(call.input(0), 1) != columns) {
      return call.Fail("true_classes has shape %s, and must have num_true columns",
                       ShapeText(call.input(0)).text);
    }
    if (is_unique && count > end_) return call.Fail("unique needs num_sampled <= range_max");
    return call.Output(0, Shape::Of(count)) && call.Output(1, Shape(call.input(0))) &&
           call.Output(2, Shape::Of(count));
  }

  TFLITE_OPS_SHARED bool Sample(const Call& call, bool is_unique, const Stream& stream) {
    const void* aligned = call.Widen(call.input(0), kTfLiteInt64, aligned_);
    if (!aligned) return false;
    const List<int64_t> given = {static_cast<const int64_t*>(aligned), ElementCount(call.input(0))};
    for (int64_t each : given) {
      if (!call.CheckIndex("the true class", each, end_)) return false;
    }
    const List<int64_t> drawn = {Data<int64_t>(call.output(0)), ElementCount(call.output(0))};
    if (!Start(call) || !DrawAll(call, is_unique, stream) || !Expect(call, given, 1) ||
        !Expect(call, drawn, 2)) {
      return false;
    }
    Learn(given);
    return true;
  }

  bool DrawAll(const Call& call, bool is_unique, const Stream& stream) {
    const size_t count = ElementCount(call.output(0));
    if (is_unique && !seen_.Assign(2 * count, -1)) return call.error().OutOfMemory();
    const uint64_t most_tries = (1 << 22) + uint64_t{2048} * count;
    WordReader reader(stream);
    int64_t batch[kBatch];
    tries_ = 0;
    for (size_t kept = 0; kept < count; ++tries_) {
      if (tries_ == most_tries) return call.Fail("only %zu classes are likely enough", kept);
      if (tries_ % kBatch == 0 && !Draw(call, reader, batch)) return false;
      const int64_t drawn = batch[tries_ % kBatch];
      if (!is_unique || IsNew(drawn)) Data<int64_t>(call.output(0))[kept++] = drawn;
    }
    return true;
  }

  // And notes it, in a hash table that stays half empty.
  bool IsNew(int64_t drawn) {
    size_t slot = (drawn * 0x9E3779B97F4A7C15ull >> 32) * seen_.size() >> 32;
    for (; seen_[slot] >= 0; slot = slot + 1 < seen_.size() ? slot + 1 : 0) {
      if (seen_[slot] == drawn) return false;
    }
    seen_[slot] = drawn;
    return true;
  }

  // p times the tries, or the chance 1 - (1 - p)^tries if some were dropped as repeats.
  TFLITE_OPS_SHARED bool Expect(const Call& call, List<int64_t> classes, int output) {
    const size_t size = classes.size;
    double* const values = call.Reserve<double>(counts_, size);
    if (!values || !FindProbabilities(call, classes, values)) return false;
    const auto scale = [&](double factor) {
      for (size_t k = 0; k < size; ++k) values[k] *= factor;
      return true;
    };
    const bool has_counts = tries_ == ElementCount(call.output(0))
                                ? scale(tries_)
                                : scale(-1) && Map(call, "Log1p", values, size) && scale(tries_) &&
                                      Map(call, "Expm1", values, size) && scale(-1);
    return has_counts && call.Narrow(kTfLiteFloat64, values, output);
  }

  NodeStream state_;
  uint64_t tries_;
  Vector<int64_t> seen_;
  Scratch aligned_, counts_;
};

struct UniformCandidateSampler final : record::UniformCandidateSampler, CandidateSampler {
  bool Run(const Call& call) { return Sample(call, *this); }
};

// log(class + 1) is the floor of a uniform number below log(range_max + 1).
struct LogUniformCandidateSampler final : record::LogUniformCandidateSampler, CandidateSampler {
  bool Run(const Call& call) { return Sample(call, *this); }

  bool Start(const Call& call) override { return Map(call, "Log1p", &(log_of_end = end_), 1); }

  bool Draw(const Call& call, WordReader& reader, int64_t* classes) override {
    double values[kBatch];
    for (double& each : values) each = reader.UnitDouble() * log_of_end;
    if (!Map(call, "Exp", values, kBatch)) return false;
    for (size_t k = 0; k < kBatch; ++k) classes[k] = (uint64_t(values[k]) - 1) % end_;
    return true;
  }

  bool FindProbabilities(const Call& call, List<int64_t> classes, double* found) override {
    for (size_t k = 0; k < classes.size; ++k) found[k] = 1 / (classes[k] + 1.0);
    if (!Map(call, "Log1p", found, classes.size)) return false;
    for (size_t k = 0; k < classes.size; ++k) found[k] /= log_of_end;
    return true;
  }

  double log_of_end;
};

// A class weighs 1, and 1 more for each time that it was true in an earlier call.
struct LearnedUnigramCandidateSampler final : record::LearnedUnigramCandidateSampler,
                                              CandidateSampler {
  bool Run(const Call& call) { return Sample(call, *this); }

  bool Start(const Call& call) override {
    if (sums.size()) return true;
    for (leaves = 1; leaves < size_t(end_);) leaves *= 2;
    if (!sums.Assign(2 * leaves, 0)) return call.error().OutOfMemory();
    for (int64_t k = 0; k < end_; ++k) sums[leaves + k] = 1;
    for (size_t k = leaves - 1; k > 0; --k) sums[k] = sums[2 * k] + sums[2 * k + 1];
    return true;
  }

  bool Draw(const Call&, WordReader& reader, int64_t* classes) override {
    for (size_t k = 0; k < kBatch; ++k) {
      size_t node = 1;
      for (uint32_t rest = reader.Below(sums[1]); node < leaves;) {
        const uint32_t left = sums[2 * node], goes_right = rest >= left;
        rest -= goes_right * left;
        node = 2 * node + goes_right;
      }
      classes[k] = node - leaves;
    }
    return true;
  }

  bool FindProbabilities(const Call&, List<int64_t> classes, double* found) override {
    for (int64_t each : classes) *found++ = double(sums[leaves + each]) / sums[1];
    return true;
  }

  void Learn(List<int64_t> classes) override {
    for (size_t k = 0; k < classes.size && sums[1] < INT32_MAX; ++k) {
      for (size_t node = leaves + classes[k]; node; node /= 2) ++sums[node];
    }
  }

  // A binary tree, in which node k is the sum of nodes 2k and 2k + 1.
  Vector<uint32_t> sums;
  size_t leaves;
};

// Walker's alias method: a uniform class is kept with some chance, or else gives way to another.
struct FixedUnigramCandidateSampler final : record::FixedUnigramCandidateSampler, CandidateSampler {
  struct Entry {
    double weight, share;
    size_t alias;
  };

  bool Run(const Call& call) { return Sample(call, *this); }

  bool Start(const Call& call) override {
    return has_table || (has_table = FindWeights(call) && FindAliases(call));
  }

  // How many of the first ids are in this shard.
  int64_t CountInShard(int64_t ids) const {
    return shard < num_shards && shard < ids ? (ids - shard - 1) / num_shards + 1 : 0;
  }

  bool FindWeights(const Call& call) {
    const int64_t reserved = CountInShard(num_reserved_ids);
    // TensorFlow numbers the unigrams from the count of this shard's reserved ids.
    const int64_t skipped = CountInShard(reserved);
    const int64_t count = reserved + CountInShard(reserved + unigrams.size) - skipped;
    if (count != end_) return call.Fail("range_max must be %lld, for unigrams", (long long)count);
    Vector<double> bases, exponents;
    if (!table.Assign(count, {}) || !bases.Assign(count, 0) ||
        !exponents.Assign(count, distortion)) {
      return call.error().OutOfMemory();
    }
    for (int64_t k = reserved; k < count; ++k) {
      bases[k] = unigrams[shard + (skipped + k - reserved) * num_shards - reserved];
    }
    const int types[] = {kTfLiteFloat64, kTfLiteFloat64, kTfLiteFloat64};
    const void* const operands[] = {bases.data(), exponents.data()};
    Function power;
    Error cause;
    if (!power.Init("Pow", types, 2, nullptr, call.isa(), cause))
      return call.Fail("%s", cause.text());
    if (!power.Run(count, bases.data(), operands)) return call.error().OutOfMemory();
    total = 0;
    for (int64_t k = reserved; k < count; ++k) {
      total += table[k].weight = static_cast<float>(bases[k]);
      if (!(bases[k] >= 0)) return call.Fail("unigrams has a weight of %g", bases[k]);
    }
    return (total > 0 && total <= __FLT_MAX__) || call.Fail("unigrams add up to %g", total);
  }

  bool FindAliases(const Call& call) {
    // Two stacks that grow towards each other: the classes with less than their share, and the
    // rest.
    Vector<size_t> stacks;
    if (!stacks.Resize(table.size())) return call.error().OutOfMemory();
    size_t *poor = stacks.begin(), *rich = stacks.end();
    const auto file = [&](size_t k) { *(table[k].share < 1 ? poor++ : --rich) = k; };
    for (size_t k = 0; k < table.size(); ++k) {
      table[k].share = table[k].weight * table.size() / total;
      table[k].alias = k;
      file(k);
    }
    while (poor > stacks.begin() && rich < stacks.end()) {
      Entry& taker = table[*--poor];
      table[taker.alias = *rich++].share -= 1 - taker.share;
      file(taker.alias);
    }
    return true;
  }

  bool Draw(const Call&, WordReader& reader, int64_t* classes) override {
    for (size_t k = 0; k < kBatch; ++k) {
      const float chance = reader.UnitFloat();
      const uint32_t place = reader.Below<uint32_t>(table.size());
      classes[k] = chance < static_cast<float>(table[place].share) ? place : table[place].alias;
    }
    return true;
  }

  bool FindProbabilities(const Call&, List<int64_t> classes, double* found) override {
    for (int64_t each : classes) *found++ = table[each].weight / total;
    return true;
  }

  Vector<Entry> table;
  double total;
  bool has_table;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
