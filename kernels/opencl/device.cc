#include "kernels/opencl/device.h"

#include <algorithm>
#include <vector>

#include <absl/strings/str_join.h>

#include "kernels/opencl/driver.h"

namespace spotter::opencl {
namespace {

// A simulator calls itself both a CPU and a GPU, and counts as the first.
bool IsOfType(const cl::Device& device, cl_device_type type) {
  const cl_device_type given = device.getInfo<CL_DEVICE_TYPE>();
  return (((given & CL_DEVICE_TYPE_CPU) != 0 ? CL_DEVICE_TYPE_CPU : given) & type) != 0;
}

absl::StatusOr<cl::Device> Find(DeviceType type) {
  std::vector<cl::Platform> platforms;
  const cl_int code = cl::Platform::get(&platforms);
  if (code != CL_PLATFORM_NOT_FOUND_KHR) SPOTTER_RETURN_IF_ERROR(Check(code, "list the drivers"));
  if (platforms.empty()) return absl::NotFoundError("no OpenCL driver is installed");

  std::vector<std::string> drivers;
  std::vector<cl::Device> usable;
  for (const cl::Platform& platform : platforms) {
    drivers.push_back(platform.getInfo<CL_PLATFORM_NAME>());
    std::vector<cl::Device> devices;
    // A driver whose hardware is absent or broken must not hide the others.
    if (platform.getDevices(CL_DEVICE_TYPE_ALL, &devices) != CL_SUCCESS) continue;
    std::ranges::copy_if(devices, std::back_inserter(usable), [](const cl::Device& device) {
      return device.getInfo<CL_DEVICE_AVAILABLE>() != CL_FALSE &&
             device.getInfo<CL_DEVICE_COMPILER_AVAILABLE>() != CL_FALSE;
    });
  }

  const bool cpu = type == DeviceType::kCpu;
  for (const cl::Device& device : usable) {
    if (IsOfType(device, cpu ? CL_DEVICE_TYPE_CPU : CL_DEVICE_TYPE_GPU)) return device;
  }
  if (type == DeviceType::kAny && !usable.empty()) return usable.front();
  const char* wanted = type == DeviceType::kAny ? "device" : cpu ? "CPU" : "GPU";
  return absl::NotFoundError(absl::StrCat("no OpenCL driver has a usable ", wanted,
                                          "; installed are: ", absl::StrJoin(drivers, ", ")));
}

absl::StatusOr<DeviceInfo> Describe(const cl::Device& device) {
  std::vector<size_t> max_items;
  SPOTTER_RETURN_IF_ERROR(
      Check(device.getInfo(CL_DEVICE_MAX_WORK_ITEM_SIZES, &max_items), "query the device"));
  return DeviceInfo{
      .name = device.getInfo<CL_DEVICE_NAME>(),
      .driver_version = device.getInfo<CL_DRIVER_VERSION>(),
      .is_gpu = IsOfType(device, CL_DEVICE_TYPE_GPU),
      .compute_units = std::max<int64_t>(device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(), 1),
      .max_group_size = static_cast<int64_t>(
          std::min(device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>(), max_items.front())),
      .local_memory_bytes = static_cast<int64_t>(device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()),
      .max_buffer_bytes = static_cast<int64_t>(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>())};
}

}  // namespace

absl::StatusOr<Device> Device::Open(DeviceType type, const std::filesystem::path& cache) {
  auto state = std::make_shared<State>();
  SPOTTER_ASSIGN_OR_RETURN(state->device, Find(type));
  SPOTTER_ASSIGN_OR_RETURN(state->info, Describe(state->device));
  const cl::Platform platform(state->device.getInfo<CL_DEVICE_PLATFORM>());
  state->cache = {cache, absl::StrCat(state->info.name, "\n", state->info.driver_version, "\n",
                                      state->device.getInfo<CL_DEVICE_VERSION>(), "\n",
                                      platform.getInfo<CL_PLATFORM_VERSION>())};
  cl_int code = CL_SUCCESS;
  state->context = cl::Context(state->device, nullptr, nullptr, nullptr, &code);
  SPOTTER_RETURN_IF_ERROR(Check(code, "create a context on " + state->info.name));
  state->queue = cl::CommandQueue(state->context, state->device, 0, &code);
  SPOTTER_RETURN_IF_ERROR(Check(code, "create a queue on " + state->info.name));
  return Device(std::move(state));
}

const DeviceInfo& Device::info() const { return state_->info; }

int64_t Device::program_count() const {
  const std::scoped_lock lock(state_->programs_mutex);
  return std::ssize(state_->programs);
}

void Device::OnProgress(std::function<void()> listener) {
  state_->note_progress = std::move(listener);
}

absl::Status Device::Finish() const {
  const cl_int code = state_->queue.finish();
  state_->note_progress();
  return Check(code, "finish queued work");
}

}  // namespace spotter::opencl
