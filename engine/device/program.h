#pragma once

#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "engine/device/launcher.h"

namespace spotter::device {

// A Plan on a device: launches for the steps that it has kernels for, and the copies that let the
// CPU run the others. A frame's memory there is the plan's arena, followed by its inputs. For one
// thread at a time.
class Program {
 public:
  struct Input {
    TensorDesc desc;
    bool starts_on_device = false;  // The caller writes it there, and not on the host.
  };

  // One run's memory on the CPU. All inputs need room, wherever they start.
  struct Host {
    cpu::Context& context;
    std::span<void* const> inputs;
    std::byte* arena;  // The plan's arena_bytes().
  };

  static absl::StatusOr<Program> Create(Launcher& launcher, std::shared_ptr<const Plan> plan,
                                        std::span<const Input> inputs);

  const Plan& plan() const { return *plan_; }
  int64_t frame_bytes() const { return frame_bytes_; }
  // No step runs on the CPU, so Queue takes a batch and waits for nothing.
  bool is_all_on_device() const { return is_all_on_device_; }
  // After Queue, all of the plan's outputs are F32 on the device.
  bool leaves_outputs_on_device() const { return leaves_outputs_on_device_; }

  // Parts of `frames`, which is frame_bytes() or a batch of those.
  absl::StatusOr<opencl::Buffer> InputIn(const opencl::Buffer& frames, size_t index) const;
  absl::StatusOr<opencl::Buffer> OutputIn(const opencl::Buffer& frames, size_t index) const;

  // Runs or queues every step.
  absl::Status Queue(const opencl::Buffer& frames, const Host& host) const;
  // Follows Queue for a single frame, and waits for it. The outputs are in the host's memory.
  absl::StatusOr<std::vector<Plan::Output>> ReadOutputs(const opencl::Buffer& frame,
                                                        const Host& host) const;

 private:
  class Builder;

  // Bytes of a frame's memory, or else a constant.
  struct Operand {
    absl::StatusOr<opencl::Buffer> In(const opencl::Buffer& frames) const;

    int64_t offset = 0;
    int64_t bytes = 0;
    opencl::Buffer constant;
  };
  struct DeviceStep {
    Launcher::Launch launch;
    std::vector<Operand> inputs;
    Operand output;
  };
  // Of a whole input or arena block.
  struct Copy {
    Storage storage;
    Operand place;
    bool is_narrow;
    bool to_device;
  };
  using Action = std::variant<DeviceStep, const Step*, Copy>;

  Program() = default;
  absl::Status Do(const DeviceStep& step, const opencl::Buffer& frames, const Host& host) const;
  absl::Status Do(const Step* step, const opencl::Buffer& frames, const Host& host) const;
  absl::Status Do(const Copy& copy, const opencl::Buffer& frames, const Host& host) const;
  absl::Status DoAll(std::span<const Action> actions, const opencl::Buffer& frames,
                     const Host& host) const;

  std::shared_ptr<const Plan> plan_;
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
  std::vector<Action> actions_;
  std::vector<Action> read_back_;
  int64_t frame_bytes_ = 0;
  bool is_all_on_device_ = false;
  bool leaves_outputs_on_device_ = false;
};

}  // namespace spotter::device
