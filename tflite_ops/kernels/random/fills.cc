// Uniform and normal numbers. A tile of Philox's words is written, and then turned into numbers in
// place, while it is in the L1 cache.
#include "kernels/random/seeds.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr size_t kTileBytes = 4096;

struct Fill;
// Writes whole steps, from a block on. A block gives as many bytes of numbers, with halves as
// float32.
using TileWriter = void (*)(const Fill& fill, uint64_t block, char* tile, size_t bytes);

struct Fill {
  Stream stream;
  TfLiteType type;
  // Of integers.
  uint64_t least, range;
};

template <class V, int kPart>
TFLITE_OPS_INLINE V LoadAlternate(const char* from) {
  return LoadPart<V, kPart, kLanes<V>>(from);
}

void WriteBits(const Fill& fill, uint64_t block, char* tile, size_t bytes) {
  fill.stream.WriteBlocks(block, bytes / kBlockBytes, tile);
}

template <class Unsigned>
void BringIntoRange(Unsigned least, Unsigned range, char* tile, size_t bytes) {
  for (char* at = tile; at < tile + bytes; at += sizeof(Unsigned)) {
    Store<Unsigned>(at, least + Load<Unsigned>(at) % range);
  }
}

void WriteIntegers(const Fill& fill, uint64_t block, char* tile, size_t bytes) {
  WriteBits(fill, block, tile, bytes);
  if (TypeSize(fill.type) == 4)
    return BringIntoRange<uint32_t>(fill.least, fill.range, tile, bytes);
  BringIntoRange<uint64_t>(fill.least, fill.range, tile, bytes);
}

void WriteUniform(const Fill& fill, uint64_t block, char* tile, size_t bytes) {
  WriteBits(fill, block, tile, bytes);
  char* const end = tile + bytes;
  if (fill.type == kTfLiteFloat32) {
    for (char* at = tile; at < end; at += sizeof(Floats)) {
      Store(at, traced::UnitFloat(Load<Words>(at)));
    }
  } else if (fill.type == kTfLiteFloat64) {
    for (char* at = tile; at < end; at += sizeof(Doubles)) {
      Store(at, traced::UnitOfPair(Load<Longs>(at)));
    }
  } else {
    const uint32_t values = fill.type == kTfLiteFloat16 ? 1024 : 128;
    const Words mask = Splat<Words>(values - 1);
    const Floats step = Splat<Floats>(1.0f / values);
    for (char* at = tile; at < end; at += sizeof(Floats)) {
      Store(at, traced::UnitHalf(Load<Words>(at), mask, step));
    }
  }
}

TFLITE_OPS_ALIGNED_STACK void WriteNormal(const Fill& fill, uint64_t block, char* tile,
                                          size_t bytes) {
  WriteBits(fill, block, tile, bytes);
  if (fill.type != kTfLiteFloat64) {
    // Pairs go back where they came from, so their lanes may be in any order.
    for (char* at = tile; at < tile + bytes; at += 2 * sizeof(Floats)) {
      const auto [x, y] =
          traced::NormalFloats(LoadPart<Words, 0, 4>(at), LoadPart<Words, 1, 4>(at));
      StoreParts<Floats, 4>(at, x, y);
    }
    return;
  }
  for (char* at = tile; at < tile + bytes; at += kWidth * kBlockBytes) {
    const Longs first = LoadAlternate<Longs, 0>(at), second = LoadAlternate<Longs, 1>(at);
    const auto [x, y] = traced::NormalDoubles(Convert<Words>(first), Convert<Words>(first >> 32),
                                              Convert<Words>(second), Convert<Words>(second >> 32));
    StoreByLane(at, x, y);
  }
}

// Each 16 bytes of the output have a stretch of the stream to themselves.
TFLITE_OPS_ALIGNED_STACK void WriteTruncated(const Fill& fill, uint64_t block, char* tile,
                                             size_t bytes) {
  const Longs low = Splat<Longs>(fill.stream.low), high = Splat<Longs>(fill.stream.high);
  const Longs key = Splat<Longs>(fill.stream.key);
  const uint64_t stretch = kBlocksPerNumber / (fill.type == kTfLiteFloat64 ? 2 : 1);
  for (char* at = tile; at < tile + bytes; at += kWidth * kBlockBytes, block += kWidth) {
    const Longs offsets = Counting(block * stretch, stretch);
    if (fill.type == kTfLiteFloat64) {
      const auto [a, b] = traced::TruncatedDoubles(offsets, low, high, key);
      StoreByLane(at, a, b);
    } else {
      const auto [a, b, c, d] = traced::TruncatedFloats(offsets, low, high, key);
      StoreByLane(at, a, b, c, d);
    }
  }
}

// Input 0 is the shape. `start(fill)` says where the stream starts, and runs only in Eval.
class Filler {
 protected:
  template <class Start>
  bool Run(const Call& call, TileWriter write, Start start) {
    if (call.Defers(0)) return true;
    if (!ShapeOutput(call)) return false;
    Fill fill = {{}, call.output(0).type, 0, 0};
    return call.preparing() || (start(fill) && Write(call, fill, write));
  }

