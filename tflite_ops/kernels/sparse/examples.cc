// Makes dense, sparse and ragged tensors of the features in serialized tf.train.Examples.
#include "kernels/sparse/example_parser.h"
#include "kernels/sparse/results.h"
#include "kernels/sparse/splits.h"
#include "kernels/strings/hashes.h"
#include "kernels/support/strided_copy.h"
#include "kernels/support/strings.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

using example::Values;

// All three ops have their outputs in one order: the indices of the sparse features, their values,
// their shapes, the dense features, the values of the ragged features, and their row splits.
class Examples {
 protected:
  void Start() { keys_.Clear(); }

  // The keys are those of the sparse features, then the dense ones and then the ragged ones.
  bool AddKey(const Call& call, Text key) { return keys_.Push(key) || call.error().OutOfMemory(); }

  __attribute__((noinline)) bool AddKeys(const Call& call, int k, int64_t count) {
    Strings keys;
    if (!keys.Read(call, call.input(k))) return false;
    if (int64_t(keys.size) != count) {
      return call.Fail("there are %zu keys for %d features", keys.size, static_cast<int>(count));
    }
    for (size_t at = 0; at < keys.size; ++at) {
      if (!AddKey(call, keys[at])) return false;
    }
    return true;
  }

  // Input 1 has names for TensorFlow's messages, or none.
  static bool CheckNames(const Call& call) {
    return !ElementCount(call.input(1)) || Shape(call.input(0)).Matches(call.input(1)) ||
           call.Fail("there must be a name for each example, or none");
  }

  // The defaults of the dense features are the last inputs.
  __attribute__((noinline)) bool Parse(const Call& call, int sparse, int dense, int ragged,
                                       List<Dims> shapes) {
    if (shapes.size != size_t(dense) || keys_.size() != size_t(sparse + dense + ragged) ||
        call.output_count() != 3 * sparse + dense + 2 * ragged) {
      return call.Fail("its keys, types and shapes do not describe the same features");
    }
    if (!Find(call, sparse, dense)) return false;
    for (int k = 0; k < sparse; ++k) {
      if (!Read(call, k, sparse + k) || !WriteSparse(call, k, sparse)) return false;
    }
    for (int k = 0; k < dense; ++k) {
      const TfLiteTensor& given = call.input(call.input_count() - dense + k);
      if (!WriteDense(call, sparse + k, 3 * sparse + k, shapes[k], given)) return false;
    }
    // As in TensorFlow, a lone example has no row splits.
    const size_t splits = Rank(call.input(0)) ? rows_ + 1 : 0;
    for (int k = 0; k < ragged; ++k) {
      const int output = 3 * sparse + dense + k;
      if (!Read(call, sparse + dense + k, output) ||
          !Write(call, output, Shape::Of(values_.count()), values_.data()) ||
          !call.Output(output + ragged, Shape::Of(splits))) {
        return false;
      }
      for (size_t row = 0; row < splits; ++row) {
        SetSplit(call.output(output + ragged), row, starts_[row]);
      }
    }
    return true;
  }

 private:
  static constexpr uint32_t kNoKey = UINT32_MAX;

  // The slot in the hash table that has the key, or would.
  uint32_t& SlotOf(Text key) {
    const size_t last = slots_.size() - 1;
    size_t at = Fingerprint64(key) & last;
    while (slots_[at] != kNoKey && !(keys_[slots_[at]] == key)) at = (at + 1) & last;
    return slots_[at];
  }

