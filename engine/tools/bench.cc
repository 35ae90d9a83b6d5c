#include <algorithm>
#include <chrono>
#include <iostream>
#include <random>

#include <absl/strings/str_format.h>

#include "engine/tools/commands.h"
#include "engine/tools/profile.h"
#include "engine/tools/workload.h"

namespace spotter::tools {
namespace {

constexpr int kWarmUpRuns = 3;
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
absl::StatusOr<std::vector<double>> TimeRuns(const Plan& plan, const Plan::Memory& memory,
                                             cpu::Context& context, double seconds) {
  for (int run = 0; run < kWarmUpRuns; ++run) {
    SPOTTER_RETURN_IF_ERROR(plan.Run(context, memory).status());
  }
  std::vector<double> times;
  for (double total = 0;
       times.size() < kMinRuns || (total < 1000 * seconds && times.size() < kMaxRuns);
       total += times.back()) {
    const auto start = std::chrono::steady_clock::now();
    SPOTTER_RETURN_IF_ERROR(plan.Run(context, memory).status());
    times.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
            .count());
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace

absl::Status Bench(const DetectorOptions& model, const BenchOptions& options,
                   cpu::ThreadPool& pool) {
  SPOTTER_ASSIGN_OR_RETURN(const auto network, LoadNetwork(model));
  SPOTTER_ASSIGN_OR_RETURN(const auto descs, FullInputs(*network, model, options.input_shape));
  SPOTTER_ASSIGN_OR_RETURN(const auto plan, network->PlanFor(descs));
  std::vector<HostTensor> inputs;
  std::vector<const void*> addresses;
  addresses.reserve(descs.size());
  for (const TensorDesc& desc : descs) addresses.push_back(inputs.emplace_back(Noise(desc)).data());
  cpu::Buffer arena;
  const Plan::Memory memory = {addresses, arena.Reserve(plan->arena_bytes())};
  cpu::Context context(&pool);
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<double> times,
                           TimeRuns(*plan, memory, context, options.seconds));
  // In runs of its own, so that reading the clock does not add to those above.
  Profile profile;
  if (options.profile) {
    SPOTTER_ASSIGN_OR_RETURN(profile, MeasureProfile(*plan, memory, model.isa, context,
                                                     std::min(times.size(), kMaxProfiledRuns)));
  }

  const double median = times[times.size() / 2];
  const double p90 = times[times.size() * 9 / 10];
  const Shape shape = descs.empty() ? Shape() : descs[0].shape;
  const std::string isa(ToString(model.isa));
  const std::string precision(network->precision());
  if (options.json) {
    const Macs macs(*plan);
    Json report = {{"median_ms", median},
                   {"min_ms", times.front()},
                   {"p90_ms", p90},
                   {"runs", times.size()},
                   {"threads", context.threads()},
                   {"isa", isa},
                   {"precision", precision},
                   {"input_shape", shape},
                   {"macs", macs.all},
                   {"int8_macs", macs.int8},
                   {"arena_bytes", plan->arena_bytes()}};
    if (options.profile) report.update(ToJson(profile));
    PrintJson(report);
    return absl::OkStatus();
  }
  if (options.profile) std::cout << ToTable(profile);
  std::cout << absl::StrFormat(
      "median %.2f ms, fastest %.2f, p90 %.2f (%d runs at %s; %s, %s, threads: %d)\n", median,
      times.front(), p90, times.size(), ToString(shape), precision, isa, context.threads());
  return absl::OkStatus();
}

}  // namespace spotter::tools
