#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/detect/locator.h"
#include "engine/detect/scores.h"
#include "kernels/cpu/context.h"
#include "kernels/cpu/isa.h"

namespace spotter {

inline constexpr int64_t kMaxClasses = 65536;

// One frame's outputs.
struct HeadInput {
  std::span<const Output> outputs;
  Extent canvas;
  cpu::Isa isa;
  cpu::Context& context;
};

// Tables with the same rows: all of a head's, or those of one level.
struct Branch {
  Anchor AnchorOf(int64_t row, Extent canvas) const {
    return locate.anchor(grid ? grid->CellAt(row, canvas) : Cell(), canvas);
  }
  // The outputs were matched on one canvas and one picture, and may have changed since.
  absl::Status CheckRows(std::span<const Output> outputs, Extent canvas) const;

  Scores scores;
  Field boxes;
  std::optional<Field> landmarks;
  std::optional<Grid> grid;  // If the locator needs cells.
  Locator locate;
};

// Reads the outputs of one model.
struct Head {
  // Appends the best class of each row that reaches `min_score`, in canvas pixels.
  absl::Status Decode(const HeadInput& input, float min_score,
                      std::vector<Detection>& candidates) const;

  int64_t classes = 0;
  int64_t landmarks = 0;
  std::vector<Branch> branches;
  std::string reading;  // What the outputs are taken to hold, in words.
};

}  // namespace spotter