  // Notes where each example has each feature. Of two with one key, the last counts.
  bool Find(const Call& call, size_t sparse, size_t dense) {
    Strings examples;
    if (!examples.Read(call, call.input(0))) return false;
    rows_ = examples.size;
    size_t slots = 2, places;
    while (slots < 2 * keys_.size()) slots *= 2;
    if (__builtin_mul_overflow(rows_, keys_.size(), &places) || !found_.Assign(places, Text()) ||
        !slots_.Assign(slots, kNoKey) || !starts_.Resize(rows_ + 1)) {
      return call.error().OutOfMemory();
    }
    for (size_t k = 0; k < keys_.size(); ++k) {
      uint32_t& slot = SlotOf(keys_[k]);
      if (slot != kNoKey) {
        return call.Fail("two features have the key '%.*s'", keys_[k].shown(), keys_[k].data);
      }
      slot = k;
    }
    const bool is_batch = Rank(call.input(0));
    for (size_t row = 0; row < rows_; ++row) {
      bool is_sound = true;
      const auto note = [&](Text key, Text feature) {
        const size_t k = SlotOf(key);
        if (k == kNoKey) return;
        is_sound &= example::StartsSoundly(feature);
        // An entry with no type is passed over, but in a batch it empties a sparse or ragged row.
        const bool counts = feature.size || (is_batch && k - sparse >= dense);
        if (counts) found_[k * rows_ + row] = feature;
      };
      if (!example::ForEachFeature(examples[row], note) || !is_sound) {
        return call.Fail("example %zu is not a serialized tf.train.Example", row);
      }
    }
    return true;
  }

  __attribute__((noinline)) bool Blame(const Call& call, size_t feature, size_t row) const {
    const Text key = keys_[feature];
    return call.Fail("the feature '%.*s' of example %zu ", key.shown(), key.data, row);
  }

  bool Append(const Call& call, size_t feature, size_t row) {
    const Values::Outcome outcome = values_.Append(found_[feature * rows_ + row]);
    if (outcome == Values::kRead) return true;
    if (outcome == Values::kOutOfMemory) return call.error().OutOfMemory();
    Blame(call, feature, row);
    call.error().Append(outcome == Values::kMalformed ? "is not a well-formed list of %s"
                                                      : "has another type than %s",
                        TypeName(values_.type()));
    return false;
  }

  // Gathers a feature's values and their row splits, in the type of output k.
  __attribute__((noinline)) bool Read(const Call& call, size_t feature, int k) {
    values_.Reset(call.output(k).type);
    starts_[0] = longest_ = 0;
    for (size_t row = 0; row < rows_; ++row) {
      if (!Append(call, feature, row)) return false;
      starts_[row + 1] = values_.count();
      longest_ = Greatest(longest_, starts_[row + 1] - starts_[row]);
    }
    return true;
  }

  // `items` are as in `Values`.
  __attribute__((noinline)) static bool Write(const Call& call, int k, const Shape& shape,
                                              const char* items) {
    if (call.output(k).type != kTfLiteString) {
      return call.Output(k, shape) && call.Narrow(call.output(k).type, items, k);
    }
    return WriteStrings(call, k, shape,
                        [&](size_t at) { return reinterpret_cast<const Text*>(items)[at]; });
  }

  // A lone example gives results with no axis for the batch.
  Shape Batch(const Call& call) const { return Shape(call.input(0)); }

