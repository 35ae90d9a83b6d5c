#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clients/cli/coco/dataset.h"

namespace spotter::cli::coco {

struct CategoryMatch {
  // For each label, a position in the dataset's categories.
  std::vector<std::optional<size_t>> category_of_label;
  // Names the categories that have objects but no label. Empty if there are none.
  std::string warning;
};

// Pairs a model's labels with categories by name, whatever the case, spaces, hyphens and
// underscores. Fails if the model could find none of the dataset's objects.
absl::StatusOr<CategoryMatch> MatchCategories(const Dataset& dataset,
                                              const std::vector<std::string>& labels);

}  // namespace spotter::cli::coco
