#pragma once

#include <memory>
#include <vector>

#include "engine/detect/head.h"
#include "engine/device/accelerator.h"
#include "kernels/opencl/staged_picture.h"

namespace spotter {

class Network;

// One model on a device, from a picture's samples to its candidates. Threads may share it.
class DevicePipeline {
 public:
  using Purpose = device::Accelerator::Purpose;

  // The network was compiled for a device.
  static absl::StatusOr<std::unique_ptr<DevicePipeline>> Create(
      std::shared_ptr<device::Accelerator> accelerator, std::unique_ptr<Network> network,
      Head head);
  ~DevicePipeline();

  const device::Accelerator& accelerator() const { return *accelerator_; }
  const Network& network() const;
  // How long a frame takes, from which follows how long one is waited for. Set it before serving.
  void Expect(std::chrono::nanoseconds frame_time);

  // As Head::Decode. After any error, the frame is for the CPU.
  absl::StatusOr<std::vector<Detection>> FindCandidates(opencl::StagedPicture picture,
                                                        Extent canvas, float min_score,
                                                        Purpose purpose) const;

 private:
  struct Model;
  class Frame;

  DevicePipeline(std::shared_ptr<device::Accelerator> accelerator, std::shared_ptr<Model> model);

  std::shared_ptr<device::Accelerator> accelerator_;
  std::shared_ptr<Model> model_;
  std::chrono::nanoseconds patience_{};
};

}  // namespace spotter
