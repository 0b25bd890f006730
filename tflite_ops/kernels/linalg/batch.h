// Runs an op's solver on each matrix of a batch: on threads, and small real ones in lanes.
//
// A solver is a template on the element. Its constructor takes all the memory that it will need,
// and does nothing else, since it first runs to measure. Its call does one matrix, and may fail.
//
//   template <class E>
//   struct Solver {
//     Solver(const Op& op, Workspace& memory);
//     bool operator()(const E* const* inputs, E* const* outputs);
//   };
#ifndef TFLITE_OPS_KERNELS_LINALG_BATCH_H_
#define TFLITE_OPS_KERNELS_LINALG_BATCH_H_

#include "kernels/linalg/rows.h"

namespace tflite_ops::TFLITE_OPS_ISA::linalg {

class Workspace {
 public:
  // Without memory, it only counts.
  explicit Workspace(char* memory = nullptr)
      : base_((reinterpret_cast<uintptr_t>(memory) + kLine - 1) / kLine * kLine) {}

  // More than can be allocated, if it overflows.
  size_t bytes_needed() const { return Least<uint64_t>(used_ + kLine, SIZE_MAX); }

  template <class E>
  Matrix<E> Take(size_t rows, size_t columns) {
    size_t step = RoundedUp<E>(columns);
    // The elements of a column would share a few sets of the cache.
    if (kMatrices<E> == 1 && step && step * sizeof(E) % 512 == 0) step += kLine / sizeof(E);
    return {static_cast<E*>(Take(rows, uint64_t{step} * sizeof(E))), rows, columns,
            ptrdiff_t(step)};
  }

  template <class E>
  E* Take(size_t count) {
    return Take<E>(1, count).data;
  }

 private:
  static constexpr size_t kLine = 64;

  __attribute__((noinline)) void* Take(uint64_t rows, uint64_t row_bytes) {
    constexpr uint64_t kTooMuch = uint64_t{1} << 62;
    void* place = reinterpret_cast<void*>(base_ + static_cast<uintptr_t>(used_));
    uint64_t bytes;
    if (__builtin_mul_overflow(rows, row_bytes, &bytes) || bytes > kTooMuch) bytes = kTooMuch;
    used_ = Least(used_ + bytes, kTooMuch);
    return place;
  }

  uintptr_t base_;
  uint64_t used_ = 0;
};

// Swaps rows and lanes, by interleaving the two halves as often as the count has bits.
template <class V>
TFLITE_OPS_INLINE void Transpose(V (&rows)[kLanes<V>]) {
  constexpr int kCount = kLanes<V>;
#pragma unroll
  for (int round = 1; round < kCount; round *= 2) {
    V mixed[kCount];
#pragma unroll
    for (int i = 0; i < kCount / 2; ++i) {
      StoreParts<V, kCount>(mixed + 2 * i, rows[i], rows[i + kCount / 2]);
    }
    __builtin_memcpy(rows, mixed, sizeof mixed);
  }
}

// Reads `size` numbers from each source, and up to a register more.
template <class V>
TFLITE_OPS_SHARED TFLITE_OPS_ALIGNED_STACK void ToLanes(const Element<V>* const* sources,
                                                        size_t size, V* lanes) {
  for (size_t at = 0; at < size; at += kLanes<V>) {
    V rows[kLanes<V>];
#pragma unroll
    for (int i = 0; i < kLanes<V>; ++i) rows[i] = Load<V>(sources[i] + at);
    Transpose(rows);
#pragma unroll
    for (int i = 0; i < kLanes<V>; ++i) lanes[at + i] = rows[i];
  }
}

// Writes each lane's `size` numbers in turn, and up to a register more. A later store mends what
// an earlier one spilt, so the partial block goes first.
template <class V>
TFLITE_OPS_SHARED TFLITE_OPS_ALIGNED_STACK void FromLanes(const V* lanes, size_t size,
                                                          Element<V>* target) {
  for (size_t block = (size + kLanes<V> - 1) / kLanes<V>; block--;) {
    V rows[kLanes<V>];
#pragma unroll
    for (int i = 0; i < kLanes<V>; ++i) rows[i] = lanes[block * kLanes<V> + i];
    Transpose(rows);
#pragma unroll
    for (int i = 0; i < kLanes<V>; ++i) Store(target + i * size + block * kLanes<V>, rows[i]);
  }
}

// The operands of an op on batches of matrices. A kernel derives from it.
class Batch {
 public:
  // Of the first input's matrices, and the columns of the second's.
  size_t rows, columns, right_sides;

