#pragma once

#include <array>
#include <span>
#include <utility>

#include "kernels/box_rule.h"
#include "kernels/opencl/kernel.h"

namespace spotter::opencl {

// Where a table of floats lies in its buffer, in elements. One with no columns is absent.
struct TableLayout {
  int64_t first = 0;
  int64_t row_step = 0;
  int64_t column_step = 0;
  int64_t columns = 0;
};

// A frame's list of boxes is this, and then `count` entries in any order.
struct BoxList {
  struct Entry {
    uint32_t branch;
    uint32_t row;
    uint32_t class_id;
    float score;
    std::array<float, 4> box;
    // Then x, y and score of each landmark.
  };

  static int64_t EntryBytes(int64_t landmarks) {
    return sizeof(Entry) + 3 * sizeof(float) * landmarks;
  }

  uint32_t count = 0;
  uint32_t overflowed = 0;  // Rows that were left out for holding NaN.
  float min_score = 0;
  uint32_t unused = 0;
};

// One branch of a detector's head: tables with the same rows.
struct BoxFinderDesc {
  int64_t branch = 0;
  TableLayout classes;
  TableLayout objectness;
  TableLayout boxes;
  TableLayout landmarks;
  ScoreForm score_form = ScoreForm::kProbabilities;
  bool geometric_mean = false;  // With the objectness, in place of the product.
  BoxRule rule;
  Extent canvas;
};

// Appends to a BoxList the best class and the box of each row that reaches the list's min_score.
class BoxFinder {
 public:
  // There is one anchor for each row.
  static absl::StatusOr<BoxFinder> Create(const Device& device, const BoxFinderDesc& desc,
                                          std::span<const Anchor> anchors);

  // Queues the work. The list must have room for all rows, after those that it holds by then.
  absl::Status Run(const Buffer& classes, const Buffer& objectness, const Buffer& boxes,
                   const Buffer& landmarks, const Buffer& list) const;

 private:
  BoxFinder(const BoxFinderDesc& desc, int64_t rows, Kernel kernel)
      : desc_(desc), rows_(rows), kernel_(std::move(kernel)) {}

  BoxFinderDesc desc_;
  int64_t rows_;
  Kernel kernel_;
};

}  // namespace spotter::opencl
