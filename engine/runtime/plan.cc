#include "engine/runtime/plan.h"

#include <algorithm>

namespace spotter {

const void* ConstantAddress(const View& view) {
  return view.storage.constant->data() + view.offset * SizeOf(view.type);
}

Plan::Plan(std::vector<Step> steps, std::vector<ArenaBlock> blocks, std::vector<View> outputs)
    : steps_(std::move(steps)), blocks_(std::move(blocks)), outputs_(std::move(outputs)) {
  const auto use = [&](const View& view, int64_t step) {
    if (view.storage.kind != Storage::Kind::kArena) return;
    ArenaBlock& block = blocks_[view.storage.index];
    block.first_step = std::min(block.first_step, step);
    block.last_step = step;
  };
  for (int64_t step = 0; step < step_count(); ++step) {
    for (const View& input : steps_[step].inputs) use(input, step);
    use(steps_[step].output, step);
  }
  for (const View& output : outputs_) use(output, step_count());
  arena_bytes_ = PlaceBlocks(blocks_);
}

const void* Plan::Address(const View& view, const Memory& memory) const {
  if (view.is_constant()) return ConstantAddress(view);
  const int index = view.storage.index;
  const std::byte* start = view.storage.kind == Storage::Kind::kInput
                               ? static_cast<const std::byte*>(memory.inputs[index])
                               : memory.arena + blocks_[index].offset;
  return start + view.offset * SizeOf(view.type);
}

absl::Status Plan::Run(cpu::Context& context, const Memory& memory) const {
  for (const Step& step : steps_) {
    Step::Inputs inputs = {};
    for (size_t i = 0; i < step.inputs.size(); ++i) inputs[i] = Address(step.inputs[i], memory);
    // A step's output is always in the arena.
    SPOTTER_RETURN_IF_ERROR(
        step.run(context, inputs, const_cast<void*>(Address(step.output, memory))));
  }
  return absl::OkStatus();
}

}  // namespace spotter