  bool WriteSparse(const Call& call, int k, int step) const {
    Shape shape = Batch(call);
    shape.Push(longest_);
    if (!OutputSparse(call, values_.count(), shape, k, step)) return false;
    int64_t* index = Data<int64_t>(call.output(k));
    for (size_t row = 0; row < rows_; ++row) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t at = 0; at < starts_[row + 1] - starts_[row]; ++at) {
        if (shape.rank == 2) *index++ = row;
        *index++ = at;
      }
    }
    return Write(call, k + step, Shape::Of(values_.count()), values_.data());
  }

  bool ReadDefault(const Call& call, const TfLiteTensor& given) {
    default_.Reset(given.type);
    bool has_memory = true;
    if (given.type == kTfLiteString) {
      Strings strings;
      if (!strings.Read(call, given)) return false;
      for (size_t k = 0; k < strings.size; ++k) {
        const Text text = strings[k];
        has_memory &= default_.Add(&text, 1);
      }
    } else {
      has_memory = default_.Add(given.data, ElementCount(given));
    }
    return has_memory || call.error().OutOfMemory();
  }

  // If the first size is -1, rows are padded with the default. Else it stands for a missing row.
  bool WriteDense(const Call& call, size_t feature, int k, Dims dims, const TfLiteTensor& given) {
    const Text key = keys_[feature];
    const bool is_padded = dims.rank > 0 && dims.sizes[0] == -1;
    Shape own, shape = Batch(call);
    int64_t stride = 1;
    bool fits = dims.rank >= 0 && dims.rank < kMaxRank && given.type == call.output(k).type;
    for (int axis = 0; fits && axis < dims.rank; ++axis) {
      const int64_t size = is_padded && !axis ? 1 : dims.sizes[axis];
      fits = size >= 0 && size <= INT32_MAX && (stride *= size) <= INT32_MAX;
      own.Push(size), shape.Push(size);
    }
    const size_t defaults = ElementCount(given);
    if (!fits || (is_padded ? defaults != 1 : defaults && !own.Matches(given))) {
      return call.Fail("the feature '%.*s' has no shape that fits its default", key.shown(),
                       key.data);
    }
    if (!ReadDefault(call, given)) return false;
    if (is_padded) return Read(call, feature, k) && WritePadded(call, feature, k, stride, shape);
    values_.Reset(given.type);
    for (size_t row = 0; row < rows_; ++row) {
      const size_t before = values_.count();
      if (found_[feature * rows_ + row].size) {
        if (!Append(call, feature, row)) return false;
      } else if (!defaults) {
        Blame(call, feature, row);
        return call.error().Append("is missing, and has no default"), false;
      } else if (!values_.Add(default_.data(), defaults)) {
        return call.error().OutOfMemory();
      }
      if (const size_t count = values_.count() - before; count != size_t(stride)) {
        Blame(call, feature, row);
        return call.error().Append("has %zu values, and must have %zu", count, size_t(stride)),
               false;
      }
    }
    return Write(call, k, shape, values_.data());
  }

  bool WritePadded(const Call& call, size_t feature, int k, size_t stride, Shape& shape) {
    const size_t size = values_.item_size();
    char *const padded = call.Reserve(padded_, rows_, longest_ * size), *to = padded;
    if (!padded) return false;
    for (size_t row = 0; row < rows_; ++row, to += longest_ * size) {
      const size_t count = starts_[row + 1] - starts_[row];
      if (stride ? count % stride : count) {
        Blame(call, feature, row);
        return call.error().Append("has %zu values, which is no multiple of %zu", count, stride),
               false;
      }
      if (count) memcpy(to, values_.data() + starts_[row] * size, count * size);
      Repeat(to + count * size, default_.data(), size, longest_ - count);
    }
    shape.dims[Rank(call.input(0))] = stride ? longest_ / stride : 0;
    return Write(call, k, shape, padded);
  }

  Vector<Text> keys_;
  Vector<uint32_t> slots_;
  // The message of each feature in each example, or an empty one.
  Vector<Text> found_;
  size_t rows_;
  // Those of the feature at hand.
  Values values_, default_;
  Vector<size_t> starts_;
  size_t longest_;
  Scratch padded_;
};

struct ParseExampleV2 : record::ParseExampleV2, Examples {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    if (sparse_types != num_sparse || ragged_split_types != ragged_value_types) {
      return call.Fail("its lists of types do not describe the same features");
    }
    Start();
    return CheckNames(call) && AddKeys(call, 2, num_sparse) && AddKeys(call, 3, Tdense) &&
           AddKeys(call, 4, ragged_value_types) &&
           Parse(call, num_sparse, Tdense, ragged_value_types, dense_shapes);
  }
};

struct ParseExample : record::ParseExample, Examples {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    Start();
    for (int k = 0; k < Nsparse + Ndense; ++k) {
      if (!AddKeys(call, 2 + k, 1)) return false;
    }
    return CheckNames(call) && Parse(call, Nsparse, Tdense, 0, dense_shapes);
  }
};

struct ParseSingleExample : record::ParseSingleExample, Examples {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    Start();
    for (size_t k = 0, first = sparse_keys.size; k < first + dense_keys.size; ++k) {
      if (!AddKey(call, k < first ? sparse_keys[k] : dense_keys[k - first])) return false;
    }
    return Parse(call, num_sparse, Tdense, 0, dense_shapes);
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
