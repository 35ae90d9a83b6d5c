#pragma once

#include <cstdint>
#include <memory>

#include "kernels/opencl/device.h"

namespace spotter::opencl {

// A range of device memory. Copies and slices share the memory, and the last of them frees it.
class Buffer {
 public:
  // No buffer, for a tensor that is absent.
  Buffer() = default;

  // The contents are undefined.
  static absl::StatusOr<Buffer> Allocate(const Device& device, int64_t bytes);
  static absl::StatusOr<Buffer> Upload(const Device& device, const void* data, int64_t bytes);

  // A tensor in an arena, or some channels of a wider tensor. Unlike an OpenCL sub-buffer, it may
  // start at any element.
  absl::StatusOr<Buffer> Slice(int64_t offset, int64_t bytes) const;

  // Both copy size() bytes once the work queued before them is done, and return when they have.
  absl::Status Write(const void* data) const;
  absl::Status Read(void* data) const;

  bool present() const { return memory_ != nullptr; }
  int64_t size() const { return size_; }
  // Bytes from the start of the allocation.
  int64_t offset() const { return offset_; }
  bool IsOn(const Device& device) const;
  bool SharesAllocationWith(const Buffer& other) const { return memory_ == other.memory_; }

 private:
  friend class Kernel;
  struct Memory;

  absl::Status CheckCopy(const void* data) const;

  std::shared_ptr<const Memory> memory_;
  int64_t offset_ = 0;
  int64_t size_ = 0;
};

}  // namespace spotter::opencl
