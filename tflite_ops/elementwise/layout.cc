#include "elementwise/layout.h"

#include <stdint.h>
#include <string.h>

#include "base/tensor.h"

namespace tflite_ops {
namespace {

template <size_t kBytes>
struct Size {
  static constexpr size_t kValue = kBytes;
};

template <typename Function>
void WithSize(size_t element_size, Function function) {
  switch (element_size) {
    case 1:
      return function(Size<1>{});
    case 2:
      return function(Size<2>{});
    case 4:
      return function(Size<4>{});
    case 8:
      return function(Size<8>{});
    default:
      return function(Size<16>{});
  }
}

// Copies of one element, as many as two of the narrowest vectors hold.
template <size_t kSize>
struct Pattern {
  static constexpr size_t kBytes = 32;
  explicit Pattern(const char* element) {
    char value[kSize];
    memcpy(value, element, kSize);
#pragma unroll
    for (size_t at = 0; at < kBytes; at += kSize) memcpy(bytes + at, value, kSize);
  }
  char bytes[kBytes];
};

// May write on as far as `limit`, which saves a short row its loop.
template <size_t kSize>
void FillRow(char* to, char* end, const char* limit, const char* element) {
  const Pattern<kSize> pattern(element);
  constexpr ptrdiff_t kBytes = sizeof pattern.bytes;
  for (; to < end && limit - to >= kBytes; to += kBytes) memcpy(to, pattern.bytes, kBytes);
  for (; to < end; to += kSize) memcpy(to, pattern.bytes, kSize);
}

template <size_t kSize>
void CopyRow(char* to, ptrdiff_t to_stride, const char* from, ptrdiff_t from_stride, size_t count) {
  if (to_stride == kSize && from_stride == kSize) {
    memcpy(to, from, count * kSize);
    return;
  }
#pragma unroll 4
  for (ptrdiff_t k = 0; k < static_cast<ptrdiff_t>(count); ++k) {
    memcpy(to + k * to_stride, from + k * from_stride, kSize);
  }
}

// Sets the index on each axis, and returns the offset in bytes.
ptrdiff_t Locate(const Operand& operand, size_t element, size_t* index) {
  ptrdiff_t offset = 0;
  for (int k = 0; k < operand.rank; ++k) {
    const Axis axis = operand.axes[k];
    const size_t outer = element < axis.size ? 0 : element / axis.size;
    index[k] = element - outer * axis.size;
    offset += static_cast<ptrdiff_t>(index[k]) * axis.stride;
    element = outer;
  }
  return offset;
}

// Calls visit(address, elements done, length) for each part of an innermost row.
template <typename Visit>
void ForEachRow(const Operand& operand, size_t first, size_t count, Visit visit) {
  size_t index[kMaxRank];
  ptrdiff_t offset = Locate(operand, first, index);
  char* const data = operand.data;
  const Axis inner = operand.axes[0];
  size_t done = inner.size - index[0];
  visit(data + offset, 0, done < count ? done : count);
  if (done >= count) return;

  offset -= static_cast<ptrdiff_t>(index[0]) * inner.stride;
  const Axis rows = operand.axes[1];
  for (size_t row = index[1]; done < count; done += inner.size) {
    offset += rows.stride;
    if (++row == rows.size) {
      row = 0;
      offset = Locate(operand, first + done, index);
    }
    visit(data + offset, done, count - done < inner.size ? count - done : inner.size);
  }
}

}  // namespace

size_t Period(const Operand& operand) {
  if (operand.layout != Operand::kStrided || operand.axes[operand.rank - 1].stride != 0)
    return SIZE_MAX;
  size_t period = 1;
  for (int k = 0; k < operand.rank - 1; ++k) period *= operand.axes[k].size;
  return period;
}

Operand MakeOperand(void* data, size_t element_size, Axis* axes, int rank) {
  int kept = 0;
  for (int k = 0; k < rank; ++k) {
    if (axes[k].size == 1) continue;
    Axis* inner = kept ? &axes[kept - 1] : nullptr;
    if (inner && axes[k].stride == inner->stride * static_cast<ptrdiff_t>(inner->size)) {
      inner->size *= axes[k].size;
    } else {
      axes[kept++] = axes[k];
    }
  }
  Operand::Layout layout = kept == 0 ? Operand::kContiguous : Operand::kStrided;
  if (kept == 1 && axes[0].stride == 0) layout = Operand::kRepeated;
  if (kept == 1 && axes[0].stride == static_cast<ptrdiff_t>(element_size)) {
    layout = Operand::kContiguous;
  }
  return {static_cast<char*>(data), element_size, layout, kept, axes};
}

char* FindRun(const Operand& operand, size_t first, size_t count, size_t stride) {
  if (operand.layout == Operand::kContiguous) {
    return stride == operand.element_size ? operand.data + first * stride : nullptr;
  }
  const Axis inner = operand.axes[0];
  if (inner.stride != static_cast<ptrdiff_t>(stride) || count > inner.size) {
    return nullptr;
  }
  size_t index[kMaxRank];
  const ptrdiff_t offset = Locate(operand, first, index);
  return index[0] + count <= inner.size ? operand.data + offset : nullptr;
}

void Gather(const Operand& operand, size_t first, size_t count, char* tile,
            FillFunction fill_long) {
  const size_t bytes = count * operand.element_size;
  if (operand.layout == Operand::kContiguous) {
    memcpy(tile, operand.data + first * operand.element_size, bytes);
    return;
  }
  const size_t period = Period(operand);
  const size_t distinct = period < count ? period : count;
  const ptrdiff_t stride = operand.axes[0].stride;
  WithSize(operand.element_size, [&](auto size) {
    constexpr size_t kSize = decltype(size)::kValue;
    if (stride == 0) {
      ForEachRow(operand, first, distinct, [=](const char* row, size_t done, size_t length) {
        char* const to = tile + done * kSize;
        if (length * kSize < kLongFill)
          return FillRow<kSize>(to, to + length * kSize, tile + bytes, row);
        fill_long(to, length * kSize, Pattern<kSize>(row).bytes);
      });
    } else {
      ForEachRow(operand, first, distinct, [=](const char* row, size_t done, size_t length) {
        CopyRow<kSize>(tile + done * kSize, kSize, row, stride, length);
      });
    }
  });
  for (size_t done = distinct * operand.element_size; done < bytes; done *= 2) {
    memcpy(tile + done, tile, done < bytes - done ? done : bytes - done);
  }
}

void Scatter(const Operand& operand, size_t first, size_t count, const char* tile) {
  if (operand.layout == Operand::kContiguous) {
    memcpy(operand.data + first * operand.element_size, tile, count * operand.element_size);
    return;
  }
  const ptrdiff_t stride = operand.axes[0].stride;
  WithSize(operand.element_size, [&](auto size) {
    constexpr size_t kSize = decltype(size)::kValue;
    ForEachRow(operand, first, count, [=](char* row, size_t done, size_t length) {
      CopyRow<kSize>(row, stride, tile + done * kSize, kSize, length);
    });
  });
}

void Fill(char* tile, const char* element, size_t element_size, size_t count) {
  char* const end = tile + count * element_size;
  WithSize(element_size,
           [=](auto size) { FillRow<decltype(size)::kValue>(tile, end, end, element); });
}

}  // namespace tflite_ops
