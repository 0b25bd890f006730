// Convolutions and their two gradients. Each computes one of x, the filter and y from the others.
//
// With the pixels under each window as the rows of a matrix P, y = P W. The gradient of the filter
// is then P' y, and that of x is y W', added back to where P came from.
#include "kernels/linalg/gemm.h"
#include "kernels/nn/sliding.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Also the position of its input, where the wanted one has its sizes instead.
enum Part { kX, kFilter, kY };

template <class T>
__attribute__((noinline)) void AddTo(void* sums, const void* terms, size_t bytes) {
  T* to = static_cast<T*>(sums);
  InVectors<T>(bytes / sizeof(T), [=](auto vector, size_t k) {
    using V = decltype(vector);
    Store(to + k, Load<V>(to + k) + Load<V>(static_cast<const T*>(terms) + k));
  });
}

template <class T, Part kWanted>
void MultiplyAdd(const Channelwise& job, Channelwise::Run run) {
  job.ForEachVector<T>(run, [](auto vector, T* x, T* weights, T* y) {
    using V = decltype(vector);
    T* const parts[] = {x, weights, y};
    Store(parts[kWanted], Fma(Load<V>(parts[(kWanted + 1) % 3]), Load<V>(parts[(kWanted + 2) % 3]),
                              Load<V>(parts[kWanted])));
  });
}

class Convolution {
 public:
  template <uint32_t kTypes, bool kIsDepthwise>
  bool Compute(const Call& call) {
    if (wanted_ != kY && call.Defers(wanted_)) return true;
    if (!ReadShapes(call, kIsDepthwise)) return false;
    if (call.IsDone()) return true;
    const TfLiteType type = Computed(call.output(0).type);
    if (!ReadValues(call, type)) return false;
    const auto typed = [&](auto zero) {
      if constexpr (kIsDepthwise) {
        return ByChannel<decltype(zero)>(call);
      } else {
        return ByPatches(call, &Convolution::MultiplyBlocks<decltype(zero)>);
      }
    };
    return (is_empty_ || ForType<Computed(kTypes)>(type, typed)) &&
           call.Narrow(type, values_[wanted_]);
  }

 protected:
  Sliding sliding_;
  Part wanted_;

 private:
  __attribute__((noinline)) bool ReadShape(const Call& call, Part part, Shape* shape) const {
    if (part != wanted_) return shape->Extend(call.input(part), 0, sliding_.axes + 2), true;
    if (!call.ReadShape(part, "the sizes", shape)) return false;
    if (part == kX && shape->rank == 2 && sliding_.axes == 2) {
      *shape = Shape::Of(Dim(call.input(kY), 0), shape->dims[0], shape->dims[1],
                         Dim(call.input(kFilter), 2));
    }
    for (int axis = 0; axis < shape->rank; ++axis) {
      if (!call.CheckSize("a size", shape->dims[axis])) return false;
    }
    return shape->rank == sliding_.axes + 2 ||
           call.Fail("there are %d sizes, and must be %d", shape->rank, sliding_.axes + 2);
  }

  __attribute__((noinline)) bool ReadShapes(const Call& call, bool is_depthwise) {
    Shape shapes[3];
    Shape &x = shapes[kX], &filter = shapes[kFilter], &y = shapes[kY];
    if (!ReadShape(call, kX, &x) || !ReadShape(call, kFilter, &filter)) return false;
    const int axes = sliding_.axes;
    for (int axis = 0; axis <= axes; ++axis) {
      if (!filter.dims[axis]) return call.Fail("the filter is empty");
      if (axis < axes) sliding_.Along(axis).size = filter.dims[axis];
    }
    images_ = x.dims[0], channels_ = x.dims[axes + 1];
    depth_ = filter.dims[axes], filters_ = filter.dims[axes + 1];
    groups_ = channels_ / depth_;
    if (!groups_ || channels_ % depth_ || (is_depthwise ? groups_ > 1 : filters_ % groups_)) {
      return call.Fail("a filter from %zu channels to %zu does not fit an input with %zu", depth_,
                       filters_, channels_);
    }
    for (int axis = 0; axis <= axes; ++axis) y.Push(x.dims[axis]);
    y.Push(int64_t(filters_) * (is_depthwise ? channels_ : 1));
    if (!sliding_.Fit(call, &y)) return false;
    if (wanted_ != kY && !y.Matches(call.input(kY))) {
      return call.Fail("out_backprop has shape %s, which is not that of the convolution's result",
                       ShapeText(call.input(kY)).text);
    }
    return call.Output(0, shapes[wanted_]);
  }

