#include "kernels/opencl/kernel.h"

#include <algorithm>
#include <bit>

#include "kernels/opencl/driver.h"

namespace spotter::opencl {
namespace {

constexpr absl::string_view kCommonSource =
#include "common.cl.inc"
// Then what builds on it.
#include "coding.cl.inc"
    ;

// Larger work-groups gain nothing, and leave a compute unit fewer to switch between.
constexpr int64_t kLargestGroup = 256;

// A driver may hold work back until it is flushed, and the device would idle meanwhile.
constexpr int64_t kLaunchesPerFlush = 12;

enum class Stored { kFloats, kHalves, kCodes };

// The values of the enumerations that the .cl files share with the descriptions.
std::string CommonOptions() {
  using enum Activation::Kind;
  return absl::StrCat(
      "-cl-std=CL1.2", Define("CLAMP", kClamp), Define("LEAKY_RELU", kLeakyRelu),
      Define("SIGMOID", kSigmoid), Define("SILU", kSilu), Define("HARD_SIGMOID", kHardSigmoid),
      Define("HARD_SWISH", kHardSwish), Define("MISH", kMish), Define("GELU", kGelu),
      Define("NO_RESIDUAL", Residual::kNone),
      Define("BEFORE_ACTIVATION", Residual::kBeforeActivation),
      Define("AFTER_ACTIVATION", Residual::kAfterActivation), Define("AS_FLOATS", Stored::kFloats),
      Define("AS_HALVES", Stored::kHalves), Define("AS_CODES", Stored::kCodes));
}

absl::StatusOr<cl::Program> Compile(const cl::Context& context, const cl::Device& device,
                                    const std::string& source, const std::string& options) {
  cl_int code = CL_SUCCESS;
  cl::Program program(context, source, /*build=*/false, &code);
  SPOTTER_RETURN_IF_ERROR(Check(code, "create the program"));
  code = program.build(device, options.c_str());
  if (code == CL_SUCCESS) return program;
  const absl::Status failure = Check(code, "build the program");
  return absl::Status(
      failure.code(),
      absl::StrCat(failure.message(), "\n", program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device)));
}

absl::StatusOr<cl::Program> LoadOrCompile(const cl::Context& context, const cl::Device& device,
                                          const DiskCache& cache, const std::string& source,
                                          const std::string& options) {
  const std::string key = absl::StrCat(options, "\n", source);
  if (const std::optional<std::string> binary = cache.Find(key)) {
    cl_int code = CL_SUCCESS;
    cl::Program program(context, {device}, {{binary->begin(), binary->end()}}, nullptr, &code);
    if (code == CL_SUCCESS && program.build(device, options.c_str()) == CL_SUCCESS) return program;
  }
  SPOTTER_ASSIGN_OR_RETURN(cl::Program program, Compile(context, device, source, options));
  cl::Program::Binaries binaries;
  if (cache.enabled() && program.getInfo(CL_PROGRAM_BINARIES, &binaries) == CL_SUCCESS &&
      binaries.size() == 1) {
    cache.Store(key, std::string(binaries[0].begin(), binaries[0].end()));
  }
  return program;
}

}  // namespace

// A cl::Kernel, whose arguments are set in order. The device's launch_mutex guards it.
class Kernel::Function {
 public:
  Function(cl::Kernel kernel, std::string name)
      : kernel_(std::move(kernel)), name_(std::move(name)) {}

  absl::Status Launch(const cl::CommandQueue& queue, const Call& call) {
    next_ = 0;
    code_ = CL_SUCCESS;
    const Kernel& plan = call.kernel;
    int64_t frames = 1;
    for (const Buffer& buffer : call.buffers) {
      Pass(buffer);
      frames = std::max(frames, buffer.frames());
    }
    if (!has_constants_) {
      for (const Argument& constant : plan.constants_)
        std::visit([this](const auto& value) { Pass(value); }, constant);
    }
    SPOTTER_RETURN_IF_ERROR(Within(name_, Check(code_, "set the arguments")));
    has_constants_ = true;
    const cl_int code = queue.enqueueNDRangeKernel(
        kernel_, cl::NullRange, cl::NDRange(plan.groups_ * plan.group_size_, frames),
        cl::NDRange(plan.group_size_, 1));
    return Within(name_, Check(code, "launch"));
  }

