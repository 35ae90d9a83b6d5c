#include <algorithm>
#include <chrono>
#include <iostream>
#include <random>

#include <absl/strings/str_format.h>

#include "engine/device/accelerator.h"
#include "engine/image/pixels.h"
#include "engine/tools/commands.h"
#include "engine/tools/profile.h"
#include "engine/tools/workload.h"
#include "kernels/opencl/disk_cache.h"

namespace spotter::tools {
namespace {

constexpr int kWarmUpRuns = 3;
constexpr int kMaxRunsToPrepare = 10'000;
constexpr size_t kMinRuns = 5;
constexpr size_t kMaxRuns = 1'000'000;
constexpr size_t kMaxProfiledRuns = 200;

// Noise from 0 to 1, which integer inputs round to 0.
HostTensor Noise(const TensorDesc& desc) {
  HostTensor tensor(DataType::kF32, desc.shape);
  std::minstd_rand random(1);
  std::generate_n(tensor.data<float>(), tensor.size(),
                  [&] { return std::uniform_real_distribution<float>()(random); });
  return tensor.As(desc.type);
}

// Milliseconds, sorted.
absl::StatusOr<std::vector<double>> TimeRuns(absl::FunctionRef<absl::Status()> once,
                                             double seconds) {
  for (int run = 0; run < kWarmUpRuns; ++run) {
    SPOTTER_RETURN_IF_ERROR(once());
  }
  std::vector<double> times;
  double total = 0;
  while (times.size() < kMinRuns || (total < 1000 * seconds && times.size() < kMaxRuns)) {
    const auto start = std::chrono::steady_clock::now();
    SPOTTER_RETURN_IF_ERROR(once());
    times.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
            .count());
    total += times.back();
  }
  std::ranges::sort(times);
  return times;
}

struct Measurement {
  std::vector<double> times;
  Shape shape;
  std::string precision;
  std::string device;  // Empty for the CPU.
  Profile profile;
  Json facts = Json::object();
};

absl::StatusOr<Measurement> TimeNetwork(const DetectorOptions& model, const BenchOptions& options,
                                        cpu::ThreadPool& pool) {
  SPOTTER_ASSIGN_OR_RETURN(const auto network,
                           LoadNetwork(model, options.on_device ? Target::kDevice : Target::kCpu));
  SPOTTER_ASSIGN_OR_RETURN(const auto descs, FullInputs(*network, model, options.input_shape));
  SPOTTER_ASSIGN_OR_RETURN(const auto plan, network->PlanFor(descs));
  std::vector<HostTensor> inputs;
  std::vector<const void*> addresses;
  addresses.reserve(descs.size());
  for (const TensorDesc& desc : descs) addresses.push_back(inputs.emplace_back(Noise(desc)).data());
  const Macs macs(*plan);
  Measurement result = {
      .shape = descs.empty() ? Shape() : descs[0].shape,
      .precision = std::string(network->precision()),
      .facts = {
          {"macs", macs.all}, {"int8_macs", macs.int8}, {"arena_bytes", plan->arena_bytes()}}};
  if (options.on_device) {
    SPOTTER_ASSIGN_OR_RETURN(device::Session session, OpenSession());
    SPOTTER_ASSIGN_OR_RETURN(const device::Program program, session.Prepare(*network, descs));
    SPOTTER_ASSIGN_OR_RETURN(
        result.times,
        TimeRuns([&] { return session.Run(program, inputs).status(); }, options.seconds));
    result.device = session.device().info().name;
    return result;
  }

  cpu::Buffer arena;
  const Plan::Memory memory = {addresses, arena.Reserve(plan->arena_bytes())};
  cpu::Context context(&pool);
  SPOTTER_ASSIGN_OR_RETURN(
      result.times, TimeRuns([&] { return plan->Run(context, memory).status(); }, options.seconds));
  // In runs of its own, so that reading the clock does not add to those above.
  if (options.profile) {
    SPOTTER_ASSIGN_OR_RETURN(result.profile,
                             MeasureProfile(*plan, memory, model.isa, context,
                                            std::min(result.times.size(), kMaxProfiledRuns)));
  }
  return result;
}

absl::StatusOr<Measurement> TimeFrames(DetectorOptions model, const BenchOptions& options,
                                       cpu::ThreadPool& pool) {
  const Extent size = {options.frame[1], options.frame[0]};
  SPOTTER_RETURN_IF_ERROR(Within("--frame", CheckPictureSize(size)));
  SPOTTER_ASSIGN_OR_RETURN(model.device, DeviceChoice::Named(options.on_device ? "opencl" : "cpu",
                                                             {opencl::DiskCache::UsualFolder()}));
  SPOTTER_ASSIGN_OR_RETURN(const auto detector, Detector::Load(model));
  std::vector<uint8_t> pixels(3 * size.height * size.width);
  std::ranges::generate(pixels, std::minstd_rand(1));
  const RawPicture frame = {
      .format = PixelFormat::kRgb, .width = size.width, .height = size.height, .data = pixels};
  Detector::Workspace workspace(&pool);
  Measurement result = {.shape = {size.height, size.width, 3},
                        .precision = detector->backing().precision};
  const auto detect = [&] { return detector->Detect(frame, {}, workspace).status(); };
  const device::Accelerator* accelerator = model.device.accelerator.get();
  // The CPU stands in while the device prepares this canvas.
  for (int run = 0; accelerator != nullptr && accelerator->counts().frames == 0; ++run) {
    SPOTTER_RETURN_IF_ERROR(accelerator->health());
    if (run == kMaxRunsToPrepare) return absl::InternalError("no frame runs on the device");
    SPOTTER_RETURN_IF_ERROR(detect());
  }
  const int64_t fallbacks = accelerator != nullptr ? accelerator->counts().fallbacks : 0;
  SPOTTER_ASSIGN_OR_RETURN(result.times, TimeRuns(detect, options.seconds));
  if (accelerator != nullptr) {
    if (accelerator->counts().fallbacks > fallbacks)
      return absl::InternalError("some frames fell back to the CPU, so the times mean nothing");
    result.device = accelerator->info().name;
  }
  return result;
}

}  // namespace

