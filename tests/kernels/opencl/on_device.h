#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <vector>

#include <gtest/gtest.h>

#include "kernels/opencl/buffer.h"
#include "tests/support/status.h"
#include "tests/support/test_tensor.h"

namespace spotter::test {

inline bool IsOclgrind(const opencl::Device& device) {
  return device.info().name.contains("Oclgrind");
}

// A copy of a tensor on a device, between margins that are NaN to read and must not be written.
class DeviceTensor {
 public:
  DeviceTensor(const opencl::Device& device, const TestTensor& tensor) : desc_(tensor.desc()) {
    if (!desc_.described()) return;
    // Half of them start on an odd element, so that the aligned and the other paths are both taken.
    const int64_t before = (ElementCount(desc_.shape) % 8 < 4 ? 64 : 67) * SizeOf(desc_.type);
    // Oclgrind sees a read past the end only if the allocation ends there.
    const int64_t after = IsOclgrind(device) ? 0 : 1024;
    std::vector<uint8_t> bytes(before + ByteSize(desc_) + after, kMargin);
    std::memcpy(&bytes[before], tensor.data(), ByteSize(desc_));
    whole_ = Must(opencl::Buffer::Upload(device, bytes.data(), std::ssize(bytes)));
    buffer_ = Must(whole_.Slice(before, ByteSize(desc_)));
  }

  operator const opencl::Buffer&() const { return buffer_; }

  TestTensor Download() const {
    std::vector<uint8_t> bytes(whole_.size());
    Must(whole_.Read(bytes.data()));
    TestTensor tensor(desc_);
    std::memcpy(tensor.data(), &bytes[buffer_.offset()], buffer_.size());
    std::fill_n(&bytes[buffer_.offset()], buffer_.size(), kMargin);
    if (std::ranges::count(bytes, kMargin) != whole_.size()) {
      throw std::runtime_error("a kernel wrote outside " + ToString(desc_.shape));
    }
    return tensor;
  }

 private:
  static constexpr uint8_t kMargin = 0xff;

  TensorDesc desc_;
  opencl::Buffer whole_;
  opencl::Buffer buffer_;
};

// A test on a GPU if there is one, and else on any OpenCL device. With none it is skipped, or fails
// where $CI is set.
class OpenCl : public testing::Test {
 protected:
  void SetUp() override {
    absl::StatusOr<opencl::Device> opened = opencl::Device::Open();
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the environment changes only in a child process.
    const absl::string_view ci = absl::NullSafeStringView(std::getenv("CI"));
    if (absl::IsNotFound(opened.status()) && ci.empty()) GTEST_SKIP() << opened.status().message();
    device_ = Must(std::move(opened));
  }

  const opencl::Device& device() const { return *device_; }
  DeviceTensor Upload(const TestTensor& tensor) const { return {device(), tensor}; }

 private:
  std::optional<opencl::Device> device_;
};

}  // namespace spotter::test
