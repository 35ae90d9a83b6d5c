#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "engine/runtime/kernel_desc.h"
#include "engine/runtime/plan.h"
#include "kernels/opencl/filter.h"

namespace spotter::device {

// Makes the kernels of steps for one device. Layers share their weights there, from plan to plan.
class Launcher {
 public:
  using Inputs = std::array<opencl::Buffer, Step::kMaxInputs>;
  // Queues one step.
  using Launch = std::function<absl::Status(const Inputs& inputs, const opencl::Buffer& output)>;

  explicit Launcher(opencl::Device device) : device_(std::move(device)) {}

  const opencl::Device& device() const { return device_; }
  // Builds and tunes what it must, which can take seconds.
  absl::StatusOr<Launch> For(const KernelDesc& kernel);
  // Lets go of the weights that no network holds any more.
  void DropUnused();

 private:
  absl::StatusOr<Launch> For(const LayerDesc& layer);
  absl::StatusOr<Launch> For(const BlendDesc& desc);
  absl::StatusOr<Launch> For(const ElementwiseDesc& desc);
  absl::StatusOr<Launch> For(const InstanceNormDesc& desc);
  absl::StatusOr<Launch> For(const LinesDesc& desc);
  absl::StatusOr<Launch> For(const MatrixProductDesc& desc);
  absl::StatusOr<Launch> For(const PoolingDesc& desc);
  absl::StatusOr<Launch> For(const UpsampleDesc& desc);

  opencl::Device device_;
  std::map<std::weak_ptr<const PlainFilter>, opencl::Filter, std::owner_less<>> filters_;
};

}  // namespace spotter::device
