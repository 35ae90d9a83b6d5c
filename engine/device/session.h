#pragma once

#include <span>
#include <vector>

#include "engine/device/program.h"
#include "engine/runtime/network.h"
#include "kernels/cpu/buffer.h"

namespace spotter::device {

// Device memory that only grows.
class Pool {
 public:
  // A batch of `frames`. Growing discards the contents.
  absl::StatusOr<opencl::Buffer> Reserve(const opencl::Device& device, int64_t frames,
                                         int64_t frame_bytes);

 private:
  opencl::Buffer memory_;
};

// A device, and the memory that the one thread which drives it reuses from run to run.
struct Session {
  explicit Session(opencl::Device opened) : launcher(std::move(opened)) {}

  const opencl::Device& device() const { return launcher.device(); }

  // For inputs that are all on the host. The network is for a device, and must outlive the result.
  absl::StatusOr<Program> Prepare(const Network& network, const std::vector<TensorDesc>& inputs);
  // From upload to read-back. The outputs last until the next run.
  absl::StatusOr<std::vector<Plan::Output>> Run(const Program& program,
                                                std::span<HostTensor> inputs);
  // As Network::Run.
  absl::StatusOr<std::vector<HostTensor>> RunOnce(const Network& network,
                                                  std::span<HostTensor> inputs);

  Launcher launcher;
  Pool tensors;
  Pool pictures;
  Pool boxes;
  cpu::Context context;
  cpu::Buffer arena;
};

}  // namespace spotter::device
