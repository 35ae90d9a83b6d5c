#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <random>

#include <nlohmann/json.hpp>

#include "engine/detect/recognition.h"
#include "engine/tools/commands.h"

namespace spotter::tools {
namespace {

constexpr int kWarmUpRuns = 3;
constexpr size_t kMinRuns = 5;
constexpr size_t kMaxRuns = 1'000'000;

// A free batch is 1. A free height and width are those that the server would use at most.
absl::StatusOr<Shape> FullShape(const Network& network, Shape shape) {
  if (!shape.empty() && shape[0] == kFreeExtent) shape[0] = 1;
  if (std::ranges::find(shape, kFreeExtent) == shape.end()) return shape;
  const absl::StatusOr<Runner> runner = Runner::For(network);
  const absl::StatusOr<Recognized> kind = runner.ok() ? Recognize(*runner, {}) : runner.status();
  if (!kind.ok())
    return Invalid("the model leaves its input size open; give it with --input-shape");
  return Shape{1, 3, kind->preprocessing.size.height, kind->preprocessing.size.width};
}

absl::StatusOr<HostTensor> MakeInput(const Network& network, const GraphInput& input,
                                     const Shape& given) {
  SPOTTER_ASSIGN_OR_RETURN(const Shape shape,
                           given.empty() ? FullShape(network, input.shape) : given);
  SPOTTER_RETURN_IF_ERROR(CheckedElementCount(shape).status());
  HostTensor tensor(input.type, shape);
  if (input.type == DataType::kF32) {
    std::minstd_rand random(1);
    std::generate_n(tensor.data<float>(), tensor.size(),
                    [&] { return std::uniform_real_distribution<float>()(random); });
  }
  return tensor;
}

// Milliseconds, sorted.
absl::StatusOr<std::vector<double>> TimeRuns(const Plan& plan, const Plan::Memory& memory,
                                             cpu::Context& context, double seconds) {
  for (int run = 0; run < kWarmUpRuns; ++run)
    SPOTTER_RETURN_IF_ERROR(plan.Run(context, memory).status());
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

absl::Status Bench(const Network& network, cpu::Context& context, const BenchOptions& options) {
  std::vector<HostTensor> inputs;
  std::vector<TensorDesc> descs;
  std::vector<const void*> addresses;
  for (const GraphInput& declared : network.graph().inputs) {
    SPOTTER_ASSIGN_OR_RETURN(
        HostTensor input,
        MakeInput(network, declared, inputs.empty() ? options.input_shape : Shape()));
    descs.push_back(input.desc());
    addresses.push_back(inputs.emplace_back(std::move(input)).data());
  }
  SPOTTER_ASSIGN_OR_RETURN(const auto plan, network.PlanFor(descs));
  cpu::Buffer arena;
  SPOTTER_ASSIGN_OR_RETURN(
      const std::vector<double> times,
      TimeRuns(*plan, {addresses, arena.Reserve(plan->arena_bytes())}, context, options.seconds));

  const double median = times[times.size() / 2];
  const double p90 = times[times.size() * 9 / 10];
  const Shape shape = inputs.empty() ? Shape() : inputs[0].shape();
  const std::string isa(ToString(network.isa()));
  if (options.json) {
    std::cout << nlohmann::ordered_json{{"median_ms", median},
                                        {"min_ms", times.front()},
                                        {"p90_ms", p90},
                                        {"runs", times.size()},
                                        {"threads", context.threads()},
                                        {"isa", isa},
                                        {"precision", "f32"},
                                        {"input_shape", shape},
                                        {"arena_bytes", plan->arena_bytes()}}
              << '\n';
  } else {
    std::cout << std::fixed << std::setprecision(2) << "median " << median << " ms, fastest "
              << times.front() << ", p90 " << p90 << " (" << times.size() << " runs at "
              << ToString(shape) << "; f32, " << isa << ", threads: " << context.threads() << ")\n";
  }
  return absl::OkStatus();
}

}  // namespace spotter::tools
