#include "engine/runtime/plan.h"

#include <algorithm>

#include "engine/graph/graph.h"

namespace spotter {

Plan::Output AsOutput(View view) {
  const void* data = view.data();
  return {{view.type, std::move(view.shape)}, data, std::move(view.storage.owner)};
}

Plan::Plan(std::vector<Step> steps, std::vector<ArenaBlock> blocks, std::vector<View> results,
           std::vector<TensorDesc> outputs, Tail tail)
    : steps_(std::move(steps)),
      blocks_(std::move(blocks)),
      results_(std::move(results)),
      outputs_(std::move(outputs)),
      tail_(std::move(tail)) {
  const auto use = [&](const View& view, int64_t step) {
    if (view.storage.kind != Storage::Kind::kArena) return;
    ArenaBlock& block = blocks_[view.storage.index];
    block.first_step = std::min(block.first_step, step);
    block.last_step = step;
  };
  for (int64_t step = 0; step < std::ssize(steps_); ++step) {
    for (const View& input : steps_[step].inputs) use(input, step);
    use(steps_[step].output, step);
  }
  for (const View& result : results_) use(result, std::ssize(steps_));
  arena_bytes_ = PlaceBlocks(blocks_);
}

const std::byte* Plan::Start(const Storage& storage, const Memory& memory) const {
  if (storage.kind == Storage::Kind::kConstant) return storage.start;
  return storage.kind == Storage::Kind::kInput
             ? static_cast<const std::byte*>(memory.inputs[storage.index])
             : memory.arena + blocks_[storage.index].offset;
}

absl::Status Plan::RunStep(const Step& step, cpu::Context& context, const Memory& memory) const {
  const auto address = [&](const View& view) {
    return Start(view.storage, memory) + view.offset * SizeOf(view.type);
  };
  Step::Inputs inputs = {};
  std::ranges::transform(step.inputs, inputs.begin(), address);
  // A step's output is always in the arena.
  const absl::Status status =
      step.run(context, inputs, const_cast<std::byte*>(address(step.output)));
  return status.ok() ? status : Within(Node{step.name, step.op}.Label(), status);
}

absl::StatusOr<std::vector<Plan::Output>> Plan::Run(
    cpu::Context& context, const Memory& memory,
    std::span<std::chrono::nanoseconds> step_times) const {
  using Clock = std::chrono::steady_clock;
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Clock::time_point start = step_times.empty() ? Clock::time_point() : Clock::now();
    SPOTTER_RETURN_IF_ERROR(RunStep(steps_[index], context, memory));
    if (!step_times.empty()) step_times[index] += Clock::now() - start;
  }
  return Finish(context, memory);
}

absl::StatusOr<std::vector<Plan::Output>> Plan::Finish(cpu::Context& context,
                                                       const Memory& memory) const {
  std::vector<View> results = results_;
  for (View& result : results)
    result.storage = {.start = Start(result.storage, memory), .owner = result.storage.owner};
  return tail_(context, std::move(results));
}

}  // namespace spotter