 protected:
  enum Form { kAnyShape, kSquare };
  enum Pairing { kEqualBatches, kBroadcast };
  static constexpr int kMostInputs = 2, kMostOutputs = 3;

  TFLITE_OPS_SHARED bool Begin(const Call& call, Form form) {
    const TfLiteTensor& a = call.input(0);
    rows = Dim(a, Rank(a) - 2), columns = Dim(a, Rank(a) - 1), right_sides = 0;
    shape_ = Shape();
    shape_.Extend(a, 0, Rank(a) - 2);
    input_count_ = 1, output_count_ = 0, broadcasts_ = false;
    return form == kAnyShape || rows == columns ||
           call.Fail("the matrices of shape %s are not square", ShapeText(a).text);
  }

  // After `Begin`, for a second input with this many rows.
  TFLITE_OPS_SHARED bool TakeRightSides(const Call& call, size_t equations, Pairing pairing) {
    const TfLiteTensor &a = call.input(0), &b = call.input(1);
    right_sides = Dim(b, Rank(b) - 1);
    input_count_ = 2;
    bool fits = size_t(Dim(b, Rank(b) - 2)) == equations;
    shape_ = Shape();
    for (int back = Greatest(Rank(a), Rank(b)); back > 2; --back) {
      const size_t left = SizeFromEnd(a, back), right = SizeFromEnd(b, back);
      fits &= left == right || left == 1 || right == 1;
      broadcasts_ |= left != right;
      shape_.Push(left == 1 ? right : left);
    }
    fits &= pairing == kBroadcast || (!broadcasts_ && Rank(a) == Rank(b));
    return fits || call.Fail("the matrices of shape %s do not fit right-hand sides of shape %s",
                             ShapeText(a).text, ShapeText(b).text);
  }

  // The next output has the batch's axes, and then these.
  template <class... Sizes>
  bool Gives(const Call& call, Sizes... sizes) {
    const size_t list[] = {size_t(sizes)..., 0};
    return GivesList(call, list, sizeof...(sizes));
  }

  // The next output was not asked for. TensorFlow leaves a scalar there.
  TFLITE_OPS_SHARED bool GivesNothing(const Call& call) {
    outputs_[output_count_].size = 0, outputs_[output_count_].is_kept = false;
    if (!call.Output(output_count_, Shape())) return false;
    if (!call.preparing()) Clear(call.output(output_count_));
    return ++output_count_;
  }

  // The solver writes this many elements to output k, which the kernel reads at `Results(k)`.
  void KeepsResults(int k, size_t size) {
    outputs_[k].size = size, outputs_[k].is_kept = true;
    output_count_ = Greatest(output_count_, k + 1);
  }
  char* Results(int k) const { return outputs_[k].data; }
  size_t count() const { return count_; }

  // `work` is about the multiplications for one matrix, and `failure` says why a solver fails.
  template <template <class> class Solver, bool kHasLanes = true, class Op>
  bool Solve(const Call& call, const Op&, double work, const char* failure = "") {
    if (call.preparing()) return true;
    return ForType<Computed(Op::kT)>(Computed(call.input(0).type), [&](auto zero) {
      using T = decltype(zero);
      Plan in_lanes = {};
      if constexpr (kHasLanes && !kIsComplex<T>) in_lanes = PlanOf<Solver, Vec<T>, Op>();
      return Execute(call, PlanOf<Solver, T, Op>(), in_lanes, work, failure);
    });
  }

 private:
  struct Operand {
    char* data;
    // The elements and bytes of one matrix.
    size_t size, bytes;
    bool is_kept;
    Scratch wide;
  };

  struct Plan {
    // Takes a solver's memory, and does the groups of matrices from `first` up to `end`.
    bool (*run)(const Batch& batch, const Call& call, Workspace& memory, size_t first, size_t end);
    size_t matrices;
  };

  static size_t SizeFromEnd(const TfLiteTensor& x, int back) {
    return back <= Rank(x) ? Dim(x, Rank(x) - back) : 1;
  }

