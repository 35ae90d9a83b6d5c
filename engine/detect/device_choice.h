#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

namespace spotter {

namespace device {
class Accelerator;
}  // namespace device

// Where models should run. By default, on the CPU.
struct DeviceChoice {
  struct Options {
    std::filesystem::path cache;  // For compiled programs and tuning. Empty keeps none.
    int threads = 1;              // That the CPU would have for a frame.
    // Told when the device fails or recovers, on any thread.
    std::function<void(const absl::Status& health)> report;
  };

  // `name` is "cpu", "opencl" or "auto". Only the first loads no driver.
  static absl::StatusOr<DeviceChoice> Named(absl::string_view name, const Options& options);

  std::shared_ptr<device::Accelerator> accelerator;
  // A model that is wrong or slower on the device takes the CPU. Otherwise a wrong one is an error.
  bool is_automatic = false;
  int threads = 1;
  std::string why_none;  // If an automatic choice found no device.
};

}  // namespace spotter
