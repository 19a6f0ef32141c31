#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

namespace es {

constexpr size_t kCacheLine = 64;

template <class T>
constexpr T round_up(T value, T multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

// Bytes that start on a cache line. They are left untouched, so unused pages cost no memory.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) : storage_(new uint8_t[size + kCacheLine]), size_(size) {}

  static Buffer zeroed(size_t size) {
    Buffer buffer(size);
    std::memset(buffer.data(), 0, size);
    return buffer;
  }

  uint8_t* data() const {
    return reinterpret_cast<uint8_t*>(round_up<uintptr_t>(uintptr_t(storage_.get()), kCacheLine));
  }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }

  // Makes room, losing the contents. Room that has long been mostly unused is given back.
  void fit(size_t size) {
    constexpr int kPatience = 32;
    constexpr size_t kWorthFreeing = 1 << 20;
    idle_fits_ = size_ > 4 * size + kWorthFreeing ? idle_fits_ + 1 : 0;
    if (size <= size_ && idle_fits_ < kPatience) return;
    *this = Buffer();
    *this = Buffer(size);
  }

 private:
  std::unique_ptr<uint8_t[]> storage_;
  size_t size_ = 0;
  int idle_fits_ = 0;
};

}  // namespace es
