#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/detect/table.h"
#include "kernels/box_rule.h"

namespace spotter {

// How a head's rows are scored.
struct Scores {
  using Form = ScoreForm;

  Field classes;
  std::optional<Field> objectness;  // Multiplies a row's scores.
  // Of a head that has chosen each row's class, and has one column of scores.
  std::optional<Field> class_id;
  Form form = Form::kProbabilities;
  bool geometric_mean = false;  // With the objectness, in place of the product.
};

struct ScoredRow {
  int64_t row;
  float score;
  int class_id;
};

// Appends each row whose best class reaches `min_score`. Of equal classes, the first is the best.
void FindScoredRows(const Scores& scores, std::span<const Output> outputs, float min_score,
                    std::vector<ScoredRow>& found);

float Sigmoid(float logit);

}  // namespace spotter
