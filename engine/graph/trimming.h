#pragma once

// An export with a fixed input size has that size in its constants: in the targets of Reshapes, the
// sizes of Resizes, and the grids that decode its boxes. This finds them, so that the graph can run
// on the top left part of its input as it would had it been exported at that size.

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/graph/axis_origin.h"
#include "engine/graph/graph.h"

namespace spotter {

// What is known of a value before a run at the declared size.
struct SurveyedValue {
  std::optional<Shape> shape;                  // Empty if it depends on the data.
  std::shared_ptr<const HostTensor> constant;  // Also of what is computed from shapes alone.
};

// An input of a node that is another constant for each size of the picture.
struct SizedInput {
  HostTensor After(Extent cut) const;

  Origins axes;
  // Null if the input is the shape of `axes`. Or else it is this, cropped along them.
  std::shared_ptr<const HostTensor> whole;
};

// By the index of the node, and then of its input.
using SizedInputs = std::map<std::pair<size_t, size_t>, SizedInput>;

// The sizes on which a graph can run.
struct TrimmedSizes {
  // The pixels that a picture of this shape lacks. Empty unless the graph can run on it.
  std::optional<Extent> CutTo(const Shape& shape) const;

  Shape declared;
  size_t rows_axis;  // The columns are the next.
  int64_t multiple;  // Of each side.
};

struct Trimming {
  TrimmedSizes sizes;
  SizedInputs inputs;
};

// For a graph whose one input is a picture. `survey` has an entry for each value. Empty if any node
// depends on the size in a way that is not fully understood.
std::optional<Trimming> FindTrimming(const Graph& graph, const std::vector<SurveyedValue>& survey,
                                     size_t rows_axis);

}  // namespace spotter
