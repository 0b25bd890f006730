// Connected components of the numbers below a count.
#ifndef TFLITE_OPS_BASE_DISJOINT_SETS_H_
#define TFLITE_OPS_BASE_DISJOINT_SETS_H_

#include <stddef.h>

#include "base/heap.h"

namespace tflite_ops {

class DisjointSets {
 public:
  [[nodiscard]] bool Reset(size_t count) {
    if (!parents_.Resize(count)) return false;
    for (size_t k = 0; k < count; ++k) parents_[k] = static_cast<int>(k);
    return true;
  }

  // The smallest member of its set.
  int Root(int member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  void Join(int first, int second) {
    const int a = Root(first), b = Root(second);
    parents_[a < b ? b : a] = a < b ? a : b;
  }

 private:
  Vector<int> parents_;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_BASE_DISJOINT_SETS_H_
