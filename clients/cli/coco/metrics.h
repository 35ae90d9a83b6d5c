#pragma once

// COCO's measures of boxes, defined as pycocotools computes them.

#include <optional>
#include <span>
#include <vector>

#include "clients/cli/coco/dataset.h"

namespace spotter::cli::coco {

// In percent. Absent if the dataset has no object of that kind.
using Percent = std::optional<double>;

struct Metric {
  const char* key;    // Such as "ap50".
  const char* title;  // Such as "AP, IoU 0.50".
  Percent value;
};

struct Metrics {
  std::vector<Metric> summary;  // COCO's twelve, in its order. The first is the AP.
  std::vector<Percent> category_ap;
};

Metrics Evaluate(const Dataset& dataset, std::span<const Result> results);

}  // namespace spotter::cli::coco
