#include "kernels/opencl/buffer.h"

#include "kernels/opencl/driver.h"
#include "kernels/tensor.h"

namespace spotter::opencl {

absl::StatusOr<Buffer> Buffer::Allocate(const Device& device, int64_t bytes) {
  if (bytes < 1) return Invalid("bytes is ", bytes, ", but must be positive");
  const DeviceInfo& info = device.info();
  if (bytes > info.max_buffer_bytes) {
    return absl::ResourceExhaustedError(absl::StrCat(bytes, " bytes are past the limit of ",
                                                     info.max_buffer_bytes, " for a buffer on ",
                                                     info.name));
  }
  cl_int code = CL_SUCCESS;
  cl::Buffer memory(device.state_->context, CL_MEM_READ_WRITE, bytes, nullptr, &code);
  SPOTTER_RETURN_IF_ERROR(Check(code, absl::StrCat("allocate ", bytes, " bytes")));
  Buffer buffer;
  buffer.memory_ = std::make_shared<Memory>(Memory{device, std::move(memory)});
  buffer.size_ = bytes;
  return buffer;
}

absl::StatusOr<Buffer> Buffer::Upload(const Device& device, const void* data, int64_t bytes) {
  SPOTTER_ASSIGN_OR_RETURN(Buffer buffer, Allocate(device, bytes));
  SPOTTER_RETURN_IF_ERROR(buffer.Write(data));
  return buffer;
}

absl::StatusOr<Buffer> Buffer::Slice(int64_t offset, int64_t bytes) const {
  if (offset < 0 || bytes < 1 || bytes > size_ - offset) {
    return Invalid(bytes, " bytes at offset ", offset, " are no slice of a buffer of ", size_);
  }
  Buffer slice = *this;
  slice.offset_ += offset;
  slice.size_ = bytes;
  return slice;
}

absl::StatusOr<Buffer> Buffer::Batch(int64_t frames, int64_t stride) const {
  if (frames_ != 1 || frames < 1 || frames > kMaxFrames || stride < 1 || stride > size_ / frames) {
    return Invalid(frames, " frames of ", stride, " bytes are no batch in a buffer of ", size_,
                   "; the limit is ", kMaxFrames, " frames");
  }
  Buffer batch = *this;
  batch.size_ = stride;
  batch.frames_ = frames;
  batch.frame_stride_ = frames > 1 ? stride : 0;
  return batch;
}

Buffer Buffer::Frame(int64_t index) const {
  Buffer frame = *this;
  frame.offset_ += index * frame_stride_;
  frame.frames_ = 1;
  frame.frame_stride_ = 0;
  return frame;
}

absl::Status Buffer::Write(const void* data) const { return CopyFrom(data, /*wait=*/true); }
absl::Status Buffer::QueueWrite(const void* data) const { return CopyFrom(data, /*wait=*/false); }

absl::Status Buffer::CopyFrom(const void* data, bool wait) const {
  SPOTTER_RETURN_IF_ERROR(CheckCopy(data));
  const cl::CommandQueue& queue = memory_->device.state_->queue;
  return Check(
      queue.enqueueWriteBuffer(memory_->buffer, wait ? CL_TRUE : CL_FALSE, offset_, size_, data),
      "write a buffer");
}

absl::Status Buffer::Read(void* data) const {
  SPOTTER_RETURN_IF_ERROR(CheckCopy(data));
  const cl::CommandQueue& queue = memory_->device.state_->queue;
  return Check(queue.enqueueReadBuffer(memory_->buffer, CL_TRUE, offset_, size_, data),
               "read a buffer");
}

bool Buffer::IsOn(const Device& device) const { return present() && memory_->device == device; }

absl::Status Buffer::CheckCopy(const void* data) const {
  if (frames_ > 1) return Invalid("a batch is copied one Frame at a time");
  return present() ? CheckPresent({{"data", data}}) : Invalid("the buffer is missing");
}

}  // namespace spotter::opencl
