#pragma once

// What operators are made of: a built kernel function, and its launch.

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "kernels/activation.h"
#include "kernels/opencl/buffer.h"
#include "kernels/tensor.h"

namespace spotter::opencl {

struct LocalMemory {
  int64_t bytes;
};

using Uint2 = std::array<uint32_t, 2>;
using Uint4 = std::array<uint32_t, 4>;
using Float2 = std::array<float, 2>;
using Float4 = std::array<float, 4>;

// An int64_t, which must be from 0 to kMaxElements, arrives as a uint. A Buffer arrives as
// BUFFER(name), and an Activation as ACTIVATION: see cl/common.cl.
using Argument =
    std::variant<int64_t, float, Uint2, Uint4, Float2, Float4, Buffer, Activation, LocalMemory>;

// (height, width).
Uint2 ToUint2(Extent extent);
// Elements between neighbours along N, C, H and W of a picture.
Uint4 StridesAsUint4(const TensorDesc& picture);

// The option that sets the type which load() and store() convert from and to.
std::string ElementOption(DataType type);

// The Coding of cl/coding.cl. U8 counts as codes that stand for themselves.
Float4 CodingOf(DataType type, const Quantization& quantization = {});

// An option that gives the .cl files the value of an enumerator.
template <typename Enum>
std::string Define(absl::string_view name, Enum value) {
  return absl::StrCat(" -D", name, "=", static_cast<int>(value));
}

class Kernel {
 public:
  struct Call {
    const Kernel& kernel;
    std::initializer_list<Buffer> buffers;
  };

  // `function` of cl/common.cl, cl/coding.cl and then `source`. The device builds each source once
  // per set of options. A compiler's error comes with its log.
  static absl::StatusOr<Kernel> Build(const Device& device, absl::string_view source,
                                      const std::string& options, const std::string& function);

  // Queues the calls, all for one device, with no other thread's between them. Each runs on as many
  // frames as the longest batch among its buffers has.
  static absl::Status Enqueue(std::initializer_list<Call> calls);

  const Device& device() const { return device_; }
  // The largest power of two, up to 256, that the device can run this kernel with, if each
  // work-item adds that much LocalMemory. 0 if there is none.
  int64_t MaxGroupSize(int64_t local_bytes_per_item = 0) const;

  // Fixes one frame's grid, and the arguments that follow each call's buffers. Call it once.
  void Plan(int64_t groups, int64_t group_size, std::vector<Argument> constants);
  // Likewise, for at least `items` work-items that do not cooperate, in groups up to that size.
  void PlanItems(int64_t items, std::vector<Argument> constants, int64_t group_size = 256);

 private:
  class Function;

  explicit Kernel(Device device) : device_(std::move(device)) {}

  Device device_;
  std::shared_ptr<Function> function_;
  int64_t max_group_size_ = 0;
  int64_t spare_local_bytes_ = 0;
  int64_t groups_ = 0;
  int64_t group_size_ = 0;
  std::vector<Argument> constants_;
};

}  // namespace spotter::opencl
