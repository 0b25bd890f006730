// Ops that choose among given things: classes by their logits, and the order of rows.
#include "kernels/random/seeds.h"
#include "kernels/support/strided_copy.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// The rows read one stream in turn, as TensorFlow's do on one thread.
class ClassChooser {
 protected:
  TFLITE_OPS_SHARED static bool ShapeOutput(const Call& call) {
    const TfLiteTensor& logits = call.input(0);
    int64_t count;
    return call.ReadInteger(1, "num_samples", &count) && call.CheckSize("num_samples", count) &&
           call.CheckSize("the number of classes", Dim(logits, 1), 1) &&
           call.Output(0, Shape::Of(Dim(logits, 0), count));
  }

  TFLITE_OPS_SHARED bool Choose(const Call& call, const Stream& stream) {
    const TfLiteTensor &logits = call.input(0), &output = call.output(0);
    if (call.IsDone()) return true;
    const size_t classes = Dim(logits, 1), count = Dim(output, 1);
    double* const weights = Weights(call);
    if (!weights) return false;
    WordReader reader(stream);
    size_t written = 0;
    for (double* row = weights; row < weights + ElementCount(logits); row += classes) {
      double total = 0;
      for (size_t k = 0; k < classes; ++k) row[k] = total += row[k];
      for (size_t k = 0; k < count; ++k, ++written) {
        const int64_t chosen = CountAtMost(row, classes, reader.UnitDouble() * total);
        if (output.type == kTfLiteInt64) {
          Data<int64_t>(output)[written] = chosen;
        } else {
          Data<int32_t>(output)[written] = chosen;
        }
      }
    }
    return true;
  }

 private:
  // e^logit over the largest of its row, or null. A logit that is not finite has no weight.
  double* Weights(const Call& call) {
    const TfLiteTensor& logits = call.input(0);
    const size_t classes = Dim(logits, 1), size = ElementCount(logits);
    double* const values = call.Reserve<double>(weights_, size);
    if (!values || !call.Cast(logits.type, logits.data, kTfLiteFloat64, values, size)) return {};
    constexpr double kInfinity = __builtin_inf();
    for (double* row = values; row < values + size; row += classes) {
      double largest = -__DBL_MAX__;
      for (size_t k = 0; k < classes; ++k) {
        row[k] = row[k] < kInfinity ? row[k] : -kInfinity;
        largest = Greatest(largest, row[k]);
      }
      for (size_t k = 0; k < classes; ++k) row[k] -= largest;
    }
    return call.Apply("Exp", kTfLiteFloat64, values, kTfLiteFloat64, values, size) ? values
                                                                                   : nullptr;
  }

  // A binary search with no branch on the values, which would be mispredicted half of the time.
  static size_t CountAtMost(const double* sorted, size_t size, double limit) {
    size_t first = 0;
    for (; size > 1; size -= size / 2) first += size / 2 * (sorted[first + size / 2 - 1] <= limit);
    return first + (sorted[first] <= limit);
  }

  Scratch weights_;
};

struct StatelessMultinomial : record::StatelessMultinomial, ClassChooser {
  bool Run(const Call& call) {
    if (call.Defers(1)) return true;
    Stream stream;
    return ShapeOutput(call) &&
           (call.preparing() || (ReadSeed(call, 2, &stream) && Choose(call, stream)));
  }
};

struct Multinomial : record::Multinomial, ClassChooser {
  bool Run(const Call& call) {
    if (call.Defers(1)) return true;
    if (!ShapeOutput(call)) return false;
    if (call.IsDone()) return true;
    const uint64_t rows = Dim(call.output(0), 0), count = Dim(call.output(0), 1);
    const uint64_t words = rows * ((count + 3) / 4 * 4) * 2;
    return Choose(call, state.Take(call, seed, seed2, words * kBlocksPerNumber));
  }

  NodeStream state;
};

// Fisher and Yates's shuffle of the first axis.
class Shuffler {
 protected:
  static uint32_t RowCount(const Call& call) {
    return Rank(call.input(0)) && !call.IsDone() ? Dim(call.input(0), 0) : 1;
  }

  TFLITE_OPS_SHARED bool Shuffle(const Call& call, const Stream& stream) {
    if (call.IsDone()) return true;
    const uint32_t rows = RowCount(call);
    const size_t bytes = BytesFrom(call.input(0), 0) / rows;
    const char* const from = Data(call.input(0));
    char* const to = Data(call.output(0));
    // Rows of one word are swapped themselves, and for any others their numbers are.
    const bool are_words = bytes == 4;
    char* const words = are_words ? to : call.Reserve(order_, rows, 4);
    if (!words) return false;
    for (uint32_t k = 0; k < rows; ++k)
      Store(words + size_t{4} * k, are_words ? Load<uint32_t>(from + size_t{4} * k) : k);
    WordReader reader(stream);
    for (uint32_t k = 0; k < rows; ++k) {
      char *const here = words + size_t{4} * k, *const there =
                                                    here + size_t{4} * (reader.Word() % (rows - k));
      const uint32_t chosen = Load<uint32_t>(there);
      Store(there, Load<uint32_t>(here));
      Store(here, chosen);
    }
    for (size_t k = 0; !are_words && k < rows; ++k) {
      CopyBytes(to + k * bytes, from + Load<uint32_t>(words + 4 * k) * bytes, bytes);
    }
    return true;
  }

