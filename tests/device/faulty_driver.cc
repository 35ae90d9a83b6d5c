// Preloaded in front of the OpenCL loader. While a file of that name is in the folder $FAULTS:
//
//   gpu    the device calls itself a GPU
//   error  launches fail
//   hang   launches do not return, and leave a file "hung"
//   slow   each launch takes 5 ms more
//   wrong  every tenth launch is left out

#define CL_TARGET_OPENCL_VERSION 120

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

#include <CL/cl.h>

namespace {

std::filesystem::path FileOf(const char* fault) {
  return std::filesystem::path(secure_getenv("FAULTS")) / fault;
}

bool Has(const char* fault) { return std::filesystem::exists(FileOf(fault)); }

template <typename Function>
Function* Real(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void* value,
                       size_t* needed) {
  const cl_int code = Real(clGetDeviceInfo, __func__)(device, name, size, value, needed);
  if (name == CL_DEVICE_TYPE && value != nullptr && Has("gpu"))
    *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
  return code;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                              const size_t* offset, const size_t* grid, const size_t* group,
                              cl_uint waits, const cl_event* wait_list, cl_event* event) {
  using namespace std::chrono_literals;
  static std::atomic<int> launches = 0;
  if (Has("hang")) std::ofstream(FileOf("hung")).close();
  while (Has("hang")) std::this_thread::sleep_for(10ms);
  if (Has("slow")) std::this_thread::sleep_for(5ms);
  if (Has("error")) return CL_OUT_OF_RESOURCES;
  if (Has("wrong") && ++launches % 10 == 0) return CL_SUCCESS;
  return Real(clEnqueueNDRangeKernel, __func__)(queue, kernel, axes, offset, grid, group, waits,
                                                wait_list, event);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
