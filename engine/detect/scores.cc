// This runs over every score of every frame, and nearly all are too low. So a first pass, which the
// compiler vectorizes, only asks whether a row has any score past a floor.

#include "engine/detect/scores.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/element_type.h"

namespace spotter {
namespace {

// Rows that are sifted together. Their floors and verdicts stay in the first-level cache.
constexpr int64_t kBlock = 1024;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// No class with a lower value can reach `min_score`. Rounding errs towards a lower floor.
float FloorOf(const Scores& scores, float min_score) {
  const float probability = 0.999f * (scores.geometric_mean ? min_score * min_score : min_score);
  if (scores.form == Scores::Form::kProbabilities) return probability;
  if (scores.form == Scores::Form::kSoftmaxLogits || probability <= 0) return -kInfinity;
  return std::log(probability / (1 - probability));
}

bool AnyReaches(const float* values, int64_t count, float floor) {
  int reached = 0;
  for (int64_t i = 0; i < count; ++i) reached |= values[i] >= floor ? -1 : 0;
  return reached != 0;
}

// For a transposed table, a whole column at a time.
void MarkReaching(const Table& table, int64_t begin, int64_t count, float floor,
                  int* __restrict marks) {
  std::fill_n(marks, count, 0);
  for (int64_t column = 0; column < table.columns; ++column) {
    const float* values = table.first + column * table.column_step + begin;
    for (int64_t i = 0; i < count; ++i) marks[i] |= values[i] >= floor ? -1 : 0;
  }
}

ScoredRow Score(const Scores& scores, const Table& classes, int64_t index, float objectness) {
  const Row row = classes[index];
  int best = 0;
  float score = row[0];
  for (int column = 1; column < row.size; ++column) {
    if (row[column] <= score) continue;
    best = column;
    score = row[column];
  }
  if (scores.form == Scores::Form::kSoftmaxLogits) {
    float sum = 0;
    for (int64_t column = 0; column <= row.size; ++column) sum += std::exp(row[column] - score);
    score = 1 / sum;
  }
  if (scores.form == Scores::Form::kLogits) {
    score = Sigmoid(score);
    if (scores.objectness) objectness = Sigmoid(objectness);
  }
  score *= objectness;
  return {index, scores.geometric_mean ? std::sqrt(score) : score, best};
}

}  // namespace

float Sigmoid(float logit) { return 1 / (1 + std::exp(-logit)); }

void FindScoredRows(const Scores& scores, std::span<const Output> outputs, float min_score,
                    std::vector<ScoredRow>& found) {
  const Table classes = scores.classes.In(outputs);
  const Table objectness = scores.objectness.value_or(scores.classes).In(outputs);
  const float floor = FloorOf(scores, min_score);
  std::array<int, kBlock> marks;
  for (int64_t begin = 0; begin < classes.rows; begin += kBlock) {
    const int64_t count = std::min(kBlock, classes.rows - begin);
    if (scores.classes.transposed) MarkReaching(classes, begin, count, floor, marks.data());
    for (int64_t row = begin; row < begin + count; ++row) {
      const float weight = scores.objectness ? objectness[row][0] : 1;
      if (scores.objectness && weight < floor) continue;
      if (scores.classes.transposed ? marks[row - begin] == 0
                                    : !AnyReaches(classes[row].first, classes.columns, floor))
        continue;
      ScoredRow scored = Score(scores, classes, row, weight);
      if (scores.class_id)
        scored.class_id = ConvertElement<int>(scores.class_id->In(outputs)[row][0]);
      if (scored.score >= min_score) found.push_back(scored);
    }
  }
}

}  // namespace spotter
