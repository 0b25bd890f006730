// The ops that compute on indices and other integers.
#include "kernels/array/scatter.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

struct OneHot : record::OneHot {
  bool Init(const Node& node) {
    // It is the only field of the builtin's options.
    if (node.builtin_options()) axis = *static_cast<const int*>(node.builtin_options());
    return true;
  }

  bool Run(const Call& call) {
    if (call.Defers(1)) return true;
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    const int64_t place = axis == -1 ? Rank(x) : axis;
    int64_t depth;
    if (!call.CheckIndex("axis", place, Rank(x) + 1) || !call.ReadInteger(1, "depth", &depth) ||
        !call.CheckSize("depth", depth)) {
      return false;
    }
    Shape shape;
    shape.Extend(x, 0, place);
    shape.Push(depth);
    shape.Extend(x, place, Rank(x));
    if (!call.Output(0, shape)) return false;
    if (call.IsDone()) return true;
    const size_t size = TypeSize(y.type), inner = Span(x, place, Rank(x));
    Repeat(Data(y), Data(call.input(3)), size, ElementCount(y));
    Scatter scatter = {Replacer(size), y.data, ElementCount(y), size, Data(call.input(2)), 0};
    return scatter.Run(ElementCount(x), [&](size_t first, size_t count, int64_t* rows) {
      return ForType<kTI>(x.type, [&](auto zero) {
        return Locate<decltype(zero)>(Data(x), first, count, depth, inner, rows), true;
      });
    });
  }

  template <class Index>
  static void Locate(const char* indices, size_t first, size_t count, size_t depth, size_t inner,
                     int64_t* rows) {
    size_t start = first / inner * depth * inner, column = first % inner;
    for (size_t k = 0; k < count; ++k) {
      const uint64_t index = Load<Index>(indices + (first + k) * sizeof(Index));
      rows[k] = index < depth ? start + index * inner + column : -1;
      if (++column == inner) column = 0, start += depth * inner;
    }
  }
};

struct InvertPermutation : record::InvertPermutation {
  bool Run(const Call& call) {
    const TfLiteTensor& x = call.input(0);
    if (!call.Output(0, Shape(x))) return false;
    return call.IsDone() || ForType<kT>(x.type, [&](auto zero) {
             return Invert(call, Data(x), Data<decltype(zero)>(call.output(0)), Dim(x, 0));
           });
  }

  template <class T>
  static bool Invert(const Call& call, const char* from, T* to, size_t count) {
    memset(to, 0xff, count * sizeof(T));
    for (size_t k = 0; k < count; ++k) {
      const int64_t index = Load<T>(from + k * sizeof(T));
      if (uint64_t(index) >= count) return call.CheckIndex("index", index, count);
      to[index] = k;
    }
    // Only a repeated index can have left a place unwritten.
    T signs = 0;
    for (size_t k = 0; k < count; ++k) signs |= to[k];
    return signs >= 0 || call.Fail("an index is repeated, so the input is no permutation");
  }
};

struct UnravelIndex : record::UnravelIndex {
  bool Run(const Call& call) {
    const TfLiteTensor &x = call.input(0), &y = call.output(0);
    Shape shape(call.input(1));
    shape.Extend(x, 0, Rank(x));
    if (!call.Output(0, shape)) return false;
    if (call.preparing()) return true;
    Integers indices, dims;
    if (!call.ReadIntegers(0, "indices", &indices) || !call.ReadIntegers(1, "dims", &dims)) {
      return false;
    }
    if (!indices.size) return call.Fail("there are no indices");
    return ForType<kTidx>(x.type, [&](auto total) {
      total = 1;
      for (size_t axis = 0; axis < dims.size; ++axis) {
        if (dims[axis] < 1 || __builtin_mul_overflow(total, dims[axis], &total)) {
          return call.Fail("dims must be positive, with a product that fits their type");
        }
      }
      auto* to = Data<decltype(total)>(y);
      for (size_t k = 0; k < indices.size; ++k) {
        auto rest = decltype(total)(indices[k]);
        if (rest < 0 || rest >= total) return call.CheckIndex("index", rest, total);
        for (size_t axis = dims.size; axis-- > 1;) {
          const auto size = decltype(total)(dims[axis]);
          to[axis * indices.size + k] = rest % size;
          rest /= size;
        }
        if (dims.size) to[k] = rest;
      }
      return true;
    });
  }
};

template <class Bits>
void CountBits(const char* from, size_t count, uint8_t* __restrict to) {
  for (size_t k = 0; k < count; ++k) {
    to[k] = __builtin_popcountll(Load<Bits>(from + k * sizeof(Bits)));
  }
}

struct PopulationCount : record::PopulationCount {
  bool Run(const Call& call) {
    const TfLiteTensor& x = call.input(0);
    if (!call.Output(0, Shape(x))) return false;
    if (call.IsDone()) return true;
    const size_t size = TypeSize(x.type);
    const auto count = size == 1   ? CountBits<uint8_t>
                       : size == 2 ? CountBits<uint16_t>
                       : size == 4 ? CountBits<uint32_t>
                                   : CountBits<uint64_t>;
    count(Data(x), ElementCount(x), Data<uint8_t>(call.output(0)));
    return true;
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
