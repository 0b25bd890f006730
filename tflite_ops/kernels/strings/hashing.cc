// The buckets of strings, and the fingerprints of any data.
#include "kernels/strings/hashes.h"
#include "kernels/strings/texts.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <class Hash>
bool ToBuckets(const Call& call, uint64_t buckets, Hash hash) {
  return MeasureStrings(call, [&](size_t k, Text text) {
    return Data<int64_t>(call.output(0))[k] = hash(text) % buckets, true;
  });
}

struct StringToHashBucket : record::StringToHashBucket {
  bool Run(const Call& call) { return ToBuckets(call, num_buckets, Murmur64); }
};

struct StringToHashBucketFast : record::StringToHashBucketFast {
  bool Run(const Call& call) { return ToBuckets(call, num_buckets, Fingerprint64); }
};

struct StringToHashBucketStrong : record::StringToHashBucketStrong {
  bool Run(const Call& call) {
    return ToBuckets(call, num_buckets, [&](Text text) { return SipHash(key[0], key[1], text); });
  }
};

struct Fingerprint : record::Fingerprint {
  bool Run(const Call& call) {
    const TfLiteTensor& data = call.input(0);
    if (!call.Output(0, Shape::Of(Dim(data, 0), 8))) return false;
    if (call.preparing()) return true;
    Text method;
    if (!ReadText(call, 1, &method)) return false;
    if (!(method == "farmhash64")) {
      return call.Fail("method is '%.*s', and must be 'farmhash64'", method.shown(), method.data);
    }
    const char* rows = data.data ? Data(data) : "";
    size_t row_bytes = BytesFrom(data, 1);
    if (data.type == kTfLiteString) {
      Strings texts;
      if (!texts.Read(call, data)) return false;
      uint64_t* const hashes = call.Reserve<uint64_t>(of_strings, texts.size);
      if (!hashes) return false;
      for (size_t k = 0; k < texts.size; ++k) hashes[k] = Fingerprint64(texts[k]);
      rows = of_strings.data(), row_bytes = 8 * Span(data, 1, Rank(data));
    }
    // A row of one string is not hashed a second time.
    const bool is_hashed = data.type == kTfLiteString && row_bytes == 8;
    for (size_t k = 0; k < size_t(Dim(data, 0)); ++k) {
      const Text row = {rows + k * row_bytes, row_bytes};
      const uint64_t hash = is_hashed ? hashing::At(row.data) : Fingerprint64(row);
      memcpy(Data(call.output(0)) + 8 * k, &hash, 8);
    }
    return true;
  }

  Scratch of_strings;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