  TFLITE_OPS_SHARED bool GivesList(const Call& call, const size_t* sizes, int rank) {
    Shape shape = shape_;
    Operand& output = outputs_[output_count_];
    output.size = 1, output.is_kept = false;
    ForEach(0, rank, [&](size_t axis) { shape.Push(sizes[axis]), output.size *= sizes[axis]; });
    return call.Output(output_count_++, shape);
  }

  // The matrix of input k that belongs to a result.
  const char* Source(const Call& call, int k, size_t index) const {
    return inputs_[k].data +
           (broadcasts_ ? Broadcast(call.input(k), index) : index) * inputs_[k].bytes;
  }

  TFLITE_OPS_SHARED size_t Broadcast(const TfLiteTensor& x, size_t index) const {
    size_t own = 0, step = 1;
    for (int back = 3; back <= Rank(x); ++back) {
      const size_t length = shape_.dims[shape_.rank + 2 - back];
      if (SizeFromEnd(x, back) > 1) own += index % length * step, step *= length;
      index /= length;
    }
    return own;
  }

  template <template <class> class Solver, class E, class Op>
  static Plan PlanOf() {
    return {RunGroups<Solver<E>, E, Op>, kMatrices<E>};
  }

  template <class Solver, class E, class Op>
  static TFLITE_OPS_ALIGNED_STACK bool RunGroups(const Batch& batch, const Call& call,
                                                 Workspace& memory, size_t first, size_t end) {
    Solver solver(static_cast<const Op&>(batch), memory);
    Group<E> group(batch, call, memory);
    for (size_t index = first; index < end; ++index) {
      group.Fetch(index);
      if (!solver(group.inputs, group.outputs)) return false;
      group.Deliver(index);
    }
    return true;
  }

  // The dense operands of one call of a solver. Those in lanes are copies.
  template <class E>
  struct Group {
    using T = Scalar<E>;
    static constexpr size_t kCount = kMatrices<E>;

    __attribute__((noinline)) Group(const Batch& batch, const Call& call, Workspace& memory)
        : batch(batch), call(call) {
      if constexpr (kCount > 1) {
        size_t most = 0;
        const auto take = [&](const Operand& operand) {
          most = Greatest(most, operand.size);
          return memory.Take<E>(operand.size + kCount);
        };
        ForEach(0, batch.input_count_, [&](size_t k) { inputs[k] = take(batch.inputs_[k]); });
        ForEach(0, batch.output_count_, [&](size_t k) { outputs[k] = take(batch.outputs_[k]); });
        spare = reinterpret_cast<T*>(memory.Take<E>(most + 1));
      }
    }

    __attribute__((noinline)) void Fetch(size_t index) {
      if constexpr (kCount == 1) {
        ForEach(0, batch.input_count_, [&](size_t k) {
          inputs[k] = reinterpret_cast<const E*>(batch.Source(call, k, index));
        });
        ForEach(0, batch.output_count_, [&](size_t k) {
          outputs[k] =
              reinterpret_cast<E*>(batch.outputs_[k].data + index * batch.outputs_[k].bytes);
        });
      } else {
        ForEach(0, batch.input_count_, [&](size_t k) { Gather(k, index * kCount); });
      }
    }

    void Gather(size_t k, size_t first) {
      const size_t size = batch.inputs_[k].size;
      const T* sources[kCount];
      if (!batch.broadcasts_ && (first + kCount) * size + kCount <= batch.count_ * size) {
        const T* data = reinterpret_cast<const T*>(batch.inputs_[k].data) + first * size;
        for (size_t lane = 0; lane < kCount; ++lane) sources[lane] = data + lane * size;
      } else {
        // Lanes past the end repeat the last matrix, so they fail only if it does.
        ForEach(0, kCount, [&](size_t lane) {
          sources[lane] = spare + lane * size;
          const char* source = batch.Source(call, k, Least(first + lane, batch.count_ - 1));
          memcpy(spare + lane * size, source, size * sizeof(T));
        });
      }
      ToLanes(sources, size, const_cast<E*>(inputs[k]));
    }

    void Deliver(size_t index) {
      if constexpr (kCount > 1) Scatter(index * kCount);
    }