 private:
  template <typename T>
  void Pass(const T& value) {
    if (code_ == CL_SUCCESS) code_ = kernel_.setArg(next_++, value);
  }
  void Pass(int64_t value) { Pass(static_cast<cl_uint>(value)); }
  void Pass(LocalMemory memory) { Pass(cl::Local(memory.bytes)); }
  void Pass(const Buffer& buffer) {
    Pass(buffer.present() ? buffer.memory_->buffer : cl::Buffer());
    Pass(std::array{buffer.offset(), buffer.frame_stride()});
  }
  void Pass(const Activation& activation) {
    Pass(static_cast<cl_uint>(activation.kind));
    Pass(Float2{activation.alpha, activation.beta});
  }

  cl::Kernel kernel_;
  std::string name_;
  bool has_constants_ = false;  // A cl::Kernel keeps its arguments.
  cl_uint next_ = 0;
  cl_int code_ = CL_SUCCESS;
};

Uint2 ToUint2(Extent extent) {
  return {static_cast<uint32_t>(extent.height), static_cast<uint32_t>(extent.width)};
}

Uint4 StridesAsUint4(const TensorDesc& picture) {
  Uint4 strides{};
  std::ranges::copy(StridesOf(picture), strides.begin());
  return strides;
}

std::string ElementOption(DataType type) { return absl::StrCat("-D", ToString(type)); }

Float4 CodingOf(DataType type, const Quantization& quantization) {
  const Stored stored = type == DataType::kF32   ? Stored::kFloats
                        : type == DataType::kF16 ? Stored::kHalves
                                                 : Stored::kCodes;
  const auto [scale, zero] = type == DataType::kQAsymm8 ? quantization : Quantization();
  return {static_cast<float>(stored), scale, static_cast<float>(zero), 0};
}

absl::StatusOr<Kernel> Kernel::Build(const Device& device, absl::string_view source,
                                     const std::string& options, const std::string& function) {
  Device::State& state = *device.state_;
  const std::scoped_lock lock(state.programs_mutex);
  const std::string key = absl::StrCat(options, "\n", source);
  if (!state.programs.contains(key)) {
    const absl::StatusOr<cl::Program> program =
        LoadOrCompile(state.context, state.device, state.cache, absl::StrCat(kCommonSource, source),
                      absl::StrCat(CommonOptions(), " ", options));
    SPOTTER_RETURN_IF_ERROR(Within(absl::StrCat(function, " ", options), program.status()));
    state.programs.emplace(key, *program);
    state.note_progress();
  }

  cl_int code = CL_SUCCESS;
  cl::Kernel built(state.programs.at(key), function.c_str(), &code);
  SPOTTER_RETURN_IF_ERROR(Check(code, "create the kernel " + function));
  // A kernel that needs many registers may have a lower limit than its device.
  const auto limit =
      static_cast<int64_t>(built.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(state.device, &code));
  SPOTTER_RETURN_IF_ERROR(Check(code, "query the kernel " + function));

  Kernel kernel(device);
  kernel.max_group_size_ = std::min({limit, state.info.max_group_size, kLargestGroup});
  kernel.spare_local_bytes_ =
      state.info.local_memory_bytes -
      static_cast<int64_t>(built.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(state.device));
  kernel.function_ = std::make_shared<Function>(std::move(built), function);
  return kernel;
}

absl::Status Kernel::Enqueue(std::initializer_list<Call> calls) {
  Device::State& state = *calls.begin()->kernel.device_.state_;
  const std::scoped_lock lock(state.launch_mutex);
  for (const Call& call : calls) {
    SPOTTER_RETURN_IF_ERROR(call.kernel.function_->Launch(state.queue, call));
    if (++state.launches % kLaunchesPerFlush == 0)
      SPOTTER_RETURN_IF_ERROR(Check(state.queue.flush(), "submit queued work"));
  }
  return absl::OkStatus();
}

int64_t Kernel::MaxGroupSize(int64_t local_bytes_per_item) const {
  int64_t size = std::bit_floor<uint64_t>(max_group_size_);
  while (size > 0 && size * local_bytes_per_item > spare_local_bytes_) size /= 2;
  return size;
}

void Kernel::Plan(int64_t groups, int64_t group_size, std::vector<Argument> constants) {
  groups_ = groups;
  group_size_ = group_size;
  constants_ = std::move(constants);
}

void Kernel::PlanItems(int64_t items, std::vector<Argument> constants, int64_t group_size) {
  group_size = std::min(group_size, MaxGroupSize());
  Plan(CeilDiv(items, group_size), group_size, std::move(constants));
}

}  // namespace spotter::opencl
