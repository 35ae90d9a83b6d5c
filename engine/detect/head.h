#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/detect/box_coding.h"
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

// A row whose score is high enough.
struct Prediction {
  Row box;
  Row landmarks;
  Cell cell;
};

// Gives each detection the box and landmarks of its prediction, in canvas pixels.
using Locator = std::function<absl::Status(
    const HeadInput& input, std::span<const Prediction> predictions, std::span<Detection> found)>;

// From locate(prediction, canvas, detection).
template <typename Locate>
Locator OneByOne(Locate locate) {
  return [locate](const HeadInput& input, std::span<const Prediction> predictions,
                  std::span<Detection> found) {
    for (size_t i = 0; i < found.size(); ++i) locate(predictions[i], input.canvas, found[i]);
    return absl::OkStatus();
  };
}

// Tables with the same rows: all of a head's, or those of one level.
struct Branch {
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

// For boxes that the graph has finished. Landmarks are in the same unit, each as x and y, and a
// score if `landmark_columns` is 3.
Locator Finished(BoxCoding coding, int64_t landmark_columns = 2);

// For a box of offsets from the cell's corner and logarithms of its size, and landmarks that are
// offsets too, all in strides.
Locator CellOffsets();

// For distances to the left, top, right and bottom from a point `centre` of the way into the cell,
// and landmarks that are offsets from it. With more than four columns, each distance is the mean of
// a softmax over its bins.
Locator Distances(float centre, bool in_strides);

}  // namespace spotter
