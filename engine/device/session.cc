#include "engine/device/session.h"

namespace spotter::device {

absl::StatusOr<opencl::Buffer> Pool::Reserve(const opencl::Device& device, int64_t frames,
                                             int64_t frame_bytes) {
  const int64_t stride = RoundUp(frame_bytes, cpu::Buffer::kAlignment);
  if (memory_.size() < frames * stride) {
    memory_ = {};
    SPOTTER_ASSIGN_OR_RETURN(memory_, opencl::Buffer::Allocate(device, frames * stride));
  }
  return memory_.Batch(frames, stride);
}

absl::StatusOr<Program> Session::Prepare(const Network& network,
                                         const std::vector<TensorDesc>& inputs) {
  SPOTTER_ASSIGN_OR_RETURN(auto plan, network.PlanFor(inputs));
  std::vector<Program::Input> from_host;
  from_host.reserve(inputs.size());
  for (const TensorDesc& input : inputs) from_host.push_back({input});
  return Program::Create(launcher, std::move(plan), from_host);
}

absl::StatusOr<std::vector<Plan::Output>> Session::Run(const Program& program,
                                                       std::span<HostTensor> inputs) {
  std::vector<void*> addresses;
  for (HostTensor& input : inputs) addresses.push_back(input.data());
  const Program::Host host = {context, addresses, arena.Reserve(program.plan().arena_bytes())};
  SPOTTER_ASSIGN_OR_RETURN(const opencl::Buffer frame,
                           tensors.Reserve(device(), 1, program.frame_bytes()));
  SPOTTER_RETURN_IF_ERROR(program.Queue(frame, host));
  return program.ReadOutputs(frame, host);
}

absl::StatusOr<std::vector<HostTensor>> Session::RunOnce(const Network& network,
                                                         std::span<HostTensor> inputs) {
  std::vector<TensorDesc> descs;
  for (const HostTensor& input : inputs) descs.push_back(input.desc());
  SPOTTER_ASSIGN_OR_RETURN(const Program program, Prepare(network, descs));
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Plan::Output> results, Run(program, inputs));
  return network.CopyOutputs(results);
}

}  // namespace spotter::device
