#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/runtime/arena.h"
#include "engine/runtime/view.h"
#include "kernels/cpu/context.h"

namespace spotter {

// What a step costs.
struct Work {
  int64_t macs = 0;   // Multiply-adds of the plain algorithm, or 0 if it is no matrix product.
  bool int8 = false;  // They are done on integers.
  int64_t other = 0;  // Roughly the other operations, where they far outnumber the outputs.
};

struct KernelDesc;

// One kernel call.
struct Step {
  static constexpr size_t kMaxInputs = 4;
  using Inputs = std::array<const void*, kMaxInputs>;
  using Function =
      std::function<absl::Status(cpu::Context& context, const Inputs& inputs, void* output)>;

  std::vector<View> inputs;
  View output;
  Function run;
  Work work;
  // Of the node that it belongs to, which may have several steps.
  std::string name;
  std::string op;
  // Only in a graph that is for a device, and null if `run` is loops of its own.
  std::shared_ptr<const KernelDesc> kernel;
};

// A network's kernel calls for one set of input shapes, with every layout and offset settled.
// It is immutable: threads share it, and each brings its own arena. Its Network must outlive it.
class Plan {
 public:
  // Where one run's data is.
  struct Memory {
    std::span<const void* const> inputs;
    std::byte* arena = nullptr;  // arena_bytes() of it.
  };

  // Row-major. F16 and quantized outputs come as F32.
  struct Output {
    TensorDesc desc;
    const void* data;  // Good while this lives, and until the run's memory is used again.
    std::shared_ptr<const HostTensor> owner;
  };

  // Makes the outputs from the results of the steps. That is work only if some shape depends on
  // the data, as after NonMaxSuppression: the nodes from there on are planned as they run.
  using Tail = std::function<absl::StatusOr<std::vector<Output>>(cpu::Context& context,
                                                                 std::vector<View> results)>;

  // Works out the blocks' lives and offsets.
  Plan(std::vector<Step> steps, std::vector<ArenaBlock> blocks, std::vector<View> results,
       std::vector<TensorDesc> outputs, Tail tail);

  int64_t arena_bytes() const { return arena_bytes_; }
  const std::vector<Step>& steps() const { return steps_; }
  // One whose shape depends on the data is not described.
  const std::vector<TensorDesc>& outputs() const { return outputs_; }

  // `step_times` is empty, or has an entry per step, to which that step's time is added.
  absl::StatusOr<std::vector<Output>> Run(
      cpu::Context& context, const Memory& memory,
      std::span<std::chrono::nanoseconds> step_times = {}) const;

  // The parts of Run, for a back end that takes some of the steps.
  const std::vector<ArenaBlock>& blocks() const { return blocks_; }
  // What Finish reads. If all outputs are described, these are the outputs.
  const std::vector<View>& results() const { return results_; }
  absl::Status RunStep(const Step& step, cpu::Context& context, const Memory& memory) const;
  absl::StatusOr<std::vector<Output>> Finish(cpu::Context& context, const Memory& memory) const;

 private:
  const std::byte* Start(const Storage& storage, const Memory& memory) const;

  std::vector<Step> steps_;
  std::vector<ArenaBlock> blocks_;
  std::vector<View> results_;
  std::vector<TensorDesc> outputs_;
  Tail tail_;
  int64_t arena_bytes_;
};

// Of a constant view that is row-major.
Plan::Output AsOutput(View view);

}  // namespace spotter
