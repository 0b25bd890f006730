// Feature crosses: in each row, every way to take one feature from each column, joined or hashed.
#include "kernels/array/sparse.h"
#include "kernels/sparse/splits.h"
#include "kernels/strings/hashes.h"
#include "kernels/support/strings.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr Text kSeparator = {"_X_", 3};

// How features become one number. The newer op has no key, and may use the strong hash.
struct Hashing {
  int64_t buckets;
  const int64_t* key;
  const Integers* salt;
};

class Crosses {
 protected:
  void Start() { columns_.Clear(), starts_.Clear(), rows_ = 0; }

  bool AddDense(const Call& call, int k) {
    const TfLiteTensor& values = call.input(k);
    size_t* starts = Add(call, values, Dim(values, 0), false);
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t row = 0; starts && row <= rows_; ++row) starts[row] = row * Dim(values, 1);
    return starts;
  }

  bool AddRagged(const Call& call, int values_input, int splits_input) {
    const TfLiteTensor& values = call.input(values_input);
    Splits splits;
    if (!splits.Read(call, splits_input, ElementCount(values))) return false;
    size_t* starts = Add(call, values, splits.rows(), false);
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t row = 0; starts && row <= rows_; ++row) starts[row] = splits.Start(row);
    return starts;
  }

  // Its indices, values and shape are `step` inputs apart.
  bool AddSparse(const Call& call, int first_input, int step) {
    Sparse x;
    if (!x.Read(call, first_input, 1, step)) return false;
    if (x.shape.rank != 2) return call.Fail("a sparse input must have rank 2");
    size_t *starts = Add(call, call.input(first_input + step), x.shape.dims[0], true), k = 0;
    if (!starts) return false;
    for (size_t row = 0; row <= rows_; ++row) {
      starts[row] = k;
      while (k < x.count && size_t(x.Index(k, 0)) == row) ++k;
    }
    return k == x.count || call.Fail("sparse index %zu is out of order", k);
  }

  // The sparse columns and then the dense ones, as the three sparse ops have them.
  bool AddAll(const Call& call, int64_t sparse, int64_t sparse_values, int64_t dense) {
    if (sparse != sparse_values) return call.Fail("each sparse input must have three parts");
    Start();
    for (int k = 0; k < sparse; ++k) {
      if (!AddSparse(call, k, sparse)) return false;
    }
    for (int k = 0; k < dense; ++k) {
      if (!AddDense(call, 3 * sparse + k)) return false;
    }
    return true;
  }

  // Before `Hash` or `Join`. Output k gets the row splits.
  bool WriteSplits(const Call& call, int k) {
    if (!Count(call) || !call.Output(k, Shape::Of(int64_t(rows_) + 1))) return false;
    for (size_t row = 0, start = 0; row <= rows_; start += lengths_[row++]) {
      SetSplit(call.output(k), row, start);
    }
    return true;
  }

  // Likewise, for the indices and the shape of a sparse result.
  bool WriteIndices(const Call& call) {
    if (!Count(call) || !call.Output(0, Shape::Of(total_, 2)) || !call.Output(2, Shape::Of(2))) {
      return false;
    }
    int64_t *index = Data<int64_t>(call.output(0)), shape[] = {int64_t(rows_), 0};
    for (size_t row = 0; row < rows_; ++row) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t k = 0; k < lengths_[row]; ++k) *index++ = row, *index++ = k;
      shape[1] = Greatest<int64_t>(shape[1], lengths_[row]);
    }
    return call.Narrow(kTfLiteInt64, shape, 2);
  }

  bool Hash(const Call& call, int k, Hashing hashing) {
    uint64_t* hashes = call.Reserve<uint64_t>(features_, feature_count());
    if (!hashes || !call.Output(k, Shape::Of(total_))) return false;
    for (const Column& column : columns_) {
      if (!HashFeatures(call, column, hashing, hashes + column.offset)) return false;
    }
    const uint64_t buckets = hashing.buckets > 0 ? hashing.buckets : INT64_MAX;
    int64_t* to = Data<int64_t>(call.output(k));
    ForEachCross([&] {
      const Column* column = columns_.begin();
      uint64_t hash = hashing.key ? *hashing.key : hashes[column++->pick];
      for (; column < columns_.end(); ++column) hash = FingerprintCat64(hash, hashes[column->pick]);
      *to++ = hash % buckets;
    });
    return true;
  }

  bool Join(const Call& call, int k, Text separator) {
    const size_t count = feature_count();
    Text* texts = call.Reserve<Text>(features_, count);
    char* digits = call.Reserve(digits_, count, kMostDigits);
    uint32_t* ends = call.Reserve<uint32_t>(ends_, total_ + 1);
    if (!texts || !digits || !ends) return false;
    for (const Column& column : columns_) {
      const size_t at = column.offset;
      if (!SpellFeatures(call, *column.values, texts + at, digits + at * kMostDigits)) return false;
    }
    uint64_t bytes = 0;
    uint32_t* end = ends;
    *end = 0;
    ForEachCross([&] {
      for (const Column& column : columns_) bytes += texts[column.pick].size + separator.size;
      *++end = static_cast<uint32_t>(bytes -= separator.size);
    });
    if (bytes > INT32_MAX) return call.Fail("the crosses are past TFLite's limit of 2 GB");
    char *const joined = call.Reserve<char>(joined_, bytes), *to = joined;
    if (!joined) return false;
    const auto append = [&](Text text) { memcpy(to, text.data, text.size), to += text.size; };
    ForEachCross([&] {
      for (const Column& column : columns_) {
        if (&column != columns_.begin()) append(separator);
        append(texts[column.pick]);
      }
    });
    return WriteStrings(call, k, Shape::Of(total_), [&](size_t at) {
      return Text{joined + ends[at], ends[at + 1] - ends[at]};
    });
  }

  bool HashOrJoin(const Call& call, int k, int64_t buckets, int64_t key) {
    return call.output(k).type == kTfLiteString ? Join(call, k, kSeparator)
                                                : Hash(call, k, {buckets, &key, nullptr});
  }

 private:
  static constexpr size_t kMostDigits = 20;

  // Features are numbered through all columns, each from its `offset`.
  struct Column {
    const TfLiteTensor* values;
    bool is_sparse;
    size_t offset;
    // Those of the current row, and the one in the current cross.
    size_t first, end, pick;
  };

  size_t feature_count() const {
    if (!columns_.size()) return 0;
    return columns_.end()[-1].offset + ElementCount(*columns_.end()[-1].values);
  }

  // Gives the room for the column's row splits, or null.
  __attribute__((noinline)) size_t* Add(const Call& call, const TfLiteTensor& values, int64_t rows,
                                        bool is_sparse) {
    if (!call.CheckSize("the number of rows", rows)) return nullptr;
    if (columns_.size() && size_t(rows) != rows_) {
      return call.Fail("one input has %zu rows, and another %zu", rows_, size_t(rows)), nullptr;
    }
    rows_ = rows;
    const size_t used = starts_.size(), offset = feature_count();
    size_t end;
    if (__builtin_add_overflow(offset, ElementCount(values), &end) ||
        !starts_.Resize(used + rows_ + 1) ||
        !columns_.Push({&values, is_sparse, offset, 0, 0, 0})) {
      return call.error().OutOfMemory(), nullptr;
    }
    return &starts_[used];
  }

  void Enter(size_t row) {
    const size_t* start = &starts_[row];
    for (Column& column : columns_) {
      column.pick = column.first = column.offset + start[0];
      column.end = column.offset + start[1];
      if (&column + 1 < columns_.end()) start += rows_ + 1;
    }
  }

  __attribute__((noinline)) bool Count(const Call& call) {
    constexpr uint64_t kTooMany = uint64_t{INT32_MAX} + 1;
    if (!lengths_.Resize(rows_ + 1)) return call.error().OutOfMemory();
    uint64_t total = lengths_[rows_] = 0;
    for (size_t row = 0; row < rows_; ++row) {
      Enter(row);
      uint64_t length = 1;
      for (const Column& column : columns_) {
        length = Least(length * (column.end - column.first), kTooMany);
      }
      total += lengths_[row] = static_cast<uint32_t>(length);
    }
    total_ = total;
    return total < kTooMany || call.Fail("there are more than %d crosses", INT32_MAX);
  }

  // The last column changes fastest.
  template <class Visit>
  void ForEachCross(Visit visit) {
    for (size_t row = 0; row < rows_; ++row) {
      Enter(row);
      for (size_t left = lengths_[row]; left--;) {
        visit();
        Column* column = columns_.end() - 1;
        for (; left && ++column->pick == column->end; --column) column->pick = column->first;
      }
    }
  }

  static bool HashFeatures(const Call& call, const Column& column, Hashing hashing, uint64_t* to) {
    const TfLiteTensor& values = *column.values;
    const bool has_strings = values.type == kTfLiteString;
    if (!has_strings && (hashing.key || !(column.is_sparse || hashing.salt))) {
      return call.Cast(kTfLiteInt64, values.data, kTfLiteInt64, to, ElementCount(values));
    }
    Strings strings;
    if (has_strings && !strings.Read(call, values)) return false;
    for (size_t k = 0, count = ElementCount(values); k < count; ++k) {
      // Of an integer, TensorFlow hashes the low half alone.
      const Text text = has_strings ? strings[k] : Text{Data(values) + 8 * k, 4};
      const Integers* salt = hashing.salt;
      to[k] = salt ? SipHash((*salt)[0], (*salt)[1], text) : Fingerprint64(text);
    }
    return true;
  }

  static bool SpellFeatures(const Call& call, const TfLiteTensor& values, Text* to, char* digits) {
    const size_t count = ElementCount(values);
    if (values.type == kTfLiteString) {
      Strings strings;
      if (!strings.Read(call, values)) return false;
      for (size_t k = 0; k < count; ++k) to[k] = strings[k];
      return true;
    }
    const Integers numbers = {Data(values), count, kTfLiteInt64};
    for (size_t k = 0; k < count; ++k) {
      char* first = digits += kMostDigits;
      uint64_t rest = numbers[k] < 0 ? -uint64_t(numbers[k]) : numbers[k];
      do *--first = static_cast<char>('0' + rest % 10);
      while (rest /= 10);
      if (numbers[k] < 0) *--first = '-';
      to[k] = {first, size_t(digits - first)};
    }
    return true;
  }

  Vector<Column> columns_;
  // The row splits of each column in turn.
  Vector<size_t> starts_;
  // The number of crosses in each row.
  Vector<uint32_t> lengths_;
  size_t rows_, total_;
  Scratch features_, digits_, ends_, joined_;
};

