// A heap and a sort by score that break ties as TensorFlow's detection kernel does on Linux.
//
// That kernel leaves equal scores to libstdc++'s priority queue and introsort. Equal scores are
// common (a quantized or saturated sigmoid), and decide which box survives. So these are the same
// textbook algorithms, with the same choices wherever two scores compare equal.
#ifndef TFLITE_OPS_KERNELS_IMAGE_RANKING_H_
#define TFLITE_OPS_KERNELS_IMAGE_RANKING_H_

#include <stddef.h>
#include <stdint.h>

namespace tflite_ops::TFLITE_OPS_ISA {

struct Scored {
  float score;
  uint32_t index;
};

// Puts an item at `at`, then lifts it past parents with a lower score, but not above `root`.
inline void SiftUp(Scored* heap, size_t at, Scored item, size_t root = 0) {
  for (; at > root && heap[(at - 1) / 2].score < item.score; at = (at - 1) / 2) {
    heap[at] = heap[(at - 1) / 2];
  }
  heap[at] = item;
}

// Replaces the item at `root`. The hole sinks to a leaf, to the right on a tie, and `item` rises.
inline void ReplaceRoot(Scored* heap, size_t size, size_t root, Scored item) {
  size_t hole = root;
  for (size_t child; (child = 2 * hole + 1) < size; hole = child) {
    child += child + 1 < size && !(heap[child + 1].score < heap[child].score);
    heap[hole] = heap[child];
  }
  SiftUp(heap, hole, item, root);
}

// Removes the highest score from a heap that has `size` items.
inline Scored PopHeap(Scored* heap, size_t size) {
  const Scored top = heap[0];
  ReplaceRoot(heap, size - 1, 0, heap[size - 1]);
  return top;
}

inline void HeapSortDescending(Scored* items, size_t size) {
  for (size_t k = 0; k < size; ++k) items[k].score = -items[k].score;
  for (size_t root = size / 2; root-- > 0;) ReplaceRoot(items, size, root, items[root]);
  for (size_t left = size; left > 1; --left) items[left - 1] = PopHeap(items, left);
  for (size_t k = 0; k < size; ++k) items[k].score = -items[k].score;
}

inline void Exchange(Scored& a, Scored& b) {
  const Scored first = a;
  a = b;
  b = first;
}

// Splits around the median of three, which it moves to the front. Returns the second part's start.
inline size_t Partition(Scored* items, size_t size) {
  Scored &a = items[1], &b = items[size / 2], &c = items[size - 1];
  if (a.score > b.score) {
    Exchange(items[0], b.score > c.score ? b : a.score > c.score ? c : a);
  } else {
    Exchange(items[0], a.score > c.score ? a : b.score > c.score ? c : b);
  }
  const float pivot = items[0].score;
  for (size_t left = 1, right = size - 1;; ++left, --right) {
    while (items[left].score > pivot) ++left;
    while (pivot > items[right].score) --right;
    if (left >= right) return left;
    Exchange(items[left], items[right]);
  }
}

inline void SortPart(Scored* items, size_t size, size_t wanted, int depth_left) {
  constexpr size_t kInsertionSize = 16;
  while (size > kInsertionSize) {
    if (depth_left-- == 0) return HeapSortDescending(items, size);
    const size_t cut = Partition(items, size);
    if (cut < wanted) SortPart(items + cut, size - cut, wanted - cut, depth_left);
    size = cut;
  }
  for (size_t k = 1; k < size; ++k) {
    for (size_t at = k; at > 0 && items[at].score > items[at - 1].score; --at) {
      Exchange(items[at], items[at - 1]);
    }
  }
}

// Puts the first `wanted` items as a full sort would, highest first. No score may be NaN.
inline void SortDescending(Scored* items, size_t size, size_t wanted) {
  if (wanted) SortPart(items, size, wanted, 2 * (63 - __builtin_clzll(size)));
}

}  // namespace tflite_ops::TFLITE_OPS_ISA

#endif  // TFLITE_OPS_KERNELS_IMAGE_RANKING_H_
