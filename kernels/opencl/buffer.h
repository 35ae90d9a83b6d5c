#pragma once

#include <cstdint>
#include <memory>

#include "kernels/opencl/device.h"

namespace spotter::opencl {

// The most frames that one launch works on.
inline constexpr int64_t kMaxFrames = 4;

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

  // A batch: the first `frames` of this buffer's equal parts of `stride` bytes. Its size and its
  // slices are those of one part. An operator whose output is a batch runs on every frame of it in
  // one launch, and inputs that are no batches serve all frames.
  absl::StatusOr<Buffer> Batch(int64_t frames, int64_t stride) const;
  // `index` is under frames().
  Buffer Frame(int64_t index) const;

  // Both copy size() bytes once the work queued before them is done, and return when they have.
  absl::Status Write(const void* data) const;
  absl::Status Read(void* data) const;
  // Returns at once. `data` is in use until something that waits for the queue has returned.
  absl::Status QueueWrite(const void* data) const;

  bool present() const { return memory_ != nullptr; }
  int64_t size() const { return size_; }
  // Bytes from the start of the allocation.
  int64_t offset() const { return offset_; }
  int64_t frames() const { return frames_; }
  int64_t frame_stride() const { return frame_stride_; }
  bool IsOn(const Device& device) const;
  bool SharesAllocationWith(const Buffer& other) const { return memory_ == other.memory_; }

 private:
  friend class Kernel;
  struct Memory;

  absl::Status CheckCopy(const void* data) const;
  absl::Status CopyFrom(const void* data, bool wait) const;

  std::shared_ptr<const Memory> memory_;
  int64_t offset_ = 0;
  int64_t size_ = 0;
  int64_t frames_ = 1;
  int64_t frame_stride_ = 0;
};

}  // namespace spotter::opencl
