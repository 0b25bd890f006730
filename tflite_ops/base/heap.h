// Heap memory without the C++ library. Allocation can fail, and every caller is told.
#ifndef TFLITE_OPS_BASE_HEAP_H_
#define TFLITE_OPS_BASE_HEAP_H_

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

namespace tflite_ops {
struct Place {
  void* address;
};
}  // namespace tflite_ops

inline void* operator new(size_t, tflite_ops::Place place) { return place.address; }

namespace tflite_ops {

// Null when out of memory.
template <typename T, typename... Arguments>
T* New(Arguments&&... arguments) {
  void* address = malloc(sizeof(T));
  return address ? new (Place{address}) T{arguments...} : nullptr;
}

template <typename T>
void Delete(T* object) {
  if (object) object->~T();
  free(object);
}

// A growing array. It moves its elements as bytes, so none may point into itself.
template <typename T>
class Vector {
 public:
  Vector() = default;
  Vector(const Vector&) = delete;
  Vector& operator=(const Vector&) = delete;
  ~Vector() { Release(); }

  // Leaves new elements unset, so it suits buffers of plain data.
  [[nodiscard]] bool Resize(size_t size) {
    if (!Reserve(size)) return false;
    size_ = size;
    return true;
  }

  [[nodiscard]] bool Assign(size_t size, const T& value) {
    if (!Resize(size)) return false;
    for (T& each : *this) each = value;
    return true;
  }

  [[nodiscard]] bool Push(const T& value) {
    T* added = Add();
    if (added) *added = value;
    return added;
  }

  // A new, value-initialised last element, or null.
  [[nodiscard]] T* Add() {
    if (size_ == capacity_ && !Reserve(size_ ? 2 * size_ : 2)) return nullptr;
    return new (Place{data_ + size_++}) T();
  }

  T Pop() { return data_[--size_]; }

  void Clear() {
    for (T& each : *this) each.~T();
    size_ = 0;
  }

  // Clears it, and frees its memory too.
  void Release() {
    Clear();
    free(data_);
    data_ = nullptr;
    capacity_ = 0;
  }

  size_t size() const { return size_; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T& operator[](size_t index) { return data_[index]; }
  const T& operator[](size_t index) const { return data_[index]; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }

 private:
  bool Reserve(size_t capacity) {
    if (capacity <= capacity_) return true;
    size_t bytes;
    if (__builtin_mul_overflow(capacity, sizeof(T), &bytes)) return false;
    void* grown = realloc(static_cast<void*>(data_), bytes);
    if (!grown) return false;
    data_ = static_cast<T*>(grown);
    capacity_ = capacity;
    return true;
  }

  T* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_BASE_HEAP_H_