  __attribute__((noinline)) bool ReadValues(const Call& call, TfLiteType type) {
    is_empty_ = false;
    for (int part = kX; part <= kY; ++part) {
      const bool is_wanted = part == wanted_;
      counts_[part] = ElementCount(is_wanted ? call.output(0) : call.input(part));
      is_empty_ |= !counts_[part];
      values_[part] = is_wanted
                          ? call.WideOutput(type, wide_[part])
                          : const_cast<void*>(call.Widen(call.input(part), type, wide_[part]));
      if (!values_[part]) return false;
    }
    if (wanted_ != kY || is_empty_) memset(values_[wanted_], 0, counts_[wanted_] * TypeSize(type));
    return true;
  }

  // Calls `body(first row, end)` on threads, so that no two of them add to one value.
  template <class Body>
  void ForRows(const Call& call, size_t terms, Body body) const {
    const size_t rows = images_ * sliding_.RowsInImage();
    const size_t unit = wanted_ == kY ? 1 : wanted_ == kX ? rows / images_ : rows;
    const double instructions = double(counts_[kY]) * terms * 4 / kVectorBytes;
    call.ParallelFor(rows / unit, instructions * unit / rows,
                     [&](size_t first, size_t end) { body(first * unit, end * unit); });
  }

  // Each channel of x is first repeated for each of its filters.
  template <class T>
  __attribute__((noinline)) bool ByChannel(const Call& call) {
    T *const x = static_cast<T*>(values_[kX]), *repeated = x;
    const size_t copies = filters_, count = counts_[kX], channels = channels_ * copies;
    if (copies > 1) {
      repeated = reinterpret_cast<T*>(call.Reserve(work_, count, copies * sizeof(T)));
      if (!repeated) return false;
      for (size_t copy = 0; copy < copies; ++copy) {
#pragma clang loop vectorize(disable) unroll(disable)
        for (size_t k = 0; k < count; ++k) repeated[k * copies + copy] = x[k];
      }
    }
    Channelwise job = {sliding_, channels, repeated, values_[kY]};
    if (!job.Tile(call, tables_, sizeof(T), values_[kFilter])) return false;
    const Channelwise::Step step = wanted_ == kY   ? MultiplyAdd<T, kY>
                                   : wanted_ == kX ? MultiplyAdd<T, kX>
                                                   : MultiplyAdd<T, kFilter>;
    const size_t row_size = sliding_.windows[2].count * channels;
    ForRows(call, 3 * sliding_.TapCount(), [&](size_t first, size_t end) {
      for (size_t row = first; row < end; ++row) {
        if (wanted_ == kY) memset(static_cast<T*>(job.y) + row * row_size, 0, row_size * sizeof(T));
        job.RunRow(row, step);
      }
    });
    for (size_t copy = 0; wanted_ == kX && copies > 1 && copy < copies; ++copy) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t k = 0; k < count; ++k) x[k] += repeated[k * copies + copy];
    }
    for (size_t k = 0; wanted_ == kFilter && k < sliding_.TapCount() * job.pixels; ++k) {
      AddTo<T>(static_cast<T*>(values_[kFilter]) + k / job.pixels * channels,
               reinterpret_cast<T*>(job.tiles) + k * channels, channels * sizeof(T));
    }
    return true;
  }

  using Multiply = bool (Convolution::*)(size_t first, size_t end, Scratch&) const;

  __attribute__((noinline)) bool ByPatches(const Call& call, Multiply multiply) {
    const Window& across = sliding_.windows[2];
    auto* columns = call.Reserve<Window::Taps>(tables_, across.count);
    if (!columns) return false;
    for (int64_t k = 0; k < across.count; ++k) columns[k] = across.At(k);
    bool is_out_of_memory = false;
    ForRows(call, sliding_.TapCount() * depth_, [&](size_t first, size_t end) {
      Scratch own;
      if (!(this->*multiply)(first * across.count, end * across.count, first ? own : work_)) {
        __atomic_store_n(&is_out_of_memory, true, __ATOMIC_RELAXED);
      }
    });
    return !is_out_of_memory || call.error().OutOfMemory();
  }

  // Takes as many places at a time as keep their patches in the L2 cache.
  template <class T>
  __attribute__((noinline)) bool MultiplyBlocks(size_t first, size_t end, Scratch& scratch) const {
    const size_t size = sliding_.TapCount() * depth_, units = filters_ / groups_;
    const size_t fitting = (1 << 19) / sizeof(T) / Greatest(size, units) / 96 * 96;
    const size_t block = Least(end - first, Greatest<size_t>(fitting, 96));
    const uint64_t values = uint64_t(block) * size + uint64_t(Greatest(block, size)) * units;
    if (values > SIZE_MAX / 16 || !scratch.Resize(Gemm<T>::kPanelBytes + 64 + values * sizeof(T))) {
      return false;
    }
    char* panels = scratch.data() + -reinterpret_cast<uintptr_t>(scratch.data()) % 64;
    T *patches = reinterpret_cast<T*>(panels + Gemm<T>::kPanelBytes),
      *result = patches + block * size;
    for (; first < end; first += block) {
      const size_t count = Least(block, end - first);
      for (size_t group = 0; group < groups_; ++group) {
        T* x = static_cast<T*>(values_[kX]) + group * depth_;
        T* w = static_cast<T*>(values_[kFilter]) + group * units;
        T* y = static_cast<T*>(values_[kY]) + first * filters_ + group * units;
        if (wanted_ == kX) {
          Gemm<T>::Multiply(
              {{y, filters_, 1, false}, {w, filters_, 1, false}, count, size, units, 1}, panels,
              patches);
        }
        MovePatches(first, count, reinterpret_cast<char*>(x), reinterpret_cast<char*>(patches),
                    sizeof(T), AddTo<T>);
        if (wanted_ == kFilter) {
          Gemm<T>::Multiply(
              {{patches, 1, size, false}, {y, 1, filters_, false}, size, units, count, 1}, panels,
              result);
          for (size_t k = 0; k < size; ++k) {
            AddTo<T>(w + k * filters_, result + k * units, units * sizeof(T));
          }
        } else if (wanted_ == kY) {
          Gemm<T>::Multiply(
              {{patches, size, 1, false}, {w, 1, filters_, false}, count, units, size, 1}, panels,
              groups_ > 1 ? result : y);
          if (groups_ == 1) continue;
          StridedCopy()
              .Add(count, filters_ * sizeof(T), units * sizeof(T))
              .Run(reinterpret_cast<char*>(y), reinterpret_cast<char*>(result), units * sizeof(T));
        }
      }
    }
    return true;
  }

  // Fills the patches of some places from x, or adds them to x if that is wanted.
  __attribute__((noinline)) void MovePatches(size_t first, size_t count, char* x, char* patches,
                                             size_t value_bytes,
                                             void (*add)(void*, const void*, size_t)) const {
    const Window& across = sliding_.windows[2];
    const auto* columns = reinterpret_cast<const Window::Taps*>(tables_.data());
    const size_t depth = depth_ * value_bytes, channels = channels_ * value_bytes;
    const size_t size = sliding_.TapCount() * depth;
    const size_t tap_step = across.rate * channels;
    const bool adds = wanted_ == kX;
    for (size_t row = first / across.count, start = first % across.count; count; ++row, start = 0) {
      const size_t width = Least<size_t>(count, across.count - start);
      size_t lines = 0;
      sliding_.ForEachLine(row, [&](size_t, size_t) { ++lines; });
      for (size_t k = 0; !adds && k < width; ++k) {
        const bool is_padded = lines * columns[start + k].count * depth < size;
        if (is_padded) memset(patches + k * size, 0, size);
      }
      sliding_.ForEachLine(row, [=](size_t tap, size_t line) {
        for (size_t k = 0; k < width; ++k) {
          const Window::Taps taps = columns[start + k];
          char* patch = patches + k * size + (tap + taps.first) * depth;
          char* pixel = x + (line + taps.position) * channels;
          const size_t total = taps.count * depth, run = tap_step == depth ? total : depth;
          for (size_t done = 0; done < total; done += run, pixel += tap_step) {
            if (adds) {
              add(pixel, patch + done, run);
            } else {
              CopyBytes(patch + done, pixel, run);
            }
          }
        }
      });
      patches += width * size, count -= width;
    }
  }

  size_t images_, channels_, depth_, filters_, groups_, counts_[3];
  void* values_[3];
  bool is_empty_;
  Scratch wide_[3], work_, tables_;
};