    // Through `spare`, since what lies past the group's results may be another thread's.
    __attribute__((noinline)) void Scatter(size_t first) {
      ForEach(0, batch.output_count_, [&](size_t k) {
        const Operand& output = batch.outputs_[k];
        if (!output.size) return;
        if (output.size > 1) FromLanes(outputs[k], output.size, spare);
        const void* results = output.size > 1 ? static_cast<void*>(spare) : outputs[k];
        memcpy(output.data + first * output.bytes, results,
               Least(kCount, batch.count_ - first) * output.bytes);
      });
    }

    const Batch& batch;
    const Call& call;
    const E* inputs[kMostInputs] = {};
    E* outputs[kMostOutputs] = {};
    T* spare = nullptr;
  };

  // Leaves `count_` at 0 if there is nothing to compute.
  bool Open(const Call& call) {
    count_ = 0;
    for (int k = 0; k < call.output_count(); ++k) {
      if (outputs_[k].size && !count_) count_ = ElementCount(call.output(k)) / outputs_[k].size;
    }
    if (!count_) return true;
    const TfLiteType type = Computed(call.input(0).type);
    for (int k = 0; k < input_count_; ++k) {
      const TfLiteTensor& x = call.input(k);
      Operand& input = inputs_[k];
      input.size = Span(x, Rank(x) - 2, Rank(x)), input.bytes = input.size * TypeSize(type);
      input.data = static_cast<char*>(const_cast<void*>(call.Widen(x, type, input.wide)));
      if (!input.data) return false;
    }
    for (int k = 0; k < output_count_; ++k) {
      Operand& output = outputs_[k];
      const TfLiteType own = output.is_kept ? type : Computed(call.output(k).type);
      output.bytes = output.size * TypeSize(own);
      output.data = output.is_kept ? call.Reserve(output.wide, count_, output.bytes)
                                   : static_cast<char*>(call.WideOutput(own, output.wide, k));
      if (!output.data) return false;
    }
    return true;
  }

  size_t BytesFor(const Call& call, Plan plan) const {
    Workspace counter;
    plan.run(*this, call, counter, 0, 0);
    return counter.bytes_needed();
  }

  TFLITE_OPS_SHARED bool Execute(const Call& call, Plan plan, Plan in_lanes, double work,
                                 const char* failure) {
    // Past this many registers, the rows of one matrix fill them well enough.
    constexpr size_t kMostInLanes = 4096;
    if (!Open(call)) return false;
    if (!count_) return true;
    if (in_lanes.run && count_ > Greatest<size_t>(1, in_lanes.matrices / 4) &&
        BytesFor(call, in_lanes) <= kMostInLanes * kVectorBytes) {
      plan = in_lanes;
    }
    const size_t bytes = BytesFor(call, plan);
    if (!call.Reserve(memory_, bytes, 1)) return false;
    enum { kFailed = 1, kOutOfMemory = 2 };
    int trouble = 0;
    const double instructions = 200 + (plan.matrices > 1 ? 2 * work : work / 2);
    // Groups are fixed by position, so threads cannot change a result.
    call.ParallelFor((count_ - 1) / plan.matrices + 1, instructions, [&](size_t first, size_t end) {
      Scratch own;
      int found = kOutOfMemory;
      if (first == 0 || own.Resize(bytes)) {
        Workspace memory((first == 0 ? memory_ : own).data());
        found = plan.run(*this, call, memory, first, end) ? 0 : kFailed;
      }
      if (found) __atomic_fetch_or(&trouble, found, __ATOMIC_RELAXED);
    });
    if (trouble & kOutOfMemory) return call.error().OutOfMemory();
    if (trouble) return call.Fail("%s", failure);
    for (int k = 0; k < output_count_; ++k) {
      if (outputs_[k].is_kept || !outputs_[k].size) continue;
      if (!call.Narrow(Computed(call.output(k).type), outputs_[k].data, k)) return false;
    }
    return true;
  }

  Shape shape_;
  size_t count_;
  int input_count_, output_count_;
  bool broadcasts_;
  Operand inputs_[kMostInputs], outputs_[kMostOutputs];
  Scratch memory_;
};

}  // namespace tflite_ops::TFLITE_OPS_ISA::linalg

#endif  // TFLITE_OPS_KERNELS_LINALG_BATCH_H_