struct SparseCross : record::SparseCross, Crosses {
  bool Run(const Call& call) {
    return call.Defers() || (AddAll(call, N, sparse_types, dense_types) && WriteIndices(call) &&
                             HashOrJoin(call, 1, num_buckets, hash_key));
  }
};

struct SparseCrossV2 : record::SparseCrossV2, Crosses {
  bool Run(const Call& call) {
    Strings separator;
    return call.Defers() || (separator.Read(call, call.input(call.input_count() - 1)) &&
                             AddAll(call, N, sparse_types, dense_types) && WriteIndices(call) &&
                             Join(call, 1, separator[0]));
  }
};

struct SparseCrossHashed : record::SparseCrossHashed, Crosses {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    const int last = call.input_count() - 1;
    if (ElementCount(call.input(last - 1)) != 1) return call.Fail("strong_hash must be one value");
    const bool is_strong = *Data(call.input(last - 1));
    int64_t buckets;
    Integers salt;
    return call.ReadInteger(last - 2, "num_buckets", &buckets) &&
           call.ReadIntegers(last, "salt", 2, &salt) &&
           AddAll(call, N, sparse_types, dense_types) && WriteIndices(call) &&
           Hash(call, 1, {buckets, nullptr, is_strong ? &salt : nullptr});
  }
};

struct RaggedCross : record::RaggedCross, Crosses {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    const int all_ragged = ragged_values_types, all_sparse = Nsparse;
    const auto fail = [&] { return call.Fail("input_order does not describe the inputs"); };
    if (ragged_splits_types != all_ragged || sparse_values_types != all_sparse ||
        int64_t(input_order.size) != all_ragged + all_sparse + dense_types) {
      return fail();
    }
    Start();
    int ragged = 0, sparse = 0, dense = 0;
    for (char kind : List<char>{input_order.data, input_order.size}) {
      bool is_added;
      if (kind == 'R' && ragged < all_ragged) {
        is_added = AddRagged(call, ragged, all_ragged + ragged), ++ragged;
      } else if (kind == 'S' && sparse < all_sparse) {
        is_added = AddSparse(call, 2 * all_ragged + sparse++, all_sparse);
      } else if (kind == 'D' && dense < dense_types) {
        is_added = AddDense(call, 2 * all_ragged + 3 * all_sparse + dense++);
      } else {
        is_added = fail();
      }
      if (!is_added) return false;
    }
    return WriteSplits(call, 1) && HashOrJoin(call, 0, num_buckets, hash_key);
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
