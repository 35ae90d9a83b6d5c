#pragma once

// The OpenCL objects behind Device, Buffer, Kernel and Tuner. Only their .cc files include this.

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120

#include <map>
#include <mutex>
#include <string>

#include <CL/opencl.hpp>

#include "kernels/opencl/buffer.h"
#include "kernels/opencl/device.h"
#include "kernels/opencl/disk_cache.h"

namespace spotter::opencl {

struct Device::State {
  // Work still queued when a program exits can crash its driver.
  ~State() {
    if (queue() != nullptr) queue.finish();
  }

  DeviceInfo info;
  cl::Device device;
  cl::Context context;
  cl::CommandQueue queue;
  DiskCache cache;
  std::function<void()> note_progress = [] {};

  // Held while a kernel's arguments are set and it is queued.
  std::mutex launch_mutex;
  int64_t launches = 0;

  std::mutex programs_mutex;
  std::map<std::string, cl::Program> programs;  // By options and source.

  std::mutex tuning_mutex;
  std::map<std::string, size_t> fastest;
};

struct Buffer::Memory {
  Device device;
  cl::Buffer buffer;
};

// The result of an OpenCL call, which was made in order to `purpose`.
absl::Status Check(cl_int code, absl::string_view purpose);

}  // namespace spotter::opencl
