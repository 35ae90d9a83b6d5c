#include "kernels/opencl/driver.h"

namespace spotter::opencl {

absl::Status Check(cl_int code, absl::string_view purpose) {
  if (code == CL_SUCCESS) return absl::OkStatus();
  const std::string message = absl::StrCat("cannot ", purpose, ": OpenCL error ", code);
  const bool exhausted = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES ||
                         code == CL_OUT_OF_HOST_MEMORY;
  return exhausted ? absl::ResourceExhaustedError(message + ", out of memory or resources")
                   : absl::InternalError(message);
}

}  // namespace spotter::opencl
