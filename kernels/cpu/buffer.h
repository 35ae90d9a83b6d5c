#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

namespace spotter::cpu {

// Uninitialized memory that starts on a cache line, and only grows, so that repeated work
// allocates nothing and takes no page faults.
class Buffer {
 public:
  static constexpr int64_t kAlignment = 64;

  // Room for `count` elements. Growing discards the contents.
  template <typename T = std::byte>
  T* Reserve(int64_t count) {
    const int64_t bytes = count * static_cast<int64_t>(sizeof(T));
    if (!memory_ || bytes > size_) {
      memory_.reset();
      memory_.reset(::operator new(bytes, std::align_val_t{kAlignment}));
      size_ = bytes;
    }
    return static_cast<T*>(memory_.get());
  }

  template <typename T = std::byte>
  const T* data() const {
    return static_cast<const T*>(memory_.get());
  }

 private:
  struct Free {
    void operator()(void* memory) const { ::operator delete(memory, std::align_val_t{kAlignment}); }
  };

  std::unique_ptr<void, Free> memory_;
  int64_t size_ = 0;
};

}  // namespace spotter::cpu
