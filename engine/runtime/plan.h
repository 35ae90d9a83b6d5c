#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/runtime/arena.h"
#include "engine/runtime/view.h"
#include "kernels/cpu/context.h"

namespace spotter {

// One kernel call.
struct Step {
  static constexpr size_t kMaxInputs = 3;
  using Inputs = std::array<const void*, kMaxInputs>;
  using Function =
      std::function<absl::Status(cpu::Context& context, const Inputs& inputs, void* output)>;

  std::vector<View> inputs;
  View output;
  Function run;
};

// A network's kernel calls for one set of input shapes, with every layout and offset settled.
// It is immutable: threads share it, and each brings its own arena.
class Plan {
 public:
  // Where one run's data is.
  struct Memory {
    std::span<const void* const> inputs;
    std::byte* arena = nullptr;  // arena_bytes() of it.
  };

  // Works out the blocks' lives and offsets.
  Plan(std::vector<Step> steps, std::vector<ArenaBlock> blocks, std::vector<View> outputs);

  int64_t arena_bytes() const { return arena_bytes_; }
  int64_t step_count() const { return std::ssize(steps_); }
  // Row-major.
  const std::vector<View>& outputs() const { return outputs_; }

  absl::Status Run(cpu::Context& context, const Memory& memory) const;

  // After Run, until that memory is used again.
  const void* Output(size_t index, const Memory& memory) const {
    return Address(outputs_[index], memory);
  }

 private:
  const void* Address(const View& view, const Memory& memory) const;

  std::vector<Step> steps_;
  std::vector<ArenaBlock> blocks_;
  std::vector<View> outputs_;
  int64_t arena_bytes_;
};

// The first element of a constant view.
const void* ConstantAddress(const View& view);

}  // namespace spotter
