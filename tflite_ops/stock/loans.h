// Memory for the tensors inside a partition, for which the runtime plans none.
#ifndef TFLITE_OPS_STOCK_LOANS_H_
#define TFLITE_OPS_STOCK_LOANS_H_

#include "base/heap.h"
#include "base/tensor.h"

namespace tflite_ops::stock {

class Loans {
 public:
  // False when out of memory.
  bool Lend(const TfLiteContext& context, const TfLiteNode& partition,
            const TfLiteIntArray& tensors) {
    // The stock kernels may read a little past the end.
    constexpr size_t kPadding = 128;
    for (int index : tensors) {
      if (index == kTfLiteOptionalTensor) continue;
      TfLiteTensor& tensor = context.tensors[index];
      const bool persists = tensor.allocation_type == kTfLiteArenaRwPersistent;
      if ((!persists && tensor.allocation_type != kTfLiteArenaRw) || !tensor.dims) continue;
      // On 2.14, one inside can still point into an earlier plan's memory.
      if (tensor.data && (Has(*partition.inputs, index) || Has(*partition.outputs, index)))
        continue;
      // The runtime sets the size of a member's temporaries to 0, and leaves their shapes.
      if (!tensor.bytes) tensor.bytes = ElementCount(tensor) * TypeSize(tensor.type);
      if (!tensor.bytes) continue;
      Loan* loan = Find(index);
      if (!loan || !loan->memory.Resize(tensor.bytes + kPadding)) return false;
      loan->persists = persists;
      tensor.data = loan->memory.data();
    }
    return true;
  }

  // A kernel fills a persistent temporary only once, so its memory is kept for the next time.
  void TakeBack(const TfLiteContext& context) {
    for (Loan& each : loans_) {
      void*& data = context.tensors[each.tensor].data;
      if (data == each.memory.data()) data = nullptr;
      if (!each.persists) each.memory.Release();
    }
  }

 private:
  struct Loan {
    int tensor;
    bool persists;
    Vector<char> memory;
  };

  static bool Has(const TfLiteIntArray& tensors, int index) {
    for (int each : tensors) {
      if (each == index) return true;
    }
    return false;
  }

  Loan* Find(int tensor) {
    for (Loan& each : loans_) {
      if (each.tensor == tensor) return &each;
    }
    Loan* added = loans_.Add();
    if (added) added->tensor = tensor;
    return added;
  }

  Vector<Loan> loans_;
};

}  // namespace tflite_ops::stock

#endif  // TFLITE_OPS_STOCK_LOANS_H_