  bool FromKey(const Call& call, TileWriter write) {
    return Run(call, write, [&](Fill& fill) { return ReadKey(call, &fill.stream); });
  }

  bool FromState(const Call& call, TileWriter write, int64_t seed, int64_t seed2) {
    return Run(call, write, [&](Fill& fill) { return Continue(call, seed, seed2, fill); });
  }

  bool Continue(const Call& call, int64_t seed, int64_t seed2, Fill& fill) {
    fill.stream = state_.Take(call, seed, seed2, ElementCount(call.output(0)) * kBlocksPerNumber);
    return true;
  }

  // Inputs k and k + 1. An empty output may have any.
  TFLITE_OPS_SHARED static bool ReadBounds(const Call& call, int k, Fill& fill) {
    int64_t least, end;
    if (!call.ReadInteger(k, "minval", &least) || !call.ReadInteger(k + 1, "maxval", &end)) {
      return false;
    }
    fill.least = least, fill.range = uint64_t(end) - uint64_t(least);
    return least < end || call.IsDone() ||
           call.Fail("minval %lld must be less than maxval %lld", (long long)least, (long long)end);
  }

 private:
  TFLITE_OPS_SHARED static bool ShapeOutput(const Call& call) {
    Shape shape;
    return call.ReadShape(0, "shape", &shape) && call.Output(0, shape);
  }

  TFLITE_OPS_SHARED bool Write(const Call& call, const Fill& fill, TileWriter write) {
    if (call.IsDone()) return true;
    const TfLiteType type = Computed(fill.type);
    char* const values = static_cast<char*>(call.WideOutput(type, wide_));
    if (!values) return false;
    const size_t bytes = ElementCount(call.output(0)) * TypeSize(type);
    const size_t whole = bytes - bytes % kStepBytes, tiles = (whole + kTileBytes - 1) / kTileBytes;
    constexpr double kInstructionsPerTile = 400.0 * kTileBytes / kStepBytes;
    call.ParallelFor(tiles, kInstructionsPerTile, [&](size_t first, size_t end) {
      for (size_t at = first * kTileBytes; at < end * kTileBytes; at += kTileBytes) {
        write(fill, at / kBlockBytes, values + at, Least(kTileBytes, whole - at));
      }
    });
    if (whole < bytes) {
      char last[kStepBytes];
      write(fill, whole / kBlockBytes, last, kStepBytes);
      memcpy(values + whole, last, bytes - whole);
    }
    return call.Narrow(type, values);
  }

  NodeStream state_;
  Scratch wide_;
};

struct StatelessRandomGetKeyCounter : record::StatelessRandomGetKeyCounter {
  bool Run(const Call& call) {
    if (!call.Output(0, Shape::Of(1)) || !call.Output(1, Shape::Of(2))) return false;
    if (call.preparing()) return true;
    Stream stream;
    if (!ReadSeed(call, 0, &stream)) return false;
    Store(call.output(0).data, stream.key);
    Store(call.output(1).data, Vec<uint64_t, 2>{stream.low, stream.high});
    return true;
  }
};

struct StatelessRandomUniformV2 : record::StatelessRandomUniformV2, Filler {
  bool Run(const Call& call) { return FromKey(call, WriteUniform); }
};

struct StatelessRandomNormalV2 : record::StatelessRandomNormalV2, Filler {
  bool Run(const Call& call) { return FromKey(call, WriteNormal); }
};

struct StatelessTruncatedNormalV2 : record::StatelessTruncatedNormalV2, Filler {
  bool Run(const Call& call) { return FromKey(call, WriteTruncated); }
};

struct StatelessRandomUniformFullIntV2 : record::StatelessRandomUniformFullIntV2, Filler {
  bool Run(const Call& call) { return FromKey(call, WriteBits); }
};

struct StatelessRandomUniformIntV2 : record::StatelessRandomUniformIntV2, Filler {
  bool Run(const Call& call) {
    return Filler::Run(call, WriteIntegers, [&](Fill& fill) {
      return ReadKey(call, &fill.stream) && ReadBounds(call, 4, fill);
    });
  }
};

struct RandomUniform : record::RandomUniform, Filler {
  bool Run(const Call& call) { return FromState(call, WriteUniform, seed, seed2); }
};

struct RandomStandardNormal : record::RandomStandardNormal, Filler {
  bool Run(const Call& call) { return FromState(call, WriteNormal, seed, seed2); }
};

struct TruncatedNormal : record::TruncatedNormal, Filler {
  bool Run(const Call& call) { return FromState(call, WriteTruncated, seed, seed2); }
};

struct RandomUniformInt : record::RandomUniformInt, Filler {
  bool Run(const Call& call) {
    return Filler::Run(call, WriteIntegers, [&](Fill& fill) {
      return ReadBounds(call, 1, fill) && Continue(call, seed, seed2, fill);
    });
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