 private:
  Scratch order_;
};

struct StatelessShuffle : record::StatelessShuffle, Shuffler {
  bool Run(const Call& call) {
    Stream stream;
    return call.Output(0, Shape(call.input(0))) &&
           (call.preparing() || (ReadKey(call, &stream) && Shuffle(call, stream)));
  }
};

struct RandomShuffle : record::RandomShuffle, Shuffler {
  bool Run(const Call& call) {
    if (!call.Output(0, Shape(call.input(0)))) return false;
    const uint32_t swaps = RowCount(call) - 1;
    return call.preparing() || Shuffle(call, state.Take(call, seed, seed2, (swaps + 3) / 4));
  }

  NodeStream state;
};

// A small Simon cipher permutes the numbers of some width, and is applied until it comes back into
// the range. See Black and Rogaway, "Ciphers with arbitrary finite domains".
struct RandomIndexShuffle : record::RandomIndexShuffle {
  bool Run(const Call& call) {
    const TfLiteTensor &index = call.input(0), &seed = call.input(1), &most = call.input(2);
    const size_t count =
        Greatest(Greatest(ElementCount(index), ElementCount(most)), ElementCount(seed) / 3);
    const bool is_list[] = {Rank(index) > 0, Rank(seed) > 1, Rank(most) > 0};
    bool fits = Dim(seed, Rank(seed) - 1) == 3;
    for (int k = 0; k < 3; ++k) fits &= !is_list[k] || size_t(Dim(call.input(k), 0)) == count;
    if (!fits) return call.Fail("index, max_index and seeds of 3 must be single or of one length");
    if (rounds % 2) return call.Fail("rounds is %d, and must be even", int(rounds));
    const bool is_single = !is_list[0] && !is_list[1] && !is_list[2];
    if (!call.Output(0, is_single ? Shape() : Shape::Of(count))) return false;
    if (call.preparing()) return true;

    const size_t size = TypeSize(index.type);
    const uint64_t sign = IsAmong(index.type, kWideIntegers) ? uint64_t{1} << (8 * size - 1) : 0;
    for (size_t k = 0; k < count; ++k) {
      uint64_t value = At(index, k * is_list[0]);
      const uint64_t last = At(most, k * is_list[2]);
      if (value > last || last & sign) return call.Fail("index %zu is outside [0, max_index]", k);
      if (!k || is_list[1] || is_list[2]) MakeKeys(seed, 3 * k * is_list[1], last);
      do value = Encipher(value);
      while (value > last);
      size == 4 ? Store<uint32_t>(Data(call.output(0)) + 4 * k, value)
                : Store(Data(call.output(0)) + 8 * k, value);
    }
    return true;
  }

  static uint64_t At(const TfLiteTensor& tensor, size_t k) {
    return TypeSize(tensor.type) == 4 ? Load<uint32_t>(Data(tensor) + 4 * k)
                                      : Load<uint64_t>(Data(tensor) + 8 * k);
  }

  void MakeKeys(const TfLiteTensor& seed, size_t first, uint64_t last) {
    // As in TensorFlow, the width is one bit short for a power of two.
    width = last <= 1 << 16 ? 8 : (65 - __builtin_clzll(last - 1)) / 2;
    mask = ~0u >> (32 - width);
    for (int k = 0; k < 3; ++k) keys[k] = At(seed, first + k) & mask;
    uint32_t sequence = 0x192c0ef5 & mask;
    for (int k = 3; k < rounds; ++k, sequence >>= 1) {
      const uint32_t mixed = Rotated(keys[k - 1], width - 3) ^ Rotated(keys[k - 1], width - 4);
      keys[k] = (~3u ^ (sequence & 1) ^ keys[k - 3] ^ mixed) & mask;
    }
  }

  // To the left, with bits to spare above the width.
  uint32_t Rotated(uint32_t x, int count) const { return x << count | x >> (width - count); }

  uint64_t Encipher(uint64_t value) const {
    uint32_t left = value >> width & mask, right = value & mask;
    for (int k = 0; k < rounds; ++k) {
      const uint32_t mixed = (Rotated(right, 1) & Rotated(right, 8)) ^ Rotated(right, 2);
      const uint32_t next = (left ^ mixed ^ keys[k]) & mask;
      left = right, right = next;
    }
    return uint64_t{left} << width | right;
  }

  int width;
  uint32_t mask, keys[1000];
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
