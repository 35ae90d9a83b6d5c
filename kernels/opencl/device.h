#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "kernels/status.h"

namespace spotter::opencl {

enum class DeviceType {
  kAny,  // A GPU if there is one.
  kGpu,
  kCpu,  // Emulated on the CPU, as by PoCL.
};

struct DeviceInfo {
  std::string name;
  std::string driver_version;
  bool is_gpu = false;
  int64_t compute_units = 0;
  int64_t max_group_size = 0;  // Of a one-dimensional work-group.
  int64_t local_memory_bytes = 0;
  int64_t max_buffer_bytes = 0;
};

// An OpenCL device with its context, one in-order queue and the programs built so far.
// Copies share all that, and buffers and operators keep it alive. Any thread may use it.
class Device {
 public:
  // Loads the drivers. The error is NotFound if there is none, or none has such a device.
  // `cache`, unless empty, is a folder that keeps programs and tuning from one process to the next.
  static absl::StatusOr<Device> Open(DeviceType type = DeviceType::kAny,
                                     const std::filesystem::path& cache = {});

  const DeviceInfo& info() const;
  int64_t program_count() const;

  // Has `listener` called whenever a program has been built or Finish returns, which shows that
  // the driver is alive. Call this before the device is shared.
  void OnProgress(std::function<void()> listener);

  // Waits for all queued work.
  absl::Status Finish() const;

  bool operator==(const Device&) const = default;

 private:
  friend class Buffer;
  friend class Kernel;
  friend class Tuner;
  struct State;

  explicit Device(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace spotter::opencl
