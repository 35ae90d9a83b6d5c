#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/detect/description.h"
#include "engine/detect/scores.h"
#include "engine/graph/graph.h"

namespace spotter {

// What a family sees of a model when it decides whether that is one of its own. Exports with the
// same output shapes can mean different things, which only their graphs and values show.
struct Signature {
  using Operators = std::initializer_list<absl::string_view>;

  // The outputs of one stride.
  struct Level {
    int64_t stride;
    std::vector<Field> fields;
  };

  const HeadSettings& settings() const { return description.settings; }
  // The user, or the metadata's description, has said which family it is.
  bool is_named() const { return description.family || description.head; }
  bool HasInput(absl::string_view name) const;
  std::optional<size_t> OutputNamed(absl::string_view name) const;
  // Such as `"scores" [1,4420,2], "boxes" [1,4420,4]`.
  std::string ListOutputs() const;

  bool GraphHas(Operators operators) const;
  // Among the nodes between an output and the last layers with weights.
  bool TailHas(size_t output, Operators operators) const;

  // Of an output [1,rows,columns] or [rows,columns].
  std::optional<Field> FieldOf(size_t output) const;
  // The first such output with these rows and columns.
  std::optional<Field> FindField(int64_t rows, int64_t columns) const;
  Table TableOf(const Field& field) const { return field.In(outputs); }
  // Logits, unless all of its values are from 0 to 1.
  Scores::Form FormOf(const Field& scores) const;
  Scores::Form FormOf(const std::vector<Level>& levels, size_t field) const;

  // One with that many rows, at the stated strides or any usual ones.
  std::optional<Grid> FindGrid(int64_t rows, int64_t anchors = 1) const;
  // Empty unless every output belongs to one of the strides, and all strides have outputs with the
  // same columns. These may be tables, or with one anchor also maps [1,C,H,W] or [1,H,W,C].
  std::vector<Level> FindLevels(const std::vector<Strides>& choices, int64_t anchors = 1) const;

  const Graph& graph;
  const Description& description;
  Extent canvas;
  std::span<const Output> outputs;  // For a blank canvas.
};

}  // namespace spotter