template <class Record, int kAxes, Part kWanted, bool kIsDepthwise = false>
struct Layer : Record, Convolution {
  bool Init(const Node& node) {
    wanted_ = kWanted;
    List<int64_t> paddings = {};
    if constexpr (kAxes == 2) paddings = this->explicit_paddings;
    return sliding_.Init(node, kAxes, this->strides, this->padding, paddings) &&
           sliding_.Read(node, "dilations", this->dilations, &Window::rate);
  }

  bool Run(const Call& call) { return Compute<Record::kT, kIsDepthwise>(call); }
};

using Conv2D = Layer<record::Conv2D, 2, kY>;
using Conv2DBackpropInput = Layer<record::Conv2DBackpropInput, 2, kX>;
using Conv2DBackpropFilter = Layer<record::Conv2DBackpropFilter, 2, kFilter>;
using Conv3D = Layer<record::Conv3D, 3, kY>;
using Conv3DBackpropInputV2 = Layer<record::Conv3DBackpropInputV2, 3, kX>;
using Conv3DBackpropFilterV2 = Layer<record::Conv3DBackpropFilterV2, 3, kFilter>;
using DepthwiseConv2dNative = Layer<record::DepthwiseConv2dNative, 2, kY, true>;
using DepthwiseConv2dNativeBackpropInput =
    Layer<record::DepthwiseConv2dNativeBackpropInput, 2, kX, true>;
using DepthwiseConv2dNativeBackpropFilter =
    Layer<record::DepthwiseConv2dNativeBackpropFilter, 2, kFilter, true>;

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