absl::Status Bench(const DetectorOptions& model, const BenchOptions& options,
                   cpu::ThreadPool& pool) {
  if (options.profile && (options.on_device || !options.frame.empty()))
    return Invalid("--profile is for the network alone, on the CPU");
  SPOTTER_ASSIGN_OR_RETURN(const Measurement result, options.frame.empty()
                                                         ? TimeNetwork(model, options, pool)
                                                         : TimeFrames(model, options, pool));
  const std::vector<double>& times = result.times;
  const double median = times[times.size() / 2];
  const double p90 = times[times.size() * 9 / 10];
  const std::string isa(ToString(model.isa));
  if (options.json) {
    Json report = {{"median_ms", median},
                   {"min_ms", times.front()},
                   {"p90_ms", p90},
                   {"runs", times.size()},
                   {"threads", pool.width()},
                   {"isa", isa},
                   {"device", options.on_device ? result.device : "cpu"},
                   {"precision", result.precision},
                   {"input_shape", result.shape}};
    report.update(result.facts);
    if (options.profile) report.update(ToJson(result.profile));
    PrintJson(report);
    return absl::OkStatus();
  }
  if (options.profile) std::cout << ToTable(result.profile);
  std::cout << absl::StrFormat(
      "median %.2f ms, fastest %.2f, p90 %.2f (%d runs at %s; %s, %s)\n", median, times.front(),
      p90, times.size(), ToString(result.shape), result.precision,
      options.on_device ? result.device : absl::StrCat(isa, ", threads: ", pool.width()));
  return absl::OkStatus();
}

}  // namespace spotter::tools
