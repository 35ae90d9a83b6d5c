#include "engine/detect/device_choice.h"

#include "engine/device/accelerator.h"

namespace spotter {

absl::StatusOr<DeviceChoice> DeviceChoice::Named(absl::string_view name, const Options& options) {
  if (name == "cpu") return DeviceChoice();
  if (name != "opencl" && name != "auto")
    return Invalid("\"", name, "\" is no device; there are cpu, opencl and auto");
  DeviceChoice choice = {.is_automatic = name == "auto", .threads = options.threads};
  // A device that is emulated on the CPU could only be slower than the CPU's own kernels.
  const auto opened = device::Accelerator::Open(
      {choice.is_automatic ? opencl::DeviceType::kGpu : opencl::DeviceType::kAny, options.cache,
       options.report});
  if (opened.ok()) choice.accelerator = *opened;
  if (!choice.is_automatic) SPOTTER_RETURN_IF_ERROR(opened.status());
  choice.why_none = std::string(opened.status().message());
  return choice;
}

}  // namespace spotter
