#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/runtime/plan_builder.h"

namespace spotter {

// A graph that is folded, fused and packed, ready for inputs of any shape. Threads may share it.
class Network {
 public:
  static constexpr size_t kCachedPlans = 32;

  static absl::StatusOr<std::unique_ptr<Network>> FromOnnx(absl::string_view bytes, cpu::Isa isa);
  static absl::StatusOr<std::unique_ptr<Network>> Compile(Graph graph, cpu::Isa isa);

  // As optimized, and without the weights that were packed.
  const Graph& graph() const { return graph_; }
  cpu::Isa isa() const { return isa_; }

  // The plan for these inputs, which may be row-major or NHWC. The most recently used are cached.
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(const std::vector<TensorDesc>& inputs) const;

  // Plans, runs and copies the outputs, for callers that run it once.
  absl::StatusOr<std::vector<HostTensor>> Run(std::span<const HostTensor> inputs,
                                              cpu::Context& context) const;

 private:
  struct CachedPlan {
    std::vector<TensorDesc> inputs;
    std::shared_ptr<const Plan> plan;
  };

  Network(Graph graph, cpu::Isa isa) : graph_(std::move(graph)), isa_(isa) {}
  absl::Status CheckInputs(const std::vector<TensorDesc>& inputs) const;
  absl::Status LowerAll(const std::vector<TensorDesc>& inputs, PlanBuilder& builder) const;

  Graph graph_;
  cpu::Isa isa_;
  std::vector<Operator> operators_;  // One per node.

  mutable std::mutex cache_mutex_;
  mutable std::list<CachedPlan> cache_;  // Most recent first.
};

}  // namespace spotter
