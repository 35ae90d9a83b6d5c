#pragma once

#include <filesystem>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "engine/graph/trimming.h"
#include "engine/runtime/plan_builder.h"

namespace spotter {

enum class Precision {
  kExact,  // F32, or the file's own integer arithmetic.
  kFast,   // BF16 between and in convolutions, on a CPU that gains by it. A device takes F16.
};

enum class Target {
  kCpu,
  kDevice,  // For engine/device/. Such a network runs on the CPU too, but slowly.
};

// A graph that is folded, fused and packed, ready for inputs of any shape. Threads may share it.
class Network {
 public:
  static constexpr size_t kCachedPlans = 32;

  // Only this one finds weights in external files.
  static absl::StatusOr<std::unique_ptr<Network>> FromFile(const std::filesystem::path& path,
                                                           cpu::Isa isa,
                                                           Precision precision = Precision::kExact,
                                                           Target target = Target::kCpu);
  static absl::StatusOr<std::unique_ptr<Network>> FromOnnx(absl::string_view bytes, cpu::Isa isa,
                                                           Precision precision = Precision::kExact,
                                                           Target target = Target::kCpu);
  static absl::StatusOr<std::unique_ptr<Network>> Compile(Graph graph, cpu::Isa isa,
                                                          Precision precision = Precision::kExact,
                                                          const PlanLimits& limits = {},
                                                          Target target = Target::kCpu);

  // Lets a graph whose one input is a picture of a fixed size also take a smaller picture, if it
  // is known how. `rows_axis` is followed by the columns. Call it before any plan is made.
  void AllowTrimming(size_t rows_axis);
  bool allows_trimming() const { return trimmed_sizes_.has_value(); }

  // As optimized, and without the weights that were packed.
  const Graph& graph() const { return graph_; }
  // The model's file and those of its external weights. Empty unless it came from a file.
  const std::vector<std::filesystem::path>& files() const { return files_; }
  cpu::Isa isa() const { return isa_; }
  // "int8" if any convolution runs on integers, or else "bf16", "f16" or "f32". A device
  // keeps the codes of int8, and multiplies them as floats.
  absl::string_view precision() const;

  // The plan for these inputs, which may be row-major or NHWC. F32 may stand in for F16. The most
  // recently used plans are cached.
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(const std::vector<TensorDesc>& inputs) const;

  // In the types that the file declares.
  std::vector<HostTensor> CopyOutputs(std::span<const Plan::Output> results) const;

  // Plans, runs and copies the outputs. For callers that run it once.
  absl::StatusOr<std::vector<HostTensor>> Run(std::span<const HostTensor> inputs,
                                              cpu::Context& context) const;

 private:
  struct CachedPlan {
    std::vector<TensorDesc> inputs;
    std::shared_ptr<const Plan> plan;
  };
  // The nodes that wait for a run's values, and those of their inputs that the plan makes.
  struct Tail {
    std::vector<size_t> nodes;
    std::vector<bool> makes;  // By value.
    std::vector<ValueId> reads;
  };

  Network(Graph graph, cpu::Isa isa, const PlanLimits& limits)
      : graph_(std::move(graph)), isa_(isa), limits_(limits) {}
  absl::Status CheckInputs(const std::vector<TensorDesc>& inputs) const;
  absl::StatusOr<Tail> LowerAll(const std::vector<TensorDesc>& inputs, PlanBuilder& builder) const;
  absl::StatusOr<std::vector<SurveyedValue>> Survey(const std::vector<TensorDesc>& inputs) const;
  absl::StatusOr<Plan> MakePlan(const std::vector<TensorDesc>& inputs) const;
  absl::StatusOr<std::vector<Plan::Output>> RunTail(const Tail& tail, cpu::Context& context,
                                                    std::vector<View> results) const;

  Graph graph_;
  cpu::Isa isa_;
  PlanLimits limits_;
  std::vector<std::filesystem::path> files_;
  std::vector<Operator> operators_;  // One per node.
  std::optional<TrimmedSizes> trimmed_sizes_;

  mutable std::mutex cache_mutex_;
  mutable std::list<CachedPlan> cache_;  // Most recent first.
};

// The operators of an ONNX file that Spotter lacks, and how many nodes have each.
std::map<std::string, int> UnsupportedOperators(absl::string_view bytes);

}  // namespace spotter
