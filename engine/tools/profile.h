#pragma once

#include <array>
#include <string>
#include <vector>

#include "engine/runtime/plan.h"
#include "engine/tools/ceiling/ceiling.h"
#include "engine/tools/report.h"
#include "kernels/cpu/isa.h"

namespace spotter::tools {

// Where a plan's time goes.
struct Profile {
  // The steps of one node.
  struct Layer {
    std::string name;
    std::string op;
    Shape output;  // Only of those that multiply. Other steps write views of other shapes.
    int64_t macs = 0;
    Operands operands = Operands::kF32;
    double milliseconds = 0;  // The median.
  };

  std::vector<Layer> layers;
  // Multiply-adds per millisecond on all threads, by Operands. 0 if it is not known.
  std::array<double, 3> ceilings = {};
};

// Runs the plan `runs` times, and the ceiling's loops between the runs.
absl::StatusOr<Profile> MeasureProfile(const Plan& plan, const Plan::Memory& memory, cpu::Isa isa,
                                       cpu::Context& context, size_t runs);

std::string ToTable(const Profile& profile);
Json ToJson(const Profile& profile);

}  // namespace spotter::tools
